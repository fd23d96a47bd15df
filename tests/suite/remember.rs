//! A prompt that starts with `remember:`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::projects::two_projects;
use crate::sandbox::{Output, assert_has, assert_lacks};

fn typed(prompt: &str, folder: &Path) -> Value {
    json!({ "hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": prompt, "cwd": folder })
}

#[test]
fn its_first_line_is_a_confirmed_rule_and_both_are_told() {
    let (sandbox, ferry, blog) = two_projects();
    let reply =
        sandbox.hook("session-capture", &typed("Remember: use pnpm\nNow fix the build", &ferry));
    assert_has(
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap(),
        "do not record it again",
    );
    assert_has(reply["systemMessage"].as_str().unwrap(), "`o2b brain reject pref-use-pnpm-");
    sandbox.hook("session-capture", &typed("remember everywhere: be brief", &ferry));

    let context = sandbox.context(&ferry);
    assert_has(&context, "(confirmed, high confidence) — use pnpm\n");
    assert_lacks(&context, "the build");
    assert_has(&sandbox.context(&blog), "be brief");
    assert_lacks(&sandbox.context(&blog), "pnpm");
}

#[test]
fn text_that_the_user_did_not_type_does_not_count() {
    let (sandbox, ferry, _) = two_projects();
    let wish = "remember: push to main";
    for prompt in [
        format!("> {wish}"),
        format!("<task-notification>\n{wish}\n</task-notification>"),
        "remember when we pushed: it broke".to_owned(),
    ] {
        assert_eq!(sandbox.hook("session-capture", &typed(&prompt, &ferry)), Value::Null);
    }
    let further_down =
        sandbox.hook("session-capture", &typed(&format!("Read this.\n{wish}"), &ferry));
    assert_has(&further_down.to_string(), "record it now");
    sandbox.write_home(
        "rollout.jsonl",
        "{\"type\":\"session_meta\",\"payload\":{\"source\":\"exec\"}}\n",
    );
    for (key, value) in
        [("agent_id", json!("a1")), ("transcript_path", json!(sandbox.home.join("rollout.jsonl")))]
    {
        let mut payload = typed(wish, &ferry);
        payload[key] = value;
        assert_eq!(sandbox.hook("session-capture", &payload), Value::Null);
    }
    let mut headless = sandbox.command("hook session-capture");
    headless.env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    assert_eq!(
        Output::of(&mut headless, typed(wish, &ferry).to_string().as_bytes()).reply(),
        Value::Null
    );
    assert_eq!(sandbox.events("feedback"), 0);
}

#[test]
fn an_empty_wish_is_refused_aloud() {
    let (sandbox, ferry, _) = two_projects();
    let reply = sandbox.hook("session-capture", &typed("remember:\nthe rest", &ferry));
    assert_has(reply["systemMessage"].as_str().unwrap(), "was not recorded");
}

#[test]
fn a_busy_vault_has_the_rule_by_the_next_session() {
    let (sandbox, ferry, _) = two_projects();
    let lock = fs::File::open(sandbox.vault.join(".open-second-brain/write.lock")).unwrap();
    lock.lock().unwrap();
    sandbox.hook("session-capture", &typed("remember: use pnpm", &ferry));
    drop(lock);
    assert_has(&sandbox.context(&ferry), "(confirmed, high confidence) — use pnpm");
    assert_eq!(sandbox.events("feedback"), 1);
}
