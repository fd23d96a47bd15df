//! The operator's first day: the demo, setting up, teaching and overruling.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, files_under, slashed};

#[test]
fn the_demo_fits_a_screen_and_stays_in_its_folder() {
    let sandbox = Sandbox::bare();
    let story = sandbox.run("demo").ok();

    let touched = files_under(&sandbox.home);
    let folder = touched.keys().next().unwrap().split('/').next().unwrap();
    assert!(folder.starts_with("o2b-demo-") && touched.keys().all(|name| name.starts_with(folder)));
    let story = story.replace(&slashed(sandbox.home.join(folder)), "<folder>");
    assert!(
        story.lines().map(|line| line.chars().count().div_ceil(80).max(1)).sum::<usize>() <= 24,
        "{story}"
    );
    insta::assert_snapshot!(
        regex::Regex::new("(pnpm-|bun-|ferry@)[0-9a-f]+").unwrap().replace_all(&story, "${1}<id>")
    );
}

#[test]
fn init_keeps_what_is_there_and_can_be_repeated() {
    let sandbox = Sandbox::bare();
    assert_has(&sandbox.run("brain list").fails(1), "run `o2b setup`");
    let config = ".config/open-second-brain/config.yaml";
    sandbox.write_home(config, "# mine\r\ntimezone: Europe/Oslo  # home\r\nagent_name: old");
    sandbox.write_home("My Notes/idea.md", "An idea");
    sandbox.run("init --vault 'My Notes' --agent-name desk").ok();
    let expected = format!(
        "# mine\r\ntimezone: Europe/Oslo  # home\r\nagent_name: \"desk\"\r\nvault: \"{}/My Notes\"\r\n",
        slashed(&sandbox.home)
    );
    assert_eq!(fs::read_to_string(sandbox.home.join(config)).unwrap(), expected);

    let before = files_under(&sandbox.home);
    assert_eq!(sandbox.json("init")["created"], json!([]));
    assert_eq!(files_under(&sandbox.home), before);
    assert_eq!(sandbox.json("brain note hello")["agent"], "desk");
}

#[test]
fn a_forced_init_can_be_rolled_back() {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "# my settings\n");
    assert_eq!(sandbox.json("brain init --force")["overwritten"], json!(["Brain/_brain.yaml"]));
    sandbox.run("brain rollback").ok();
    assert_eq!(sandbox.read("_brain.yaml"), "# my settings\n");
}

#[test]
fn the_vault_is_found_by_flag_environment_pointer_profile_and_config() {
    let sandbox = Sandbox::new();
    let found = |arguments: &str, environment: &str| {
        let mut command = sandbox.command(&format!("brain status --json {arguments}"));
        let vault = Output::of(command.env("VAULT_DIR", environment), b"").json()["vault"].take();
        vault.as_str().unwrap().rsplit(std::path::is_separator).next().unwrap().to_owned()
    };
    for name in ["flag", "environment", "pointer", "profile"] {
        sandbox.run(&format!("brain init --vault {name}")).ok();
    }
    assert_eq!(found("", ""), "SecondBrain");
    sandbox.write_home(
        ".config/open-second-brain/profiles.json",
        r#"{"active":"work","profiles":{"work":{"vault":"~/profile"}}}"#,
    );
    assert_eq!(found("", ""), "profile");
    sandbox.write_home(".o2b-vault.json", r#"{"vault":"pointer"}"#);
    assert_eq!(found("", ""), "pointer");
    assert_eq!(found("", "~/environment"), "environment");
    assert_eq!(found("--vault flag", "~/environment"), "flag");
}

#[test]
fn a_global_option_counts_before_between_and_after_the_verbs() {
    let sandbox = Sandbox::new();
    for option in ["--vault nowhere", "--vault=nowhere"] {
        for line in ["# brain trigger list", "brain # trigger list", "brain trigger list #"] {
            let line = line.replace('#', &format!("{option} --json"));
            let reply: Value = serde_json::from_str(&sandbox.run(&line).fails(1)).unwrap();
            assert_has(&reply.to_string(), "nowhere has no Brain folder");
        }
    }
    assert_has(&sandbox.run("brain trigger list --help").ok(), "--as-agent");
}

#[test]
fn a_taught_rule_holds_at_once_and_for_good() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    let blog = sandbox.repository("blog", None);
    sandbox.run_in(&ferry, "brain teach 'Keep each commit to one change'").ok();
    sandbox.run_in(&ferry, "brain teach 'Keep each commit to one hundred lines'").ok();
    sandbox.run_in(&ferry, "brain teach 'keep each commit to one change.'").ok();
    sandbox.run("brain teach 'Use pnpm' --project ferry").ok();
    sandbox.wait_days(1000);
    sandbox.dream();

    let rules = |project| sandbox.context(project).matches("(pinned)").count();
    assert_eq!((rules(&ferry), rules(&blog)), (3, 2));
    assert_has(&sandbox.read("active.md"), "one hundred lines");
    assert_has(&sandbox.run("brain why use-pnpm").ok(), "learning.remember/taught");
}

#[test]
fn a_rejected_topic_stays_out_until_the_operator_teaches_it() {
    let sandbox = Sandbox::classic();
    sandbox.learn("emoji", "Start headings with an emoji");
    sandbox.run("brain pin emoji").ok();
    assert_has(&sandbox.run("brain reject emoji").fails(1), "o2b brain reject pref-emoji --yes");
    sandbox.run("brain reject --id pref-emoji --reason 'Not our style' --yes").ok();
    assert_lacks(&sandbox.context(&sandbox.home), "emoji");

    assert_has(
        sandbox.feedback(3, "emoji", "positive", "Emoji again")["next"].as_str().unwrap(),
        "It will not count",
    );
    let report = sandbox.dream();
    assert_eq!(
        (&report["new_unconfirmed"], report["suppressed"].as_array().unwrap().len()),
        (&json!([]), 3)
    );
    sandbox.run("brain teach 'One emoji is fine' --topic emoji").ok();
    assert_has(&sandbox.context(&sandbox.home), "One emoji is fine");
}

#[test]
fn queries_have_the_shapes_of_the_typescript_o2b() {
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    sandbox.wait_days(1);
    sandbox.evidence(1, "tabs", "applied");
    let since = sandbox.json("brain query --since 2026-03-02");
    assert_eq!(
        json!([since[0]["timestamp"], since[0]["eventType"], since[1]]),
        json!(["2026-03-02T09:00:00Z", "apply-evidence", null])
    );
    let events = |line| sandbox.json(line)["all_log_events"].as_array().unwrap().len();
    assert_eq!(
        (events("brain query --topic Tabs"), events("brain query --topic tabs --at 2026-03-02")),
        (6, 5)
    );
}

#[test]
fn with_json_an_error_is_one_value_with_a_code() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    let error = |line: &str, status| {
        serde_json::from_str::<Value>(&sandbox.run(line).fails(status)).unwrap()
    };
    let missing = json!({ "ok": false, "code": "NOT_FOUND", "error": "there is no rule `tabz`", "help": "did you mean `pref-tabs`?" });
    assert_eq!(error("brain why tabz --json", 2), missing);
    assert_eq!(error("brain feedback --json", 2)["code"], "USAGE");
    assert_eq!(error("brain note ' ' --json", 1)["code"], "INVALID_INPUT");
}
