//! The `capture` policy as types.
//!
//! [`Spot`] decides whether one sentence of a prompt may state a rule. The [`Params`] hold the budgets
//! of nominations, hand-offs and imported sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::cues::{self, Cue, Cues};
use crate::policy::{Act, Decision, DecisionSpec, Effect, ParamsSpec, Policy, Spec, TableSpec};
use crate::text::sentences;

/// What the `capture` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "capture",
    about: "Which of your sentences may be rules, what a hand-off keeps, and how much of your sessions goes into the vault.",
    params: ParamsSpec::of::<Params>().checked_by(cues::unknown_names),
    settings: &[],
    tables: &[TableSpec::of::<Cue>()],
    decisions: &[DecisionSpec::of::<Spot>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// What the agent is asked when a prompt may state a rule. If empty, nothing.
    pub nudge: String,
    /// How much of a prompt's prose is read: half of it from the start, and half from the end.
    #[schemars(range(min = 100, max = 100_000))]
    pub prompt_bytes: usize,
    /// A turn whose end no hook has told of counts as ended after this long.
    #[schemars(range(max = 1440))]
    pub turn_minutes: u32,
    /// How many nominations wait for each project. The oldest go first.
    #[schemars(range(min = 1, max = 1000))]
    pub nominations_kept: usize,
    /// For how many days a hand-off is offered. With 0, none is kept.
    #[schemars(range(max = 365))]
    pub hand_off_days: u32,
    /// How many hand-offs are kept for each project and branch.
    #[schemars(range(min = 1, max = 20))]
    pub hand_offs_kept: usize,
    /// The most that a hand-off keeps of your request, and of the agent's answer.
    #[schemars(range(min = 100, max = 20_000))]
    pub hand_off_chars: usize,
    /// How agents keep a to-do list.
    pub to_do: ToDoTools,
    /// Whether a session is imported into the vault when it ends. `o2b setup` asks.
    pub import_sessions: bool,
    /// The most text of one session that goes into the vault that way. Its latest turns come first.
    #[schemars(range(max = 8192))]
    pub session_kb: usize,
    /// Once the vault's sessions are this large, no more are imported unasked.
    #[schemars(range(max = 4096))]
    pub all_sessions_mb: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToDoTools {
    /// The tools that are given the whole list.
    pub setting: Vec<String>,
    /// The tools that add one item. Items are numbered from 1.
    pub adding: Vec<String>,
    /// The tools that change the `status` of one item.
    pub changing: Vec<String>,
    /// The keys under which an item has its words, and its number.
    pub text_keys: Vec<String>,
    pub number_keys: Vec<String>,
    /// The statuses of an item that is no longer open.
    pub closed: Vec<String>,
}

/// Whether one sentence of a prompt may state a lasting rule. It is asked only of a sentence that has a
/// cue. Code, quotations and pasted output are no sentences. A test may give only `sentence.text`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spot {
    pub sentence: SentenceFacts,
    pub prompt: PromptFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SentenceFacts {
    pub text: String,
    pub words: usize,
    /// The ids of the cues that it has, and of those that it opens with.
    pub cues: Vec<String>,
    pub opening: Vec<String>,
    pub has_question_mark: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PromptFacts {
    pub sentences: usize,
    /// The cues of all of them.
    pub cues: Vec<String>,
}

impl SentenceFacts {
    pub fn new(text: &str, cues: &Cues) -> Self {
        let words = sentences::words(text);
        Self {
            text: text.to_owned(),
            words: words.iter().filter(|word| *word != sentences::BREAK).count(),
            cues: cues.anywhere(&words),
            opening: cues.starting_at(&words, &[0]),
            has_question_mark: text.ends_with(['?', '？']),
        }
    }
}

impl Decision for Spot {
    const NAME: &'static str = "spot";
    const NOUN: &'static str = "sentence";
    type Outcome = Act<SpotAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            SpotAction::Nominate => Effect::event("be nominated"),
            SpotAction::Pass => Effect::Nothing,
        }
    }

    fn fill_in(&mut self, policy: &Policy) {
        if self.sentence.words == 0 {
            self.sentence = SentenceFacts::new(&self.sentence.text, &Cues::load(policy));
        }
        if self.prompt.sentences == 0 {
            self.prompt = PromptFacts { sentences: 1, cues: self.sentence.cues.clone() };
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SpotAction {
    /// The agent is asked to record it. If it does not, the sentence waits for `o2b review`.
    Nominate,
    Pass,
}
