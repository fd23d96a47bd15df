//! The `import` policy as types.
//!
//! [`IsRule`] decides whether one item of an instruction file is a rule, and [`Wording`] how it is put
//! once it stands alone. Both are asked about the same facts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::items::{Item, Kind, LABEL_WORDS, Sequel};
use crate::policy::cues::{self, Cue, Cues};
use crate::policy::{Act, Decision, DecisionSpec, Effect, ParamsSpec, Policy, Spec, TableSpec};
use crate::text::sentences::{self, BREAK};

/// What the `import` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "import",
    about: "Which lines of an instruction file are rules, and how they are worded. The `hosts` policy says where the files are.",
    params: ParamsSpec::of::<Params>().checked_by(cues::unknown_names),
    settings: &[],
    tables: &[TableSpec::of::<Cue>()],
    decisions: &[DecisionSpec::of::<IsRule>(), DecisionSpec::of::<Wording>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The frontmatter keys that name the files which the rules are about.
    pub scope_keys: Vec<String>,
    /// The frontmatter lines, in lower case, with which the rules hold for all files even so.
    pub unscoped_by: Vec<String>,
    /// Those with which a host reads a file that has no scope only when it sees fit.
    pub on_demand_by: Vec<String>,
    /// The frontmatter key that says when that is. Its text becomes the scope of the file's rules.
    pub on_demand_key: String,
    /// The headings under which an agent has written into a file of the user's.
    pub memory_headings: Vec<String>,
    /// The endings of the files that a line `@file` brings in.
    pub included_endings: Vec<String>,
    /// The folders of a repository that are not searched, beside hidden ones and those in its `.gitignore`.
    pub skipped_folders: Vec<String>,
    /// How much of its wording a new line must share with a missing one to be its edit.
    #[schemars(range(min = 0, max = 1))]
    pub edit_overlap: f64,
    /// The same, if it stands on the very line of the missing one.
    #[schemars(range(min = 0, max = 1))]
    pub edit_overlap_in_place: f64,
}

/// Whether one item of a file is a rule. A test may give only the `text` of each part.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IsRule {
    pub item: ItemFacts,
    /// The line that leads into its list, or the header of its column.
    pub lead: Above,
    /// The nearest heading.
    pub heading: Above,
    /// The cues of the headings and leads above those two.
    pub outer_cues: Vec<String>,
    pub file: FileFacts,
}

/// How an item that is a rule is worded. It has the facts of `instruction`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Wording(pub IsRule);

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ItemFacts {
    pub text: String,
    pub kind: Kind,
    pub words: usize,
    /// Whether it starts with a few words and a colon or a dash.
    pub has_label: bool,
    /// The ids of the cues that it has anywhere.
    pub cues: Vec<String>,
    /// Of those at its start, or just behind its label.
    pub opening: Vec<String>,
    /// Of those that open any of its sentences.
    pub openings: Vec<String>,
    /// What follows as a part of it.
    pub sequel: Option<Sequel>,
    /// Whether it is prose that comes behind a list, under the same heading.
    pub is_behind_list: bool,
    /// How many items stand before it in the file, other than headings.
    pub position: usize,
    /// The share of its list's bullets that are rules by themselves, from 0 to 1.
    pub rules_in_list: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Above {
    /// Empty if there is none.
    pub text: String,
    pub words: usize,
    pub cues: Vec<String>,
    pub opening: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileFacts {
    /// Each plain line of its frontmatter in lower case, such as `type: feedback`.
    pub front: Vec<String>,
    pub is_scoped: bool,
    /// Whether it is part of a host's own memory.
    pub is_memory: bool,
}

impl IsRule {
    pub(super) fn new(item: &Item, file: FileFacts, cues: &Cues) -> Self {
        Self {
            item: ItemFacts {
                kind: item.kind,
                sequel: item.sequel,
                is_behind_list: item.is_behind_list,
                ..ItemFacts::new(&item.text, cues)
            },
            lead: Above::new(&item.lead, cues),
            heading: Above::new(&item.heading, cues),
            outer_cues: item.outer.iter().flat_map(|text| Above::new(text, cues).cues).collect(),
            file,
        }
    }
}

impl ItemFacts {
    fn new(text: &str, cues: &Cues) -> Self {
        let mut words = Vec::new();
        let mut starts = Vec::new();
        for (_, sentence) in sentences::split(text) {
            words.extend((!words.is_empty()).then(|| BREAK.to_owned()));
            starts.push(words.len());
            words.extend(sentences::words(sentence));
        }
        let label_ends =
            [": ", " - ", " – ", " — ", "："].into_iter().filter_map(|sign| text.find(sign));
        let label = label_ends.min().map(|end| sentences::words(&text[..end]).len());
        let label = label.filter(|length| *length <= LABEL_WORDS);
        if let Some((first, length)) = starts.first_mut().zip(label) {
            *first = (length + 1).min(words.len());
        }
        Self {
            text: text.to_owned(),
            words: words.iter().filter(|word| *word != BREAK).count(),
            has_label: label.is_some(),
            cues: cues.anywhere(&words),
            opening: cues.starting_at(&words, &starts[..starts.len().min(1)]),
            openings: cues.starting_at(&words, &starts),
            ..Self::default()
        }
    }
}

impl Above {
    fn new(text: &str, cues: &Cues) -> Self {
        // A heading may be numbered.
        let words = sentences::words(
            text.trim_start_matches(|c: char| c.is_ascii_digit() || ".) ".contains(c)),
        );
        Self {
            text: text.to_owned(),
            words: words.len(),
            cues: cues.anywhere(&words),
            opening: cues.starting_at(&words, &[0]),
        }
    }
}

impl Decision for IsRule {
    const NAME: &'static str = "instruction";
    const NOUN: &'static str = "line";
    type Outcome = Act<Taking>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            Taking::Rule => Effect::event("be imported"),
            Taking::Pass => Effect::Nothing,
        }
    }

    fn fill_in(&mut self, policy: &Policy) {
        if self.item.words > 0 {
            return;
        }
        let cues = Cues::load(policy);
        let ItemFacts { kind, sequel, is_behind_list, position, rules_in_list, .. } = self.item;
        self.item = ItemFacts {
            kind,
            sequel,
            is_behind_list,
            position,
            rules_in_list,
            ..ItemFacts::new(&self.item.text, &cues)
        };
        self.lead = Above::new(&self.lead.text, &cues);
        self.heading = Above::new(&self.heading.text, &cues);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Taking {
    Rule,
    Pass,
}

impl Decision for Wording {
    const NAME: &'static str = "wording";
    const NOUN: &'static str = "line";
    type Outcome = Worded;

    fn effect(outcome: Worded) -> Effect {
        Effect::State(format!("be worded as `{}`", outcome.words))
    }

    fn fill_in(&mut self, policy: &Policy) {
        self.0.fill_in(policy);
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worded {
    /// The rule's words. `${text}` is the item's, and `${lowered}` the same with a small first letter. `${lead}` and `${heading}` stand above it, and `${previous}` is the sentence before it or the first cell of its row.
    #[schemars(regex(pattern = r"^([^$]|\$\{(text|lowered|lead|heading|previous)\})+$"))]
    pub words: String,
}
