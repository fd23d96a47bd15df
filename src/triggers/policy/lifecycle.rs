//! The decisions on a trigger's life.
//!
//! [`Admit`] says whether a finding becomes a new trigger, [`Clock`] what time has done to a
//! trigger, and [`Transition`] what a [`Verb`] does to it. All three see the trigger as
//! [`TriggerFacts`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::trigger::{Status, Trigger, Urgency};
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::policy::{Act, Decision, Effect};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriggerFacts {
    pub kind: String,
    pub urgency: Urgency,
    pub status: Status,
    /// The status that its snooze or suppression interrupted.
    pub interrupted: Option<Status>,
    /// Days until it expires; negative afterwards.
    pub days_left: f64,
    /// Days until its snooze ends; negative afterwards, and 0 if its file does not say.
    pub snooze_days_left: f64,
    /// Days since a brief last showed it, or else since it was made.
    pub delivered_days: f64,
    /// Days since it was acted on or dismissed, or else since it was made.
    pub resolved_days: f64,
}

impl TriggerFacts {
    /// The facts of a stored trigger, with its times as days from `now`.
    pub fn new(trigger: &Trigger, now: Timestamp) -> Self {
        let since = |at: Option<Timestamp>| now.days_since(at.unwrap_or(trigger.created_at));
        Self {
            kind: trigger.kind.clone(),
            urgency: trigger.urgency,
            status: trigger.status,
            interrupted: trigger.interrupted(),
            days_left: trigger.expires_at.days_since(now),
            snooze_days_left: trigger.snoozed_until.map_or(0.0, |until| until.days_since(now)),
            delivered_days: since(trigger.delivered_at),
            resolved_days: since(trigger.resolved_at),
        }
    }
}

/// Whether a finding becomes a new trigger. It is asked again after a wake.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Admit {
    pub finding: FindingFacts,
    /// The newest record of the same finding.
    pub trigger: Option<TriggerFacts>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FindingFacts {
    pub kind: String,
    /// Its artifacts that the record does not name, if that names any.
    pub new_artifacts: usize,
    /// Whether its fingerprint differs from the one taken at the dismissal or snooze.
    pub new_fingerprint: bool,
    /// Whether this scan has met its key before.
    pub repeated: bool,
    /// The triggers of its kind that this scan has made.
    pub made_of_kind: usize,
}

impl Decision for Admit {
    const NAME: &'static str = "admit";
    const NOUN: &'static str = "finding";
    type Outcome = Admission;

    fn effect(outcome: Admission) -> Effect {
        match outcome {
            Admission { wake: true, .. } => Effect::event("wake its trigger"),
            Admission { skip: Some(reason), .. } => {
                Effect::State(format!("be skipped as {reason}"))
            }
            Admission { skip: None, .. } => Effect::State("become a new trigger".to_owned()),
        }
    }
}

/// With neither key, a new trigger is made.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    /// The name under which the scan reports that it made none.
    pub skip: Option<String>,
    /// Gives a snoozed record its interrupted status back.
    #[serde(default)]
    pub wake: bool,
}

impl Admission {
    /// Whether a new trigger is to be made.
    pub fn is_new(&self) -> bool {
        self.skip.is_none() && !self.wake
    }
}

/// What time has done to a record, whenever it is read. It is asked again after a wake.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Clock {
    pub trigger: TriggerFacts,
}

impl Decision for Clock {
    const NAME: &'static str = "clock";
    const NOUN: &'static str = "trigger";
    type Outcome = Act<Tick>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            Tick::Stay => Effect::Nothing,
            Tick::Wake => Effect::event("wake"),
            Tick::Expire => Effect::event("expire"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tick {
    Stay,
    Wake,
    Expire,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    /// The morning brief shows it.
    #[default]
    Deliver,
    /// A scan no longer finds it.
    Lapse,
    Acknowledge,
    Act,
    Dismiss,
    Suppress,
    Unsuppress,
    Snooze,
    Unsnooze,
}

/// What a verb does to a trigger.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Transition {
    pub verb: Verb,
    pub by: Actor,
    pub trigger: TriggerFacts,
}

impl Decision for Transition {
    const NAME: &'static str = "transition";
    const NOUN: &'static str = "request";
    type Outcome = Move;

    fn effect(outcome: Move) -> Effect {
        Effect::State(match outcome {
            Move { restore: true, .. } => "restore the interrupted status".to_owned(),
            Move { to: Some(status), .. } => format!("lead to {status}"),
            Move { to: None, .. } => "be refused".to_owned(),
        })
    }
}

/// With neither key, the verb is refused.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// Its new status.
    pub to: Option<Status>,
    /// Gives it its interrupted status back.
    #[serde(default)]
    pub restore: bool,
}
