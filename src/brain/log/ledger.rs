//! What the whole log says about each rule, gathered in one pass.
//!
//! Each event is entered into a [`Ledger`], by the slug of its rule. Events that a rollback can
//! revoke are entered last, once the rolled-back runs are known. Evidence then follows each rule
//! that was recovered or merged to its new slug.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, Kind, origin_channel};
use crate::brain::records::Records;
use crate::brain::rule::Rule;
use crate::brain::scope::without_extension;
use crate::brain::{Audience, Damage, Key, Owned, Sight, link};
use crate::env::time::Timestamp;
use crate::env::{Actor, memo};
use crate::error::Result;
use crate::text::redact;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EvidenceResult {
    Applied,
    Violated,
    Outdated,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Success,
    Failure,
}

/// One report of a rule being applied, violated or found outdated.
#[derive(Debug, Clone, Serialize)]
pub struct Evidence {
    pub at: Timestamp,
    pub result: EvidenceResult,
    pub artifact: String,
    pub agent: String,
    pub outcome: Option<Outcome>,
    pub note: Option<String>,
    /// The mode of the check that reported it, if no agent did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(rename = "project")]
    pub audience: Audience,
    pub by: Actor,
    /// The rule with its wording at the time, where that tells it from a namesake.
    #[serde(skip)]
    link: Option<String>,
}

/// When a dream ran, by which agent, and on which device.
#[derive(Debug, Clone)]
pub struct Dreamt {
    pub at: Timestamp,
    pub agent: String,
    pub device: String,
}

/// The device that wrote the log's first event.
#[derive(Debug, Clone)]
pub struct Founder {
    pub device: String,
    pub last_seen: Timestamp,
}

/// One time that a rule was said again.
#[derive(Debug, Clone)]
pub struct Restatement {
    pub signal_id: String,
    at: Timestamp,
    /// The rule with its wording at the time, as in [`Evidence`].
    link: Option<String>,
}

/// The signal that a rule was made of, on one device.
#[derive(Debug, Clone)]
pub struct Origin {
    pub signal_id: String,
    pub slug: String,
    pub device: String,
    /// The rule with its wording.
    pub link: Option<String>,
}

/// One report without its words. How a global rule has fared is every project's business.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub at: Timestamp,
    pub result: EvidenceResult,
    /// A hash that tells its piece of work from others, if it names one.
    pub work: Option<u64>,
}

/// What the whole log says about each rule. It gives out the reports that its sight admits.
#[derive(Clone, Default)]
pub struct Ledger {
    sight: Sight,
    /// By slug, oldest first.
    evidence: HashMap<String, Arc<Vec<Evidence>>>,
    restatements: HashMap<String, Vec<Restatement>>,
    /// The slugs of the rules that the user asked to have remembered.
    remembered: HashSet<String>,
    origins: Vec<Origin>,
    /// The ids of the signals that were found to repeat a rule, live or rejected.
    repeats: HashSet<String>,
    pub run_ids: HashSet<String>,
    pub rolled_back: HashSet<String>,
    pub last_dream: Option<Dreamt>,
    pub founder: Option<Founder>,
    /// Whether a dream or an upgrade was rolled back, and the operator has not dreamed since.
    pub is_held: bool,
    pub(in crate::brain) damage: Vec<Damage>,
}

impl Records {
    /// Reads the whole log.
    pub(in crate::brain) fn ledger(&self, sight: Sight) -> Result<Ledger> {
        let mut ledger = Ledger { sight, ..Ledger::default() };
        // These count only if their run has not been rolled back, which a later event tells.
        let mut revocable = Vec::new();
        ledger.damage = self.read_log(NaiveDate::MIN..=NaiveDate::MAX, &mut |event| {
            ledger.enter(&event);
            let kinds = [
                Kind::Merge,
                Kind::Promote,
                Kind::NotedRedundant,
                Kind::SignalSuppressed,
                Kind::ForceConfirmed,
            ];
            if event.known_kind().is_some_and(|kind| kinds.contains(&kind)) {
                revocable.push(event);
            }
        })?;
        revocable.retain(|event| {
            !event.get("run_id").is_some_and(|run| ledger.rolled_back.contains(run))
        });
        revocable.iter().for_each(|event| ledger.enter_revocable(event));
        revocable.iter().for_each(|event| ledger.follow_recovery(event));
        ledger.follow_merges(&revocable);
        Ok(ledger)
    }
}

impl Ledger {
    /// Counts what an event says even if its run is rolled back.
    fn enter(&mut self, event: &Event) {
        let device = &*event.place.0;
        let founder = self
            .founder
            .get_or_insert_with(|| Founder { device: device.to_owned(), last_seen: event.ts });
        if founder.device == device {
            founder.last_seen = event.ts;
        }
        let run_id = event.get("run_id");
        let is_by = |actor| event.get("origin_channel") == Some(origin_channel(actor));
        match (event.known_kind(), slug_at(event, "preference")) {
            // An approved check goes on firing after its rule has retired.
            (Some(Kind::ApplyEvidence), _) => {
                if let Some(id) = event.get("preference").map(link::target) {
                    self.reports_on(link::slug(id)).extend(Evidence::from_event(event));
                }
            }
            // Stating a rule outright is the operator's answer to anyone who called it outdated.
            (Some(Kind::ForceConfirmed), Some(slug)) if is_by(Actor::Operator) => {
                self.overrule(slug, |report| report.result == EvidenceResult::Outdated);
            }
            // To pin it, or to say it again, answers an agent.
            (Some(Kind::Pin), Some(slug)) => self.overrule(slug, Evidence::awaits_operator),
            (Some(Kind::NotedRedundant), Some(slug)) if event.get("restated").is_some() => {
                self.overrule(slug, Evidence::awaits_operator);
            }
            (Some(Kind::Dream), _) => {
                let agent = event.get("agent").unwrap_or_default().to_owned();
                self.last_dream = Some(Dreamt { at: event.ts, agent, device: device.to_owned() });
                self.is_held &= is_by(Actor::Agent);
            }
            (Some(Kind::Rollback), _) => {
                self.rolled_back.extend(run_id.map(str::to_owned));
                // Only these would be done again unasked.
                self.is_held |=
                    run_id.is_none_or(|id| id.starts_with("dream") || id.starts_with("upgrade"));
            }
            _ => {}
        }
        self.run_ids.extend(run_id.map(str::to_owned));
    }

    /// Drops the reports on a rule that have since been answered.
    fn overrule(&mut self, slug: &str, is_answered: impl Fn(&Evidence) -> bool) {
        self.reports_on(slug).retain(|report| !is_answered(report));
    }

    fn reports_on(&mut self, slug: &str) -> &mut Vec<Evidence> {
        Arc::make_mut(self.evidence.entry(slug.to_owned()).or_default())
    }

    /// Counts what an event says only as long as its run is not rolled back.
    fn enter_revocable(&mut self, event: &Event) {
        let slug = slug_at(event, "preference").map(str::to_owned);
        let signal_id = event.get("signal").map(|signal| link::target(signal).to_owned());
        match (event.known_kind(), slug, signal_id) {
            (Some(Kind::ForceConfirmed), Some(slug), _) => {
                self.remembered.insert(slug);
            }
            (Some(Kind::Promote), Some(slug), Some(signal_id)) => {
                let link = event.get("preference").map(str::to_owned);
                self.origins.push(Origin {
                    signal_id,
                    slug,
                    device: event.place.0.to_string(),
                    link,
                });
            }
            (Some(Kind::NotedRedundant | Kind::SignalSuppressed), slug, Some(signal_id)) => {
                // Two devices may each have filed one waiting signal.
                let is_news = self.repeats.insert(signal_id.clone());
                if let Some(slug) = slug.filter(|_| is_news && event.get("restated").is_some()) {
                    let link = event.get("preference").map(str::to_owned);
                    self.restatements.entry(slug).or_default().push(Restatement {
                        signal_id,
                        at: event.ts,
                        link,
                    });
                }
            }
            _ => {}
        }
    }

    /// A rule that a conflict hid is made again under another id. What was reported of its wording
    /// under the old id goes with it.
    fn follow_recovery(&mut self, event: &Event) {
        let Some((hidden, slug)) = slug_at(event, "recovers").zip(slug_at(event, "preference"))
        else {
            return;
        };
        let link = event.get("recovers");
        let moved = self
            .reports_on(hidden)
            .extract_if(.., |report| report.link.as_deref() == link)
            .collect();
        self.take_over(slug, moved, Vec::new());
        if let Some(said) = self.restatements.get_mut(hidden) {
            let moved = said.extract_if(.., |said| said.link.as_deref() == link).collect();
            self.take_over(slug, Vec::new(), moved);
        }
    }

    /// Gives reports and restatements to the rule `slug`. They lose their links, which name another
    /// rule.
    fn take_over(&mut self, slug: &str, evidence: Vec<Evidence>, said: Vec<Restatement>) {
        let kept = self.reports_on(slug);
        kept.extend(evidence.into_iter().map(|report| Evidence { link: None, ..report }));
        kept.sort_by_key(|report| report.at);
        let kept = self.restatements.entry(slug.to_owned()).or_default();
        kept.extend(said.into_iter().map(|said| Restatement { link: None, ..said }));
    }

    /// Moves the evidence of each merged rule to the rule that was kept. A rule that has been
    /// restored since keeps its own.
    fn follow_merges(&mut self, events: &[Event]) {
        let mut merges: Vec<(&str, &str)> = Vec::new();
        for event in events {
            if event.known_kind() == Some(Kind::Merge) {
                merges.extend(slug_at(event, "keep").zip(slug_at(event, "drop")));
            } else if event.get("from") == Some("retired") {
                merges.retain(|(_, drop)| Some(*drop) != slug_at(event, "preference"));
            }
        }
        let mut kept_as: HashMap<&str, &str> = HashMap::new();
        for (keep, drop) in merges {
            let keep = kept_as.get(keep).copied().unwrap_or(keep);
            kept_as.values_mut().filter(|kept| **kept == drop).for_each(|kept| *kept = keep);
            kept_as.insert(drop, keep);
            self.merge(keep, drop);
        }
    }

    /// Moves what is known of the slug `drop` to the slug `keep`.
    fn merge(&mut self, keep: &str, drop: &str) {
        let evidence = std::mem::take(self.reports_on(drop));
        let said = self.restatements.remove(drop).unwrap_or_default();
        self.take_over(keep, evidence, said);
        if self.remembered.contains(drop) {
            self.remembered.insert(keep.to_owned());
        }
    }

    /// Counts events that are about to be logged.
    pub fn foresee(&mut self, events: &[Event]) {
        for event in events {
            self.enter(event);
            self.enter_revocable(event);
        }
        events.iter().for_each(|event| self.follow_recovery(event));
        self.follow_merges(events);
    }

    /// Every report, whichever project it is from.
    pub fn unfiltered(&self, _: &Key) -> Self {
        Self { sight: Sight::Everything, ..self.clone() }
    }

    /// The signal that each rule was made of, on each device.
    pub fn origins(&self, _: &Key) -> &[Origin] {
        &self.origins
    }

    /// Whether the signal was found to repeat a rule, live or rejected.
    pub fn is_repeat(&self, signal_id: &str) -> bool {
        self.repeats.contains(signal_id)
    }

    /// The files and rows that are skipped.
    pub fn damage(&self) -> Vec<Damage> {
        self.sight.damage(&self.damage)
    }

    /// The evidence for `rule`, oldest first.
    pub fn evidence_for(&self, rule: &Rule) -> Vec<&Evidence> {
        self.reports(rule).filter(|report| self.sight.admits(&report.audience)).collect()
    }

    /// The evidence for `rule` from every project, without its words.
    pub fn marks_for(&self, rule: &Rule) -> Vec<Mark> {
        let marks = self.reports(rule).map(|report| Mark {
            at: report.at,
            result: report.result,
            work: Some(identity(&report.artifact))
                .filter(|work| !work.is_empty())
                .map(memo::quick_hash),
        });
        marks.collect()
    }

    /// The reports on `rule` from every project, without those on an earlier holder of its id.
    fn reports<'a>(&'a self, rule: &Rule) -> impl Iterator<Item = &'a Evidence> {
        // After a rollback or a deletion an id is free again, and another rule may take it.
        let link = LazyCell::new(|| rule.link());
        let is_of_earlier_holder = move |report: &Evidence| {
            let is_other_project = report.audience.is_foreign_to(&rule.audience);
            report.at < rule.created_at
                && report.link.as_ref().is_some_and(|named| *named != *link || is_other_project)
        };
        let all = self.evidence.get(rule.slug()).into_iter().flat_map(|reports| reports.iter());
        all.filter(move |report| !is_of_earlier_holder(report))
    }

    /// Each time that `rule` was said again, in any project.
    pub fn restatements_of<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Restatement> {
        self.restatements.get(rule.slug()).into_iter().flatten().filter(|said| {
            said.at >= rule.created_at
                || said.link.as_ref().is_none_or(|named| *named == rule.link())
        })
    }

    /// Whether the user asked to have `rule` remembered.
    pub fn is_remembered(&self, rule: &Rule) -> bool {
        self.remembered.contains(rule.slug())
    }
}

impl Evidence {
    /// The report without secrets. Other programs write to the log too, and may not have redacted
    /// it.
    pub fn redacted(&self) -> Self {
        Self {
            artifact: redact(&self.artifact),
            note: self.note.as_deref().map(redact),
            ..self.clone()
        }
    }

    /// Whether it is an agent's report that the rule is outdated.
    pub fn awaits_operator(&self) -> bool {
        self.result == EvidenceResult::Outdated && self.by == Actor::Agent
    }

    fn from_event(event: &Event) -> Option<Self> {
        let text = |key| event.get(key).map(str::to_owned);
        let is_agent = event.get("origin_channel") == Some(origin_channel(Actor::Agent));
        Some(Self {
            at: event.ts,
            result: event.get("result")?.parse().ok()?,
            artifact: text("artifact").unwrap_or_default(),
            agent: text("agent").unwrap_or_default(),
            outcome: event.get("outcome").and_then(|outcome| outcome.parse().ok()),
            note: text("note"),
            check: text("check"),
            audience: event.audience(),
            // The TypeScript o2b 1.44, which names no channel, counts by id alone.
            link: event.get("origin_channel").and(text("preference")),
            by: if is_agent { Actor::Agent } else { Actor::Operator },
        })
    }
}

/// The slug of the live rule that `event` links to under `key`.
fn slug_at<'a>(event: &'a Event, key: &str) -> Option<&'a str> {
    link::target(event.get(key)?).strip_prefix("pref-")
}

/// What tells one piece of work from another: its text, or the note that a wikilink leads to.
fn identity(artifact: &str) -> &str {
    let Some(link) = artifact.trim().strip_prefix("[[") else { return artifact.trim() };
    let target = link.split(['|', ']']).next().unwrap_or(link);
    // In `[[PR #100]]` the number is part of the name, and no heading.
    let note = target
        .split_once('#')
        .map(|(note, _)| note)
        .filter(|note| !note.is_empty() && !note.ends_with(' '));
    without_extension(note.unwrap_or(target).trim())
}
