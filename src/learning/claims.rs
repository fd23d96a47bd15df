//! The facts that agents have claimed, and where they disagree.
//!
//! [`read`] gives the stored [`Claim`]s. [`slots`] groups them by fact, and asks the `contest`
//! decision whether an earlier value disputes the latest. [`collisions`] groups them by entity, and
//! asks `collide` whether several agents are writing of it at once.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::stream::Stream;
use crate::brain::{Audience, Brain, Owned, layout};
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::policy::{Decision, Effect};
use crate::text::{self, words};

/// Where claims are stored.
pub const STREAM: Stream<'_> = Stream { folder: layout::TRUTH, base: "claims" };
/// The version of a claim's row. Rows of any other are skipped.
pub const FORMAT: u32 = 1;

/// One agent's statement that an aspect of an entity has some value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub v: u32,
    pub ts: Timestamp,
    pub agent: String,
    pub entity: String,
    pub aspect: String,
    pub value: String,
    #[serde(rename = "valueKind")]
    pub value_kind: ValueKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

impl Owned for Claim {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

/// Whether a claim's value is plain text, or also has a [`Quantity`].
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueKind {
    Text,
    Quantity,
}

/// A claim's value as a number.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Quantity {
    pub value: f64,
    pub unit: Option<String>,
    pub action: Option<String>,
}

/// All that has been claimed of one aspect of one entity, in one project.
#[derive(Debug, Serialize)]
pub struct Slot {
    pub entity: String,
    pub aspect: String,
    pub current: Claim,
    /// The latest claim of each other value, newest first.
    pub history: Vec<Claim>,
    /// Whether `learning.contest` finds that any of `history` disputes the current value.
    pub contested: bool,
}

/// Agents that wrote of one entity at about the same time, from different sources.
#[derive(Debug, Serialize)]
pub struct Collision {
    pub entity: String,
    pub project: Option<String>,
    pub agents: BTreeSet<String>,
    pub aspects: BTreeSet<String>,
    pub sources: BTreeSet<String>,
    pub claims: usize,
    pub detected_at: Timestamp,
}

/// The claims that the caller may see, oldest first and without secrets.
pub fn read(brain: &Brain<'_>) -> Result<Vec<Claim>> {
    let rows = brain.rows::<Claim>(STREAM)?.into_iter().map(|(_, claim)| claim);
    let readable = rows.filter(|claim| claim.v == FORMAT);
    let mut claims: Vec<_> =
        readable.map(|claim| Claim { value: text::redact(&claim.value), ..claim }).collect();
    claims.sort_by_key(|claim| claim.ts);
    Ok(claims)
}

/// One slot for each fact among `claims`, which must be oldest first.
pub fn slots(brain: &Brain<'_>, claims: &[Claim]) -> Result<Vec<Slot>> {
    let learning = brain.learning()?;
    let groups =
        grouped(claims.iter().rev(), |claim| (&claim.entity, &claim.aspect, &claim.project));
    let slot = |mut versions: Vec<&Claim>| {
        let mut values = BTreeSet::new();
        versions.retain(|claim| values.insert(words::fold(&claim.value)));
        let current = versions[0];
        let history = &versions[1..];
        let mut contested = false;
        for old in history {
            let same_source = old.source == current.source;
            let same_agent = old.agent == current.agent;
            let facts =
                Contest { same_source, same_agent, days_apart: current.ts.days_since(old.ts) };
            contested |= learning.decide(&current.entity, facts)?.outcome.holds;
        }
        Ok(Slot {
            entity: current.entity.clone(),
            aspect: current.aspect.clone(),
            contested,
            current: current.clone(),
            history: history.iter().copied().cloned().collect(),
        })
    };
    groups.map(slot).collect()
}

/// The collisions among the recent ones of `claims`, which must be oldest first.
pub fn collisions(brain: &Brain<'_>, claims: &[Claim]) -> Result<Vec<Collision>> {
    let learning = brain.learning()?;
    let since = brain.now.minus_days(learning.params.claim_collision_days);
    let groups = grouped(claims.iter().filter(|claim| claim.ts >= since), |claim| {
        (&claim.entity, &claim.project)
    });
    let found = groups.map(|claims| {
        let all =
            |part: fn(&Claim) -> &String| claims.iter().map(|claim| part(claim).clone()).collect();
        let last = claims[claims.len() - 1];
        Collision {
            entity: last.entity.clone(),
            project: last.project.clone(),
            agents: all(|claim| &claim.agent),
            aspects: all(|claim| &claim.aspect),
            sources: all(|claim| &claim.source),
            claims: claims.len(),
            detected_at: last.ts,
        }
    });
    let mut collisions = Vec::new();
    for found in found {
        let facts = Collide { agents: found.agents.len(), sources: found.sources.len() };
        collisions.extend(learning.decide(&found.entity, facts)?.outcome.holds.then_some(found));
    }
    Ok(collisions)
}

/// Groups `claims` by `key`, and keeps their order. No group is empty.
fn grouped<'c, K: Ord>(
    claims: impl Iterator<Item = &'c Claim>,
    key: impl Fn(&'c Claim) -> K,
) -> impl Iterator<Item = Vec<&'c Claim>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    claims.for_each(|claim| groups.entry(key(claim)).or_default().push(claim));
    groups.into_values()
}

/// Whether an earlier value of a fact contests its latest, or has merely been replaced by it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Contest {
    pub same_source: bool,
    pub same_agent: bool,
    pub days_apart: f64,
}

impl Decision for Contest {
    const NAME: &'static str = "contest";
    const NOUN: &'static str = "claim";
    type Outcome = Holds;

    fn effect(outcome: Holds) -> Effect {
        Effect::State(if outcome.holds { "be contested" } else { "stand" }.to_owned())
    }
}

/// Whether the claims of the last `claim_collision_days` about one entity are a collision.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Collide {
    /// How many different ones made them.
    pub agents: usize,
    /// How many different ones they name.
    pub sources: usize,
}

impl Decision for Collide {
    const NAME: &'static str = "collide";
    const NOUN: &'static str = "subject";
    type Outcome = Holds;

    fn effect(outcome: Holds) -> Effect {
        Effect::State(if outcome.holds { "be a collision" } else { "be no collision" }.to_owned())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Holds {
    pub holds: bool,
}
