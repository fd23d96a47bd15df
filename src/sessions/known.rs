//! Which turns the vault has, or has had, so that an import neither repeats nor restores one.
//!
//! A stored turn may have masks that its transcript lacks. Comparing the two also shows which words
//! the user has had forgotten, and those are then kept out of the new turns as well.

use std::collections::{HashMap, HashSet};

use crate::brain::Brain;
use crate::brain::tombstone::Tombstone;
use crate::brain::turn::{self, Turn};
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::text::erase::{self, FORGOTTEN};
use crate::text::{MASK, sha256};

/// How long before its signal a call or a marker may be dated, and how long after.
const LEAD_SECONDS: std::ops::RangeInclusive<i64> = -5..=300;
/// A masked rule with less text than this could be any rule.
const LEAST_TELLING_BYTES: usize = FORGOTTEN.len() + 8;

/// What the vault knows of imported sessions.
#[derive(Default)]
pub struct Known {
    /// A hash of each turn's time, role and text. It spans sessions, since a fork repeats some turns.
    identities: HashSet<String>,
    /// The session, the id and the time of each stored turn.
    places: HashSet<(String, String, Timestamp)>,
    /// The texts that have masks, by their time and role.
    masked: HashMap<(Timestamp, String), Vec<String>>,
    /// The words of the signals that have lost some to `forget`.
    masked_signals: Vec<String>,
    tombstones: Vec<Tombstone>,
    by_session: HashMap<String, Stored>,
}

/// How much the vault has of one session, and up to when.
#[derive(Clone, Copy, Default)]
pub struct Stored {
    pub bytes: usize,
    pub last: Option<Timestamp>,
}

impl Known {
    pub fn read(brain: &Brain<'_>) -> Result<Self> {
        if let Some(damage) = Tombstone::damage(&brain.vault) {
            return Err(damage.into());
        }
        let mut known = Self { tombstones: Tombstone::read_all(&brain.vault)?, ..Self::default() };
        for (_, record) in brain.continuity::<Turn>()? {
            let turn = record.payload;
            known.add(&turn);
            let stored = known.by_session.entry(turn.session_id.clone()).or_default();
            *stored = Stored {
                bytes: stored.bytes + turn.stored_bytes(),
                last: stored.last.max(Some(turn.timestamp)),
            };
            if turn.text.contains(MASK) || turn.text.contains(FORGOTTEN) {
                known
                    .masked
                    .entry((turn.timestamp, turn.role.clone()))
                    .or_default()
                    .push(turn.text.clone());
            }
            known.places.insert((turn.session_id, turn.turn_id, turn.timestamp));
        }
        if !known.tombstones.is_empty() {
            let principles = brain.inbox()?.all()?.map(|signal| signal.principle.clone());
            known.masked_signals = principles
                .filter(|words| words.contains(FORGOTTEN) && words.len() >= LEAST_TELLING_BYTES)
                .collect();
        }
        Ok(known)
    }

    /// Whether `turn` is new. It is known from then on.
    pub fn add(&mut self, turn: &Turn) -> bool {
        self.identities.insert(identity(turn))
    }

    /// Whether the vault has `turn`, in any words.
    pub fn has(&self, turn: &Turn) -> bool {
        self.identities.contains(&identity(turn)) || self.has_in_other_words(turn)
    }

    pub fn stored_of(&self, session: &str) -> Stored {
        self.by_session.get(session).copied().unwrap_or_default()
    }

    /// Whether the vault has `turn` in other words: with more masked, or as an earlier release read it.
    pub fn has_in_other_words(&self, turn: &Turn) -> bool {
        self.masked_as(turn).any(|stored| {
            erase::recover(stored, &turn.text).is_some() || turn::cleaned(stored) == turn.text
        }) || (turn.role != turn::TOOL
            && self.places.contains(&(
                turn.session_id.clone(),
                turn.turn_id.clone(),
                turn.timestamp,
            )))
    }

    /// The words of `turn`, or of its feedback's `principle`, that the vault has forgotten.
    pub fn forgotten_words(&self, turn: &Turn, principles: &[String]) -> Vec<String> {
        let of_turn = self.masked_as(turn).filter_map(|stored| erase::recover(stored, &turn.text));
        let pairs = self
            .masked_signals
            .iter()
            .flat_map(|stored| principles.iter().map(move |given| (stored, given)));
        of_turn
            .chain(pairs.filter_map(|(stored, given)| erase::recover(stored, given)))
            .flatten()
            .map(str::to_owned)
            .collect()
    }

    /// Whether the session of `turn` has been forgotten, or the one that it is a copy from.
    pub fn is_forgotten(&self, turn: &Turn) -> bool {
        self.tombstones.iter().any(|tombstone| {
            tombstone.sessions.contains(&turn.session_id) || tombstone.turns.contains(&turn.mark())
        })
    }

    /// Whether feedback that was given at this time may have made a signal that is forgotten.
    pub fn may_repeat_forgotten(&self, at: Timestamp) -> bool {
        let mut marks = self.tombstones.iter().flat_map(|tombstone| &tombstone.removed);
        marks.any(|mark| LEAD_SECONDS.contains(&(mark.created_at.unix() - at.unix())))
    }

    fn masked_as(&self, turn: &Turn) -> impl Iterator<Item = &String> {
        self.masked.get(&(turn.timestamp, turn.role.clone())).into_iter().flatten()
    }
}

fn identity(turn: &Turn) -> String {
    sha256(format!("{} {} {}", turn.timestamp, turn.role, turn.text))
}
