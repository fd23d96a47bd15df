//! Writing a note in steps.
//!
//! An agent opens a [`Session`] for a note, and submits texts until one passes the checks. At each
//! step, [`advance`] asks the `tools` policy for the session's next status. The text is written
//! when that is `Done`, which may take the user's approval. Every reply is an [`Envelope`].

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Map;

use crate::brain::Brain;
use crate::brain::cursor::{self, Paging, Rest, Walk};
use crate::brain::input::Field;
use crate::brain::operation::{Replies, Tool};
use crate::brain::tools::{
    self, SessionFacts, SessionStatus as Status, SessionStep, SessionVerb as Verb,
};
use crate::change::random_hex;
use crate::env::decisions;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::notes::session::{Intent, Objection, Session};
use crate::notes::target::{Operation, Target};
use crate::notes::write::{self, Given};
use crate::text::{frontmatter, sha256, words};

/// The highest `retry_cap` that an agent may ask for.
const MAX_ATTEMPTS: usize = 20;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Open(Open),
    /// Check a text, and write it if it passes.
    Submit(Submit),
    Status(Named),
    Abandon(Named),
    List(Paging),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// The note's path.
    target: String,
    /// merge appends.
    #[serde(default)]
    intent: Intent,
    kind: Option<Kind>,
    /// What is to be written.
    prompt: Option<String>,
    /// The schema_type property that the text must have.
    schema_type: Option<String>,
    /// Wait for the user's approval.
    #[serde(default)]
    require_review: bool,
    retry_cap: Option<usize>,
    agent: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Kind {
    #[default]
    Artifact,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    session_id: String,
    text: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub session_id: String,
}

/// One session, or a page of them without their pending texts.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    One(Envelope),
    Listed {
        sessions: Vec<Envelope>,
        #[serde(flatten)]
        rest: Rest,
    },
}

/// A session as a caller sees it: how it stands, and what to do next.
#[derive(Debug, Serialize)]
pub struct Envelope {
    pub session_id: String,
    pub status: Status,
    pub target_path: String,
    pub prompt: String,
    pub errors: Vec<Objection>,
    pub attempts_left: u32,
    pub expires_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_reason: Option<String>,
    /// The text that waits for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_text: Option<String>,
    /// The id that `o2b undo` takes, in the reply of the step that wrote the note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_id: Option<String>,
}

/// The MCP tool `brain_write_session`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_write_session",
        session,
        "Write a note in steps: open a session, then submit text until it passes its checks. \
         Only the user approves one that needs review.",
    )
    .by("op")
    .replying(Replies::Quotes)
    .overwriting()
}

/// Carries out one step of a session, or lists the sessions, newest first.
pub fn session(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let envelope = match request {
        Request::Open(request) => open(brain.lock()?.as_agent(request.agent.as_deref())?, request)?,
        Request::Submit(request) => submit(brain.lock()?, request)?,
        Request::Status(named) => Session::find(brain, &named.session_id)?.into(),
        Request::Abandon(named) => {
            let brain = brain.lock()?;
            advance(brain, Session::find(brain, &named.session_id)?, Verb::Abandon, None)?
        }
        Request::List(list) => {
            let walk = Walk::start("write sessions", list, 100)?;
            let rows = Session::all(brain)?.into_iter().map(|session| {
                (
                    Reverse((session.created_at, session.id.clone())),
                    Envelope { pending_text: None, ..session.into() },
                )
            });
            let (sessions, rest) = walk.page(rows.collect());
            return Ok(Response::Listed { sessions, rest });
        }
    };
    Ok(Response::One(envelope))
}

/// Writes the text that waits for review. No MCP tool leads here.
pub fn approve(brain: &mut Brain<'_>, id: &str) -> Result<Envelope> {
    let brain = brain.lock()?;
    let session = Session::find(brain, id)?;
    let text = session.pending_artifact.as_deref().map(|text| Given::default().text(text));
    advance(brain.as_agent(Some(&session.agent))?, session, Verb::Approve, text.transpose()?)
}

fn open(brain: &Brain<'_>, request: &Open) -> Result<Envelope> {
    let target = Target::open_for_session(brain, &request.target)?;
    if target.exists() && request.intent == Intent::Create {
        return Err(write::exists_error(&target)
            .help("give the intent overwrite or merge, or another target"));
    }
    let retry_cap = cursor::limit(
        request.retry_cap,
        target.params.write_session_attempts as usize,
        MAX_ATTEMPTS,
    )
    .map_err(|_| Error::invalid(format!("retry_cap must be from 1 to {MAX_ATTEMPTS}")))?;
    let prompt = Field::PROMPT.optional(request.prompt.as_deref())?;
    let session = Session {
        id: format!("ws-{}-{}", brain.now.format("%Y%m%d-%H%M%S"), random_hex::<4>()?),
        kind: request.kind.unwrap_or_default().to_string(),
        status: Status::NeedsLlmStep,
        agent: brain.agent.clone(),
        project: brain.project_id().map(str::to_owned),
        created_at: brain.now,
        updated_at: brain.now,
        expires_at: brain.now.plus_days(target.params.write_session_days),
        attempts: 0,
        retry_cap: retry_cap as u32,
        target_hash: Some(sha256(target.text())),
        intent: request.intent,
        require_review: request.require_review,
        prompt: prompt
            .unwrap_or_else(|| format!("Write the Markdown of {}, and submit it.", target.path)),
        target_path: target.path,
        schema_type: Field::name("schema_type").optional(request.schema_type.as_deref())?,
        pending_artifact: None,
        last_errors: Vec::new(),
        fail_reason: None,
        unknown: Map::new(),
        stored: None,
    };
    save(brain, session)
}

fn submit(brain: &Brain<'_>, request: &Submit) -> Result<Envelope> {
    let mut session = Session::find(brain, &request.session_id)?;
    let text = Given::default().text(&request.text)?;
    session.attempts += 1;
    session.last_errors = objection(&session, &text).into_iter().collect_vec();
    advance(brain, session, Verb::Submit, Some(text))
}

/// Moves the session to the status that the policy gives for `verb`, and saves it. `text` is what
/// is being submitted or approved.
fn advance(
    brain: &Brain<'_>,
    mut session: Session,
    verb: Verb,
    text: Option<String>,
) -> Result<Envelope> {
    let Session { status, attempts, retry_cap, require_review, .. } = session;
    let path = words::fold(&session.target_path);
    let agent = session.agent.clone();
    let step = SessionStep {
        verb,
        session: SessionFacts { status, path, agent, attempts, retry_cap, require_review },
        objections: session.last_errors.len(),
    };
    let policy = tools::load(brain.context)?;
    policy.start_recording();
    let decided = policy.decide(&session.id, step)?;
    decisions::keep(&brain.vault, policy.spec, brain.now, policy.take_asked());
    match (verb, decided.outcome.to, text) {
        (_, None, _) => {
            let message = format!("the status of {} is {status}. {}", session.id, decided.rule.why);
            return Err(Error::new(Code::Refused, message));
        }
        (_, Some(Status::Failed), _) => session.fail(&decided.rule.id),
        (_, Some(Status::Done), Some(text)) => return land(brain, session, &text),
        (Verb::Submit, Some(to), text) => {
            session.status = to;
            session.pending_artifact = text.filter(|_| to == Status::NeedsReview);
        }
        (Verb::Approve | Verb::Abandon, Some(to), _) => {
            let message = format!(
                "rule `{}` at {} answers this request with {to}, which it cannot lead to",
                decided.rule.id, decided.rule.place
            );
            return Err(Error::new(Code::InvalidPolicy, message)
                .help("add `verb == \"submit\"` to its condition"));
        }
    }
    save(brain, session)
}

/// The first check that `text` fails, if any.
fn objection(session: &Session, text: &str) -> Option<Objection> {
    let (code, message) = match (frontmatter::keys(text), &session.schema_type) {
        _ if frontmatter::split(text).1.trim().is_empty() => {
            ("artifact-empty", "the text has no body".to_owned())
        }
        (Err(flaw), _) => ("frontmatter-malformed", flaw.to_string()),
        (Ok(keys), Some(wanted)) if keys.get("schema_type").is_none_or(|found| found != wanted) => {
            ("schema-type-mismatch", format!("the frontmatter must say `schema_type: {wanted}`"))
        }
        _ => return None,
    };
    Some(Objection { code: code.to_owned(), message })
}

/// Writes the note and ends the session, in one commit. The session fails instead if the write
/// would replace text that has appeared since it was opened.
fn land(brain: &Brain<'_>, mut session: Session, text: &str) -> Result<Envelope> {
    let target = Target::open_for_session(brain, &session.target_path)?;
    let body = frontmatter::split(text).1;
    let (operation, text) = match session.intent {
        _ if !target.exists() => (Operation::Create, text.to_owned()),
        Intent::Merge => (Operation::Append, write::extended(&target, body.trim_start())?),
        Intent::Overwrite if session.target_hash == Some(sha256(target.text())) => {
            let keys = frontmatter::keys(text).unwrap_or_default();
            (
                Operation::Update,
                write::with_keys(&target, &write::with_body(&target, body)?, &keys)?,
            )
        }
        Intent::Create | Intent::Overwrite => {
            session.fail("target-changed");
            return save(brain, session);
        }
    };
    session.status = Status::Done;
    session.pending_artifact = None;
    let write_id = target.commit(operation, &text, session.plan_save(brain))?;
    Ok(Envelope { write_id, ..session.into() })
}

fn save(brain: &Brain<'_>, mut session: Session) -> Result<Envelope> {
    brain.writer().commit(session.plan_save(brain))?;
    Ok(session.into())
}

impl From<Session> for Envelope {
    fn from(session: Session) -> Self {
        Self {
            attempts_left: if session.awaits_text() {
                session.retry_cap.saturating_sub(session.attempts)
            } else {
                0
            },
            session_id: session.id,
            status: session.status,
            target_path: session.target_path,
            prompt: session.prompt,
            errors: session.last_errors,
            expires_at: session.expires_at,
            fail_reason: session.fail_reason,
            pending_text: session.pending_artifact,
            write_id: None,
        }
    }
}
