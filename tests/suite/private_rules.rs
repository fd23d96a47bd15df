//! A rule that is marked private after the log, the index and the queue have repeated it.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column};

const WORDS: &str = "Send invoices through Zanzibar";
const RULE: &str = "preferences/pref-suppliers.md";

/// The calls whose replies hold the rule's words.
fn telling(agent: &mut Agent) -> Vec<String> {
    let period = |view| ("brain_brief", json!({ "view": view }));
    let calls: [(&str, Value); 24] = [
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
        ("brain_query", json!({ "preference": "suppliers" })),
        ("brain_agent_diff", json!({})),
        ("policy_explain", json!({ "decision": "learning.remember" })),
        period("morning"),
        period("daily"),
        period("weekly"),
        period("digest"),
        period("operator"),
    ];
    let told = calls.into_iter().filter(|(tool, arguments)| {
        agent.try_call(tool, arguments.clone()).to_string().to_lowercase().contains("zanzibar")
    });
    let mut told: Vec<_> = told.map(|(tool, arguments)| format!("{tool} {arguments}")).collect();
    let pages = [
        "preferences/active",
        "lessons",
        "digest/latest",
        "preference/suppliers",
        "topic/suppliers",
        "log/2026-03-01",
    ];
    told.extend(pages.map(|page| format!("osb://{page}")).into_iter().filter(|uri| {
        agent
            .request("resources/read", json!({ "uri": uri }))
            .to_string()
            .to_lowercase()
            .contains("zanzibar")
    }));
    told
}

fn mark(sandbox: &Sandbox, rule: &str) {
    sandbox.edit(rule, "\npinned:", "\nvisibility: private\npinned:");
}

#[track_caller]
fn assert_untold(sandbox: &Sandbox, folder: &Path) {
    assert_eq!(telling(&mut Agent::new(sandbox, folder)), Vec::<String>::new());
    assert_lacks(&sandbox.context(folder).to_lowercase(), "zanzibar");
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

    let edit =
        |old, new| [RULE, "preferences/pref-payments.md"].map(|rule| sandbox.edit(rule, old, new));
    edit("\npinned:", "\nvisibility: private\npinned:");
    assert_eq!(telling(&mut agent), Vec::<String>::new());
    assert_eq!(agent.call("brain_search", json!({ "query": "zanzibar" }))["total"], 0);
    assert_has(&agent.call("brain_search", json!({ "query": "met" })).to_string(), "have met");
    assert_has(&sandbox.run("brain query --since 2026-01-01").ok(), "Zanzibar");

    edit("\nvisibility: private", "");
    assert_eq!(telling(&mut agent), before);
}

#[test]
fn signals_in_its_words_make_no_open_rule_and_others_are_left_alone() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(3, "tabs", "positive", "Indent with tabs");
    sandbox.feedback(3, "suppliers", "positive", WORDS);
    sandbox.dream();
    sandbox.feedback(3, "suppliers", "positive", WORDS);
    mark(&sandbox, RULE);
    let ferry = sandbox.repository("ferry", None);
    let mut agent = Agent::new(&sandbox, &ferry);
    assert_lacks(&agent.feedback(1, "supplier", "positive", "Pay on time").to_string(), "Zanzibar");
    agent.feedback(1, "suppliers", "positive", "Pay on time");
    assert_has(
        &agent.call("brain_query", json!({ "topic": "suppliers" })).to_string(),
        "Pay on time",
    );
    assert_has(&agent.read("osb://digest/latest"), "tabs");
    assert_untold(&sandbox, &ferry);
    sandbox.dream();
    assert_untold(&sandbox, &ferry);
}

#[test]
fn neither_a_successor_nor_a_merged_copy_repeats_it() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("brain teach '{WORDS}' --topic suppliers")).ok();
    sandbox.run("brain teach 'Pay on time' --topic suppliers").ok();
    mark(&sandbox, "retired/ret-suppliers.md");
    assert_untold(&sandbox, &sandbox.home);

    let sandbox = Sandbox::new();
    let projects = ["ferry", "barge"].map(|name| sandbox.repository(name, None));
    for project in &projects {
        let signal = json!({ "topic": "suppliers", "signal": "positive", "principle": WORDS, "everywhere": true });
        Agent::new(&sandbox, project).call("brain_feedback", signal);
    }
    sandbox.dream();
    assert_eq!(sandbox.notes_in("retired").len(), 1);
    mark(&sandbox, &format!("preferences/{}", sandbox.notes_in("preferences")[0]));
    projects.iter().for_each(|project| assert_untold(&sandbox, project));
}

#[test]
fn an_id_that_is_made_of_its_words_is_withheld_too() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("brain teach '{WORDS}'")).ok();
    sandbox.context(&sandbox.home);
    mark(&sandbox, "preferences/pref-send-invoices-through-zanzibar.md");
    assert_untold(&sandbox, &sandbox.home);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    for id in column(
        &agent.call("brain_context_receipts", json!({ "operation": "list" }))["receipts"],
        "id",
    ) {
        let shown = agent.call("brain_context_receipts", json!({ "operation": "show", "id": id }));
        assert_lacks(&shown.to_string(), "zanzibar");
    }
}

#[test]
fn a_rejection_holds_though_it_is_private() {
    let sandbox = Sandbox::new();
    sandbox.learn("suppliers", WORDS);
    sandbox.run("brain reject suppliers --yes").ok();
    mark(&sandbox, "retired/ret-suppliers.md");
    let reply = Agent::new(&sandbox, &sandbox.project()).feedback(1, "invoices", "positive", WORDS);
    assert_lacks(&reply.to_string(), "suppliers");
    sandbox.dream();
    assert_eq!(sandbox.notes_in("preferences"), Vec::<String>::new());
}
