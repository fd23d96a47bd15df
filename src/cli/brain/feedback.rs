use std::path::{Path, PathBuf};

use super::place;
use crate::brain::feedback::{self, Request};
use crate::cli::choice;
use crate::cli::reply::Reply;
use crate::context::{Context, files};
use crate::error::{Code, Error, Result};
use crate::time::Timestamp;
use crate::vault::signal::Sign;
use crate::vault::{Damage, MAX_RECORD_BYTES};

/// Record a correction or an approval as a signal
///
/// Inside a repository the signal belongs to that project; outside one it is global.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A few words that name the subject; signals meet by topic
    #[arg(long)]
    topic: String,
    /// Keep one sign for feedback that agrees; use the other to oppose the topic's rule
    #[arg(long, value_parser = choice::<Sign>(), ignore_case = true)]
    signal: Sign,
    /// The rule, as one instruction
    #[arg(long, allow_hyphen_values = true)]
    principle: String,
    /// The kind of work that it concerns, such as testing
    #[arg(long)]
    scope: Option<String>,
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
    date: Option<Timestamp>,
    /// Stands for the topic in the signal's id
    #[arg(long)]
    slug: Option<String>,
    /// Make it a confirmed rule at once
    #[arg(long)]
    force_confirmed: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Args {
        topic,
        signal,
        principle,
        scope,
        source,
        agent,
        raw,
        raw_file,
        date,
        slug,
        force_confirmed,
    } = args;
    let raw = raw_file.map(|path| read_raw(&context.resolve(&path))).transpose()?.or(raw);
    let request = Request {
        topic,
        signal,
        principle,
        scope,
        source,
        agent,
        raw,
        force_confirmed,
        event_time: date,
        idempotency_key: None,
        slug,
    };
    let response = feedback::feedback(context, &request)?;
    let text = format!(
        "Recorded {}, to count {}.\n{}",
        response.signal_id,
        place(response.project.as_deref()),
        response.forecast.next
    );
    Ok(Reply::new(&response, text))
}

fn read_raw(path: &Path) -> Result<String> {
    let bytes = files::read(path, MAX_RECORD_BYTES)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("there is no file {}", path.display()))
    })?;
    Ok(files::decode(&bytes, MAX_RECORD_BYTES)
        .map_err(|flaw| Damage::of(path.display().to_string(), &flaw))?)
}
