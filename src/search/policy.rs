//! The `search` policy as types.
//!
//! [`Params`] has the weights of a score. The decision [`Weigh`] says what a page's score is
//! multiplied by, and [`Scales`] asks it for a search. [`Recall`] says whether a hook shows a
//! result beside a prompt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::brain::index::{Document, Index};
use crate::brain::page::Kind;
use crate::env::files;
use crate::error::Result;
use crate::policy::{Asked, Decision, DecisionSpec, Effect, ParamsSpec, Policy, Spec};

/// The params and the decisions of `policies/search.toml`.
pub static SPEC: Spec = Spec {
    name: "search",
    about: "What comes first in a search.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[],
    decisions: &[DecisionSpec::of::<Weigh>(), DecisionSpec::of::<Recall>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// How many of the index's best matches are scored in full.
    #[schemars(range(min = 10, max = 1000))]
    pub candidates: usize,
    /// BM25's k1: how much a word still adds each time it is repeated.
    #[schemars(range(min = 0, max = 10))]
    pub saturation: f64,
    /// BM25's b: how much length counts against a text.
    #[schemars(range(min = 0, max = 1))]
    pub length_penalty: f64,
    /// What the best two paragraphs count for, against 1 for the whole page.
    #[schemars(range(min = 0, max = 100))]
    pub passage_weight: f64,
    /// What the best of its file name, title and aliases counts for.
    #[schemars(range(min = 0, max = 100))]
    pub name_weight: f64,
    /// What the best of its headings, tags and folders counts for.
    #[schemars(range(min = 0, max = 100))]
    pub heading_weight: f64,
    /// What two words count for when they follow one another as in the query.
    #[schemars(range(min = 0, max = 100))]
    pub phrase_weight: f64,
    /// What a word such as `src/lib.rs` counts for when it stands there just as it was typed.
    #[schemars(range(min = 0, max = 100))]
    pub literal_weight: f64,
    /// For a note whose name, title or alias is the query. At 1 it outweighs all of the above but a literal.
    #[schemars(range(min = 0, max = 100))]
    pub exact_weight: f64,
    /// With an embedding model: what nearness in meaning counts for. At 0 a page is ranked by its words.
    #[schemars(range(min = 0, max = 100))]
    pub meaning_weight: f64,
    /// How many of the pages that are nearest in meaning are scored, beside the `candidates`.
    #[schemars(range(max = 1000))]
    pub meaning_candidates: usize,
    /// How near a page must be to be found with none of the query's words. Any page has about 0.3.
    #[schemars(range(min = 0, max = 1))]
    pub meaning_floor: f64,
    /// What a page gains for being of a date that the query names. At 1 its score is doubled.
    #[schemars(range(min = 0, max = 100))]
    pub date_weight: f64,
    /// A page of up to this many days after that date gains half as much.
    #[schemars(range(max = 365))]
    pub date_slack_days: u32,
    /// The length of a result's snippet.
    #[schemars(range(min = 40, max = 4000))]
    pub snippet_chars: usize,
    /// brain_file_context skips a file that is smaller than this.
    pub file_context_min_bytes: u64,
    /// How many notes the recall-inject hook shows with a prompt.
    #[schemars(range(min = 1, max = 10))]
    pub recall_notes: usize,
    /// Words that are dropped from a query that has others.
    pub stop_words: Vec<String>,
    /// Words that any prompt may have, so that they tie it to no note. Other forms of them count too.
    pub everyday_words: Vec<String>,
    /// The words by which a query names a date.
    pub date_words: DateWords,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DateWords {
    /// The names of each month, from January on.
    #[schemars(length(max = 12))]
    pub months: Vec<Vec<String>>,
    /// The names of each day, from Monday on.
    #[schemars(length(max = 7))]
    pub weekdays: Vec<Vec<String>>,
    /// The words for each number, from 1 on.
    pub numbers: Vec<Vec<String>>,
    /// What may follow the number of a day, as in "3rd".
    pub ordinal_endings: Vec<String>,
    pub today: Vec<String>,
    pub yesterday: Vec<String>,
    pub day: Vec<String>,
    pub week: Vec<String>,
    pub month: Vec<String>,
    pub year: Vec<String>,
    /// As in "this week".
    pub this: Vec<String>,
    /// As in "last week", which has ended.
    pub last: Vec<String>,
    /// As in "the past week", which lasts until today.
    pub past: Vec<String>,
    /// It makes `last` mean `past`.
    pub the: Vec<String>,
    /// As in "two weeks ago".
    pub ago: Vec<String>,
    /// A month, a weekday or a year without a number is a date only after one of these, or of the next five.
    pub within: Vec<String>,
    pub between: Vec<String>,
    pub since: Vec<String>,
    pub after: Vec<String>,
    pub before: Vec<String>,
    /// As in "until May", which includes May.
    pub until: Vec<String>,
    /// It joins two dates, as in "from March to May".
    pub to: Vec<String>,
    /// It joins two dates after `between`. Elsewhere it lists them.
    pub and: Vec<String>,
}

/// What a page's score is multiplied by.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weigh {
    pub page: PageFacts,
}

impl Decision for Weigh {
    const NAME: &'static str = "weigh";
    const NOUN: &'static str = "folder";
    type Outcome = Weight;

    fn effect(outcome: Weight) -> Effect {
        Effect::State(format!("have its pages weighed at {}", outcome.weight))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PageFacts {
    pub kind: Kind,
    /// Relative to the vault, and empty at its root.
    pub folder: String,
    /// Its `_status` or `status` property.
    pub status: Option<String>,
    /// Its name says that a sync tool made it, to keep the losing side of a conflict.
    pub is_conflict_copy: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Weight {
    /// At 0 the page is left out of searches.
    #[schemars(range(min = 0, max = 100))]
    pub weight: f64,
}

/// Whether the recall-inject hook shows a page that matches the prompt.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recall {
    pub hit: HitFacts,
    /// How many words the prompt has, without stop words and everyday ones.
    pub prompt_words: usize,
}

impl Decision for Recall {
    const NAME: &'static str = "recall";
    const NOUN: &'static str = "page";
    type Outcome = Shown;

    fn effect(outcome: Shown) -> Effect {
        Effect::State(if outcome.show { "be shown" } else { "be left out" }.to_owned())
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HitFacts {
    pub path: String,
    pub kind: Kind,
    /// How many of the prompt's words its names and its best passage hold.
    pub words: usize,
    /// The same, where a word counts from 0 to 1 by how few notes have it, and half as much again in a name.
    pub rare_words: f64,
    /// Its score, against 1 for the best note.
    pub share_of_best: f64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    pub show: bool,
}

/// The policy, with its overrides.
pub(super) fn load(brain: &Brain<'_>) -> Result<Policy> {
    brain.policy(&SPEC)
}

/// Weighs pages. It asks the policy once for each set of facts, since thousands of pages share a
/// few.
pub(super) struct Scales<'p> {
    policy: &'p Policy,
    answers: HashMap<PageFacts, (f64, &'p str)>,
    /// The facts asked about last, and the answer. Pages come by folder, so the next is most often alike.
    last: Option<(PageFacts, (f64, &'p str))>,
}

impl<'p> Scales<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self { policy, answers: HashMap::new(), last: None }
    }

    /// The page's weight, and the id of the policy rule that gave it.
    pub fn weigh(
        &mut self,
        path: &str,
        kind: Kind,
        status: Option<&str>,
    ) -> Result<(f64, &'p str)> {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_conflict_copy = files::is_conflict_copy(path);
        if let Some((last, answer)) = &self.last
            && (last.kind, last.folder.as_str(), last.status.as_deref(), last.is_conflict_copy)
                == (kind, folder, status, is_conflict_copy)
        {
            return Ok(*answer);
        }
        let page = PageFacts {
            kind,
            folder: folder.to_owned(),
            status: status.map(str::to_owned),
            is_conflict_copy,
        };
        let answer = match self.answers.entry(page.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                let subject = if folder.is_empty() { "." } else { folder };
                let decided = self.policy.decide(subject, Weigh { page: page.clone() })?;
                *place.insert((decided.outcome.weight, &decided.rule.id))
            }
        };
        self.last = Some((page, answer));
        Ok(answer)
    }
}

/// Weighs every page and returns the questions asked, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    let documents = brain.with_index(Index::documents)?;
    policy.start_recording();
    let mut scales = Scales::new(&policy);
    for Document { path, kind, status, .. } in &documents {
        scales.weigh(path, *kind, status.as_deref())?;
    }
    Ok(policy.take_asked())
}
