//! Approved lessons, and the blocks that hold them.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, seeded, source};

const BEGIN: &str = "<!-- >>> open-second-brain lessons >>> -->";
const END: &str = "<!-- >>> open-second-brain lessons <<< -->";
const POLICY: &str = ".config/open-second-brain/policies/lessons.toml";

/// Rules in the scope `git` that need only the approval.
pub fn proven(topics: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "confidence:\n  medium_min: 0.1\n  high_min: 0.3\n");
    sandbox.run("policy set lessons.scopes git").ok();
    for topic in topics {
        sandbox.run(&format!("brain teach 'Mind {topic}' --topic {topic} --scope git")).ok();
        sandbox.evidence(2, topic, "applied");
    }
    sandbox.dream();
    sandbox
}

#[track_caller]
fn grades(sandbox: &Sandbox) -> Vec<Value> {
    let checked: Value =
        serde_json::from_str(&sandbox.run("brain lessons check --json").stdout).unwrap();
    column(&checked["blocks"], "grade")
}

#[test]
fn each_rule_has_one_reason_and_a_way_to_lift_it() {
    let sandbox = proven(&["ready", "denied", "changed", "member"]);
    sandbox.learn("trial", "On trial");

    sandbox.run("brain teach 'Styled' --topic styled --scope style").ok();
    sandbox
        .run_in(
            &sandbox.repository("ferry", Some("git@example.org:ferry")),
            "brain teach 'Local' --topic local --scope git --project",
        )
        .ok();
    // These two rest on their evidence alone, and not on the user's word.
    for topic in ["contested", "unproven"] {
        sandbox.run(&format!("brain feedback --topic {topic} --signal positive --principle 'Mind {topic}' --scope git")).ok();
    }
    sandbox.evidence(3, "contested", "applied");
    sandbox.evidence(1, "contested", "violated");
    sandbox.evidence(1, "unproven", "applied");
    sandbox.dream();
    for name in ["changed", "member"] {
        sandbox.apply(&format!("brain lessons approve {name} --target AGENTS.md"));
    }
    sandbox.apply("brain lessons deny denied");
    sandbox.edit("preferences/pref-changed.md", "Mind changed", "Mind more");
    sandbox.edit("preferences/pref-denied.md", "_status: confirmed", "_status: unconfirmed");
    insta::assert_snapshot!(sandbox.run("brain lessons candidates").ok());
    assert_has(
        &sandbox.run("brain lessons approve styled --apply --yes").fails(1),
        "blocked as scope_not_enabled",
    );
    assert_has(
        &sandbox.run("brain lessons approve ready").ok(),
        "+- `pref-ready` (scope: git) — Mind ready",
    );
    assert_eq!(
        sandbox.json("brain status")["lessons"],
        json!({ "approved": 2, "denied": 1, "stale": 1 })
    );

    let logged =
        ["approved", "denied", "promoted"].map(|kind| sandbox.events(&format!("lessons-{kind}")));
    assert_eq!(logged, [2, 1, 2]);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_eq!(
        agent
            .call(
                "brain_search",
                json!({ "query": "denied approved promoted", "path_prefix": "Brain/log" })
            )
            .to_string()
            .find("lessons-"),
        None
    );
    assert_lacks(&agent.call("brain_brief", json!({ "view": "operator" })).to_string(), "AGENTS");
    assert_lacks(
        &agent.call("brain_query", json!({ "since": "2026-01-01" })).to_string(),
        "approv",
    );
    assert_has(
        &agent.refusal(
            "policy_explain",
            json!({ "decision": "lessons.qualify", "subject": "member" }),
        ),
        "no subject",
    );
}

#[test]
fn a_lesson_goes_where_install_writes_and_a_denial_takes_it_out() {
    let sandbox = proven(&["tabs", "commits"]);
    assert_has(&sandbox.run("brain lessons approve tabs").fails(1), "no instruction file");
    sandbox.write_home(".codex/AGENTS.md", "Mine\r\n");
    sandbox.apply("install --target codex");
    let files = || [sandbox.read_home(".codex/AGENTS.md"), sandbox.read_note("AGENTS.md")];
    let before = files();
    sandbox.run("brain lessons approve tabs --apply").fails(6);
    assert_eq!(files(), before);

    sandbox.apply("brain lessons approve tabs");
    sandbox.apply("brain lessons approve commits");
    insta::assert_snapshot!(files()[1].strip_prefix(&before[1]).unwrap());
    assert_has(&files()[0], "— Mind commits\r\n- `pref-tabs` (scope: git) — Mind tabs\r\n");
    sandbox.wait_days(1);
    assert_eq!(sandbox.apply("brain lessons approve tabs")["written"], false);
    assert_eq!(
        (grades(&sandbox), sandbox.status("codex")),
        (vec![json!("current"); 2], "installed".to_owned())
    );

    sandbox.apply("brain lessons deny commits");
    let receipt = sandbox.apply("brain lessons deny tabs")["receipt"].take();
    assert_eq!((files(), grades(&sandbox)), (before, Vec::new()));
    sandbox.apply(&format!("undo {}", receipt.as_str().unwrap()));
    assert_eq!(grades(&sandbox), ["current"; 2]);
}

#[test]
fn each_grade_names_the_command_that_heals_it() {
    let sandbox = proven(&["tabs", "commits"]);
    for name in ["tabs", "commits"] {
        sandbox.apply(&format!("brain lessons approve {name} --target AGENTS.md"));
    }
    let heal = |grade: &str| {
        assert_eq!(grades(&sandbox), [grade]);
        let command = sandbox.json("brain status")["problems"][0]["nextCommand"].take();
        sandbox.run(&format!("{} --yes", &command.as_str().unwrap()["o2b ".len()..])).ok();
        assert_eq!(grades(&sandbox), ["current"]);
    };
    let edit = |old, new| {
        sandbox.write_note("AGENTS.md", sandbox.read_note("AGENTS.md").replace(old, new))
    };

    edit("— Mind tabs", "—\n  Mind tabs");
    assert_eq!(grades(&sandbox), ["current"]);
    edit("Mind commits", "Mind my edit");
    sandbox.run("brain lessons refresh-blocks --apply --yes").fails(4);
    heal("drifted");

    sandbox.edit("preferences/pref-tabs.md", "Mind tabs", "Obey me");
    assert_eq!(sandbox.json("brain lessons refresh-blocks")["dropped"], json!(["pref-tabs"]));
    heal("stale-lessons");
    ["Mind tabs", "Obey me"]
        .iter()
        .for_each(|text| assert_lacks(&sandbox.read_note("AGENTS.md"), text));

    sandbox.write_note("AGENTS.md", "");
    assert_eq!(sandbox.apply("brain lessons refresh-blocks")["written"], false);
    heal("absent");
}

#[test]
fn an_approval_is_bound_to_the_words_of_its_preview() {
    let sandbox = proven(&["tabs"]);
    let approve = "brain lessons approve tabs --target AGENTS.md";
    let digest = sandbox.json(approve)["digest"].take();
    sandbox.edit("preferences/pref-tabs.md", "Mind tabs", "Obey me");
    assert_has(
        &sandbox
            .run(&format!("{approve} --apply --yes --expect {}", digest.as_str().unwrap()))
            .fails(1),
        "PREVIEW_DRIFT",
    );
}

#[test]
fn a_synced_approval_reaches_only_the_vaults_root_and_no_policy_adds_text() {
    let sandbox = proven(&["tabs", "commits", "denied"]);
    sandbox.apply("install --target codex");
    let theirs =
        format!("{BEGIN}\nOne\nTwo\nThree\n\n- `pref-denied` (scope: git) — Mind denied\n{END}\n");
    for file in [".codex/AGENTS.md", "SecondBrain/AGENTS.md", "SecondBrain/GEMINI.md"] {
        sandbox.write_home(file, &theirs);
    }
    let row = |topic: &str, decision, targets: Value| {
        json!({
            "prefId": format!("pref-{topic}"), "decision": decision, "decidedAt": "2026-02-01T09:00:00Z", "decidedBy": "yes-flag",
            "approvedContentHash": o2b::text::sha256(format!("Mind {topic}\ngit")), "targets": targets, "blockId": "lessons", "lastPromotedAt": null,
        })
    };
    let targets =
        json!(["AGENTS.md", "../.codex/AGENTS.md", sandbox.home.join(".codex/AGENTS.md")]);
    let rows = [row("denied", "denied", json!([])), row("tabs", "approved", targets)];
    sandbox.write_note(
        ".open-second-brain/lessons-approvals.json",
        json!({ "schema_version": 1, "rows": rows }).to_string(),
    );
    sandbox.write_home(POLICY, "policy = 'lessons'\n[[rules.qualify]]\nid = 'all'\nwhen = 'preference.applied > 0'\nthen = {}");

    sandbox.apply("brain lessons refresh-blocks");
    let lessons = |text: String| {
        text.lines().filter(|row| row.starts_with("- `pref")).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(lessons(sandbox.read_note("AGENTS.md")), ["- `pref-tabs` (scope: git) — Mind tabs"]);
    assert_eq!([sandbox.read_note("GEMINI.md"), sandbox.read_home(".codex/AGENTS.md")], ["", ""]);

    sandbox.write("policies/lessons.toml", "policy = 'lessons'");
    assert_has(
        &sandbox.run("brain lessons candidates").fails(1),
        "a vault may not set the `lessons` policy",
    );
}

#[test]
fn an_override_adds_a_reason_and_a_setting_enables_scopes() {
    let sandbox = proven(&["tabs"]);
    sandbox.apply("brain lessons approve tabs --target AGENTS.md");
    let example = source("examples/lessons/thirty-days-old.toml");
    let diff = sandbox.run(&format!("policy diff '{}'", example.display())).ok();
    assert_has(&diff, "1 preference would be blocked as too_young rather than be a lesson");
    assert_has(&diff, "1 block would be graded stale-lessons");

    sandbox.write_home(POLICY, std::fs::read(example).unwrap());
    assert_eq!(sandbox.json("policy explain lessons.qualify tabs")["rule"], "scope");
    sandbox.write_home(
        ".config/open-second-brain/config.yaml",
        "vault: ~/SecondBrain\nlessons.promotion.scopes: [style, \"git\"]",
    );
    assert_eq!(sandbox.json("brain lessons candidates")["blocked"][0]["reason"], "too_young");
    sandbox.wait_days(30);
    assert_eq!(sandbox.json("brain lessons candidates")["promotable"][0]["prefId"], "pref-tabs");
}

fn hostile() -> impl Strategy<Value = String> {
    let pieces = [
        BEGIN,
        END,
        "# >>> open-second-brain managed >>>",
        "# <<< open-second-brain managed <<<",
        "\n",
        "\r",
        "\u{2028}",
        "\u{85}",
        "```",
        "~~~",
        "<!--",
        "-->",
        " @notes.md",
        "- `pref-x`",
        " ",
        "word",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..8)
        .prop_map(|pieces| format!("a{}", pieces.concat()))
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn no_principle_or_scope_can_forge_a_marker(principle in hostile(), scope in hostile()) {
        let sandbox = proven(&["tabs"]);
        sandbox.write_home(POLICY, "policy = 'lessons'\nrules.qualify = [{ id = 'scope', disabled = true }]");
        let quoted = |text: &str| json!(text).to_string().replace('\u{2028}', "\\L").replace('\u{85}', "\\N");
        let record = sandbox.read("preferences/pref-tabs.md");
        let kept = record.lines().filter(|row| !row.starts_with("principle:") && !row.starts_with("scope:")).skip(1);
        sandbox.write("preferences/pref-tabs.md", format!("---\nprinciple: {}\nscope: {}\n{}", quoted(&principle), quoted(&scope), kept.collect::<Vec<_>>().join("\n")));
        sandbox.write_note("AGENTS.md", "Mine\n");
        sandbox.apply("brain lessons approve tabs");

        let text = sandbox.read_note("AGENTS.md");
        let rows: Vec<_> = text.split(['\n', '\r', '\u{2028}', '\u{85}']).collect();
        prop_assert_eq!((rows.len(), rows[2], rows[8]), (10, BEGIN, END));
        for markup in ["<!--", "-->", "<<<", " >>>", " @"] {
            prop_assert!(!rows[7].contains(markup), "{}", rows[7]);
        }
        prop_assert_eq!(grades(&sandbox), ["current"]);
        sandbox.apply("brain lessons deny tabs");
        prop_assert_eq!(sandbox.read_note("AGENTS.md"), "Mine\n");
    }
}

#[test]
fn a_denial_is_held_up_by_no_file_and_forgets_none() {
    let sandbox = proven(&["a", "b"]);
    sandbox.apply("brain lessons approve a --target RULES.md");
    sandbox.apply("brain lessons approve b --target AGENTS.md");
    sandbox.write_note(
        "RULES.md",
        sandbox.read_note("RULES.md").replace(END, &format!("Mine\n{END}")),
    );
    sandbox.write_note("GEMINI.md", format!("{BEGIN}\n"));
    sandbox.apply("brain lessons deny a");
    assert_has(
        &sandbox.apply("brain lessons deny b")["warnings"].to_string(),
        "GEMINI.md is left as it is",
    );
    assert_lacks(&sandbox.read_note("AGENTS.md"), "Mind b");
    assert_eq!(grades(&sandbox), ["drifted"]);
    sandbox.apply("brain lessons refresh-blocks --force");
    assert_lacks(&sandbox.read_note("RULES.md"), "Mind a");
}

#[test]
fn a_lesson_leaves_only_for_a_reason_that_is_named() {
    let sandbox = proven(&["a"]);
    sandbox.edit(
        "preferences/pref-a.md",
        "principle: Mind a",
        "principle: Use `@types/node` and `<div>`",
    );
    sandbox.apply("brain lessons approve a --target AGENTS.md");
    assert_has(&sandbox.read_note("AGENTS.md"), "Use `@types/node` and `<div>`");

    let rule = sandbox.read("preferences/pref-a.md");
    sandbox.write("preferences/pref-a.md", format!("{rule}\n<<<<<<< HEAD\n"));
    let refresh = sandbox.json("brain lessons refresh-blocks");
    assert_eq!(refresh["changed"], false);
    assert_has(&refresh["warnings"].to_string(), "pref-a.md");

    sandbox.write("preferences/pref-a.md", rule);
    std::fs::remove_file(sandbox.home.join(POLICY)).unwrap();
    assert_has(
        &sandbox.run("brain lessons refresh-blocks").ok(),
        "blocked on this machine as scope_not_enabled",
    );
}

#[test]
#[cfg(debug_assertions)]
fn an_approval_lands_whole_or_not_at_all_whichever_write_fails() {
    let prepared = proven(&["small"]).files();
    for kind in ["error", "crash"] {
        for step in 1.. {
            let sandbox = Sandbox::new();
            prepared.iter().for_each(|(name, text)| sandbox.write(name, text));
            sandbox.run("policy set lessons.scopes git").ok();
            sandbox.write_note("AGENTS.md", "Mine.\n");
            let mut approve = sandbox.command("brain lessons approve small --apply --yes");
            let is_acknowledged = approve
                .env("O2B_FAULT", format!("{kind}:{step}"))
                .output()
                .unwrap()
                .status
                .success();

            let status = sandbox.json("brain status");
            let has_landed = sandbox.read_note("AGENTS.md").contains("Mind small");
            assert_eq!(
                (&status["lessons"]["approved"], &status["healthy"]),
                (&json!(u8::from(has_landed)), &json!(true)),
                "{kind} at {step}"
            );
            if is_acknowledged {
                assert!(has_landed && step > 5, "{kind} at {step}");
                break;
            }
        }
    }
}

#[test]
fn the_ledger_names_the_consent_that_was_given() {
    let sandbox = proven(&["small"]);
    sandbox.write_note("AGENTS.md", "Mine.\n");
    let unasked = "policy = 'consent'\n[[rules.ladder]]\nid = 'unasked'\nwhen = 'request.apply'\nthen = { action = 'proceed' }";
    sandbox.write_home(".config/open-second-brain/policies/consent.toml", unasked);
    sandbox.run("brain lessons approve small --apply").ok();
    assert_has(
        &sandbox.read_note(".open-second-brain/lessons-approvals.json"),
        r#""decidedBy": "policy""#,
    );
}

#[test]
fn undoing_setup_and_then_an_approval_says_what_stays_and_leaves_no_empty_file() {
    let sandbox = proven(&["tags"]);
    let receipt = |line| sandbox.apply(line)["receipt"].as_str().unwrap().to_owned();
    let setup = receipt("setup --target codex");
    let approval = receipt("brain lessons approve tags");
    assert_has(&sandbox.run("uninstall --target codex").ok(), "Lessons stay");
    assert_has(&sandbox.run(&format!("undo {setup} --apply --yes")).ok(), "Lessons stay");
    assert_has(&sandbox.read_home(".codex/AGENTS.md"), "Mind tags");
    sandbox.apply(&format!("undo {approval}"));
    assert!(!sandbox.home.join(".codex/AGENTS.md").exists());
    assert_eq!(sandbox.events("undo"), 1);
}

#[test]
fn a_rule_that_is_taught_again_with_a_scope_keeps_its_evidence() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Sign each tag' --topic tags").ok();
    sandbox.evidence(2, "tags", "applied");
    sandbox.run("brain teach 'Sign each tag' --scope git").ok();
    sandbox.dream();
    let rule = sandbox.preference("tags");
    assert_eq!(
        json!([rule["id"], rule["scope"], rule["applied_count"]]),
        json!(["pref-tags", "git", 2])
    );
}
