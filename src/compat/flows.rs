//! Attention flows: recipes that each list some open loops, such as the proposals that wait.
//!
//! A [`Flow`] is a note in `Brain/attention/flows/` that names some [`Action`]s, and one flow is
//! built in. [`flows`] lists them, or runs one to get a [`Part`] for each action.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::brain::index::Index;
use crate::brain::page::{Page, name_of};
use crate::brain::rule::Status;
use crate::brain::{Brain, layout};
use crate::error::{Code, Error, Result};
use crate::learning::session;
use crate::status::section;
use crate::text::{line, words};

/// The id of the flow that every vault has. A note with this id replaces it.
const BUILT_IN: &str = "open-loops";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    operation: Operation,
    /// open-loops by default.
    flow_id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    #[default]
    List,
    Evaluate,
    Render,
}

/// One list that a flow can ask for.
#[derive(Debug, Clone, Copy, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum Action {
    /// The skill proposals that wait for review.
    OpenProposals,
    /// The topics that have had `recurring_signals` signals or more, the most corrected first.
    HighRecurrence,
    /// The procedures and the skills in the vault.
    ActiveProcedures,
    /// The confirmed rules in the flow's `standing_queries` scopes.
    StandingQuery,
}

/// One recipe. Its actions are checked only when it is run.
#[derive(Debug, Serialize)]
pub struct Flow {
    id: String,
    title: String,
    actions: Vec<String>,
    standing_queries: Vec<String>,
    /// Absent for the built-in flow.
    path: Option<String>,
}

/// What one action found.
#[derive(Debug, Serialize)]
pub struct Part {
    action: Action,
    items: Vec<String>,
}

/// The flows, or one flow's lists as data or as Markdown.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Listed { flows: Vec<Flow> },
    Evaluated { flow_id: String, title: String, sections: Vec<Part> },
    Rendered { flow_id: String, text: String },
}

/// Lists the flows, or runs one.
pub fn flows(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let flows = Flow::all(brain)?;
    let chosen = || {
        let wanted = request.flow_id.as_deref().unwrap_or(BUILT_IN);
        let flow = flows.iter().find(|flow| words::same(&flow.id, wanted)).ok_or_else(|| {
            Error::new(Code::NotFound, "there is no flow with that id")
                .help(words::suggest(wanted, flows.iter().map(|flow| flow.id.as_str())))
        })?;
        Ok::<_, Error>((flow.id.clone(), flow.title.clone(), flow.evaluate(brain)?))
    };
    Ok(match request.operation {
        Operation::List if request.flow_id.is_some() => {
            return Err(Error::invalid("flow_id needs the operation evaluate or render"));
        }
        Operation::List => Response::Listed { flows },
        Operation::Evaluate => {
            let (flow_id, title, sections) = chosen()?;
            Response::Evaluated { flow_id, title, sections }
        }
        Operation::Render => {
            let (flow_id, title, parts) = chosen()?;
            let parts = parts.iter().map(|part| section(&part.action.to_string(), &part.items));
            Response::Rendered {
                flow_id,
                text: format!("# {}\n{}", line::inert(&title), parts.collect::<String>()),
            }
        }
    })
}

impl Flow {
    fn all(brain: &Brain<'_>) -> Result<Vec<Self>> {
        let pages = pages_under(brain, &[layout::ATTENTION_FLOWS])?;
        let recipes = pages
            .iter()
            .filter(|page| page.values("kind").any(|kind| kind == "brain-attention-flow"));
        let mut flows: Vec<_> = recipes
            .map(|page| Self {
                id: page.values("id").next().unwrap_or_else(|| name_of(&page.path).to_owned()),
                title: page.title(),
                actions: page.values("actions").collect(),
                standing_queries: page.values("standing_queries").collect(),
                path: Some(page.path.clone()),
            })
            .collect();
        if flows.iter().all(|flow| flow.id != BUILT_IN) {
            let actions = [Action::OpenProposals, Action::HighRecurrence, Action::ActiveProcedures];
            flows.push(Self {
                id: BUILT_IN.to_owned(),
                title: "Open loops".to_owned(),
                actions: actions.map(|action| action.to_string()).into(),
                standing_queries: Vec::new(),
                path: None,
            });
        }
        Ok(flows)
    }

    fn evaluate(&self, brain: &Brain<'_>) -> Result<Vec<Part>> {
        let titles = |folders| {
            let pages = pages_under(brain, folders)?.into_iter();
            Ok(pages.map(|page| format!("{} ({})", page.title(), page.path)).collect())
        };
        let part = |name: &String| {
            let action = name.trim().parse().map_err(|_| {
                let message = format!("the flow {} has an unknown action `{name}`", self.id);
                Error::new(Code::Unreadable, line::single(&message))
                    .help(words::suggest(name, Action::VARIANTS.iter().copied()))
            })?;
            let items = match action {
                Action::OpenProposals => titles(&[layout::PENDING_PROPOSALS]),
                Action::ActiveProcedures => titles(&[layout::PROCEDURES, layout::SKILLS]),
                Action::HighRecurrence => recurring(brain),
                Action::StandingQuery => self.standing(brain),
            };
            Ok(Part { action, items: items? })
        };
        self.actions.iter().map(part).collect()
    }

    fn standing(&self, brain: &Brain<'_>) -> Result<Vec<String>> {
        let is_asked =
            |scope: &String| self.standing_queries.iter().any(|asked| words::same(asked, scope));
        let wanted = session::holding(brain)?.into_iter().filter(|rule| {
            rule.status == Status::Confirmed && rule.scope.as_ref().is_some_and(is_asked)
        });
        Ok(wanted.map(|rule| format!("{}: {}", rule.id, rule.principle)).collect())
    }
}

fn pages_under(brain: &Brain<'_>, folders: &[&str]) -> Result<Vec<Page>> {
    let documents = brain.with_index(Index::documents)?.into_iter();
    let inside = documents.filter(|document| {
        folders.iter().any(|folder| document.path.starts_with(&format!("{folder}/")))
    });
    Ok(inside.filter_map(|document| brain.page(&document)).collect())
}

fn recurring(brain: &Brain<'_>) -> Result<Vec<String>> {
    let inbox = brain.inbox()?;
    let counts = inbox.all()?.counts_by(|signal| &signal.topic);
    let threshold = brain.learning()?.params.recurring_signals as usize;
    let topics = counts.into_iter().filter(|(_, count)| *count >= threshold);
    let topics = topics.sorted_by_key(|&(topic, count)| (Reverse(count), topic));
    Ok(topics.map(|(topic, count)| format!("{topic} ({count})")).collect())
}
