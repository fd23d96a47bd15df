//! Claims and decisions.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, column};

fn claim(sandbox: &Sandbox, agent: &str, aspect: &str, value: u32) -> Value {
    let claim = json!({
        "operation": "ingest", "entity": "Ferry", "aspect": aspect, "value": value.to_string(),
        "source": format!("{agent}.md"), "agent": agent, "quantity_value": value, "quantity_unit": "EUR",
    });
    Agent::new(sandbox, &sandbox.project()).call("brain_truth", claim)
}

#[test]
fn claims_add_up_to_slots_and_conflicts_and_page_by_time() {
    let sandbox = Sandbox::new();
    for (agent, aspect, value, contested) in [
        ("codex", "hosting", 10, false),
        ("codex", "domain", 5, false),
        ("gemini", "Hosting", 30, true),
    ] {
        assert_eq!(claim(&sandbox, agent, aspect, value)["contested"], contested);
        sandbox.wait_days(1);
    }
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let mut ask = |arguments| agent.call("brain_truth", arguments);
    let conflicts = ask(json!({ "operation": "conflicts" }))["conflicts"].take();
    assert_eq!(
        json!([
            column(&conflicts, "aspect"),
            conflicts[0]["current"]["value"],
            conflicts[0]["history"][0]["value"]
        ]),
        json!([["hosting"], "30", "10"])
    );
    assert_eq!(
        ask(json!({ "operation": "collisions" }))["collisions"][0]["agents"],
        json!(["codex", "gemini"])
    );
    assert_eq!(ask(json!({ "operation": "aggregate", "entity": "ferry" }))["total"], 35.0);
    assert_eq!(
        column(&ask(json!({ "operation": "slots" }))["slots"], "aspect"),
        ["domain", "hosting"]
    );

    let first = ask(json!({ "operation": "events", "limit": 2 }));
    let second = ask(json!({ "operation": "events", "limit": 2, "since": first["next_since"] }));
    assert_eq!(
        [column(&first["events"], "value"), column(&second["events"], "value")].concat(),
        ["10", "5", "30"]
    );
    assert_eq!(second["next_since"], Value::Null);

    let elsewhere = Agent::new(&sandbox, &sandbox.repository("blog", None))
        .call("brain_truth", json!({ "operation": "slots" }));
    assert_eq!(elsewhere["slots"], json!([]));
}

#[test]
fn a_decision_keeps_its_history_and_the_users_edits() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let new = json!({ "action": "record", "title": "Pick a database", "chosen": "SQLite", "review_date": "2026-03-01" });
    let slug = agent.call("brain_decision", new.clone())["slug"].take();
    assert_has(&agent.refusal("brain_decision", new), "EXISTS");
    assert_has(&sandbox.run("brain brief").ok(), "Pick a database: It is due for review");

    let page = format!("decisions/decision-{}.md", slug.as_str().unwrap());
    sandbox.edit(&page, "chosen:", "# mine\nchosen:");
    agent.call(
        "brain_decision",
        json!({ "action": "outcome", "slug": slug, "outcome": "It held up" }),
    );
    agent.call(
        "brain_decision",
        json!({ "action": "rate", "slug": "pick a database", "rating": 4 }),
    );
    assert_has(&sandbox.read(&page), "# mine\nchosen: SQLite");
    assert_eq!(
        agent.call("brain_decision", json!({ "action": "show", "slug": slug }))["rating"],
        4
    );
    assert_eq!(
        column(&agent.call("brain_decision", json!({ "action": "list" }))["decisions"], "outcome"),
        ["It held up"]
    );
    let history =
        agent.call("brain_decision", json!({ "action": "history", "subject": slug }))["receipts"]
            .take();
    assert_eq!(column(&history, "after"), ["rating:4", "outcome:It held up", "chosen:SQLite"]);
}

#[test]
fn a_title_is_no_link_and_a_replacement_keeps_its_spaces() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let decision = |title| json!({ "action": "record", "title": title, "chosen": "Yes" });
    for title in ["Use C", "Use C# for tools", "Adopt CI/CD"] {
        agent.call("brain_decision", decision(title));
    }
    agent.refusal("brain_decision", decision("Adopt CI/CD"));

    let operations = json!([{ "op": "write", "content": "use npm now" }, { "op": "replace", "find": "npm ", "replace": "pnpm " }]);
    assert_eq!(
        agent.call("brain_pinned_context", json!({ "operations": operations }))["content"],
        "use pnpm now"
    );
}
