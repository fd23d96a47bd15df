//! The decisions that weigh a rule's evidence.
//!
//! A dream asks [`Discount`] and [`Banding`] for a rule's confidence, [`Review`] for its status,
//! [`Retire`] before it retires, and [`Trending`] for its trend. [`RuleFacts`] describes a rule to
//! these decisions, and to those of other policies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Params;
use crate::brain::rule::{Band, RetiredReason, Rule, Standing, Status, Trend};
use crate::env::time::Timestamp;
use crate::policy::{Act, Decision, Effect};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleFacts {
    pub id: String,
    pub topic: String,
    pub status: Status,
    pub scope: Option<String>,
    /// Absent for a global rule.
    pub project: Option<String>,
    /// Whether its file says `visibility: private`. No agent is shown it then, whatever a policy says.
    pub is_private: bool,
    pub pinned: bool,
    pub confidence: Band,
    /// From 0 to 1: the Wilson bound of its evidence, and in the high band at least `high_min`.
    pub confidence_value: f64,
    pub applied: u32,
    pub violated: u32,
    /// How often it has been said again.
    pub restated: u32,
    /// Whether the user gave it outright: by `teach`, `edit`, `remember:` or `--force-confirmed`.
    pub own_words: bool,
    /// Whether it forbids some command, path or text.
    pub has_check: bool,
    /// Whether it is only about some files.
    pub has_file_scope: bool,
    /// Days since it was learned.
    pub age_days: f64,
    /// Days since its last evidence, or else since it was confirmed; 0 with neither.
    pub idle_days: f64,
    /// Days until its `unconfirmed_until`; negative afterwards.
    pub trial_days_left: f64,
    /// Days until its `expiration_date`, if it has one; negative afterwards.
    pub expires_in_days: Option<f64>,
    /// Whether its file names a rule in `superseded_by`.
    pub superseded: bool,
}

impl RuleFacts {
    /// The facts of `rule` if it had `standing`, which a dream may not have saved yet.
    pub fn new(rule: &Rule, standing: &Standing, params: &Params, now: Timestamp) -> Self {
        let trial_end = rule
            .unconfirmed_until
            .unwrap_or_else(|| rule.created_at.plus_days(params.unconfirmed_window_days));
        Self {
            id: rule.id.clone(),
            topic: rule.topic.to_string(),
            status: standing.status,
            scope: rule.scope.clone(),
            project: rule.home.project().map(str::to_owned),
            is_private: rule.audience.is_private(),
            pinned: rule.pinned,
            confidence: standing.band,
            confidence_value: standing.confidence,
            applied: standing.applied,
            violated: standing.violated,
            restated: standing.restated,
            own_words: rule.own_words,
            has_check: rule.check.forbids_anything(),
            has_file_scope: rule.check.is_scoped(),
            age_days: now.days_since(rule.created_at),
            idle_days: standing
                .last_evidence_at
                .or(standing.confirmed_at)
                .map_or(0.0, |at| now.days_since(at)),
            trial_days_left: trial_end.days_since(now),
            expires_in_days: rule.expiration_date.map(|deadline| deadline.0.end().days_since(now)),
            superseded: !rule.superseded_by.is_empty(),
        }
    }

    /// The facts as the rule's file has them.
    pub fn saved(rule: &Rule, params: &Params, now: Timestamp) -> Self {
        Self::new(rule, &rule.standing(), params, now)
    }
}

/// What the evidence, counted afresh from the log, makes of a rule. It is asked again after each
/// change of status, until nothing changes.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    pub preference: RuleFacts,
    pub evidence: EvidenceFacts,
    pub trial: TrialFacts,
    pub successors: Successors,
}

impl Decision for Review {
    const NAME: &'static str = "review";
    const NOUN: &'static str = "preference";
    type Outcome = ReviewOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        match (outcome.retire, outcome.status) {
            (Some(_), _) => Effect::event("retire"),
            (None, Some(LiveStatus::Unconfirmed)) => Effect::event("go back on trial"),
            (None, Some(LiveStatus::Confirmed)) => Effect::event("be confirmed"),
            (None, Some(LiveStatus::Quarantine)) => Effect::event("enter quarantine"),
            (None, Some(LiveStatus::Resting)) => Effect::event("go to rest"),
            (None, None) => Effect::Nothing,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceFacts {
    /// Applications since the rule was last saved, or since its status changed in this dream.
    pub new_applications: u32,
    /// Violations since then.
    pub new_violations: u32,
    /// The operator's reports that the rule is outdated.
    pub outdated: u32,
    /// Such reports from agents, unless the rule has been pinned or said again since.
    pub outdated_by_agents: u32,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TrialFacts {
    /// The fresh sessions on this device that were shown the rule while it was on trial.
    pub sessions: usize,
    /// The different days that they were on.
    pub working_days: usize,
    /// Whether the user asked to have it remembered, in their own words or through an agent.
    pub remembered: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Successors {
    /// Rules that hold here, were made to replace it, and are on trial.
    pub on_trial: usize,
    /// Those that have passed their trial.
    pub confirmed: usize,
}

/// With neither key, the rule stays as it is.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewOutcome {
    /// The rule's new status.
    pub status: Option<LiveStatus>,
    /// The reason to retire it, if the `retire` decision agrees. It wins over `status`.
    pub retire: Option<RetiredReason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LiveStatus {
    Unconfirmed,
    Confirmed,
    Quarantine,
    Resting,
}

impl From<LiveStatus> for Status {
    fn from(status: LiveStatus) -> Self {
        match status {
            LiveStatus::Unconfirmed => Self::Unconfirmed,
            LiveStatus::Confirmed => Self::Confirmed,
            LiveStatus::Quarantine => Self::Quarantine,
            LiveStatus::Resting => Self::Resting,
        }
    }
}

/// Whether a retirement that `review` or `rebut` proposes goes ahead. The preference is as its
/// file has it, before this dream's evidence.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retire {
    pub preference: RuleFacts,
    pub retirement: RetirementFacts,
}

impl Decision for Retire {
    const NAME: &'static str = "retire";
    const NOUN: &'static str = "preference";
    type Outcome = Act<RetireAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(
            match outcome.action {
                RetireAction::Retire => "be allowed to retire",
                RetireAction::Keep => "be kept from retiring",
                RetireAction::Ask => "wait for the operator to retire",
                RetireAction::Withhold => "be left untouched rather than retire",
            }
            .to_owned(),
        )
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetirementFacts {
    pub reason: RetiredReason,
    /// Reports from the command line behind that reason: of the rule being outdated, or of
    /// violations. 0 for any other reason.
    pub operator_reports: usize,
    /// Different projects whose agents sent such reports.
    pub reporting_projects: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RetireAction {
    /// The rule retires.
    Retire,
    /// It stays live, and no rebuttal goes on trial.
    Keep,
    /// Likewise, and `brain status` asks the operator to decide.
    Ask,
    /// Its file is left exactly as it is. A rebuttal still goes on trial.
    Withhold,
}

/// How far the outcomes of applying a rule lower its confidence.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Discount {
    pub outcomes: Outcomes,
}

impl Decision for Discount {
    const NAME: &'static str = "discount";
    const NOUN: &'static str = "preference";
    type Outcome = DiscountOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(format!("keep {:.0}% of the measured confidence", outcome.factor * 100.0))
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Outcomes {
    /// Applications after which the work succeeded.
    pub successes: u32,
    /// Applications after which it failed.
    pub failures: u32,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscountOutcome {
    /// What the confidence is multiplied by.
    #[schemars(range(min = 0, max = 1))]
    pub factor: f64,
}

/// The band that a confidence value is reported in.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Banding {
    pub confidence: ConfidenceFacts,
}

impl Decision for Banding {
    const NAME: &'static str = "band";
    const NOUN: &'static str = "preference";
    type Outcome = BandOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(format!("be rated {}", outcome.band))
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConfidenceFacts {
    /// From 0 to 1, after decay and discount.
    pub value: f64,
    pub applied: u32,
    pub violated: u32,
    pub restated: u32,
    pub pinned: bool,
    pub own_words: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BandOutcome {
    pub band: Band,
}

/// A rule's `freshness_trend`, from the last `trend_window_days` and as many days before them.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Trending {
    pub history: HistoryFacts,
    pub recent: Period,
    pub earlier: Period,
}

impl Decision for Trending {
    const NAME: &'static str = "trend";
    const NOUN: &'static str = "preference";
    type Outcome = TrendOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(format!("be marked {}", outcome.trend))
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryFacts {
    /// Days since the rule was learned.
    pub age_days: f64,
    /// Days since its last evidence, if it has any.
    pub idle_days: Option<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Period {
    pub applied: usize,
    /// Violations, and reports that the rule is outdated.
    pub violated: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrendOutcome {
    pub trend: Trend,
}
