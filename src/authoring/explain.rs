//! `policy explain`: how a decision comes out, one policy rule after another.
//!
//! [`explain`] takes the facts from the caller, or finds those of a named subject: the live ones,
//! or else the last that were recorded. The policy traces them, and each trace becomes an
//! [`Answer`]. An agent can name only the subjects that the policy's [`Entry`] opens to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Entry, lint};
use crate::brain::Brain;
use crate::brain::operation::Tool;
use crate::env::overrides::Overrides;
use crate::env::time::Timestamp;
use crate::env::{Actor, Context, decisions, files};
use crate::error::{Code, Error, Result};
use crate::policy::{
    self, Asked, DecisionSpec, Layer, MAX_FILE_BYTES, Policy, Problem, Role, Source, Step, Trace,
};
use crate::text::{Format, line, words};

/// How many subjects an error message names.
const MAX_SUGGESTED: usize = 8;

/// Where the facts come from.
#[derive(Debug)]
pub enum About {
    Subject(String),
    FactsFile(PathBuf),
    Facts(Map<String, Value>),
    /// Nothing was named, so the answer is which subjects there are.
    Nothing,
}

/// What to explain.
#[derive(Debug)]
pub struct Request {
    /// `policy.decision`
    pub decision: String,
    pub about: About,
    /// Policy files to treat as in force.
    pub with: Vec<PathBuf>,
}

// A `Request` as an agent makes it over MCP, where no file can be named.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Question {
    /// Such as learning.review, learning.promote, learning.inject or tools.note_write.
    decision: String,
    /// A rule's id, a topic, a note's path or a shell line.
    subject: Option<String>,
    /// Or facts to lay over the decision's sample.
    facts: Option<Map<String, Value>>,
}

/// The answer to a [`Request`].
#[derive(Debug, Serialize)]
pub struct Explanation {
    pub decision: String,
    pub subject: Option<String>,
    /// When the facts were recorded, if they are not those of now.
    pub recorded_at: Option<Timestamp>,
    #[serde(flatten)]
    pub answer: Answer,
    /// The answers when the decision is asked again, on the facts that the first one leads to.
    pub then: Vec<Answer>,
}

/// The policy rule that decided, its outcome, and the way there.
#[derive(Debug, Serialize)]
pub struct Answer {
    /// The subject, if this is the answer of another decision that the same facts lead to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// The policy rules in order, up to the one that decided.
    pub tried: Vec<Tried>,
    pub rule: String,
    pub origin: String,
    pub outcome: Value,
    pub why: String,
    /// Whether another decision keeps the outcome from taking effect.
    pub overruled: bool,
}

/// One policy rule that was tried, with the facts and params that it read.
#[derive(Debug, Serialize)]
pub struct Tried {
    pub rule: String,
    pub origin: String,
    pub when: Option<String>,
    pub read: Map<String, Value>,
    pub matched: bool,
}

/// The MCP tool `policy_explain`.
pub fn tool() -> Tool {
    Tool::without_brain(
        "policy_explain",
        answer,
        "Ask why o2b decides as it does: each policy rule tried, the values that it read, and the one that decided.",
    )
}

fn answer(context: &Context, question: &Question) -> Result<Explanation> {
    let about = match (question.subject.clone(), question.facts.clone()) {
        (Some(_), Some(_)) => return Err(Error::invalid("give a subject or facts, not both")),
        (Some(subject), None) => About::Subject(subject),
        (None, facts) => facts.map_or(About::Nothing, About::Facts),
    };
    explain(context, &Request { decision: question.decision.clone(), about, with: Vec::new() })
}

/// Traces the decision, as it would come out with the files of `request.with` in force.
pub fn explain(context: &Context, request: &Request) -> Result<Explanation> {
    let (entry, decision) = super::find_decision(&request.decision)?;
    let overrides = lint::propose(context, &request.with, None)?.after;
    let policy = overrides.load(entry.spec)?;
    let (subject, recorded_at, mut answers) = match &request.about {
        About::FactsFile(path) => {
            (None, None, vec![on_facts(&policy, decision, &read_facts(context, path)?)?])
        }
        About::Facts(facts) => {
            let text = Value::from(facts.clone()).to_string();
            let source = Source::new(
                "facts".to_owned(),
                Layer::Given(0),
                Role::Policy,
                Format::Json,
                text.as_bytes(),
            );
            (None, None, vec![on_facts(&policy, decision, &source)?])
        }
        about => {
            let name = if let About::Subject(name) = about { Some(name.as_str()) } else { None };
            let (recorded_at, asked) = questions(context, entry, &overrides, decision, name)?;
            let answers = asked.iter().filter_map(|asked| {
                Some(policy.replay(asked)?.map(|trace| Answer {
                    about: Some(asked.subject.clone()).filter(|_| asked.decision != decision.name),
                    ..Answer::new(trace, asked.is_overruled)
                }))
            });
            (Some(asked[0].subject.clone()), recorded_at, answers.collect::<Result<_, _>>()?)
        }
    };
    if answers.is_empty() {
        return Err(Error::new(Code::NotFound, "the recorded facts no longer fit this decision")
            .help(give_facts(context)));
    }
    Ok(Explanation {
        decision: request.decision.clone(),
        subject,
        recorded_at,
        answer: answers.remove(0),
        then: answers,
    })
}

fn read_facts(context: &Context, path: &Path) -> Result<Arc<Source>> {
    let bytes = files::read(&context.resolve(path), MAX_FILE_BYTES)?;
    let bytes = bytes.ok_or_else(|| {
        Error::new(Code::NotFound, format!("there is no file {}", path.display()))
    })?;
    let format = Format::from_path(path).unwrap_or(Format::Yaml);
    Ok(Source::new(path.display().to_string(), Layer::Given(0), Role::Policy, format, &bytes))
}

/// Checks the facts in `source` against the decision's schema, and traces them.
fn on_facts(policy: &Policy, decision: &DecisionSpec, source: &Arc<Source>) -> Result<Answer> {
    let misfit = |problems: Vec<Problem>| {
        let mut error = Error::from(problems);
        error.code = Code::InvalidInput;
        error.help("`o2b policy reference` lists each decision's facts")
    };
    let facts = source.content().map_err(|flaw| misfit(vec![Problem::unreadable(source, flaw)]))?;
    let problems = policy::check_value((decision.facts_schema)(), facts, &source.root());
    if !facts.is_null() && !problems.is_empty() {
        return Err(misfit(problems));
    }
    Ok(Answer::new(policy.trace(decision, facts, &Value::Null, &source.root())?, false))
}

/// The live questions about the subject, or else the last recorded one with its time. Never empty.
fn questions(
    context: &Context,
    entry: &Entry,
    overrides: &Overrides,
    decision: &DecisionSpec,
    name: Option<&str>,
) -> Result<(Option<Timestamp>, Vec<Asked>)> {
    if let Some(((_, imagine), name)) =
        entry.imagine.filter(|(own, _)| *own == decision.name).zip(name)
    {
        return Ok((None, imagine(context, overrides.load(entry.spec)?, name)?));
    }
    let brain = Brain::open_unchecked(context)?;
    let mut live = (entry.survey)(&brain, overrides.load(entry.spec)?)?;
    live.retain(|asked| asked.decision == decision.name);
    let mut recorded = decisions::recent(&brain.vault, entry.spec);
    recorded.retain(|recorded| recorded.asked.decision == decision.name);

    let mut subjects: Vec<_> = live
        .iter()
        .chain(recorded.iter().rev().map(|recorded| &recorded.asked))
        .map(|asked| asked.subject.as_str())
        .unique()
        .collect();
    if context.actor == Actor::Agent {
        let asked_live: HashSet<_> = live.iter().map(|asked| asked.subject.as_str()).collect();
        let open = subjects.into_iter().map(|subject| {
            (entry.open_to_agent)(&brain, subject, asked_live.contains(subject))
                .map(|is_open| is_open.then_some(subject))
        });
        subjects = open.flatten_ok().try_collect()?;
    }
    let spellings =
        name.map(|name| (entry.spellings)(&brain, name)).transpose()?.unwrap_or_default();
    let subject = name
        .and_then(|name| resolve(name, &spellings, &subjects))
        .ok_or_else(|| no_subject(decision, name, &subjects, give_facts(context)))?
        .to_owned();

    live.retain(|asked| asked.subject == subject);
    let last = recorded
        .into_iter()
        .rfind(|recorded| recorded.asked.subject == subject)
        .filter(|_| live.is_empty());
    Ok(last.map_or((None, live), |last| (Some(last.at), vec![last.asked])))
}

/// The subject that is `name` or one of its `spellings`, or else the only one that contains `name`.
fn resolve<'a>(name: &str, spellings: &[String], subjects: &[&'a str]) -> Option<&'a str> {
    let mut meant = std::iter::once(name).chain(spellings.iter().map(String::as_str));
    let mut alike = subjects.iter().filter(|subject| subject.contains(name));
    let only = alike.next().filter(|_| alike.next().is_none());
    meant.find_map(|meant| subjects.iter().find(|subject| **subject == meant)).or(only).copied()
}

fn give_facts(context: &Context) -> &'static str {
    match context.actor {
        Actor::Operator => "give facts with --facts FILE",
        Actor::Agent => "give `facts`",
    }
}

/// The error for a name that is missing, unknown or ambiguous. It lists the likeliest subjects.
fn no_subject(
    decision: &DecisionSpec,
    name: Option<&str>,
    subjects: &[&str],
    give_facts: &str,
) -> Error {
    let error = match name {
        Some(name) if subjects.iter().any(|subject| subject.contains(name)) => Error::new(
            Code::Usage,
            format!("`{}` could mean more than one {}", line::single(name), decision.noun),
        ),
        Some(name) => Error::new(
            Code::NotFound,
            format!(
                "`{}` is not asked about a {} `{}`, now or lately",
                decision.name,
                decision.noun,
                line::single(name)
            ),
        ),
        None => Error::new(Code::Usage, format!("name a {} to explain", decision.noun)),
    };
    let mut named: Vec<_> = subjects.to_vec();
    let closest = name.and_then(|name| words::closest(name, subjects.iter().copied()));
    named.sort_by_key(|subject| {
        (Some(*subject) != closest, !name.is_some_and(|name| subject.contains(name)), *subject)
    });
    let named: Vec<_> =
        named.iter().take(MAX_SUGGESTED).map(|subject| line::shell_word(subject)).collect();
    let more = if subjects.len() > named.len() { " and more" } else { "" };
    if named.is_empty() {
        error.help(format!("it has no subject in this vault; {give_facts}"))
    } else {
        error.help(format!("it is asked about {}{more}; or {give_facts}", named.join(", ")))
    }
}

impl Answer {
    fn new(trace: Trace<'_>, overruled: bool) -> Self {
        let rule = trace.deciding.rule;
        let tried = |Step { rule, read }: Step<'_>, matched| Tried {
            rule: rule.id.clone(),
            origin: rule.place.to_string(),
            when: rule.when_unwrapped(),
            read,
            matched,
        };
        Self {
            about: None,
            tried: trace
                .passed
                .into_iter()
                .map(|step| tried(step, false))
                .chain([tried(trace.deciding, true)])
                .collect(),
            rule: rule.id.clone(),
            origin: rule.place.to_string(),
            outcome: rule.then.clone(),
            why: rule.why.clone(),
            overruled,
        }
    }
}
