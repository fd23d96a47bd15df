//! `o2b setup` and `o2b import`: a newcomer's first two commands.
//!
//! On a terminal, [`setup`] goes on to offer the import, importing sessions, and the embedding model.
//! Each is a question of its own, and `--yes` answers none.

use std::io::{self, IsTerminal};

use super::consent::{self, Detail, Flags};
use super::reply::{self, Reply};
use super::search;
use crate::change::consent::{Ending, Request};
use crate::env::Context;
use crate::error::Result;
use crate::meaning::{self, install};
use crate::status::{import, setup};

/// Make a vault if there is none, connect every host that is found, and protect the Brain
///
/// It shows one plan, and on a terminal asks before it writes. It then offers to import the rules that
/// you already have, and a model that finds them by meaning. The vault is the configured one, or else ~/SecondBrain. One that --vault names
/// becomes the configured one.
#[derive(Debug, clap::Args)]
pub struct SetupArgs {
    /// Connect this host, in place of those that are found; may be repeated
    #[arg(long, value_name = "HOST")]
    target: Vec<String>,
    /// Write no deny rules
    #[arg(long)]
    no_protect: bool,
    /// Replace a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    /// Copy the text of each session into the vault when it ends; a synced vault carries it to your other devices
    #[arg(long, conflicts_with = "no_import_sessions")]
    import_sessions: bool,
    /// Stop doing that
    #[arg(long)]
    no_import_sessions: bool,
    /// Show the change to each file
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    consent: Flags,
}

/// Runs the whole setup as one plan, and names the next step once it is written.
pub fn setup(context: &Context, args: SetupArgs, json: bool) -> Result<Reply> {
    let import_sessions =
        (args.import_sessions || args.no_import_sessions).then_some(args.import_sessions);
    let request = setup::Request {
        targets: args.target,
        protect: !args.no_protect,
        force: args.force,
        import_sessions,
    };
    let detail = if args.diff { Detail::Whole } else { Detail::Brief };
    let consent = args.consent.request_in(detail, json);
    let outcome = setup::setup(context, &request, &consent)?;
    let reply = consent::reply_in(detail, context, &outcome);

    let is_set_up = matches!(outcome.ending, Ending::Written { .. }) || !outcome.preview.changed;
    let can_ask = consent.terminal && io::stdout().is_terminal() && !json && !consent.yes;
    let then = if outcome.preview.target.is_empty() {
        "connect a host with `o2b setup --target <host>`"
    } else {
        "start a new session of your agent"
    };
    if is_set_up && can_ask {
        reply::deliver(Ok(reply), false);
        offer_more(context, &request)?;
        Ok(Reply::verbatim(format!("Next, {then}. `o2b review` shows what it learns.")))
    } else if matches!(outcome.ending, Ending::Written { .. }) {
        Ok(reply.followed_by(&format!("Next, bring in your rules with `o2b import`, and {then}.")))
    } else {
        Ok(reply)
    }
}

/// Offers the import if it would find anything, asks about sessions unless the user has said, and
/// offers the embedding model unless there is one.
fn offer_more(context: &Context, request: &setup::Request) -> Result<()> {
    let context = &context.with_config_reread()?;
    let outcome = import::import(context, &Flags::asking().request_in(Detail::Brief, false))?;
    if outcome.preview.changed {
        reply::deliver(Ok(consent::reply_in(Detail::Brief, context, &outcome)), false);
    }
    let question = setup::question_on_sessions(context)?;
    if question.is_some_and(|question| consent::confirms(&format!("\n{question} [y/N] "))) {
        let request = setup::Request { import_sessions: Some(true), ..request.clone() };
        setup::setup(context, &request, &Request::given())?;
    }
    if meaning::status(context) == meaning::Status::NotInstalled {
        // The setup is done, whatever becomes of a download.
        let consent = Flags::default().request(false);
        reply::deliver(
            search::install_model(context, &install::Request::default(), &consent),
            false,
        );
    }
    Ok(())
}

/// Bring in the rules that you already have
///
/// It reads your instruction files, such as CLAUDE.md, AGENTS.md and Cursor's rules, the hosts' own
/// memories, and this project's past sessions. It shows what it found, and edits none of them. Run it
/// in each repository, and again when a file has changed.
#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    consent: Flags,
}

pub fn import(context: &Context, args: &ImportArgs, json: bool) -> Result<Reply> {
    Ok(consent::reply(context, &import::import(context, &args.consent.request(json))?))
}
