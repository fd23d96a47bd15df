//! Briefs, analytics, the schema and maintenance, on a Brain with a week of history.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column};

/// On 1 March two rules are learned. On the 4th one is confirmed and the other rejected.
fn lived_in() -> (Sandbox, Agent) {
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    sandbox.learn("mocks", "Mock everything");
    sandbox.wait_days(3);
    sandbox.evidence(2, "tabs", "applied");
    sandbox.dream();
    sandbox.run("brain reject mocks --reason 'Too slow'").ok();
    sandbox.run("brain note 'Shipped the ferry'").ok();
    let mut other = Agent::new(&sandbox, &sandbox.repository("blog", None));
    other.remember("hush", "Say hush");
    other.feedback(3, "hush-more", "positive", "Say hush again");
    other.call(
        "brain_apply_evidence",
        json!({ "pref_id": "tabs", "artifact": "hush.rs", "result": "applied" }),
    );
    other.call("brain_note", json!({ "text": "hush" }));
    let agent = Agent::new(&sandbox, &sandbox.repository("ferry", None));
    (sandbox, agent)
}

/// No view tells of the other project, or of this machine.
#[track_caller]
fn view(agent: &mut Agent, tool: &str, arguments: Value) -> Value {
    let reply = agent.call(tool, arguments);
    ["hush", "SecondBrain"].iter().for_each(|text| assert_lacks(&reply.to_string(), text));
    reply
}

#[test]
fn a_period_counts_what_happened_in_it() {
    let (sandbox, mut agent) = lived_in();
    let mut brief = |arguments| view(&mut agent, "brain_brief", arguments);
    let today = brief(json!({ "view": "daily" }));
    assert_eq!(
        today["events_by_kind"],
        json!({ "apply-evidence": 2, "dream": 1, "note": 1, "reject": 1 })
    );
    assert_eq!(column(&today["status_transitions"], "to"), ["retired", "confirmed"]);
    assert_eq!(today["source_pointers"], json!(["task-0", "task-1"]));
    assert_eq!(
        brief(json!({ "view": "daily", "date": "2026-03-01" }))["vault_delta"]["new_signals"],
        6
    );
    assert_eq!(
        brief(json!({ "view": "weekly", "week_end": "2026-03-07" }))["vault_delta"]["new_preferences"],
        2
    );
    assert_eq!(
        brief(json!({ "view": "weekly", "week_end": "2026-03-08" }))["vault_delta"]["new_preferences"],
        0
    );

    let month = brief(json!({ "view": "monthly" }));
    assert_eq!(
        month["window"],
        json!({ "since": "2026-03-01T00:00:00Z", "until": "2026-03-31T23:59:59Z" })
    );
    insta::assert_snapshot!(month["text"].as_str().unwrap());
    assert_eq!(
        brief(json!({ "view": "monthly", "month": "2026-02" }))["summary"]["events_by_kind"],
        json!({})
    );
    assert_has(
        brief(json!({ "view": "digest" }))["content"].as_str().unwrap(),
        "Evidence: 2 applied",
    );
    let quiet = brief(
        json!({ "view": "digest", "since": "2026-03-02", "until": "2026-03-03", "format": "json" }),
    );
    assert_eq!(json!([quiet["empty"], quiet["content"]["notes"]]), json!([true, []]));

    let printed = sandbox.run("brain brief daily --date 2026-03-01").ok();
    let early = brief(json!({ "view": "daily", "date": "2026-03-01" }));
    assert_eq!(printed, early["text"]);
}

#[test]
fn a_dream_that_was_rolled_back_changed_nothing() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.evidence(1, "tabs", "applied");
    sandbox.dream();
    sandbox.run("brain rollback").ok();
    assert_eq!(
        column(&sandbox.json("brain brief daily")["status_transitions"], "to"),
        ["unconfirmed"]
    );
}

#[test]
fn the_morning_brief_has_rules_questions_and_notes_within_its_budget() {
    let (_sandbox, mut agent) = lived_in();
    agent.feedback(2, "semicolons", "positive", "Use semicolons");
    agent.feedback(2, "semicolons", "negative", "Use semicolons");
    let whole = view(&mut agent, "brain_brief", json!({ "view": "morning" }));
    insta::assert_snapshot!(whole["text"].as_str().unwrap());
    let short = view(
        &mut agent,
        "brain_brief",
        json!({ "view": "morning", "max_chars_per_memory": 3, "max_total_chars": 8 }),
    );
    assert_eq!(
        json!([column(&short["preferences"], "text"), short["omitted"]]),
        json!([["Use…"], 1])
    );
    assert_eq!(
        view(
            &mut agent,
            "brain_brief",
            json!({ "view": "morning", "top_k": 0, "lookback_days": 0 })
        )["omitted"],
        3
    );
}

#[test]
fn the_operator_summary_grades_the_brain() {
    let (sandbox, mut agent) = lived_in();
    let summary = |agent: &mut Agent| {
        view(agent, "brain_brief", json!({ "view": "operator", "include_dream": false }))
    };
    let clean = summary(&mut agent);
    assert_eq!(
        json!([clean["trust_verdict"], clean["digest_summary"]["confirmed"], clean["top_actions"]]),
        json!(["clean", 1, []])
    );
    sandbox.write("preferences/pref-hush.sync-conflict-20260101-120000-ABCDEFG.md", "");
    assert_eq!(summary(&mut agent)["trust_verdict"], "watch");
    sandbox.write("preferences/pref-hush-broken.md", "no frontmatter");
    let broken = summary(&mut agent);
    assert_eq!(
        json!([broken["trust_verdict"], broken["doctor_summary"]]),
        json!(["investigate", { "errors": 1, "warnings": 1 }])
    );
    let actions = sandbox.json("brain brief operator --top-actions 1")["top_actions"].take();
    assert_has(
        &json!(column(&actions, "title")).to_string(),
        "[\"Brain/preferences/pref-hush-broken.md:1",
    );
}

#[test]
fn analytics_follow_a_rule_and_a_note() {
    let (sandbox, mut agent) = lived_in();
    sandbox.write_note("Style.md", "See [[pref-tabs]].");
    sandbox.write_note("Other.md", "We use tabs.");
    let mut ask = |arguments| view(&mut agent, "brain_analytics", arguments);
    let timeline = ask(json!({ "view": "timeline", "topic": "Mocks" }));
    assert_eq!(
        column(&timeline["events"], "event_type"),
        ["feedback", "feedback", "feedback", "promote", "dream", "reject"]
    );
    assert_eq!(
        ask(
            json!({ "view": "timeline", "pref_id": "tabs", "kind": "dream", "since": "2026-03-02", "until": "2026-03-04" })
        )["total"],
        1
    );

    let tabs = ask(json!({ "view": "belief_evolution", "pref_id": "pref-tabs" }));
    assert_eq!(
        json!([column(&tabs["transitions"], "to"), column(&tabs["evidence"], "running_applied")]),
        json!([["unconfirmed", "confirmed"], [1, 2]])
    );
    assert_eq!(
        ask(json!({ "view": "belief_evolution", "topic": "mocks" }))["retirements"][0]["reason"],
        "user-rejected"
    );

    let concept =
        ask(json!({ "view": "concept_synthesis", "id": "pref-tabs", "include_unlinked": true }));
    assert_eq!(
        json!([column(&concept["linkers"], "path"), column(&concept["unlinked_mentions"], "path")]),
        json!([["Style.md"], ["Other.md"]])
    );
}

#[test]
fn a_flow_lists_the_open_loops_that_its_recipe_names() {
    let (sandbox, mut agent) = lived_in();
    sandbox.run("brain teach 'Sign each tag' --topic tags --scope git").ok();
    sandbox.write("procedures/release.md", "---\ntitle: Cutting a release\n---\nSteps");
    sandbox.write("attention/flows/git.md", "---\nkind: brain-attention-flow\ntitle: Git\nactions: [standing_query]\nstanding_queries: [git]\n---\n");
    let mut flow = |operation, id: Option<&str>| {
        view(
            &mut agent,
            "brain_analytics",
            json!({ "view": "attention_flows", "operation": operation, "flow_id": id }),
        )
    };
    assert_eq!(column(&flow("list", None)["flows"], "id"), ["git", "open-loops"]);
    assert_eq!(
        json!(column(&flow("evaluate", None)["sections"], "items")),
        json!([[], ["mocks (3)", "tabs (3)"], ["Cutting a release (Brain/procedures/release.md)"]])
    );
    assert_eq!(
        flow("render", Some("git"))["text"],
        "# Git\n\n## standing_query\n\n- pref-tags: Sign each tag\n"
    );
}

#[test]
fn the_schema_views_hold_declarations_against_use() {
    let (sandbox, mut agent) = lived_in();
    sandbox.write("_brain.yaml", "schema:\n  page_types: [Paper, recipe]\n  aliases:\n    - paper=article\n  prefixes: { pap: paper }\n  link_types: [cites]\n");
    for (name, kind) in [("a.md", "paper"), ("b.md", "Article"), ("c.md", "poem")] {
        agent.call(
            "brain_create_note",
            json!({ "path": name, "frontmatter": { "schema_type": kind } }),
        );
    }
    let mut inspect = |name, token: Option<&str>| {
        view(&mut agent, "schema_inspect", json!({ "view": name, "token": token }))
    };
    assert_eq!(
        inspect("active_pack", None)["pack"]["vocabulary"]["page_types"],
        json!(["note", "paper", "recipe"])
    );
    assert_eq!(inspect("packs", None)["packs"][0]["declared"]["page_types"], 2);
    assert_eq!(
        inspect("stats", None)["used"],
        json!({ "preference_types": 0, "signal_types": 0, "page_types": 3, "log_event_kinds": 15 })
    );
    let findings = inspect("lint", None)["findings"].take();
    assert_eq!(
        json!([column(&findings, "kind"), column(&findings, "path")]),
        json!([["unknown-token", "unused-declaration"], ["c.md", "Brain/_brain.yaml"]])
    );
    assert_eq!(column(&inspect("orphans", None)["orphans"], "token"), ["recipe"]);
    assert_eq!(
        inspect("graph", None)["edges"],
        json!([{ "from": "article", "to": "paper", "kind": "alias" }, { "from": "pap", "to": "paper", "kind": "prefix" }])
    );
    let paper = inspect("explain_type", Some("article"));
    assert_eq!(
        json!([
            paper["token"],
            paper["categories"],
            paper["usage"]["page_types"],
            paper["prefixes"]
        ]),
        json!(["paper", ["page_types"], 2, ["pap"]])
    );
}

#[test]
fn agents_are_compared_by_their_topics() {
    let (_sandbox, mut agent) = lived_in();
    for (name, topic) in [("codex", "lint"), ("gemini", "lint"), ("codex", "docs")] {
        agent.call("brain_feedback", json!({ "topic": topic, "signal": "positive", "principle": format!("Mind the {topic}"), "agent": name }));
    }
    let own = view(
        &mut agent,
        "brain_agent_query",
        json!({ "agents": ["Codex", "nobody"], "query": "mind DOCS" }),
    );
    assert_eq!(
        json!([column(&own["contributions"], "text"), own["unknown_agents"]]),
        json!([["Mind the docs"], ["nobody"]])
    );
    let tabs = view(&mut agent, "brain_agent_query", json!({ "topic": "tabs" }));
    assert_eq!(
        column(&tabs["contributions"], "kind"),
        ["log", "log", "preference", "signal", "signal", "signal", "log"]
    );

    let mut compare = |mode| {
        view(&mut agent, "brain_agent_diff", json!({ "mode": mode, "agents": ["codex", "gemini"] }))
    };
    let diff = compare("diff");
    assert_eq!(
        json!([
            diff["shared_topics"],
            diff["unique_topics"],
            column(&diff["contributions"], "topic")
        ]),
        json!([["lint"], { "codex": ["docs"], "gemini": [] }, ["docs"]])
    );
    assert_eq!(column(&compare("map")["contributions"], "topic"), ["lint", "lint"]);
}

#[test]
fn maintenance_dreams_indexes_and_journals_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.feedback(3, "tabs", "positive", "Use tabs");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_eq!(
        column(
            &view(&mut agent, "brain_maintenance", json!({ "operation": "run" }))["tasks"],
            "ok"
        ),
        [true, true]
    );
    assert_eq!(
        (sandbox.notes_in("preferences").len(), sandbox.json("search status")["documents"].take()),
        (1, json!(5))
    );

    sandbox.write("policies/learning.toml", "policy = 'learning'\nparams.nonsense = 1");
    assert_has(&sandbox.run("brain maintenance run").fails(1), "INVALID_POLICY");
    let status =
        view(&mut agent, "brain_maintenance", json!({ "operation": "status", "limit": 2 }));
    assert_eq!(
        json!([column(&status["journal"], "ok"), status["journal_total"]]),
        json!([[true, false], 4])
    );
}
