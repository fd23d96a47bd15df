//! What the whole log says about each preference, gathered in one pass.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, Kind, origin_channel};
use crate::context::Actor;
use crate::error::Result;
use crate::text::redact;
use crate::time::Timestamp;
use crate::vault::preference::Preference;
use crate::vault::{Damage, Vault, link};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Applied,
    Violated,
    Outdated,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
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
    #[serde(rename = "result")]
    pub verdict: Verdict,
    pub artifact: String,
    pub agent: String,
    pub outcome: Option<Outcome>,
    pub note: Option<String>,
    pub project: Option<String>,
    pub by: Actor,
    /// The rule with its wording at the time, where that tells it from a namesake.
    #[serde(skip)]
    link: Option<String>,
}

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

#[derive(Debug, Default)]
pub struct Ledger {
    /// By slug, oldest first.
    evidence: HashMap<String, Vec<Evidence>>,
    pub run_ids: HashSet<String>,
    pub rolled_back: HashSet<String>,
    pub last_dream: Option<Dreamt>,
    pub founder: Option<Founder>,
    /// Whether something was rolled back, and the operator has not dreamed since.
    pub is_held: bool,
    pub damage: Vec<Damage>,
}

impl Vault {
    pub fn ledger(&self) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        let mut merges = Vec::new();
        ledger.damage = self.read_log(.., |event| match event.known_kind() {
            Some(Kind::Merge) => merges.push(event),
            _ => ledger.enter(&event),
        })?;
        let mut kept_as: HashMap<&str, &str> = HashMap::new();
        for merge in &merges {
            let is_undone = merge.get("run_id").is_some_and(|run| ledger.rolled_back.contains(run));
            if let (Some(keep), Some(drop), false) =
                (slug_at(merge, "keep"), slug_at(merge, "drop"), is_undone)
            {
                let keep = kept_as.get(keep).copied().unwrap_or(keep);
                kept_as.values_mut().filter(|kept| **kept == drop).for_each(|kept| *kept = keep);
                kept_as.insert(drop, keep);
                ledger.merge(keep, drop);
            }
        }
        Ok(ledger)
    }
}

fn slug_at<'a>(event: &'a Event, key: &str) -> Option<&'a str> {
    link::target(event.get(key)?).strip_prefix("pref-")
}

impl Ledger {
    fn enter(&mut self, event: &Event) {
        let device = &*event.place.0;
        let founder = self
            .founder
            .get_or_insert_with(|| Founder { device: device.to_owned(), last_seen: event.ts });
        if founder.device == device {
            founder.last_seen = event.ts;
        }
        let run_id = || event.get("run_id").map(str::to_owned);
        match (event.known_kind(), slug_at(event, "preference")) {
            (Some(Kind::ApplyEvidence), Some(slug)) => {
                self.evidence.entry(slug.to_owned()).or_default().extend(Evidence::of(event))
            }
            // Pinning a rule is the operator's answer to an agent that called it outdated.
            (Some(Kind::Pin), Some(slug)) => {
                self.evidence
                    .entry(slug.to_owned())
                    .or_default()
                    .retain(|event| !event.awaits_operator());
            }
            // Stating a rule again is the operator's answer to anyone.
            (Some(Kind::ForceConfirmed), Some(slug))
                if event.get("origin_channel") == Some(origin_channel(Actor::Operator)) =>
            {
                self.evidence
                    .entry(slug.to_owned())
                    .or_default()
                    .retain(|event| event.verdict != Verdict::Outdated);
            }
            (Some(Kind::Dream), _) => {
                self.run_ids.extend(run_id());
                let agent = event.get("agent").unwrap_or_default().to_owned();
                self.last_dream = Some(Dreamt { at: event.ts, agent, device: device.to_owned() });
                self.is_held &= event.get("origin_channel") == Some(origin_channel(Actor::Agent));
            }
            (Some(Kind::Rollback), _) => {
                self.rolled_back.extend(run_id());
                self.is_held = true;
            }
            _ => {}
        }
    }

    /// Moves the evidence of the slug `drop` to the slug `keep`.
    pub fn merge(&mut self, keep: &str, drop: &str) {
        let moved = self.evidence.remove(drop).unwrap_or_default();
        let kept = self.evidence.entry(keep.to_owned()).or_default();
        kept.extend(moved.into_iter().map(|event| Evidence { link: None, ..event }));
        kept.sort_by_key(|event| event.at);
    }

    /// The evidence for `preference`, oldest first.
    pub fn of(&self, preference: &Preference) -> Vec<&Evidence> {
        // After a rollback or a deletion an id is free again, and another rule may take it.
        let link = LazyCell::new(|| preference.link());
        let is_of_earlier_holder = |event: &Evidence| {
            let is_other_project = preference.project.is_some()
                && event.project.is_some()
                && event.project != preference.project;
            event.at < preference.created_at
                && event.link.as_ref().is_some_and(|named| *named != *link || is_other_project)
        };
        let all = self.evidence.get(preference.slug()).into_iter().flatten();
        all.filter(|event| !is_of_earlier_holder(event)).collect()
    }
}

impl Evidence {
    /// For showing: other programs write to the log too, and may not have redacted it.
    pub fn redacted(&self) -> Self {
        Self {
            artifact: redact(&self.artifact),
            note: self.note.as_deref().map(redact),
            ..self.clone()
        }
    }

    /// Whether it is an agent's report that the rule is outdated.
    pub fn awaits_operator(&self) -> bool {
        self.verdict == Verdict::Outdated && self.by == Actor::Agent
    }

    fn of(event: &Event) -> Option<Self> {
        let text = |key| event.get(key).map(str::to_owned);
        let is_agent = event.get("origin_channel") == Some(origin_channel(Actor::Agent));
        Some(Self {
            at: event.ts,
            verdict: event.get("result")?.parse().ok()?,
            artifact: text("artifact").unwrap_or_default(),
            agent: text("agent").unwrap_or_default(),
            outcome: event.get("outcome").and_then(|outcome| outcome.parse().ok()),
            note: text("note"),
            project: text("project"),
            // The TypeScript o2b 1.44, which names no channel, counts by id alone.
            link: event.get("origin_channel").and(text("preference")),
            by: if is_agent { Actor::Agent } else { Actor::Operator },
        })
    }
}
