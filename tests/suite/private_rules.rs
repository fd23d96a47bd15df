//! A rule that is marked private after the log, the index and the queue have repeated it.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has};

const RULE: &str = "preferences/pref-suppliers.md";

/// The calls whose replies hold the rule's words.
fn telling(agent: &mut Agent) -> Vec<String> {
    let period = |view| ("brain_brief", json!({ "view": view }));
    let calls: [(&str, Value); 21] = [
        ("brain_context", json!({})),
        ("brain_query", json!({ "topic": "suppliers" })),
        ("brain_query", json!({ "since": "2026-01-01" })),
        ("brain_search", json!({ "query": "suppliers", "limit": 50 })),
        (
            "brain_search_expand",
            json!({ "path": "Brain/log/2026-03-01.desk.md", "raw_limit": 100 }),
        ),
        ("brain_search_expand", json!({ "path": "sig-2026-03-01-suppliers-desk" })),
        ("brain_file_context", json!({ "file_path": "suppliers.rs" })),
        ("brain_unlinked_mentions", json!({ "id": "Invoices" })),
        ("second_brain_query", json!({})),
        ("brain_analytics", json!({ "view": "timeline" })),
        ("brain_analytics", json!({ "view": "belief_evolution", "topic": "suppliers" })),
        ("brain_event_trace", json!({})),
        ("brain_agent_query", json!({})),
        ("brain_trigger", json!({ "operation": "list" })),
        ("brain_dream", json!({ "dry_run": true })),
        ("brain_doctor", json!({})),
        period("morning"),
        period("daily"),
        period("weekly"),
        period("digest"),
        period("operator"),
    ];
    let told = calls.into_iter().filter(|(tool, arguments)| {
        agent.try_call(tool, arguments.clone()).to_string().to_lowercase().contains("zanzibar")
    });
    told.map(|(tool, arguments)| format!("{tool} {arguments}")).collect()
}

#[test]
fn one_mark_hides_the_signals_and_events_behind_a_rule_until_it_is_removed() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Invoices.md", "They are paid monthly.");
    sandbox.learn("suppliers", "Send invoices through Zanzibar");
    sandbox.feedback(1, "suppliers", "positive", "Send invoices through Zanzibar");
    sandbox
        .run("brain apply-evidence --pref suppliers --artifact zanzibar.rs --result applied")
        .ok();
    sandbox.run("brain teach 'Never send invoices through Zanzibar' --topic payments").ok();
    sandbox.dream();
    sandbox.run("brain trigger scan").ok();
    sandbox.run("brain note 'The suppliers have met'").ok();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let before = telling(&mut agent);
    assert!(before.len() >= 14, "{before:#?}");

    let mark =
        |old, new| [RULE, "preferences/pref-payments.md"].map(|rule| sandbox.edit(rule, old, new));
    mark("\npinned:", "\nvisibility: private\npinned:");
    assert_eq!(telling(&mut agent), Vec::<String>::new());
    assert_eq!(agent.call("brain_search", json!({ "query": "zanzibar" }))["total"], 0);
    assert_has(&agent.call("brain_search", json!({ "query": "met" })).to_string(), "have met");
    assert_has(&sandbox.run("brain query --since 2026-01-01").ok(), "Zanzibar");

    mark("\nvisibility: private", "");
    assert_eq!(telling(&mut agent), before);
}
