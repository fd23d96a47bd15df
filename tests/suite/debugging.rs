//! `--debug` and `O2B_LOG`.

use serde_json::json;

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks};

const HOOK_LOG: &str = ".local/state/open-second-brain/hook.log";

#[test]
fn a_command_tells_what_it_used_on_stderr_and_only_when_asked() {
    let sandbox = Sandbox::new();
    let web = sandbox.repository("web", Some("https://git.example/acme/web"));
    sandbox.write("policies/mine.toml", "policy = 'learning'\nparams.rest_sessions = 9\n");
    let line = "brain feedback --topic tabs --signal positive --principle 'Use tabs' --json";
    let output = sandbox.run_in(&web, &format!("{line} --debug"));
    for wanted in [
        "vault=",
        "git.example/acme/web",
        "Brain/policies/mine.toml",
        "learning.promote",
        "commit",
        "time.busy=",
    ] {
        assert_has(&output.stderr, wanted);
    }
    assert_eq!(output.json()["status"], "unconfirmed");

    let with = |value| Output::of(sandbox.command("brain list").env("O2B_LOG", value), b"").stderr;
    assert_has(&with("1"), "read_rules");
    assert_eq!(with("off"), "");
}

#[test]
fn a_hook_writes_why_each_rule_was_shown_or_not_to_its_log() {
    let sandbox = Sandbox::new();
    let web = sandbox.repository("web", Some("https://git.example/acme/web"));
    let api = sandbox.repository("api", Some("https://git.example/acme/api"));
    let theirs = Agent::new(&sandbox, &api).rule("tabs", "Use tabs");
    sandbox.run("brain teach 'Call me Captain' --topic name").ok();
    sandbox.edit("preferences/pref-name.md", "\npinned:", "\nvisibility: private\npinned:");
    sandbox.run("brain teach 'Write tests' --topic tests").ok();
    let payload = json!({ "hook_event_name": "SessionStart", "cwd": web });
    let quiet = sandbox.hook("active-inject", &payload);
    assert!(!sandbox.home.join(HOOK_LOG).exists());

    let output = Output::of(
        sandbox.command("hook active-inject").env("O2B_LOG", "debug"),
        payload.to_string().as_bytes(),
    );
    assert_eq!(output.stderr, "");
    assert_eq!(output.json(), quiet);
    let log = sandbox.read_home(HOOK_LOG);
    assert_has(&log, "shown rule=\"pref-tests\"");
    assert_has(&log, "not shown: private rule=\"pref-name\"");
    assert_has(
        &log,
        &format!("not shown: another project's rule=\"{theirs}\" project=\"git.example/acme/api\""),
    );
}

#[test]
fn the_output_is_redacted() {
    let sandbox = Sandbox::new();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let folder = sandbox.home.join(&token);
    std::fs::create_dir(&folder).unwrap();
    sandbox.hook("active-inject --debug", &json!({ "cwd": folder }));
    let log = sandbox.read_home(HOOK_LOG);
    assert_has(&log, "[REDACTED]");
    assert_lacks(&log, &token);
}
