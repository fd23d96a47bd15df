//! What the operator and agents alike can ask of the proposals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::proposal::{self, Proposal, Status};
use crate::brain::Brain;
use crate::brain::input::Field;
use crate::change::{self, Plan};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::text;
use crate::vault::Damage;
use crate::vault::log::Kind;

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

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Listed { proposals: Vec<Proposal>, unreadable: Vec<Damage> },
    Shown { proposal: Box<Proposal>, body: String },
    Rejected { slug: String, status: Status },
    Recovered { recovered: bool },
}

pub fn pending(brain: &Brain<'_>) -> Result<usize> {
    Ok(proposal::all(brain)?.0.iter().filter(|proposal| proposal.status == Status::Pending).count())
}

pub fn answer(context: &Context, request: &Request) -> Result<Response> {
    Ok(match request {
        Request::List { status } => {
            let (mut proposals, unreadable) = proposal::all(&Brain::read(context)?)?;
            proposals.retain(|proposal| proposal.status == status.unwrap_or_default());
            Response::Listed { proposals, unreadable }
        }
        Request::Show { slug } => {
            let proposal = proposal::find(&Brain::read(context)?, slug)?;
            Response::Shown { body: text::redact(proposal.body()), proposal: proposal.into() }
        }
        Request::Reject { slug, note } => reject(context, slug, note.as_deref())?,
        Request::Accept { .. } => {
            let error = Error::invalid("an agent never accepts a proposal");
            return Err(error.help("the user runs `o2b brain skill-proposals accept <slug> --yes`"));
        }
        // Taking the lock completes whatever the journal holds, as it does for any command.
        Request::Recover {} => {
            let recovered = change::has_unfinished(&context.vault()?);
            Brain::write(context).map(|_| Response::Recovered { recovered })?
        }
    })
}

fn reject(context: &Context, slug: &str, note: Option<&str>) -> Result<Response> {
    let (note, brain, mut plan) =
        (Field::REASON.optional(note)?, Brain::write(context)?, Plan::default());
    let proposal = proposal::find(&brain, slug)?;
    proposal.refuse_answered(context.actor)?;
    proposal.plan_review(&brain, &mut plan, Status::Rejected, note.clone())?;
    let event = brain.event(Kind::SkillRejected, None, |event| {
        event.with("proposal", proposal.slug.as_str()).with("note", note)
    });
    brain.commit_logged(plan, event)?;
    Ok(Response::Rejected { slug: proposal.slug, status: Status::Rejected })
}
