//! Whose rule, and where.

use std::path::PathBuf;

use serde_json::json;

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, slashed};

pub fn two_projects() -> (Sandbox, PathBuf, PathBuf) {
    two_projects_in(Sandbox::new())
}

fn two_projects_in(sandbox: Sandbox) -> (Sandbox, PathBuf, PathBuf) {
    let ferry = sandbox.repository("ferry", Some("git@example.org:Acme/ferry.git"));
    let blog = sandbox.repository("blog", Some("https://example.org/acme/blog"));
    (sandbox, ferry, blog)
}

#[test]
fn each_repository_gets_its_own_rule_in_every_worktree_and_clone() {
    let (sandbox, ferry, blog) = two_projects();
    Agent::new(&sandbox, &ferry).feedback(
        3,
        "package-manager",
        "positive",
        "Install the dependencies of this repository with pnpm",
    );
    Agent::new(&sandbox, &blog).feedback(
        3,
        "package-manager",
        "positive",
        "Install the dependencies of this repository with npm",
    );
    assert_eq!(sandbox.dream()["made_global"], json!([]));

    sandbox.write_home("ferry/.git/worktrees/fix/commondir", "../..\n");
    sandbox.write_home("fix/.git", format!("gitdir: {}/.git/worktrees/fix\n", ferry.display()));
    sandbox.write_home("ferry/src/lib.rs", "");
    let over_https =
        sandbox.repository("clone", Some("https://user:secret@example.org/acme/ferry/"));
    let of_the_clone = sandbox.repository("copy", Some(&slashed(&over_https)));
    for folder in [ferry.join("src"), sandbox.home.join("fix"), over_https, of_the_clone] {
        let context = sandbox.context(&folder);
        assert_has(&context, "with pnpm");
        assert_lacks(&context, "with npm");
    }
    assert_has(&sandbox.context(&blog), "with npm");
    assert_lacks(&sandbox.context(&blog), "with pnpm");
    assert_lacks(&sandbox.context(&sandbox.home), "Install");
}

#[test]
fn an_agent_can_read_and_touch_nothing_of_another_project() {
    let (sandbox, ferry, blog) = two_projects();
    let mut insider = Agent::new(&sandbox, &ferry);
    insider.feedback(3, "fares", "positive", "SECRET fares are in cents");
    insider.call("brain_note", json!({ "text": "SECRET plan" }));
    insider
        .call("brain_pinned_context", json!({ "operation": "write", "content": "SECRET focus" }));
    sandbox.run("brain teach 'Be brief'").ok();
    insider.call(
        "brain_apply_evidence",
        json!({ "pref_id": "be-brief", "artifact": "SECRET.rs", "result": "applied" }),
    );

    let mut outsider = Agent::new(&sandbox, &blog);
    let mut seen = vec![
        outsider.call("brain_dream", json!({})),
        outsider.feedback(1, "fare", "positive", "Fares are in euros"),
    ];
    for arguments in [
        json!({ "topic": "fares" }),
        json!({ "since": "2026-01-01" }),
        json!({ "preference": "be-brief" }),
    ] {
        seen.push(outsider.call("brain_query", arguments));
    }
    seen.extend(
        ["brain_context", "brain_pinned_context"].map(|tool| outsider.call(tool, json!({}))),
    );
    for page in [
        "preferences/active",
        "lessons",
        "digest/latest",
        "status",
        "topic/fares",
        "log/2026-03-01",
        "preference/be-brief",
        "backlinks/pref-fares",
    ] {
        seen.push(outsider.read(&format!("osb://{page}")).into());
    }
    ["SECRET", "ferry"].iter().for_each(|word| assert_lacks(&json!(seen).to_string(), word));

    let evidence = outsider.try_call(
        "brain_apply_evidence",
        json!({ "pref_id": "pref-fares", "artifact": "a", "result": "outdated" }),
    );
    assert_eq!(evidence["result"]["structuredContent"]["code"], "NOT_FOUND");
    assert_has(
        &sandbox
            .run_in(&blog, "brain apply-evidence --pref pref-fares --artifact a --result applied")
            .fails(2),
        "belongs to example.org/acme/ferry",
    );
    assert_has(&sandbox.context(&ferry), "SECRET fares");
}

#[test]
fn classically_a_second_project_makes_a_rule_global_and_a_rollback_takes_that_back() {
    let (sandbox, ferry, blog) = two_projects_in(Sandbox::classic());
    let mut ids = Vec::new();
    for (project, wording) in [(&ferry, "Run the tests first"), (&blog, "Always run tests first.")]
    {
        let mut agent = Agent::new(&sandbox, project);
        let id = agent.remember("tests", wording)["preference_id"].take();
        agent.report(id.as_str().unwrap(), "applied");
        ids.push(id);
        sandbox.wait_days(1);
    }
    let report = sandbox.dream();
    assert_eq!(
        (&report["made_global"], &report["retired"][0]["reason"]),
        (&json!([ids[0]]), &json!("merged-into"))
    );
    assert_eq!(sandbox.preference("pref-tests")["applied_count"], 2);
    assert_has(&sandbox.context(&sandbox.home), "Run the tests first");
    assert_eq!(sandbox.dream()["changed"], false);

    sandbox.run("brain rollback").ok();
    assert_lacks(&sandbox.context(&sandbox.home), "tests first");
    assert_eq!(
        sandbox.run_in(&blog, "brain why tests --json").json()["evidence"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn classically_against_a_global_rule_a_project_gets_a_local_exception() {
    for sign in ["negative", "positive"] {
        let (sandbox, ferry, blog) = two_projects_in(Sandbox::classic());
        sandbox.learn("package-manager", "Use pnpm");
        Agent::new(&sandbox, &blog).feedback(3, "package-manager", sign, "Use yarn");
        assert_eq!(sandbox.dream()["retired"], json!([]));

        assert_has(&sandbox.context(&blog), "this project's exception to pref-package-manager");
        assert_lacks(&sandbox.context(&blog), "Use pnpm");
        assert_has(&sandbox.context(&ferry), "Use pnpm");
        assert_lacks(&sandbox.context(&ferry), "Use yarn");
    }
}

#[test]
fn one_projects_agents_cannot_retire_a_global_rule() {
    let (sandbox, ferry, blog) = two_projects();
    sandbox.learn("pnpm", "Use pnpm");
    Agent::new(&sandbox, &blog).report("pnpm", "outdated");
    assert_eq!(sandbox.dream()["retired"], json!([]));
    assert_eq!(sandbox.json("brain status")["problems"][0]["code"], "needs-operator");

    Agent::new(&sandbox, &ferry).report("pnpm", "outdated");
    assert_eq!(sandbox.dream()["retired"][0]["reason"], "superseded-by-context");
}

#[test]
fn classically_remembering_is_a_trial_in_one_project_and_yields_to_the_operator() {
    let (sandbox, ferry, blog) = two_projects_in(Sandbox::classic());
    let mut agent = Agent::new(&sandbox, &ferry);
    assert_eq!(agent.remember("deploys", "Deploy on Fridays")["status"], "unconfirmed");
    assert_has(
        &sandbox.context(&ferry),
        "on trial, new; tell the user: `o2b brain reject pref-deploys-",
    );
    assert_lacks(&sandbox.context(&blog), "Fridays");

    sandbox.run("brain reject pref-deploys").ok();
    assert_has(
        agent.remember("deploys", "Deploy on Fridays")["next"].as_str().unwrap(),
        "No rule was made. The operator rejected",
    );
    assert_eq!(
        Agent::new(&sandbox, &blog).remember("deploys", "Deploy on Fridays")["status"],
        "unconfirmed"
    );

    sandbox.run_in(&ferry, "brain teach --project 'Never force-push' --topic pushes").ok();
    assert_has(
        agent.remember("pushes", "Force-push freely")["next"].as_str().unwrap(),
        "The operator pinned",
    );
    assert_lacks(&sandbox.context(&ferry), "freely");
}

#[test]
fn the_operator_can_make_a_rule_global() {
    let (sandbox, ferry, blog) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    agent.remember("shared", "Share this");
    let taught = agent.remember("taught", "Teach this")["preference_id"].take();
    sandbox.run("brain share shared").ok();
    assert_eq!(sandbox.json("brain teach 'Teach this'")["merged"], json!([taught]));
    ["Share this", "Teach this"].iter().for_each(|rule| assert_has(&sandbox.context(&blog), rule));
    assert_eq!(sandbox.context(&ferry).matches("Teach this").count(), 1);
}

#[test]
fn a_repository_keeps_its_rules_when_it_gains_a_remote() {
    let sandbox = Sandbox::new();
    let project = sandbox.repository("young", None);
    let mut agent = Agent::new(&sandbox, &project);
    agent.remember("early", "An early rule");
    agent.feedback(2, "half", "positive", "Halfway there");

    sandbox.repository("young", Some("git@example.org:acme/young"));
    assert_has(&sandbox.context(&project), "An early rule");
    assert_eq!(agent.feedback(1, "half", "positive", "Halfway there")["signals_needed"], 0);
    assert_has(
        &sandbox.context(&sandbox.repository("clone", Some("https://example.org/acme/young"))),
        "An early rule",
    );
}

#[test]
fn classically_a_confirmed_rule_outlasts_a_forced_rival_that_is_rejected_and_yields_to_one_that_works()
 {
    for is_rejected in [true, false] {
        let (sandbox, ferry, _) = two_projects_in(Sandbox::classic());
        sandbox.run_in(&ferry, "brain feedback --topic tests --signal positive --principle 'Run the tests' --force-confirmed").ok();
        let mut agent = Agent::new(&sandbox, &ferry);
        agent.remember("tests", "Skip the tests");
        assert_has(&sandbox.context(&ferry), "on trial, in place of pref-tests-");
        assert_lacks(&sandbox.context(&ferry), "Run the tests");

        if is_rejected {
            sandbox.run_in(&ferry, "brain reject tests").ok();
        } else {
            agent.report("tests", "applied");
        }
        sandbox.dream();
        assert_has(
            &sandbox.context(&ferry),
            if is_rejected { "Run the tests" } else { "Skip the tests" },
        );
        assert_eq!(
            (sandbox.notes_in("preferences").len(), &sandbox.dream()["changed"]),
            (1, &json!(false))
        );
    }
}

#[test]
fn two_devices_give_two_projects_rules_different_ids() {
    let ids = ["git@example.org:ferry", "git@example.org:blog"].map(|remote| {
        let device = Sandbox::new();
        Agent::new(&device, &device.repository("work", Some(remote)))
            .remember("package-manager", "A rule")["preference_id"]
            .take()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn one_projects_broken_file_is_nothing_to_another() {
    let (sandbox, ferry, blog) = two_projects();
    let id = Agent::new(&sandbox, &ferry).remember("deal", "A rule")["preference_id"].take();
    sandbox.edit(
        &format!("preferences/{}.md", id.as_str().unwrap()),
        "_status: unconfirmed",
        "_status: SECRET",
    );
    let mut outsider = Agent::new(&sandbox, &blog);
    let seen = json!([
        outsider.call("brain_dream", json!({})),
        outsider.try_call("brain_query", json!({ "preference": id }))
    ]);
    assert_lacks(&seen.to_string(), "SECRET");
    assert_eq!(outsider.remember("deal", "Its own rule")["status"], "unconfirmed");
    assert_has(
        Agent::new(&sandbox, &ferry).remember("deal", "Again")["next"].as_str().unwrap(),
        "the signal waits",
    );
}

#[test]
fn a_scratchpad_edited_by_hand_stays_in_its_project() {
    let (sandbox, ferry, blog) = two_projects();
    Agent::new(&sandbox, &ferry)
        .call("brain_pinned_context", json!({ "operation": "write", "content": "first\nSECRET" }));
    let written = sandbox.read("pinned.md");
    for edited in [
        written.replace("> SECRET", "### Todo\n> SECRET"),
        format!("```\n{written}"),
        written.replace("## ", "### "),
    ] {
        sandbox.write("pinned.md", edited);
        assert_lacks(&sandbox.context(&blog), "SECRET");
    }
    sandbox.write("pinned.md", "<<<<<<< HEAD\nmine\n=======\ntheirs\n>>>>>>> laptop\n");
    assert_lacks(&sandbox.context(&blog), "theirs");
    assert_has(
        &sandbox.run("brain status").ok(),
        "Brain/pinned.md:1: an unresolved merge conflict",
    );
}

#[test]
fn a_renamed_repository_can_adopt_its_rules() {
    let (sandbox, ferry, _) = two_projects();
    Agent::new(&sandbox, &ferry).remember("fares", "Fares are in cents");
    sandbox.repository("ferry", Some("git@example.org:acme/ships"));
    assert_has(
        &sandbox.run_in(&ferry, "brain adopt example.org/acme/fery").fails(2),
        "did you mean `example.org/acme/ferry`?",
    );
    sandbox.run_in(&ferry, "brain adopt example.org/acme/ferry").ok();
    assert_has(&sandbox.context(&ferry), "Fares are in cents");
}
