//! The `o2b policy` commands, for the people who write policies.
//!
//! - [`lint`] finds every problem in some files, and gathers the files for the other commands;
//! - [`test`](mod@test) runs their `[[tests]]`;
//! - [`explain`] shows how one decision comes out;
//! - [`diff`] shows what would change if some files were in force;
//! - [`show`] and [`reference`](mod@reference) print the policies and their types;
//! - [`overriding`] starts an override, or sets a param in one.
//!
//! They work from each policy's [`Entry`]. A policy gets all of them by being in the [`REGISTRY`],
//! once `env::overrides` has its trust level.

pub mod diff;
pub mod explain;
pub mod lint;
pub mod overriding;
pub mod reference;
pub mod show;
pub mod test;

use crate::brain::operation::Tool;
use crate::brain::{Brain, O2b, Wiring, tools};
use crate::change::consent;
use crate::env::{Context, secrets};
use crate::error::{Code, Error, Result};
use crate::policy::{Asked, Decision, DecisionSpec, Policy, Spec};
use crate::text::{line, words};
use crate::{
    guard, hosts, instructions, learning, lessons, meaning, models, notes, search, sessions,
    skills, triggers,
};

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] = &[explain::tool];

/// One policy, and how the commands find its subjects in a vault.
#[derive(Debug)]
pub struct Entry {
    pub spec: &'static Spec,
    /// Puts the questions of the vault's live subjects to a version of the policy, writing nothing.
    survey: fn(&Brain<'_>, Policy) -> Result<Vec<Asked>>,
    /// The subjects that a typed name may stand for in the current project, the likeliest first.
    spellings: fn(&Brain<'_>, &str) -> Result<Vec<String>>,
    /// Whether an agent may hear of a subject. `is_live` is false for one that is only on record,
    /// which any project may have put there.
    open_to_agent: fn(&Brain<'_>, subject: &str, is_live: bool) -> Result<bool>,
    /// A decision whose subject may be any text, and the questions that such a text raises.
    imagine: Option<(&'static str, Imagine)>,
}

type Imagine = fn(&Context, Policy, &str) -> Result<Vec<Asked>>;

/// Every policy, in the order in which the commands list them.
pub static REGISTRY: [Entry; 15] = [
    Entry {
        spellings: learning::survey::spellings,
        open_to_agent: |brain, subject, _| learning::survey::is_visible(brain, subject),
        ..Entry::new(&learning::policy::SPEC, learning::survey::survey)
    },
    Entry::new(&search::policy::SPEC, search::policy::survey).open(),
    Entry {
        spellings: triggers::operations::spellings,
        ..Entry::new(&triggers::policy::SPEC, triggers::survey).open()
    },
    Entry {
        spellings: learning::survey::spellings,
        ..Entry::new(&lessons::policy::SPEC, lessons::check::survey)
    },
    Entry {
        imagine: Some((sessions::policy::Spot::NAME, sessions::spot::imagine)),
        ..Entry::new(&sessions::policy::SPEC, sessions::spot::survey)
    },
    Entry {
        imagine: Some((instructions::policy::IsRule::NAME, instructions::imagine)),
        ..Entry::new(&instructions::policy::SPEC, instructions::compare::survey)
    },
    Entry::new(&consent::policy::SPEC, |brain, policy| {
        consent::policy::survey(brain.context, policy)
    }),
    Entry::new(&hosts::policy::SPEC, |brain, policy| hosts::status::survey(brain.context, policy)),
    Entry {
        imagine: Some((guard::policy::ToolCall::NAME, guard::replay::imagine)),
        ..Entry::new(&guard::policy::SPEC, guard::replay::survey)
    },
    Entry::new(&skills::policy::SPEC, skills::score::survey),
    Entry::new(&models::policy::SPEC, models::check::survey),
    Entry::new(&meaning::policy::SPEC, |_, _| Ok(Vec::new())),
    Entry::new(&tools::SPEC, notes::survey).open(),
    // The doctor runs lint, so its findings come from the record of its decisions.
    Entry::new(O2b::DOCTOR_POLICY, |_, _| Ok(Vec::new())),
    Entry::new(&secrets::SPEC, |_, _| Ok(Vec::new())),
];

impl Entry {
    /// An entry whose subjects go only by their own names, and are hidden from agents.
    const fn new(
        spec: &'static Spec,
        survey: fn(&Brain<'_>, Policy) -> Result<Vec<Asked>>,
    ) -> Self {
        Self {
            spec,
            survey,
            spellings: |_, _| Ok(Vec::new()),
            open_to_agent: |_, _, _| Ok(false),
            imagine: None,
        }
    }

    /// Shows agents every subject. Only for a survey that finds nothing but what the caller may
    /// see.
    const fn open(self) -> Self {
        Self { open_to_agent: |_, _, is_live| Ok(is_live), ..self }
    }
}

/// The policy called `name`, or an error that suggests one.
pub fn find(name: &str) -> Result<&'static Entry> {
    let names = REGISTRY.iter().map(|entry| entry.spec.name);
    REGISTRY
        .iter()
        .find(|entry| entry.spec.name == name)
        .ok_or_else(|| unknown("policy", name, names))
}

/// Splits `policy.part`. `noun` is what an error calls the part, such as "param".
fn find_part<'a>(name: &'a str, noun: &str) -> Result<(&'static Entry, &'a str)> {
    let (policy, part) = name.split_once('.').ok_or_else(|| {
        let error =
            Error::new(Code::Usage, format!("`{}` does not name a {noun}", line::single(name)));
        error.help(format!(
            "write <policy>.<{noun}>; `o2b policy list` and `o2b policy show` give the names"
        ))
    })?;
    Ok((find(policy)?, part))
}

fn find_decision(name: &str) -> Result<(&'static Entry, &'static DecisionSpec)> {
    let (entry, decision) = find_part(name, "decision")?;
    let spec = entry
        .spec
        .decision(decision)
        .ok_or_else(|| unknown("decision", decision, entry.spec.decision_names()))?;
    Ok((entry, spec))
}

fn unknown<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Error::new(Code::NotFound, format!("there is no {noun} `{}`", line::single(name)))
        .help(words::suggest(name, known))
}
