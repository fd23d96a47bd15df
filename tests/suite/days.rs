//! Days are the user's, and stored instants are in UTC.

use serde_json::json;

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column};

fn in_zone(zone: &str) -> Sandbox {
    let sandbox = Sandbox::bare();
    sandbox.run(&format!("init --timezone {zone}")).ok();
    sandbox
}

fn run_at(sandbox: &Sandbox, now: &str, line: &str, zone: Option<&str>) -> String {
    let mut command = sandbox.program(env!("CARGO_BIN_EXE_o2b"));
    command.args(line.split(' ')).args(["--now", now]).envs(zone.map(|zone| ("TZ", zone)));
    Output::of(&mut command, b"").ok()
}

#[test]
fn a_brief_and_a_bare_date_go_by_the_configured_zone_or_else_the_systems() {
    for (sandbox, system) in
        [(in_zone("Asia/Tokyo"), "America/Lima"), (Sandbox::new(), "Asia/Tokyo")]
    {
        let run = |line| run_at(&sandbox, "2026-07-01T23:00:00Z", line, Some(system));
        run("brain note sunrise");
        assert_has(&sandbox.read("log/2026-07-01.desk.jsonl"), "2026-07-01T23:00:00Z");
        assert_has(&run("brain brief daily"), "Daily brief, 2026-07-02");
        for line in [
            "brain brief daily --date 2026-07-02",
            "brain query --since 2026-07-02",
            "brain brief digest --since 2026-07-02T08:00 --until 2026-07-02",
        ] {
            assert_has(&run(line), "sunrise");
        }
        for line in [
            "brain brief daily --date 2026-07-01",
            "brain brief weekly --week-end 2026-07-01",
            "brain brief digest --until 2026-07-01",
        ] {
            assert_lacks(&run(line), "sunrise");
        }
    }
    assert_has(&Sandbox::bare().run("init --timezone Mars/Olympus").fails(1), "not a time zone");
}

#[test]
fn a_day_on_which_the_clocks_change_has_its_own_length() {
    let sandbox = in_zone("Europe/Berlin");
    let window = &sandbox.json("brain brief daily --date 2026-03-29")["window"];
    assert_eq!(
        *window,
        json!({ "since": "2026-03-28T23:00:00Z", "until": "2026-03-29T21:59:59Z" })
    );
}

#[test]
fn a_note_that_is_dated_by_a_day_stays_on_it() {
    for zone in ["Pacific/Auckland", "America/Los_Angeles"] {
        let sandbox = in_zone(zone);
        sandbox.write_note("2026-07-02.md", "rain");
        sandbox.write_note("Late.md", "---\ndate: 2026-07-02T23:30\n---\nrain");
        sandbox.write_note("Early.md", "---\ndate: 2026-07-03\n---\nrain");
        let found = sandbox.json("search rain --since 2026-07-02 --until 2026-07-02");
        let mut paths = column(&found["results"], "path");
        paths.sort_by_key(ToString::to_string);
        assert_eq!(paths, ["2026-07-02.md", "Late.md"]);
    }
}

#[test]
fn a_rule_expires_and_a_days_log_ends_at_the_users_midnight() {
    // The sandbox's 09:00 UTC on 1 March is 23:00 on 28 February there.
    let sandbox = in_zone("Pacific/Honolulu");
    sandbox.run("brain teach 'Use tabs' --topic tabs").ok();
    sandbox.edit("preferences/pref-tabs.md", "topic:", "expiration_date: 2026-02-28\ntopic:");
    assert_has(&sandbox.context(&sandbox.home), "Use tabs");
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_has(&agent.read("osb://log/2026-02-28"), "tabs");
    assert_lacks(&agent.read("osb://log/2026-03-01"), "tabs");
    sandbox.wait_days(1);
    assert_lacks(&sandbox.context(&sandbox.home), "Use tabs");
}

#[test]
fn a_search_finds_a_logged_note_on_the_users_day() {
    let sandbox = Sandbox::bare();
    sandbox.run("init --timezone Pacific/Honolulu").ok();
    sandbox.run("brain note Walrus").ok();
    let found = |day: &str| {
        sandbox.json(&format!("search walrus --since {day} --until {day}"))["results"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(["2026-02-28", "2026-03-01"].map(found), [1, 0]);
}
