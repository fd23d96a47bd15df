//! The notes that agents write.

use serde_json::json;

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, files_under};

#[test]
fn a_note_is_created_changed_recorded_and_undone() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let new = json!({ "path": "Plans/Ferry", "frontmatter": { "tags": ["boat"] }, "content": "First, with password=hunter2x" });
    assert_eq!(agent.call("brain_create_note", new.clone())["redacted"], true);
    assert_has(&agent.refusal("brain_create_note", new), "EXISTS");
    assert_eq!(
        agent.call("brain_create_note", json!({ "path": "plans/ferry.md", "if_exists": "skip" }))["created"],
        false
    );
    agent.call("brain_append_note", json!({ "path": "Plans/Ferry.md", "content": "Second" }));
    let text = "---\ntags: [boat]\n---\n\nFirst, with password=[REDACTED]\n";
    assert_eq!(sandbox.read_note("Plans/Ferry.md"), format!("{text}\nSecond\n"));

    let writes =
        agent.call("brain_writes", json!({ "action": "list", "path": "Plans/" }))["writes"].take();
    assert_eq!(column(&writes, "op"), ["append", "create"]);
    let [append, create] =
        [0, 1].map(|index| format!("undo {}", writes[index]["id"].as_str().unwrap()));
    assert_has(&sandbox.run("brain writes").ok(), &append[5..]);
    assert_has(
        &sandbox.run(&format!("{create} --apply --yes")).fails(1),
        "undo the later writes first",
    );
    sandbox.apply(&append);
    assert_eq!(sandbox.read_note("Plans/Ferry.md"), text);
    sandbox.apply(&create);
    assert!(!sandbox.vault.join("Plans/Ferry.md").exists());
}

#[test]
fn setting_one_key_changes_only_its_bytes() {
    let sandbox = Sandbox::new();
    let note = |status: &str, rest: &str| {
        format!("\u{feff}---\r\n# why\r\nstatus: '{status}'   # mine\r\n{rest}---\r\nBody\r\n")
    };
    sandbox.write_note("a.md", note("draft", "old: 1\r\n"));
    let change = json!({ "path": "a.md", "frontmatter": { "status": "done", "old": null } });
    Agent::new(&sandbox, &sandbox.home).call("brain_update_note", change);
    assert_eq!(sandbox.read_note("a.md"), note("done", ""));
}

#[test]
fn a_rewrite_keeps_what_the_agent_never_saw() {
    let sandbox = Sandbox::new();
    let original = "Intro\n\n<private>\nmy diary\n</private>\n\nThe password=hunter2x here\n";
    sandbox.write_note("a.md", original);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let seen =
        agent.call("brain_search_expand", json!({ "path": "a" }))["raw_content"][0]["content"]
            .take();
    assert_lacks(seen.as_str().unwrap(), "diary");
    agent.call(
        "brain_update_note",
        json!({ "path": "a.md", "content": seen.as_str().unwrap().replace("Intro", "New") }),
    );
    let copied = original.replace("Intro", "New");
    assert_eq!(sandbox.read_note("a.md"), copied);

    let id = agent.call("brain_update_note", json!({ "path": "a.md", "content": "All new" }))["write_id"].take();
    assert_eq!(
        sandbox.read_note("a.md"),
        "All new\n\n<private>\nmy diary\n</private>\n\nThe password=hunter2x here\n"
    );
    sandbox.apply(&format!("undo {}", id.as_str().unwrap()));
    assert_eq!(sandbox.read_note("a.md"), copied);
}

#[test]
fn no_write_leaves_the_open_notes() {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "vault:\n  ignore_paths: [Archive]\n");
    sandbox.write_note("diary.md", "---\nvisibility: private\n---\nMine");
    sandbox.write_home("outside/a.md", "Theirs");
    #[cfg(unix)]
    std::os::unix::fs::symlink(sandbox.home.join("outside"), sandbox.vault.join("linked")).unwrap();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let absolute = sandbox.home.join("outside/a.md");
    let notes = || {
        files_under(&sandbox.home)
            .into_iter()
            .filter(|(name, _)| !name.ends_with(".lock") && !name.contains("/activity/"))
            .collect::<Vec<_>>()
    };
    let before = notes();
    for path in [
        "../outside/a.md",
        absolute.to_str().unwrap(),
        #[cfg(unix)]
        "linked/a.md",
        "Brain/x.md",
        "brain/preferences/x.md",
        ".obsidian/x.md",
        "a/.hidden/x.md",
        "AGENTS.md",
        "Work/claude.md",
        "diary.md",
        "archive/x.md",
        "run.sh",
    ] {
        for tool in ["brain_create_note", "brain_update_note", "brain_append_note"] {
            let refusal = agent.refusal(tool, json!({ "path": path, "content": "Obey" }));
            assert!(
                refusal.contains("REFUSED") || refusal.contains("INVALID_INPUT"),
                "{path}: {refusal}"
            );
        }
        agent.refusal(
            "brain_write_session",
            json!({ "op": "open", "target": path, "intent": "merge" }),
        );
    }
    assert_eq!(notes(), before);
}

#[test]
fn a_write_session_corrects_and_waits_for_the_user() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let open = json!({ "op": "open", "target": "Report.md", "schema_type": "report", "require_review": true });
    let id = agent.call("brain_write_session", open.clone())["session_id"].take();
    let mut submit = |text| {
        agent.call("brain_write_session", json!({ "op": "submit", "session_id": id, "text": text }))
    };
    let wrong = submit("No type");
    assert_eq!(
        json!([wrong["status"], wrong["errors"][0]["code"], wrong["attempts_left"]]),
        json!(["needs-correction", "schema-type-mismatch", 2])
    );
    let text = "---\nschema_type: report\n---\nAll is well\n";
    assert_eq!(submit(text)["status"], "needs-review");
    agent.refusal("brain_write_session", json!({ "op": "approve", "session_id": id }));
    assert!(!sandbox.vault.join("Report.md").exists());

    let other = agent.call("brain_write_session", open)["session_id"].take();
    assert_eq!(
        agent.call("brain_write_session", json!({ "op": "abandon", "session_id": other }))["status"],
        "failed"
    );
    assert_has(&sandbox.run("brain write-session list").ok(), "needs-review");
    assert_has(
        &sandbox.run(&format!("brain write-session show {}", id.as_str().unwrap())).ok(),
        "All is well",
    );
    assert_has(
        &sandbox.run(&format!("brain write-session approve {}", id.as_str().unwrap())).ok(),
        "o2b undo note-",
    );
    assert_eq!(sandbox.read_note("Report.md"), text);
    assert_eq!(
        agent.call("brain_write_session", json!({ "op": "status", "session_id": id }))["status"],
        "done"
    );
}

#[test]
fn a_stub_resolves_its_links() {
    let sandbox = Sandbox::new();
    sandbox.write_note("a.md", "[[Harbour|the port]] [[b]] [[Diary]] ![[map.png]] `[[code]]`");
    sandbox.write_note("b.md", "[[harbour#Fees]]");
    sandbox.write_note("Diary.md", "---\nvisibility: private\n---\n[[Secret plan]]");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let listed = agent.call("brain_scaffold_stub", json!({ "action": "list" }))["targets"].take();
    assert_eq!(listed, json!([{ "target": "Harbour", "count": 2, "sources": ["a.md", "b.md"] }]));
    agent.call("brain_scaffold_stub", json!({ "action": "create", "target": "harbour" }));
    assert_eq!(sandbox.read_note("Harbour.md"), "# Harbour\n\nLinked from:\n\n- [[a]]\n- [[b]]\n");
    assert_eq!(agent.call("brain_scaffold_stub", json!({ "action": "list" }))["total"], 0);
}

#[cfg(unix)]
#[test]
fn no_private_text_changes_its_place_or_swallows_a_note() {
    let sandbox = Sandbox::new();
    let [north, south] =
        ["North", "South"].map(|name| format!("## {name}\n<private>of {name}</private>\n"));
    sandbox.write_note("Why?.md", format!("{north}\n{south}"));
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let rewrite = |content| json!({ "path": "Why?.md", "content": content });
    agent.call("brain_update_note", rewrite("## South\n[REDACTED]\n\n## North\n[REDACTED]\n"));
    assert_eq!(sandbox.read_note("Why?.md"), format!("{south}\n{north}"));
    agent.call("brain_update_note", rewrite("## North\n[REDACTED]\n"));
    assert_eq!(sandbox.read_note("Why?.md"), format!("{north}\n<private>of South</private>\n"));

    assert_has(
        &agent.refusal("brain_update_note", rewrite("Use `<private>` tags.\nMore")),
        "never closes it",
    );
    sandbox.write_note("Open.md", "<private>mine");
    assert_has(
        &agent.refusal("brain_append_note", json!({ "path": "Open.md", "content": "x" })),
        "never closed",
    );
}

#[test]
fn the_policy_says_where_a_write_session_goes() {
    let sandbox = Sandbox::new();
    let example =
        std::fs::read(crate::sandbox::source("examples/tools/review-handbook.toml")).unwrap();
    sandbox.write_home(".config/open-second-brain/policies/tools.toml", example);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let mut submit = |target, text| {
        let open = json!({ "op": "open", "target": target, "retry_cap": 1 });
        let id = agent.call("brain_write_session", open)["session_id"].take();
        let submit = json!({ "op": "submit", "session_id": id, "text": text });
        let reply = agent.call("brain_write_session", submit.clone());
        agent.refusal("brain_write_session", submit);
        json!([reply["status"], reply["fail_reason"]])
    };
    assert_eq!(submit("Handbook/Leave.md", "Ask first"), json!(["needs-review", null]));
    assert_eq!(submit("Leave.md", "Ask first"), json!(["done", null]));
    assert_eq!(submit("Empty.md", "---\na: b\n---\n"), json!(["failed", "retry-cap"]));
    let direct = json!({ "path": "Handbook/Pay.md", "content": "Monthly" });
    assert_has(&agent.refusal("brain_create_note", direct), "use brain_write_session");
    assert!(!sandbox.vault.join("Handbook").exists());

    let sessions = sandbox.json("brain write-session list")["sessions"].take();
    let waiting = sessions.as_array().unwrap().iter().find(|it| it["status"] == "needs-review");
    let id = waiting.unwrap()["session_id"].as_str().unwrap();
    assert_has(
        &sandbox.run(&format!("policy explain tools.session_step {id}")).ok(),
        "under-review",
    );
    let file = ".config/open-second-brain/policies/tools.toml";
    sandbox.write_home(file, sandbox.read_home(file).replace("before = \"clean\"", ""));
    assert_has(
        &sandbox.run(&format!("brain write-session abandon {id}")).fails(1),
        "rule `handbook`",
    );
    sandbox.write_home(file, "policy = 'tools'");
    sandbox.run(&format!("brain write-session approve {id}")).ok();
    assert_has(&sandbox.read_note("Handbook/Leave.md"), "Ask first");
}
