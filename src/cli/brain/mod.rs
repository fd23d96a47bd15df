//! `o2b brain`: the verbs of the learning loop.
//!
//! Each variant of [`Command`] holds a verb's arguments, and its arm in [`run`] opens the Brain. A
//! verb whose answer is one sentence, such as `note`, needs only that arm. The others are worded in
//! a file:
//!
//! - `record`, `import` and `amend` add and change rules, `dream` moves them on, and `enforce` has them checked.
//! - `inspect`, `status`, `brief` and `truth` read.
//! - `trigger`, `lessons`, `notes`, `skill_proposals` and `skill_rewrite` answer what waits for the
//!   operator.
//! - `vault` makes, upgrades and protects the Brain.

mod amend;
mod dream;
mod enforce;
mod forget;
mod import;
mod inspect;
mod lessons;
mod notes;
mod record;
mod skill_proposals;
mod skill_rewrite;
pub mod status;
mod trigger;
mod truth;
mod vault;

use super::reply::Reply;
use super::{doctor, up_to_date};
use crate::brain::Brain;
use crate::env::Context;
use crate::error::Result;
use crate::hosts::Operation;
use crate::learning::amend::{Edit, Unshare, share, unshare};
use crate::learning::arguments::Target;
use crate::learning::capture::ScanInline;
use crate::learning::feedback::place;
use crate::learning::overrule::Reject;
use crate::learning::{evidence, list, note, query, rollback, teach};

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    Teach(teach::Request),
    Enforce(enforce::EnforceArgs),
    Export(enforce::ExportArgs),
    List(list::Request),
    /// Tell a rule's story: its signals, its evidence, and the policy rule behind each change
    Why(Target),
    /// Show counts, and anything that needs you
    Status,
    Brief(status::BriefArgs),
    #[command(subcommand)]
    Trigger(trigger::Command),
    #[command(subcommand)]
    Lessons(lessons::Command),
    #[command(subcommand)]
    SkillProposals(skill_proposals::Command),
    Truth(truth::Args),
    Feedback(record::FeedbackArgs),
    ApplyEvidence(evidence::Request),
    Note(note::Request),
    Dream(dream::DreamArgs),
    Rollback(rollback::Request),
    Query(query::Request),
    /// Keep a rule in force, so that neither disuse nor an agent can end it
    Pin(Target),
    /// Take a pin away
    Unpin(Target),
    Edit(Edit),
    Merge(amend::MergeArgs),
    Reject(Reject),
    Restore(amend::RestoreArgs),
    Forget(forget::Args),
    /// Make one project's rule hold everywhere
    Share(Target),
    Unshare(Unshare),
    Adopt(amend::AdoptArgs),
    ScanInline(ScanInline),
    ImportSession(import::ImportSessionArgs),
    Writes(notes::WritesArgs),
    #[command(subcommand)]
    WriteSession(notes::Command),
    #[command(subcommand)]
    Maintenance(dream::Command),
    /// Keep a host's file tools from editing your rules and policies
    Protect(vault::ProtectArgs),
    /// Remove the rules that protect wrote
    Unprotect(vault::ProtectArgs),
    Init(vault::InitArgs),
    Upgrade(vault::UpgradeArgs),
    Doctor(doctor::Args),
}

/// Runs one verb. Consent lanes need `json`, since it bears on whether they may ask.
pub fn run(context: &Context, command: Command, json: bool) -> Result<Reply> {
    let brain = || Brain::open(context);
    match command {
        Command::Teach(request) => record::teach(&mut brain()?, &request),
        Command::List(request) => inspect::list(&brain()?, &request),
        Command::Why(target) => inspect::why(&up_to_date(context)?, target.name()),
        Command::Enforce(args) => enforce::enforce(context, &args, json),
        Command::Export(args) => enforce::export(context, &args, json),
        Command::Forget(args) => forget::run(context, args, json),
        Command::Status => at_last(up_to_date(context)?, |brain| status::run(brain)),
        Command::Feedback(args) => at_last(brain()?, |brain| record::feedback(brain, args)),
        Command::ApplyEvidence(request) => {
            let response = evidence::apply_evidence(&mut brain()?, &request)?;
            let evidence::Response { preference_id: id, result, .. } = &response;
            Ok(Reply::new(&response, format!("Logged {id} as {result}. The next dream counts it.")))
        }
        Command::Note(request) => {
            let response = note::note(&mut brain()?, &request)?;
            let notice =
                response.notice.as_ref().map(|notice| format!(" {notice}")).unwrap_or_default();
            Ok(Reply::new(&response, format!("Logged in {}.{notice}", response.logged.log_path)))
        }
        Command::Dream(args) => dream::dream(&mut brain()?, args),
        Command::Rollback(request) => {
            dream::rollback(&mut Brain::open_unchecked(context)?, &request)
        }
        Command::Query(request) => inspect::query(&up_to_date(context)?, &request),
        Command::Pin(target) => amend::pin(&mut brain()?, target.name(), true),
        Command::Unpin(target) => amend::pin(&mut brain()?, target.name(), false),
        Command::Reject(request) => amend::reject(&mut brain()?, &request),
        Command::Edit(request) => amend::edit(&mut brain()?, &request),
        Command::Merge(args) => amend::merge(&mut brain()?, &args),
        Command::Restore(args) => amend::restore(&mut brain()?, args),
        Command::Share(target) => Ok(amend::reach(&share(&mut brain()?, target.name())?)),
        Command::Unshare(request) => Ok(amend::reach(&unshare(&mut brain()?, &request)?)),
        Command::Adopt(args) => amend::adopt(&mut brain()?, &args),
        Command::ScanInline(request) => import::scan_inline(&mut brain()?, &request),
        Command::Brief(args) => status::brief(&mut brain()?, args),
        Command::ImportSession(args) => import::import_session(&mut brain()?, args),
        Command::Writes(args) => notes::writes(&brain()?, args),
        Command::WriteSession(command) => notes::write_session(&mut brain()?, command),
        Command::Maintenance(command) => dream::maintenance(&mut brain()?, command),
        Command::Trigger(command) => trigger::run(&mut brain()?, command),
        Command::Lessons(command) => lessons::run(&brain()?, command, json),
        Command::SkillProposals(command) => skill_proposals::run(&mut brain()?, command, json),
        Command::Truth(args) => truth::run(&mut brain()?, args),
        Command::Protect(args) => vault::protect(context, Operation::Protect, args, json),
        Command::Unprotect(args) => vault::protect(context, Operation::Unprotect, args, json),
        Command::Upgrade(args) => vault::upgrade(&mut brain()?, &args),
        Command::Doctor(args) => doctor::run(context, &args, json),
        Command::Init(args) => vault::init(context, args),
    }
}

/// Runs a verb as the last use of `brain` in this process.
fn at_last(
    mut brain: Brain<'_>,
    verb: impl FnOnce(&mut Brain<'_>) -> Result<Reply>,
) -> Result<Reply> {
    let reply = verb(&mut brain);
    brain.leak();
    reply
}

/// The sentence that says how to roll a run back.
fn undo_line(run_id: &str) -> String {
    format!("To take it back: o2b brain rollback {run_id}")
}
