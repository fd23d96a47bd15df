//! The doctor, and its repairs.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{DEVICE, Sandbox, assert_has, assert_lacks, column, slashed, source};

fn healthy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Indent with tabs");
    sandbox.apply("setup --target codex --target gemini-cli");
    for host in ["codex", "gemini-cli"] {
        sandbox.hook(&format!("active-inject --host {host}"), &json!({}));
    }
    sandbox
}

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("doctor --json {flags}")).stdout).unwrap()
}

#[test]
fn a_healthy_vault_is_quiet_and_a_missing_one_is_not() {
    let sandbox = healthy();
    sandbox.write_note("GEMINI.md.bak", "brain_digest");
    sandbox.run("brain note 'brain_digest is gone'").ok();
    assert_has(&sandbox.run("brain doctor --strict").ok(), "All is well.");
    insta::assert_snapshot!(sandbox.run("doctor --readiness").ok());
    assert_has(&Sandbox::bare().run("doctor").fails(1), "run: o2b setup");
}

#[test]
fn each_fault_is_named_with_its_command() {
    let sandbox = healthy();
    sandbox.write("preferences/pref-torn.md", "---\nid: [\n---\n");
    sandbox.write("preferences/pref-tabs.sync-conflict-20260101-120000-ABCDEFG.md", "Other words");
    sandbox.write("_brain.yaml", "host_setings_backup: true\n");
    sandbox.edit(&format!("log/2026-03-01.{DEVICE}.jsonl"), "positive", "negative");
    sandbox.write_home(".codex/hooks.json", "{}");
    sandbox.write_note(
        "CLAUDE.md",
        "Read `@AGENTS.md`.\nCall mcp__open-second-brain__brain_daily_brief, not brain_digest_v2.",
    );
    sandbox.write_note(".claude/skills/x/SKILL.md", "Use `schema_lint`.");
    insta::assert_snapshot!(sandbox.run("doctor").fails(1).replace(&slashed(&sandbox.home), "~"));

    let told = Agent::new(&sandbox, &sandbox.home).call("brain_doctor", json!({})).to_string();
    assert_has(&told, "use brain_brief with view: \\\"daily\\\"");
    assert_lacks(&told, "pref-torn");
    assert_lacks(&told, sandbox.home.to_str().unwrap());
}

#[test]
fn a_file_with_no_block_fails_only_if_it_hides_one() {
    let sandbox = healthy();
    sandbox.apply("uninstall --target gemini-cli");
    let finding = |name: &str, text: &[u8]| {
        sandbox.write_note(name, text);
        let files = report(&sandbox, "--readiness")["readiness"]["files"].take();
        let audit = files
            .as_array()
            .unwrap()
            .iter()
            .find(|audit| audit["file"] == slashed(sandbox.vault.join(name)));
        audit.unwrap()["finding"].clone()
    };
    assert_eq!(finding("GEMINI.md", b"Mine"), "missing-block");
    assert_eq!(finding("CLAUDE.md", b"Mine"), "missing-block");
    sandbox.write_home(".claude/settings.json", "{}");
    assert_eq!(finding("CLAUDE.md", b"Mine"), "shadowed");
    assert_eq!(finding("CLAUDE.md", b"See @AGENTS.md."), "missing-block");
    assert_eq!(finding("GEMINI.md", b"\xff\x00\xfd"), "unreadable");
    sandbox.run("doctor --readiness").fails(6);
    assert_eq!(finding("AGENTS.override.md", b"Mine"), "shadowed");
    sandbox.run("doctor --readiness").fails(1);
}

#[test]
fn a_repair_needs_consent_loses_nothing_and_can_be_undone() {
    let sandbox = healthy();
    let log = format!("log/2026-03-01.{DEVICE}.jsonl");
    let unchained =
        r#"{"ts":"2026-03-01T10:00:00Z","kind":"note","payload":{"text":"From another program"}}"#;
    sandbox.write(&log, format!("{}{unchained}\n", sandbox.read(&log)));
    sandbox.write(
        "preferences/pref-tabs.sync-conflict-20260101-120000-ABCDEFG.md",
        sandbox.read("preferences/pref-tabs.md"),
    );
    sandbox.write("pinned (conflicted copy 2026-01-01).md", "Only here");
    sandbox.write_home(".codex/hooks.json", "{}");
    let before = sandbox.files();
    let events = sandbox.log_rows();

    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_eq!(
        agent.call("brain_doctor", json!({ "repair": true }))["repairs"].as_array().unwrap().len(),
        3
    );
    assert_has(
        &agent.refusal("brain_doctor", json!({ "repair": true, "apply": true })),
        "never apply",
    );
    assert_has(&sandbox.run("brain doctor --repair").ok(), &format!("-{unchained}"));
    assert_has(&sandbox.run("brain doctor --repair --apply").fails(6), "headless-refused");
    sandbox.run("brain doctor --strict").fails(2);
    assert_eq!(sandbox.files(), before);

    let receipt = sandbox.apply("brain doctor --repair")["receipt"].take();
    sandbox.hook("active-inject --host codex", &json!({}));
    assert_eq!(
        column(&report(&sandbox, "")["warnings"], "path"),
        ["Brain/pinned (conflicted copy 2026-01-01).md"]
    );
    assert_eq!(
        sandbox.json("brain query --since 2026-01-01").as_array().unwrap().len(),
        events.len()
    );
    sandbox.apply(&format!("undo {}", receipt.as_str().unwrap()));
    assert_eq!(sandbox.read(&log), before[&log]);
}

#[cfg(unix)]
#[test]
fn whatever_silently_stops_a_guard_or_the_upkeep_is_found() {
    let sandbox = Sandbox::new();
    sandbox.apply("install --target claude-code");
    let policies = ".config/open-second-brain/policies";
    sandbox.write_home(
        &format!("{policies}/a.toml"),
        std::fs::read(crate::sandbox::source("examples/guard/migrations.toml")).unwrap(),
    );
    sandbox.write_home(&format!("{policies}/b.toml"), "policy = 'guard'\n[[rules.tool_call]]\nid = 'sql'\nwhen = 'glob(tool.paths, \"**/*.sql\")'\nthen = { action = 'backup' }\nwhy = 'x'");
    sandbox.write_home(
        ".claude/settings.json",
        sandbox.read_home(".claude/settings.json").replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    sandbox.edit("_BRAIN.md", "<!-- <<< o2b manual <<< -->", "");
    sandbox.run("hook upkeep").ok();
    let told = sandbox.run("doctor").fails(1);
    ["run: o2b policy test", "`disableAllHooks`", "has no end marker"]
        .iter()
        .for_each(|finding| assert_has(&told, finding));

    std::os::unix::fs::symlink("moved-away", sandbox.home.join(policies).join("team")).unwrap();
    assert_has(&sandbox.run("doctor").fails(1), "this link leads to nothing");
    assert_has(&sandbox.context(&sandbox.home), "this link leads to nothing");
    assert_has(&sandbox.run("hook active-inject --vault gone").ok(), "could not load their rules");
}

#[test]
fn a_rule_that_fails_as_it_runs_and_a_broken_file_each_get_their_own_remedy() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach Tabs --scope (").ok();
    sandbox.apply("install --target cursor");
    let when = r#"matches(preference.id, preference.scope ?? "")"#;
    sandbox.write("policies/learning.toml", format!("policy = 'learning'\n[[rules.review]]\nid = 'r'\nwhen = '{when}'\nthen = {{}}\nwhy = 'w'"));
    sandbox.write_home(".cursor/mcp.json", "{");
    let told = sandbox.run("doctor").fails(1);
    assert_has(&told, "the expression failed");
    assert_has(&told, &format!("$EDITOR {}/.cursor/mcp.json", slashed(&sandbox.home)));
}

#[test]
fn a_copy_of_a_rule_is_redundant_unless_a_person_wrote_in_it() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    let earlier = sandbox.read("preferences/pref-tabs.md");
    let copy = |n| format!("preferences/pref-tabs.sync-conflict-{n}.md");
    sandbox.evidence(2, "tabs", "applied");
    sandbox.dream();
    sandbox.write(&copy(1), &earlier);
    sandbox.write(&copy(2), format!("{earlier}\n## Mine\n\n- Broke — 2026-03-01T09:00:00Z (me)\n"));
    sandbox.write(&copy(3), earlier.replace("pinned:", "_mine: 1\npinned:"));
    sandbox.write(&copy(4), earlier.replace("pinned: false", "pinned: true"));
    sandbox.apply("doctor --repair");
    assert_eq!([1, 2, 3, 4].map(|n| sandbox.path(&copy(n)).exists()), [false, true, true, true]);
}

#[test]
fn a_copy_of_a_retirement_that_another_device_made_too_is_redundant() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.run("brain reject tabs").ok();
    let ours = sandbox.read("retired/ret-tabs.md");
    let theirs = ours.replace(".desk]]", ".laptop]]");
    assert_ne!(theirs, ours);
    let copy = "retired/ret-tabs.sync-conflict-1.md";
    sandbox.write(copy, theirs);
    sandbox.apply("doctor --repair");
    assert!(!sandbox.path(copy).exists());
}

#[test]
fn a_name_that_would_switch_a_hook_off_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write_home("hosts.toml", "policy = 'hosts'\n[params]\nhook_host = 'nope'\nrotating_folder = '('\n[tables.hosts.codex]\ndialect = 'codx'");
    assert_has(&sandbox.run("policy lint hosts.toml").fails(1), "3 errors");
}

#[test]
fn the_policy_says_how_grave_a_finding_is_and_a_broken_one_hides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("inbox/sig-a.sync-conflict-20260101-120000-ABCDEFG.md", "");
    assert_has(&sandbox.run("doctor").ok(), "0 errors and 1 warning");
    let stricter = source("examples/doctor/conflicts-are-errors.toml");
    assert_has(&sandbox.run(&format!("policy diff {}", stricter.display())).ok(), "be an error");

    let file = ".config/open-second-brain/policies/doctor.toml";
    sandbox.write_home(file, std::fs::read(stricter).unwrap());
    assert_has(&sandbox.run("doctor").fails(1), "1 error and 0 warnings");
    sandbox.write_home(file, "policy = 'doctor'\nparams.ignored = ['conflict-copy']");
    assert_has(&sandbox.run("doctor --strict").ok(), "All is well.");
    assert_eq!(sandbox.json("brain status")["healthy"], true);
    sandbox
        .write_home(file, "policy = 'doctor'\nparams.ignored = ['conflict-copy', 'invalid-polcy']");
    let broken = report(&sandbox, "");
    assert_eq!(column(&broken["errors"], "code"), ["invalid-policy"]);
    assert_eq!(column(&broken["warnings"], "code"), ["conflict-copy"]);
}
