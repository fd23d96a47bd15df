//! Files as people really type and save them: the same result as a clean one, or the cause by name.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, source};

const CONFIG: &str = ".config/open-second-brain/config.yaml";
const POLICIES: &str = ".config/open-second-brain/policies";

fn found(sandbox: &Sandbox, query: &str) -> Vec<Value> {
    column(&sandbox.json(&format!("search {query}"))["results"], "path")
}

fn unmarked_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_slip_in_the_vaults_settings_never_opens_what_they_close() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Privé/a.md", "kettle");
    let absolute = format!("\n    - {}/Privé", sandbox.vault.display());
    for entries in ["\n    - “Privé”", "\n    -Other\n    -Privé", " Other, Privé", &absolute]
    {
        sandbox.write("_brain.yaml", format!("vault:\n  ignore_paths:{entries}\n"));
        assert!(found(&sandbox, "kettle").is_empty(), "{entries}");
    }
    sandbox.write("_brain.yaml", "theirs:\n  ignore_paths: [Privé]");
    assert_eq!(found(&sandbox, "kettle").len(), 1);
    for (settings, meant) in [
        ("Vault:\n  ignore_paths: [Privé]", "vault.ignore_paths"),
        ("vault:\n  ignore-paths: [Privé]", "vault.ignore_paths"),
        ("vault:\nignore_paths: [Privé]", "vault.ignore_paths"),
        ("write_binding:\n  pathPrefixes: [Notes]", "write_binding.path_prefixes"),
        ("decision_model_enabled: false", "decision_model"),
    ] {
        sandbox.write("_brain.yaml", settings);
        let remedy = format!("the setting is `{meant}`");
        assert_has(&sandbox.run("search kettle").fails(1), &remedy);
        assert_has(&sandbox.run("policy lint --json").fails(1), &remedy);
        assert_has(&sandbox.context(&sandbox.home), &remedy);
    }
    sandbox.write("_brain.yaml", "vault.ignore_paths: [Privé]");
    assert_has(&sandbox.run("search kettle").fails(1), "`ignore_paths:` indented below it");
    sandbox.write("_brain.yaml", "dream.candidate_threshold: 2");
    assert_has(&sandbox.run("policy lint --json").ok(), "`candidate_threshold:` indented below it");
    for slip in ["visibilty: private", "Visibility: privat"] {
        sandbox.write_note("Privé/a.md", format!("---\n{slip}\n---\nkettle"));
        assert!(found(&sandbox, "kettle").is_empty(), "{slip}");
    }
    assert!(!sandbox.context(&sandbox.home).contains("no effect"));
    sandbox.write("_brain.yml", "vault:\n  ignore_paths: [Privé]");
    assert_has(&sandbox.run("search kettle").fails(1), "move its settings into Brain/_brain.yaml");
    assert_has(&sandbox.context(&sandbox.home), "_brain.yml would have no effect");
    sandbox.run("policy lint").fails(1);
}

#[test]
fn a_private_note_stays_private_however_that_is_typed() {
    let sandbox = Sandbox::new();
    let heads = [
        "---\nvisibility\t: private",
        "---\nvisibility：private",
        "---\n\u{a0}visibility: private",
        "\u{feff}\u{feff}---\nvisibility: private",
        "—\nvisibility: private",
    ];
    heads.iter().enumerate().for_each(|(number, head)| {
        sandbox.write_note(&format!("{number}.md"), format!("{head}\n---\nkettle"))
    });
    sandbox.write_note("open.md", "— Said at tea\nvisibility: of private keys, and a ket\u{ad}tle");
    assert_eq!(found(&sandbox, "kettle"), ["open.md"]);
}

#[test]
fn a_notes_date_is_read_if_it_is_clear_and_reported_if_not() {
    let sandbox = Sandbox::new();
    let dates = [
        "2025.03.04",
        "20250304",
        "March 4, 2025",
        "4 Mar 2025",
        "2025-03-04 10:00 AM",
        "2025年3月4日",
        "“2025–03–04”",
        "04.03.2025",
    ];
    dates.iter().enumerate().for_each(|(number, date)| {
        sandbox.write_note(&format!("n{number}.md"), format!("---\ndate: {date}\n---\nkettle"))
    });
    sandbox.write_note("202503041030 Tea.md", "kettle");
    sandbox.write_note("2025030499887 Order.md", "kettle");
    assert_eq!(found(&sandbox, "kettle --since 2025-03-04 --until 2025-03-04").len(), dates.len());
    assert_has(&sandbox.run("search index").stderr, "n7.md:2: the date `04.03.2025` is not clear");
}

#[test]
fn a_guard_file_holds_or_is_reported() {
    let sandbox = Sandbox::new();
    let rule = std::fs::read_to_string(source("examples/guard/no-force-push.yaml")).unwrap();
    let name = format!("{POLICIES}/push.yaml");
    let push = json!({ "tool_name": "Bash", "tool_input": { "command": "git push --force" } });
    for (saved, cause) in
        [(unmarked_utf16(&rule), "NUL"), (rule.replace('\n', "\r").into(), "CR alone")]
    {
        sandbox.write_home(&name, saved);
        assert_has(&sandbox.run("policy lint").fails(1), cause);
    }
    sandbox.write_home(&format!("{name}.txt"), &rule);
    sandbox.write_home(&name, rule);
    assert_has(&sandbox.run("doctor").ok(), "push.yaml.txt is not in force");
    assert_has(&sandbox.hook("pretool-host-backup", &push).to_string(), "deny");
}

#[test]
fn the_config_and_the_pointer_are_read_as_meant_or_reported() {
    let sandbox = Sandbox::new();
    let clean = sandbox.read_home(CONFIG);
    for row in [
        "Agent_Name: José",
        "\"agent_name\": “José”",
        "agent-name: José\t# me",
        "agent_name: José\nother:\n  agent_name: x",
    ] {
        sandbox.write_home(CONFIG, format!("{clean}{row}\n"));
        assert_eq!(sandbox.json("brain note hello")["agent"], "José", "{row}");
    }
    sandbox.write_home(CONFIG, format!("{clean}agent_name = José\n"));
    assert_has(&sandbox.run("doctor").ok(), "is not `key: value`");
    sandbox.write_home(CONFIG, unmarked_utf16(&clean));
    assert_has(&sandbox.run("init").fails(1), "save the file as UTF-8");

    sandbox.write_home(CONFIG, clean);
    sandbox.write_home(".o2b-vault.json", r#"{"Vault": "Client"}"#);
    assert_has(&sandbox.run("brain note hello").fails(1), "names no vault");
}

#[test]
fn a_slip_in_a_rules_file_is_named() {
    for (typed, said) in [
        ("Pinned: true\nprinciple: Use tabs", "write `pinned`"),
        ("principle: Use berth #12", "put it in quotes"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.learn("tabs", "Use tabs");
        sandbox.edit("preferences/pref-tabs.md", "principle: Use tabs", typed);
        assert_has(&sandbox.run("doctor").fails(1), said);
    }
}

#[test]
fn markers_and_skills_may_be_typed_loosely() {
    let sandbox = Sandbox::new();
    let prompt = "@OSB Feedback: positive topic=a principle=«Use tabs»\n\
        <task-notification>\n@osb feedback positive topic=b principle=Quoted\n</task-notification>";
    sandbox.hook("session-capture", &json!({ "cwd": sandbox.project(), "prompt": prompt }));
    assert_eq!(column(&sandbox.json("brain list")["preferences"], "topic"), ["a"]);

    sandbox.write("skills/mail/SKILL.md", "---\nDescription: Use when: mail comes\n---\nRead it.");
    sandbox.write("skills/lower/skill.md", "Spelt small.");
    sandbox.write("skills/latin/SKILL.md", b"Caf\xe9");
    sandbox.write("skills/hidden/SKILL.md", b"---\nvisibility: private\n---\nCaf\xe9");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let listed = agent.call("list_skills", json!({}));
    assert_has(&listed.to_string(), "Use when: mail comes");
    assert_eq!(column(&listed["unreadable"], "path"), ["Brain/skills/latin/SKILL.md"]);
    assert_has(&agent.call("get_skill", json!({ "name": "lower" })).to_string(), "Spelt small.");
    assert_has(&agent.refusal("get_skill", json!({ "name": "latin" })), "save the file as UTF-8");
    assert_has(&sandbox.run("doctor").fails(1), "Brain/skills/latin/SKILL.md");
}

#[test]
fn a_transcript_loses_only_its_unreadable_rows() {
    let sandbox = Sandbox::new();
    let turn = |words: &[u8]| {
        [br#"{"type":"user","message":{"role":"user","content":""#, words, b"\"}}\n"].concat()
    };
    sandbox.write_home(
        "sessions/a.JSONL",
        [turn(br"half \ud83d an emoji"), turn(b"caf\xe9")].concat(),
    );
    let imported = sandbox.json("brain import-session sessions")["files"][0].take();
    assert_eq!(imported["turns_imported"], 1);
    assert_has(&imported["errors"].to_string(), "line 2: not JSON in UTF-8");
    assert_lacks(&sandbox.files().into_values().collect::<String>(), "\u{fffd}");
}

#[test]
fn a_handle_without_quotes_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write_note("a.md", "---\naliases:\n- @harbour\n---\nkettle");
    assert_has(
        &sandbox.run("search index").stderr,
        "a.md:3: a value that starts with @ must be in quotes",
    );
    assert_eq!(found(&sandbox, "kettle"), ["a.md"]);
}
