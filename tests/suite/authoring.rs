//! `o2b policy`: lint, test, explain, diff and the editing commands.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_lacks, files_under, source};

const FAULTY: &str = r#"policy: learning
params:
  candidate_treshold: 2
  high_min: "0.5"
rules:
  reveiw: []
  review:
    - id: a
      when: >-
        preference.aplied > 3 &&
        "é" != preference.status && preference.applied == "3"
      then: { retire: stale-no-evidense }
    - id: a
      when: "preference.expires_in_days > 3 || lenn(\"x\") > 1 || preference.applied / 2 > 1"
      then: {}
      wy: x
    - { id: b, when: preference.applied + 1, before: stal, then: {}, why: x }
    - { id: outdate, disabled: true }
    - { id: c, when: preference.pinned and true, then: {}, why: x }
  band:
    - { id: low, disabled: true }
    - { id: x, when: confidence.value > 0.5, then: { band: high } }
    - { id: y, when: confidence.value >= 0.7 && confidence.applied > 1, then: { band: high }, why: x }
    - { id: z, when: confidence.applied == 1 && confidence.applied > 1, then: { band: high }, why: x }
  share:
    - { id: all, then: { action: local }, why: x }
    - { id: m, when: 'matches(rule.topic, "(")', then: { action: local }, why: x }
tests:
  - { name: t, decision: band, facts: { confidence: { valu: 1 } }, expect: { rule: hihg } }
"#;

fn problems(sandbox: &Sandbox, path: &str) -> Vec<Value> {
    let report: Value =
        serde_json::from_str(&sandbox.run(&format!("policy lint {path} --format json")).stdout)
            .unwrap();
    report["problems"].as_array().unwrap().clone()
}

fn with_rule(when: &str) -> String {
    format!(
        "policy = 'learning'\n[[rules.review]]\nid = 'mine'\nwhy = 'x'\nthen = {{}}\nwhen = {}\n",
        json!(when)
    )
}

#[test]
fn lint_reports_every_problem_at_its_place_in_one_run() {
    let sandbox = Sandbox::bare();
    sandbox.write_home("faulty.yaml", FAULTY);
    let found = problems(&sandbox, "faulty.yaml");
    let lines = found.iter().map(|it| {
        format!(
            "{}:{} {} {}: {} ({})\n",
            it["line"], it["column"], it["severity"], it["code"], it["message"], it["help"]
        )
    });
    insta::assert_snapshot!(lines.collect::<String>().replace("\\\"", "'").replace('"', ""));

    sandbox.write_home("faulty.yaml", format!("\u{feff}{}", FAULTY.replace('\n', "\r\n")));
    assert_eq!(problems(&sandbox, "faulty.yaml"), found);
}

#[test]
fn lint_exits_by_what_it_found() {
    let sandbox = Sandbox::bare();
    sandbox.write_home("team/warn.toml", with_rule("preference.pinned").replace("why = 'x'\n", ""));
    sandbox.write_home("team/Cargo.toml", "[package]\n");
    sandbox.write_home("team/ci.yml", "jobs: {{ not yaml");
    sandbox.write_home("other/Cargo.toml", "[package]\n");
    sandbox.write_home("slip/mine.toml", "polcy = 'learning'\n");
    assert_has(
        &sandbox.run("policy lint team").ok(),
        "Checked 1 file over the built-in policies: 0 errors, 1 warning.",
    );
    sandbox.run("policy lint team --deny-warnings").fails(1);
    assert_has(&sandbox.run("policy lint slip").fails(1), "does not say which policy");
    for nothing in ["other", "missing.toml", "team other"] {
        assert_has(
            &sandbox.run(&format!("policy lint {nothing} --format json")).fails(1),
            "NO_POLICY_FILES",
        );
    }
    sandbox.run("policy lint --format xml").fails(2);
    assert_has(&sandbox.run("policy lint").ok(), "There are no overrides");
}

#[test]
fn lint_speaks_sarif_and_github() {
    let sandbox = Sandbox::bare();
    sandbox.write_home("my, rules.toml", with_rule("preference.status == \"100%\\n::error::\""));
    let sarif: Value =
        serde_json::from_str(&sandbox.run("policy lint 'my, rules.toml' --format sarif").fails(1))
            .unwrap();
    let run = &sarif["runs"][0];
    let result = &sarif["runs"][0]["results"][0];
    assert!(
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == result["ruleId"])
    );
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([location["artifactLocation"]["uri"], location["region"]["startLine"]]),
        json!(["my%2C%20rules.toml", 6])
    );

    let github = sandbox.run("policy lint 'my, rules.toml' --format github").fails(1);
    assert_has(&github, "::error file=my%2C rules.toml,line=6,col=30,");
    assert_eq!(github.lines().count(), 2, "one annotation and the summary");
}

#[test]
fn two_files_of_one_folder_may_not_disagree() {
    let sandbox = Sandbox::bare();
    for (name, threshold) in [("a", 2), ("b", 4)] {
        sandbox.write_home(
            &format!("team/{name}.toml"),
            format!(
                "{}[params]\ncandidate_threshold = {threshold}\n",
                with_rule("preference.pinned")
            ),
        );
    }
    assert_eq!(
        problems(&sandbox, "team").iter().map(|it| it["code"].clone()).collect::<Vec<_>>(),
        ["duplicate-id", "duplicate-param"]
    );
    sandbox.run("policy lint team/a.toml team/b.toml").ok();
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let sandbox = Sandbox::bare();
    let rules = |count, when: &str| {
        (0..count)
            .map(|id| format!("[[rules.review]]\nid = 'r{id}'\nthen = {{}}\nwhen = '{when}'\n"))
            .collect::<String>()
    };
    let bomb: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)))
        .collect();
    let cases = [
        ("toml", with_rule(&"true && ".repeat(1000)), "longer than 4096 bytes"),
        (
            "toml",
            with_rule(&format!("{}true{}", "(".repeat(1500), ")".repeat(1500))),
            "nested too deeply",
        ),
        ("toml", with_rule(&format!("{}1 > 0", "1+".repeat(2000))), "nested too deeply"),
        ("toml", with_rule(&format!("preference{}", ".a".repeat(2000))), "nested too deeply"),
        ("toml", with_rule("loop {}"), "does not parse"),
        ("toml", with_rule("sleep(100) == ()"), "no function `sleep`"),
        ("toml", with_rule(r#"matches("a", "(\\w{1000}){1000}")"#), "size limit"),
        (
            "toml",
            format!("policy = 'learning'\n{}", rules(201, r#"glob("a", "b")"#)),
            "more than 200 globs",
        ),
        ("toml", format!("policy = 'learning'\n{}", rules(501, "true")), "more than 500 rules"),
        ("toml", format!("policy = 'learning'\n# {}", "x".repeat(300_000)), "larger than 256 KiB"),
        ("toml", format!("policy = 'learning'\nx = {}", "[".repeat(100_000)), "recursion depth"),
        ("yaml", format!("policy: learning\nx: {}", "[".repeat(100_000)), "nested deeper than 64"),
        ("yaml", format!("policy: learning\na0: &a0 x\n{bomb}"), "YAML aliases expand past"),
        (
            "yaml",
            format!("policy: learning\na: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(50)),
            "YAML aliases expand past 512 KiB",
        ),
    ];
    for (extension, text, complaint) in cases {
        sandbox.write_home(&format!("big.{extension}"), text);
        let said = sandbox.run(&format!("policy lint big.{extension}")).fails(1);
        assert_has(&said, complaint);
        assert!(said.len() < 2000, "the file is not echoed: {complaint}");
    }
}

#[test]
fn helpers_do_what_the_reference_says() {
    let sandbox = Sandbox::bare();
    let truths = [
        r#"len("界界") == 2 && [1, 2].len() == 2 && "".is_empty() && !is_empty(params.filler_words)"#,
        r#""Abc".to_lower().starts_with("ab") && ends_with("abc", "bc") && "b" in "abc""#,
        r#"glob("src/a/b.rs", "src/**/*.rs") && !glob("src/a/b.rs", "src/*.rs") && glob(["x", "a.md"], "*.md")"#,
        r#"under("/a/b", "/a") && under(["/a"], "/a") && !under("/ab", "/a")"#,
        r#"matches("Привет A1", "(?i)^П.{5} a[0-9]$") && !matches(["a", "b"], "c")"#,
        r#"has_words("cd x && git -C . push '--force'", "git push --force") && !has_words("git push; rm --force", "push --force")"#,
        "!ratio_exceeds(1, 10, 0.1) && ratio_exceeds(2, 10, 0.1) && !ratio_exceeds(1, 0, 0) && ratio_exceeds(3, 2, 1)",
        r#"preference.scope !in ["a"] && (preference.scope ?? "d") == "d" && 1.0 in [1, 2] && -preference.age_days <= 0"#,
    ];
    for truth in truths {
        sandbox.write_home(
            "true.toml",
            format!(
                "{}[[tests]]\nname = 't'\ndecision = 'review'\nexpect = {{ rule = 'mine' }}\n",
                with_rule(truth)
            ),
        );
        sandbox.run("policy test true.toml").ok();
    }
}

#[test]
fn the_built_in_policies_and_examples_pass_and_reach_every_rule() {
    let sandbox = Sandbox::bare();
    for folder in ["policies", "examples"] {
        sandbox.run(&format!("policy lint '{}' --deny-warnings", source(folder).display())).ok();
        sandbox.run(&format!("policy test '{}' --deny-unreached", source(folder).display())).ok();
    }
}

#[test]
fn tests_fail_on_a_wrong_answer_an_error_or_their_absence() {
    let sandbox = Sandbox::bare();
    let run = |when: &str, test: &str, flags: &str| {
        let test = if test.is_empty() {
            String::new()
        } else {
            format!("[[tests]]\nname = 't'\ndecision = 'review'\n{test}\n")
        };
        sandbox.write_home("mine.toml", format!("{}{test}", with_rule(when)));
        sandbox.run(&format!("policy test mine.toml {flags}"))
    };
    let limit = "preference.violated > params.low_max_applied";
    assert_has(&run(limit, "", "").fails(1), "no tests");
    assert_has(
        &run(limit, "expect = { rule = 'mine' }", "").fails(1),
        "expected rule `mine`, but `unchanged` decided",
    );
    assert_has(
        &run(limit, "expect = { then = { status = 'confirmed' } }", "").fails(1),
        "but `unchanged` gave {}",
    );
    assert_has(
        &run("9223372036854775807 + params.low_max_applied > 0", "expect = { rule = 'mine' }", "")
            .fails(1),
        "the expression failed",
    );

    run(
        limit,
        "params = { low_max_applied = 0 }\nfacts.preference.violated = 1\nexpect.rule = 'mine'",
        "--deny-unreached",
    )
    .ok();
    assert_has(&run(limit, "expect = { then = {} }", "").ok(), "learning.review/mine  mine.toml:2");
    run(limit, "expect = { then = {} }", "--deny-unreached").fails(1);
}

#[test]
fn an_override_does_not_fail_the_built_in_tests() {
    let sandbox = Sandbox::new();
    sandbox.run("policy set learning.candidate_threshold 1").ok();
    assert_eq!(sandbox.json("policy test")["failed"], 0);
}

/// Three confirmed rules that have been idle for 40 days, and a pinned one.
fn idle_vault() -> Sandbox {
    let sandbox = Sandbox::classic();
    for topic in ["one", "two", "three", "pinned"] {
        sandbox.learn(topic, "Some rule");
        sandbox.evidence(1, topic, "applied");
    }
    sandbox.run("brain pin pinned").ok();
    sandbox.wait_days(40);
    sandbox.dream();
    sandbox
}

#[test]
fn explain_shows_a_live_subject_on_one_screen() {
    let sandbox = idle_vault();
    let text = sandbox.run("policy explain learning.review one").ok();
    assert!(
        text.lines().count() <= 24 && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    // Under this name it stands in place of the file in the vault.
    sandbox.write_home("classic.toml", "policy = 'learning'\n\n[[rules.review]]\nid = 'stale'\nwhen = 'preference.idle_days > 30'\nthen.retire = 'stale-no-evidence'\nwhy = 'A month is enough.'\n");
    insta::assert_snapshot!(
        sandbox.run("policy explain learning.review pref-pinned --with classic.toml").ok()
    );

    let promotion = sandbox.json("policy explain learning.promote two");
    assert_eq!(
        json!([promotion["recorded_at"], promotion["rule"]]),
        json!(["2026-03-01T09:00:00Z", "enough-signals"])
    );
    assert_has(
        &sandbox.run("policy explain learning.review").fails(2),
        "asked about pref-one, pref-pinned",
    );
    assert_has(
        &sandbox.run("policy explain learning.reveiw one").fails(2),
        "did you mean `review`?",
    );
}

#[test]
fn explain_takes_facts_in_any_format_without_a_vault() {
    let sandbox = Sandbox::bare();
    let files = [
        ("f.json", r#"{"confidence": {"value": 0.5}}"#),
        ("f.toml", "confidence.value = 0.5"),
        ("f.yaml", "confidence:\n  value: 0.5"),
    ];
    for (name, text) in files {
        sandbox.write_home(name, text);
        let explanation = sandbox.json(&format!("policy explain learning.band --facts {name}"));
        assert_eq!(
            explanation["tried"][1]["read"],
            json!({ "confidence.value": 0.5, "params.high_min": 0.75 })
        );
        assert_eq!(explanation["outcome"], json!({ "band": "medium" }));
    }
    sandbox.write_home("f.yaml", "confidence:\n  valeu: 0.5");
    assert_has(
        &sandbox.run("policy explain learning.band --facts f.yaml").fails(1),
        "f.yaml:2:3: unknown key `valeu`",
    );
}

#[test]
fn diff_foretells_the_next_dream_and_writes_nothing() {
    let sandbox = idle_vault();
    sandbox.feedback(2, "four", "positive", "Nearly a rule");
    let proposal =
        "policy = 'learning'\n[params]\nstale_evidence_days = 30\ncandidate_threshold = 2\n";
    sandbox.write_home("learning.toml", proposal);
    let before = files_under(&sandbox.home);
    insta::assert_snapshot!(sandbox.run("policy diff learning.toml").ok());
    assert_eq!(files_under(&sandbox.home), before);

    // Edited in place, the file is compared with going without it.
    let foretold = sandbox.json("policy diff learning.toml");
    sandbox.write("policies/learning.toml", proposal);
    assert_eq!(
        sandbox.json("policy diff SecondBrain/Brain/policies/learning.toml")["live"],
        foretold["live"]
    );
    assert_has(
        &sandbox.run("policy diff learning.toml").ok(),
        "in place of ~/SecondBrain/Brain/policies/learning.toml, no param or rule would differ",
    );
    sandbox.write_home("learning.toml", "policy = 'learning'\n");
    assert_has(
        &sandbox.run("policy diff learning.toml").ok(),
        "3 preferences would no longer retire",
    );

    let report = sandbox.dream();
    assert_eq!(
        (report["retired"].as_array().unwrap().len(), &report["new_unconfirmed"]),
        (3, &json!(["pref-four"]))
    );
}

#[test]
fn the_record_of_decisions_is_bounded() {
    let sandbox = Sandbox::classic();
    for number in 0..250 {
        let signal = format!(
            "---\nkind: brain-signal\nid: sig-{number}\ncreated_at: 2025-01-01\ntopic: t\nsignal: positive\nagent: a\nprinciple: p\n---\n"
        );
        sandbox.write(&format!("inbox/sig-{number}.md"), signal);
    }
    sandbox.dream();
    sandbox.write_home("keep.toml", "policy = 'learning'\n[params]\nstale_signal_days = 9999\n");
    assert_eq!(
        sandbox.json("policy diff keep.toml")["recorded"]["changes"][0]["summary"],
        "200 signals would no longer be archived, by rule outside-window"
    );
}

#[test]
fn show_gives_each_origin_and_is_itself_a_policy_file() {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "confidence:\n  medium_min: 0.5\n");
    sandbox.write("policies/mine.toml", with_rule("preference.scope == \"x\""));
    sandbox.run("policy set learning.high_min 0.9 --layer machine").ok();
    let shown = sandbox.run("policy show learning").ok();
    let origin = |start: &str| {
        shown
            .lines()
            .find(|line| line.starts_with(start))
            .unwrap()
            .split("# ")
            .nth(1)
            .unwrap()
            .split(':')
            .next()
            .unwrap()
    };
    assert_eq!(
        ["wilson_z", "medium_min", "[[rules.review]]", "high_min = 0.9"].map(origin),
        [
            "built-in/learning.toml",
            "Brain/_brain.yaml",
            "Brain/policies/mine.toml",
            "~/.config/open-second-brain/policies/learning.toml"
        ]
    );
    sandbox.write_home("shown.toml", &shown);
    assert_eq!(sandbox.json("policy diff shown.toml --layer machine")["edits"], json!([]));
    assert_eq!(
        sandbox.json("policy list")["policies"][0]["overrides"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn init_changes_nothing_and_its_comments_are_valid_once_uncommented() {
    for (flag, name) in [("", "policies/learning.toml"), ("--yaml", "policies/learning.yaml")] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("policy init learning {flag}")).ok();
        assert_has(&sandbox.run("policy init learning").fails(1), "override already");
        assert_eq!(
            sandbox.read("policies/learning.schema.json"),
            sandbox.run("policy schema learning").ok()
        );
        sandbox.run("policy lint --deny-warnings").ok();

        let written = sandbox.read(name);
        let (head, body) = written.split_at(written.find("params").unwrap());
        let rows = body
            .lines()
            .filter(|row| !row.trim_start().starts_with("##"))
            .map(|row| format!("{}\n", row.replacen("# ", "", 1)));
        sandbox.write(name, format!("{head}{}", rows.collect::<String>()));
        assert_eq!(sandbox.json("policy diff SecondBrain/Brain/policies")["edits"], json!([]));
        assert_has(&sandbox.run("policy show learning.unasked").ok(), name);
    }
    let bare = Sandbox::bare();
    assert_eq!(bare.json("policy init learning")["layer"], "machine");
}

#[test]
fn set_changes_one_value_and_keeps_every_other_byte() {
    let cases = [
        (
            "toml",
            "policy = 'learning'\n[params]\nhigh_min   = 0.8 # mine\n",
            "policy = 'learning'\n[params]\nhigh_min   = 0.9 # mine\n",
        ),
        (
            "toml",
            "\u{feff}policy = 'learning'\r\n[params] # mine\r\n",
            "\u{feff}policy = 'learning'\r\n[params] # mine\r\nhigh_min = 0.9\r\n",
        ),
        (
            "toml",
            "policy = 'learning'\n[params]\n\n# high_min = 1\n",
            "policy = 'learning'\n[params]\nhigh_min = 0.9\n\n# high_min = 1\n",
        ),
        (
            "toml",
            "policy = 'learning' # mine",
            "policy = 'learning' # mine\n\n[params]\nhigh_min = 0.9\n",
        ),
        (
            "toml",
            "policy = 'learning'\nparams = { wilson_z = 2 }\n",
            "policy = 'learning'\nparams = { wilson_z = 2 , high_min = 0.9 }\n",
        ),
        (
            "toml",
            "policy = 'learning'\nparams.wilson_z = 2\n",
            "policy = 'learning'\nparams.wilson_z = 2\nparams.high_min = 0.9\n",
        ),
        (
            "toml",
            "policy = 'learning'\nparams.high_min = 'broken'\n",
            "policy = 'learning'\nparams.high_min = 0.9\n",
        ),
        (
            "yaml",
            "policy: learning\nparams: # mine\n    wilson_z: 2\n",
            "policy: learning\nparams: # mine\n    wilson_z: 2\n    high_min: 0.9\n",
        ),
        ("yaml", "params:\npolicy: learning\n", "params:\n  high_min: 0.9\npolicy: learning\n"),
        ("yaml", "policy: learning\nparams: {}\n", "policy: learning\nparams:\n  high_min: 0.9\n"),
    ];
    let sandbox = Sandbox::new();
    for (extension, before, after) in cases {
        let name = format!("policies/learning.{extension}");
        sandbox.write(&name, before);
        sandbox.run("policy set learning.high_min 0.9").ok();
        assert_eq!(sandbox.read(&name), after);
        fs::remove_file(sandbox.path(&name)).unwrap();
    }
}

#[test]
fn set_refuses_a_bad_value_and_edits_the_layer_that_counts() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run("policy set learning.high_min 2").fails(1), "use at most 1");
    assert_has(
        &sandbox.run("policy set learning.candidate_threshold many").fails(1),
        "must be a whole number",
    );
    assert_has(&sandbox.run("policy set learning.hihg_min 1").fails(2), "did you mean `high_min`?");
    assert_eq!(sandbox.files().keys().filter(|name| name.starts_with("policies")).count(), 0);

    assert_eq!(
        sandbox.json("policy set learning.filler_words 'a, the'")["value"],
        json!(["a", "the"])
    );
    sandbox.run("policy set learning.candidate_threshold 5 --layer machine").ok();
    assert_has(
        &sandbox.run("policy set learning.candidate_threshold 7 --layer vault").stderr,
        "has no effect here",
    );
    assert_lacks(&sandbox.run("policy set learning.candidate_threshold 1").ok(), "SecondBrain");
    assert_eq!(sandbox.feedback(1, "tabs", "positive", "Use tabs")["signals_needed"], 0);
}

#[test]
fn the_worked_example_in_the_docs_is_true() {
    let page = fs::read_to_string(source("docs/policies.md")).unwrap();
    let blocks = |language: &str| {
        page.split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
            .collect::<Vec<_>>()
    };
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.evidence(2, "tabs", "violated");
    sandbox.write_home("short-trials.toml", blocks("toml")[0]);
    for session in blocks("console").concat().split("$ o2b ").skip(1) {
        let (command, shown) = session.split_once('\n').unwrap();
        let printed = sandbox.run(command).ok();
        shown.split("…\n").for_each(|part| assert_has(&printed, part));
    }
}

#[test]
fn diff_puts_a_file_where_it_would_really_go() {
    let sandbox = idle_vault();
    let threshold = |days| format!("policy = 'learning'\n[params]\nstale_evidence_days = {days}\n");
    sandbox.write_home("learning.toml", threshold(30));
    sandbox.write_home(".config/open-second-brain/policies/learning.toml", threshold(400));
    assert_eq!(
        sandbox.json("policy diff learning.toml")["edits"],
        json!([]),
        "the machine's layer wins"
    );
    assert_eq!(
        sandbox.json("policy diff learning.toml --layer machine")["edits"],
        json!(["learning.stale_evidence_days: 400 → 30"])
    );

    sandbox.write_home(
        ".config/open-second-brain/policies/learning.toml",
        "policy = 'learning'\ntypo = 1\n",
    );
    assert_has(
        &sandbox.run("policy diff learning.toml --layer machine").ok(),
        "3 preferences would retire",
    );
}

#[test]
fn diff_shows_a_leak_between_projects_and_says_what_it_cannot_weigh() {
    let sandbox = Sandbox::new();
    for name in ["ferry", "blog"] {
        let project = sandbox.repository(name, None);
        sandbox
            .run_in(&project, &format!("brain teach 'Work on {name}' --topic work --project"))
            .ok();
        assert_has(
            &sandbox.run_in(&project, "policy explain learning.inject work").ok(),
            "Decided by pinned",
        );
    }
    sandbox.write_home("leak.toml", "policy = 'learning'\nparams.inject_budget_chars = 600\n[[rules.inject]]\nid = 'other-project'\ndisabled = true\n");
    let text = sandbox.run("policy diff leak.toml").ok();
    assert_has(&text, "2 preferences would be shown to agents at rank 1 rather than be hidden");
    assert_has(&text, "No rule reads inject_budget_chars");
    assert_has(
        &sandbox.run("policy explain learning.inject work").fails(2),
        "more than one preference",
    );
}

#[test]
fn lint_and_production_agree_on_what_a_folder_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("policies/mkdocs.yml", "site_name: Our policies\n");
    sandbox.write("policies/whole.toml", "policy = 'learning'\nparams.candidate_threshold = 2.0\n");
    sandbox.dream();
    sandbox.write_home("team/good.toml", "policy = 'learning'\n");
    sandbox.write_home("team/nameless.toml", "[params]\ncandidate_threshold = 2\n");
    assert_has(&sandbox.run("policy lint team").fails(1), "does not say which policy");
}

#[test]
fn lint_finds_the_column_behind_escapes_and_knows_common_slips() {
    let sandbox = Sandbox::bare();
    let first = |name: &str, text: &str| {
        sandbox.write_home(name, text);
        problems(&sandbox, name).remove(0)
    };
    let escaped =
        with_rule("X").replace('X', r#"preference.topic == \"\u00e9\" &&\tpreference.typo"#);
    assert_eq!(
        first("a.toml", &escaped)["column"],
        escaped.lines().last().unwrap().find("typo").unwrap() + 1
    );
    let either =
        with_rule(r#"preference.status != "confirmed" || preference.status != "quarantine""#);
    assert_has(first("b.toml", &either)["message"].as_str().unwrap(), "always matches");
    let negated = "policy: learning\nrules:\n  review:\n    - id: a\n      when: !preference.pinned && true\n";
    assert_has(first("c.yaml", negated)["message"].as_str().unwrap(), "must be in quotes");
}

#[test]
fn set_takes_the_place_of_the_templates_comment() {
    let sandbox = Sandbox::new();
    sandbox.run("policy set learning.candidate_threshold 2").ok();
    let file = sandbox.read("policies/learning.toml");
    let rows = file.lines().filter(|row| row.contains("candidate_threshold = "));
    assert_eq!(rows.collect::<Vec<_>>(), ["candidate_threshold = 2"]);
}
