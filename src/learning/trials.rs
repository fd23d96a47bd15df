//! The sessions that each rule on trial has been shown to, by which its age is counted.
//!
//! [`note_start`] adds a row as a session starts, and a dream reads the rows as [`Trials`]. A hook
//! must not wait for the vault's lock, so each device keeps its own list in its state folder. A
//! session that the list misses only lets a rule stay on trial for longer.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::policy::TrialFacts;
use crate::brain::rule::{Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files};

/// One fresh start of a session.
#[derive(Debug, Serialize, Deserialize)]
struct Start {
    at: Timestamp,
    /// Absent if the agent asked for its rules, which it may do many times in one session.
    session: Option<String>,
    /// The ids of the rules on trial that it was shown.
    rules: Vec<String>,
}

/// This device's list of session starts.
#[derive(Debug)]
pub struct Trials {
    path: PathBuf,
    starts: Vec<Start>,
    /// For each rule, its places in `starts`.
    by_rule: HashMap<String, Vec<usize>>,
}

/// Notes that a session has started with these rules on trial.
pub fn note_start(vault: &VaultDirs, at: Timestamp, session: Option<String>, rules: &[String]) {
    if !rules.is_empty() {
        let start = Start { at, session, rules: rules.to_vec() };
        let _ = files::append_private(&path(vault), &format!("{}\n", json!(start)));
    }
}

impl Trials {
    /// Reads the list. A missing file is an empty one, and a row that does not parse is skipped.
    pub fn read(vault: &VaultDirs) -> Self {
        let text = fs::read_to_string(path(vault)).unwrap_or_default();
        let starts: Vec<Start> =
            text.lines().filter_map(|row| serde_json::from_str(row).ok()).collect();
        let mut by_rule: HashMap<_, Vec<_>> = HashMap::new();
        for (place, start) in starts.iter().enumerate() {
            start.rules.iter().for_each(|id| by_rule.entry(id.clone()).or_default().push(place));
        }
        Self { path: path(vault), starts, by_rule }
    }

    /// The sessions since the rule was last stated. A day on which agents only asked counts as one.
    pub fn count(&self, rule: &Rule) -> TrialFacts {
        let starts =
            self.by_rule.get(&rule.id).into_iter().flatten().map(|&place| &self.starts[place]);
        let mut sessions = HashSet::new();
        let mut has_session: HashMap<_, bool> = HashMap::new();
        for start in starts.filter(|start| start.at.unix() >= rule.stated_at().unix()) {
            if start.session.as_ref().is_none_or(|session| sessions.insert(session)) {
                *has_session.entry(start.at.day()).or_default() |= start.session.is_some();
            }
        }
        let days_of_asking = has_session.values().filter(|has_session| !**has_session).count();
        TrialFacts {
            sessions: sessions.len() + days_of_asking,
            working_days: has_session.len(),
            remembered: false,
        }
    }

    /// Drops what concerns rules that are no longer on trial.
    pub fn forget_ended(&mut self, rules: &Rulebook) {
        let is_on_trial =
            |id: &String| rules.get(id).is_some_and(|rule| rule.status == Status::Unconfirmed);
        if self.by_rule.keys().all(is_on_trial) {
            return;
        }
        self.by_rule.clear();
        self.starts.iter_mut().for_each(|start| start.rules.retain(is_on_trial));
        let rows = self.starts.drain(..).filter(|start| !start.rules.is_empty());
        let text: String = rows.map(|start| format!("{}\n", json!(start))).collect();
        let _ = files::replace_private(&self.path, text.as_bytes());
    }
}

fn path(vault: &VaultDirs) -> PathBuf {
    vault.state.join("trial-sessions.jsonl")
}
