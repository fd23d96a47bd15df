//! `o2b brain`: the learning loop.

mod amend;
mod brief;
mod dream;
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

use super::doctor;
use super::reply::Reply;
use crate::brain::Brain;
use crate::env::Context;
use crate::error::Result;
use crate::hosts::Operation;
use crate::learning::feedback::place;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    Teach(record::TeachArgs),
    List(inspect::ListArgs),
    /// Tell a rule's story: its signals, its evidence, and the policy rule behind each change
    Why(Target),
    /// Show counts, and anything that needs you
    Status,
    Brief(brief::Args),
    #[command(subcommand)]
    Trigger(trigger::Command),
    #[command(subcommand)]
    Lessons(lessons::Command),
    #[command(subcommand)]
    SkillProposals(skill_proposals::Command),
    Truth(truth::Args),
    Feedback(record::FeedbackArgs),
    ApplyEvidence(record::ApplyEvidenceArgs),
    Note(record::NoteArgs),
    Dream(dream::DreamArgs),
    Rollback(dream::RollbackArgs),
    Query(inspect::QueryArgs),
    /// Give a rule your word: it never rests, and no agent can replace it without you
    Pin(Target),
    /// Take a pin away
    Unpin(Target),
    Edit(amend::EditArgs),
    Merge(amend::MergeArgs),
    Reject(amend::RejectArgs),
    Restore(amend::RestoreArgs),
    /// Make one project's rule hold everywhere
    Share(Target),
    Unshare(amend::UnshareArgs),
    Adopt(amend::AdoptArgs),
    ScanInline(import::ScanInlineArgs),
    ImportSession(import::ImportSessionArgs),
    Writes(notes::WritesArgs),
    #[command(subcommand)]
    WriteSession(notes::Command),
    #[command(subcommand)]
    Maintenance(dream::Command),
    /// Deny a host's file tools whatever agents are shown, scored by or obey
    Protect(vault::ProtectArgs),
    /// Remove the rules that protect wrote
    Unprotect(vault::ProtectArgs),
    Init(vault::InitArgs),
    Upgrade(vault::UpgradeArgs),
    Doctor(doctor::Args),
}

// The rule that a verb acts on. A doc comment here would become the help of those verbs.
#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// The rule's id, with or without `pref-`
    preference: Option<String>,
    /// The same, as an option
    #[arg(long)]
    id: Option<String>,
}

impl Target {
    fn name(self) -> String {
        self.preference.or(self.id).unwrap_or_default()
    }
}

pub fn run(context: &Context, command: Command, json: bool) -> Result<Reply> {
    let brain = || Brain::open(context);
    match command {
        Command::Teach(args) => record::teach(&mut brain()?, args),
        Command::List(args) => inspect::list(&brain()?, &args),
        Command::Why(target) => inspect::why(&brain()?, &target.name()),
        Command::Status => status::run(&brain()?),
        Command::Feedback(args) => record::feedback(&mut brain()?, args),
        Command::ApplyEvidence(args) => record::apply_evidence(&mut brain()?, args),
        Command::Note(args) => record::note(&mut brain()?, args),
        Command::Dream(args) => dream::dream(&mut brain()?, args),
        Command::Rollback(args) => dream::rollback(&mut Brain::open_unchecked(context)?, args),
        Command::Query(args) => inspect::query(&brain()?, args),
        Command::Pin(target) => amend::pin(&mut brain()?, &target.name(), true),
        Command::Unpin(target) => amend::pin(&mut brain()?, &target.name(), false),
        Command::Reject(args) => amend::reject(&mut brain()?, args),
        Command::Edit(args) => amend::edit(&mut brain()?, args),
        Command::Merge(args) => amend::merge(&mut brain()?, &args),
        Command::Restore(args) => amend::restore(&mut brain()?, args),
        Command::Share(target) => amend::share(&mut brain()?, &target.name()),
        Command::Unshare(args) => amend::unshare(&mut brain()?, args),
        Command::Adopt(args) => amend::adopt(&mut brain()?, &args),
        Command::ScanInline(args) => import::scan_inline(&mut brain()?, args),
        Command::Brief(args) => brief::run(&mut brain()?, args),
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

fn undo_line(run_id: &str) -> String {
    format!("To take it back: o2b brain rollback {run_id}")
}
