//! Whom the rules reach, and at what price: subagents, resumed sessions, plugins, tools on demand, and the doctor's account.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under, slashed};

const RIVERS: &str = "Name every branch after a river";

fn taught() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("brain teach '{RIVERS}' --topic rivers")).ok();
    sandbox
}

fn started(sandbox: &Sandbox, host: &str, mut payload: Value) -> String {
    payload["session_id"] = "s1".into();
    payload["cwd"] = json!(sandbox.project());
    let reply = sandbox.hook(&format!("active-inject --host {host}"), &payload);
    if reply.is_null() { String::new() } else { reply.to_string() }
}

fn daily(sandbox: &Sandbox, flags: &str) -> Agent {
    let mut agent =
        Agent::connect(sandbox, &sandbox.project(), &format!("--tool-profile daily {flags}"));
    agent.initialize();
    agent
}

#[test]
fn every_other_tool_is_described_and_called_through_one() {
    let sandbox = taught();
    let mut agent = daily(&sandbox, "");
    let listed = agent.tools();
    let others = agent
        .call("brain_tools", json!({ "action": "describe", "tool": "", "arguments": {} }))["tools"]
        .take();
    for tool in
        Agent::new(&sandbox, &sandbox.home).tools().iter().filter(|tool| !listed.contains(tool))
    {
        assert!(column(&others, "name").contains(&tool["name"]));
        let described =
            agent.call("brain_tools", json!({ "action": "describe", "tool": tool["name"] }));
        assert_eq!(described["inputSchema"], tool["inputSchema"]);
    }

    let call = |tool: &str, arguments: Value| json!({ "action": "call", "tool": tool, "arguments": arguments });
    let query = json!({ "topic": "rivers" });
    assert_eq!(
        agent.call("brain_tools", call("brain_query", query.clone())),
        agent.call("brain_query", query)
    );
    agent.call(
        "brain_tools",
        call("brain_create_note", r#"{"path": "Plan.md", "content": "Sail"}"#.into()),
    );
    assert_has(&sandbox.read_note("Plan.md"), "Sail");
    assert_has(
        &agent.refusal("brain_tools", call("brain_quer", json!({}))),
        "did you mean `brain_query`",
    );
    assert_has(&agent.refusal("brain_tools", call("brain_digest", json!({}))), "brain_brief");
    assert_has(&agent.refusal("brain_tools", call("brain_tools", json!({}))), "there is no tool");
    assert_eq!(listed.last().unwrap()["annotations"]["destructiveHint"], true);
}

#[test]
fn only_a_tool_that_install_allows_runs_unasked_through_it() {
    let sandbox = Sandbox::new();
    let is_allowed = |name: &str, input: Value| {
        let payload = json!({ "hook_event_name": "PermissionRequest", "tool_name": name, "tool_input": input });
        sandbox.hook("permit-tool", &payload)["hookSpecificOutput"]["decision"]["behavior"]
            == "allow"
    };
    let ours = "mcp__open-second-brain__brain_tools";
    assert!(is_allowed(ours, json!({ "action": "describe" })));
    assert!(is_allowed(ours, json!({ "action": "call", "tool": "brain_query" })));
    assert!(!is_allowed(
        ours,
        json!({ "action": "call", "tool": "brain_update_note", "arguments": { "tool": "brain_query" } })
    ));
    sandbox.write_home(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["mcp__open-second-brain__brain_query"]}}"#,
    );
    assert!(!is_allowed(ours, json!({ "action": "call", "tool": "brain_query" })));
    assert!(!is_allowed("Bash", json!({ "action": "describe", "command": "ls" })));
}

#[test]
fn a_guard_rule_knows_the_tool_behind_it() {
    let sandbox = Sandbox::new();
    let rule = "policy = 'guard'\n[[rules.tool_call]]\nid = 'no-grep'\nwhen = 'tool.name.ends_with(\"brain_session_grep\")'\nthen = { action = 'deny' }\nwhy = 'Sessions are closed.'";
    sandbox.write_home(".config/open-second-brain/policies/guard.toml", rule);
    let call = json!({ "tool_name": "mcp__open-second-brain__brain_tools", "tool_input": { "action": "call", "tool": "brain_session_grep" } });
    assert_has(&sandbox.hook("pretool-host-backup", &call).to_string(), "Sessions are closed.");
}

#[test]
fn a_plugin_that_is_switched_off_does_not_count_as_installed() {
    let sandbox = Sandbox::new();
    sandbox.write_home(".openclaw/openclaw.json", r#"{"plugins": {"enabled": false}}"#);
    sandbox.write_home(".hermes/config.yaml", "plugins:\n  disabled: [o2b]\n");
    sandbox.apply("setup");
    let report = sandbox.run("doctor").ok();
    ["`plugins.enabled`", "`plugins.disabled`"]
        .iter()
        .for_each(|switch| assert_has(&report, switch));
}

#[test]
fn the_doctor_sees_a_hook_that_was_never_trusted_and_a_plugin_that_runs_none() {
    let sandbox = taught();
    let listing = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"brain_context"}}
"#;
    Output::of(sandbox.command("mcp").env("O2B_HOST", "codex"), listing.as_bytes()).ok();
    assert_has(
        &sandbox.run("doctor").ok(),
        "Codex: It has had a session that ran none of our hooks",
    );

    sandbox.apply("install --target codex");
    let record = format!(
        "[hooks.state.'{}/.codex/hooks.json:session_start:0:0']\ntrusted_hash = 'a'\n",
        sandbox.home.display()
    );
    sandbox.write_home(
        ".codex/config.toml",
        [sandbox.read_home(".codex/config.toml"), record].concat(),
    );
    started(&sandbox, "codex", json!({}));
    assert_has(&sandbox.run("doctor").ok(), "trusted some of our hooks");
}

#[test]
fn soft_errors_are_ordinary_results_that_say_why() {
    let sandbox = Sandbox::new();
    let mut agent = daily(&sandbox, "--soft-errors");
    for (tool, arguments) in [
        ("brain_search_expand", json!({ "path": "none.md" })),
        ("brain_note", json!({})),
        ("brain_none", json!({})),
    ] {
        let reply = agent.call(tool, arguments);
        assert!(reply["error"].is_string() && reply["code"].is_string(), "{reply}");
    }
}

#[test]
fn an_install_keeps_to_a_profile_that_the_operator_has_set() {
    let sandbox = Sandbox::new();
    sandbox.apply("install --target claude-code");
    assert_has(&sandbox.read_home(".claude.json"), "daily");
    sandbox.run("policy set tools.profile core").ok();
    assert_eq!(sandbox.status("claude-code"), "outdated");
    sandbox.apply("install --target claude-code");
    assert_lacks(&sandbox.read_home(".claude.json"), "--tool-profile");
}

#[test]
fn a_subagent_gets_the_rules_and_nothing_that_is_meant_for_the_session() {
    let sandbox = taught();
    let project = sandbox.project();
    sandbox.write_home("work/CLAUDE.md", format!("- {RIVERS}\n- Always stow the oars\n"));
    sandbox.run_in(&project, "import --apply --yes").ok();
    let earlier = json!({ "session_id": "s0", "cwd": project, "prompt": "Count the gulls", "last_assistant_message": "Nineteen" });
    sandbox.hook("session-capture", &earlier);
    sandbox.hook("turn-end", &earlier);
    assert_has(&started(&sandbox, "claude-code", json!({})), "Count the gulls");

    let subagent = |host, kind| {
        started(
            &sandbox,
            host,
            json!({ "hook_event_name": "SubagentStart", "agent_id": kind, "agent_type": kind }),
        )
    };
    assert_has(&subagent("codex", "worker"), r#""hookEventName":"SubagentStart""#);
    assert_has(&subagent("codex", "worker"), "stow the oars");
    assert_lacks(&subagent("codex", "worker"), "Count the gulls");
    // Only the first of these reads CLAUDE.md.
    assert_lacks(&subagent("claude-code", "general-purpose"), "stow the oars");
    assert_has(&subagent("claude-code", "Explore"), "stow the oars");
}

#[test]
fn a_resumed_session_is_told_only_what_has_changed() {
    let sandbox = taught();
    let start = |source: &str, file: &str| {
        started(
            &sandbox,
            "codex",
            json!({ "source": source, "transcript_path": sandbox.home.join(file) }),
        )
    };
    assert_has(&start("resume", "a"), RIVERS);
    assert_eq!(start("resume", "a"), "");

    sandbox.run("brain teach 'Stow the oars' --topic oars").ok();
    let news = start("resume", "a");
    assert!(news.contains("Stow the oars") && !news.contains(RIVERS), "{news}");
    sandbox.run("brain edit oars 'Ship the oars'").ok();
    let news = start("resume", "a");
    ["Ship the oars", RIVERS, "take the place"].iter().for_each(|part| assert_has(&news, part));

    sandbox.run("brain edit oars --scope boats").ok();
    assert_has(&start("resume", "a"), "scope: boats");

    // A rewind and a compaction may each have dropped the rules.
    assert_has(&start("resume", "b"), RIVERS);
    assert_has(&start("compact", "b"), RIVERS);
    sandbox.hook("pre-compact --host codex", &json!({ "session_id": "s1" }));
    assert_has(&start("resume", "b"), RIVERS);
}

#[test]
fn a_plugin_comes_and_goes_with_the_install() {
    for (target, entry) in [
        ("opencode", ".config/opencode/plugins/o2b.js"),
        ("pi", ".pi/agent/extensions/o2b.js"),
        ("hermes", ".hermes/plugins/o2b/__init__.py"),
        ("openclaw", ".openclaw/extensions/o2b/index.js"),
    ] {
        let sandbox = Sandbox::new();
        let install = format!("install --target {target}");
        let uninstall = format!("uninstall --target {target}");
        sandbox.apply(&install);
        assert_has(&sandbox.read_home(entry), "pretool-host-backup");
        assert_eq!(sandbox.apply(&install)["consent"], "unchanged");
        sandbox.write_home(entry, "edited");
        assert_eq!(sandbox.status(target), "drifted");
        sandbox.apply(&install);
        fs::remove_dir_all(sandbox.home.join(".local/state/open-second-brain/host-files")).unwrap();
        sandbox.apply(&uninstall);
        let folder = sandbox.home.join(entry).parent().unwrap().to_owned();
        let left: Vec<_> = files_under(&folder)
            .into_iter()
            .filter(|(name, _)| !name.contains("backups") && !name.ends_with("settings.json"))
            .collect();
        assert_eq!(left, []);

        sandbox.write_home(entry, "mine");
        sandbox.apply(&install);
        sandbox.apply(&uninstall);
        assert_eq!(sandbox.read_home(entry), "mine");
    }
}

#[test]
fn the_plugin_takes_the_place_of_shell_hooks_in_hermes() {
    let sandbox = Sandbox::new();
    sandbox.write_home(".hermes/config.yaml", "hooks:\n  pre_llm_call:\n    - command: mine\n");
    let earlier = ".config/open-second-brain/policies/hosts.toml";
    sandbox.write_home(
        earlier,
        r#"policy = "hosts"
        [[tables.hosts.hermes.install]]
        action = "add"
        file = "~/.hermes/config.yaml"
        key = ["hooks", "pre_llm_call"]
        value = { command = "${hook} active-inject ${hook_options}" }"#,
    );
    sandbox.apply("install --target hermes");
    assert_has(&sandbox.read_home(".hermes/config.yaml"), "active-inject");
    fs::remove_file(sandbox.home.join(earlier)).unwrap();
    sandbox.apply("install --target hermes");
    let config = sandbox.read_home(".hermes/config.yaml");
    assert!(config.contains("command: mine") && !config.contains("active-inject"), "{config}");
    assert_eq!(sandbox.status("hermes"), "installed");
}

#[test]
fn openclaw_is_found_by_its_variables_and_keeps_its_list_of_plugins() {
    let sandbox = Sandbox::new();
    for (variable, value, file) in [
        ("OPENCLAW_HOME", "~/service", "service/.openclaw/openclaw.json"),
        ("OPENCLAW_CONFIG_PATH", "~/claw.json5", "claw.json5"),
        ("OPENCLAW_PROFILE", "work", ".openclaw-work/openclaw.json"),
        ("OPENCLAW_PROFILE", "default", ".openclaw/openclaw.json"),
    ] {
        sandbox.write_home(file, "{ // mine\n  plugins: { allow: ['other'], },\n}\n");
        Output::of(
            sandbox.command("install --target openclaw --apply --yes").env(variable, value),
            b"",
        )
        .ok();
        let config = o2b::text::Format::Json.parse(&sandbox.read_home(file)).unwrap();
        assert_eq!(config["plugins"]["allow"], json!(["other", "o2b"]), "{variable}");
    }
}

#[test]
fn a_project_that_is_named_at_an_install_holds_until_the_uninstall() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    let entry = || sandbox.read_home(".codeium/windsurf/mcp_config.json");
    assert_has(
        &sandbox.run("install --target windsurf --project nowhere").fails(2),
        "is not a folder",
    );
    sandbox.apply("install --target windsurf --project work");
    assert_has(&entry(), &slashed(&project));
    assert_eq!(sandbox.apply("install --target windsurf")["consent"], "unchanged");
    fs::remove_dir_all(&project).unwrap();
    assert_has(&sandbox.run("doctor").ok(), "--project DIR");
    sandbox.apply("uninstall --target windsurf");
    sandbox.apply("install --target windsurf");
    assert_lacks(&entry(), "--project");
}

#[test]
fn hooks_are_written_for_powershell() {
    let sandbox = Sandbox::bare();
    Output::of(sandbox.command("init").arg("--vault").arg("it's $mine"), b"").ok();
    sandbox.run("policy set hosts.hook_shell powershell").ok();
    sandbox.apply("setup --target claude-code --target copilot-cli");
    let hooks =
        |file| serde_json::from_str::<Value>(&sandbox.read_home(file)).unwrap()["hooks"].take();
    let claude = hooks(".claude/settings.json")["PreToolUse"][0]["hooks"][0].take();
    assert_eq!(claude["shell"], "powershell");
    let expected = format!(
        "$env:VAULT_AGENT_NAME='claude-code'; $env:O2B_DEVICE_ID='desk'; & '{}' hook pretool-host-backup --host claude-code --vault '{}/it''s $mine'; exit 0",
        slashed(dunce::canonicalize(env!("CARGO_BIN_EXE_o2b")).unwrap()),
        slashed(&sandbox.home)
    );
    assert_eq!(claude["command"], expected);
    assert!(
        hooks(".copilot/hooks/open-second-brain.json")["preToolUse"][0]["powershell"].is_string()
    );

    sandbox.run("policy set hosts.hook_shell posix").ok();
    sandbox.apply("setup --target claude-code");
    assert_lacks(&sandbox.read_home(".claude/settings.json"), "$env:");
}

#[test]
fn the_doctor_tells_what_each_host_has_done_and_names_a_gap() {
    let sandbox = taught();
    sandbox.write_home(".claude/projects/work/old.jsonl", "");
    sandbox.apply("setup --target codex --target claude-code");
    let host = |target: &str| {
        let hosts = sandbox.json("doctor --readiness")["hosts"].take();
        hosts.as_array().unwrap().iter().find(|host| host["target"] == target).unwrap().clone()
    };
    let report = sandbox.run("doctor").ok();
    assert_lacks(&report, "All is well");
    assert_has(&report, "/hooks");
    assert_has(&report, "Not tried yet: Claude Code.");
    host("codex");
    assert_eq!(
        host("codex")["rules_received_at"],
        Value::Null,
        "the doctor's own call does not count"
    );

    started(&sandbox, "codex", json!({}));
    sandbox.hook(
        "pretool-host-backup --host codex",
        &json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } }),
    );
    sandbox
        .run("brain feedback --agent codex --topic oars --signal positive --principle Stow")
        .ok();
    for key in ["rules_received_at", "guard_ran_at", "feedback_at"] {
        assert_eq!(host("codex")[key], sandbox.now());
    }
    assert_has(&sandbox.run("doctor --strict").ok(), "All is well");

    sandbox.write_home(".codex/hooks.json", sandbox.read_home(".codex/hooks.json"));
    sandbox.write_home(".claude/projects/work/new.jsonl", "");
    assert_eq!(
        json!([host("codex")["gap"], host("claude-code")["gap"]]),
        json!(["hooks", "hooks"])
    );
    sandbox.run("doctor --strict").fails(2);
}
