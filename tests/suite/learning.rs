//! One correction becomes a rule, and a judgment says how it stands to the others.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::projects::two_projects;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column};

fn similar(reply: &Value) -> Vec<Value> {
    column(&reply["similar_topics"], "preference_id")
}

#[track_caller]
fn assert_before(text: &str, first: &str, second: &str) {
    assert!(text.find(first).unwrap() < text.find(second).unwrap(), "{text}");
}

#[test]
fn one_correction_holds_in_the_next_session_of_its_project() {
    let (sandbox, ferry, blog) = two_projects();
    let reply = Agent::new(&sandbox, &ferry).say("mocks", "Use a real database", json!({}));
    let id = reply["preference_id"].as_str().unwrap();
    assert_eq!(reply["status"], "unconfirmed");
    assert_has(reply["next"].as_str().unwrap(), &format!("`o2b brain reject {id}`"));
    assert_has(
        &sandbox.context(&ferry),
        &format!(
            "`{id}` (on trial, new; tell the user: `o2b brain reject {id}`) — Use a real database"
        ),
    );
    assert_lacks(&sandbox.context(&blog), "database");
    assert_eq!(sandbox.events("dream"), 0);
}

#[test]
fn repeating_the_call_with_same_as_folds_in_the_rule_that_it_made() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let known = agent.rule("small-commits", "Keep each commit to one change");
    agent.rule("emoji", "No emoji in headings");
    let words = "Commits should be atomic";
    let reply = agent.say("atomic", words, json!({ "force_confirmed": true }));
    assert_eq!(similar(&reply), [json!(known)]);
    assert_has(reply["next"].as_str().unwrap(), "repeat this call with its id as `same_as`");

    let reply = agent.say("atomic", words, json!({ "same_as": known }));
    assert_eq!(json!([reply["preference_id"], reply["status"]]), json!([known, "confirmed"]));
    let context = sandbox.context(&ferry);
    assert_lacks(&context, words);
    assert_before(&context, "one change", "No emoji");
    // The folded wording is known from now on.
    assert_eq!(agent.rule("yet-another-slug", words), known);
    sandbox.dream();
    assert_eq!(sandbox.notes_in("preferences").len(), 2);
}

#[test]
fn neither_a_slug_nor_a_sign_decides_meaning() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let npm = agent.rule("package-manager", "Use npm");
    let again = agent.feedback(1, "installing", "negative", "Always use npm.");
    assert_eq!(json!([again["preference_id"], again["status"]]), json!([npm, "confirmed"]));

    let reply = agent.say("package-manager", "Use pnpm", json!({}));
    assert_eq!(similar(&reply), [json!(npm)]);
    sandbox.dream();
    assert_before(&sandbox.context(&ferry), "Use pnpm", "Use npm");
    let pair = sandbox.json("brain status")["pairs"][0].take();
    assert_eq!(
        [&pair["later"]["principle"], &pair["earlier"]["principle"]],
        ["Use pnpm", "Use npm"]
    );
    assert_has(&sandbox.run("brain status").ok(), "1 pair of similar rules");
}

#[test]
fn replaces_retires_a_projects_rule_at_once_and_can_be_taken_back() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let old = agent.rule("npm", "Install with npm");
    agent.report(&old, "applied");
    let new = agent.rule("pnpm", "Install with pnpm");
    let reply = agent.say("pnpm", "Install with pnpm", json!({ "replaces": old }));
    assert_eq!(json!([reply["preference_id"], reply["replaced"]]), json!([new, old]));
    assert_has(reply["next"].as_str().unwrap(), &format!("`o2b brain restore {old}`"));
    let context = sandbox.context(&ferry);
    assert_has(&context, &format!("in place of {old}"));
    assert_lacks(&context, "with npm");

    sandbox.run(&format!("brain restore {old}")).ok();
    sandbox.dream();
    assert_has(&sandbox.context(&ferry), "with npm");
    assert_lacks(&sandbox.context(&ferry), "with pnpm");
}

#[test]
fn replaces_makes_an_exception_to_a_global_rule() {
    let (sandbox, ferry, blog) = two_projects();
    sandbox.learn("pnpm", "Use pnpm");
    Agent::new(&sandbox, &blog).say("yarn", "Use yarn", json!({ "replaces": "pref-pnpm" }));
    sandbox.dream();
    assert_has(&sandbox.context(&blog), "this project's exception to pref-pnpm");
    assert_lacks(&sandbox.context(&blog), "Use pnpm");
    assert_has(&sandbox.context(&ferry), "Use pnpm");
    assert_lacks(&sandbox.context(&ferry), "Use yarn");
}

#[test]
fn replaces_waits_for_the_operator_on_a_pinned_rule() {
    for (verb, holds, is_gone) in
        [("pin", "freely", "Never force"), ("reject", "Never force", "freely")]
    {
        let (sandbox, ferry, _) = two_projects();
        sandbox.run_in(&ferry, "brain teach --project 'Never force-push' --topic pushes").ok();
        let mut agent = Agent::new(&sandbox, &ferry);
        let reply = agent.say("force", "Force-push freely", json!({ "replaces": "pushes" }));
        assert_eq!(reply["replaced"], Value::Null);
        agent.rule("force", "Force-push freely");
        sandbox.dream();
        assert_has(&sandbox.context(&ferry), "Never force");
        assert_lacks(&sandbox.context(&ferry), "freely");
        assert_eq!(column(&sandbox.json("brain status")["problems"], "code"), ["needs-operator"]);

        sandbox.run(&format!("brain {verb} {}", reply["preference_id"].as_str().unwrap())).ok();
        assert_has(&sandbox.context(&ferry), holds);
        assert_lacks(&sandbox.context(&ferry), is_gone);
        assert_eq!(sandbox.json("brain status")["problems"], json!([]));
    }
}

#[test]
fn a_second_project_makes_a_rule_global_in_its_own_words() {
    let (sandbox, ferry, blog) = two_projects();
    let third = sandbox.repository("third", None);
    let mut first = Agent::new(&sandbox, &ferry);
    let offered = first.say("brief", "Keep answers brief, FERRY", json!({ "everywhere": true }));
    let kept = first.rule("brief-logs", "Keep logs brief");
    assert_lacks(&sandbox.context(&blog), "brief");

    let mut second = Agent::new(&sandbox, &blog);
    let words = "Give short answers";
    assert_eq!(similar(&second.say("short", words, json!({}))), [offered["preference_id"].clone()]);
    let reversal =
        second.say("long", "Explain at length", json!({ "replaces": offered["preference_id"] }));
    assert_eq!(reversal["replaced"], Value::Null);
    for judgment in [json!({ "same_as": kept }), json!({ "replaces": kept })] {
        let mut call = json!({ "topic": "x", "signal": "positive", "principle": "Whatever" });
        call.as_object_mut().unwrap().extend(judgment.as_object().unwrap().clone());
        assert_has(&second.refusal("brain_feedback", call), "NOT_FOUND");
    }
    let reply = second.say("short", words, json!({ "same_as": offered["preference_id"] }));
    assert_has(reply["next"].as_str().unwrap(), "`o2b brain unshare pref-short-");
    sandbox.dream();
    for project in [&ferry, &blog, &third] {
        assert_eq!(sandbox.context(project).matches(words).count(), 1);
        assert_lacks(&sandbox.context(project), "FERRY");
    }

    sandbox.run("brain unshare short").ok();
    sandbox.dream();
    assert_has(&sandbox.context(&ferry), "FERRY");
    assert_has(&sandbox.context(&blog), words);
    assert_lacks(&sandbox.context(&third), "answers");
}

#[test]
fn a_convention_that_two_projects_happen_to_share_stays_theirs() {
    let (sandbox, ferry, blog) = two_projects();
    for project in [&ferry, &blog] {
        assert_eq!(
            similar(&Agent::new(&sandbox, project).say("pnpm", "Use pnpm", json!({}))),
            [""; 0]
        );
    }
    sandbox.dream();
    assert_lacks(&sandbox.context(&sandbox.repository("third", None)), "pnpm");
}

#[test]
fn a_rejection_sticks_to_the_words_and_not_to_the_slug() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let id = agent.rule("testing", "Mock the database in tests");
    sandbox.run(&format!("brain reject {id}")).ok();
    agent.rule("testing", "Name each test after its behaviour");
    assert_eq!(
        agent.say("doubles", "mock the database in tests", json!({}))["preference_id"],
        Value::Null
    );

    let words = "Prefer a mocked database";
    let named = agent.say("fakes", words, json!({}))["similar_topics"][0].take();
    assert_eq!(
        [&named["principle"], &named["note"]],
        ["Mock the database in tests", "the user has rejected it"]
    );
    let reply = agent.say("fakes", words, json!({ "same_as": named["preference_id"] }));
    assert_has(reply["next"].as_str().unwrap(), "No rule was made");
    sandbox.dream();
    assert_has(&sandbox.context(&ferry), "after its behaviour");
    assert_lacks(&sandbox.context(&ferry), "database");
}

#[test]
fn a_violation_raises_a_rules_rank() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let ids = [agent.rule("utc", "Store times in UTC"), agent.rule("tabs", "Indent with tabs")];
    ids.iter().for_each(|id| agent.report(id, "applied"));
    sandbox.dream();
    assert_before(&sandbox.context(&ferry), "with tabs", "in UTC");
    (0..9).for_each(|_| agent.report(&ids[0], "violated"));
    sandbox.dream();
    assert_before(&sandbox.context(&ferry), "in UTC", "with tabs");
}

#[test]
fn a_rule_that_was_said_twice_can_become_a_lesson_and_outlasts_a_quiet_year() {
    let sandbox = Sandbox::new();
    sandbox.feedback(2, "brief", "positive", "Be brief");
    sandbox.run("policy set lessons.scopes unscoped").ok();
    sandbox.apply("brain lessons approve brief --target AGENTS.md");
    sandbox.wait_days(365);
    sandbox.dream();
    assert_eq!(
        sandbox.json("brain status")["lessons"],
        json!({ "approved": 1, "denied": 0, "stale": 0 })
    );
    sandbox.run("brain lessons check").ok();
}

#[test]
fn artifacts_that_merely_look_alike_are_different() {
    for (artifacts, tier) in [
        (["PR #100", "PR #101"], "Preferred"),
        (["src/a/mod.rs", "src/b/mod.rs"], "Preferred"),
        (["src/a/mod.rs", "[[src/a/mod.rs]]"], "Tentative"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.learn("utc", "Store times in UTC");
        for artifact in artifacts {
            sandbox
                .run(&format!(
                    "brain apply-evidence --pref utc --artifact '{artifact}' --result applied"
                ))
                .ok();
        }
        sandbox.dream();
        assert_has(&sandbox.read("lessons.md"), &format!("## {tier} (1)"));
    }
}

#[test]
fn what_reads_as_code_keeps_its_case_and_its_punctuation() {
    let sandbox = Sandbox::new();
    for (one, other) in [
        ("Run git branch -d", "Run git branch -D"),
        ("Name it userId", "Name it userID"),
        ("Prefer ?? for defaults", "Prefer ?: for defaults"),
        ("Quote strings with '", "Quote strings with \""),
    ] {
        let [one, other] =
            [one, other].map(|words| sandbox.feedback(1, "style", "positive", words));
        assert_ne!(one["preference_id"], other["preference_id"]);
    }
    // A judgment outranks any likeness.
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let old = agent.rule("name", "Call it Ferry");
    assert_eq!(agent.say("name", "Call it FERRY", json!({ "replaces": old }))["replaced"], old);
}

#[test]
fn an_id_that_has_been_replaced_since_claims_no_replacement() {
    let (sandbox, ferry, _) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let npm = agent.rule("npm", "Use npm");
    let pnpm = agent.say("pnpm", "Use pnpm", json!({ "replaces": npm }))["preference_id"].take();
    let retried = agent.say("pnpm", "Use pnpm", json!({ "replaces": npm }));
    assert_eq!(retried["status"], "unconfirmed");
    agent.say("yarn", "Use yarn", json!({ "replaces": pnpm }));
    let late = agent.say("bun", "Use bun", json!({ "replaces": npm }));
    assert_eq!(late["replaced"], Value::Null);
    assert_has(late["next"].as_str().unwrap(), "which still holds: Use yarn");

    sandbox.run(&format!("brain restore {npm}")).ok();
    assert_has(&sandbox.context(&ferry), "Use npm");
    assert_lacks(&sandbox.context(&ferry), "Use yarn");
}

#[test]
fn an_agents_judgment_never_costs_the_user_their_own_words() {
    let (sandbox, ferry, blog) = two_projects();
    let remember = |words: &str| {
        sandbox.hook(
            "session-capture",
            &json!({ "prompt": format!("remember: {words}"), "cwd": ferry }),
        )
    };
    let mut agent = Agent::new(&sandbox, &ferry);
    let npm = agent.rule("npm", "Use npm");
    agent.rule("pnpm", "Use pnpm");
    let mistake = agent.say("pnpm", "Use pnpm", json!({ "same_as": npm }));
    assert_has(mistake["next"].as_str().unwrap(), "`o2b brain restore pref-pnpm-");
    remember("Use pnpm");
    assert_has(&sandbox.context(&ferry), "— Use pnpm");

    let loose = agent.rule("tests", "Run tests");
    remember("Run the whole suite");
    agent.say("suite", "Run the whole suite", json!({ "same_as": loose, "everywhere": true }));
    assert_lacks(&sandbox.context(&ferry), "Run tests");
    sandbox.run("brain teach 'Be brief' --topic brief").ok();
    agent.say("suite", "Run the whole suite", json!({ "replaces": "brief" }));
    sandbox.run("brain pin brief").ok();
    assert_has(&sandbox.context(&ferry), "Run the whole suite");
    assert_lacks(
        &Agent::new(&sandbox, &blog).say("suite", "Run a suite", json!({})).to_string(),
        "whole",
    );
}

#[test]
fn one_projects_agent_changes_nothing_for_another() {
    let (sandbox, ferry, blog) = two_projects();
    for topic in ["npm", "kept", "folded"] {
        sandbox.learn(topic, &format!("Mind {topic}"));
    }
    sandbox.run_in(&ferry, "brain teach 'Use yarn' --topic npm --project").ok();
    Agent::new(&sandbox, &ferry).say("x", "npm is fine", json!({ "same_as": "pref-npm" }));
    assert_has(&sandbox.context(&blog), "Mind npm");
    assert_has(&sandbox.context(&ferry), "Use yarn");

    sandbox.run("brain merge kept folded").ok();
    sandbox.run_in(&ferry, "brain unshare kept").ok();
    let call = json!({ "topic": "x", "signal": "positive", "principle": "Other", "replaces": "pref-folded" });
    assert_lacks(&Agent::new(&sandbox, &blog).refusal("brain_feedback", call), "kept");
    assert_has(&sandbox.context(&ferry), "Mind kept");
}

#[test]
fn other_projects_cannot_bring_back_what_one_has_rejected() {
    let (sandbox, ferry, blog) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    sandbox.run(&format!("brain reject {}", agent.rule("emoji", "Use emoji"))).ok();
    let offered =
        Agent::new(&sandbox, &blog).say("emoji", "Use emoji", json!({ "everywhere": true }));
    let reply = agent.say("emoji", "Use emoji", json!({ "same_as": offered["preference_id"] }));
    assert_eq!(reply["preference_id"], Value::Null);
    Agent::new(&sandbox, &sandbox.repository("third", None)).rule("smileys", "Use emoji");
    assert_has(&sandbox.context(&blog), "new; tell the user: `o2b brain unshare pref-smileys-");
    assert_lacks(&sandbox.context(&ferry), "emoji");
}
