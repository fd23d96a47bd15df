use std::path::{Path, PathBuf};

use crate::brain::log::{EvidenceResult, Outcome};
use crate::brain::signal::Sign;
use crate::brain::{Brain, Damage, MAX_RECORD_BYTES};
use crate::cli::choice;
use crate::cli::reply::{Reply, Table};
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::learning::{evidence, feedback, note, teach};

/// State a rule; it is in force from the next session
///
/// The rule is confirmed and pinned, so no agent can replace it without you.
#[derive(Debug, clap::Args)]
pub struct TeachArgs {
    /// The rule, as one instruction
    #[arg(required_unless_present = "project")]
    rule: Option<String>,
    /// Hold in one project only: the one you are in, or the one at DIR
    #[arg(long, value_name = "DIR")]
    #[expect(clippy::option_option, reason = "clap's way to say that the value is optional")]
    project: Option<Option<String>>,
    /// Its topic; it replaces the rule that holds on that topic here. By default, its first words
    #[arg(long)]
    topic: Option<String>,
    /// The id of a rule to replace
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    /// The kind of work that it concerns, such as testing
    #[arg(long)]
    scope: Option<String>,
}

pub fn teach(brain: &mut Brain<'_>, args: TeachArgs) -> Result<Reply> {
    let (rule, project) = match (args.rule, args.project) {
        (Some(rule), project) => {
            (rule, project.map(|folder| PathBuf::from(folder.unwrap_or_default())))
        }
        // In `teach --project "Use pnpm"` the parser takes the rule for the folder.
        (None, Some(Some(rule))) if !brain.context.resolve(rule.as_ref()).is_dir() => {
            (rule, Some(PathBuf::new()))
        }
        (None, _) => {
            return Err(Error::new(Code::Usage, "the rule is missing")
                .help("run `o2b brain teach \"<rule>\" --project`"));
        }
    };
    let response = teach::teach(
        brain,
        &teach::Request {
            rule,
            topic: args.topic,
            replaces: args.replaces,
            scope: args.scope,
            project,
        },
    )?;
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
    /// Make it a confirmed rule at once; an agent's goes on trial, and never rests
    #[arg(long)]
    force_confirmed: bool,
}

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

fn read_raw(path: &Path) -> Result<String> {
    let bytes = files::read(path, MAX_RECORD_BYTES)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("there is no file {}", path.display()))
    })?;
    Ok(files::decode(&bytes, MAX_RECORD_BYTES)
        .map_err(|flaw| Damage::from_flaw(path.display().to_string(), &flaw))?)
}

/// Record that a rule was applied, violated, or no longer fits
#[derive(Debug, clap::Args)]
pub struct ApplyEvidenceArgs {
    /// The rule's id, with or without `pref-`
    #[arg(long)]
    pref: String,
    /// The piece of work: a file, commit or note
    #[arg(long)]
    artifact: String,
    /// What the work did with the rule
    #[arg(long, value_parser = choice::<EvidenceResult>(), ignore_case = true)]
    result: EvidenceResult,
    /// How the work turned out
    #[arg(long, value_parser = choice::<Outcome>(), ignore_case = true)]
    outcome: Option<Outcome>,
    /// One line of context
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
    /// The name to record
    #[arg(long)]
    agent: Option<String>,
}

pub fn apply_evidence(brain: &mut Brain<'_>, args: ApplyEvidenceArgs) -> Result<Reply> {
    let ApplyEvidenceArgs { pref, artifact, result, outcome, note, agent } = args;
    let response = evidence::apply_evidence(
        brain,
        &evidence::Request { pref_id: pref, artifact, result, outcome, note, agent },
    )?;
    Ok(Reply::new(
        &response,
        format!("Logged {} as {result}. The next dream counts it.", response.preference_id),
    ))
}

/// Add a line to today's log
#[derive(Debug, clap::Args)]
pub struct NoteArgs {
    /// What happened or was decided
    text: String,
    /// The name to record
    #[arg(long, alias = "as")]
    agent: Option<String>,
}

pub fn note(brain: &mut Brain<'_>, args: NoteArgs) -> Result<Reply> {
    let logged = note::note(brain, &note::Request { text: args.text, agent: args.agent })?;
    Ok(Reply::new(&logged, format!("Logged in {}.", logged.log_path)))
}
