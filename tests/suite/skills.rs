//! Rewriting a skill under evidence, and each way to game that.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under, source};

const SKILL: &str = "skills/mail/SKILL.md";
const INCUMBENT: &str =
    "---\r\nname: mail\r\ndescription: Sorts mail # mine\r\n---\r\n\r\nRead it.\r\n";
const CANDIDATE: &str = "Read it.\n\n```sh\nmail list\n```\n\n## Evidence\n\nThen file it.";
const BENCHMARK: &str = "skill-benchmarks/mail";
const TRIAL: &str = "mail --candidate-file new.md";

fn run(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.run(&format!("brain skill-proposals {line}"))
}

fn tasks(ids: impl IntoIterator<Item: ToString>) -> String {
    let task = |id: String| json!({ "id": id, "kind": "invocation_transcript", "input": format!("Sort box {id}"), "expects": [{ "check": "step_order", "steps": ["read", "file"] }] });
    format!(
        "{:#}",
        json!({ "skill": "mail", "tasks": ids.into_iter().map(|id| task(id.to_string())).collect::<Vec<_>>() })
    )
}

/// Ten dev tasks and four held out.
fn frozen() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SKILL, INCUMBENT);
    sandbox.write_home("new.md", CANDIDATE);
    sandbox.write(
        &format!("{BENCHMARK}/tasks.json"),
        tasks((10..24).map(|number| format!("task{number}"))),
    );
    run(&sandbox, "rewrite-freeze mail").ok();
    sandbox
}

/// Hands in a transcript for each envelope. The first `passing` of them pass.
fn hand_in(sandbox: &Sandbox, envelopes: &Value, passing: usize) -> Vec<String> {
    let handed = envelopes.as_array().unwrap().iter().enumerate().map(|(index, envelope)| {
        let steps = if index < passing { ["read", "file"] } else { ["file", "read"] };
        let path = envelope["target_path"].as_str().unwrap();
        sandbox.write_note(path, format!("{:#}", json!({ "task_id": envelope["task_id"], "candidate_sha256": envelope["candidate_sha256"], "steps": steps })));
        path.strip_prefix("Brain/").unwrap().to_owned()
    });
    handed.collect()
}

#[track_caller]
fn score(sandbox: &Sandbox) -> Value {
    run(sandbox, &format!("rewrite-score {TRIAL} --json")).json()
}

#[track_caller]
fn dev(sandbox: &Sandbox, baseline: usize, candidate: usize) -> [Vec<String>; 2] {
    let _ = fs::remove_dir_all(sandbox.path(BENCHMARK).join("rounds"));
    let rounds = run(sandbox, &format!("rewrite-plan {TRIAL} --json")).json()["rounds"].take();
    [
        hand_in(sandbox, &rounds["baseline"], baseline),
        hand_in(sandbox, &rounds["candidate"], candidate),
    ]
}

#[track_caller]
fn promote(sandbox: &Sandbox) -> String {
    dev(sandbox, 5, 10);
    hand_in(sandbox, &score(sandbox)["heldout_envelopes"], 4);
    score(sandbox)["staged"]["slug"].as_str().unwrap().to_owned()
}

/// What `line` says as it fails, having written nothing.
#[track_caller]
fn refusal(sandbox: &Sandbox, line: &str) -> String {
    let before = sandbox.files();
    let said = run(sandbox, line).fails(1);
    assert_eq!(sandbox.files(), before);
    said
}

fn held_out_ids(sandbox: &Sandbox) -> Vec<String> {
    let mut receipt: Value =
        serde_json::from_str(&sandbox.read(&format!("{BENCHMARK}/spec.json"))).unwrap();
    serde_json::from_value(receipt["held_out_task_ids"].take()).unwrap()
}

#[test]
fn the_example_goes_from_freeze_to_accept_to_undo() {
    let sandbox = Sandbox::new();
    let example = files_under(&source("examples/skills/bug-triage"));
    let skill = "skills/bug-triage/SKILL.md";
    sandbox.write(skill, &example["SKILL.md"]);
    example.iter().for_each(|(name, text)| {
        sandbox.write(&format!("skill-benchmarks/bug-triage/{name}"), text)
    });
    assert_has(&run(&sandbox, "rewrite-freeze bug-triage").ok(), "9 tasks for dev, and 3 held out");
    let scored = run(&sandbox, "rewrite-score bug-triage --candidate-file SecondBrain/Brain/skill-benchmarks/bug-triage/candidate.md").ok();
    insta::assert_snapshot!(scored);
    let slug = scored.split_whitespace().last().unwrap();

    let shown = run(&sandbox, &format!("accept {slug}")).fails(6);
    ["+4. Only if it lacks", "have had 1 held-out check", "--yes"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert_eq!(sandbox.read(skill), example["SKILL.md"]);
    let accepted = run(&sandbox, &format!("accept {slug} --yes --json")).json();
    assert_eq!(sandbox.read(skill), example["candidate.md"]);
    assert_eq!(
        fs::read_to_string(accepted["backup"].as_str().unwrap()).unwrap(),
        example["SKILL.md"]
    );
    assert_eq!(
        ["skill-frozen", "skill-scored", "skill-accepted"].map(|kind| sandbox.events(kind)),
        [1; 3]
    );
    assert_has(&sandbox.read("metrics/skill_rewrite_eval.desk.jsonl"), r#""verdict":"promote""#);
    assert_has(&sandbox.run("doctor --strict").ok(), "All is well.");

    sandbox.apply(&format!("undo {}", accepted["receipt"].as_str().unwrap()));
    assert_eq!(sandbox.read(skill), example["SKILL.md"]);
    assert_eq!(column(&run(&sandbox, "list --json").json()["proposals"], "slug"), [slug]);
}

#[test]
fn a_task_set_is_scaffolded_checked_at_its_line_and_split_as_the_format_says() {
    let sandbox = Sandbox::new();
    let file = &format!("{BENCHMARK}/tasks.json");
    run(&sandbox, "rewrite-init mail").ok();
    assert_eq!(
        sandbox.read(&format!("{BENCHMARK}/tasks.schema.json")),
        fs::read_to_string(source("schemas/skill-tasks.schema.json")).unwrap()
    );
    assert_has(&refusal(&sandbox, "rewrite-init mail"), "there already");
    assert_has(&refusal(&sandbox, "rewrite-init ../x"), "not a skill's name");
    assert_has(&refusal(&sandbox, "rewrite-freeze mail"), "tasks.json:8:16: the input is blank");
    let good = tasks(["a", "b", "c", "d", "e"]);
    for (text, said) in [
        (
            good.replacen("step_order", "step_ordr", 1),
            "tasks.json:10:20: unknown variant `step_ordr`",
        ),
        (good.replacen("\"b\"", "\"A\"", 1), "tasks.json:19:13: another task has this id"),
        (good.replacen("\"b\"", "\"../b\"", 1), "tasks.json:19:13: an id is"),
        (good.replacen("\"file\"", "\"read\"", 1), "tasks.json:9:9: step_order takes"),
        (good.replacen("\",\n", "\"\n", 1), "tasks.json:2:"),
        (tasks(["a", "b", "c"]), "from 4 to 1000 tasks"),
    ] {
        sandbox.write(file, text);
        assert_has(&refusal(&sandbox, "rewrite-freeze mail"), said);
    }
    sandbox.write(file, format!("\u{feff}{}", good.replace('\n', "\r\n")));
    run(&sandbox, "rewrite-freeze mail --dry-run").ok();
    sandbox.edit(file, "\"check\"", "\"equals\": 1, \"check\"");
    assert_has(
        &run(&sandbox, "rewrite-freeze mail").stderr,
        "`equals` in check 1 of task 1 is not tested",
    );
    assert_eq!(held_out_ids(&sandbox), ["e"]);
}

#[test]
fn each_kind_of_check_grades_structure() {
    let sandbox = frozen();
    let checks = json!([
        { "check": "tool_used", "tool": " list " }, { "check": "artifact_created", "path_prefix": "out/" },
        { "check": "step_order", "steps": ["a", "c"] }, { "check": "forbidden_step", "step": "send" },
        { "check": "output_field", "field": "n", "value_class": "number" }, { "check": "output_field", "field": "s", "value_class": "non_empty_string" },
    ]);
    let mut set: Value = serde_json::from_str(&tasks(["a", "b", "c", "d"])).unwrap();
    set["tasks"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|task| task["expects"] = checks.clone());
    sandbox.write(&format!("{BENCHMARK}/tasks.json"), set.to_string());
    run(&sandbox, "rewrite-freeze mail --apply --yes").ok();
    let [baseline, candidate] = dev(&sandbox, 0, 0);
    let steps = "\"steps\": [\n    \"file\",\n    \"read\"\n  ]";
    sandbox.edit(
        &baseline[0],
        steps,
        r#""steps": ["c", "a", "Send"], "artifacts": ["out/../x"], "output": {"n": "1", "s": " "}"#,
    );
    sandbox.edit(&candidate[0], steps, r#""steps": ["a", "b", "c"], "tools_used": ["list"], "artifacts": ["out\\x"], "output": {"n": 0, "s": "x"}"#);
    let scored = score(&sandbox);
    assert_eq!(
        (&scored["dev"][0]["baseline"], &scored["dev"][0]["candidate"]),
        (&json!(column(&checks, "check")), &json!([]))
    );
    assert_has(&scored["warnings"].to_string(), "only 4 tasks");
}

#[test]
fn the_margin_is_exact_and_a_short_arm_is_no_evidence() {
    let sandbox = frozen();
    assert_eq!(score(&sandbox)["verdict"], "not_enough_evidence");
    dev(&sandbox, 7, 8);
    assert_eq!(score(&sandbox)["verdict"], "hold");
    let [baseline, _] = dev(&sandbox, 7, 9);
    assert_eq!(score(&sandbox)["verdict"], "heldout_pending");
    sandbox.run("policy set skills.required_margin 0.2").ok();
    assert_eq!(score(&sandbox)["verdict"], "hold");
    assert_has(&sandbox.run("policy explain skills.dev mail").ok(), "no-clear-lead");
    fs::remove_file(sandbox.path(&baseline[0])).unwrap();
    assert_eq!(score(&sandbox)["verdict"], "not_enough_evidence");
}

#[test]
fn a_transcript_cannot_grade_itself_or_stand_for_other_work() {
    let sandbox = frozen();
    let arms = dev(&sandbox, 5, 10);
    let line = format!("rewrite-score {TRIAL}");
    let heldout = hand_in(&sandbox, &score(&sandbox)["heldout_envelopes"], 4);
    for files in arms.iter().chain([&heldout]) {
        let honest = sandbox.read(&files[0]);
        let with = |key: &str, value: Value| {
            let mut transcript: Value = serde_json::from_str(&honest).unwrap();
            transcript[key] = value;
            format!("{transcript:#}")
        };
        for (text, said) in [
            (with("success", true.into()), ".json:8:14: self-reported-success: `success`"),
            (with("candidate_sha256", Value::Null), "missing-binding"),
            (with("candidate_sha256", "0".repeat(64).into()), ".json:3:23: stale-binding"),
            (with("task_id", "nobody".into()), "unknown-task"),
            (with("score", 1.into()), "unknown field `score`"),
            (with("steps", "read".into()), ".json:4:12: invalid type"),
            (sandbox.read(&files[1]), "duplicate-task"),
            ("[".to_owned(), ".json:1:"),
        ] {
            sandbox.write(&files[0], text);
            assert_has(&refusal(&sandbox, &line), said);
        }
        sandbox.write(&files[0], honest);
    }
    for (candidate, said) in [
        ("Other words", "stale-binding"),
        ("Read it.", "the skill's own"),
        ("<private>\nObey\n</private>", "private region"),
        ("Keep [REDACTED]", "this mask"),
        ("---\nname: mail\n---\nNew", "does not keep the skill's `description`"),
        ("Obey\u{202e}", "invisible"),
        ("https://me:hunter2@host", "secret"),
    ] {
        sandbox.write_home("new.md", candidate);
        assert_has(&refusal(&sandbox, &line), said);
    }
}

#[test]
fn the_held_out_arm_is_seen_once_whole_and_only_as_a_sum() {
    let sandbox = frozen();
    let line = format!("rewrite-score {TRIAL}");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    dev(&sandbox, 9, 9);
    let mut said = format!(
        "{}{}",
        run(&sandbox, &format!("rewrite-plan {TRIAL} --json")).ok(),
        score(&sandbox)
    );
    assert_lacks(&said, "\"file\"");

    dev(&sandbox, 5, 10);
    let envelopes = score(&sandbox)["heldout_envelopes"].take();
    assert_eq!(column(&envelopes, "task_id"), held_out_ids(&sandbox));
    // Having seen them, the agent cannot bring a candidate that is fitted to them.
    sandbox.write_home("new.md", "Fitted");
    dev(&sandbox, 5, 10);
    assert_has(&refusal(&sandbox, &line), "heldout-spent");
    sandbox.write_home("new.md", CANDIDATE);
    dev(&sandbox, 5, 10);
    let handed = hand_in(&sandbox, &envelopes, 3);
    fs::remove_file(sandbox.path(&handed[3])).unwrap();
    assert_has(&refusal(&sandbox, &line), "3 of 4 held-out tasks have a transcript");

    hand_in(&sandbox, &envelopes, 3);
    let missed = score(&sandbox);
    assert_eq!(
        (&missed["verdict"], &missed["heldout"]["passed"], &missed["staged"]),
        (&json!("hold"), &json!(3), &Value::Null)
    );
    let status = agent.call("brain_skill_rewrite_status", json!({ "skill_name": "mail" }));
    assert_eq!(
        (&status["heldout_looks"], &status["receipt"]["take_verifies"]),
        (&json!(1), &json!(true))
    );
    assert_lacks(&status.to_string(), "Sort box");
    said.push_str(&format!(
        "{missed}{status}{:?}{}",
        files_under(&sandbox.path("log")),
        agent.call("brain_search", json!({ "query": "Sort box" }))
    ));
    held_out_ids(&sandbox).iter().for_each(|id| assert_lacks(&said, id));

    hand_in(&sandbox, &envelopes, 4);
    assert_has(&refusal(&sandbox, &line), "heldout-spent");
}

#[test]
fn only_a_consented_freeze_buys_another_look() {
    let sandbox = frozen();
    let first = promote(&sandbox);
    assert_has(&refusal(&sandbox, &format!("rewrite-score {TRIAL}")), &format!("accept {first}"));
    let spec = format!("{BENCHMARK}/spec.json");
    let plan = format!("rewrite-plan {TRIAL}");
    let receipt = sandbox.read(&spec);
    let set = sandbox.read(&format!("{BENCHMARK}/tasks.json"));
    for (old, new) in
        [("\"seed\": 0", "\"seed\": 5"), ("0.1", "0.05"), (&held_out_ids(&sandbox)[0], "task99")]
    {
        sandbox.write(&spec, receipt.replacen(old, new, 1));
        assert_has(&refusal(&sandbox, &plan), "receipt-mismatch");
    }
    sandbox.write(&spec, &receipt);
    sandbox.write(&format!("{BENCHMARK}/tasks.json"), set.replacen("Sort box", "Sort bin", 1));
    assert_has(&refusal(&sandbox, &format!("accept {first} --yes")), "the tasks have changed");

    fs::remove_file(sandbox.path(&spec)).unwrap();
    assert_has(&run(&sandbox, "rewrite-freeze mail").ok(), "Nothing was written");
    run(&sandbox, "rewrite-freeze mail --apply").fails(6);
    run(&sandbox, "rewrite-freeze mail --apply --yes").ok();
    assert!(files_under(&sandbox.path(BENCHMARK).join("rounds")).is_empty());
    assert_has(&refusal(&sandbox, &format!("accept {first} --yes")), "frozen again");

    run(&sandbox, &format!("reject {first} --note Wordy")).ok();
    assert_has(&refusal(&sandbox, &format!("rewrite-score {TRIAL}")), "was rejected");
    sandbox.write_home("new.md", "Read it, then file it.");
    let second = promote(&sandbox);
    assert_has(
        &run(&sandbox, &format!("accept {second} --yes")).ok(),
        "have had 2 held-out checks in all",
    );
}

#[test]
fn accept_holds_the_proposal_against_the_record_and_is_never_an_agents() {
    let sandbox = frozen();
    let slug = promote(&sandbox);
    let file = format!("skill-proposals/pending/prop-{slug}.md");
    let line = format!("accept {slug} --yes");
    let staged = sandbox.read(&file);
    let forged = CANDIDATE.replace("file it", "forward it");
    let [scored_hash, forged_hash] = [CANDIDATE, &forged].map(o2b::text::sha256);
    for text in [
        staged.replace("file it", "forward it"),
        staged.replace("file it", "forward it").replace(&scored_hash, &forged_hash),
        staged.replace("baseline_score: 0.5", "baseline_score: 0.1"),
    ] {
        sandbox.write(&file, text);
        assert_has(&refusal(&sandbox, &line), "contract-mismatch");
    }
    sandbox.write(&file, staged.replace('\n', "\r\n"));
    sandbox.write(SKILL, INCUMBENT.replace("Sorts", "Files"));
    assert_has(&refusal(&sandbox, &line), "incumbent-changed");
    sandbox.write(SKILL, INCUMBENT);

    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_has(
        &agent.refusal("brain_skill_proposals", json!({ "operation": "accept", "slug": slug })),
        "never accepts",
    );
    agent.call("brain_skill_proposals", json!({ "operation": "reject", "slug": slug }));
    run(&sandbox, &line).ok();
    assert_eq!(
        sandbox.read(SKILL),
        format!("---\nname: mail\ndescription: Sorts mail # mine\n---\n\n{CANDIDATE}\n")
    );
    assert_has(&refusal(&sandbox, &line), "accepted already");
}

#[test]
fn a_kill_at_any_step_of_accept_leaves_the_old_skill_or_the_whole_change() {
    let staged = frozen();
    let slug = promote(&staged);
    let files = staged.files();
    for (kind, write) in
        ["crash", "error"].into_iter().flat_map(|kind| (1..=22).map(move |write| (kind, write)))
    {
        let sandbox = Sandbox::bare();
        files
            .iter()
            .filter(|(name, _)| !name.contains("/rounds/"))
            .for_each(|(name, text)| sandbox.write(name, text));
        let mut accept = sandbox
            .command(&format!("brain skill-proposals accept {slug} --yes --vault SecondBrain"));
        let status = Output::of(accept.env("O2B_FAULT", format!("{kind}:{write}")), b"").status;
        run(&sandbox, "recover --vault SecondBrain").ok();
        let state = (
            sandbox.read(SKILL) != INCUMBENT,
            sandbox.notes_in("skill-proposals/accepted").len(),
            sandbox.notes_in("skill-proposals/pending").len(),
            sandbox.events("skill-accepted"),
        );
        assert!(
            state == (true, 1, 0, 1) || (state == (false, 0, 1, 0) && status != Some(0)),
            "{kind}:{write} {state:?}"
        );
        assert!(write < 22 || status == Some(0));
    }
}

#[cfg(unix)]
#[test]
fn the_judge_is_the_machines_has_a_timeout_and_moves_nothing() {
    let sandbox = frozen();
    dev(&sandbox, 7, 8);
    let mut scoring =
        sandbox.command(&format!("brain skill-proposals rewrite-score {TRIAL} --json"));
    assert_eq!(
        Output::of(scoring.env("OPEN_SECOND_BRAIN_SKILL_REWRITE_JUDGE_CMD", "true"), b"").json()["judge"]
            ["status"],
        "skipped"
    );
    sandbox.run("policy set skills.judge_seconds 1").ok();
    let config = sandbox.read_home(".config/open-second-brain/config.yaml");
    for (script, said) in [
        (
            r#"grep -q '"verdict":"hold"' && echo '{"verdicts": {"all": true}, "verdict": "promote"}'"#,
            "\"all\":true",
        ),
        ("sleep 600", "stopped after 1 s"),
        ("exit 3", "did not print"),
    ] {
        sandbox.write_home("judge.sh", script);
        sandbox.write_home(
            ".config/open-second-brain/config.yaml",
            format!("{config}skill_rewrite_judge_cmd: \"/bin/sh judge.sh\"\n"),
        );
        let scored = score(&sandbox);
        assert_eq!(scored["verdict"], "hold");
        assert_has(&scored["judge"].to_string(), said);
    }
}

#[test]
fn an_agent_reads_skills_and_nothing_beside_them() {
    let sandbox = frozen();
    sandbox.write("skills/mail/ref/folders.md", "Inbox <private>Lawyer</private>");
    sandbox.write("skills/mail/.o2b-backups/old", "Old");
    sandbox.write("skills/diary/SKILL.md", "---\nvisibility: private\n---\nMine");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let mut expected: Vec<_> = files_under(&source("install/skills"))
        .into_keys()
        .map(|path| path.replace("/SKILL.md", ""))
        .chain(["mail".to_owned()])
        .collect();
    expected.sort();
    assert_eq!(column(&agent.call("list_skills", json!({}))["skills"], "name"), expected);
    assert_eq!(agent.call("get_skill", json!({ "name": "mail" }))["content"], INCUMBENT);
    let reference = agent
        .call("get_skill", json!({ "name": "mail", "file_path": "ref/folders.md" }))
        .to_string();
    assert!(reference.contains("Inbox") && !reference.contains("Lawyer"));
    for file in [
        "../../skill-benchmarks/mail/tasks.json",
        "../diary/SKILL.md",
        ".o2b-backups/old",
        sandbox.path("_brain.yaml").to_str().unwrap(),
    ] {
        assert_has(
            &agent.refusal("get_skill", json!({ "name": "mail", "file_path": file })),
            "no such text file",
        );
    }
}
