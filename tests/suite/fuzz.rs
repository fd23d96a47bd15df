//! Seeded fuzzing of the parsers that we wrote, from the pieces that mean something to each.

use o2b::brain::cursor::{Paging, Walk};
use o2b::brain::marker;
use o2b::lessons::policy::SPEC;
use o2b::policy::{self, Layer, Role, Scrutiny, Source};
use o2b::text::block::Markers;
use o2b::text::{Format, Splices, patch};
use proptest::prelude::*;
use serde_json::json;

use crate::sandbox::seeded;

const BLOCK: Markers = Markers { begin: "<!-- >>> b >>> -->", end: "<!-- >>> b <<< -->" };
const ANYWHERE: [&str; 14] =
    ["\n", "\n", "\r\n", "\r", " ", "\t", "\"", "'", "\\", "x", "界", "é", "\u{a0}", "\u{2028}"];

fn soup(pieces: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    let piece = prop_oneof![2 => prop::sample::select(pieces.to_vec()), 1 => prop::sample::select(ANYWHERE.to_vec())];
    prop::collection::vec(piece, 0..16).prop_map(|pieces| pieces.concat())
}

#[test]
fn a_block_behind_half_a_line_end_is_set_once() {
    let edited = BLOCK.set("Mine\r", "ours").unwrap();
    assert_eq!(BLOCK.set(&edited, "ours").unwrap(), edited);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_block_is_set_once_and_leaves_with_no_word_of_the_users(text in soup(&[BLOCK.begin, BLOCK.end, "\n", "```", "~~~", "> ", "- ", "<!--", "<pre>"])) {
        if let Ok(edited) = BLOCK.set(&text, "ours") {
            prop_assert_eq!(&BLOCK.set(&edited, "ours").unwrap(), &edited);
            let left = BLOCK.remove(&edited).unwrap();
            let theirs = BLOCK.remove(&text).unwrap();
            prop_assert!(left.split_whitespace().eq(theirs.split_whitespace()), "{left:?}");
        }
    }

    #[test]
    fn no_marker_outlives_its_tick(text in soup(&[
        "\n@osb feedback positive topic=t principle=p", "\n @OSB feedback: negative ", "topic=", "principle=“", "”", "«", "»",
        "\n```osb\nkind: feedback\nsignal: positive\ntopic: t\nprinciple: p\n", "```\n", "~~~OSB", "> ", "<private>", "</private>",
    ])) {
        let mut ticks = Splices::default();
        marker::find(&text).iter().flatten().for_each(|marker| marker.tick(&text, "sig-1", &mut ticks));
        prop_assert!(marker::find(&ticks.apply(&text)).iter().all(Result::is_err));
    }

    #[test]
    fn nothing_hides_a_patch_header(before in soup(&["*** Begin Patch", "*** Move to:", "cd ", "&&", "+", "@@"]), after in soup(&["*** End Patch", "*** Add File:"])) {
        let text = format!("apply_patch <<EOF\n*** Begin Patch\n{before}\n*** Update File: db/1.sql\n{after}");
        prop_assert!(patch::changes(&text).iter().any(|change| change.path == "db/1.sql"));
    }

    #[test]
    fn a_damaged_cursor_is_refused_or_still_walks_in_order(at: prop::sample::Index, junk in soup(&["A", "_", "-", "=", "9", "W10"])) {
        let page = |cursor| Walk::<u8>::start("rows", &Paging { limit: Some(3), cursor }, 3).map(|walk| walk.page((0..9).map(|row| (row, row)).collect()));
        let mut cursor = page(None).unwrap().1.next_cursor.unwrap();
        let at = at.index(cursor.len());
        cursor.replace_range(at..=at, &junk);
        if let Ok((rows, _)) = page(Some(cursor)) {
            prop_assert!(rows.len() <= 3 && rows.is_sorted());
        }
    }

    #[test]
    fn a_slip_in_an_expression_has_a_place_in_its_file(when in soup(&[
        "preference.scope", "approval", ".same_text", "params.scopes", "(", ")", "[", "]", ",", "()", "==", "<", "&&", "||", "!", "??", "?.",
        " in ", "-", "/", "1", "0.5", "9223372036854775807", "\"a\"", "#\"", "`", "${", "#{", "//", "/*", "glob(", "len(", "if ", "true",
    ])) {
        let file = json!({ "policy": "lessons", "rules": { "qualify": [{ "id": "r", "when": when, "then": {}, "why": "w" }] } });
        for format in [Format::Toml, Format::Yaml] {
            let source = Source::new("f".to_owned(), Layer::Machine, Role::Policy, format, format.print(&file).as_bytes());
            let loaded = policy::load(&SPEC, std::slice::from_ref(&source), Scrutiny::Overrides);
            prop_assert_eq!(loaded.policy.is_none(), !loaded.problems.is_empty());
            prop_assert!(loaded.problems.iter().all(|problem| source.text.get(problem.span.clone()).is_some()));
        }
    }
}
