//! What a search reaches beyond the words of notes: dates, sessions and hand-offs, and changes under a running server.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::capturing::stop;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column};
use crate::search::{found, vault};
use crate::sessions::{claude_row, import};

/// Today is Sunday, 2026-03-01.
#[test]
fn a_date_in_a_query_puts_the_notes_of_that_time_first() {
    let days = [
        "2024-05-20",
        "2025-05-07",
        "2025-08-03",
        "2026-01-15",
        "2026-02-10",
        "2026-02-17",
        "2026-02-28",
    ];
    let sandbox = Sandbox::new();
    for (number, day) in days.iter().enumerate() {
        sandbox.write_note(
            &format!("{number}.md"),
            format!("---\ndate: {day}\n---\nWe talked about the budget."),
        );
    }
    sandbox.write_note(
        "Decoy.md",
        "---\ndate: 2020-01-01\n---\nThe budget may be what it was last week, or yesterday.",
    );
    let cases = [
        ("budget in May", 1),
        ("budget May 2024", 0),
        ("budget in 2024", 0),
        ("budget on the 3rd of August", 2),
        ("budget, Aug 3, 2025?", 2),
        ("budget the week before 2025-08-05", 2),
        ("budget in the last week of August", 2),
        ("budget 2026-01", 3),
        ("budget two weeks ago", 4),
        ("budget last week", 5),
        ("last week", 5),
        ("yesterday's budget", 6),
        ("budget on Saturday", 6),
        ("budget in the past 3 days", 6),
        ("budget since February 20", 6),
        ("budget in the last week", 6),
        ("budget in May last year", 1),
        ("budget from June 2025 to September 2025", 2),
        ("budget after 2026-02-17", 6),
        ("budget this January", 3),
    ];
    for (query, number) in cases {
        assert_eq!(found(&sandbox, query, "")[0], format!("{number}.md"), "{query}");
    }
    assert_eq!(found(&sandbox, "budget in May", "").len(), 8);
    assert_has(&sandbox.run("search budget in May --explain").ok(), "date: ");
    let stretches = [
        ("in May 2025 and January 2026", vec!["1.md", "3.md"]),
        ("between May 2025 and January 2026", vec!["1.md", "2.md", "3.md"]),
        ("after May 2025 and before January 2026", vec!["2.md"]),
        ("from May 2025 until January 2026", vec!["1.md", "2.md", "3.md"]),
        ("until August", vec!["0.md", "1.md", "2.md", "Decoy.md"]),
    ];
    for (dates, expected) in stretches {
        let found = sandbox.json(&format!("search budget {dates} --explain"));
        let results = found["results"].as_array().unwrap().iter();
        let lifted = results.filter(|hit| hit["reasons"].to_string().contains("date: "));
        let mut lifted: Vec<_> = lifted.map(|hit| hit["path"].as_str().unwrap()).collect();
        lifted.sort_unstable();
        assert_eq!(lifted, expected, "{dates}");
    }
    for query in ["budget may be", "budget \"last week\""] {
        assert_eq!(found(&sandbox, query, "")[0], "Decoy.md", "{query}");
    }
}

#[test]
fn a_date_is_the_users_day_and_a_name_may_give_it() {
    let sandbox = vault(&[
        ("Early.md", "---\ndate: 2026-02-27T20:00:00Z\n---\nA ferry."),
        ("Late.md", "---\ndate: 2026-02-28T20:00:00Z\n---\nA ferry."),
        ("Plan for May.md", "---\ndate: 2025-03-01\n---\nSail."),
        ("Plan for June.md", "---\ndate: 2025-05-09\n---\nSail."),
    ]);
    assert_eq!(found(&sandbox, "ferry yesterday", "")[0], "Late.md");
    assert_eq!(found(&sandbox, "the plan in May", "")[0], "Plan for May.md");
    sandbox.write_note("2026-01-05.md", "Sail.");
    assert_has(found(&sandbox, "before 2026", "")[0].as_str().unwrap(), "Plan for");
    sandbox.run("init --timezone Asia/Tokyo").ok();
    assert_eq!(found(&sandbox, "ferry yesterday", "")[0], "Early.md");
}

#[test]
fn sessions_and_hand_offs_are_found_in_their_project_below_notes() {
    let sandbox = vault(&[("Tides.md", "The zephyr is one of many words in this note.")]);
    let [ferry, tram] = ["ferry", "tram"].map(|name| sandbox.repository(name, None));
    let said = "Zephyr, zephyr <private>hush</private>\nAlways dock\nstern first";
    import(&sandbox, &[claude_row(&ferry, 1, "user", json!(said))]);
    stop(&sandbox, &ferry, "s2", "The zephyr is half done.");

    let mut agent = Agent::new(&sandbox, &ferry);
    let results = agent.call("brain_search", json!({ "query": "zephyr" }))["results"].take();
    assert_eq!(column(&results, "kind"), ["note", "session", "hand_off"]);
    assert_lacks(&results.to_string(), "hush");
    assert_has(
        &agent.call("brain_session_expand", json!({ "id": results[1]["session_id"] })).to_string(),
        "Zephyr",
    );
    for (hit, words) in [(&results[1], "stern first"), (&results[2], "half done")] {
        for key in ["path", "chunk_id"] {
            assert_has(
                &agent.call("brain_search_expand", json!({ key: hit[key] })).to_string(),
                words,
            );
        }
    }
    let quoted = agent.call("brain_search", json!({ "query": "zephyr \"half done\"" }));
    assert_eq!((&quoted["total"], &quoted["warnings"]), (&json!(1), &json!([])));
    assert_eq!(sandbox.run_in(&ferry, "search zephyr --json").json()["total"], 3);
    assert_eq!(sandbox.run_in(&tram, "search zephyr --json").json()["total"], 1);
    let mut other = Agent::new(&sandbox, &tram);
    assert_eq!(other.call("brain_search", json!({ "query": "zephyr" }))["total"], 1);
    other.refusal("brain_search_expand", json!({ "path": results[1]["path"] }));

    sandbox.run("brain teach 'Always dock stern first' --topic docking").ok();
    sandbox.edit("preferences/pref-docking.md", "topic:", "visibility: private\ntopic:");
    assert_eq!(agent.call("brain_search", json!({ "query": "stern" }))["total"], 0);
}

#[test]
fn a_form_of_secret_that_is_added_later_is_masked_in_a_hand_off() {
    let sandbox = vault(&[]);
    let ferry = sandbox.repository("ferry", None);
    stop(&sandbox, &ferry, "s1", "The door opens to ZK-4471.");
    assert_has(&sandbox.run_in(&ferry, "search door").ok(), "ZK-4471");

    let own = "policy = 'secrets'\ntables.patterns.badge.regex = 'ZK-[0-9]{4}'";
    sandbox.write_home(".config/open-second-brain/policies/own.toml", own);
    assert_has(&sandbox.run_in(&ferry, "search door").ok(), "opens to [REDACTED].");
    let context = Agent::new(&sandbox, &ferry).call("brain_context", json!({}));
    assert_eq!(context["hand_offs"][0]["agent_last_answered"], "The door opens to [REDACTED].");
}

#[test]
fn every_turn_of_a_long_and_growing_session_is_found_once() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    let turn = |number: u32| {
        let filler = "and so on ".repeat(number as usize * 137 % 1500);
        claude_row(&ferry, number, "user", json!(format!("{filler} landmark{number}")))
    };
    let rows: Vec<_> = (0..24).map(turn).collect();
    let mut agent = Agent::new(&sandbox, &ferry);
    for length in [10, 24] {
        import(&sandbox, &rows[..length]);
        for number in 0..length {
            let found = agent.call("brain_search", json!({ "query": format!("landmark{number}") }));
            assert_eq!(found["total"], 1, "{number}");
            assert_has(
                found["results"][0]["content"].as_str().unwrap(),
                &format!("landmark{number}"),
            );
        }
    }
    let found = agent.call("brain_search", json!({ "query": "landmark1 landmark20" }));
    assert_eq!(
        (column(&found["results"], "session_id"), &found["total"]),
        (vec![json!("s1")], &json!(1))
    );
}

#[test]
fn a_running_server_sees_every_kind_of_change_at_once() {
    let sandbox = vault(&[("Old/a.md", "kelp"), ("b.md", "moss")]);
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let mut assert_found = |expected: &[&str]| {
        // A file that was only just written is looked at in any case, so the later calls are the ones that trust the watch.
        for _ in 0..3 {
            let mut paths =
                column(&agent.call("brain_search", json!({ "query": "kelp" }))["results"], "path");
            paths.sort_by_key(Value::to_string);
            assert_eq!(paths, expected);
            std::thread::sleep(std::time::Duration::from_millis(25));
        }
    };
    assert_found(&["Old/a.md"]);
    sandbox.write_note("b.md", "kelp");
    assert_found(&["Old/a.md", "b.md"]);
    fs::rename(sandbox.vault.join("Old"), sandbox.vault.join("New")).unwrap();
    assert_found(&["New/a.md", "b.md"]);
    sandbox.write_note("New/Deep/c.md", "moss");
    assert_found(&["New/a.md", "b.md"]);
    sandbox.write_note("New/Deep/c.md", "kelp");
    sandbox.write_note(".obsidian/app.json", "{}");
    assert_found(&["New/Deep/c.md", "New/a.md", "b.md"]);
    sandbox.write_note(".obsidian/app.json", r#"{ "userIgnoreFilters": ["New/"] }"#);
    assert_found(&["b.md"]);
    fs::remove_dir_all(sandbox.home.join(".cache")).unwrap();
    assert_found(&["b.md"]);
    fs::remove_file(sandbox.vault.join("b.md")).unwrap();
    assert_found(&[]);
}

#[test]
fn everyday_words_do_not_bring_a_note_to_a_prompt() {
    let sandbox = vault(&[
        (
            "Monday.md",
            "Had to fix the build, run the tests again and update every file with an error.",
        ),
        ("Signing.md", "The provisioning profile for TestFlight expires each spring."),
    ]);
    sandbox.run("policy set hosts.recall_inject true").ok();
    sandbox.run("policy set hosts.recall_milliseconds 9000").ok();
    let shown = |prompt: &str| {
        let payload = json!({ "prompt": prompt, "cwd": sandbox.project() }).to_string();
        Output::of(&mut sandbox.command("hook recall-inject"), payload.as_bytes()).ok()
    };
    assert_eq!(shown("Fix the build error and run the tests"), "");
    assert_eq!(shown("Add a profile page for the spring campaign, with avatars"), "");
    let reply = shown("Fix the TestFlight build, it has no provisioning profile");
    assert_has(&reply, "Signing.md");
    assert_lacks(&reply, "Monday.md");
}
