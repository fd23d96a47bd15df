//! Arguments as real clients send them, and rewrites of a note that lose nothing.

use serde_json::json;

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has};

fn agent() -> (Sandbox, Agent) {
    let sandbox = Sandbox::new();
    let agent = Agent::new(&sandbox, &sandbox.repository("ferry", None));
    (sandbox, agent)
}

#[test]
fn an_empty_optional_argument_is_absent_in_every_tool() {
    let (_sandbox, mut agent) = agent();
    for tool in agent.tools() {
        let name = tool["name"].as_str().unwrap();
        let schema = &tool["inputSchema"];
        let is_required = |argument: &str| {
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(argument)))
        };
        let mut bare = json!({});
        let mut filled = json!({ "wait_for_previous": true });
        for (argument, property) in schema["properties"].as_object().unwrap() {
            filled[argument] = json!("");
            if is_required(argument) {
                bare[argument] = property["enum"].get(0).cloned().unwrap_or(json!("thing"));
                filled[argument] = bare[argument].clone();
            }
        }
        let [bare, filled] =
            [bare, filled].map(|arguments| agent.try_call(name, arguments)["error"].is_object());
        assert_eq!(filled, bare, "{name}");
    }
}

#[test]
fn strings_stand_for_numbers_flags_and_lists_and_nonsense_is_refused() {
    let (sandbox, mut agent) = agent();
    for path in ["a", "b"] {
        agent
            .call("brain_create_note", json!({ "path": path, "frontmatter": "{\"empty\": \"\"}" }));
    }
    assert_has(&sandbox.read_note("a.md"), "empty: \"\"");
    assert_eq!(
        agent.call("brain_writes", json!({ "limit": "1" }))["writes"].as_array().unwrap().len(),
        1
    );
    assert_eq!(agent.call("brain_dream", json!({ "dry_run": "true" }))["dry_run"], true);
    agent.call("brain_brief", json!({ "view": "daily", "top_k": 0, "include_dream": false }));
    let report = json!({ "action": "record", "handoff_kind": "context_pack", "ref": "r", "agent": "a", "prompt": "p", "usage": { "input_tokens": null } });
    agent.call("brain_generation_reports", report);
    for principle in ["Use tabs", "Indent YAML by two"] {
        assert_eq!(
            agent.say("indent", principle, json!({ "idempotency_key": "", "source": "a.md" }))["deduplicated"],
            false
        );
    }
    for (arguments, cause) in [
        (json!({ "limit": "five" }), "limit"),
        (json!({ "op": "burn" }), "op"),
        (json!({ "sinse": "" }), "sinse"),
    ] {
        assert_has(&agent.refusal("brain_writes", arguments), cause);
    }
    assert_has(&agent.refusal("brain_brief", json!({ "view": "daily", "top_k": 3 })), "top_k");
}

#[test]
fn an_update_erases_no_text_by_an_empty_string() {
    let (sandbox, mut agent) = agent();
    sandbox.write_note("List.md", "Buy milk.\n");
    for content in ["", " \n"] {
        agent.call(
            "brain_update_note",
            json!({ "path": "List", "frontmatter": { "tags": ["x"] }, "content": content }),
        );
        assert!(sandbox.read_note("List.md").ends_with("---\n\nBuy milk.\n"));
    }
    let foreign = json!({ "path": "New", "content": "---\no2b_project: other\n---\nHello" });
    assert_has(&agent.refusal("brain_create_note", foreign), "only the user sets");
}

#[test]
fn a_rewrite_waits_until_the_agent_has_read_the_users_edit() {
    let (sandbox, mut agent) = agent();
    let project = sandbox.home.join("ferry");
    let rewrite = |content: &str| json!({ "path": "List", "content": content });
    let read = json!({ "path": "List" });
    sandbox.write_note("List.md", "Buy milk.\n");
    agent.call("brain_search_expand", read.clone());
    sandbox.write_note("List.md", "Buy milk.\nAnd eggs.\n");
    assert_has(
        &Agent::new(&sandbox, &project).refusal("brain_update_note", rewrite("Restarted.")),
        "read it again",
    );

    // Neither another agent's reading nor its own appending has shown it the eggs.
    Agent::new(&sandbox, &project).call("brain_search_expand", read.clone());
    agent.call("brain_append_note", rewrite("And tea."));
    assert_has(&agent.refusal("brain_update_note", rewrite("Buy oat milk.")), "read it again");
    assert_has(&sandbox.read_note("List.md"), "And eggs.");

    agent.call("brain_search_expand", read);
    for content in ["Buy oat milk.\nAnd eggs.", "Buy nothing."] {
        agent.call("brain_update_note", rewrite(content));
    }
    sandbox.write_note("List.md", "Buy nothing.\nOr bread.\n");
    agent.refusal("brain_update_note", rewrite("Buy less."));
}

#[test]
fn an_edit_is_kept_after_a_mere_search_and_in_the_properties_too() {
    let sandbox = Sandbox::new();
    sandbox.write_note("List.md", "---\ntags: [a]\n---\nBuy milk 2024.\n");
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    agent.call("brain_search", json!({ "query": 2024 }));
    sandbox.write_note("List.md", "---\ntags: [a, mine]\n---\nBuy milk 2024.\nAnd eggs.\n");
    agent.call("brain_update_note", json!({ "path": "List", "frontmatter": { "done": true } }));
    for change in [
        json!({ "path": "List", "content": "Buy oats." }),
        json!({ "path": "List", "frontmatter": { "tags": ["a", "b"] } }),
    ] {
        assert_has(&agent.refusal("brain_update_note", change), "DRIFT");
    }
}
