//! The operator states a rule, and it is in force from the next session.
//!
//! [`teach`] finds the rule that the new one repeats or replaces, if there is one. It then hands a
//! signal to a `Draft`, as feedback does, and the `remember` decision confirms and pins the rule.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::draft::Draft;
use super::feedback;
use crate::brain::check::Check;
use crate::brain::rule::{RetiredReason, Rule};
use crate::brain::signal::{NewSignal, Verb};
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain, first_free, input};
use crate::env::{Context, Project};
use crate::error::{Code, Error, Result};
use crate::text::{self, line};

/// How many of a rule's first words name its topic, when none is given.
const TOPIC_WORDS: usize = 5;

/// State a rule; it is in force from the next session
///
/// The rule is confirmed and pinned, so no agent can replace it without you.
#[derive(Debug, clap::Args)]
pub struct Request {
    /// The rule, as one instruction
    #[arg(required_unless_present = "project")]
    pub rule: Option<String>,
    /// Hold in one project only: the one you are in, or the one at DIR
    #[arg(long, value_name = "DIR")]
    pub project: Option<Option<String>>,
    /// Its topic; it replaces the rule that holds on that topic here. By default, its first words
    #[arg(long)]
    pub topic: Option<String>,
    /// The id of a rule to replace
    #[arg(long, value_name = "ID")]
    pub replaces: Option<String>,
    /// The kind of work that it concerns, such as testing
    #[arg(long)]
    pub scope: Option<String>,
    #[command(flatten)]
    pub check: Check,
}

impl Request {
    /// The rule's words, and a folder of the one project in which it is to hold, if there is one.
    fn rule_and_folder(&self, context: &Context) -> Result<(&str, Option<&Path>)> {
        let folder = self.project.as_ref().map(|folder| folder.as_deref().unwrap_or_default());
        match (&self.rule, &self.project) {
            (Some(rule), _) => Ok((rule, folder.map(Path::new))),
            // In `teach --project "Use pnpm"` the parser takes the rule for the folder.
            (None, Some(Some(rule))) if !context.resolve(rule.as_ref()).is_dir() => {
                Ok((rule, Some(Path::new(""))))
            }
            (None, _) => Err(Error::new(Code::Usage, "the rule is missing")
                .help("run `o2b brain teach \"<rule>\" --project`")),
        }
    }
}

/// The rule that was taught, and what it did to others.
#[derive(Debug, Serialize)]
pub struct Response {
    pub preference_id: String,
    pub preference_path: String,
    pub topic: Topic,
    #[serde(rename = "project")]
    pub audience: Audience,
    pub replaced: Option<String>,
    /// Rules of single projects that said the same, and are now part of this one.
    pub merged: Vec<String>,
    /// Rules of single projects that stand in its place there.
    pub exceptions: Vec<String>,
    pub next: String,
}

/// Makes or confirms the rule in one commit. If the policy declines, nothing is written.
pub fn teach(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let (rule, folder) = request.rule_and_folder(brain.context)?;
    let principle = input::principle(rule)?;
    let brain = brain.lock()?;
    if let Some(folder) = folder {
        brain.project = Some(project_at(brain.context, folder)?);
    }
    let mut draft = Draft::new(brain)?;

    let topic = request.topic.as_deref().map(input::topic).transpose()?;
    let old = match (draft.named_rule(request.replaces.as_deref())?, &topic) {
        (Some(id), _) => draft.rules.survivor(&id),
        (None, Some(topic)) => holder_of(&draft, topic, &principle)?,
        (None, None) => None,
    };
    if let Some(old) = old {
        draft.refuse_foreign(old, &old.id)?;
    }
    // Without --project, the new rule holds where the replaced one did.
    let audience = match folder {
        Some(_) => brain.here(),
        None => old.map(|old| old.home.clone()).unwrap_or_default(),
    };
    let is_restated = |old: &Rule| {
        old.home == audience && draft.learning.is_same_rule(&old.principle, &principle)
    };
    let topic = topic.map_or_else(|| topic_for(&draft, &principle), Ok)?;
    let feedback = feedback::Request {
        topic: topic.to_string(),
        principle: principle.clone(),
        ..feedback::Request::default()
    };
    let new = NewSignal {
        same_as: old.filter(|old| is_restated(old)).map(|old| old.id.clone()),
        replaces: old.filter(|old| !is_restated(old)).map(|old| old.id.clone()),
        scope: input::Field::SCOPE.optional(request.scope.as_deref())?,
        verb: Some(Verb::Teach),
        check: request.check.accepted()?,
        audience,
        ..feedback.signal(brain)?
    };
    if let Some(damage) = draft.rules.doubt_about(&topic, &new.audience) {
        return Err(damage.clone().into());
    }
    let heard = draft.hear(&new, &brain.device.tag(topic.as_str(), '-'))?;
    if let Some(reason) = draft.declined.get(&heard.signal_id) {
        return Err(Error::new(Code::Refused, format!("{reason}: {}", reason.why)));
    }
    let made = heard.rule.ok_or_else(|| Error::new(Code::Unreadable, draft.warnings.join("; ")))?;

    let exceptions = draft.rules.get(&made.preference_id).map(|rule| draft.all_exceptions_to(rule));
    let response = Response {
        preference_id: made.preference_id,
        preference_path: made.preference_path,
        topic: heard.topic,
        audience: heard.audience,
        replaced: made.replaced,
        merged: draft
            .just_retired(&draft.seen(), RetiredReason::MergedInto)
            .map(Rule::live_id)
            .collect(),
        exceptions: exceptions.into_iter().flatten().map(|rule| rule.id).collect(),
        next: heard.announcement,
    };
    draft.commit()?;
    Ok(response)
}

/// The rule that holds on `topic` here. If several do, the one in the words of `principle`, and
/// else an error.
fn holder_of<'d>(draft: &'d Draft<'_>, topic: &Topic, principle: &str) -> Result<Option<&'d Rule>> {
    let holding = draft.brain.holding_on(&draft.rules, topic);
    let same = holding.iter().find(|rule| draft.learning.is_same_rule(&rule.principle, principle));
    if same.is_some() || holding.len() < 2 {
        return Ok(same.or(holding.first()).copied());
    }
    let ids = holding.iter().map(|rule| &rule.id).join(", ");
    let error = Error::new(Code::Usage, format!("several rules hold on `{topic}`: {ids}"));
    Err(error.help("name the one to replace with --replaces, or leave out --topic to add a rule"))
}

/// The project that `folder` is in. An empty path means the working folder.
pub fn project_at(context: &Context, folder: &Path) -> Result<Project> {
    let folder = context.resolve(folder);
    if !folder.is_dir() {
        let error = Error::new(Code::NotFound, format!("{} is not a folder", folder.display()));
        return Err(error.help(
            "give --project alone for the project that you are in, or with a project's folder",
        ));
    }
    context.project_at(&folder).ok_or_else(|| {
        Project::missing().help("run it in a project's folder, or name one with --project")
    })
}

/// The first words of a rule, as its topic.
pub fn opening_of(principle: &str) -> Topic {
    Topic::opening_of(&line::single(&principle.replace(text::MASK, " ")), TOPIC_WORDS)
}

/// The topic of a rule that says the same, or else a new one. Two rules that merely start alike
/// must not share one.
pub(super) fn topic_for(draft: &Draft<'_>, principle: &str) -> Result<Topic> {
    if let Some(same) =
        draft.rules.live().find(|rule| draft.learning.is_same_rule(&rule.principle, principle))
    {
        return Ok(same.topic.clone());
    }
    input::topic(&first_free(opening_of(principle).as_str(), |name| {
        draft.rules.live().any(|rule| rule.topic.as_str() == name)
    }))
}
