//! Importing transcripts: their turns for session grep, and the feedback in them as signals.
//!
//! [`import`] parses every file first, and then takes the lock. An [`Import`] gathers the turns
//! that the vault lacks and the signals in them, and all of it is written in one commit. Importing
//! a file again adds only what is new.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::files::{Found, read_all};
use super::known::Known;
use super::policy::{self, Params};
use super::transcript::{Format, MAX_ROW_BYTES, MAX_TEXT_BYTES, Said};
use super::{calls, past};
use crate::brain::log::{Event, Kind};
use crate::brain::signal::FoundIn;
use crate::brain::stream::Record;
use crate::brain::turn::{self, Turn};
use crate::brain::{Audience, Brain, arguments, layout, marker};
use crate::change::Plan;
use crate::env::time::{Timestamp, When};
use crate::env::{Context, Project, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::learning::capture::Capture;
use crate::learning::prompt::Wish;
use crate::learning::{feedback, nominations};
use crate::policy::schema;
use crate::text::erase::Eraser;
use crate::text::{self, line};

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
    pub since: Option<When>,
    pub dry_run: bool,
    pub agent: Option<String>,
    /// Date each signal by its turn, not by the import.
    pub preserve_event_time: bool,
    /// The most text of one session that the vault may hold afterwards. Without it, all is imported.
    pub most_bytes: Option<usize>,
}

/// What came of each file. A file of a folder that cannot be read is only a warning.
#[derive(Debug, Default, Serialize)]
pub struct Response {
    pub dry_run: bool,
    pub files: Vec<Imported>,
    /// How many sentences that may be rules now wait for `o2b review`.
    pub nominations: usize,
    pub warnings: Vec<String>,
}

/// What came of one transcript.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub file: PathBuf,
    pub format: Format,
    pub session_id: String,
    pub project: Audience,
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
    known: Known,
    /// For the words that the user has had forgotten.
    eraser: Eraser,
    records: Vec<Record<Turn>>,
}

/// One transcript: the report on it, and its entries.
pub(super) struct Session {
    pub imported: Imported,
    pub entries: Vec<Read>,
}

/// One entry of a transcript, as it would be stored.
pub(super) struct Read {
    pub line: usize,
    pub turn: Turn,
    pub feedback: Vec<Result<feedback::Request>>,
}

/// Imports a transcript, or every one under a folder.
pub fn import(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let mut response = Response { dry_run: request.dry_run, ..Response::default() };
    // Before the lock is taken, since a folder of them may take a while.
    let mut found =
        read_all(&brain.context.resolve(&request.path), request.format, &mut response.warnings)?;
    let projects = found.iter().map(|one| project_of(brain.context, one, &found)).collect_vec();
    let mut sessions = found
        .iter_mut()
        .zip(projects)
        .map(|(one, project)| Session::new(one, project))
        .collect_vec();
    let brain = brain.lock_if(!request.dry_run)?.as_agent(request.agent.as_deref())?;

    let known = Known::read(brain)?;
    let eraser = eraser_for(&known, &sessions);
    let mut since = request.since.map(When::start);
    let is_kept = sessions
        .iter()
        .map(|session| session.entries.iter().all(|entry| !known.is_forgotten(&entry.turn)))
        .collect_vec();
    sessions.iter_mut().for_each(|session| {
        session.entries.retain(|entry| since.is_none_or(|since| entry.turn.timestamp >= since))
    });
    let nominated = past::nominated(brain, &sessions, &known, &eraser)?;
    response.nominations = nominated.len();
    if let Some(most_bytes) = request.most_bytes {
        for session in &mut sessions {
            let stored = known.stored_of(&session.imported.session_id);
            session.keep_latest(most_bytes.saturating_sub(stored.bytes), &known);
            // A hook is not shown which calls are kept, so it goes by the time.
            since = stored.last.map(|last| last.plus_seconds(1));
        }
    }
    let mut import = Import {
        request,
        brain,
        capture: Capture::new(brain)?,
        known,
        eraser,
        records: Vec::new(),
    };
    for Session { mut imported, entries } in sessions {
        for entry in entries {
            import.add(entry, &mut imported)?;
        }
        response.files.push(imported);
    }
    let mut plan = Plan::default();
    let kept = found
        .iter()
        .zip(&response.files)
        .zip(is_kept)
        .filter_map(|(session, is_kept)| is_kept.then_some(session))
        .filter(|(_, file)| request.most_bytes.is_none() || file.counts.turns_imported > 0);
    calls::plan(brain, kept, since, &import.eraser, &mut plan)?;
    nominations::plan(brain, &nominated, &mut plan)?;
    let is_nothing_new = import.records.is_empty() && plan.is_empty();
    if !request.dry_run && !is_nothing_new {
        brain.plan_continuity(&mut plan, &import.records)?;
        let fruitful = response.files.iter().filter(|file| file.counts.turns_imported > 0);
        import.capture.commit(plan, fruitful.map(|file| file.event(brain)))?;
    }
    Ok(response)
}

/// Imports the new part of a session that has ended, as far as the policy's sizes allow.
pub fn import_ended(context: &Context, path: &Path) -> Result<()> {
    super::files::wait_until_written(path);
    let params: Params = context.machine_policy(&policy::SPEC).params();
    // The Brain must be that of the session's own project, to know what it has of it.
    let mut there = context.clone();
    there.cwd = super::files::read_opening(path)
        .and_then(|opening| opening.transcript.cwd)
        .unwrap_or(there.cwd);
    let mut brain = Brain::open(&there)?;
    if params.import_sessions && brain.project.is_some() {
        let most_bytes = (params.session_kb << 10).min(room_for_sessions(&brain.vault, &params));
        import(
            &mut brain,
            &Request {
                path: path.to_owned(),
                most_bytes: Some(most_bytes),
                preserve_event_time: true,
                ..Request::default()
            },
        )?;
    }
    Ok(())
}

/// How many more bytes of sessions may go into the vault unasked.
pub fn room_for_sessions(vault: &VaultDirs, params: &Params) -> usize {
    let sizes = files::children(&vault.path(layout::CONTINUITY))
        .filter_map(|path| Some(path.metadata().ok()?.len()));
    (params.all_sessions_mb << 20).saturating_sub(sizes.sum::<u64>() as usize)
}

/// An eraser for the words of `sessions` that the user has had forgotten.
pub(super) fn eraser_for(known: &Known, sessions: &[Session]) -> Eraser {
    let forgotten = sessions.iter().flat_map(|session| &session.entries).flat_map(
        |Read { turn, feedback, .. }| {
            let wished = Wish::at_start_of(&turn.text).map(|wish| line::single(wish.principle));
            let principles =
                feedback.iter().flatten().map(|given| given.principle.clone()).chain(wished);
            known.forgotten_words(turn, &principles.collect_vec())
        },
    );
    Eraser::for_words(forgotten.unique())
}

/// The project in which a session ran. A folder that has gone may have been a worktree.
pub(super) fn project_of(context: &Context, found: &Found, all: &[Found]) -> Option<Project> {
    let Found { file, transcript, .. } = found;
    let folder = transcript.cwd.as_deref().or(file.parent()).unwrap_or(file);
    let former = || {
        let siblings = folder
            .ancestors()
            .find(|above| above.exists())
            .into_iter()
            .flat_map(files::children)
            .collect_vec();
        let others = all.iter().filter_map(|other| other.transcript.cwd.as_deref()).unique();
        let neighbours =
            others.chain([context.cwd.as_path()]).chain(siblings.iter().map(PathBuf::as_path));
        let noted = transcript.remote.as_ref().and_then(|url| Project::with_remote(context, url));
        noted.or_else(|| context.project_of_deleted(folder, neighbours))
    };
    (!folder.exists()).then(former).flatten().or_else(|| context.project_at(folder))
}

impl Session {
    /// Takes the entries out of a transcript. Nothing is counted yet. A session that ran in no project is private.
    pub fn new(Found { file, format, transcript }: &mut Found, project: Option<Project>) -> Self {
        let named = file.file_stem().unwrap_or_default().to_string_lossy();
        let errors = transcript.bad_lines.iter().take(MAX_REPORTED_LINES).map(|line| {
            format!("line {line}: not JSON in UTF-8, or longer than {} MiB", MAX_ROW_BYTES >> 20)
        });
        let dropped = (transcript.dropped > 0).then(|| {
            format!(
                "its first {} are left out, since it has over {} MiB of text",
                line::count(transcript.dropped, "message"),
                MAX_TEXT_BYTES >> 20
            )
        });
        let imported = Imported {
            session_id: line::brief(
                &text::redact(transcript.session_id.as_deref().unwrap_or(&named)),
                MAX_ID_CHARS,
            ),
            project: project.map_or(Audience::Private, |project| Audience::Project(project.id)),
            counts: Counts { malformed: transcript.bad_lines.len(), ..Counts::default() },
            errors: errors.chain(dropped).collect(),
            file: file.clone(),
            format: *format,
        };
        // An entry without a time takes that of the entry before it, or else the first time in the file.
        let mut at =
            transcript.entries.iter().find_map(|entry| entry.at).unwrap_or(Timestamp::from_unix(0));
        let entries = std::mem::take(&mut transcript.entries).into_iter().map(|entry| {
            at = entry.at.unwrap_or(at);
            let (role, text) = match &entry.said {
                Said::User(text) => (turn::USER, turn::cleaned(text)),
                Said::Assistant(text) => ("assistant", turn::cleaned(text)),
                Said::Feedback { arguments, .. } => (
                    turn::TOOL,
                    turn::cleaned(&format!(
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
                project: imported.project.clone().into(),
            };
            Read { line: entry.line, turn, feedback: feedback_in(&entry.said, &text) }
        });
        let entries = entries.collect();
        Self { imported, entries }
    }

    /// Keeps the latest entries that are new, as far as they fit into `room` bytes.
    fn keep_latest(&mut self, mut room: usize, known: &Known) {
        self.entries.retain(|entry| !known.has(&entry.turn));
        let fitting = self.entries.iter().rev().map_while(|entry| {
            room = room.checked_sub(entry.turn.stored_bytes())?;
            Some(())
        });
        let count = fitting.count();
        self.entries.drain(..self.entries.len() - count);
    }
}

impl Import<'_> {
    /// Adds the entry's turn and its feedback, unless the vault has that turn or has forgotten it.
    fn add(
        &mut self,
        Read { line, mut turn, feedback }: Read,
        imported: &mut Imported,
    ) -> Result<()> {
        imported.counts.turns_scanned += 1;
        let at = turn.timestamp;
        let is_call = turn.role == turn::TOOL;
        let is_given = !feedback.is_empty() || Wish::at_start_of(&turn.text).is_some();
        let is_old = self.known.is_forgotten(&turn)
            || self.known.has_in_other_words(&turn)
            || (is_given && self.known.may_repeat_forgotten(at));
        turn.text = self.eraser.erase(&turn.text);
        let is_new = !is_old && self.known.add(&turn);
        imported.counts.turns_imported += usize::from(is_new);
        self.records.extend(is_new.then(|| Record::new(self.brain.now, turn, Vec::new(), "")));

        for feedback in feedback {
            imported.counts.tool_replays += usize::from(is_new && is_call);
            // A signal that the user has deleted since its turn came in must not come back.
            match feedback
                .and_then(|feedback| Ok(is_new && self.add_signal(feedback, line, at, imported)?))
            {
                Ok(true) => imported.counts.signals_created += 1,
                Ok(false) => imported.counts.signals_deduped += 1,
                Err(error) if error.code == Code::InvalidInput => {
                    imported.counts.malformed += 1;
                    imported.errors.push(format!("line {line}: {}", text::redact(&error.message)));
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
        line: usize,
        at: Timestamp,
        imported: &mut Imported,
    ) -> Result<bool> {
        if imported.project.is_private() {
            return Err(Error::invalid(
                "the session ran in no project, so its feedback is not recorded",
            ));
        }
        feedback.agent = self
            .request
            .agent
            .clone()
            .or(feedback.agent)
            .or_else(|| Some(imported.format.to_string()));
        feedback.event_time = self.request.preserve_event_time.then_some(When::At(at));
        for text in [&mut feedback.topic, &mut feedback.principle]
            .into_iter()
            .chain(&mut feedback.raw)
            .chain(&mut feedback.source)
        {
            *text = self.eraser.erase(text);
        }
        let found_in = FoundIn::Session(imported.session_id.clone());
        let captured = self.capture.record(&feedback, found_in, imported.project.clone())?;
        imported
            .errors
            .extend(captured.masking_notice.map(|notice| format!("line {line}: {notice}")));
        Ok(captured.is_new)
    }
}

/// The feedback in one entry: a call, or the markers in the user's own words. `text` is the entry
/// without its private regions.
fn feedback_in(said: &Said, text: &str) -> Vec<Result<feedback::Request>> {
    static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<feedback::Request>);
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
                arguments::tidy(arguments.as_object().cloned().unwrap_or_default(), &SCHEMA);
            vec![serde_json::from_value(given).map_err(|cause| Error::invalid(cause.to_string()))]
        }
    }
}

impl Imported {
    fn event(&self, brain: &Brain<'_>) -> Event {
        brain.event(Kind::ImportSession, &self.project, |event| {
            event
                .with("session_id", self.session_id.as_str())
                .with("format", self.format.to_string())
                .with("turns_scanned", self.counts.turns_scanned)
                .with("signals_created", self.counts.signals_created)
        })
    }
}
