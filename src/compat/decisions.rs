//! The user's decisions: what was chosen, on what assumption, and how it turned out.
//!
//! These have nothing to do with a policy's decisions. Each is a page in the Brain, which
//! [`record`] creates and [`revise`] edits. Both also append a [`Change`] and log an event, and
//! [`history`] lists those changes.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::brain::cursor::{Paging, Rest, Walk};
use crate::brain::decision::{self, Decision};
use crate::brain::input::Field;
use crate::brain::log::Kind;
use crate::brain::operation::{Replies, Tool};
use crate::brain::page::MAX_NOTE_BYTES;
use crate::brain::stream::Stream;
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain, Damage, Owned, first_free, layout, link, properties};
use crate::change::Plan;
use crate::env::TextFile;
use crate::env::time::{Timestamp, When};
use crate::error::{Code, Error, Result};
use crate::text::frontmatter::{self, Edit};
use crate::text::{self, sha256};

const CHANGES: Stream<'_> = Stream { folder: layout::TRUTH, base: "decision-change" };
/// How many words of a title go into its slug.
const SLUG_WORDS: usize = 8;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Record(New),
    /// Say how it turned out.
    Outcome(Outcome),
    Rate(Rate),
    Show(Named),
    List(Paging),
    /// The changes, newest first.
    History(History),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct New {
    title: String,
    chosen: String,
    assumption: Option<String>,
    review_date: Option<When>,
    premortem: Option<String>,
    notes: Option<String>,
    agent: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    slug: String,
    outcome: String,
    agent: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    slug: String,
    /// From 1 to 5.
    rating: u8,
    rationale: Option<String>,
    agent: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    slug: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// A decision's slug.
    subject: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// One change to a decision, in the TypeScript o2b's format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    v: String,
    ts: Timestamp,
    subject: String,
    before: String,
    after: String,
    actor: String,
    #[serde(default)]
    rationale: String,
    reason_code: String,
    #[serde(default)]
    idempotency_key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    project: Option<String>,
}

impl Change {
    fn new(
        brain: &Brain<'_>,
        slug: &str,
        project: Option<&str>,
        [before, after]: [String; 2],
    ) -> Self {
        let subject = link::to(&decision::id_of(slug));
        Self {
            v: "decision_change.v1".to_owned(),
            ts: brain.now,
            idempotency_key: sha256(format!("{subject}\n{before}\n{after}")),
            subject,
            before,
            after,
            actor: brain.agent.clone(),
            rationale: String::new(),
            reason_code: String::new(),
            project: project.map(str::to_owned),
        }
    }
}

impl Owned for Change {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

/// One decision, a page of decisions, or a page of changes.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    One(Box<Decision>),
    Listed {
        decisions: Vec<Decision>,
        #[serde(flatten)]
        rest: Rest,
    },
    History {
        receipts: Vec<Change>,
        #[serde(flatten)]
        rest: Rest,
    },
}

/// The MCP tool `brain_decision`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_decision",
        decision,
        "Record a decision and how it turned out, or look up earlier ones.",
    )
    .by("action")
    .replying(Replies::Quotes)
}

/// Carries out one request. A write replies with the decision as it is afterwards.
pub fn decision(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let slug = match request {
        Request::Record(new) => record(brain.lock()?.as_agent(new.agent.as_deref())?, new)?,
        Request::Outcome(Outcome { slug, outcome, agent }) => {
            let outcome = Field::sentence("outcome").required(outcome)?;
            revise(
                brain.lock()?.as_agent(agent.as_deref())?,
                slug,
                Kind::DecisionOutcome,
                ("outcome", outcome.into()),
                None,
            )?
        }
        Request::Rate(Rate { slug, rating: rating @ 1..=5, rationale, agent }) => {
            let rationale = Field::sentence("rationale").optional(rationale.as_deref())?;
            revise(
                brain.lock()?.as_agent(agent.as_deref())?,
                slug,
                Kind::DecisionRating,
                ("rating", (*rating).into()),
                rationale,
            )?
        }
        Request::Rate(_) => return Err(Error::invalid("the rating must be from 1 to 5")),
        Request::Show(Named { slug }) => slug.clone(),
        Request::List(list) => {
            let rows =
                Decision::all(brain)?.into_iter().map(|decision| (decision.slug.clone(), decision));
            let (decisions, rest) = Walk::start("decisions", list, 50)?.page(rows.collect());
            return Ok(Response::Listed { decisions, rest });
        }
        Request::History(request) => return history(brain, request),
    };
    Ok(Response::One(Decision::find(brain, &slug)?.into()))
}

/// Writes a new decision's page, and returns its slug. A title that is taken is refused.
fn record(brain: &Brain<'_>, new: &New) -> Result<String> {
    let title = Field::name("title").required(&new.title)?;
    let chosen = Field::sentence("chosen").required(&new.chosen)?;
    let topic = Topic::opening_of(&title, SLUG_WORDS);
    if topic.as_str().is_empty() {
        return Err(Error::invalid("the title needs a letter or a digit"));
    }
    if let Ok(Decision { slug, .. }) = Decision::find(brain, &title) {
        let error = Error::new(Code::Exists, format!("that title is the decision `{slug}`"));
        return Err(error.help("record its outcome, or give the new one another title"));
    }
    let slug = first_free(&brain.device.tag(topic.as_str(), '-'), |slug| {
        decision::path_of(brain, slug).exists()
    });
    let sentence = |name, given: &Option<String>| {
        Field::sentence(name).optional(given.as_deref()).map(Value::from)
    };
    let keys = [
        ("type", "decision".into()),
        ("id", decision::id_of(&slug).into()),
        ("title", title.into()),
        ("chosen", chosen.as_str().into()),
        ("assumption", sentence("assumption", &new.assumption)?),
        ("review_date", new.review_date.map(|at| at.day().to_string()).into()),
        ("premortem", sentence("premortem", &new.premortem)?),
        ("created_at", brain.now.into()),
        ("agent", brain.agent.as_str().into()),
        (layout::PROJECT_KEY, brain.home()?.key().into()),
    ];
    let notes = Field::RAW.optional(new.notes.as_deref())?.map(|notes| format!("{notes}\n"));
    let mut plan = Plan::default();
    let text = frontmatter::render(
        keys.into_iter().filter(|(_, value)| !value.is_null()),
        &notes.unwrap_or_default(),
    );
    plan.write(decision::path_of(brain, &slug), None, text);
    let states = ["(absent)".to_owned(), format!("chosen:{chosen}")];
    commit(
        brain,
        plan,
        Kind::DecisionRecord,
        Change::new(brain, &slug, brain.project_id(), states),
    )?;
    Ok(slug)
}

/// Sets one key of a decision's page, and its rationale if one is given. Every other byte stays.
/// Returns the slug.
fn revise(
    brain: &Brain<'_>,
    name: &str,
    kind: Kind,
    (key, value): (&str, Value),
    rationale: Option<String>,
) -> Result<String> {
    let Decision { slug, path, project, .. } = Decision::find(brain, name)?;
    let damage = |flaw: text::Flaw| Damage::from_flaw(path.clone(), &flaw);
    let file = TextFile::read(&decision::path_of(brain, &slug), MAX_NOTE_BYTES)?.map_err(damage)?;
    let before = frontmatter::keys(&file.text).map_err(damage)?.remove(key).unwrap_or_default();
    let states = [&before, &value]
        .map(|value| text::redact(&format!("{key}:{}", properties::scalars(value).concat())));
    let edits = [Edit::Set(key, value)]
        .into_iter()
        .chain(rationale.clone().map(|why| Edit::Set("rationale", why.into())));
    let new = frontmatter::edit(&file.text, &edits.collect_vec()).map_err(damage)?;
    if new != file.text {
        let mut plan = Plan::default();
        plan.rewrite(&file, &new);
        let change = Change::new(brain, &slug, project.as_deref(), states);
        commit(brain, plan, kind, Change { rationale: rationale.unwrap_or_default(), ..change })?;
    }
    Ok(slug)
}

/// Commits `plan` together with the change and its event.
fn commit(brain: &Brain<'_>, mut plan: Plan, kind: Kind, change: Change) -> Result<()> {
    let event = brain
        .event(kind, &change.audience(), |event| event.with("decision", change.subject.as_str()));
    CHANGES.append(&mut plan, brain, [Change { reason_code: event.kind.clone(), ..change }])?;
    brain.commit_logged(plan, event).map(drop)
}

fn history(brain: &Brain<'_>, request: &History) -> Result<Response> {
    let walk = Walk::start("decision history", request, 50)?;
    let subject = request.subject.as_deref().map(|name| {
        Decision::find(brain, name).map_or(link::target(name).to_owned(), |found| found.id)
    });
    // When a decision is made private or deleted, its changes are hidden with it.
    let known: HashSet<_> = Decision::all(brain)?.into_iter().map(|decision| decision.id).collect();
    let rows = brain.rows::<Change>(CHANGES)?.into_iter().filter(|(_, change)| {
        known.contains(link::target(&change.subject))
            && subject.as_ref().is_none_or(|subject| link::target(&change.subject) == subject)
    });
    let (receipts, rest) =
        walk.page(rows.map(|(place, change)| (Reverse((change.ts, place)), change)).collect());
    Ok(Response::History { receipts, rest })
}
