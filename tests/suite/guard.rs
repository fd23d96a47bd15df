//! The pre-tool hooks: the settings backup, the operator's own rules, and protection.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{
    Output, Sandbox, assert_has, assert_lacks, column, files_under, seeded, source,
};

const POLICIES: &str = ".config/open-second-brain/policies";
const CONFIG: &str = ".config/open-second-brain/config.yaml";
const SWITCH: &str = "OPEN_SECOND_BRAIN_HOST_SETTINGS_BACKUP";

fn call(tool: &str, input: Value) -> Value {
    json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input })
}

fn write(path: &str) -> Value {
    call("Write", json!({ "file_path": path }))
}

fn patch(headers: &str) -> Value {
    call("apply_patch", json!({ "command": format!("*** Begin Patch\n{headers}\n*** End Patch") }))
}

/// The reason for a denial.
#[track_caller]
fn denial(sandbox: &Sandbox, payload: &Value) -> Option<String> {
    let reply = sandbox.hook("pretool-host-backup", payload);
    let said = &reply.as_object()?["hookSpecificOutput"];
    assert_eq!(
        (&said["hookEventName"], &said["permissionDecision"]),
        (&json!("PreToolUse"), &json!("deny"))
    );
    said["permissionDecisionReason"].as_str().map(str::to_owned)
}

fn with_settings() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_home(".claude/settings.json", "{\"token\": 1}");
    sandbox
}

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files_under(&source("examples/guard")) {
        sandbox.write_home(&format!("{POLICIES}/{name}"), text);
    }
    sandbox
}

/// Approves a check that a hook has then seen, and returns a call that it denies.
fn approve_a_check(sandbox: &Sandbox) -> Value {
    sandbox.run("brain teach 'Install with pnpm' --topic pnpm --forbid-command npm").ok();
    sandbox.run("brain enforce pnpm --mode deny --apply --yes").ok();
    let npm = call("Bash", json!({ "command": "npm ci" }));
    assert!(denial(sandbox, &npm).is_some());
    npm
}

fn backups(sandbox: &Sandbox) -> Vec<String> {
    files_under(&sandbox.home.join(".claude/.o2b-backups/settings.json")).into_keys().collect()
}

#[test]
fn the_backup_is_off_by_default_and_the_environment_wins() {
    for (setting, variable, is_on) in [
        ("", "", false),
        ("true", "", true),
        ("1", "", true),
        ("\"true\"", "0", false),
        ("false", "true", true),
    ] {
        let sandbox = with_settings();
        sandbox.write("_brain.yaml", format!("host_settings_backup: {setting}\n"));
        let mut hook = sandbox.command("hook pretool-host-backup");
        let output = Output::of(
            hook.env(SWITCH, variable),
            write("~/.claude/settings.json").to_string().as_bytes(),
        );
        assert_eq!((output.stdout, output.stderr), Default::default());
        assert_eq!(
            sandbox.home.join(".claude/.o2b-backups").exists(),
            is_on,
            "{setting} {variable}"
        );
    }
}

#[cfg(unix)]
#[test]
fn each_spelling_of_the_settings_gets_a_private_copy_and_a_receipt() {
    let sandbox = with_settings();
    sandbox.write("_brain.yaml", "host_settings_backup: true\n");
    sandbox.write_home("notes.txt", "");
    symlink(sandbox.home.join(".claude/settings.json"), sandbox.home.join("link.json")).unwrap();
    let calls = [
        write(".claude/settings.json"),
        call("MultiEdit", json!({ "file_path": "src/../.claude/./settings.json" })),
        write("link.json"),
        patch(
            "*** Update File: notes.txt\n*** Update File: .claude/settings.json\r\n*** Delete File: link.json",
        ),
    ];
    let idle = [
        write("notes.txt"),
        write(".claude/settings.local.json"),
        call("Read", json!({ "file_path": ".claude/settings.json" })),
    ];
    calls.iter().chain(&idle).for_each(|call| assert_eq!(denial(&sandbox, call), None));

    assert_eq!(
        backups(&sandbox),
        ["", "-2", "-3", "-4"].map(|rung| format!("2026-03-01-090000{rung}"))
    );
    let first = sandbox.home.join(".claude/.o2b-backups/settings.json/2026-03-01-090000");
    assert_eq!(fs::read_to_string(&first).unwrap(), "{\"token\": 1}");
    assert_eq!(first.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!sandbox.home.join(".o2b-backups").exists());
    assert_eq!(
        column(&sandbox.json("receipts")["receipts"], "action"),
        ["host-settings-backup"; 4]
    );
}

#[test]
fn a_copy_that_cannot_be_taken_denies_the_call() {
    let sandbox = with_settings();
    sandbox.write("_brain.yaml", "host_settings_backup: true\n");
    sandbox.write_home(".claude/.o2b-backups", "in the way");
    assert_has(
        &denial(&sandbox, &write(".claude/settings.json")).unwrap(),
        "could not take the backup",
    );
}

#[test]
fn one_rule_denies_the_same_write_in_every_dialect() {
    let sandbox = with_examples();
    let path = "db/migrations/1.sql";
    for (host, payload, pointer) in [
        ("claude-code", write(path), "/hookSpecificOutput/permissionDecisionReason"),
        (
            "codex",
            patch(&format!("*** Update File: a.sql\n*** Move to: {path}")),
            "/hookSpecificOutput/permissionDecisionReason",
        ),
        (
            "hermes",
            json!({ "tool_name": "patch", "tool_input": { "patch": format!("***Move  File: a.sql -> {path}") } }),
            "/reason",
        ),
        (
            "gemini-cli",
            json!({ "tool_name": "replace", "tool_input": { "file_path": path } }),
            "/reason",
        ),
        (
            "copilot-cli",
            json!({ "toolName": "create", "toolArgs": { "path": path } }),
            "/permissionDecisionReason",
        ),
        (
            "cursor",
            json!({ "tool_name": "Write", "tool_input": { "path": path } }),
            "/agent_message",
        ),
    ] {
        let reply = sandbox.hook(&format!("pretool-host-backup --host {host}"), &payload);
        assert_has(
            reply.pointer(pointer).unwrap().as_str().unwrap(),
            "Migrations have run in production.",
        );
    }
    assert_eq!(denial(&sandbox, &call("Read", json!({ "file_path": path }))), None);
    assert_has(
        &denial(&sandbox, &call("Bash", json!({ "command": "git push -f" }))).unwrap(),
        "--force-with-lease",
    );
}

#[test]
fn a_rule_holds_whatever_comes_with_the_call() {
    let sandbox = with_examples();
    let allow = "policy = 'guard'\n[[rules.tool_call]]\nid = 'docs'\nwhen = 'glob(tool.paths, \"**/*.md\")'\nthen = { action = 'allow' }\nbefore = 'no-migration-edits'\n";
    sandbox.write_home(&format!("{POLICIES}/z.toml"), allow);
    sandbox.write("_brain.yaml", "{{ broken");
    sandbox.write(
        "policies/guard.toml",
        "policy = 'guard'\n[[rules.tool_call]]\nid = 'no-migration-edits'\ndisabled = true\n",
    );
    assert!(
        denial(&sandbox, &patch("*** Add File: README.md\n*** Add File: migrations/1.sql"))
            .is_some()
    );
    assert!(
        denial(
            &sandbox,
            &call(
                "Bash",
                json!({ "command": format!("echo {}; git push -f", "x".repeat(2_000_000)) })
            )
        )
        .is_some()
    );
    let heredoc = |lead: &str, path: &str| {
        call(
            "Bash",
            json!({ "command": format!("{lead} <<EOF\n*** Begin Patch\n*** Update File: {path}\n*** End Patch\nEOF") }),
        )
    };
    assert!(denial(&sandbox, &heredoc("cd db/migrations && apply_patch", "1.sql")).is_some());
    assert_eq!(denial(&sandbox, &heredoc("cat > doc.md", "migrations/1.sql")), None);
    let half_a_pair = br#"{"tool_name":"Write","tool_input":{"content":"\ud83d","file_path":"migrations/1.sql"}}"#;
    assert_has(
        &Output::of(&mut sandbox.command("hook pretool-host-backup"), half_a_pair).ok(),
        "deny",
    );
}

#[test]
fn a_broken_guard_file_keeps_its_last_valid_rules_and_is_named_once() {
    let sandbox = with_examples();
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    for broken in ["policy = 'guard'\n[[rules", "policy = 'guard'\n[params]\nnonsense = 1"] {
        sandbox.write_home(&format!("{POLICIES}/migrations.toml"), broken);
        assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
        assert_eq!(sandbox.context(&sandbox.home).matches("A policy file is broken").count(), 1);
    }
}

#[test]
fn an_edit_that_takes_the_id_of_another_file_lifts_no_rule() {
    let sandbox = with_examples();
    let push = call("Bash", json!({ "command": "git push -f" }));
    assert!(denial(&sandbox, &push).is_some());
    let migrations = sandbox.read_home(&format!("{POLICIES}/migrations.toml"));
    let clash = migrations.replace("no-migration-edits", "no-force-push");
    let harmless = sandbox
        .read_home(&format!("{POLICIES}/own-programs.toml"))
        .replace("./VERSION", "./RELEASE");
    sandbox
        .write_home(&format!("{POLICIES}/own-programs.toml"), harmless.replace("remind", "deny"));
    for file in ["migrations.toml", "added.toml"] {
        sandbox.write_home(&format!("{POLICIES}/{file}"), &clash);
        for payload in [&push, &write("migrations/1.sql"), &write("RELEASE")] {
            assert!(denial(&sandbox, payload).is_some(), "{file}: {payload}");
        }
        assert_has(
            &sandbox.context(&sandbox.home),
            &format!("in force: ~/{POLICIES}/migrations.toml:"),
        );
    }
}

#[test]
fn a_file_that_comes_back_gives_way_to_the_one_that_has_its_id_now() {
    let sandbox = with_examples();
    let migrations = format!("{POLICIES}/migrations.toml");
    let earlier = format!("{POLICIES}/earlier.toml");
    let today = sandbox.read_home(&migrations);
    let of_old = today.replace("migrations/", "schema/");
    let swap = |gone: &str, added: &str, text: &str| {
        fs::remove_file(sandbox.home.join(gone)).unwrap();
        sandbox.write_home(added, text);
    };
    swap(&migrations, &earlier, &of_old);
    assert!(denial(&sandbox, &write("schema/1.sql")).is_some());
    swap(&earlier, &migrations, &today);
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    sandbox.write_home(&earlier, &of_old);
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
}

#[test]
fn a_file_that_is_added_while_another_is_broken_has_a_last_valid_version_too() {
    let sandbox = with_examples();
    let migrations = format!("{POLICIES}/migrations.toml");
    sandbox.write_home(&format!("{POLICIES}/guard.toml"), "x = [");
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    sandbox.write_home(&migrations, "policy = 'guard'\n[[rules");
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
}

#[cfg(unix)]
#[test]
fn a_linked_folder_that_has_moved_lifts_no_rule_until_the_link_is_deleted() {
    let sandbox = with_examples();
    let policies = sandbox.home.join(POLICIES);
    let checkout = sandbox.home.join("checkout");
    fs::create_dir(&checkout).unwrap();
    fs::rename(policies.join("migrations.toml"), checkout.join("migrations.toml")).unwrap();
    symlink(&checkout, policies.join("team")).unwrap();
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    fs::rename(&checkout, sandbox.home.join("moved")).unwrap();
    // The second call has only what the first has kept.
    for _ in 0..2 {
        assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    }
    assert_has(&sandbox.context(&sandbox.home), "policies/team");
    fs::remove_file(policies.join("team")).unwrap();
    assert_eq!(denial(&sandbox, &write("migrations/1.sql")), None);
}

#[cfg(unix)]
#[test]
fn dotfiles_that_have_moved_lift_no_rule_and_no_approved_check() {
    let profiles = ".config/open-second-brain/profiles.json";
    for linked in [POLICIES, CONFIG, profiles, ".config/open-second-brain"] {
        let sandbox = with_examples();
        sandbox.write_home(profiles, "{}");
        let npm = approve_a_check(&sandbox);
        let dotfiles = sandbox.home.join("dotfiles");
        fs::rename(sandbox.home.join(linked), &dotfiles).unwrap();
        symlink(&dotfiles, sandbox.home.join(linked)).unwrap();
        assert!(denial(&sandbox, &npm).is_some());
        fs::rename(&dotfiles, sandbox.home.join("moved")).unwrap();
        sandbox.run("hook upkeep").ok();
        assert!(sandbox.home.join(linked).is_symlink(), "{linked}");
        for payload in [&npm, &write("migrations/1.sql"), &npm] {
            assert!(denial(&sandbox, payload).is_some(), "{linked}: {payload}");
        }
        let context = sandbox.context(&sandbox.home);
        assert_has(&context, "this link leads to nothing");
        assert!(context.matches("A policy file is broken").count() <= 1, "{context}");
    }
}

#[test]
fn settings_that_cannot_name_the_vault_lift_no_approved_check() {
    let sandbox = Sandbox::new();
    let npm = approve_a_check(&sandbox);
    let folder = sandbox.home.join(".config/open-second-brain");
    let slips: [(&str, &[u8]); 7] = [
        ("profiles.json", b"{\"a"),
        ("profiles.json", br#"{"active": "wrok", "profiles": {"work": {"vault": "~/work"}}}"#),
        ("config.yaml", b"\xe9\xe9\n"),
        ("config.yaml", b"valut: ~/vault\n"),
        ("config.yaml", b"vault ~/vault\n"),
        ("config.yaml", b"vault = \"C:\\vault\"\n"),
        ("config.yaml", b"agent_name: me\nvaults: ~/vault\n"),
    ];
    for (file, slip) in slips {
        fs::write(folder.join(file), slip).unwrap();
        assert!(denial(&sandbox, &npm).is_some(), "{}", slip.escape_ascii());
        let context = sandbox.context(&sandbox.home);
        assert_has(&context, "Install with pnpm");
        assert_has(&context, file);
        assert_has(&sandbox.run("brain list").fails(1), file);
        fs::remove_file(folder.join(file)).unwrap();
    }
    // To have no vault configured is no slip.
    assert_eq!(denial(&sandbox, &npm), None);
}

#[test]
fn a_config_that_means_to_name_no_vault_is_no_slip() {
    let sandbox = Sandbox::new();
    let npm = approve_a_check(&sandbox);
    sandbox.write_home(CONFIG, "#vault: ~/vault\nvault:\nobsidian:\n  vaults: a\n");
    assert_eq!(denial(&sandbox, &npm), None);
}

#[test]
fn a_mistyped_vault_lifts_no_approved_check_and_shows_no_rule_of_the_last_vault() {
    let sandbox = Sandbox::new();
    let npm = approve_a_check(&sandbox);
    sandbox.write_home(CONFIG, "vault: ~/valut\n");
    // The second call has only what the first has kept.
    for _ in 0..2 {
        assert!(denial(&sandbox, &npm).is_some());
    }
    let context = sandbox.context(&sandbox.home);
    assert_has(&context, "valut has no Brain folder");
    assert_lacks(&context, "pnpm");
    assert_has(&sandbox.run("doctor").fails(1), "check the path");
    sandbox.run("brain init --vault valut").ok();
    assert_eq!(denial(&sandbox, &npm), None);
}

#[test]
fn a_mistyped_vault_lifts_no_check_of_a_project_for_an_agent_outside_it() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    for line in [
        "brain teach 'Leave dist alone' --topic dist --forbid-path 'dist/**'",
        "brain enforce dist --mode deny --apply --yes",
    ] {
        Output::of(sandbox.command(line).current_dir(&project), b"").ok();
    }
    let edit = write(project.join("dist/a.js").to_str().unwrap());
    assert!(denial(&sandbox, &edit).is_some());
    sandbox.write_home(CONFIG, "vault: ~/valut\n");
    assert!(denial(&sandbox, &edit).is_some());
}

#[test]
fn a_config_that_is_not_utf_8_lifts_no_rule_and_is_named() {
    let sandbox = with_examples();
    sandbox.learn("tabs", "Use tabs");
    let latin_1 = [sandbox.read_home(CONFIG).as_bytes(), b"# caf\xe9\n"].concat();
    sandbox.write_home(CONFIG, &latin_1);
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    let context = sandbox.context(&sandbox.home);
    assert_has(&context, "Use tabs");
    assert_has(&context, "not valid UTF-8");
    assert_has(&sandbox.run("brain list").fails(1), "not valid UTF-8");
    sandbox.run("hook upkeep").ok();
    assert_eq!(fs::read(sandbox.home.join(CONFIG)).unwrap(), latin_1);
}

#[cfg(unix)]
#[test]
fn a_policy_file_that_cannot_be_read_lifts_no_rule() {
    let sandbox = with_examples();
    sandbox.learn("tabs", "Use tabs");
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    let policies = sandbox.home.join(POLICIES);
    fs::remove_file(policies.join("migrations.toml")).unwrap();
    for name in ["migrations.toml", "loop"] {
        symlink(name, policies.join(name)).unwrap();
    }
    assert!(denial(&sandbox, &write("migrations/1.sql")).is_some());
    assert!(denial(&sandbox, &call("Bash", json!({ "command": "git push -f" }))).is_some());
    let context = sandbox.context(&sandbox.home);
    assert_has(&context, "Use tabs");
    assert_has(&context, "A policy file is broken");
    assert_has(&sandbox.run("policy lint").fails(1), "policies/loop");
}

#[cfg(unix)]
#[test]
fn protect_registers_a_hook_that_closes_the_brain() {
    let sandbox = Sandbox::new();
    sandbox.apply("brain protect --target gemini-cli");
    let settings: Value =
        serde_json::from_str(&sandbox.read_home(".gemini/settings.json")).unwrap();
    let command = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"].as_str().unwrap();
    symlink(sandbox.path("preferences"), sandbox.home.join("shortcut")).unwrap();
    for (path, is_closed) in [
        ("SecondBrain/Brain/preferences/pref-x.md", true),
        ("shortcut/pref-x.md", true),
        ("SecondBrain/.open-second-brain/lessons-approvals.json", true),
        (".config/open-second-brain/policies/guard.toml", true),
        ("SecondBrain/Brain/skill-benchmarks/a/tasks.json", true),
        ("SecondBrain/Brain/skill-benchmarks/a/rounds/baseline/t1.json", false),
        ("SecondBrain/Note.md", false),
    ] {
        let payload =
            json!({ "tool_name": "write_file", "tool_input": { "file_path": path } }).to_string();
        let reply =
            Output::of(sandbox.program("/bin/sh").args(["-c", command]), payload.as_bytes())
                .reply();
        assert_eq!(reply["decision"] == "deny", is_closed, "{path}");
    }
    sandbox.apply("brain unprotect --target gemini-cli");
    assert!(!sandbox.home.join(".gemini/settings.json").exists());
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_patch_names_the_files_of_its_headers_and_no_others(
        files in prop::collection::vec((0..4_usize, "[a-z界./][a-z 界./]{0,8}[a-z]", "[+-][ -~]{0,20}"), 0..5),
        line_end in "\r?\n",
    ) {
        let headers = ["Add File", "Update File", "Delete File", "Move to"];
        let rows = files.iter().flat_map(|(kind, path, content)| [format!("*** {}: {path}", headers[*kind]), content.clone(), "+*** Add File: decoy".to_owned()]);
        let text = rows.collect::<Vec<_>>().join(&line_end);
        prop_assert!(o2b::text::patch::changes(&text).iter().map(|change| &change.path).eq(files.iter().map(|(_, path, _)| path)));
    }
}

#[test]
fn a_rule_that_fails_as_it_runs_takes_no_other_with_it_and_each_edit_is_seen() {
    let sandbox = Sandbox::new();
    let name = ".config/open-second-brain/policies/guard.toml";
    let rule = |id: &str, when: &str| {
        format!(
            "[[rules.tool_call]]\nid = '{id}'\nwhen = '{when}'\nthen = {{ action = 'deny' }}\nwhy = 'No.'\n"
        )
    };
    let push = json!({ "tool_name": "Bash", "tool_input": { "command": "git push (" } });
    for (verb, is_denied) in [("push", true), ("push", true), ("pull", false)] {
        let rules = [
            rule("fails", "matches(tool.cwd, tool.command)"),
            rule("holds", &format!("has_words(tool.command, \"{verb}\")")),
        ];
        sandbox.write_home(name, format!("policy = 'guard'\n{}", rules.concat()));
        assert_eq!(
            sandbox.hook("pretool-host-backup", &push).to_string().contains("`holds`"),
            is_denied
        );
    }
    sandbox.run("--zz hook active-inject").ok();
}
