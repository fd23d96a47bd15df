//! `o2b brain forget`.

use std::io::{self, IsTerminal, Read};

use crate::cli::consent::{self, Flags};
use crate::cli::reply::Reply;
use crate::env::{Context, files};
use crate::error::{Error, Result};
use crate::forget::{self, MAX_WORDS_BYTES, Target};

/// Erase a rule, a signal, a session or some words from all that o2b has written
///
/// It takes no backup, and cannot be undone. Other devices follow when they sync, and a later import
/// does not bring it back. To retire a rule and keep its story, use `reject`.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Args {
    /// The id of a rule, a signal or an imported session
    #[arg(group = "target")]
    id: Option<String>,
    /// These words, wherever they stand; without any, or with `-`, they are read from stdin and stay out of your shell's history
    #[arg(long, group = "target", value_name = "WORDS", num_args = 0..=1, default_missing_value = "-")]
    text: Option<String>,
    /// Every secret that is stored in clear
    #[arg(long, group = "target")]
    secrets: bool,
    /// The lessons in this machine's instruction files that another device has forgotten
    #[arg(long, group = "target")]
    synced: bool,
    #[command(flatten)]
    consent: Flags,
}

/// Previews the erasure, or carries it out.
pub fn run(context: &Context, args: Args, json: bool) -> Result<Reply> {
    let target = match (args.id, args.text) {
        (Some(id), _) => Target::Named(id),
        (_, Some(words)) if words == "-" => Target::Words(read_words()?),
        (_, Some(words)) => Target::Words(words),
        _ if args.synced => Target::Synced,
        _ => Target::Secrets,
    };
    Ok(consent::reply(context, &forget::forget(context, &target, &args.consent.request(json))?))
}

/// One line from a terminal, so that the question can follow, and else all of stdin.
fn read_words() -> Result<String> {
    let failed = Error::io("read", "stdin".as_ref());
    let mut bytes = Vec::new();
    if io::stdin().is_terminal() {
        eprint!("The words to forget: ");
        io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut bytes).map_err(failed)?;
    } else {
        io::stdin().take(MAX_WORDS_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    }
    files::decode(&bytes, MAX_WORDS_BYTES)
        .map_err(|flaw| Error::invalid(format!("stdin: {}", flaw.message)))
}
