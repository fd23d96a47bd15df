//! What a conversation has been told of its rules, so that a resumed one pays for nothing twice.
//!
//! A [`Told`] has a hash for each part of a context, and none of its text.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::page::NOTES;
use crate::env::memo::quick_hash;

const ADDED: &str = "# More of the user's rules (o2b memory)\n\nThe rules given earlier still hold. These are new, and win where two disagree.\n\n";
const REPLACED: &str =
    "\nThese rules take the place of all that o2b gave earlier in this conversation.\n";

/// The context that one conversation holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Told {
    transcript: u64,
    rules: BTreeSet<u64>,
    notes: u64,
}

impl Told {
    pub fn new(content: &str, transcript: Option<&Path>) -> Self {
        Self {
            transcript: quick_hash(transcript),
            rules: rules(content).map(identity).collect(),
            notes: quick_hash(notes(content)),
        }
    }

    /// What of `content`, which this was made of, to send to a conversation that was told `earlier`. `None` if
    /// that was another conversation.
    pub fn since(&self, earlier: &Self, content: &str) -> Option<String> {
        if self.transcript != earlier.transcript {
            return None;
        }
        if !earlier.rules.is_subset(&self.rules) {
            return Some(format!("{content}{REPLACED}"));
        }
        let added = rules(content).filter(|row| !earlier.rules.contains(&identity(row))).join("\n");
        let added = if added.is_empty() { added } else { format!("{ADDED}{added}\n") };
        Some(added + if self.notes == earlier.notes { "" } else { notes(content) })
    }
}

fn rules(content: &str) -> impl Iterator<Item = &str> {
    content.lines().filter(|row| row.starts_with("- "))
}

fn notes(content: &str) -> &str {
    content.find(NOTES).map_or("", |start| &content[start..])
}

/// A rule's id, scope and words. How it stands may change with any dream, and is no news.
fn identity(row: &str) -> u64 {
    let (head, words) = row.split_once(") — ").unwrap_or((row, ""));
    let details = head
        .split(", ")
        .skip(1)
        .filter(|part| !part.ends_with("confidence") && !part.starts_with("new;"));
    quick_hash((head.split(" (").next(), details.collect_vec(), words))
}
