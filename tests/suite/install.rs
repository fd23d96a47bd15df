//! What install writes for each host, the usage block, and the table of hosts.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, files_under, slashed, source};

const BEGIN: &str = "# >>> open-second-brain managed >>>";
const END: &str = "# <<< open-second-brain managed <<<";
const AGENTS: &str = "SecondBrain/AGENTS.md";
const BLOCK_LOCK: &str = "SecondBrain/.open-second-brain/instruction-block.lock.json";

fn parsed(sandbox: &Sandbox, name: &str) -> Value {
    let format = o2b::text::Format::from_path(name.as_ref()).unwrap();
    format.parse(&sandbox.read_home(name)).unwrap()
}

fn written(sandbox: &Sandbox, applied: &Value) -> Vec<String> {
    let files = applied["files"].as_array().unwrap().iter();
    files
        .map(|file| slashed(file["path"].as_str().unwrap()).replace(&slashed(&sandbox.home), "~"))
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn what_each_host_gets() {
    let mut all = String::new();
    for host in Sandbox::bare().json("install")["hosts"].as_array().unwrap() {
        let sandbox = Sandbox::new();
        let target = host["target"].as_str().unwrap();
        let applied = sandbox.apply(&format!("install --target {target}"));
        all += &format!("## {target}\n");
        for (name, file) in
            written(&sandbox, &applied).iter().zip(applied["files"].as_array().unwrap())
        {
            let text = file["after"].as_str().unwrap().replace(sandbox.home.to_str().unwrap(), "~");
            let text = text.replace(env!("CARGO_BIN_EXE_o2b"), "<o2b>");
            all += &format!(
                "{name}: {}\n",
                if text.starts_with(BEGIN) {
                    "the block"
                } else if name.ends_with(".js") || name.ends_with(".py") {
                    "code"
                } else {
                    &text
                }
            );
        }
        all.extend(
            applied["instruction_block"]["skipped_reason"]
                .as_str()
                .map(|reason| format!("skip: {reason}\n")),
        );
        let checked =
            sandbox.json(&format!("install --check --target {target}"))["hosts"][0].take();
        assert_eq!(
            checked["reachable"],
            if target == "aider" { Value::Null } else { json!(true) },
            "{target}"
        );
    }
    insta::assert_snapshot!(all);
}

#[test]
fn the_allowed_tools_are_those_that_read_and_record_feedback_or_evidence() {
    let sandbox = Sandbox::new();
    let tools =
        Agent::new(&sandbox, &sandbox.home).request("tools/list", json!({}))["result"]["tools"]
            .take();
    let reading =
        tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    let reading = reading.map(|tool| tool["name"].as_str().unwrap());
    let names =
        ["brain_feedback", "brain_apply_evidence", "brain_brief"].into_iter().chain(reading);
    sandbox.apply("install --target claude-code");
    let wanted = names.map(|name| format!("mcp__open-second-brain__{name}")).sorted().collect_vec();
    let allowed = parsed(&sandbox, ".claude/settings.json")["permissions"]["allow"].take();
    let allowed = allowed.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    assert_eq!(allowed.sorted().collect_vec(), wanted);
}

#[test]
fn each_home_override_is_honoured() {
    let overrides = [
        ("claude-code", "CLAUDE_CONFIG_DIR", "x/.claude.json"),
        ("codex", "CODEX_HOME", "x/config.toml"),
        ("gemini-cli", "GEMINI_CLI_HOME", "x/.gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "x/opencode/opencode.json"),
        ("copilot-cli", "COPILOT_HOME", "x/mcp-config.json"),
        ("grok", "GROK_HOME", "x/config.toml"),
        ("kiro", "KIRO_HOME", "x/settings/mcp.json"),
        ("pi", "PI_CODING_AGENT_DIR", "x/mcp.json"),
        ("hermes", "HERMES_HOME", "x/config.yaml"),
        ("openclaw", "OPENCLAW_STATE_DIR", "x/openclaw.json"),
    ];
    let sandbox = Sandbox::new();
    for (target, variable, file) in overrides {
        let mut command =
            sandbox.command(&format!("install --json --vault SecondBrain --target {target}"));
        let files = written(
            &sandbox,
            &Output::of(command.env(variable, sandbox.home.join("x")), b"").json(),
        );
        assert_eq!(files[0], format!("~/{file}"));
        assert!(files.iter().all(|file| !file.starts_with("~/.")), "{files:?}");
    }
}

#[test]
fn names_that_are_not_targets_point_to_one() {
    let sandbox = Sandbox::new();
    for name in ["chatgpt", "chatgpt-desktop", "'ChatGPT Desktop'"] {
        assert_has(
            &sandbox.run(&format!("install --target {name}")).fails(2),
            "use `--target codex`",
        );
    }
    assert_has(&sandbox.run("install --target codx").fails(2), "did you mean `codex`");
    assert_has(&sandbox.run("brain protect --target pi").fails(2), "claude-code, codex");
    assert_has(&sandbox.run("install --apply --yes").fails(2), "o2b setup");

    assert_has(&sandbox.run("install").ok(), "ChatGPT desktop");
    sandbox.write_home(&format!("bin/codex{}", std::env::consts::EXE_SUFFIX), "");
    let table =
        Output::of(sandbox.command("install").env("PATH", sandbox.home.join("bin")), b"").ok();
    assert_lacks(&table, "ChatGPT");
    assert_has(&table, "codex           yes");
}

#[test]
fn generic_only_prints() {
    let sandbox = Sandbox::new();
    let before = files_under(&sandbox.home);
    let entry = sandbox.run("install --target generic --apply").json();
    assert_eq!(
        entry["mcpServers"]["open-second-brain"]["args"],
        json!(["mcp", "--vault", slashed(&sandbox.vault), "--tool-profile", "daily"])
    );
    assert_has(
        &sandbox.run("install --target generic --format yaml").ok(),
        "mcpServers:\n  open-second-brain:\n",
    );
    assert_eq!(files_under(&sandbox.home), before);
}

#[cfg(unix)]
#[test]
fn a_shared_block_stays_until_its_last_owner_goes() {
    let sandbox = Sandbox::new();
    sandbox.write_home(AGENTS, "# Mine\n");
    symlink("AGENTS.md", sandbox.vault.join("CLAUDE.md")).unwrap();
    ["codex", "cursor", "claude-code"]
        .iter()
        .for_each(|target| drop(sandbox.apply(&format!("install --target {target}"))));
    assert_eq!(sandbox.read_home(AGENTS).matches(BEGIN).count(), 1);
    let mut entry = parsed(&sandbox, BLOCK_LOCK)["files"]["AGENTS.md"].take();
    assert!(entry["body_hash"].take().as_str().unwrap().starts_with("sha256:"));
    let owners = ["codex", "cursor", "claude-code"];
    let expected = json!({ "block_id": "usage", "begin_marker": BEGIN, "applied_at": "2026-03-01T09:00:00.000Z", "body_hash": null, "owners": owners });
    assert_eq!(entry, expected);

    assert_has(
        &sandbox.run("uninstall --target codex --apply --yes").ok(),
        "stays for cursor, claude-code",
    );
    sandbox.apply("uninstall --target claude-code");
    assert_has(&sandbox.read_home(AGENTS), BEGIN);
    assert_eq!(sandbox.apply("uninstall --target cursor")["instruction_block"]["removed"], true);
    assert_eq!(
        (sandbox.read_home(AGENTS).as_str(), &parsed(&sandbox, BLOCK_LOCK)["files"]),
        ("# Mine\n", &json!({}))
    );
}

#[test]
fn only_other_words_inside_the_block_are_a_hand_edit() {
    let sandbox = Sandbox::new();
    sandbox.apply("install --target cursor");
    let installed = sandbox.read_home(AGENTS);
    let reformatted = installed.replace(">>>\n", ">>>\n\n").replace('\n', "\r\n");
    sandbox.write_home(AGENTS, format!("Above.\r\n\r\n{reformatted}\r\nBelow.\r\n"));
    assert_eq!(sandbox.apply("install --target cursor")["consent"], "unchanged");
    sandbox.run("policy set hosts.usage 'A newer text.'").ok();
    assert_eq!(sandbox.status("cursor"), "outdated");
    sandbox.apply("install --target cursor");

    let edited = sandbox.read_home(AGENTS).replace("A newer text.", "My own words.");
    sandbox.write_home(AGENTS, &edited);
    for lane in ["install --target cursor", "install --target codex", "uninstall --target cursor"] {
        assert_has(&sandbox.run(&format!("{lane} --apply --yes")).fails(4), "user-modified-block");
    }
    assert!(!sandbox.home.join(".codex").exists(), "no part of a refused plan is written");
    sandbox.run("install --check").fails(3);
    let backup = sandbox.apply("install --target cursor --force")["backup"].take();
    assert_eq!(fs::read_to_string(backup.as_str().unwrap()).unwrap(), edited);
    sandbox.apply("uninstall --target cursor");
    assert_eq!(sandbox.read_home(AGENTS), "Above.\r\n\r\nBelow.\r\n");
}

#[test]
fn an_absent_pair_is_a_named_skip_and_its_entry_is_cleared() {
    let sandbox = Sandbox::new();
    sandbox.apply("install --target cursor");
    sandbox.write_home(AGENTS, "Only mine.\n");
    let report = sandbox.apply("uninstall --target cursor")["instruction_block"].take();
    assert_has(report["skipped_reason"].as_str().unwrap(), "gone already");
    assert_eq!(
        (sandbox.read_home(AGENTS).as_str(), &parsed(&sandbox, BLOCK_LOCK)["files"]),
        ("Only mine.\n", &json!({}))
    );
}

#[test]
fn markers_in_a_fence_are_not_a_block_and_broken_ones_are_refused() {
    let sandbox = Sandbox::new();
    let quoted = format!("```\n{BEGIN}\nan example\n{END}\n```\n");
    sandbox.write_home(AGENTS, &quoted);
    sandbox.apply("install --target cursor");
    assert!(sandbox.read_home(AGENTS).starts_with(&format!("{quoted}\n{BEGIN}\n")));
    sandbox.apply("uninstall --target cursor");
    assert_eq!(sandbox.read_home(AGENTS), quoted);

    let broken = [
        (format!("a\n{BEGIN}\n"), "AGENTS.md:2:1: this managed block has no end marker"),
        (format!("{END}\n{BEGIN}\n"), "AGENTS.md:1:1: this marker"),
        (format!("{BEGIN}\n{END}\n{BEGIN}\n{END}\n"), "AGENTS.md:3:1: this marker"),
        ("a\n\n```sh\nls\n".to_owned(), "AGENTS.md:3:1: this code fence is never closed"),
    ];
    for (text, cause) in broken {
        sandbox.write_home(AGENTS, text);
        assert_has(&sandbox.run("install --target cursor --apply --yes --force").fails(1), cause);
    }
}

#[test]
fn no_file_is_hidden_and_the_block_goes_where_the_host_reads() {
    let sandbox = Sandbox::new();
    sandbox.write_home(AGENTS, "Vault rules.\n");
    sandbox.write_home(".codex/AGENTS.override.md", "Override.\n");
    sandbox.write_home(".gemini/settings.json", r#"{ "context": { "fileName": ["CONTEXT.md"] } }"#);
    sandbox.write_home(
        ".config/opencode/opencode.json",
        r#"{ "instructions": ["a.md"], "permission": "allow" }"#,
    );
    sandbox.write_home(".config/opencode/opencode.jsonc", r#"{ "theme": "x" }"#);
    sandbox
        .apply("setup --target claude-code --target codex --target gemini-cli --target opencode");

    assert!(sandbox.read_home("SecondBrain/CLAUDE.md").starts_with("@AGENTS.md\n"));
    [".codex/AGENTS.override.md", ".gemini/CONTEXT.md"]
        .iter()
        .for_each(|name| assert_has(&sandbox.read_home(name), BEGIN));
    assert!(
        !sandbox.home.join(".codex/AGENTS.md").exists()
            && !sandbox.home.join(".config/opencode/AGENTS.md").exists()
    );
    let listed = json!(["a.md", sandbox.home.join(".config/opencode/open-second-brain.md")]);
    assert_eq!(parsed(&sandbox, ".config/opencode/opencode.json")["instructions"], listed);
    assert_eq!(parsed(&sandbox, ".config/opencode/opencode.jsonc")["permission"], Value::Null);

    sandbox.apply("uninstall --target claude-code");
    assert!(!sandbox.vault.join("CLAUDE.md").exists());
}

#[test]
fn the_typescript_entries_are_replaced_and_do_not_come_back() {
    let sandbox = Sandbox::new();
    let entry = json!({ "command": "o2b", "args": ["mcp", "--vault", sandbox.vault] });
    let servers = json!({ "mcpServers": { "open-second-brain": entry, "open-second-brain-writer": entry, "a": {} } });
    sandbox.write_home(".cursor/mcp.json", format!("{servers:#}"));
    sandbox.write_home(
        ".aider.conf.yml",
        format!("read: [A.md]\n\n{BEGIN}\nread:\n  - /v/aider-context.md\n{END}\n"),
    );
    sandbox.write_home(AGENTS, format!("Mine.\n\n{BEGIN}\nIts words.\n{END}\n"));
    let lock = json!({ "schema_version": 1, "files": { "AGENTS.md": { "block_id": "usage", "begin_marker": BEGIN, "applied_at": "2026-01-01T00:00:00.000Z" } } });
    sandbox.write_home(BLOCK_LOCK, lock.to_string());
    assert_eq!(sandbox.status("cursor"), "unmanaged");

    sandbox.apply("setup");
    let servers = parsed(&sandbox, ".cursor/mcp.json")["mcpServers"].take();
    assert_eq!(servers.as_object().unwrap().keys().collect::<Vec<_>>(), ["open-second-brain", "a"]);
    assert_eq!(
        parsed(&sandbox, ".aider.conf.yml")["read"],
        json!(["A.md", sandbox.home.join(".aider.open-second-brain.md")])
    );
    assert_lacks(&sandbox.read_home(AGENTS), "Its words.");

    ["cursor", "aider"]
        .iter()
        .for_each(|target| drop(sandbox.apply(&format!("uninstall --target {target}"))));
    assert_eq!(parsed(&sandbox, ".cursor/mcp.json"), json!({ "mcpServers": { "a": {} } }));
    assert_eq!(
        [sandbox.read_home(".aider.conf.yml"), sandbox.read_home(AGENTS)],
        ["read: [A.md]\n", "Mine.\n"]
    );
}

#[cfg(unix)]
#[test]
fn check_tells_drift_from_a_server_that_does_not_start() {
    let sandbox = Sandbox::new();
    sandbox.run("install --check").ok();
    sandbox.run("install --check --target cursor").fails(3);

    fs::create_dir(sandbox.home.join("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_o2b"), sandbox.home.join("bin/o2b")).unwrap();
    let mut install = sandbox.command("install --target cursor --apply --yes");
    Output::of(install.env("PATH", sandbox.home.join("bin")), b"").ok();
    assert_eq!(
        parsed(&sandbox, ".cursor/mcp.json")["mcpServers"]["open-second-brain"]["command"],
        json!(sandbox.home.join("bin/o2b"))
    );
    sandbox.run("install --check").ok();

    fs::remove_file(sandbox.home.join("bin/o2b")).unwrap();
    assert_has(&sandbox.run("install --check").fails(5), "cannot start");
    sandbox.apply("install --target kiro");
    sandbox.write_home(".kiro/settings/mcp.json", "{}");
    assert_has(
        &sandbox.run("install --check").fails(3),
        "`mcpServers.open-second-brain` in ~/.kiro/settings/mcp.json has changed",
    );

    sandbox.apply("setup");
    sandbox.run("install --check").ok();
    let moved = sandbox.home.join("Moved");
    fs::rename(&sandbox.vault, moved).unwrap();
    assert_has(&sandbox.run("install --check --vault Moved").fails(5), "has no Brain folder");
}

#[test]
fn a_lock_cannot_send_an_uninstall_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.write_home(".cursor/mcp.json", r#"{ "theirs": 1 }"#);
    sandbox.write_home(
        "other.json",
        r#"{ "mcpServers": { "open-second-brain": { "args": ["mcp"] } } }"#,
    );
    sandbox.write_home("notes.md", format!("{BEGIN}\n{END}\n"));
    let claims = json!([
        { "file": "~/other.json", "action": "server", "key": ["mcpServers", "open-second-brain"] },
        { "file": "~/.cursor/mcp.json", "action": "set", "key": ["theirs"], "hash": format!("sha256:{}", o2b::text::sha256("1")) },
        { "file": "~/notes.md", "action": "block" },
    ]);
    sandbox.write_home(
        "SecondBrain/.open-second-brain/hosts.desk.lock.json",
        json!({ "install": { "cursor": claims } }).to_string(),
    );
    let applied = sandbox.apply("uninstall --target cursor --force");
    assert_eq!(applied["files"], json!([]));
    assert_has(&applied["notes"].to_string(), "Left alone");
}

#[test]
fn a_second_vault_takes_over_and_the_first_leaves_it_alone() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.home.join("Work")).unwrap();
    sandbox.run("brain init --vault Work").ok();
    sandbox.apply("install --target claude-code");
    sandbox.apply("install --target claude-code --vault Work");
    sandbox.apply("uninstall --target claude-code");
    sandbox.run("install --check --target claude-code --vault Work").ok();
    sandbox.apply("uninstall --target claude-code --vault Work");
    assert!(
        [".claude.json", ".claude/settings.json", ".claude/CLAUDE.md"]
            .iter()
            .all(|name| !sandbox.home.join(name).exists())
    );
}

#[test]
fn one_policy_file_adds_a_host_in_any_format() {
    let sandbox = Sandbox::new();
    let policies = ".config/open-second-brain/policies";
    sandbox.write_home(
        &format!("{policies}/lm-studio.toml"),
        fs::read(source("examples/hosts/lm-studio.toml")).unwrap(),
    );
    sandbox.apply("install --target lm-studio");
    assert_eq!(
        parsed(&sandbox, ".lmstudio/mcp.json")["mcpServers"]["open-second-brain"]["env"]["VAULT_AGENT_NAME"],
        "lm-studio"
    );

    for (format, before) in [("toml", "a = 1\n"), ("yaml", "a: 1\n")] {
        let row = format!(
            "policy: hosts\ntables:\n  hosts:\n    {format}:\n      name: X\n      install:\n        - action: server\n          file: ~/.{format}rc\n          \
             format: {format}\n          key: [tools, '${{server}}']\n          value: {{ run: '${{argv}}' }}\n"
        );
        sandbox.write_home(&format!("{format}.yaml"), &row);
        assert_has(
            &sandbox.run(&format!("policy diff {format}.yaml")).ok(),
            &format!("hosts.hosts: row {format} added"),
        );
        sandbox.write_home(&format!("{policies}/{format}.yaml"), row);
        sandbox.write_home(&format!(".{format}rc"), before);
        sandbox.apply(&format!("install --target {format}"));
        assert_eq!(
            sandbox.json(&format!("install --check --target {format}"))["hosts"][0]["reachable"],
            true
        );
        sandbox.apply(&format!("uninstall --target {format}"));
        assert_eq!(sandbox.read_home(&format!(".{format}rc")), before);
    }
    assert_has(&sandbox.run("policy show hosts.lm-studio").ok(), "policies/lm-studio.toml:8");
}

#[test]
fn lint_finds_the_slips_in_a_row() {
    let sandbox = Sandbox::bare();
    sandbox.write_home(
        "h.toml",
        r#"policy = "hosts"
[tables.hosts.codx]
aliases = ["cx"]
[tables.hosts.a]
name = "A"
install = [
  { action = "server", file = "${hom}/a.json", key = ["a"], value = { run = "${comand}" } },
  { action = "add", file = "~/.arc", key = ["a"], value = "${each|globb}" },
  { action = "set", file = "~/a.json", key = ["a"] },
]
[tables.hosts.b]
name = "B"
install = [{ action = "sever", fil = "x" }]
[tables.hosts.pi]
variables = {}
"#,
    );
    let report: Value =
        serde_json::from_str(&sandbox.run("policy lint h.toml --format json").fails(1)).unwrap();
    let rows = report["problems"].as_array().unwrap().iter().map(|problem| {
        let text = |key: &str| problem[key].as_str().unwrap();
        format!(
            "{}:{} {}: {} ({})\n",
            problem["line"],
            problem["column"],
            text("code"),
            text("message"),
            text("help")
        )
    });
    insta::assert_snapshot!(rows.collect::<String>());
}

#[test]
fn an_entry_of_our_name_that_starts_something_else_is_the_users() {
    let entries = [
        r#"{"command":"ssh","args":["nas","o2b","mcp"]}"#,
        r#"{"command":"docker","args":["mcp","gateway","run"],"note":"cut \ud83d"}"#,
        r#"{"command":"o2b","args":["mcp","--vault","/elsewhere"]}"#,
    ];
    for entry in entries {
        let sandbox = Sandbox::new();
        let text = format!(r#"{{"last":"\ud83d","mcpServers":{{"open-second-brain":{entry}}}}}"#);
        sandbox.write_home(".cursor/mcp.json", &text);
        assert_eq!(sandbox.apply("uninstall --target cursor")["consent"], "unchanged");
        sandbox.apply("install --target cursor");
        assert_has(&sandbox.read_home(".cursor/mcp.json"), r#""last":"\ud83d""#);
        sandbox.apply("uninstall --target cursor");
        assert_eq!(sandbox.read_home(".cursor/mcp.json"), text);
    }
}

#[test]
fn an_override_changes_one_variable_or_the_servers_name() {
    let sandbox = Sandbox::new();
    let policy = |text: &str| {
        sandbox.write_home(
            ".config/open-second-brain/policies/mine.toml",
            format!("policy = 'hosts'\n{text}"),
        )
    };
    policy("tables.hosts.codex.variables.home = ['~/mine']");
    sandbox.apply("install --target codex");
    policy("tables.hosts.codex.variables.home = ['~/mine']\nparams.server_name = 'memory'");
    sandbox.apply("install --target codex");
    assert_has(&sandbox.read_home("mine/config.toml"), "mcp_servers.memory");
    assert_lacks(&sandbox.read_home("mine/config.toml"), "open-second-brain");
    policy("tables.hosts.codex.variables.home = ['${NOWHERE}']");
    assert_has(&sandbox.run("install --target codex").fails(1), "which is not set");
}

#[test]
fn setup_follows_a_vault_that_has_moved() {
    let sandbox = Sandbox::new();
    sandbox.apply("setup --target claude-code");
    std::fs::rename(&sandbox.vault, sandbox.home.join("Moved")).unwrap();
    assert_lacks(&sandbox.apply("setup --vault Moved").to_string(), "Left alone");
    assert_has(&sandbox.run("brain status").ok(), "Moved");
    assert_lacks(&sandbox.read_home(".claude.json"), "SecondBrain");
}

#[test]
fn setup_with_another_vault_moves_the_operator_along_with_the_hosts() {
    let sandbox = Sandbox::new();
    sandbox.apply("setup --target codex");
    let notes = sandbox.home.join("Notes");
    sandbox.apply(&format!("setup --target codex --vault {}", notes.display()));
    assert_eq!(sandbox.json("brain status")["vault"], slashed(notes));
    assert_eq!(sandbox.status("codex"), "installed");
}
