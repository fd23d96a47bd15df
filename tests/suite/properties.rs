//! Seeded properties of the parsers, the editors and the dream.

use o2b::brain::{marker, topic::Topic};
use o2b::text::frontmatter::{self, Edit};
use o2b::text::{line, merge, redact};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, seeded};

/// Text that is thick with whatever means something to YAML, Markdown or our markers.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "a",
        "null",
        "1.5",
        " ",
        "\n",
        "\r\n",
        "\t",
        "\"",
        "'",
        "\\",
        ": ",
        " #",
        "- ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "*",
        "&",
        "!",
        "|",
        ">",
        "<",
        "/",
        "---",
        "```",
        "osb",
        "@osb feedback ",
        "positive ",
        "topic=",
        "principle=",
        "<private>",
        "</private>",
        "界",
        "é",
        "“",
        "\u{85}",
        "\u{feff}",
        "\0",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..14)
        .prop_map(|pieces| pieces.concat())
}

/// One value of a key, in each style that people write.
fn written_value() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "",
        " null",
        " plain words",
        " 12  # note",
        " 'it''s'",
        " \"a \\\" b\"  # note",
        " >-\n  folded\n  lines",
        " |\n  kept\n\n  lines",
        " [a, b]",
        " []",
        "\n  - a\n  - b",
        "\n- a # note",
        "\n  inner: 1",
        " two\n  lines",
        "   # only a note",
        " 界",
    ])
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn stored_text_reads_back_the_same(text in awkward_text()) {
        let text = line::single(&text);
        let file = frontmatter::render([("one", json!(text)), ("list", json!([text]))], "");
        prop_assert_eq!(frontmatter::read::<Value>(&file).unwrap(), json!({ "one": text, "list": [text] }));
    }

    #[test]
    fn an_edit_changes_one_key_and_no_other_byte(
        values in prop::array::uniform3(written_value()),
        edit in prop::sample::select(vec![
            Edit::Set("b", json!("2026-03-01T09:00:00Z")), Edit::Set("b", json!("don't: stop")), Edit::Set("b", json!(7)), Edit::Remove("b"),
        ]),
        newline in prop::sample::select(vec!["\n", "\r\n"]),
    ) {
        let [before, own, after] = [format!("---\na:{}\n", values[0]), format!("b:{}\n", values[1]), format!("# mine\nc:{}\n---\nbody", values[2])]
            .map(|part| part.replace('\n', newline));
        let edited = frontmatter::edit(&format!("{before}{own}{after}"), std::slice::from_ref(&edit)).unwrap();
        prop_assert!(edited.starts_with(&before) && edited.ends_with(&after), "{edited:?}");
        let expected = if let Edit::Set(_, value) = &edit { Some(value) } else { None };
        let read_back = frontmatter::read::<Value>(&edited).unwrap();
        prop_assert_eq!(read_back.get("b"), expected);
    }

    #[test]
    fn inert_text_is_one_line_without_markup(text in awkward_text()) {
        let inert = line::inert(&text);
        prop_assert!(!inert.contains(char::is_control) && !inert.contains("</") && !inert.contains("<!"), "{inert:?}");
        prop_assert_eq!(line::inert(&inert), inert);
    }

    #[test]
    fn nothing_inside_a_private_region_survives(before in awkward_text(), after in awkward_text()) {
        let redacted = redact(&format!("{before}<private>SECRET</private>{after}"));
        prop_assert!(!redacted.contains("SECRET"), "{redacted:?}");
    }

    #[test]
    fn a_topic_has_one_normal_form_fit_for_a_file_name(text in awkward_text()) {
        let topic = Topic::new(&text);
        prop_assert_eq!(&Topic::new(topic.as_str()), &topic);
        prop_assert!(topic.as_str().chars().all(|c| c.is_alphanumeric() || c == '-'));
    }

    #[test]
    fn a_ticked_marker_is_not_found_again(before in awkward_text(), principle in awkward_text(), after in awkward_text()) {
        let quoted = line::single(&principle).replace('\\', "\\\\").replace('"', "\\\"");
        let note = format!("{before}\n@osb feedback positive topic=t principle=\"p{quoted}\"\n{after}");
        let mut ticks = o2b::text::Splices::default();
        for marker in marker::find(&note).into_iter().flatten().filter(|marker| marker.topic == "t") {
            prop_assert_eq!(&marker.principle[1..], line::single(&principle));
            marker.tick(&note, "sig-1", &mut ticks);
        }
        prop_assert!(marker::find(&ticks.apply(&note)).into_iter().flatten().all(|marker| marker.topic != "t"));
    }

    #[test]
    fn edits_to_different_lines_merge(ours in 0..8_usize, theirs in 0..8_usize) {
        let text = |edits: &[(usize, &str)]| -> Vec<u8> {
            let value = |key| edits.iter().find(|(edited, _)| *edited == key).map_or("base", |(_, value)| value);
            (0..8).flat_map(|key| format!("{key}: {}\n", value(key)).into_bytes()).collect()
        };
        let merged = merge::three_way(&text(&[]), &text(&[(ours, "ours")]), &text(&[(theirs, "theirs")]));
        prop_assert_eq!(merged, (ours != theirs).then(|| text(&[(ours, "ours"), (theirs, "theirs")])));
    }
}

#[derive(Debug, Clone)]
enum Action {
    Feedback { topic: usize, project: usize, sign: &'static str, judgment: &'static str },
    Evidence { topic: usize, times: usize, result: &'static str },
    Pin(usize),
    Wait(i64),
    Dream,
}

fn action() -> impl Strategy<Value = Action> {
    let signs = prop::sample::select(vec!["positive", "positive", "negative"]);
    let results = prop::sample::select(vec![
        "applied", "applied", "applied", "violated", "violated", "outdated",
    ]);
    let judgments = prop::sample::select(vec![
        "",
        "",
        "--everywhere",
        "--same-as t0",
        "--replaces t0",
        "--replaces t1",
    ]);
    prop_oneof![
        5 => (0..2_usize, 0..3_usize, signs, judgments).prop_map(|(topic, project, sign, judgment)| Action::Feedback { topic, project, sign, judgment }),
        4 => (0..2_usize, 1..4_usize, results).prop_map(|(topic, times, result)| Action::Evidence { topic, times, result }),
        1 => (0..2_usize).prop_map(Action::Pin),
        2 => prop::sample::select(vec![1, 8, 40]).prop_map(Action::Wait),
        3 => Just(Action::Dream),
    ]
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn after_any_history_a_dream_is_idempotent_reversible_and_loses_no_signal(actions in prop::collection::vec(action(), 20..30), is_classic: bool) {
        let sandbox = if is_classic { Sandbox::classic() } else { Sandbox::new() };
        sandbox.run("policy set learning.candidate_threshold 1").ok();
        let folders = [sandbox.home.clone(), sandbox.repository("a", None), sandbox.repository("b", None)];
        let records = || {
            let mut files = sandbox.files();
            files.retain(|name, _| name.ends_with(".md") && name.contains('/') && !name.starts_with("log/"));
            files
        };
        for action in actions.into_iter().chain([Action::Dream]) {
            match action {
                // The rule that one of these names may not exist at this point, and then it is refused.
                Action::Feedback { topic, project, sign, judgment } => {
                    sandbox.run_in(&folders[project], &format!("brain feedback --topic t{topic} --signal {sign} --principle {sign}{topic} {judgment}"));
                }
                Action::Evidence { topic, times, result } => {
                    (0..times).for_each(|_| drop(sandbox.run(&format!("brain apply-evidence --pref t{topic} --artifact a --result {result}"))));
                }
                Action::Pin(topic) => drop(sandbox.run(&format!("brain pin t{topic}"))),
                Action::Wait(days) => sandbox.wait_days(days),
                Action::Dream => {
                    let before = records();
                    if sandbox.dream()["changed"] == true {
                        let after = records();
                        sandbox.run("brain rollback").ok();
                        prop_assert_eq!(records(), before);
                        sandbox.dream();
                        prop_assert_eq!(records(), after);
                    }
                    let again = sandbox.dream();
                    prop_assert!(again["changed"] == false, "{again:#}");
                }
            }
        }
        prop_assert_eq!(records().keys().filter(|name| name.starts_with("inbox/")).count(), sandbox.events("feedback"));
    }
}
