//! The three kinds of pattern that a tool call is held against: of a [`command`], of a [`path`] and
//! of a [`text`].
//!
//! A rule's check and the helpers of a guard rule both match by these, so a pattern means the same in
//! either. A hook may have hundreds in force. So each kind turns down most subjects at a glance,
//! before it compiles anything.

pub mod command;
pub mod path;
pub mod text;

use brush_parser::ParserOptions;
use brush_parser::word::{self, BraceExpressionMember, BraceExpressionOrText};
use itertools::Itertools;

/// How many words one word's braces may stand for.
const MAX_CHOICES: usize = 256;

/// The words that a shell makes of `a.{ts,tsx}` or `v{1..3}`. Any other word is left as it is.
pub fn expand_braces(word: &str) -> Vec<String> {
    let has_braces = word.contains('{') && (word.contains(',') || word.contains(".."));
    let parts = has_braces.then(|| word::parse_brace_expansions(word, &ParserOptions::default()));
    match parts {
        Some(Ok(Some(parts))) => choices(&parts),
        _ => vec![word.to_owned()],
    }
}

fn choices(parts: &[BraceExpressionOrText]) -> Vec<String> {
    parts.iter().fold(vec![String::new()], |starts, part| {
        let endings = match part {
            BraceExpressionOrText::Text(text) => vec![text.clone()],
            BraceExpressionOrText::Expr(members) => {
                members.iter().flat_map(member_choices).collect()
            }
        };
        let pairs = starts.iter().cartesian_product(&endings).take(MAX_CHOICES);
        pairs.map(|(start, ending)| format!("{start}{ending}")).collect()
    })
}

fn member_choices(member: &BraceExpressionMember) -> Vec<String> {
    match member {
        BraceExpressionMember::Child(parts) => choices(parts),
        BraceExpressionMember::NumberSequence { start, end, .. } => {
            (*start..=*end).take(MAX_CHOICES).map(|number| number.to_string()).collect()
        }
        BraceExpressionMember::CharSequence { start, end, .. } => {
            (*start..=*end).take(MAX_CHOICES).map(String::from).collect()
        }
    }
}
