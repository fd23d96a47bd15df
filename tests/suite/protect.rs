//! Deny rules. That they really block is shown on the real hosts, by tests/real-hosts.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, slashed};

const SETTINGS: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";

fn codex(sandbox: &Sandbox) -> Value {
    toml::from_str(&sandbox.read_home(CODEX)).unwrap()
}

#[test]
fn claudes_rules_cover_what_is_obeyed_and_nothing_else() {
    let sandbox = Sandbox::bare();
    sandbox.run("init --vault v[1]").ok();
    sandbox.apply("brain protect --target claudecode");
    let settings: Value = serde_json::from_str(&sandbox.read_home(SETTINGS)).unwrap();
    let without_drive = |path: String| match path.split_once(':') {
        Some((drive, rest)) => format!("/{}{rest}", drive.to_lowercase()),
        None => path,
    };
    let is_denied = |name: &str| {
        settings["permissions"]["deny"].as_array().unwrap().iter().any(|rule| {
            let pattern =
                rule.as_str().unwrap().strip_prefix("Edit(/").unwrap().strip_suffix(')').unwrap();
            let mut glob = globset::GlobBuilder::new(pattern);
            let glob = glob.literal_separator(true).backslash_escape(true).build().unwrap();
            glob.compile_matcher().is_match(without_drive(slashed(sandbox.home.join(name))))
        })
    };
    let denied = "v[1]/Brain/preferences/a.md v[1]/Brain/active.md v[1]/Brain/lessons.md v[1]/Brain/inbox/a.md \
        v[1]/Brain/skills/a/SKILL.md v[1]/Brain/skill-benchmarks/a/tasks.json v[1]/Brain/skill-benchmarks/a/spec.json \
        v[1]/Brain/policies/a.toml v[1]/.open-second-brain/lessons-approvals.json .config/open-second-brain/config.yaml \
        .config/open-second-brain/policies/hosts.toml";
    denied.split(' ').for_each(|name| assert!(is_denied(name), "{name}"));
    for name in [
        "v[1]/Daily/a.md",
        "v[1]/Brain/skill-benchmarks/a/rounds/baseline/t1.json",
        "v1/Brain/active.md",
    ] {
        assert!(!is_denied(name), "{name}");
    }
    assert_has(
        &sandbox.run("brain protect --target codex").fails(1),
        "Codex would misread the `[`",
    );
}

#[test]
fn a_rule_that_the_user_had_or_has_added_stays() {
    let sandbox = Sandbox::new();
    let theirs = format!("Edit(/{}/Brain/preferences/**)", sandbox.vault.display());
    sandbox.write_home(SETTINGS, format!("{:#}", json!({ "permissions": { "deny": [theirs] } })));
    sandbox.apply("setup");
    let mut settings: Value = serde_json::from_str(&sandbox.read_home(SETTINGS)).unwrap();
    settings["permissions"]["deny"].as_array_mut().unwrap().push("Read(.env)".into());
    sandbox.write_home(SETTINGS, format!("{settings:#}"));

    sandbox.apply("brain unprotect --target claude-code");
    settings["permissions"]["deny"] = json!([theirs, "Read(.env)"]);
    assert_eq!(sandbox.read_home(SETTINGS), format!("{settings:#}"));
    sandbox.apply("uninstall --target claude-code");
    assert_eq!(
        sandbox.read_home(SETTINGS),
        format!("{:#}", json!({ "permissions": { "deny": [theirs, "Read(.env)"] } }))
    );
}

#[test]
fn settings_that_claude_would_ignore_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write_home(SETTINGS, "{\n  // mine\n}\n");
    assert_has(
        &sandbox.run("brain protect --target claude-code --apply --yes").ok(),
        "until it is plain JSON; see line 2",
    );
    assert_has(&sandbox.run("install --check").fails(3), "until it is plain JSON");
}

#[test]
fn codex_keeps_the_sandbox_that_the_user_chose() {
    let cases = [
        ("model = 'x'\n", json!([":workspace", null, null])),
        (
            "default_permissions = 'mine' # why\n\n[permissions.mine]\nextends = ':read-only'\n",
            json!(["mine", null, null]),
        ),
        ("sandbox_mode = 'read-only'\n", json!([":read-only", null, null])),
        (
            "[sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ['/data']\n",
            json!([":workspace", true, "write"]),
        ),
        ("default_permissions = ':danger-full-access'\n", json!([":workspace", true, null])),
    ];
    for (before, expected) in cases {
        let sandbox = Sandbox::new();
        sandbox.write_home(CODEX, before);
        sandbox.apply("setup");
        let config = codex(&sandbox);
        let profile = &config["permissions"][config["default_permissions"].as_str().unwrap()];
        assert_eq!(
            json!([
                profile["extends"],
                profile["network"]["enabled"],
                profile["filesystem"]["/data"]
            ]),
            expected
        );
        assert_eq!(profile["filesystem"][slashed(sandbox.vault.join("Brain"))], "read");
        assert_eq!(sandbox.apply("setup")["consent"], "unchanged", "{before}");

        sandbox.apply("brain unprotect --target codex");
        let mut rest = codex(&sandbox);
        rest.as_object_mut().unwrap().remove("mcp_servers").unwrap();
        assert_eq!(rest, toml::from_str::<Value>(before).unwrap());
        sandbox.apply("uninstall --target codex");
        assert_eq!(sandbox.read_home(CODEX), before);
    }
}

#[test]
fn a_profile_that_the_user_has_chosen_since_stays() {
    let sandbox = Sandbox::new();
    sandbox.apply("brain protect --target codex");
    let chosen = sandbox.read_home(CODEX).replace(
        "default_permissions = \"open-second-brain\"",
        "default_permissions = \":read-only\"",
    );
    sandbox.write_home(CODEX, chosen);
    assert_has(
        &sandbox.run("install --check").fails(3),
        "`default_permissions` in ~/.codex/config.toml has changed",
    );
    sandbox.apply("brain unprotect --target codex");
    assert_eq!(codex(&sandbox), json!({ "default_permissions": ":read-only" }));
}

#[test]
fn a_new_benchmark_is_closed_to_codex_until_protect_opens_its_rounds() {
    let sandbox = Sandbox::new();
    sandbox.apply("brain protect --target codex");
    sandbox.write("skill-benchmarks/triage/tasks.json", "{}");
    assert_has(&sandbox.run("install").ok(), "run `o2b brain protect --target codex --apply`");
    sandbox.apply("brain protect --target codex");
    assert_has(&sandbox.read_home(CODEX), "/skill-benchmarks/triage/rounds\" = \"write\"");
    fs::remove_dir_all(sandbox.path("skill-benchmarks")).unwrap();
    sandbox.apply("brain protect --target codex");
    assert_lacks(&sandbox.read_home(CODEX), "rounds");
}

#[test]
fn two_vaults_share_one_profile_and_the_typescript_fence_goes() {
    let sandbox = Sandbox::new();
    let fence = "# >>> open-second-brain managed >>>\ndefault_permissions = \"osb_protected\"\n\n\
        [permissions.osb_protected.filesystem]\n\"/v\" = \"none\"\n# <<< open-second-brain managed <<<\n";
    sandbox.write_home(CODEX, format!("default_permissions = \"mine\"\n\n{fence}"));
    sandbox.run("brain init --vault Work").ok();
    sandbox.apply("brain protect --target codex");
    sandbox.apply("brain protect --target codex --vault Work");
    sandbox.apply("brain unprotect --target codex");

    let text = sandbox.read_home(CODEX);
    ["Work/Brain\" = \"read\"", "config.yaml\" = \"read\"", "extends = \"mine\""]
        .iter()
        .for_each(|part| assert_has(&text, part));
    assert_lacks(&text, "SecondBrain");
    assert_eq!(codex(&sandbox)["default_permissions"], "open-second-brain");
    sandbox.apply("brain unprotect --target codex --vault Work");
    assert_eq!(sandbox.read_home(CODEX), "default_permissions = \"mine\"\n");
}

#[cfg(unix)]
#[test]
fn the_users_own_profile_comes_back_whatever_of_ours_was_lost() {
    let before = "default_permissions = 'locked'\n[permissions.locked]\nextends = ':read-only'\n";
    let mishaps: [fn(&Sandbox); 5] = [
        |sandbox| fs::remove_dir_all(sandbox.home.join(".local/state")).unwrap(),
        |sandbox| fs::remove_dir_all(&sandbox.vault).unwrap(),
        |sandbox| fs::remove_dir_all(sandbox.vault.join(".open-second-brain")).unwrap(),
        |sandbox| {
            fs::rename(sandbox.home.join(".codex"), sandbox.home.join("dotfiles")).unwrap();
            std::os::unix::fs::symlink("dotfiles", sandbox.home.join(".codex")).unwrap();
        },
        |sandbox| {
            let receipt = sandbox.apply("brain unprotect --target codex")["receipt"].take();
            sandbox.apply("uninstall --target codex");
            sandbox.apply("install --target codex");
            sandbox.apply(&format!("undo {}", receipt.as_str().unwrap()));
        },
    ];
    for (number, mishap) in mishaps.iter().enumerate() {
        let sandbox = Sandbox::new();
        sandbox.write_home(CODEX, before);
        sandbox.apply("setup");
        mishap(&sandbox);
        sandbox.apply("setup");
        assert_eq!(
            codex(&sandbox)["permissions"]["open-second-brain"]["extends"],
            "locked",
            "{number}"
        );
        sandbox.apply("uninstall --target codex");
        assert_eq!(codex(&sandbox)["default_permissions"], "open-second-brain", "{number}");
        assert_lacks(
            &fs::read_to_string(sandbox.home.join(".codex/AGENTS.md")).unwrap_or_default(),
            "managed",
        );
        sandbox.apply("brain unprotect --target codex");
        assert_eq!(codex(&sandbox), toml::from_str::<Value>(before).unwrap(), "{number}");
    }
}

#[test]
fn a_new_device_id_takes_over_what_the_old_one_wrote() {
    let sandbox = Sandbox::new();
    sandbox.write_home(SETTINGS, "{}\n");
    sandbox.apply("setup");
    for line in ["setup", "brain unprotect --target claude-code", "uninstall --target claude-code"]
    {
        let mut command = sandbox.command(&format!("{line} --apply --yes"));
        Output::of(command.env("O2B_DEVICE_ID", "renamed"), b"").ok();
    }
    assert_eq!(sandbox.read_home(SETTINGS), "{}\n");
    assert!(!sandbox.home.join(".claude/CLAUDE.md").exists());
}
