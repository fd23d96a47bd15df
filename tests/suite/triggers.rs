//! The trigger queue.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, seeded, source};

/// Two taught rules that contradict each other, and so one finding that no clock ends.
fn at_odds() -> Sandbox {
    let sandbox = Sandbox::classic();
    sandbox.run("brain teach 'Always squash merge branches' --topic squash").ok();
    sandbox.run("brain teach 'Never squash merge branches' --topic history").ok();
    sandbox
}

#[track_caller]
fn scan(sandbox: &Sandbox) -> Value {
    sandbox.json("brain trigger scan")
}

#[track_caller]
fn first_id(sandbox: &Sandbox) -> String {
    scan(sandbox)["created"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn each_source_finds_its_kind_and_names_a_command_that_runs() {
    let sandbox = at_odds();
    for topic in ["a", "b", "c", "d", "e"] {
        sandbox.feedback(3, topic, "positive", &format!("Mind {topic}1"));
    }
    sandbox.feedback(3, "unused", "positive", "Nobody follows this");
    sandbox.dream();
    ["a", "b", "c", "d", "e"].iter().for_each(|topic| sandbox.evidence(1, topic, "applied"));
    sandbox.dream();
    sandbox.run("brain reject unused").ok();
    sandbox.feedback(1, "lonely", "positive", "Said once");
    sandbox.write_note("Plan.md", "[[One]] [[Two]] [[Three]] [[Four]]");
    sandbox.wait_days(90);
    sandbox.evidence(1, "b", "applied");
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    for (name, value) in [("codex", "5432"), ("gemini", "5433")] {
        let claim = json!({ "operation": "ingest", "entity": "db", "aspect": "port", "value": value, "source": name, "agent": name });
        agent.call("brain_truth", claim);
    }

    let created = scan(&sandbox)["created"].take();
    let kinds = column(&created, "kind");
    assert_eq!(
        kinds,
        [
            "contradiction",
            "agent_collision",
            "stale_claim",
            "stale_claim",
            "stale_claim",
            "stale_claim",
            "batch_inflation",
            "idea_direction",
            "knowledge_gap",
            "retention_action",
            "retention_action"
        ]
    );
    assert_eq!(
        created[8]["reason"],
        "[[Four]], [[One]], [[Three]] and 1 more: Linked to, and there is no such note."
    );
    for command in column(&created, "suggested_action") {
        sandbox.run(&command.as_str().unwrap()["o2b ".len()..].replace(" -- ", " ")).ok();
    }
    let brief = sandbox.json("brain brief");
    assert_eq!(
        column(&brief["triggers"], "urgency"),
        ["high", "medium", "medium", "medium", "medium"]
    );
    assert_has(
        brief["text"].as_str().unwrap(),
        "## Pending triggers\n\n- [high] pref-history \"Never squash",
    );
    assert_eq!(column(&sandbox.json("brain brief")["triggers"], "urgency")[..2], ["medium", "low"]);
}

#[test]
fn a_failing_source_or_record_is_reported_and_stops_no_other() {
    let sandbox = at_odds();
    sandbox.write("policies/learning.toml", "policy = 'learning'\nparams.nonsense = 1");
    sandbox.write_note("a.md", "[[gone]]");
    sandbox.write(
        "triggers/tr-0000000000-2026-01-01.md",
        "---\ntrigger_id: tr-0000000000-2026-01-01\nstatus: sleepy\n---\n",
    );
    let report = scan(&sandbox);
    assert_eq!(
        json!([column(&report["failed_sources"], "source"), column(&report["created"], "kind")]),
        json!([["pair", "claims", "rule"], ["knowledge_gap"]])
    );
    assert_has(&report["unreadable"].to_string(), "`sleepy` is not one of");
}

#[test]
fn a_dismissal_is_of_the_latest_evidence_and_ends_with_more() {
    let sandbox = at_odds();
    let id = first_id(&sandbox);
    sandbox.evidence(3, "squash", "violated");
    sandbox.run(&format!("brain trigger dismiss {id}")).ok();
    sandbox.evidence(2, "squash", "applied");
    sandbox.wait_days(40);
    assert_eq!(
        scan(&sandbox)["skipped"],
        json!([{ "cooldown_key": "contradiction:pref-history:pref-squash", "reason": "dismissed", "id": id }])
    );
    assert_has(
        &sandbox.read(&format!("triggers/{id}.md")),
        "occurrences: 2\nlast_seen_at: \"2026-04-10T09:00:00.000Z\"",
    );
    sandbox.evidence(1, "squash", "violated");
    assert_ne!(first_id(&sandbox), id);
    assert_eq!(column(&sandbox.json("brain trigger history")["triggers"], "status"), ["dismissed"]);
}

#[test]
fn a_group_moves_with_a_new_member_and_not_with_fewer() {
    let sandbox = Sandbox::new();
    sandbox.write_note("a.md", "[[One]] [[Two]]");
    sandbox.run(&format!("brain trigger dismiss {}", first_id(&sandbox))).ok();
    sandbox.write_note("a.md", "[[Two]]");
    assert_eq!(scan(&sandbox)["skipped"][0]["reason"], "dismissed");
    sandbox.write_note("a.md", "[[Two]] [[Three]]");
    assert_eq!(scan(&sandbox)["created"][0]["source_artifacts"], json!(["[[Three]]", "[[Two]]"]));
}

#[test]
fn what_the_typescript_o2b_silenced_stays_silent_until_it_moves() {
    let until = "snoozed_at: 2026-03-01T08:00:00.000Z\nsnoozed_until: 2026-03-04T08:00:00.000Z\nsnoozed_from: acknowledged\n";
    for (status, keys) in [("dismissed", ""), ("snoozed", until)] {
        let sandbox = at_odds();
        let record = |id: &str, kind: &str, key: &str, artifacts: &str| {
            let head = format!(
                "trigger_id: {id}\ntrigger_type: {kind}\nstatus: {status}\nurgency: high\ncooldown_key: \"{kind}:{key}\"\n\
                 created_at: 2026-02-28T09:00:00.000Z\nexpires_at: 2026-03-14T09:00:00.000Z\n{keys}\
                 {status}_fingerprint: {}\nsource_artifacts: {artifacts}\n",
                "ab".repeat(32)
            );
            sandbox.write(
                &format!("triggers/{id}.md"),
                format!("---\n{head}---\n\n## Reason\n\nTheir words\n\nMy remark\n"),
            );
        };
        record(
            "tr-1",
            "contradiction",
            "pref-history:pref-squash",
            r#"["[[pref-squash]]","[[pref-history]]"]"#,
        );
        record("tr-2", "knowledge_gap", "One", r#"["a.md"]"#);
        sandbox.write_note("a.md", "[[One]]");
        for _ in 0..2 {
            assert_eq!(column(&scan(&sandbox)["skipped"], "reason"), [status; 2]);
        }
        sandbox.evidence(1, "squash", "violated");
        scan(&sandbox);
        assert_eq!(
            column(&sandbox.json("brain trigger list")["triggers"], "kind"),
            ["contradiction"]
        );
        assert_has(&sandbox.read("triggers/tr-1.md"), "My remark");
    }
}

#[test]
fn a_record_that_lost_its_interrupted_status_refuses_to_wake() {
    let sandbox = at_odds();
    let id = first_id(&sandbox);
    sandbox.run(&format!("brain trigger snooze {}", &id[..8])).ok();
    sandbox.edit(&format!("triggers/{id}.md"), "snoozed_from: pending\n", "");
    assert_has(
        &sandbox.run(&format!("brain trigger unsnooze {id}")).fails(1),
        "still says what it was before",
    );
}

#[test]
fn an_agent_has_the_triggers_of_its_own_project() {
    let sandbox = at_odds();
    Agent::new(&sandbox, &sandbox.repository("blog", None)).feedback(1, "hush", "positive", "Hush");
    sandbox.wait_days(14);
    assert_eq!(scan(&sandbox)["candidates"], 2);
    let mut agent = Agent::new(&sandbox, &sandbox.repository("ferry", None));
    for (tool, arguments) in [
        ("brain_trigger", json!({ "operation": "scan" })),
        ("brain_trigger", json!({ "operation": "list" })),
        ("brain_brief", json!({ "view": "morning" })),
    ] {
        let reply = agent.call(tool, arguments).to_string();
        assert_has(&reply, "pref-squash");
        assert_lacks(&reply, "hush");
    }
    let id =
        agent.call("brain_trigger", json!({ "operation": "list" }))["triggers"][0]["id"].take();
    let snooze = json!({ "operation": "snooze", "id": id });
    let reply = agent.call("brain_trigger", snooze.clone());
    assert_eq!([&reply["operation"], &reply["trigger"]["snoozed_from"]], ["snooze", "delivered"]);
    assert_eq!(agent.try_call("brain_trigger", snooze)["error"]["code"], -32602);
}

#[test]
fn overrides_and_settings_change_windows_and_add_a_kind() {
    let sandbox = at_odds();
    sandbox.evidence(3, "squash", "violated");
    let example = source("examples/triggers/often-violated.toml");
    let diff = sandbox.run(&format!("policy diff '{}'", example.display())).ok();
    assert_has(&diff, "1 preference would raise often_violated (high), by rule often-violated");
    for name in ["often-violated.toml", "longer-snooze.yaml"] {
        sandbox.write(
            &format!("policies/{name}"),
            std::fs::read(example.with_file_name(name)).unwrap(),
        );
    }
    let created = scan(&sandbox)["created"].take();
    assert_eq!(column(&created, "kind"), ["contradiction", "often_violated"]);
    let [first, second] = [0, 1].map(|index| created[index]["id"].as_str().unwrap());
    assert_eq!(
        sandbox.json(&format!("brain trigger snooze {second}"))["trigger"]["snoozed_until"],
        "2026-03-08T09:00:00Z"
    );
    assert_eq!(sandbox.json(&format!("policy explain triggers.admit {second}"))["rule"], "snoozed");
    assert_eq!(
        sandbox.json(&format!("policy explain triggers.transition 'snooze {second}'"))["rule"],
        "closed"
    );

    sandbox.run(&format!("brain trigger act {first}")).ok();
    sandbox.write_home(
        ".config/open-second-brain/config.yaml",
        "vault: ~/SecondBrain\ntrigger_cooldown_days: soon",
    );
    assert_has(&sandbox.run("brain trigger scan").fails(1), "config.yaml's trigger_cooldown_days");
    sandbox.write_home(
        ".config/open-second-brain/config.yaml",
        "vault: ~/SecondBrain\ntrigger_cooldown_days: 0",
    );
    let mut command = sandbox.command("brain trigger scan");
    let waiting = crate::sandbox::Output::of(
        command.env("OPEN_SECOND_BRAIN_TRIGGER_COOLDOWN_DAYS", "1"),
        b"",
    )
    .ok();
    assert_has(&waiting, "is skipped as cooldown");
    assert_eq!(column(&scan(&sandbox)["created"], "kind"), ["contradiction"]);
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Verb(&'static str),
    Scan,
    Brief,
    Wait(i64),
    Violate,
}

/// The documented rules, on whole days, with no use of the product's code or policy.
#[derive(Debug, Default)]
struct Model {
    day: i64,
    violations: u32,
    /// The last is the one that scans and verbs meet.
    records: Vec<Modelled>,
}

#[derive(Debug, Default)]
struct Modelled {
    /// Its status, on top of those that were interrupted.
    statuses: Vec<&'static str>,
    /// Days of life that are left, and of its snooze.
    life: i64,
    sleep: i64,
    since: i64,
    silenced_at: u32,
}

const OPEN: [&str; 3] = ["pending", "delivered", "acknowledged"];

impl Modelled {
    fn status(&self) -> &'static str {
        let top = self.statuses[self.statuses.len() - 1];
        if OPEN.contains(&top) && self.life < 0 { "expired" } else { top }
    }

    fn set(&mut self, status: &'static str) {
        self.statuses.pop();
        self.statuses.push(status);
    }

    fn pass_day(&mut self) {
        let is_asleep = self.statuses.contains(&"snoozed") && self.sleep > 0;
        self.life -= i64::from(!is_asleep);
        self.sleep -= 1;
        self.wake_if(self.sleep < 0);
    }

    fn wake_if(&mut self, is_time: bool) {
        if is_time && self.status() == "snoozed" {
            self.statuses.pop();
        }
    }
}

impl Model {
    /// The reason for the skip, if there is one.
    fn scan(&mut self) -> Option<&'static str> {
        let skip = self.records.last_mut().and_then(|last| {
            let has_moved = last.silenced_at != self.violations;
            last.wake_if(has_moved);
            match last.status() {
                status @ ("suppressed" | "snoozed") => Some(status),
                "dismissed" if !has_moved => Some("dismissed"),
                "acted" if self.day - last.since < 7 => Some("cooldown"),
                status => OPEN.contains(&status).then_some("active"),
            }
        });
        if skip.is_none() {
            self.records.push(Modelled {
                statuses: vec!["pending"],
                life: 14,
                ..Modelled::default()
            });
        }
        skip
    }

    /// Whether it is legal.
    fn apply(&mut self, verb: &str) -> bool {
        let last = self.records.last_mut().unwrap();
        match (verb, last.status()) {
            ("suppress", "suppressed") => {}
            ("suppress", _) => last.statuses.push("suppressed"),
            ("unsuppress", "suppressed") | ("unsnooze", "snoozed") => {
                last.statuses.pop();
                last.wake_if(last.sleep < 0);
            }
            (_, status) if !OPEN.contains(&status) => return false,
            ("deliver", status)
                if status == "pending" || (status == "delivered" && self.day - last.since > 7) =>
            {
                last.set("delivered");
                last.since = self.day;
            }
            ("ack", _) => last.set("acknowledged"),
            ("act" | "dismiss", _) => {
                last.set(if verb == "act" { "acted" } else { "dismissed" });
                last.since = self.day;
                last.silenced_at = self.violations;
            }
            ("snooze", _) => {
                last.statuses.push("snoozed");
                last.sleep = 3;
                last.silenced_at = self.violations;
            }
            _ => return false,
        }
        true
    }
}

fn step() -> impl Strategy<Value = Step> {
    let verbs = [
        "ack",
        "act",
        "dismiss",
        "snooze",
        "snooze",
        "snooze",
        "unsnooze",
        "suppress",
        "unsuppress",
        "unsuppress",
    ];
    prop_oneof![
        5 => prop::sample::select(verbs.to_vec()).prop_map(Step::Verb),
        3 => Just(Step::Scan),
        1 => Just(Step::Brief),
        3 => prop::sample::select(vec![1, 2, 3, 4, 7, 11]).prop_map(Step::Wait),
        2 => Just(Step::Violate),
    ]
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_queue_follows_its_model(steps in prop::collection::vec(step(), 30)) {
        let sandbox = at_odds();
        let mut model = Model::default();
        // Only the contradiction is modelled.
        sandbox.write("policies/triggers.toml", "policy = 'triggers'\nparams = { stale_days = 9999 }");
        let mut ids: Vec<String> = Vec::new();
        for step in [Step::Scan].into_iter().chain(steps) {
            match step {
                Step::Scan => {
                    let report = scan(&sandbox);
                    prop_assert_eq!(report["skipped"][0]["reason"].as_str(), model.scan());
                    ids.extend(report["created"][0]["id"].as_str().map(str::to_owned));
                }
                Step::Verb(verb) => {
                    let ran = sandbox.run(&format!("brain trigger {verb} {}", ids[ids.len() - 1]));
                    prop_assert_eq!(ran.status, Some(i32::from(!model.apply(verb))), "{:?}", ran);
                }
                Step::Brief => prop_assert_eq!(sandbox.json("brain brief")["triggers"][0].is_object(), model.apply("deliver")),
                Step::Wait(days) => {
                    sandbox.wait_days(days);
                    model.day += days;
                    (0..days).for_each(|_| model.records.iter_mut().for_each(Modelled::pass_day));
                }
                Step::Violate => {
                    sandbox.evidence(1, "squash", "violated");
                    model.violations += 1;
                }
            }
            for (verb, is_open) in [("list", true), ("history", false)] {
                let listed = sandbox.json(&format!("brain trigger {verb}"))["triggers"].take();
                let wanted = model.records.iter().rev().map(Modelled::status).filter(|status| OPEN.contains(status) == is_open);
                prop_assert_eq!(column(&listed, "status"), wanted.collect::<Vec<_>>(), "after {:?}", step);
            }
        }
    }
}

#[test]
fn a_dismissal_after_the_cause_was_mended_still_sees_movement() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Be brief' --topic brief").ok();
    sandbox.evidence(1, "brief", "applied");
    sandbox.wait_days(70);
    let id = first_id(&sandbox);
    sandbox.evidence(1, "brief", "applied");
    sandbox.run(&format!("brain trigger dismiss {id}")).ok();
    sandbox.evidence(3, "brief", "violated");
    sandbox.wait_days(70);
    assert_eq!(column(&scan(&sandbox)["created"], "kind"), ["stale_claim"]);
}

#[test]
fn suppressing_an_old_record_silences_the_finding() {
    let sandbox = at_odds();
    let old = first_id(&sandbox);
    sandbox.wait_days(18);
    let new = first_id(&sandbox);
    assert_eq!(sandbox.json(&format!("brain trigger ack {}", &new[..9]))["trigger"]["id"], new);
    sandbox.run(&format!("brain trigger suppress {old}")).ok();
    assert_eq!(sandbox.json("brain trigger list")["triggers"], json!([]));
    sandbox.wait_days(20);
    assert_has(&sandbox.run("brain trigger scan").ok(), "is skipped as suppressed");
    sandbox.run(&format!("brain trigger unsuppress {old}")).ok();
    assert_eq!(column(&scan(&sandbox)["created"], "kind"), ["contradiction"]);
}

#[test]
fn a_finding_whose_cause_has_gone_leaves_the_brief() {
    let sandbox = at_odds();
    let id = first_id(&sandbox);
    sandbox.run("brain reject squash --yes").ok();
    assert_eq!(scan(&sandbox)["lapsed"], json!([id]));
    assert_lacks(&sandbox.run("brain brief").ok(), &id);
}

#[test]
fn one_loose_end_fewer_among_thousands_is_no_movement() {
    let sandbox = Sandbox::new();
    let link = |from| {
        sandbox.write_note(
            "Plan.md",
            (from..2101).map(|number| format!("[[n{number}]]\n")).collect::<String>(),
        )
    };
    link(1000);
    sandbox.run(&format!("brain trigger dismiss {}", first_id(&sandbox))).ok();
    link(1001);
    assert_eq!(column(&scan(&sandbox)["skipped"], "reason"), ["dismissed"]);
    link(999);
    assert_eq!(column(&scan(&sandbox)["created"], "kind"), ["knowledge_gap"]);
}
