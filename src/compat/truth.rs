//! Recording a claim about an entity, and asking what has been claimed.
//!
//! A [`Claim`] gives a value for one aspect of an entity. `learning::claims` reads them and folds
//! them into [`Slot`]s, and [`truth`] is the tool on top of that. Its lists page by time: a reply's
//! `next_since` is the next call's `since`.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::input::Field;
use crate::brain::operation::{Replies, Tool};
use crate::brain::{Brain, cursor};
use crate::change::Plan;
use crate::env::time::{Timestamp, When};
use crate::error::{Error, Result};
use crate::learning::claims::{self, Claim, Collision, FORMAT, Quantity, STREAM, Slot, ValueKind};
use crate::text::{self, line, words};

const DEFAULT_LIMIT: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// Record a fact.
    Ingest(Ingest),
    /// Each fact's latest value.
    Slots(Window),
    /// The contested ones.
    Conflicts(Window),
    /// The claims themselves.
    Events(Window),
    /// Entities that several agents wrote of lately.
    Collisions(Window),
    /// Add up quantities.
    Aggregate(Aggregate),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ingest {
    entity: String,
    aspect: String,
    value: String,
    /// Where it was learned.
    source: String,
    agent: Option<String>,
    quantity_value: Option<f64>,
    quantity_unit: Option<String>,
    quantity_action: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Window {
    pub entity: Option<String>,
    pub aspect: Option<String>,
    /// To page, give the last reply's next_since.
    pub since: Option<When>,
    pub limit: Option<usize>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Aggregate {
    entity: Option<String>,
    action: Option<String>,
    unit: Option<String>,
}

/// The reply to each kind of [`Request`].
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Ingested { claim: Claim, contested: bool },
    Slots { slots: Vec<Slot>, next_since: Option<Timestamp> },
    Conflicts { conflicts: Vec<Slot>, next_since: Option<Timestamp> },
    Events { events: Vec<Claim>, next_since: Option<Timestamp> },
    Collisions { collisions: Vec<Collision>, next_since: Option<Timestamp> },
    Sum { total: f64, count: usize, unit: Option<String>, contributions: Vec<Claim> },
}

/// The MCP tool `brain_truth`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_truth",
        truth,
        "Record a fact about an entity, or ask what is claimed and where sources disagree.",
    )
    .by("operation")
    .replying(Replies::Quotes)
}

/// Records a claim, or answers a question about the claims. Only recording takes the lock.
pub fn truth(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let brain = brain.lock_if(matches!(request, Request::Ingest(_)))?;
    let claims = claims::read(brain)?;
    Ok(match request {
        Request::Ingest(request) => {
            let brain = brain.as_agent(request.agent.as_deref())?;
            // The reply needs the policy, so a broken one must fail before the write.
            brain.learning()?;
            let claim = ingest(brain, request)?;
            let rivals = claims.into_iter().filter(|old| {
                (&old.entity, &old.aspect, &old.project)
                    == (&claim.entity, &claim.aspect, &claim.project)
            });
            let slots = claims::slots(brain, &rivals.chain([claim.clone()]).collect_vec())?;
            Response::Ingested { contested: slots[0].contested, claim }
        }
        Request::Slots(window) => {
            let slots = claims::slots(brain, &window.about(claims))?;
            let (slots, next_since) = window.page(slots, |slot| slot.current.ts)?;
            Response::Slots { slots, next_since }
        }
        Request::Conflicts(window) => {
            let mut slots = claims::slots(brain, &window.about(claims))?;
            slots.retain(|slot| slot.contested);
            let (conflicts, next_since) = window.page(slots, |slot| slot.current.ts)?;
            Response::Conflicts { conflicts, next_since }
        }
        Request::Events(window) => {
            let (events, next_since) = window.page(window.about(claims), |claim| claim.ts)?;
            Response::Events { events, next_since }
        }
        Request::Collisions(window) => {
            let collisions = claims::collisions(brain, &window.about(claims))?;
            let (collisions, next_since) = window.page(collisions, |found| found.detected_at)?;
            Response::Collisions { collisions, next_since }
        }
        Request::Aggregate(request) => aggregate(claims::slots(brain, &claims)?, request)?,
    })
}

/// Checks, redacts and stores one claim.
fn ingest(brain: &Brain<'_>, request: &Ingest) -> Result<Claim> {
    let label = |name, given: &Option<String>| {
        Ok::<_, Error>(Field::name(name).optional(given.as_deref())?.map(|label| key(&label)))
    };
    let unit = label("quantity_unit", &request.quantity_unit)?;
    let action = label("quantity_action", &request.quantity_action)?;
    if request.quantity_value.is_none() && (unit.is_some() || action.is_some()) {
        return Err(Error::invalid("quantity_unit and quantity_action need a quantity_value"));
    }
    let aspect = Field::name("aspect").required(&request.aspect)?;
    let value = Field::sentence("value").required(&request.value)?;
    // The aspect, such as `password`, may be all that marks the value as a secret.
    let stated = format!("{aspect}: {value:?}");
    let claim = Claim {
        v: FORMAT,
        ts: brain.now,
        agent: brain.agent.clone(),
        entity: key(&Field::name("entity").required(&request.entity)?),
        aspect: key(&aspect),
        value: if text::redact(&stated) == stated { value } else { text::MASK.to_owned() },
        value_kind: request.quantity_value.map_or(ValueKind::Text, |_| ValueKind::Quantity),
        quantity: request.quantity_value.map(|value| Quantity { value, unit, action }),
        source: Field::SOURCE.required(&request.source)?,
        project: brain.home()?.into(),
    };
    let mut plan = Plan::default();
    STREAM.append(&mut plan, brain, [&claim])?;
    brain.writer().commit(plan)?;
    Ok(claim)
}

/// Adds up quantities, which must share a unit. Only each slot's latest value counts, so that a
/// corrected figure is not added twice.
fn aggregate(slots: Vec<Slot>, request: &Aggregate) -> Result<Response> {
    let mut contributions: Vec<_> = slots.into_iter().map(|slot| slot.current).collect();
    contributions.retain(|claim| {
        claim.quantity.as_ref().is_some_and(|Quantity { unit, action, .. }| {
            passes(&request.entity, Some(&claim.entity))
                && passes(&request.action, action.as_ref())
                && passes(&request.unit, unit.as_ref())
        })
    });
    let quantities = || contributions.iter().filter_map(|claim| claim.quantity.as_ref());
    let unit = quantities().next().and_then(|first| first.unit.clone());
    if quantities().any(|quantity| quantity.unit != unit) {
        return Err(
            Error::invalid("those quantities are in several units").help("give one as `unit`")
        );
    }
    let total = quantities().fold(0.0, |total, quantity| total + quantity.value);
    Ok(Response::Sum { total, count: contributions.len(), unit, contributions })
}

impl Window {
    /// The claims on the window's entity and aspect.
    fn about(&self, mut claims: Vec<Claim>) -> Vec<Claim> {
        claims.retain(|claim| {
            passes(&self.entity, Some(&claim.entity)) && passes(&self.aspect, Some(&claim.aspect))
        });
        claims
    }

    /// One page of `rows`, oldest first, and the time at which the next starts. A page never ends
    /// within one instant, or the next would repeat or skip some of it.
    fn page<T>(
        &self,
        mut rows: Vec<T>,
        time: fn(&T) -> Timestamp,
    ) -> Result<(Vec<T>, Option<Timestamp>)> {
        let limit = cursor::limit(self.limit, DEFAULT_LIMIT, cursor::MAX_LIMIT)?;
        rows.retain(|row| self.since.is_none_or(|since| time(row) >= since.start()));
        rows.sort_by_key(time);
        let last = rows.get(limit - 1).map(time);
        let rest =
            rows.split_off(rows.partition_point(|row| last.is_none_or(|last| time(row) <= last)));
        Ok((rows, rest.first().map(time)))
    }
}

/// A name as it is stored and compared: folded, and on one line.
fn key(name: &str) -> String {
    words::fold(&line::single(name))
}

/// Whether `found` passes a filter. Anything passes one that is not set.
fn passes(wanted: &Option<String>, found: Option<&String>) -> bool {
    wanted.as_ref().is_none_or(|wanted| found.is_some_and(|found| key(wanted) == key(found)))
}
