//! The decisions on what is shown, and on who may dream.
//!
//! `digest` asks [`Lesson`], `session` asks [`Inject`], and `dream` asks [`Dream`] and [`Unasked`].
//! Each decision is followed by the types of its facts and of its outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RuleFacts, Successors};
use crate::brain::rule::Status;
use crate::env::Actor;
use crate::policy::{Act, Decision, Effect};

/// The tier of a rule or a dead end in `lessons.md`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lesson {
    pub lesson: LessonFacts,
}

impl Decision for Lesson {
    const NAME: &'static str = "lesson";
    const NOUN: &'static str = "lesson";
    type Outcome = LessonOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(
            outcome.tier.map_or("be left out of lessons.md".to_owned(), |tier| {
                format!("be listed as {tier}")
            }),
        )
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LessonFacts {
    pub id: String,
    /// Absent for a dead end.
    pub status: Option<Status>,
    pub scope: Option<String>,
    /// The summed weight of its applications.
    pub positive: f64,
    /// The summed weight of its violations that have not decayed under `weight_floor`.
    pub negative: f64,
    /// Different artifacts that it was applied to.
    pub corroboration: usize,
    /// Reports that it is outdated, which nobody has answered.
    pub outdated: usize,
    pub restated: u32,
    pub pinned: bool,
    pub own_words: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LessonOutcome {
    /// Without a tier, it is not listed.
    pub tier: Option<Tier>,
}

/// In the order of their sections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumIter)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Preferred,
    Tentative,
    Contested,
    Avoid,
}

/// Whether a live rule is in the context that a session starts with, and how far up.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Inject {
    pub preference: RuleFacts,
    pub session: SessionFacts,
    pub successors: Successors,
}

impl Decision for Inject {
    const NAME: &'static str = "inject";
    const NOUN: &'static str = "preference";
    type Outcome = InjectOutcome;

    fn effect(outcome: Self::Outcome) -> Effect {
        let rank = outcome.rank.map_or("last".to_owned(), |rank| format!("at rank {rank}"));
        Effect::State(match outcome.action {
            InjectAction::Show => format!("be shown to agents {rank}"),
            InjectAction::Announce => format!("be announced to agents {rank}"),
            InjectAction::Name => "be named to agents by its id alone".to_owned(),
            InjectAction::Hide => "be hidden from agents".to_owned(),
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionFacts {
    /// The project that the agent works in.
    pub project: Option<String>,
    /// For a global rule, the rules of this project on the same topic, whatever they say.
    pub exceptions: usize,
    /// For a global rule, the rules in its words that were rejected in this project.
    pub rejections: usize,
    /// The rules that it would replace, if the operator agreed.
    pub challenged: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InjectOutcome {
    pub action: InjectAction,
    /// Lower ranks claim the budget first. Within one, the rule that was restated or violated more
    /// often does, then that of higher confidence, then the later. Without a rank, it is last.
    #[schemars(range(max = 1000))]
    pub rank: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InjectAction {
    /// The rule is shown.
    Show,
    /// It is shown with the command that takes it back.
    Announce,
    /// Only its id is given, so that an agent can say that feedback repeats it.
    Name,
    /// It is left out.
    Hide,
}

/// Whether a dream that was asked for may write.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dream {
    pub request: DreamRequest,
}

impl Decision for Dream {
    const NAME: &'static str = "dream";
    const NOUN: &'static str = "dream";
    type Outcome = Act<DreamAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            DreamAction::Write => Effect::Nothing,
            DreamAction::Preview => Effect::event("be only a dry run"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DreamRequest {
    pub by: Actor,
    pub agent: String,
    /// How far the requested `now` lies ahead of the clock; negative for the past.
    pub minutes_ahead: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DreamAction {
    /// The dream runs.
    Write,
    /// It is only a dry run.
    Preview,
}

/// Whether the start of a session or of the MCP server runs a dream on this device.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Unasked {
    /// How many rules a dream would now learn, move on or retire.
    pub transitions: usize,
    /// How many live rules `active.md` lacks.
    pub unlisted: usize,
    /// Something was rolled back, and the operator has not dreamed since.
    pub rolled_back: bool,
    /// The `primary_agent` of `_brain.yaml`.
    pub primary_agent: Option<String>,
    /// The session's agent, and the one that this machine's config names.
    pub agents: Vec<String>,
    /// The last dream of any device that changed something.
    pub last_dream: Option<LastDream>,
    /// The device that wrote the first event of the log.
    pub first_device: Option<FirstDevice>,
}

impl Decision for Unasked {
    const NAME: &'static str = "unasked";
    const NOUN: &'static str = "device";
    type Outcome = Act<UnaskedAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            UnaskedAction::Dream => Effect::event("dream at the start of the next session"),
            UnaskedAction::Wait => Effect::Nothing,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LastDream {
    pub age_hours: f64,
    pub agent: String,
    /// Whether it ran on this device.
    pub here: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FirstDevice {
    /// Since its latest event.
    pub idle_hours: f64,
    /// Whether it is this one.
    pub here: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnaskedAction {
    Dream,
    Wait,
}
