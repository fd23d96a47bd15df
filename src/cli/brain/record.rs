//! `teach` and `feedback`: the two ways to state a rule at the command line.
//!
//! `feedback` has arguments of its own, since it can also read the user's words from a file. Both
//! print the sentences that the operation has worded, and add the other rules that it names.

use std::path::{Path, PathBuf};

use crate::brain::check::Check;
use crate::brain::signal::Sign;
use crate::brain::{Brain, Damage, MAX_RECORD_BYTES};
use crate::cli::reply::{Reply, Table};
use crate::env::files;
use crate::env::time::When;
use crate::error::{Code, Error, Result};
use crate::learning::arguments::choice;
use crate::learning::{feedback, teach};

/// Teaches a rule, and names the projects' rules that joined it or remain exceptions to it.
pub fn teach(brain: &mut Brain<'_>, request: &teach::Request) -> Result<Reply> {
    let response = teach::teach(brain, request)?;
    let mut lines = vec![response.next.clone()];
    lines.extend(
        response
            .merged
            .iter()
            .map(|id| format!("{id} said the same in one project, and is now part of it.")),
    );
    lines.extend(
        response.exceptions.iter().map(|id| format!("{id} remains an exception in its project.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}

/// Record a correction or an approval; it puts a rule on trial
///
/// Inside a repository the rule belongs to that project; outside one it is global. The reply names
/// similar rules. If one makes the same point or the opposite, run it again with --same-as or --replaces.
#[derive(Debug, clap::Args)]
pub struct FeedbackArgs {
    /// A few words that name the subject
    #[arg(long)]
    topic: String,
    /// Negative for a complaint, else positive; either way the principle says what to do
    #[arg(long, value_parser = choice::<Sign>(), ignore_case = true)]
    signal: Sign,
    /// The rule, as one instruction
    #[arg(long, allow_hyphen_values = true)]
    principle: String,
    /// The id of a rule that makes the same point, in any words
    #[arg(long, value_name = "ID")]
    same_as: Option<String>,
    /// The id of a rule that this one reverses
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    /// It is no convention of this project: let other projects be told of it as similar
    #[arg(long)]
    everywhere: bool,
    /// The kind of work that it concerns, such as testing
    #[arg(long)]
    scope: Option<String>,
    #[command(flatten)]
    check: Check,
    /// A note or file that it came from; may be repeated
    #[arg(long)]
    source: Vec<String>,
    /// The name to record
    #[arg(long)]
    agent: Option<String>,
    /// What was said, word for word
    #[arg(long, allow_hyphen_values = true)]
    raw: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "raw")]
    raw_file: Option<PathBuf>,
    /// When it was said, if not just now
    #[arg(long)]
    date: Option<When>,
    /// Stands for the topic in the signal's id
    #[arg(long)]
    slug: Option<String>,
    /// Make it a confirmed rule at once; an agent's goes on trial, and never rests
    #[arg(long)]
    force_confirmed: bool,
}

/// Records the feedback, and lists the similar rules.
pub fn feedback(brain: &mut Brain<'_>, args: FeedbackArgs) -> Result<Reply> {
    let raw = args.raw_file.map(|path| read_raw(&brain.context.resolve(&path))).transpose()?;
    let request = feedback::Request {
        topic: args.topic,
        signal: args.signal,
        principle: args.principle,
        same_as: args.same_as,
        replaces: args.replaces,
        everywhere: args.everywhere,
        scope: args.scope,
        forbid_command: args.check.forbid_command,
        forbid_path: args.check.forbid_path,
        forbid_text: args.check.forbid_text,
        applies_to: args.check.applies_to,
        source: args.source,
        agent: args.agent,
        raw: raw.or(args.raw),
        force_confirmed: args.force_confirmed,
        event_time: args.date,
        idempotency_key: None,
        slug: args.slug,
    };
    let response = feedback::feedback(brain, &request)?;
    let mut text = format!("Recorded {}.\n{}\n", response.signal_id, response.next);
    let mut similar = Table::with_header(&["SIMILAR", "RULE"]);
    for other in &response.similar_topics {
        let name = other.preference_id.as_deref().unwrap_or(other.topic.as_str());
        let note = other.note.map(|note| format!("({note}) ")).unwrap_or_default();
        similar.row([name, &format!("{note}{}", other.principle)]);
    }
    if !response.similar_topics.is_empty() {
        text.push_str(&format!("\n{}", similar.render()));
    }
    Ok(Reply::new(&response, text))
}

/// The text of `--raw-file`, within the size limit of a record.
fn read_raw(path: &Path) -> Result<String> {
    let bytes = files::read(path, MAX_RECORD_BYTES)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("there is no file {}", path.display()))
    })?;
    Ok(files::decode(&bytes, MAX_RECORD_BYTES)
        .map_err(|flaw| Damage::from_flaw(path.display().to_string(), &flaw))?)
}
