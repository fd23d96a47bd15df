//! The operator states a rule, and it is in force from the next session.

use std::path::PathBuf;

use serde::Serialize;

use super::Brain;
use super::draft::Draft;
use super::forecast::Forecast;
use super::input::{self, Field};
use super::learning::Verb;
use crate::context::{Context, Project};
use crate::error::{Code, Error, Result};
use crate::text::line;
use crate::vault::signal::{NewSignal, Sign};
use crate::vault::{Topic, first_free};

/// How many of a rule's first words name its topic, when none is given.
const TOPIC_WORDS: usize = 5;

#[derive(Debug, Default)]
pub struct Request {
    pub rule: String,
    pub topic: Option<String>,
    pub scope: Option<String>,
    /// A folder of the one project in which the rule is to hold.
    pub project: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub preference_id: String,
    pub preference_path: String,
    pub topic: Topic,
    pub project: Option<String>,
    pub replaced: Option<String>,
    /// Rules of single projects that said the same, and are now part of this one.
    pub merged: Vec<String>,
    /// Rules of single projects that say something else on the topic.
    pub exceptions: Vec<String>,
    pub next: String,
}

pub fn teach(context: &Context, request: &Request) -> Result<Response> {
    let principle = input::principle(&request.rule)?;
    let mut brain = Brain::write(context)?;
    brain.project =
        request.project.as_ref().map(|folder| project_at(context, folder)).transpose()?;
    let mut draft = Draft::new(&brain)?;

    let topic =
        request.topic.as_deref().map_or_else(|| topic_for(&draft, &principle), input::topic)?;
    let new = NewSignal {
        created_at: brain.now,
        sign: Sign::Positive,
        agent: brain.agent.clone(),
        scope: Field::SCOPE.optional(request.scope.as_deref())?,
        project: brain.project_id().map(str::to_owned),
        source: Vec::new(),
        raw: None,
        found_in: None,
        topic,
        principle,
    };
    let signal = draft.record_signal(&new, &brain.device.tag(new.topic.as_str(), '-'))?;
    let remembered = draft
        .remember(&signal, Verb::Teach)?
        .map_err(|reason| Error::new(Code::Refused, format!("{reason}: {}", reason.why)))?;
    let (merged, exceptions) = draft.absorb_copies(&remembered.rule)?;

    let response = Response {
        next: Forecast::settled(remembered.announcement())
            .followed_by(input::masking_notice(&new.principle))
            .next,
        preference_path: draft.rules.path_of(&remembered.rule),
        preference_id: remembered.rule.id,
        topic: new.topic,
        project: new.project,
        replaced: remembered.replaced.map(|rule| rule.id),
        merged,
        exceptions,
    };
    draft.commit()?;
    Ok(response)
}

fn project_at(context: &Context, folder: &std::path::Path) -> Result<Project> {
    let folder = context.resolve(folder);
    if !folder.is_dir() {
        let error = Error::new(Code::NotFound, format!("{} is not a folder", folder.display()));
        return Err(error.help(
            "give --project alone for the project that you are in, or with a project's folder",
        ));
    }
    Ok(Project::of(&folder, &context.dirs.home))
}

/// The topic of a rule that says the same, or else a new one from the first words. Two rules that
/// merely start alike must not replace each other.
fn topic_for(draft: &Draft<'_>, principle: &str) -> Result<Topic> {
    if let Some(same) =
        draft.rules.live().find(|rule| draft.learning.is_same_rule(&rule.principle, principle))
    {
        return Ok(same.topic.clone());
    }
    let opening =
        Topic::opening_of(&line::single(&principle.replace(crate::text::MASK, " ")), TOPIC_WORDS);
    input::topic(&first_free(opening.as_str(), |name| {
        draft.rules.live().any(|rule| rule.topic.as_str() == name)
    }))
}
