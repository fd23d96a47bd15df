//! The ladder: previews, refusals, the prompt, drift, backups, receipts and undo.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, files_under, source};
#[cfg(unix)]
use crate::terminal::Terminal;

const CONFIG: &str = ".cursor/mcp.json";
const THEIRS: &str = "{\n  \"mcpServers\": {\n    \"theirs\": { \"command\": \"x\" }\n  }\n}\n";
const INSTALL: &str = "install --target cursor";

fn with_cursor() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_home(CONFIG, THEIRS);
    sandbox
}

#[cfg(unix)]
fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn every_lane_previews_and_refuses_without_writing() {
    let sandbox = with_cursor();
    sandbox.apply("install --target codex");
    let receipt = sandbox.apply("brain protect --target codex")["receipt"].take();
    let undo = format!("undo {}", receipt.as_str().unwrap());
    let before = files_under(&sandbox.home);
    let lanes = [
        "setup",
        INSTALL,
        "uninstall --target codex",
        "brain protect --target claudecode",
        "brain unprotect --target codex",
        &undo,
    ];
    for lane in lanes {
        let diff = if lane == "setup" { "--diff" } else { "" };
        assert_has(&sandbox.run(&format!("{lane} {diff}")).ok(), "\n@@ -");
        let preview = sandbox.json(lane);
        assert_eq!(
            json!([preview["preview"], preview["written"], preview["changed"]]),
            json!([true, false, true]),
            "{lane}"
        );
        assert_ne!(preview["before"], preview["after"]);
        assert_eq!(preview["digest"].as_str().unwrap().len(), 64);

        assert_has(
            &sandbox.run(&format!("{lane} --yes")).fails(2),
            "--yes does nothing without --apply",
        );
        for json in ["", "--json"] {
            let refused = sandbox.run(&format!("{lane} --apply {json}"));
            let envelope: Value = serde_json::from_str(&refused.stdout).unwrap();
            assert_eq!(
                json!([envelope["consent"], envelope["written"]]),
                json!(["headless-refused", false])
            );
            assert_has(envelope["error"].as_str().unwrap(), "--yes");
            refused.fails(6);
        }
    }
    assert_eq!(files_under(&sandbox.home), before);
}

#[cfg(unix)]
#[test]
fn a_terminal_shows_the_whole_plan_and_asks_once() {
    let sandbox = with_cursor();
    for no in ["n\n", "\n", "yeah\n", "\x04"] {
        let mut terminal = Terminal::start(sandbox.command(&format!("{INSTALL} --apply")));
        terminal.prompt();
        let (status, screen) = terminal.answer(no);
        assert_eq!((status, sandbox.read_home(CONFIG)), (Some(0), THEIRS.to_owned()), "{screen}");
    }
    assert_eq!(sandbox.json("receipts")["receipts"], json!([]));

    let mut terminal = Terminal::start(sandbox.command(&format!("{INSTALL} --apply")));
    let shown = terminal.prompt();
    assert_has(&shown, "+    \"open-second-brain\": {");
    assert_has(&shown, "+# >>> open-second-brain managed >>>");
    let (status, screen) = terminal.answer("YES\n");
    assert_eq!((status, screen.matches("Proceed?").count()), (Some(0), 1));
    assert_eq!(sandbox.json("receipts")["receipts"][0]["details"]["consent"], "interactive-yes");

    let (status, screen) =
        Terminal::start(sandbox.command(&format!("{INSTALL} --apply"))).answer("");
    assert_eq!(status, Some(0));
    assert_has(&screen, "Nothing needs to change");
    let (status, _) =
        Terminal::start(sandbox.command("uninstall --target cursor --apply --json")).answer("");
    assert_eq!(status, Some(6), "--json never prompts");
}

#[cfg(unix)]
#[test]
fn a_file_or_lock_that_moves_during_the_prompt_is_drift() {
    let moves = [
        (CONFIG, "{ \"mcpServers\": {} }"),
        (CONFIG, "{ \"mcpServers\":"),
        ("SecondBrain/AGENTS.md", "mine\n"),
        ("SecondBrain/.open-second-brain/instruction-block.lock.json", "{}"),
    ];
    for (name, text) in moves {
        let sandbox = with_cursor();
        let mut terminal = Terminal::start(sandbox.command(&format!("{INSTALL} --apply")));
        terminal.prompt();
        // The prompt holds no lock.
        sandbox.run("brain note meanwhile").ok();
        sandbox.write_home(name, text);
        let before = files_under(&sandbox.home);
        let (status, screen) = terminal.answer("y\n");
        assert_eq!(status, Some(1), "{screen}");
        assert_has(&screen, "PREVIEW_DRIFT");
        assert_eq!(
            files_under(&sandbox.home),
            before,
            "no backup, receipt or write after {name} moved"
        );
    }
}

#[test]
fn expect_binds_an_apply_to_its_preview() {
    let sandbox = with_cursor();
    let bound = |preview: Value| {
        format!("{INSTALL} --apply --yes --json --expect {}", preview["digest"].as_str().unwrap())
    };
    let stale = bound(sandbox.json(INSTALL));
    sandbox.write_home(CONFIG, format!("// mine\n{THEIRS}"));
    assert_has(&sandbox.run(&stale).fails(1), "\"code\": \"PREVIEW_DRIFT\"");
    assert!(!sandbox.home.join(".cursor/.o2b-backups").exists());

    let preview = sandbox.json(INSTALL);
    sandbox.wait_days(1);
    sandbox.run(&bound(preview.clone())).ok();
    assert_eq!(sandbox.read_home(CONFIG), preview["after"]);
}

#[cfg(unix)]
#[test]
fn setup_is_one_question_on_a_new_machine_and_its_digest_holds() {
    let sandbox = Sandbox::bare();
    sandbox.write_home(".claude/settings.json", "{}");
    sandbox.write_home(CONFIG, THEIRS);
    let command = |line: &str| {
        let mut command = sandbox.command(line);
        command.env_remove("O2B_DEVICE_ID");
        command
    };
    let digest = || Output::of(&mut command("setup --json"), b"").json()["digest"].take();
    assert_eq!(digest(), digest());
    assert!(!sandbox.vault.exists());

    let mut terminal = Terminal::start(command("setup"));
    assert_has(&terminal.prompt(), "This will set up o2b for Claude Code, Cursor");
    assert_eq!(terminal.answer("y\n").0, Some(0));
    assert_has(&sandbox.read_home(".claude/settings.json"), "/Brain/preferences/**)");
    Output::of(&mut command("install --check"), b"").ok();
    sandbox.run("brain teach 'Keep each commit to one change'").ok();

    let receipt = sandbox.json("receipts")["receipts"][0]["id"].take();
    Output::of(&mut command(&format!("undo {} --apply --yes", receipt.as_str().unwrap())), b"")
        .ok();
    assert_eq!(
        [sandbox.read_home(".claude/settings.json"), sandbox.read_home(CONFIG)],
        ["{}", THEIRS]
    );
    assert_has(&sandbox.run("brain list").ok(), "Keep each commit");
    assert!(sandbox.path("_brain.yaml").exists(), "an undo keeps the vault");
}

#[cfg(unix)]
#[test]
fn a_write_leaves_a_private_backup_and_receipt_and_a_repeat_leaves_nothing() {
    let sandbox = with_cursor();
    let applied = sandbox.apply(INSTALL);
    let backup = applied["backup"].as_str().unwrap();
    assert_eq!((fs::read_to_string(backup).unwrap().as_str(), mode(backup)), (THEIRS, 0o600));
    assert!(sandbox.read_home(".cursor/.o2b-backups/.gitignore").starts_with("*\n"));
    assert_eq!(
        mode(sandbox.vault.join(".open-second-brain/hook-audit/2026-W09.desk.jsonl")),
        0o600
    );
    for (name, _) in files_under(&sandbox.home.join(".local/state")) {
        assert_eq!(mode(sandbox.home.join(".local/state").join(&name)), 0o600, "{name}");
    }
    let listed = sandbox.run("receipts").ok();
    ["operator (yes-flag)", "install cursor", "~/.cursor/mcp.json"]
        .iter()
        .for_each(|part| assert_has(&listed, part));

    let before = files_under(&sandbox.home);
    sandbox.wait_days(1);
    assert_eq!(sandbox.apply(INSTALL)["consent"], "unchanged");
    assert_eq!(files_under(&sandbox.home), before);
}

#[test]
fn backups_of_one_second_never_overwrite_and_are_pruned() {
    let sandbox = with_cursor();
    sandbox.run("policy set consent.backups_kept 3").ok();
    sandbox.run("policy set consent.undoable_receipts 2").ok();
    for (round, lane) in ["install", "uninstall"].iter().cycle().take(4).enumerate() {
        sandbox.apply(&format!("{lane} --target cursor"));
        assert_eq!(
            files_under(&sandbox.home.join(".cursor/.o2b-backups/mcp.json")).len(),
            3.min(round + 1)
        );
    }
    let receipts = sandbox.json("receipts")["receipts"].take();
    let states = Value::from_iter(
        receipts.as_array().unwrap().iter().map(|receipt| receipt["state"].clone()),
    );
    assert_eq!(states, json!(["undoable", "undoable", "written", "written"]));
    assert_has(
        &sandbox.run(&format!("undo {}", receipts[3]["id"].as_str().unwrap())).fails(1),
        "no undo record",
    );
}

#[test]
fn a_failed_backup_or_receipt_leaves_every_file_untouched() {
    for blocked in [".cursor/.o2b-backups", "SecondBrain/.open-second-brain/hook-audit"] {
        let sandbox = with_cursor();
        sandbox.write_home(blocked, "a file, where a folder is needed");
        assert_has(
            &sandbox.run(&format!("{INSTALL} --apply --yes")).fails(1),
            "nothing was changed",
        );
        assert_eq!(sandbox.read_home(CONFIG), THEIRS);
        assert!(!sandbox.vault.join("AGENTS.md").exists());
    }
}

#[test]
fn a_plan_lands_whole_or_not_at_all_whichever_write_fails() {
    for kind in ["error", "crash"] {
        for step in 1.. {
            let sandbox = with_cursor();
            let mut command = sandbox.command(&format!("{INSTALL} --apply --yes"));
            if Output::of(command.env("O2B_FAULT", format!("{kind}:{step}")), b"").status == Some(0)
            {
                assert!(step > 8, "there are several files to write");
                break;
            }
            let has_landed = sandbox.status("cursor") == "installed";
            let parts =
                [sandbox.read_home(CONFIG) != THEIRS, sandbox.vault.join("AGENTS.md").exists()];
            assert_eq!(parts, [has_landed; 2], "{kind} at {step}");
            let state = sandbox.json("receipts")["receipts"][0]["state"].take();
            assert_eq!(state, if has_landed { "undoable" } else { "failed" }, "{kind} at {step}");
        }
    }
}

#[test]
fn undo_keeps_what_came_later() {
    let sandbox = with_cursor();
    sandbox.write_home("SecondBrain/AGENTS.md", "Mine.");
    let undo = format!("undo {}", sandbox.apply(INSTALL)["receipt"].as_str().unwrap());
    sandbox.apply("install --target gemini-cli");
    let mut rewritten: Value = serde_json::from_str(&sandbox.read_home(CONFIG)).unwrap();
    rewritten["mcpServers"]["later"] = json!({ "command": "y" });
    sandbox.write_home(CONFIG, rewritten.to_string());
    sandbox.write_home(
        "SecondBrain/AGENTS.md",
        sandbox.read_home("SecondBrain/AGENTS.md") + "Later.\n",
    );

    let redo = format!("undo {}", sandbox.apply(&undo)["receipt"].as_str().unwrap());
    assert_eq!(
        sandbox.read_home(CONFIG),
        r#"{"mcpServers":{"theirs":{"command":"x"},"later":{"command":"y"}}}"#
    );
    assert_eq!(sandbox.read_home("SecondBrain/AGENTS.md"), "Mine.\nLater.\n");
    assert_eq!(
        [sandbox.status("cursor"), sandbox.status("gemini-cli")],
        ["not-installed", "installed"]
    );
    assert_eq!(sandbox.apply(&undo)["consent"], "unchanged");

    sandbox.apply(&redo);
    assert_eq!(sandbox.status("cursor"), "installed");
}

#[test]
fn undo_refuses_what_a_later_install_builds_on() {
    let sandbox = with_cursor();
    let undo = format!("undo {}", sandbox.apply(INSTALL)["receipt"].as_str().unwrap());
    sandbox.apply("install --target codex");
    assert_has(&sandbox.run(&format!("{undo} --apply --yes")).fails(1), "built on since");
    assert_eq!([sandbox.status("cursor"), sandbox.status("codex")], ["installed"; 2]);
    assert_has(&sandbox.run("undo ../../journal").fails(2), "there is no receipt");
}

#[test]
fn a_machine_policy_can_tighten_the_ladder_and_a_vault_cannot_loosen_it() {
    let sandbox = Sandbox::new();
    sandbox.apply("brain protect --target codex");
    let strict = fs::read(source("examples/consent/unprotect-in-person.toml")).unwrap();
    sandbox.write_home(".config/open-second-brain/policies/consent.toml", strict);
    assert_has(
        &sandbox.run("brain unprotect --target codex --apply --yes").fails(6),
        "Protection is removed only in person",
    );
    assert_has(
        &sandbox.run("policy explain consent.ladder 'undo --apply --yes'").ok(),
        "in-person",
    );

    sandbox.write(
        "policies/consent.toml",
        "policy = 'consent'\n[[rules.ladder]]\nid = 'ask'\nthen = { action = 'proceed' }",
    );
    assert_has(
        &sandbox.run(&format!("{INSTALL} --apply")).fails(1),
        "a vault may not set the `consent` policy",
    );
}

#[test]
fn no_preview_envelope_receipt_or_lock_shows_a_secret() {
    let secrets = [
        "hunter2",
        "opensesame",
        "swordfish",
        "letmein",
        "trustno",
        "Zx81kq09Lm27pw45Ty",
        "3f2b1c4d",
        "RootPw",
    ];
    let json = r#"{"mcpServers": {
      // old: token=trustno, and Zx81kq09Lm27pw45Ty
      "a": {"env": {"DB": "hunter2"}, "args": ["--api-key", "opensesame"], "url": "https://h/?k=swordfish"},
      "b": {"command": "mysql -pRootPw", "id": "3f2b1c4d-1111-2222-3333-444455556666", "pwd": "swordfish"},
      "open-second-brain": {"url": "https://h", "headers": {"X": "letmein"}}}}"#;
    let toml = "[mcp_servers.a]\nurl = 'https://h/?k=swordfish'\nargs = ['--api-key', 'opensesame']\n[mcp_servers.a.env]\nDB = 'hunter2'";
    let yaml = "mcp_servers:\n  a:\n    env:\n      DB: hunter2\n    password: |\n      letmein\n";
    for (target, name, text) in [
        ("cursor", CONFIG, json),
        ("codex", ".codex/config.toml", toml),
        ("hermes", ".hermes/config.yaml", yaml),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_home(name, text);
        let mut shown = String::new();
        for lane in ["install", "uninstall"] {
            for flags in ["", "--json", "--apply --yes --json"] {
                shown += &sandbox.run(&format!("{lane} --target {target} {flags}")).ok();
            }
        }
        let receipt = sandbox.json("receipts")["receipts"][0]["id"].take();
        shown += &sandbox.run(&format!("undo {} --json", receipt.as_str().unwrap())).ok();
        shown.extend(files_under(&sandbox.vault).into_values());
        secrets.iter().for_each(|secret| assert_lacks(&shown, secret));
        assert_has(&shown, "VAULT_AGENT_NAME");
        assert_eq!(sandbox.read_home(name), text);
    }
}
