//! The decisions that turn signals into rules.
//!
//! A signal goes to [`Triage`], or to [`Remember`] if it asks for a rule outright. Signals that
//! count go on to [`Promote`], or to [`Rebut`] if they oppose a rule. [`Replace`] and [`Share`]
//! settle what a new rule does to others. `draft` gathers the facts for all of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RuleFacts;
use crate::brain::rule::Status;
use crate::brain::signal::{Sign, Verb};
use crate::env::Actor;
use crate::policy::{Act, Decision, Effect};

/// What becomes of one signal.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Triage {
    pub signal: SignalFacts,
    /// The rule that the signal names in `same_as`, or else one in its words.
    pub same: Option<SameRule>,
    /// The live rule on the signal's topic: its project's own, or else the global one.
    pub rule: Option<KnownRule>,
    pub rejections: Rejections,
}

impl Decision for Triage {
    const NAME: &'static str = "triage";
    const NOUN: &'static str = "signal";
    type Outcome = Act<TriageAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            TriageAction::Count => Effect::event("count"),
            TriageAction::Restate => Effect::event("confirm the rule that it repeats"),
            TriageAction::Wait => Effect::Nothing,
            TriageAction::Redundant => Effect::event("be filed as redundant"),
            TriageAction::Suppress => Effect::event("be suppressed"),
            TriageAction::Archive => Effect::event("be archived"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignalFacts {
    pub id: String,
    pub topic: String,
    pub sign: Sign,
    pub agent: String,
    pub scope: Option<String>,
    /// Absent for a global signal.
    pub project: Option<String>,
    pub age_days: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KnownRule {
    pub id: String,
    pub status: Status,
    /// The sign of most of the signals that made it.
    pub sign: Sign,
    /// Absent for a global rule.
    pub project: Option<String>,
    pub pinned: bool,
    /// How much of its wording the new principle shares, from 0 to 1.
    pub overlap: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SameRule {
    pub id: String,
    /// Whether the signal names it, and does not merely have its words.
    pub named: bool,
    /// Whether the operator has rejected it. Otherwise it is live.
    pub rejected: bool,
    /// Absent for a global rule. It is another project's only if it is marked `everywhere`.
    pub project: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rejections {
    /// Rejected rules on this topic, global or of this project, that had no scope.
    pub whole_topic: usize,
    /// Those that had this scope.
    pub same_scope: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TriageAction {
    /// It counts towards a new rule. Where signals meet by topic, it may count against one.
    Count,
    /// It confirms the `same` rule, and raises its rank. Without one, it counts.
    Restate,
    /// It stays in the inbox and does not count.
    Wait,
    /// It is processed as agreeing with the rule.
    Redundant,
    /// It is processed without counting.
    Suppress,
    /// It moves to `inbox/archived/`.
    Archive,
}

/// Whether the signals that count make a rule: those in one wording, or else those on one topic.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Promote {
    pub topic: TopicFacts,
    pub signals: Votes,
}

impl Decision for Promote {
    const NAME: &'static str = "promote";
    const NOUN: &'static str = "topic";
    type Outcome = Act<PromoteAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            PromoteAction::Learn => Effect::event("become a rule"),
            PromoteAction::Wait => Effect::Nothing,
            PromoteAction::Contradiction => Effect::event("be reported as a contradiction"),
            PromoteAction::Hold => Effect::event("be held back"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TopicFacts {
    pub name: String,
    /// Absent for global signals.
    pub project: Option<String>,
    /// The scope that the rule would have.
    pub scope: Option<String>,
    /// Global rules on the topic.
    pub global_rules: usize,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Votes {
    /// Signals of the more frequent sign.
    pub majority: usize,
    /// Signals of the other sign.
    pub minority: usize,
    /// Different agents among the majority.
    pub agents: usize,
    /// Whole days since the majority's first signal.
    pub oldest_age_days: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PromoteAction {
    /// A rule goes on trial, in the newest wording of the majority.
    Learn,
    /// The signals stay in the inbox.
    Wait,
    /// They stay, and the dream reports a contradiction.
    Contradiction,
    /// They stay, and the dream reports that a guardrail holds them.
    Hold,
}

/// Whether the signals against their project's rule overturn it. It is asked only where signals meet by topic.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rebut {
    pub preference: RuleFacts,
    pub signals: Opposition,
}

impl Decision for Rebut {
    const NAME: &'static str = "rebut";
    const NOUN: &'static str = "preference";
    type Outcome = Act<RebutAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            RebutAction::Rebut => Effect::event("be rebutted"),
            RebutAction::Contradiction => Effect::Nothing,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Opposition {
    /// Signals that count against the rule.
    pub opposing: usize,
    /// Different agents among them.
    pub agents: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RebutAction {
    /// The rule retires, if the `retire` decision agrees, and the newest signal's wording goes on trial.
    Rebut,
    /// The signals stay, and the dream reports a contradiction.
    Contradiction,
}

/// What becomes of a rule that is asked for outright, by `teach`, `remember:` or `force_confirmed`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remember {
    pub request: RememberRequest,
    /// The rule that the request names in `same_as`, or else one in its words.
    pub same: Option<SameRule>,
    /// The live rule on the topic: the project's own, or else the global one.
    pub rule: Option<KnownRule>,
    pub rejections: Rejections,
}

impl Decision for Remember {
    const NAME: &'static str = "remember";
    const NOUN: &'static str = "request";
    type Outcome = Act<RememberAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            RememberAction::Trial | RememberAction::Replace => Effect::event("put a rule on trial"),
            RememberAction::Confirm => Effect::event("confirm a rule"),
            RememberAction::Pin => Effect::event("pin a rule"),
            RememberAction::Decline => Effect::event("be declined"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RememberRequest {
    pub verb: Verb,
    pub by: Actor,
    pub topic: String,
    pub sign: Sign,
    pub scope: Option<String>,
    /// Absent for a global rule.
    pub project: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RememberAction {
    /// The rule goes on trial now, and never rests. One that is known already is confirmed.
    Trial,
    /// Likewise, in place of its project's rule on the topic.
    Replace,
    /// It is confirmed now, as the user's own words.
    Confirm,
    /// Likewise, and it is pinned.
    Pin,
    /// It is weighed as an ordinary signal.
    Decline,
}

/// What becomes of a rule that another is said to replace.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Replace {
    pub preference: RuleFacts,
    pub request: ReplaceRequest,
}

impl Decision for Replace {
    const NAME: &'static str = "replace";
    const NOUN: &'static str = "preference";
    type Outcome = Act<ReplaceAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::event(match outcome.action {
            ReplaceAction::Retire => "be replaced",
            ReplaceAction::Except => "get an exception",
            ReplaceAction::Ask => "wait for the operator to be replaced",
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplaceRequest {
    /// Whether the operator asks for it outright: by `teach`, `pin` or `--force-confirmed`.
    pub by_operator: bool,
    /// Where it was said. Absent outside any project.
    pub project: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplaceAction {
    /// It retires at once.
    Retire,
    /// It stays live, and is not shown where the new rule holds.
    Except,
    /// It stays in force, and the new rule waits for the operator.
    Ask,
}

/// Whether a rule that one or more projects have learned holds everywhere.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Share {
    pub rule: SharedRule,
}

impl Decision for Share {
    const NAME: &'static str = "share";
    const NOUN: &'static str = "preference";
    type Outcome = Act<ShareAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            ShareAction::Global => Effect::event("become global"),
            ShareAction::Local => Effect::Nothing,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SharedRule {
    pub topic: String,
    /// The scopes of those copies that have one.
    pub scopes: Vec<String>,
    /// Projects that have the rule.
    pub projects: usize,
    /// Those of them in which it is confirmed.
    pub confirmed: usize,
    /// Those of them in which it is pinned.
    pub pinned: usize,
    /// Those of them in which it is marked `everywhere`.
    pub everywhere: usize,
    /// Whether one project has just said again what another marked `everywhere`.
    pub seconded: bool,
    /// Live global rules to which a copy is an exception.
    pub global_rules: usize,
    /// Global rules that say the same, and that the operator rejected.
    pub global_rejections: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ShareAction {
    /// The seconding copy, or else the best established, becomes global. Unpinned others merge into it.
    Global,
    /// Each copy stays in its project.
    Local,
}
