//! A vault as Obsidian's users keep it, and as their sync tools leave it.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column};

fn found(sandbox: &Sandbox, query: &str) -> Vec<Value> {
    column(&sandbox.json(&format!("search {query}"))["results"], "path")
}

#[test]
fn the_note_that_the_query_names_comes_first() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Budget.md", "Rent, food and travel. ".repeat(500));
    sandbox.write_note(
        "Budget (Ana's conflicted copy 2026-01-01).md",
        "Rent, food and travel. ".repeat(500),
    );
    for number in 0..60 {
        sandbox.write_note(
            &format!("Budget talk {number}.md"),
            "# Budget\n\nThe budget is late, so the budget waits.",
        );
    }
    sandbox.write_note("2025-11-03.md", "Rained all day.");
    sandbox.write_note("Week 45.md", "## 2025-11-03\n\nSee [[2025-11-03]].");
    sandbox.write_note("x1.md", "---\ntitle: Budget talk\n---\nNothing.");
    for (query, first) in [
        ("budget", "Budget.md"),
        ("2025-11-03", "2025-11-03.md"),
        ("budget talk", "x1.md"),
        ("travel", "Budget.md"),
    ] {
        assert_eq!(found(&sandbox, query)[0], first);
    }
}

#[test]
fn what_obsidian_excludes_is_left_out_but_for_the_rules() {
    let sandbox = Sandbox::new();
    for name in ["Templates/Day.md", "Old/2019 draft.md", "Work/Templates/Kept.md"] {
        sandbox.write_note(name, "pelican [[Day]]");
    }
    sandbox.run("brain teach 'Mind the heron'").ok();
    assert_eq!(found(&sandbox, "pelican").len(), 3);
    sandbox.write_note(
        ".obsidian/app.json",
        json!({ "userIgnoreFilters": ["templates/", "/\\d{4} draft/", "Brain/", "/(/"] })
            .to_string(),
    );
    assert_eq!(found(&sandbox, "pelican"), ["Work/Templates/Kept.md"]);
    assert_eq!(found(&sandbox, "heron")[0], "Brain/preferences/pref-mind-the-heron.md");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_lacks(
        &agent.call("brain_scaffold_stub", json!({ "action": "list" })).to_string(),
        "Day",
    );
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_vault_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write_home("kitchen/Soup.md", "leek");
    std::os::unix::fs::symlink(sandbox.home.join("kitchen"), sandbox.vault.join("Recipes"))
        .unwrap();
    assert_has(
        &sandbox.run("search index").stderr,
        "Recipes:1: a link out of the vault is not searched",
    );
}

#[test]
fn only_the_text_of_a_drawing_is_found_and_no_agent_rewrites_it() {
    let sandbox = Sandbox::new();
    let shapes = "```json\n{\"type\":\"arrow\",\"strokeStyle\":\"solid\"}\n```\n";
    sandbox.write_note(
        "Map.excalidraw.md",
        format!("## Text Elements\nHarbour ^a1B2c3D4\n\n%%\n## Drawing\n{shapes}%%"),
    );
    sandbox.write_note("Plain.md", format!("## Drawing\n{shapes}"));
    assert_eq!(found(&sandbox, "solid arrow"), ["Plain.md"]);
    assert_eq!(sandbox.json("search harbour")["results"][0]["content"], "Harbour");
    let rewrite = json!({ "path": "Map.excalidraw.md", "content": "Port" });
    assert_has(
        &Agent::new(&sandbox, &sandbox.home).refusal("brain_update_note", rewrite),
        "is a drawing",
    );
}

#[test]
fn a_tag_may_hold_emoji() {
    let sandbox = Sandbox::new();
    sandbox.write_note("a.md", "Seeds #🌱/garden, #to❤️do and #2026");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    for (tag, total) in [("🌱", 1), ("#🌱/garden", 1), ("to❤do", 1), ("to", 0), ("2026", 0)] {
        assert_eq!(
            agent.call("brain_search", json!({ "query": "seeds", "properties": { "tags": tag } }))
                ["total"],
            total,
            "{tag}"
        );
    }
}

#[test]
fn the_copies_of_icloud_dropbox_and_onedrive_are_reported_and_never_counted() {
    for suffix in [
        " 2",
        " (1)",
        "-DESKTOP-7KQ",
        "-Anas-MacBook Pro",
        " (Ana's conflicted copy 2026-01-01)",
        " (In Konflikt stehende Kopie von Ana 2026-01-01)",
    ] {
        let sandbox = Sandbox::new();
        sandbox.learn("tabs", "Use tabs");
        sandbox.evidence(1, "tabs", "applied");
        Agent::new(&sandbox, &sandbox.home)
            .call("brain_create_note", json!({ "path": "Chapter", "content": "pelican" }));
        sandbox.write_note("Chapter 2.md", "pelican");
        sandbox.write("policies/own.toml", "policy = \"search\"\n[[rules.weigh]]\nid = \"own\"\nwhen = \"page.folder == \\\"x\\\"\"\nthen = { weight = 2 }\nwhy = \"Mine.\"");
        let originals = [
            "preferences/pref-tabs.md",
            "log/2026-03-01.desk.jsonl",
            "log/note-writes/writes.desk.jsonl",
            "policies/own.toml",
        ];
        for name in originals {
            let (stem, extension) = name.rsplit_once('.').unwrap();
            sandbox.write(
                &format!("{stem}{suffix}.{extension}"),
                sandbox.read(name).replace("Use tabs", "Use spaces").replace("note-2", "note-3"),
            );
        }
        let warnings = column(&sandbox.json("doctor")["warnings"], "code");
        assert_eq!(warnings, ["conflict-copy"; 4], "{suffix}");
        sandbox.dream();
        assert_eq!(sandbox.preference("tabs")["applied_count"], 1);
        assert_eq!(sandbox.json("brain writes")["writes"].as_array().unwrap().len(), 1);
        assert_eq!(found(&sandbox, "spaces"), [""; 0]);
        assert_eq!(found(&sandbox, "pelican").len(), 2);
    }
}

#[test]
fn a_file_that_icloud_has_taken_away_is_named_and_not_written_anew() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.write_note(".Soup.md.icloud", "bplist00");
    fs::rename(
        sandbox.path("preferences/pref-tabs.md"),
        sandbox.path("preferences/.pref-tabs.md.icloud"),
    )
    .unwrap();
    assert_has(&sandbox.run("search index").stderr, "Soup.md:1: it is in iCloud");
    assert_has(&sandbox.run("doctor").fails(1), "pref-tabs.md:1: it is in iCloud");
    assert_has(&sandbox.context(&sandbox.home), "1 memory file could not be read");
    sandbox.feedback(1, "tabs", "positive", "Use tabs");
    sandbox.dream();
    assert_eq!(sandbox.notes_in("preferences"), [""; 0]);
    assert_has(
        &Agent::new(&sandbox, &sandbox.home)
            .refusal("brain_create_note", json!({ "path": "Soup" })),
        "in iCloud",
    );
}

#[test]
fn a_misspelt_key_of_ours_is_named_and_a_users_own_is_not() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.edit("preferences/pref-tabs.md", "topic:", "planned: true\nscore: 3\ntopic:");
    assert_has(&sandbox.run("doctor").ok(), "All is well");
    sandbox.edit("preferences/pref-tabs.md", "planned:", "pined:");
    assert_has(&sandbox.run("doctor").ok(), "`pined` has no effect; the key is `pinned`");
}

#[test]
fn a_note_with_very_many_dangling_links_is_scanned() {
    for (count, length) in [(1600, 1), (21_000, 150)] {
        let sandbox = Sandbox::new();
        let links = (0..count).map(|number| {
            format!("[[{}{number}]]\n\n", "w".repeat(if number < 1000 { length } else { 1 }))
        });
        sandbox.write_note("Index.md", links.collect::<String>());
        for _ in 0..2 {
            sandbox.run("brain trigger scan").ok();
        }
        assert_eq!(sandbox.notes_in("triggers").len(), 1);
        assert_has(&sandbox.run("doctor").ok(), "All is well");
    }
}

#[cfg(unix)]
#[test]
fn a_host_file_in_a_read_only_folder_is_named_and_the_rest_is_set_up() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::bare();
    sandbox.write_home("store/settings.json", "{}");
    sandbox.write_home(".claude/CLAUDE.md", "");
    let store = sandbox.home.join("store");
    symlink(store.join("settings.json"), sandbox.home.join(".claude/settings.json")).unwrap();
    fs::set_permissions(&store, fs::Permissions::from_mode(0o555)).unwrap();
    let done = sandbox.run("setup --target claude-code --target cursor --apply --yes");
    fs::set_permissions(&store, fs::Permissions::from_mode(0o755)).unwrap();
    assert_has(&done.ok(), "~/.claude/settings.json is in a read-only folder, and is left alone");
    assert_eq!(sandbox.read_home("store/settings.json"), "{}");
    for name in [".cursor/mcp.json", ".claude.json"] {
        assert_has(&sandbox.read_home(name), "open-second-brain");
    }
}
