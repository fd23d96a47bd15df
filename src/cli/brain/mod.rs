//! `o2b brain`: the learning loop.

mod adopt;
mod amend;
mod apply_evidence;
mod brief;
mod dream;
mod feedback;
mod import_session;
mod init;
mod lessons;
mod list;
mod maintenance;
mod note;
mod pin;
mod protect;
mod query;
mod reject;
mod restore;
mod rollback;
mod scan_inline;
mod skill_proposals;
mod skill_rewrite;
pub mod status;
mod teach;
mod trigger;
mod truth;
mod upgrade;
mod why;
mod write_session;
mod writes;

use super::doctor;
use super::reply::Reply;
use crate::brain::feedback::place;
use crate::context::Context;
use crate::error::Result;
use crate::hosts::operations::Operation;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    Teach(teach::Args),
    List(list::Args),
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
    Feedback(feedback::Args),
    ApplyEvidence(apply_evidence::Args),
    Note(note::Args),
    Dream(dream::Args),
    Rollback(rollback::Args),
    Query(query::Args),
    /// Give a rule your word: it never rests, and no agent can replace it without you
    Pin(Target),
    /// Take a pin away
    Unpin(Target),
    Edit(amend::EditArgs),
    Merge(amend::MergeArgs),
    Reject(reject::Args),
    Restore(restore::Args),
    /// Make one project's rule hold everywhere
    Share(Target),
    Unshare(amend::UnshareArgs),
    Adopt(adopt::Args),
    ScanInline(scan_inline::Args),
    ImportSession(import_session::Args),
    Writes(writes::Args),
    #[command(subcommand)]
    WriteSession(write_session::Command),
    #[command(subcommand)]
    Maintenance(maintenance::Command),
    /// Deny a host's file tools whatever agents are shown, scored by or obey
    Protect(protect::Args),
    /// Remove the rules that protect wrote
    Unprotect(protect::Args),
    Init(init::Args),
    Upgrade(upgrade::Args),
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
    match command {
        Command::Teach(args) => teach::run(context, args),
        Command::List(args) => list::run(context, &args),
        Command::Why(target) => why::run(context, &target.name()),
        Command::Status => status::run(context),
        Command::Feedback(args) => feedback::run(context, args),
        Command::ApplyEvidence(args) => apply_evidence::run(context, args),
        Command::Note(args) => note::run(context, args),
        Command::Dream(args) => dream::run(context, args),
        Command::Rollback(args) => rollback::run(context, args),
        Command::Query(args) => query::run(context, args),
        Command::Pin(target) => pin::run(context, &target.name(), true),
        Command::Unpin(target) => pin::run(context, &target.name(), false),
        Command::Reject(args) => reject::run(context, args),
        Command::Edit(args) => amend::edit(context, args),
        Command::Merge(args) => amend::merge(context, &args),
        Command::Restore(args) => restore::run(context, args),
        Command::Share(target) => amend::share(context, &target.name()),
        Command::Unshare(args) => amend::unshare(context, args),
        Command::Adopt(args) => adopt::run(context, &args),
        Command::ScanInline(args) => scan_inline::run(context, args),
        Command::Brief(args) => brief::run(context, args),
        Command::ImportSession(args) => import_session::run(context, args),
        Command::Writes(args) => writes::run(context, args),
        Command::WriteSession(command) => write_session::run(context, command),
        Command::Maintenance(command) => maintenance::run(context, command),
        Command::Trigger(command) => trigger::run(context, command),
        Command::Lessons(command) => lessons::run(context, command, json),
        Command::SkillProposals(command) => skill_proposals::run(context, command, json),
        Command::Truth(args) => truth::run(context, args),
        Command::Protect(args) => protect::run(context, Operation::Protect, args, json),
        Command::Unprotect(args) => protect::run(context, Operation::Unprotect, args, json),
        Command::Upgrade(args) => upgrade::run(context, &args),
        Command::Doctor(args) => doctor::run(context, &args, json),
        Command::Init(args) => init::run(context, args),
    }
}

fn undo_line(run_id: &str) -> String {
    format!("To take it back: o2b brain rollback {run_id}")
}
