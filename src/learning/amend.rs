//! The operator changes a rule's words or reach, or makes two rules one.
//!
//! [`edit`], [`merge`], [`share`] and [`unshare`] each change a `Draft` and answer with
//! [`Amended`]. Each is one commit, which `brain rollback` takes back. [`adopt`] hands all of one
//! project's records to another, as when a repository's remote has been renamed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::arguments::Target;
use super::draft::Draft;
use super::teach::project_at;
use super::verdict;
use crate::brain::input::{self, Field};
use crate::brain::log::Kind;
use crate::brain::rule::Rule;
use crate::brain::{Audience, Brain, history};
use crate::error::{Code, Error, Result};
use crate::text::{line, words};

/// A rule as a change has left it.
#[derive(Debug, Serialize)]
pub struct Amended {
    pub id: String,
    pub principle: String,
    #[serde(rename = "project")]
    pub audience: Audience,
    pub changed: bool,
    /// The rules that are now part of it.
    pub merged: Vec<String>,
    /// The rules that were part of it, and hold by themselves again.
    pub restored: Vec<String>,
    /// What `brain rollback` takes, if anything changed.
    pub run_id: Option<String>,
}

/// Change a rule's words or scope; it keeps its id and its evidence
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Edit {
    /// The rule's id, with or without `pref-`
    pub preference: String,
    /// Its new words
    #[arg(group = "change")]
    pub rule: Option<String>,
    /// The same, as an option
    #[arg(long, group = "change", conflicts_with = "rule", allow_hyphen_values = true)]
    pub principle: Option<String>,
    /// The kind of work that it concerns; an empty one takes the scope away
    #[arg(long, group = "change")]
    pub scope: Option<String>,
}

/// Changes a rule's words or scope. It keeps its id and its evidence. New words are the operator's
/// own, so they confirm it.
pub fn edit(brain: &mut Brain<'_>, request: &Edit) -> Result<Amended> {
    let principle = request.rule.as_deref().or(request.principle.as_deref());
    let principle = principle.map(input::principle).transpose()?;
    let scope =
        request.scope.as_deref().map(|scope| Field::SCOPE.optional(Some(scope))).transpose()?;
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, "edit")?;
    let before = brain.find_live(&draft.seen(), &request.preference)?.clone();

    let principle = principle.as_ref().unwrap_or(&before.principle);
    let mut rule =
        draft.reword(&before, principle, scope.as_ref().unwrap_or(&before.scope).as_deref())?;
    if rule.principle != before.principle {
        rule = draft.accept(&rule, rule.as_own_words())?;
        rule = draft.confirm(&rule, None)?;
    }
    draft.log_outright(&rule);
    draft.amended(rule)
}

/// Makes `drop` a part of `keep`, which must hold wherever `drop` did.
pub fn merge(brain: &mut Brain<'_>, keep: &str, drop: &str) -> Result<Amended> {
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, "merge")?;
    let mut keep = brain.find_live(&draft.seen(), keep)?.clone();
    let drop = brain.find_live(&draft.seen(), drop)?.clone();
    if keep.id == drop.id {
        return Err(Error::invalid(format!("both names are {}", keep.id)));
    }
    if keep.audience != drop.audience {
        refuse_private(&draft, &keep)?;
        refuse_private(&draft, &drop)?;
    }
    if let Some(project) = keep.audience.key().filter(|_| keep.audience != drop.audience) {
        let message =
            format!("{} holds only in {project}, and {} holds elsewhere", keep.id, drop.id);
        let help = format!(
            "name the rule that holds more widely first, or run `o2b brain share {}`",
            keep.id
        );
        return Err(Error::new(Code::Refused, message).help(help));
    }
    if drop.pinned {
        keep = draft.accept(&keep, keep.with_pin(true))?;
    }
    let rule = draft.merge(&keep, &drop, None)?;
    draft.amended(rule)
}

/// Makes a project's rule hold everywhere, and merges other projects' copies into it. A private
/// rule is refused, and so is an exception to a global one.
pub fn share(brain: &mut Brain<'_>, name: &str) -> Result<Amended> {
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, "share")?;
    let rule = brain.find_live(&draft.seen(), name)?.clone();
    if rule.audience.is_global() {
        return draft.amended(rule);
    }
    refuse_private(&draft, &rule)?;
    if let Some(global) = draft.excepted_by(&rule).first() {
        let error =
            Error::new(Code::Refused, format!("{} is an exception to {}", rule.id, global.id));
        return Err(error.help(format!(
            "to drop that rule everywhere, first run `{}`",
            global.reject_command()
        )));
    }
    let mut global = draft.make_global(&rule, None)?;
    if global.is_untried() {
        global = draft.accept(&global, global.as_reviewed(verdict::SEEN))?;
    }
    let global = draft.absorb_copies(&global)?;
    draft.log_about(&global, Kind::Promote, |event| event.with("to", "global"));
    draft.amended(global)
}

/// Make a global rule one project's; each project that had said it gets its own rule back
#[derive(Debug, clap::Args)]
pub struct Unshare {
    #[command(flatten)]
    pub target: Target,
    /// A folder of the project that keeps it [default: the one it came from, or else this one]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    pub project: Option<PathBuf>,
}

/// Makes a global rule one project's. Each other project that had said it gets its own rule back.
pub fn unshare(brain: &mut Brain<'_>, request: &Unshare) -> Result<Amended> {
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, "unshare")?;
    let global = brain.find_live(&draft.seen(), request.target.name())?.clone();
    if !global.audience.is_global() {
        return draft.amended(global);
    }
    let named =
        request.project.as_ref().map(|folder| project_at(brain.context, folder)).transpose()?;
    let history = brain.histories()?.remove(global.slug()).unwrap_or_default();
    let origin = history
        .into_iter()
        .rev()
        .filter(|row| row.field == history::Field::Project)
        .find_map(|row| row.before);
    let project =
        named.map(|project| project.id).or(origin).or(brain.project_id().map(str::to_owned));
    let project = project.ok_or_else(|| {
        let error = Error::new(Code::Usage, format!("{} did not come from a project", global.id));
        error.help("run this in the repository that is to keep it, or name that with --project")
    })?;

    let rule = draft.accept(&global, global.in_project(Some(&project)))?;
    draft.note_change(&rule, history::Field::Project, None, Some(project.clone()), None);
    draft.log_about(&rule, Kind::Promote, |event| event.with("to", project));
    let parts = draft.rules.all().filter(|part| {
        part.merged_into() == Some(rule.slug())
            && !part.audience.is_global()
            && part.audience != rule.audience
    });
    let parts: Vec<_> = parts.cloned().collect();
    let mut restored = Vec::new();
    for part in &parts {
        let part = draft.restore(part)?;
        restored.push(draft.accept(&part, part.marked_everywhere(false))?.id);
    }
    Ok(Amended { restored, ..draft.amended(rule)? })
}

/// What [`adopt`] moved, and between which projects.
#[derive(Debug, Serialize)]
pub struct Adopted {
    pub from: String,
    pub project: String,
    /// How many rules and waiting signals moved.
    pub records: usize,
}

/// Moves the rules and waiting signals of the project `from` to the one that we are in.
pub fn adopt(brain: &mut Brain<'_>, from: &str) -> Result<Adopted> {
    let brain = brain.lock()?;
    let project = project_at(brain.context, &brain.context.cwd)?;
    brain.project = Some(project.clone());
    let mut draft = Draft::new(brain)?;

    let signal_owners = brain.inbox()?.waiting().map(|signal| signal.audience.project());
    let owners: Vec<_> = brain
        .rules()?
        .all()
        .map(|rule| rule.audience.project())
        .chain(signal_owners)
        .flatten()
        .collect();
    let records = owners.iter().filter(|owner| **owner == from).count();
    if records == 0 {
        let known: BTreeSet<_> = owners.into_iter().collect();
        let help = if known.is_empty() {
            "no record belongs to a project".to_owned()
        } else {
            words::suggest(from, known)
        };
        return Err(Error::new(
            Code::NotFound,
            format!("no record belongs to `{}`", line::single(from)),
        )
        .help(help));
    }
    draft.rename_project(from, &project.id);
    draft.commit()?;
    Ok(Adopted { from: from.to_owned(), project: project.id, records })
}

impl Draft<'_> {
    /// Describes `rule` as the draft leaves it, and commits if anything changed.
    fn amended(self, rule: Rule) -> Result<Amended> {
        let others: Vec<_> =
            self.rules.changed().filter(|other| other.slug() != rule.slug()).collect();
        let merged = others.iter().filter(|other| other.merged_into() == Some(rule.slug()));
        let changed = self.rules.changed().next().is_some();
        let amended = Amended {
            merged: merged.map(|other| other.live_id()).collect(),
            restored: Vec::new(),
            run_id: self.run_id.clone().filter(|_| changed),
            changed,
            id: rule.id,
            principle: rule.principle,
            audience: rule.audience,
        };
        if changed {
            self.commit()?;
        }
        Ok(amended)
    }
}

fn refuse_private(draft: &Draft<'_>, rule: &Rule) -> Result<()> {
    if !rule.audience.is_private() {
        return Ok(());
    }
    let help = format!("first take `visibility: private` out of {}", draft.rules.path_of(rule));
    Err(Error::new(Code::Refused, format!("{} is private", rule.id)).help(help))
}
