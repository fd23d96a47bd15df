//! Every paged tool, walked while records are added.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, seeded};
use crate::sessions::{claude_row, import};

pub struct Walk {
    pub tool: &'static str,
    arguments: &'static str,
    list: &'static str,
    /// The keys that tell one row from another.
    identity: &'static [&'static str],
    /// Makes the product add a row. The number decides where it sorts.
    produce: fn(&Sandbox, &mut Agent, u32),
}

fn note(_: &Sandbox, agent: &mut Agent, n: u32) {
    agent.call(
        "brain_create_note",
        json!({ "path": format!("n{n}.md"), "content": format!("Ferry [[gone {n}]]") }),
    );
}

fn log_line(_: &Sandbox, agent: &mut Agent, n: u32) {
    agent.call("brain_note", json!({ "text": format!("line {n}") }));
}

fn signal(_: &Sandbox, agent: &mut Agent, n: u32) {
    agent.feedback(1, &format!("topic-{n}"), "positive", "A rule");
}

fn turn(sandbox: &Sandbox, _: &mut Agent, n: u32) {
    let text = format!("{} {n}", "ferry ".repeat(n as usize % 3 + 1));
    import(sandbox, &[claude_row(&sandbox.project(), n % 60, "user", json!(text))]);
}

const fn walk(
    tool: &'static str,
    arguments: &'static str,
    (list, identity): (&'static str, &'static [&'static str]),
    produce: fn(&Sandbox, &mut Agent, u32),
) -> Walk {
    Walk { tool, arguments, list, identity, produce }
}

pub const WALKS: [Walk; 17] = [
    walk(
        "brain_search_expand",
        r#"{"path":"Long"}"#,
        ("raw_content", &["/content"]),
        |sandbox, _, n| {
            let old = std::fs::read_to_string(sandbox.vault.join("Long.md")).unwrap_or_default();
            let new = format!("# Part {n}\n\nText.\n\n");
            sandbox
                .write_note("Long.md", if n % 2 == 0 { [new, old] } else { [old, new] }.concat());
        },
    ),
    walk(
        "brain_unlinked_mentions",
        r#"{"id":"Ferry"}"#,
        ("mentions", &["/path", "/context"]),
        |sandbox, _, n| {
            let name = format!("{}.md", n % 2);
            let old = std::fs::read_to_string(sandbox.vault.join(&name)).unwrap_or_default();
            sandbox.write_note(&name, format!("The ferry {n}\n\n{old}"));
        },
    ),
    walk("second_brain_query", "{}", ("pages", &["/path"]), note),
    walk("brain_writes", "{}", ("writes", &["/id"]), note),
    walk(
        "brain_write_session",
        r#"{"op":"list"}"#,
        ("sessions", &["/session_id"]),
        |_, agent, n| {
            agent.call("brain_write_session", json!({ "op": "open", "target": format!("{n}.md") }));
        },
    ),
    walk("brain_scaffold_stub", r#"{"action":"list"}"#, ("targets", &["/target"]), note),
    walk("brain_analytics", r#"{"view":"timeline"}"#, ("events", &["/body/text"]), log_line),
    walk("brain_query", r#"{"since":"2026-01-01"}"#, ("events", &["/body/text"]), log_line),
    walk("brain_event_trace", "{}", ("events", &["/event/body/text"]), log_line),
    walk("brain_agent_query", "{}", ("contributions", &["/id"]), signal),
    walk("brain_agent_diff", "{}", ("contributions", &["/id"]), signal),
    walk(
        "brain_decision",
        r#"{"action":"history"}"#,
        ("receipts", &["/subject"]),
        |_, agent, n| {
            agent.call(
                "brain_decision",
                json!({ "action": "record", "title": format!("Choice {n}"), "chosen": "This" }),
            );
        },
    ),
    walk("brain_session_grep", r#"{"query":"ferry"}"#, ("hits", &["/id"]), turn),
    walk("brain_session_expand", r#"{"id":"s1"}"#, ("raw_content", &["/id"]), turn),
    walk(
        "brain_context_receipts",
        r#"{"operation":"list"}"#,
        ("receipts", &["/id"]),
        |_, agent, _| {
            agent.call("brain_context", json!({}));
        },
    ),
    walk(
        "brain_generation_reports",
        r#"{"action":"list"}"#,
        ("reports", &["/id"]),
        |_, agent, _| {
            let report = json!({ "action": "record", "handoff_kind": "context_pack", "ref": "r", "prompt": "p" });
            agent.call("brain_generation_reports", report);
        },
    ),
    walk(
        "brain_maintenance",
        r#"{"operation":"status"}"#,
        ("journal", &["/holder", "/task"]),
        |_, agent, n| {
            agent.call(
                "brain_maintenance",
                json!({ "operation": "run", "agent": format!("agent-{n}") }),
            );
        },
    ),
];

impl Walk {
    fn arguments(&self, size: usize, cursor: &Value) -> Value {
        let mut arguments: Value = serde_json::from_str(self.arguments).unwrap();
        arguments[if self.list == "raw_content" { "raw_limit" } else { "limit" }] = size.into();
        arguments["cursor"] = cursor.clone();
        arguments
    }

    #[track_caller]
    fn page(&self, agent: &mut Agent, size: usize, cursor: &Value) -> (Vec<String>, Value) {
        let reply = agent.call(self.tool, self.arguments(size, cursor));
        let rows = reply[self.list].as_array().unwrap().iter();
        let named = rows.map(|row| {
            self.identity.iter().map(|key| row.pointer(key).unwrap().to_string()).collect()
        });
        (named.collect(), reply.get("next_cursor").expect("it is always there").clone())
    }
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn no_row_is_skipped_or_repeated(
        numbers in Just((0..40_u32).collect::<Vec<_>>()).prop_shuffle(),
        sizes in prop::collection::vec(1..4_usize, 40),
    ) {
        for walk in &WALKS {
            let sandbox = Sandbox::new();
            let mut agent = Agent::new(&sandbox, &sandbox.project());
            let (first, later) = numbers.split_at(6);
            first.iter().for_each(|&n| (walk.produce)(&sandbox, &mut agent, n));
            let (whole, end) = walk.page(&mut agent, 500, &Value::Null);
            prop_assert!(whole.len() >= first.len() && end.is_null(), "{}: {whole:?}", walk.tool);

            let mut walked = Vec::new();
            let mut cursor = Value::Null;
            for (step, &size) in sizes.iter().enumerate() {
                let (rows, next) = walk.page(&mut agent, size, &cursor);
                prop_assert!(rows.len() == size || next.is_null(), "{}", walk.tool);
                walked.extend(rows);
                cursor = next;
                if cursor.is_null() {
                    break;
                } else if step < 4 {
                    (walk.produce)(&sandbox, &mut agent, later[step]);
                }
            }
            if walk.tool != "brain_session_grep" {
                walked.retain(|row| whole.contains(row));
            }
            prop_assert_eq!((walked, cursor), (whole, Value::Null), "{}", walk.tool);
        }
    }
}

#[test]
fn a_cursor_is_good_for_its_own_query_alone() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    (0..2).for_each(|n| note(&sandbox, &mut agent, n));
    let foreign =
        agent.call("second_brain_query", json!({ "pattern": "n", "limit": 1 }))["next_cursor"]
            .take();
    for walk in &WALKS {
        for (cursor, complaint) in
            [(&foreign, "belongs to another query"), (&json!("bzo0MA"), "is malformed")]
        {
            let error = agent.try_call(walk.tool, walk.arguments(1, cursor))["error"].take();
            assert_eq!(error["code"], -32602, "{}", walk.tool);
            assert_has(error["message"].as_str().unwrap(), complaint);
        }
        assert_has(&agent.refusal(walk.tool, walk.arguments(501, &Value::Null)), "from 1 to 500");
    }
}

#[test]
fn a_scanning_walk_stops_one_row_past_its_page() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    for n in 0..5 {
        note(&sandbox, &mut agent, n);
        log_line(&sandbox, &mut agent, n);
    }
    assert_eq!(agent.call("brain_event_trace", json!({ "limit": 2 }))["total"], 3);
    assert_eq!(
        agent.call("brain_unlinked_mentions", json!({ "id": "Ferry", "limit": 2 }))["total"],
        3
    );
    assert_eq!(
        agent.call("brain_analytics", json!({ "view": "timeline", "limit": 2 }))["total"],
        5
    );
}

#[test]
fn mentions_can_be_linked_or_deleted_as_they_are_walked() {
    let edits: [fn(&str) -> String; 3] = [
        |text| text.replacen("call Kiwi\n", "call [[Kiwi]]\n", 2),
        |text| text.replacen("- call Kiwi\n", "", 2),
        |text| format!("New\n\n{}\nLater\n", text.replacen("- call Kiwi\n", "", 2)),
    ];
    for edit in edits {
        let sandbox = Sandbox::new();
        sandbox.write_note(
            "n.md",
            (0..6).map(|day| format!("day {day}\n- call Kiwi\n")).collect::<String>(),
        );
        let mut agent = Agent::new(&sandbox, &sandbox.home);
        let mut cursor = Value::Null;
        for first_day in [0, 2, 4] {
            let page = agent.call(
                "brain_unlinked_mentions",
                json!({ "id": "Kiwi", "limit": 2, "cursor": cursor }),
            );
            let text = sandbox.read_note("n.md");
            let line = page["mentions"][0]["line"].as_u64().unwrap() as usize;
            assert_eq!(text.lines().nth(line - 2).unwrap(), format!("day {first_day}"));
            sandbox.write_note("n.md", edit(&text));
            cursor = page["next_cursor"].clone();
        }
        assert_eq!(cursor, Value::Null);
    }
}

#[test]
fn the_command_line_gets_the_log_in_pages_only_if_it_asks() {
    let sandbox = Sandbox::new();
    (0..5).for_each(|number| drop(sandbox.run(&format!("brain note Step-{number}")).ok()));

    assert_eq!(sandbox.json("brain query --since 2026-01-01").as_array().unwrap().len(), 5);
    assert!(sandbox.json("brain query --since 2026-01-01 --limit 4")["next_cursor"].is_string());
}
