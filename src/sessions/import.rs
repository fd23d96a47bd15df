//! Importing transcripts: their turns for session grep, and the feedback in them as signals.
//!
//! [`import`] parses every file first, and then takes the lock. An [`Import`] gathers the turns
//! that the vault lacks and the signals in them, and all of it is written in one commit. Importing
//! a file again adds only what is new.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::transcript::{Entry, Format, MAX_ROW_BYTES, Said, Transcript};
use super::turns::{self, Turn};
use crate::brain::log::{Event, Kind};
use crate::brain::signal::FoundIn;
use crate::brain::stream::Record;
use crate::brain::{Audience, Brain, marker};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::env::{Project, files};
use crate::error::{Code, Error, Result};
use crate::learning::capture::Capture;
use crate::learning::feedback;
use crate::text::{self, line, sha256};

const MAX_TRANSCRIPT_BYTES: usize = 256 * 1024 * 1024;
/// A longer turn is mostly a pasted file, and is cut.
const MAX_TURN_CHARS: usize = 20_000;
const MAX_REPORTED_LINES: usize = 20;
const MAX_ID_CHARS: usize = 200;

/// What to import, and how.
#[derive(Debug, Default)]
pub struct Request {
    /// A transcript, or a folder of them.
    pub path: PathBuf,
    pub format: Option<Format>,
    pub since: Option<Timestamp>,
    pub dry_run: bool,
    pub agent: Option<String>,
    /// Date each signal by its turn, not by the import.
    pub preserve_event_time: bool,
}

/// What came of each file. A file of a folder that cannot be read is only a warning.
#[derive(Debug, Default, Serialize)]
pub struct Response {
    pub dry_run: bool,
    pub files: Vec<Imported>,
    pub warnings: Vec<String>,
}

/// What came of one transcript.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub file: PathBuf,
    pub format: Format,
    pub session_id: String,
    pub project: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub errors: Vec<String>,
}

/// How much of one transcript was read, and how much of that was new.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub turns_scanned: usize,
    pub turns_imported: usize,
    pub signals_created: usize,
    pub signals_deduped: usize,
    /// The `brain_feedback` calls among the new turns.
    pub tool_replays: usize,
    /// The lines that do not parse, and the feedback that is not valid.
    pub malformed: usize,
}

/// An import under way: what it will write, if it is no dry run.
struct Import<'a> {
    request: &'a Request,
    brain: &'a Brain<'a>,
    capture: Capture<'a>,
    /// The [`identity`] of each turn that the vault has. It spans sessions, since a resumed session
    /// repeats some turns.
    known: HashSet<String>,
    records: Vec<Record<Turn>>,
}

/// Imports a transcript, or every `.jsonl` file under a folder.
pub fn import(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let mut response = Response { dry_run: request.dry_run, ..Response::default() };
    // Before the lock is taken, since a folder of them may take a while.
    let transcripts =
        read_all(&brain.context.resolve(&request.path), request.format, &mut response.warnings)?;
    let brain = brain.lock_if(!request.dry_run)?.as_agent(request.agent.as_deref())?;
    let known =
        brain.continuity::<Turn>()?.iter().map(|(_, record)| identity(&record.payload)).collect();
    let mut import =
        Import { request, brain, capture: Capture::new(brain)?, known, records: Vec::new() };
    for (file, format, transcript) in transcripts {
        response.files.push(import.add_transcript(file, format, &transcript)?);
    }
    if !request.dry_run && !import.records.is_empty() {
        let mut plan = Plan::default();
        brain.plan_continuity(&mut plan, &import.records)?;
        let fruitful = response.files.iter().filter(|file| file.counts.turns_imported > 0);
        import.capture.commit(plan, fruitful.map(|file| file.event(brain)))?;
    }
    Ok(response)
}

fn read_all(
    path: &Path,
    format: Option<Format>,
    warnings: &mut Vec<String>,
) -> Result<Vec<(PathBuf, Format, Transcript)>> {
    if !path.is_dir() {
        return Ok(vec![read(path, format)?]);
    }
    let mut found = Vec::new();
    for file in files::walk(path, &|_| true)?.iter().filter(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
    }) {
        match read(file, format) {
            Ok(transcript) => found.push(transcript),
            Err(error) => warnings.push(error.message),
        }
    }
    let none =
        || Error::new(Code::NotFound, format!("there is no transcript under {}", path.display()));
    Some(found).filter(|found| !found.is_empty()).ok_or_else(none)
}

fn read(path: &Path, format: Option<Format>) -> Result<(PathBuf, Format, Transcript)> {
    let error = |code, what: &str| Error::new(code, format!("{} {what}", path.display()));
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_TRANSCRIPT_BYTES as u64) {
        return Err(error(
            Code::InvalidInput,
            &format!("is larger than {} MiB", MAX_TRANSCRIPT_BYTES >> 20),
        ));
    }
    let bytes = files::read(path, MAX_TRANSCRIPT_BYTES)?
        .ok_or_else(|| error(Code::NotFound, "does not exist"))?;
    // One torn or mis-encoded row must not cost the others, nor be stored garbled.
    let text = text::decode(&bytes).unwrap_or_else(|_| {
        let lossy = text::decode_lossy(&bytes);
        lossy
            .lines()
            .flat_map(|row| {
                [if row.contains(char::REPLACEMENT_CHARACTER) { "?" } else { row }, "\n"]
            })
            .collect()
    });
    let found = Format::detect(&text)
        .filter(|found| format.is_none_or(|format| format == *found))
        .ok_or_else(|| {
            let wanted = format.map_or("claude or codex".to_owned(), |format| format.to_string());
            error(Code::Usage, &format!("is not a transcript in the {wanted} format"))
                .help("give a .jsonl file or a folder from ~/.claude/projects or ~/.codex/sessions")
        })?;
    Ok((path.to_owned(), found, found.read(&text)))
}

impl Import<'_> {
    fn add_transcript(
        &mut self,
        file: PathBuf,
        format: Format,
        transcript: &Transcript,
    ) -> Result<Imported> {
        let named = file.file_stem().unwrap_or_default().to_string_lossy();
        let folder = transcript.cwd.as_deref().or(file.parent()).unwrap_or(&file);
        let errors = transcript.bad_lines.iter().take(MAX_REPORTED_LINES).map(|line| {
            format!("line {line}: not JSON in UTF-8, or longer than {} MiB", MAX_ROW_BYTES >> 20)
        });
        let mut imported = Imported {
            session_id: line::brief(
                transcript.session_id.as_deref().unwrap_or(&named),
                MAX_ID_CHARS,
            ),
            project: Project::containing(folder, &self.brain.context.dirs.home).id,
            counts: Counts { malformed: transcript.bad_lines.len(), ..Counts::default() },
            errors: errors.collect(),
            file,
            format,
        };
        // An entry without a time takes that of the entry before it, or else the first time in the
        // file.
        let mut at =
            transcript.entries.iter().find_map(|entry| entry.at).unwrap_or(Timestamp::from_unix(0));
        for entry in &transcript.entries {
            at = entry.at.unwrap_or(at);
            if self.request.since.is_none_or(|since| at >= since) {
                self.add_entry(entry, at, &mut imported)?;
            }
        }
        Ok(imported)
    }

    /// Adds the entry's turn and its feedback, unless the vault has that turn.
    fn add_entry(&mut self, entry: &Entry, at: Timestamp, imported: &mut Imported) -> Result<()> {
        let (role, text) = match &entry.said {
            Said::User(text) => ("user", turns::cleaned(text)),
            Said::Assistant(text) => ("assistant", turns::cleaned(text)),
            Said::Feedback { arguments, .. } => (
                "tool",
                turns::cleaned(&format!(
                    "brain_feedback: {}",
                    arguments["principle"].as_str().unwrap_or_default()
                )),
            ),
        };
        let turn = Turn {
            session_id: imported.session_id.clone(),
            turn_id: format!("line-{}", entry.line),
            timestamp: at,
            role: role.to_owned(),
            text: line::shorten(&text, MAX_TURN_CHARS),
            project: Some(imported.project.clone()),
        };
        let is_new = self.known.insert(identity(&turn));
        imported.counts.turns_scanned += 1;
        imported.counts.turns_imported += usize::from(is_new);
        self.records.extend(is_new.then(|| Record::new(self.brain.now, turn, Vec::new(), "")));

        for feedback in feedback_in(&entry.said, &text) {
            imported.counts.tool_replays +=
                usize::from(is_new && matches!(entry.said, Said::Feedback { .. }));
            // A signal that the user has deleted since its turn came in must not come back.
            match feedback
                .and_then(|feedback| Ok(is_new && self.add_signal(feedback, at, imported)?))
            {
                Ok(true) => imported.counts.signals_created += 1,
                Ok(false) => imported.counts.signals_deduped += 1,
                Err(error) if error.code == Code::InvalidInput => {
                    imported.counts.malformed += 1;
                    imported.errors.push(format!(
                        "line {}: {}",
                        entry.line,
                        text::redact(&error.message)
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Returns whether the feedback made a new signal. A replayed call neither forces a rule nor
    /// replaces one.
    fn add_signal(
        &mut self,
        mut feedback: feedback::Request,
        at: Timestamp,
        imported: &Imported,
    ) -> Result<bool> {
        feedback.agent = self
            .request
            .agent
            .clone()
            .or(feedback.agent)
            .or_else(|| Some(imported.format.to_string()));
        feedback.event_time = self.request.preserve_event_time.then_some(at);
        let found_in = FoundIn::Session(imported.session_id.clone());
        Ok(self
            .capture
            .record(&feedback, found_in, Audience::Project(imported.project.clone()))?
            .is_new)
    }
}

/// The feedback in one entry: a call, or the markers in the user's own words. `text` is the entry
/// without its private regions.
fn feedback_in(said: &Said, text: &str) -> Vec<Result<feedback::Request>> {
    match said {
        Said::User(_) => {
            let markers = marker::find(text).into_iter();
            markers
                .map(|found| {
                    found
                        .map(|marker| (&marker).into())
                        .map_err(|flaw| Error::invalid(flaw.message))
                })
                .collect()
        }
        Said::Assistant(_) => Vec::new(),
        Said::Feedback { arguments, .. } => {
            let given =
                arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            let given =
                Value::Object(given.map(|(key, value)| (key.clone(), value.clone())).collect());
            vec![serde_json::from_value(given).map_err(|cause| Error::invalid(cause.to_string()))]
        }
    }
}

/// What makes two turns the same: their time, role and text.
fn identity(turn: &Turn) -> String {
    sha256(format!("{} {} {}", turn.timestamp, turn.role, turn.text))
}

impl Imported {
    fn event(&self, brain: &Brain<'_>) -> Event {
        brain.event(Kind::ImportSession, &Audience::Project(self.project.clone()), |event| {
            event
                .with("session_id", self.session_id.as_str())
                .with("format", self.format.to_string())
                .with("turns_scanned", self.counts.turns_scanned)
                .with("signals_created", self.counts.signals_created)
        })
    }
}
