//! What the operator and agents alike can ask about rewrites.
//!
//! [`answer`] lists, shows and rejects proposals. Accepting one needs consent, and is in `accept`.
//! [`status`] says how one skill's rewrite stands, in ids and rates: it gives no text, and no
//! held-out id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;
use super::benchmark::{self, Receipt, Summary};
use super::proposal::{self, Proposal, Status};
use super::records::{History, Verdict};
use crate::brain::input::Field;
use crate::brain::log::Kind;
use crate::brain::operation::{Replies, Tool};
use crate::brain::{Audience, Brain, Damage};
use crate::change::{self, Plan};
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::text;

/// How many verdicts a status lists.
const MAX_GRADES: usize = 10;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Request {
    /// The pending ones, by default.
    List {
        status: Option<Status>,
    },
    Show {
        slug: String,
    },
    /// That candidate alone.
    Reject {
        slug: String,
        note: Option<String>,
    },
    /// Always refused: it is the user's step.
    Accept {
        slug: Option<String>,
        note: Option<String>,
    },
    /// Finish a write that a crash cut short.
    Recover {},
}

/// The reply to each kind of [`Request`].
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Listed { proposals: Vec<Proposal>, unreadable: Vec<Damage> },
    Shown { proposal: Box<Proposal>, body: String },
    Rejected { slug: String, status: Status },
    Recovered { recovered: bool },
}

/// How many proposals wait for an answer.
pub fn pending(brain: &Brain<'_>) -> Result<usize> {
    Ok(proposal::all(brain)?.0.iter().filter(|proposal| proposal.status == Status::Pending).count())
}

/// The MCP tool `brain_skill_proposals`.
pub fn answer_tool() -> Tool {
    Tool::writing(
        "brain_skill_proposals",
        answer,
        "See the skill rewrites that wait for the user. Reject one only if they say so.",
    )
    .by("operation")
    .replying(Replies::Quotes)
}

/// Carries out one request on the proposals. It refuses to accept one, whoever asks.
pub fn answer(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    Ok(match request {
        Request::List { status } => {
            let (mut proposals, unreadable) = proposal::all(brain)?;
            proposals.retain(|proposal| proposal.status == status.unwrap_or_default());
            Response::Listed { proposals, unreadable }
        }
        Request::Show { slug } => {
            let proposal = proposal::find(brain, slug)?;
            Response::Shown { body: text::redact(proposal.body()), proposal: proposal.into() }
        }
        Request::Reject { slug, note } => reject(brain, slug, note.as_deref())?,
        Request::Accept { .. } => {
            let error = Error::invalid("an agent never accepts a proposal");
            return Err(error.help("the user runs `o2b brain skill-proposals accept <slug> --yes`"));
        }
        // Taking the lock completes whatever the journal holds, as it does for any command.
        Request::Recover {} => {
            let recovered = change::has_unfinished(&brain.context.vault()?);
            brain.lock().map(|_| Response::Recovered { recovered })?
        }
    })
}

fn reject(brain: &mut Brain<'_>, slug: &str, note: Option<&str>) -> Result<Response> {
    let note = Field::REASON.optional(note)?;
    let brain = brain.lock()?;
    let mut plan = Plan::default();
    let proposal = proposal::find(brain, slug)?;
    proposal.refuse_answered(brain.context.actor)?;
    proposal.plan_review(brain, &mut plan, Status::Rejected, note.clone())?;
    let event = brain.event(Kind::SkillRejected, &Audience::Everyone, |event| {
        event.with("proposal", proposal.slug.as_str()).with("note", note)
    });
    brain.commit_logged(plan, event)?;
    Ok(Response::Rejected { slug: proposal.slug, status: Status::Rejected })
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    pub skill_name: String,
}

/// How the rewriting of one skill stands.
#[derive(Debug, Serialize)]
pub struct Lane {
    pub skill: Name,
    pub receipt: Option<Checked>,
    /// The latest verdicts, oldest first.
    pub grades: Vec<Rates>,
    pub heldout_looks: usize,
    pub pending_rewrite_slug: Option<String>,
}

/// A receipt, whether it still matches the tasks, and if not, why.
#[derive(Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub summary: Summary,
    pub take_verifies: bool,
    pub take_reason: Option<&'static str>,
}

/// One verdict, with the share of the dev tasks that each text passed.
#[derive(Debug, Serialize)]
pub struct Rates {
    pub created_at: Timestamp,
    pub verdict: Verdict,
    pub baseline_rate: f64,
    pub candidate_rate: f64,
    pub spec_hash: String,
}

/// The MCP tool `brain_skill_rewrite_status`.
pub fn status_tool() -> Tool {
    Tool::reading(
        "brain_skill_rewrite_status",
        status,
        "See a skill's frozen benchmark, its latest verdicts and its pending rewrite.",
    )
}

/// Reports on a skill's benchmark. A receipt that does not match is reported, and is no error.
pub fn status(brain: &Brain<'_>, request: &Skill) -> Result<Lane> {
    let skill = Name::parse(&request.skill_name)?;
    let history = History::read(brain, &skill)?;
    // A parser's message may quote either file.
    let receipt = Receipt::read(brain, &skill)
        .map_err(|_| Error::new(Code::Unreadable, "the receipt does not read"))?;
    let receipt = receipt.map(|receipt| {
        let take_reason = benchmark::read_tasks(brain, &skill)
            .map_or(Some("the task set does not read"), |set| receipt.mismatch(&set, &history));
        Checked { summary: receipt.summary(), take_verifies: take_reason.is_none(), take_reason }
    });
    let latest = history.grades.iter().skip(history.grades.len().saturating_sub(MAX_GRADES));
    let grades = latest.map(|record| {
        let grade = &record.payload;
        Rates {
            created_at: record.created_at,
            verdict: grade.verdict,
            baseline_rate: grade.baseline_rate,
            candidate_rate: grade.candidate_rate,
            spec_hash: grade.spec_hash.clone(),
        }
    });
    let pending = proposal::all(brain)?.0.into_iter().filter(|proposal| {
        proposal.status == Status::Pending && proposal.skill_name.as_ref() == Some(&skill.0)
    });
    let pending_rewrite_slug =
        pending.max_by_key(|proposal| proposal.created_at).map(|proposal| proposal.slug);
    Ok(Lane {
        skill,
        receipt,
        grades: grades.collect(),
        heldout_looks: history.looks_ever(),
        pending_rewrite_slug,
    })
}
