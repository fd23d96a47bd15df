//! The `skill-accept` lane: putting exactly the scored text in the incumbent's place.
//!
//! [`accept`] checks a pending [`Proposal`] against the recorded verdict, the benchmark and the
//! skill as they are. With the operator's consent, it then rewrites the skill and files the
//! proposal as accepted.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::Name;
use super::benchmark::Benchmark;
use super::proposal::{self, Proposal, REWRITE, Status};
use super::records::{Grade, Verdict};
use super::texts::Incumbent;
use crate::brain::input::Field;
use crate::brain::log::Kind;
use crate::brain::{Audience, Brain};
use crate::change::consent::{self, Ladder, Outcome};
use crate::env::Context;
use crate::error::{Code, Error, Result};
use crate::text::line::count;
use crate::text::sha256;

/// The proposal to accept, and the note to keep with it.
#[derive(Debug)]
pub struct Request {
    pub slug: String,
    pub note: Option<String>,
    pub skills_root: Option<PathBuf>,
}

/// What this lane adds to a preview or an outcome.
#[derive(Debug, Serialize)]
pub struct Details {
    pub slug: String,
    /// How many held-out checks this skill's tasks have had, under any freeze.
    pub heldout_looks: usize,
}

/// Previews or installs a rewrite. It is refused if the tasks, the candidate or the skill have
/// changed since the verdict.
pub fn accept(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    Ladder::new(context, &context.vault()?, "skill-accept")?
        .climb(consent, |device| derive(&Brain::open_for_lane(context, device)?, request))
}

/// The changes that the operator is asked to consent to.
fn derive(brain: &Brain<'_>, request: &Request) -> Result<(consent::Proposal, Details)> {
    let staged = proposal::find(brain, &request.slug)?;
    staged.refuse_answered(brain.context.actor)?;
    let skill =
        staged.skill_name.as_ref().filter(|_| staged.pattern_kind == REWRITE).ok_or_else(|| {
            Error::new(
                Code::Refused,
                format!(
                    "{} is not a scored rewrite, which is the one kind that o2b accepts",
                    staged.slug
                ),
            )
        })?;
    let skill = Name::parse(skill)?;
    let benchmark = Benchmark::verified(brain, &skill)?;
    let incumbent = Incumbent::read(brain, &skill, request.skills_root.as_deref())?;
    let candidate = staged.candidate().unwrap_or_default();
    let grade = promoting_grade(&staged, &benchmark, &incumbent, &candidate).map_err(|why| {
        Error::new(Code::Refused, why).help("nothing was written; put that back, or freeze the tasks again and have the candidate run anew")
    })?;

    let heldout_looks = benchmark.history.looks_ever();
    let mut proposal = consent::Proposal {
        summary: format!("rewrite the skill {skill}"),
        target: staged.slug.clone(),
        inputs: vec![Some(staged.hash()), Some(benchmark.receipt.hash())],
        notes: vec![
            grade.evidence(),
            format!(
                "These tasks have had {} in all. The transcripts are the agent's own report.",
                count(heldout_looks, "held-out check")
            ),
        ],
        ..consent::Proposal::default()
    };
    proposal.plan.write(
        incumbent.path.clone(),
        Some(incumbent.bytes.clone()),
        incumbent.replaced_by(&candidate),
    );

    let records = &mut proposal.records;
    staged.plan_review(
        brain,
        records,
        Status::Accepted,
        Field::REASON.optional(request.note.as_deref())?,
    )?;
    let event = brain.event(Kind::SkillAccepted, &Audience::Everyone, |event| {
        event.with("skill", skill.to_string()).with("proposal", staged.slug.as_str())
    });
    brain.plan_events(records, &[event])?;
    Ok((proposal, Details { slug: staged.slug, heldout_looks }))
}

/// The verdict that promoted exactly this text, over exactly this incumbent, on the live receipt;
/// or why there is none. Anyone can write a proposal's file, so the file is checked against the
/// record.
fn promoting_grade<'b>(
    staged: &Proposal,
    benchmark: &'b Benchmark,
    incumbent: &Incumbent,
    candidate: &str,
) -> Result<&'b Grade, &'static str> {
    let spec_hash = benchmark.receipt.hash();
    let hash = sha256(candidate);
    if staged.spec_hash.as_ref() != Some(&spec_hash) {
        return Err("receipt-mismatch: the tasks have been frozen again since this was scored");
    }
    if staged.candidate_sha256.as_ref() != Some(&hash) {
        return Err("contract-mismatch: the proposal's text is not the one that was scored");
    }
    let is_rate = |stated: &Option<Value>, rate| {
        stated.as_ref().and_then(Value::as_f64) == Some(proposal::rounded(rate))
    };
    let mut grades = benchmark.history.grades.iter().rev().map(|record| &record.payload);
    let grade = grades.find(|grade| {
        grade.verdict == Verdict::Promote
            && grade.spec_hash == spec_hash
            && grade.candidate_sha256 == hash
    });
    let grade = grade.filter(|grade| {
        is_rate(&staged.baseline_score, grade.baseline_rate)
            && is_rate(&staged.candidate_score, grade.candidate_rate)
    });
    let grade = grade
        .ok_or("contract-mismatch: no recorded verdict promoted this text with these scores")?;
    if grade.incumbent_sha256 != incumbent.file_hash() {
        return Err("incumbent-changed: the skill has been edited since it was scored against");
    }
    Ok(grade)
}
