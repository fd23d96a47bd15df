//! A rule's check and its file scope: from a correction to a stopped call, and who may change what.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, files_under};
use crate::sessions::claude_row;

const RULE: &str = "preferences/pref-push.md";

/// Claude Code's answer to one call: its decision or else `allow`, and then what the agent is told.
pub fn answer(sandbox: &Sandbox, folder: &Path, session: &str, tool: &str, input: Value) -> String {
    let call =
        json!({ "session_id": session, "cwd": folder, "tool_name": tool, "tool_input": input });
    let said = &sandbox.hook("pretool-host-backup", &call)["hookSpecificOutput"];
    let text = |key: &str| said[key].as_str().unwrap_or_default();
    let decision = said["permissionDecision"].as_str().unwrap_or("allow");
    format!("{decision} {}{}", text("permissionDecisionReason"), text("additionalContext"))
        .trim()
        .to_owned()
}

/// The decisions on the same line twice, in a session of their own.
pub fn twice(sandbox: &Sandbox, folder: &Path, line: &str) -> String {
    let session = o2b::change::random_hex::<8>().unwrap();
    let decide = || {
        answer(sandbox, folder, &session, "Bash", json!({ "command": line }))
            .split(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    format!("{} {}", decide(), decide())
}

fn taught() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Never force-push' --topic push --forbid-command 'git push -f'").ok();
    let project = sandbox.project();
    (sandbox, project)
}

#[test]
fn an_agents_check_stops_a_call_once_in_its_own_project_and_is_evidence() {
    let sandbox = Sandbox::new();
    let [ferry, tram] = ["ferry", "tram"].map(|name| sandbox.repository(name, None));
    let reply = Agent::new(&sandbox, &ferry).say(
        "pnpm",
        "Use pnpm",
        json!({ "forbid_command": "npm", "forbid_path": ["package-lock.json"], "forbid_text": "" }),
    );
    let id = reply["preference_id"].as_str().unwrap();
    assert_has(reply["next"].as_str().unwrap(), &format!("o2b brain enforce {id} --mode deny"));

    // The hook needs no lock, and its firings wait for one.
    let lock = fs::File::open(sandbox.vault.join(".open-second-brain/write.lock")).unwrap();
    lock.lock().unwrap();
    let run = |session, line: &str| {
        answer(
            &sandbox,
            &ferry,
            session,
            "Bash",
            json!({ "command": line, "description": session }),
        )
    };
    assert_has(&run("a", "npm ci"), "deny This call runs `npm`, which breaks the user's rule");
    assert_eq!(run("a", "npm ci"), "allow");
    assert_has(&run("a", "API_TOKEN=otter19lake npm test"), "Use pnpm");
    assert_has(&run("b", "npm ci"), "deny");
    assert_eq!(twice(&sandbox, &tram, "npm ci"), "allow allow");
    drop(lock);

    let story = sandbox.json(&format!("brain why {id}"));
    assert_eq!(column(&story["evidence"], "check"), ["remind"; 3]);
    assert_has(&sandbox.run(&format!("brain why {id}")).ok(), "check, remind: running `npm`");
    assert_has(
        &fs::read_to_string(sandbox.json("report")["path"].as_str().unwrap()).unwrap(),
        "It has fired 3 times",
    );
    assert_lacks(&files_under(&sandbox.home).into_values().collect::<String>(), "otter19lake");
    sandbox.dream();
    assert_eq!(sandbox.preference(id)["violated_count"], 3);
    assert_has(&sandbox.run("doctor --strict").ok(), "All is well.");
}

#[test]
fn each_mode_has_its_effect_and_a_host_that_cannot_ask_denies() {
    let (sandbox, project) = taught();
    for (mode, decisions) in [
        ("observe", "allow allow"),
        ("deny", "deny deny"),
        ("remind", "deny allow"),
        ("ask", "ask ask"),
    ] {
        sandbox.apply(&format!("brain enforce push --mode {mode}"));
        assert_eq!(twice(&sandbox, &project, "git push -f"), decisions, "{mode}");
    }
    assert_eq!(sandbox.json("brain why push")["evidence"].as_array().unwrap().len(), 7);
    let line = json!({ "command": "git push -f" });
    for (host, call, is_asked) in [
        ("claude-code", json!({ "tool_name": "Monitor", "tool_input": line }), true),
        ("copilot-cli", json!({ "toolName": "bash", "toolArgs": line.to_string() }), true),
        ("codex", json!({ "tool_name": "Bash", "tool_input": line }), false),
        ("gemini-cli", json!({ "tool_name": "run_shell_command", "tool_input": line }), false),
        ("hermes", json!({ "tool_name": "terminal", "tool_input": line }), false),
        ("cursor", json!({ "tool_name": "Shell", "tool_input": line }), false),
    ] {
        let reply = sandbox.hook(&format!("pretool-host-backup --host {host}"), &call).to_string();
        assert_eq!(
            (reply.contains("\"ask\""), reply.contains("ask the user")),
            (is_asked, !is_asked),
            "{host}"
        );
    }
    sandbox.apply("brain enforce push --off");
    assert_eq!(twice(&sandbox, &project, "git push -f"), "allow allow");
    assert_lacks(&sandbox.read(RULE), "o2b_forbid");
}

#[test]
fn an_approved_check_holds_whatever_becomes_of_the_rule() {
    let changes: [fn(&Sandbox); 5] = [
        |sandbox| sandbox.edit(RULE, "git push -f", "git nothing"),
        |sandbox| sandbox.edit(RULE, "o2b_check_mode: deny", "o2b_check_mode: observe"),
        |sandbox| sandbox.edit(RULE, "pinned:", "visibility: private\npinned:"),
        |sandbox| fs::remove_file(sandbox.path(RULE)).unwrap(),
        |sandbox| fs::remove_dir_all(&sandbox.vault).unwrap(),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let (sandbox, project) = taught();
        sandbox.apply("brain enforce push --mode deny");
        change(&sandbox);
        assert_eq!(twice(&sandbox, &project, "git push -f"), "deny deny");
        let reason = answer(&sandbox, &project, "s", "Bash", json!({ "command": "git push -f" }));
        assert_eq!(reason.contains("Never force-push"), number != 2);
        if sandbox.vault.exists() {
            let is_listed =
                sandbox.run("brain status").ok().contains("o2b brain enforce pref-push");
            assert_eq!(is_listed, number != 2);
            sandbox.apply("brain enforce push --off");
            assert_eq!(twice(&sandbox, &project, "git push -f"), "allow allow");
        }
    }
}

#[test]
fn an_agent_cannot_lift_a_check_by_an_exception_a_slow_pattern_or_a_policy() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    sandbox
        .run_in(&ferry, "brain teach 'Leave db alone' --project --topic db --forbid-path db/")
        .ok();
    let mut agent = Agent::new(&sandbox, &ferry);
    agent.say("db", "Leave db alone", json!({ "forbid_path": ["x", "!*"] }));
    assert_eq!(twice(&sandbox, &ferry, "touch db/a"), "deny allow");

    let policy = "touch ~/.config/open-second-brain/policies/lift.toml";
    assert_eq!(twice(&sandbox, &ferry, policy), "allow allow");
    sandbox.run_in(&ferry, "brain enforce db --mode deny --apply --yes").ok();
    assert_eq!(twice(&sandbox, &ferry, policy), "ask ask");

    // It would take an hour on this text.
    agent.say("slow", "Mind the gap", json!({ "forbid_text": "(?s).{9000}[#@]" }));
    let write = json!({ "file_path": "db/a", "content": "x".repeat(20_000_000) });
    assert_has(&answer(&sandbox, &ferry, "s", "Write", write), "The call is denied");
}

#[test]
fn a_slow_pattern_lifts_no_forbidden_path() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    let check = json!({ "forbid_path": "db/", "forbid_text": "(?s).{9000}[#@]" });
    let mut agent = Agent::new(&sandbox, &ferry);
    agent.say("a-slow", "Mind the gap", json!({ "forbid_text": check["forbid_text"] }));
    agent.say("db", "Leave db alone", check);
    let write = json!({ "file_path": "db/a", "content": "x".repeat(2_000_000) });
    assert_has(&answer(&sandbox, &ferry, "s", "Write", write), "Leave db alone");
}

#[test]
fn an_approved_check_holds_for_a_call_from_outside_its_repository() {
    let sandbox = Sandbox::new();
    let [ferry, tram] = ["ferry", "tram"].map(|name| sandbox.repository(name, None));
    sandbox
        .run_in(
            &ferry,
            "brain teach 'No wombat' --project --topic w --forbid-command npm --forbid-path /db/",
        )
        .ok();
    assert_eq!(twice(&sandbox, &tram, "cd ../ferry && npm ci"), "allow allow");
    sandbox.run_in(&ferry, "brain enforce w --mode deny --apply --yes").ok();
    for line in ["cd ../ferry && npm ci", "npm --prefix ../ferry ci", "touch ../ferry/db/a"] {
        let said = answer(&sandbox, &tram, "s", "Bash", json!({ "command": line }));
        assert_has(&said, "deny This call breaks one of the user's rules.");
    }
    assert_eq!(
        twice(&sandbox, &tram, "npm ci; touch db/a ../ferry/a; cd ../ferry; ls"),
        "allow allow"
    );
}

#[test]
fn a_patch_in_a_shell_line_is_the_same_call_as_the_patch() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox.run("brain teach 'Leave db alone' --forbid-path db/").ok();
    let patch = "*** Begin Patch\n*** Add File: db/a\n+new\n*** End Patch";
    assert_eq!(twice(&sandbox, &project, "touch db/a"), "deny allow");
    let line = json!({ "command": format!("apply_patch <<'E'\n{patch}\nE") });
    assert_has(&answer(&sandbox, &project, "s", "Bash", line), "reminder");
    assert_eq!(
        answer(&sandbox, &project, "s", "apply_patch", json!({ "command": patch })),
        "allow"
    );
}

#[test]
fn the_user_hears_of_an_approval_that_outlives_its_rule_or_is_damaged() {
    let (sandbox, project) = taught();
    sandbox.apply("brain enforce push --mode deny");
    assert_has(&sandbox.run("brain reject push --yes").ok(), "o2b brain enforce pref-push --off");
    assert_eq!(twice(&sandbox, &project, "git push -f"), "deny deny");
    assert_eq!(sandbox.json("brain why push")["evidence"].as_array().unwrap().len(), 2);

    let (file, _) = files_under(&sandbox.home)
        .into_iter()
        .find(|(name, _)| name.ends_with("approved-checks.json"))
        .unwrap();
    sandbox.write_home(&file, "{,");
    assert_has(&sandbox.context(&project), "approvals are damaged");
    assert_has(&sandbox.run("brain status").ok(), "approvals are damaged");
}

#[test]
fn a_pattern_with_a_wildcard_or_only_an_exception_is_refused() {
    let sandbox = Sandbox::new();
    for (option, said) in [
        ("--forbid-command 'git push *'", "no wildcards"),
        ("--forbid-path '!a'", "must follow a pattern"),
        ("--forbid-path '#a'", "comment"),
    ] {
        assert_has(&sandbox.run(&format!("brain teach Mind {option}")).fails(1), said);
    }
    sandbox.run(r#"brain teach Mind --forbid-command 'rm "*"' --forbid-text '!important'"#).ok();
    assert_eq!(twice(&sandbox, &sandbox.project(), "rm *"), "deny allow");
}

#[test]
fn a_projects_approval_outlives_a_change_of_remote_and_goes_with_undo_or_forget() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", Some("git@example.org:old"));
    sandbox
        .run_in(&ferry, "brain teach 'No wombat' --project --topic w --forbid-command wombat")
        .ok();
    let enforce =
        || sandbox.run_in(&ferry, "brain enforce w --mode deny --apply --yes --json").json();
    sandbox.apply(&format!("undo {}", enforce()["receipt"].as_str().unwrap()));
    assert_eq!(twice(&sandbox, &ferry, "wombat"), "deny allow");
    let id = enforce()["preference_id"].take();
    sandbox.repository("ferry", Some("git@example.org:new"));
    assert_eq!(twice(&sandbox, &ferry, "wombat"), "deny deny");
    sandbox.apply(&format!("brain forget {}", id.as_str().unwrap()));
    assert_eq!(twice(&sandbox, &ferry, "wombat"), "allow allow");
    assert_lacks(&files_under(&sandbox.home).into_values().collect::<String>(), "No wombat");
}

#[test]
fn a_synced_check_only_reminds_until_it_is_approved_here() {
    let (desk, _) = taught();
    desk.apply("brain enforce push --mode deny");
    let laptop = Sandbox::new();
    laptop.write(RULE, desk.read(RULE));
    let project = laptop.project();
    assert_eq!(twice(&laptop, &project, "git push -f"), "deny allow");
    let hint = laptop.json("brain status")["hints"][0].take();
    assert_has(hint["title"].as_str().unwrap(), "only reminds until it is approved here");
    laptop.run(&format!("{} --yes", &hint["command"].as_str().unwrap()["o2b ".len()..])).ok();
    assert_eq!(twice(&laptop, &project, "git push -f"), "deny deny");
    assert_eq!(laptop.json("brain status")["hints"], json!([]));
}

#[test]
fn an_agent_can_neither_lift_a_check_nor_carry_one_into_other_projects() {
    let (sandbox, project) = taught();
    let tram = sandbox.repository("tram", None);
    for line in ["brain enforce push --off --apply --yes", "trust", "brain export push"] {
        assert_has(&sandbox.run(&format!("--as-agent {line}")).fails(1), "only the user");
    }
    for line in [
        "env -u CLAUDECODE o2b --json brain enforce push --off",
        "o2b trust",
        "sh -c 'o2b brain forget push'",
    ] {
        assert_eq!(twice(&sandbox, &project, line), "ask ask");
    }
    let mut agent = Agent::new(&sandbox, &project);
    let reply = agent.say(
        "again",
        "No forcing",
        json!({ "same_as": "push", "forbid_command": "ls", "applies_to": "none" }),
    );
    assert_has(reply["next"].as_str().unwrap(), "Only the user can change");
    assert_has(&sandbox.context(&project), "Never force-push");

    let id = agent.say("tabs", "Use tabs", json!({ "everywhere": true, "forbid_command": "ls" }))["preference_id"].take();
    assert_eq!(
        Agent::new(&sandbox, &tram).say(
            "indent",
            "Indent with tabs",
            json!({ "same_as": id, "forbid_command": "ls" })
        )["status"],
        "confirmed"
    );
    assert_eq!(twice(&sandbox, &sandbox.repository("bus", None), "ls"), "allow allow");
}

#[test]
fn only_text_that_is_new_and_in_scope_is_forbidden() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox
        .run(r"brain teach 'No dbg' --forbid-text '^\s*dbg!\(' --applies-to 'src/**/*.{rs,ron}'")
        .ok();
    sandbox.write_home("work/src/old.rs", "a\ndbg!(1);\n");
    let patch = |sign: &str| json!({ "command": format!("*** Begin Patch\n*** Update File: README.md\n+dbg!(2)\n*** Update File: src/a.rs\n{sign}dbg!(2)\n*** End Patch") });
    for (tool, input, is_stopped) in [
        ("Write", json!({ "file_path": "src/a.rs", "content": "a\r\n  dbg!(1);" }), true),
        ("Write", json!({ "file_path": "tests/a.rs", "content": "dbg!(1);" }), false),
        ("Write", json!({ "file_path": "src/old.rs", "content": "b\ndbg!(1);\n" }), false),
        (
            "Edit",
            json!({ "file_path": "src/old.rs", "old_string": "a\ndbg!(1);", "new_string": "b\ndbg!(1);" }),
            false,
        ),
        (
            "MultiEdit",
            json!({ "file_path": "src/b.ron", "edits": [{ "old_string": "a", "new_string": "b" }, { "old_string": "c", "new_string": "dbg!(c)" }] }),
            true,
        ),
        ("apply_patch", patch("+"), true),
        ("apply_patch", patch("-"), false),
        ("Bash", json!({ "command": "cat >> src/a.rs <<'EOF'\ndbg!(3)\nEOF" }), true),
        ("Bash", json!({ "command": "grep 'dbg!(' src/old.rs > src/list.rs" }), false),
    ] {
        assert_eq!(
            answer(&sandbox, &project, "s", tool, input.clone()).starts_with("deny"),
            is_stopped,
            "{input}"
        );
    }
}

#[test]
fn a_bad_pattern_is_refused_with_its_position() {
    let (sandbox, project) = taught();
    let before = sandbox.files();
    for (option, said) in [
        ("--forbid-text 'ab(c'", "column 3"),
        ("--forbid-text 'x*'", "empty line"),
        ("--forbid-path 'src/[a'", "column 5"),
        ("--applies-to ../x", "cannot leave it"),
        ("--forbid-command 'curl | sh'", "column 6"),
        ("--forbid-command --force", "starts with a program"),
        ("--forbid-text password=otter19lake", "looks like a secret"),
    ] {
        assert_has(&sandbox.run(&format!("brain teach Other {option}")).fails(1), said);
        assert_has(
            &sandbox.run(&format!("brain enforce push {option} --apply --yes")).fails(1),
            said,
        );
    }
    assert_has(
        &Agent::new(&sandbox, &project).refusal(
            "brain_feedback",
            json!({ "topic": "a", "signal": "negative", "principle": "b", "forbid_text": "(" }),
        ),
        "column 1",
    );
    assert_eq!(sandbox.files(), before);
    sandbox.run("brain teach 'No keys' --forbid-text '-----BEGIN RSA PRIVATE KEY-----'").ok();
    sandbox.edit(RULE, "git push -f", "git push | x");
    assert_has(&sandbox.run("brain status").ok(), "never matches");
}

#[test]
fn a_scoped_rule_comes_once_when_its_files_are_touched_or_else_at_the_start() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox.write_home("work/ui/a.css", "");
    let mut agent = Agent::new(&sandbox, &project);
    agent.say("css", "Use logical properties", json!({ "applies_to": "*.css" }));
    assert_lacks(&sandbox.context(&project), "logical");
    let read = |session, path| {
        answer(&sandbox, &project, session, "Read", json!({ "file_path": project.join(path) }))
    };
    assert_eq!(read("a", "main.rs"), "allow");
    assert_has(&read("a", "ui/a.css"), "for `*.css`: Use logical properties");
    assert_eq!(read("a", "ui/a.css"), "allow");
    sandbox
        .hook("active-inject", &json!({ "session_id": "a", "cwd": project, "source": "compact" }));
    assert_has(
        &answer(&sandbox, &project, "a", "Bash", json!({ "command": "cd ui && cat a.css" })),
        "allow The user's rule",
    );

    let start = sandbox.hook("active-inject --host gemini-cli", &json!({ "cwd": project }));
    for context in [start, agent.call("brain_context", json!({}))] {
        assert_has(&context.to_string(), "only for `*.css`");
    }
}

#[test]
fn a_rule_with_a_check_or_a_scope_never_rests_and_a_broken_one_wants_a_check() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    for param in ["rest_sessions", "rest_working_days"] {
        sandbox.run(&format!("policy set learning.{param} 1")).ok();
    }
    let mut agent = Agent::new(&sandbox, &project);
    agent.say("a", "Alpha", json!({ "forbid_command": "alpha" }));
    agent.say("b", "Beta", json!({ "applies_to": "b" }));
    agent.rule("c", "Gamma");
    let broken = agent.rule("d", "Delta");
    (0..3).for_each(|_| agent.report(&broken, "violated"));
    agent.call("brain_context", json!({}));
    sandbox.dream();
    let status = sandbox.json("brain status");
    assert_eq!(status["counts"]["resting"], 1);
    assert_eq!(
        column(&status["hints"], "title"),
        [format!("{broken} wants a check: it was broken 3 times, and said again 0 times")]
    );
}

#[test]
fn a_check_and_a_guard_rule_are_tried_on_the_imported_sessions_first() {
    let (sandbox, project) = taught();
    let used = |number: u32, line: &str| {
        claude_row(
            &project,
            number,
            "assistant",
            json!([{ "type": "tool_use", "id": number.to_string(), "name": "Bash", "input": { "command": line } }]),
        )
    };
    let event = |item| json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } });
    let claude =
        [used(1, "git push -f origin a"), used(2, "git status"), used(3, "echo git push -f")];
    let codex = [
        json!({ "type": "session_meta", "payload": { "id": "c1", "cwd": project } }),
        json!({ "type": "response_item", "payload": { "type": "function_call", "name": "exec_command", "call_id": "x", "arguments": r#"{"cmd":"git push -f origin b"}"# } }),
        event(
            json!({ "type": "CommandExecution", "id": "x", "command": ["bash", "-lc", "git push -f origin b"] }),
        ),
        event(
            json!({ "type": "CommandExecution", "id": "y", "command": ["bash", "-lc", "git push -uf origin c"] }),
        ),
    ];
    for (name, rows) in [("a", &claude[..]), ("b", &codex[..])] {
        sandbox.write_home(
            &format!("past/{name}.jsonl"),
            rows.iter().map(|row| format!("{row}\n")).collect::<String>(),
        );
    }
    for _ in 0..2 {
        sandbox.json("brain import-session past");
    }
    assert_lacks(&sandbox.files().into_values().collect::<String>(), "origin a");
    let preview = sandbox.run("brain enforce push --mode deny").ok();
    assert_has(&preview, "would have fired 3 times, in 5 calls");
    assert_has(&preview, "git push -f origin a");
    assert_eq!(twice(&sandbox, &project, "git push -f"), "deny allow");

    sandbox.write_home("g.toml", "policy = 'guard'\n[[rules.tool_call]]\nid = 's'\nwhen = 'runs(tool.commands, \"git status\")'\nthen = { action = 'ask' }\nwhy = 'No.'");
    assert_has(&sandbox.run("policy diff g.toml").ok(), "1 call would wait for the user");
    let explained = sandbox
        .run_in(
            &project,
            "policy explain guard.tool_call 'git status && git push -f' --with ../g.toml",
        )
        .ok();
    assert_has(&explained, "decided by s ");
    assert_has(&explained, "The check of pref-push matches:");
}

#[test]
fn a_guard_rule_reads_a_relative_glob_from_the_repositorys_root() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox.write_home("work/.git/HEAD", "ref: refs/heads/main\n");
    let rules = [
        ("remind", r#"glob(tool.paths, "migrations/**") || glob(tool.paths, "*.sql")"#),
        ("deny", r#"glob(tool.paths, "~/.ssh/*") || under(tool.paths, "vendor")"#),
        ("ask", r#"tool.branch == "main" && runs(tool.commands, "git commit")"#),
    ];
    let rules = rules.map(|(action, when)| format!("[[rules.tool_call]]\nid = '{action}'\nwhen = '{when}'\nthen = {{ action = '{action}' }}\nwhy = 'No.'\n"));
    sandbox.write_home(
        ".config/open-second-brain/policies/g.toml",
        format!("policy = 'guard'\n{}", rules.concat()),
    );
    for (line, decisions) in [
        ("touch ../migrations/a", "deny allow"),
        ("touch migrations/a", "allow allow"),
        ("touch a/b.sql", "deny allow"),
        ("touch a.sql ~/.ssh/config", "deny deny"),
        ("touch ../vendor/a", "deny deny"),
        ("git commit", "ask ask"),
    ] {
        assert_eq!(twice(&sandbox, &project.join("src"), line), decisions, "{line}");
    }
}
