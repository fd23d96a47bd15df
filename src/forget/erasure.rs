//! What a target comes to: the records that go whole, and the words and ids that go from the rest.
//!
//! A rule goes with the signals that made it and the rules that were merged into it. A signal takes
//! its rule along only if nothing else stands behind that rule. Words that a remaining record has too
//! are not erased, since they are that record's as well.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use super::Target;
use super::stored::{Record, Stored};
use crate::brain::rule::Source;
use crate::brain::stream::{self, Payload};
use crate::brain::tombstone::{Mark, Tombstone};
use crate::brain::turn::Turn;
use crate::brain::visibility::lesson_id;
use crate::brain::{Brain, layout, link};
use crate::env::VaultDirs;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::learning::nominations;
use crate::lessons;
use crate::sessions::hand_off;
use crate::text::erase::{self, Eraser, FORGOTTEN, LEAST_LETTERS};
use crate::text::{frontmatter, line, secrets};

/// The most that `--text` takes, which is more than any private key.
pub const MAX_WORDS_BYTES: usize = 64 * 1024;
/// Words that ids, tags and folders are made of.
const OUR_OWN_WORDS: [&str; 10] = [
    "brain",
    "pref",
    "preference",
    "preferences",
    "retired",
    "signal",
    "topic",
    "scope",
    "inbox",
    "forgotten",
];
/// A credential of this length that mixes letters and digits is erased wherever it stands. Any other
/// may be an ordinary word elsewhere.
const LEAST_UNMISTAKABLE: usize = 8;

/// All that one forgetting erases.
#[derive(Debug, Default)]
pub struct Erasure {
    /// What it is of, in words that give nothing away.
    pub subject: String,
    pub eraser: Eraser,
    /// Whether credentials go too, from the files that only o2b and agents wrote.
    pub takes_credentials: bool,
    /// The ids of the records that go. A rule is here by its live id.
    pub removed: BTreeSet<String>,
    pub sessions: Vec<String>,
    /// The records that stay, and say what a removed one said.
    pub kept_twins: BTreeSet<String>,
    /// The mark and the text of each turn of those sessions.
    turns: BTreeSet<(String, String)>,
}

impl Erasure {
    pub fn new(brain: &Brain<'_>, target: &Target, stored: &Stored) -> Result<Self> {
        let mut erasure = Self::after(&Tombstone::read_all(&brain.vault)?);
        match target {
            Target::Named(name) => erasure.add_named(brain, name, stored)?,
            Target::Words(words) => {
                refuse_unfit(words)?;
                erasure.subject = "those words".to_owned();
                let words = line::visible(words);
                // Several secrets may come one to a line.
                let alone = words
                    .lines()
                    .filter(|row| !row.trim().contains(' ') && refuse_unfit(row).is_ok());
                [words.as_str()]
                    .into_iter()
                    .chain(alone)
                    .for_each(|words| erasure.add_words(words, stored));
            }
            Target::Secrets => {
                erasure.subject = "the secrets that are stored in clear".to_owned();
                erasure.takes_credentials = true;
                for secret in stored.secrets().into_iter().flat_map(|(_, secrets)| secrets).unique()
                {
                    let mixes =
                        secret.contains(char::is_alphabetic) && secret.contains(char::is_numeric);
                    if mixes && secret.len() >= LEAST_UNMISTAKABLE {
                        erasure.eraser.add_words(&secret);
                    }
                    let has_one =
                        |record: &&Record| !secrets::find(&record.value("principle")).is_empty();
                    erasure.add_topics_with(&secret, stored.records.iter().filter(has_one));
                }
            }
            Target::Synced => erasure = Self::of_stale_lessons(&brain.vault, stored)?,
        }
        Ok(erasure)
    }

    /// An erasure of nothing yet, whose numbers follow those of `tombstones`.
    pub fn after(tombstones: &[Tombstone]) -> Self {
        let first = tombstones.iter().map(|tombstone| tombstone.next_number).max().unwrap_or(1);
        Self { eraser: Eraser::numbering_from(first), ..Self::default() }
    }

    /// The lessons of this machine whose rules have gone, or have lost words since.
    pub fn of_stale_lessons(vault: &VaultDirs, stored: &Stored) -> Result<Self> {
        let mut erasure = Self {
            subject: "the lessons that another device has forgotten".to_owned(),
            ..Self::default()
        };
        for row in lessons::instruction_files(vault)?.iter().flat_map(|file| file.lessons()) {
            let Some(id) = lesson_id(&row) else { continue };
            let mut files = stored.records.iter().filter(|record| record.slug() == link::slug(id));
            if files
                .all(|rule| rule.value("principle").contains(FORGOTTEN) && !row.contains(FORGOTTEN))
            {
                erasure.removed.insert(id.to_owned());
            }
        }
        Ok(erasure)
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty()
    }

    /// Whether `id`, in its live or its retired form, is that of a record that goes.
    pub fn removes(&self, id: &str) -> bool {
        self.removed.contains(id)
            || id
                .strip_prefix("ret-")
                .is_some_and(|slug| self.removed.contains(&format!("pref-{slug}")))
    }

    /// Whether `text` names a record that goes.
    pub fn is_mentioned_in(&self, text: &str) -> bool {
        !self.removed.is_empty()
            && text
                .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
                .any(|name| self.removes(name))
    }

    pub fn add_words(&mut self, words: &str, stored: &Stored) {
        self.eraser.add_words(words);
        self.add_topics_with(words, stored.records.iter());
    }

    /// Adds each topic that has the start of `words`, since a taught rule's topic is its first words.
    fn add_topics_with<'r>(&mut self, words: &str, records: impl Iterator<Item = &'r Record>) {
        let wanted = erase::letters(words);
        for record in records {
            let [topic, principle] =
                ["topic", "principle"].map(|key| erase::letters(&record.value(key)));
            let is_cut = principle.starts_with(&topic)
                && principle.find(&wanted).is_some_and(|at| at + LEAST_LETTERS <= topic.len());
            if is_cut && !self.eraser.finds(&record.value("topic")) {
                self.eraser.add_slug(&record.value("topic"));
            }
        }
    }

    fn add_named(&mut self, brain: &Brain<'_>, name: &str, stored: &Stored) -> Result<()> {
        let id = link::target(name);
        let turns = brain.continuity::<Turn>()?.into_iter().map(|(_, record)| record.payload);
        let turns = turns.filter(|turn| turn.session_id == name);
        self.turns = turns.map(|turn| (turn.mark(), turn.text)).collect();
        let of_session =
            stored.records.iter().filter(|record| is_of_session(record, name)).collect_vec();
        let named = if let Some(record) = stored.records.iter().find(|record| record.id == id) {
            self.subject = if record.is_rule { "a rule" } else { "a signal" }.to_owned();
            vec![record]
        } else if !self.turns.is_empty()
            || !of_session.is_empty()
            || is_kept_on_device(brain, name)?
        {
            self.subject = "a session".to_owned();
            self.sessions.push(name.to_owned());
            of_session
        } else {
            let rule = brain.find(brain.rules()?, name).map_err(|mut error| {
                if error.code == Code::NotFound {
                    error.message =
                        format!("no rule, signal or session is called `{}`", line::brief(name, 80));
                }
                error
            })?;
            self.subject = "a rule".to_owned();
            stored.records.iter().filter(|record| record.id == rule.id).collect()
        };
        self.add_records(&named, stored);
        Ok(())
    }

    /// Removes `named`, and whatever hangs on them alone.
    pub fn add_records(&mut self, named: &[&Record], stored: &Stored) {
        let rules = with_their_signals(stored);
        let mut gone: BTreeSet<_> = named.iter().map(|record| record.slug()).collect();
        loop {
            let before = gone.len();
            for (rule, signals) in &rules {
                if gone.contains(rule.slug()) || hangs_on(rule, signals, &gone) {
                    gone.extend(signals.iter().chain([rule]).map(|record| record.slug()));
                }
            }
            if gone.len() == before {
                return self.remove(&gone, stored);
            }
        }
    }

    /// Removes exactly the records with these slugs, and erases the words that only they have.
    pub fn remove(&mut self, slugs: &BTreeSet<&str>, stored: &Stored) {
        let (gone, kept): (Vec<_>, Vec<_>) =
            stored.records.iter().partition(|record| slugs.contains(record.slug()));
        let kept_signals = kept
            .iter()
            .filter(|record| !record.is_rule)
            .map(|record| erase::letters(&stored.files[record.file].text))
            .collect_vec();
        for record in gone {
            let id =
                if record.is_rule { format!("pref-{}", record.slug()) } else { record.id.clone() };
            let topic = record.value("topic");
            // A longer id of a record that stays may hold a short topic, and must not change.
            if kept.iter().all(|other| !other.id.contains(&topic) && other.value("topic") != topic)
            {
                self.eraser.add_slug(&topic);
            }
            self.removed.insert(id);
            for wording in wordings(record, stored) {
                let letters = erase::letters(&wording);
                let says_it =
                    |other: &Record| erase::letters(&other.value("principle")).contains(&letters);
                if let Some(twin) =
                    kept.iter().filter(|other| says_it(other)).max_by_key(|other| other.is_rule)
                {
                    self.kept_twins.insert(twin.id.clone());
                } else if !kept_signals.iter().any(|text| text.contains(&letters)) {
                    self.eraser.add_words(&wording);
                }
            }
        }
    }

    /// The tombstone that lets other devices follow.
    pub fn tombstone(&self, id: &str, ts: Timestamp, stored: &Stored) -> Tombstone {
        let eraser = self.eraser.taking_credentials(self.takes_credentials);
        let marks = |is_wanted: &dyn Fn(&Record) -> bool| {
            let marks =
                stored.records.iter().filter(|record| is_wanted(record)).filter_map(|record| {
                    let others =
                        stored.records.iter().filter(|other| other.created_at == record.created_at);
                    Some(Mark::new(
                        &record.id,
                        record.created_at?,
                        &others.map(|other| other.id.as_str()).collect_vec(),
                    ))
                });
            marks.dedup().collect()
        };
        let texts = stored.records.iter().map(|record| (record, &stored.files[record.file].text));
        let touched = texts.filter(|(record, text)| self.removes(&record.id) || eraser.finds(text));
        let sources = touched.filter_map(|(_, text)| Source::read(text).ok());
        Tombstone {
            id: id.to_owned(),
            ts,
            lines: sources.flat_map(|source| source.marks().collect_vec()).collect(),
            removed: marks(&|record| self.removes(&record.id)),
            changed: marks(&|record| {
                !self.removes(&record.id) && eraser.finds(&stored.files[record.file].text)
            }),
            sessions: self.sessions.clone(),
            turns: self.turns.iter().map(|(mark, _)| mark.clone()).collect(),
            next_number: self.eraser.next_number() + 1,
        }
    }

    /// Whether a row of a stream is a turn or an event of a session that goes.
    pub fn is_of_removed_session(&self, row: &Value) -> bool {
        let is_copy = || {
            let turn = serde_json::from_value::<stream::Record<Turn>>(row.clone());
            let turn = turn.map(|record| record.payload);
            turn.is_ok_and(|turn| self.turns.contains(&(turn.mark(), turn.text)))
        };
        self.sessions.iter().any(|id| row["payload"]["session_id"] == **id)
            || (!self.turns.is_empty() && row["kind"] == Turn::KIND && is_copy())
    }
}

fn refuse_unfit(words: &str) -> Result<()> {
    let letters = erase::letters(words);
    if words.len() > MAX_WORDS_BYTES {
        Err(Error::invalid(format!("the words are longer than {} KiB", MAX_WORDS_BYTES >> 10)))
    } else if !Eraser::for_words([words.to_owned()].into_iter()).finds(words) {
        Err(Error::invalid(format!("the words need at least {LEAST_LETTERS} letters or digits")))
    } else if OUR_OWN_WORDS.contains(&letters.as_str())
        || (letters.len() <= "20260615".len()
            && letters.starts_with("20")
            && letters.parse::<u32>().is_ok())
    {
        Err(Error::invalid("the vault's own ids and dates are made of those words")
            .help("give more of the text around them"))
    } else {
        Ok(())
    }
}

/// Whether a session that was never imported has left a nomination or a hand-off.
fn is_kept_on_device(brain: &Brain<'_>, session: &str) -> Result<bool> {
    let nominated =
        nominations::all(brain)?.iter().any(|record| record.payload.session_id == session);
    Ok(nominated || hand_off::exists(&brain.vault, session)?)
}

/// The TypeScript o2b adds the turn to a session's id, behind a `#`.
fn is_of_session(record: &Record, session: &str) -> bool {
    record.values("session_ref").any(|own| own.split('#').next() == Some(session))
}

/// Whether `rule` must go if the records with the slugs `gone` do: it was merged into one of them, or
/// only they stand behind it.
fn hangs_on(rule: &Record, signals: &[&Record], gone: &BTreeSet<&str>) -> bool {
    let links_to_one = |key| rule.links(key).iter().any(|slug| gone.contains(slug.as_str()));
    let is_merged = rule.value("retired_reason") == "merged-into" && links_to_one("superseded_by");
    is_merged
        || (links_to_one("_evidenced_by")
            && signals.iter().all(|signal| gone.contains(signal.slug())))
}

/// Each rule, with the signals that made it or repeated it: by a link, or in any of its wordings.
fn with_their_signals(stored: &Stored) -> Vec<(&Record, Vec<&Record>)> {
    let (rules, signals): (Vec<_>, Vec<_>) =
        stored.records.iter().partition(|record| record.is_rule);
    let by_id = signals.iter().copied().into_group_map_by(|signal| signal.id.clone());
    let by_words = signals
        .iter()
        .copied()
        .into_group_map_by(|signal| signal.value("principle").to_lowercase());
    let by_rule =
        signals.iter().copied().into_group_map_by(|signal| signal.links("o2b_same_as").concat());
    let signals_of = |rule: &Record| {
        let project = rule.value(layout::PROJECT_KEY);
        let linked = rule.links("_evidenced_by").into_iter().filter_map(|id| by_id.get(&id));
        let alike = wordings(rule, stored)
            .into_iter()
            .filter_map(|words| by_words.get(&words.to_lowercase()));
        let alike = alike
            .flatten()
            .filter(|signal| project.is_empty() || signal.value(layout::PROJECT_KEY) == project);
        linked.chain(by_rule.get(rule.slug())).flatten().chain(alike).copied().collect()
    };
    rules.into_iter().map(|rule| (rule, signals_of(rule))).collect()
}

/// Every wording that a record has had, and the user's own words that came with it.
fn wordings(record: &Record, stored: &Stored) -> Vec<String> {
    let history = format!("pref-{}.history", record.slug());
    let files = stored.files.iter().filter(|file| {
        file.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&history))
    });
    let rows = files
        .flat_map(|file| file.text.lines())
        .filter_map(|row| serde_json::from_str::<Value>(row).ok());
    let earlier = rows
        .filter(|row| row["field"] == "principle")
        .flat_map(|row| ["before", "after"].map(|key| row[key].as_str().map(str::to_owned)));
    let raw = frontmatter::split(&stored.files[record.file].text)
        .1
        .split_once("## Raw")
        .map(|(_, raw)| raw.trim().to_owned());
    record
        .values("principle")
        .chain(record.values("o2b_source_words"))
        .chain(earlier.flatten())
        .chain(raw)
        .filter(|words| !erase::letters(words).is_empty())
        .unique()
        .collect()
}
