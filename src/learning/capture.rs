//! Recording feedback that was found in a text, once however often it is found.
//!
//! A [`Capture`] knows every signal by a hash of what it says, and passes only new ones to its
//! `Draft`. Imports of transcripts and markers in prompts go through it. So does [`scan_inline`],
//! which records the `@osb feedback` markers in the user's notes, and ticks them off in the same
//! commit.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::draft::Draft;
use super::feedback;
use crate::brain::input;
use crate::brain::log::{Event, Kind};
use crate::brain::marker::{self, Marker};
use crate::brain::page::MAX_NOTE_BYTES;
use crate::brain::properties::is_private;
use crate::brain::scope::Ignored;
use crate::brain::signal::{self, FoundIn, NewSignal};
use crate::brain::{Audience, Brain, Damage, layout, link};
use crate::change::Plan;
use crate::env::{TextFile, files};
use crate::error::{Code, Error, Result};
use crate::text::{Flaw, Splices};

/// The hash of what a signal says, its project and, where that counts, its session.
type Said = (String, Audience, Option<String>);

/// A draft that takes each piece of feedback only once.
pub struct Capture<'a> {
    draft: Draft<'a>,
    /// The id of each signal that was found in a text, by what it says.
    found: HashMap<Said, String>,
    /// The id of each signal that was given live, which its transcript will repeat.
    live: HashMap<Said, String>,
    /// Whether the same words in another session are a new signal.
    per_session: bool,
}

/// The signal that stands for a piece of feedback, whether new or recorded before.
#[derive(Debug)]
pub struct Captured {
    pub signal_id: String,
    pub is_new: bool,
    /// What to tell whoever recorded it, if a part of its words was masked.
    pub masking_notice: Option<String>,
}

impl<'a> Capture<'a> {
    /// For notes and transcripts, which may be copied and read again. The session does not count,
    /// since a resumed one repeats its turns under a new id.
    pub fn new(brain: &'a Brain<'a>) -> Result<Self> {
        Self::open(brain, false)
    }

    /// For prompts as they are typed: to say a thing again in a later session is to insist on it.
    pub fn for_prompts(brain: &'a Brain<'a>) -> Result<Self> {
        Self::open(brain, true)
    }

    fn open(brain: &'a Brain<'a>, per_session: bool) -> Result<Self> {
        let draft = Draft::with_few_records(brain)?;
        let mut found = HashMap::new();
        let mut live = HashMap::new();
        for known in draft.inbox.all()? {
            let said = || {
                signal::dedup_hash(
                    &known.topic,
                    known.sign,
                    &known.principle,
                    known.scope.as_deref(),
                )
            };
            let key = |hash| {
                (hash, known.home.clone(), known.session_ref.clone().filter(|_| per_session))
            };
            match &known.dedup_hash {
                Some(hash) => found.insert(key(hash.clone()), known.id.clone()),
                None => live.insert(key(said()), known.id.clone()),
            };
        }
        Ok(Self { draft, found, live, per_session })
    }

    /// Records and weighs `feedback`, unless a signal says the same already. It fails with
    /// `InvalidInput` if the feedback is malformed or too long.
    pub fn record(
        &mut self,
        feedback: &feedback::Request,
        found_in: FoundIn,
        audience: Audience,
    ) -> Result<Captured> {
        let brain = self.draft.brain;
        let new = NewSignal { audience, found_in: Some(found_in), ..feedback.signal(brain)? };
        let said = (
            new.dedup_hash(),
            new.audience.clone(),
            new.session().filter(|_| self.per_session).map(str::to_owned),
        );
        // One project's signal does not stand for another's, but a global one stands for all.
        let known = [&said, &(said.0.clone(), Audience::Everyone, said.2.clone())]
            .into_iter()
            .find_map(|said| {
                self.found.get(said).or(self.live.get(said).filter(|_| new.session().is_some()))
            });
        if let Some(id) = known {
            return Ok(Captured { signal_id: id.clone(), is_new: false, masking_notice: None });
        }
        let signal = self.draft.record_signal(&new, &brain.device.tag(new.topic.as_str(), '-'))?;
        self.draft.learn_from(&signal)?;
        self.found.insert(said, signal.id.clone());
        Ok(Captured {
            signal_id: signal.id,
            is_new: true,
            masking_notice: input::masking_notice(&new.principle),
        })
    }

    /// Commits the new signals and their rules together with `plan` and the events that tell of it.
    pub fn commit(mut self, plan: Plan, events: impl IntoIterator<Item = Event>) -> Result<()> {
        events.into_iter().for_each(|event| self.draft.log(event));
        self.draft.commit_records(plan)
    }
}

/// Record the `@osb feedback` markers in your notes, and tick them off
///
/// A marker starts its line:
/// `@osb feedback negative topic=no-mocks principle="Do not mock the database"`
#[derive(Debug, clap::Args)]
#[command(verbatim_doc_comment)]
pub struct ScanInline {
    /// A folder or note of the vault to scan; by default notes.read_paths of _brain.yaml
    #[arg(long = "path", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A folder of the vault to leave out
    #[arg(long, value_name = "PATH")]
    pub exclude: Vec<PathBuf>,
    /// Report, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Exit 1 if a marker is malformed or a note unreadable
    #[arg(long)]
    pub strict: bool,
    /// The name to record for markers that give none
    #[arg(long)]
    pub agent: Option<String>,
}

/// What a scan found. `scanned` counts notes, and the other numbers count markers.
#[derive(Debug, Default, Serialize)]
pub struct Scanned {
    pub dry_run: bool,
    pub scanned: usize,
    pub found: usize,
    pub created: usize,
    pub deduped: usize,
    pub malformed: usize,
    /// Each malformed marker and unreadable note.
    pub errors: Vec<Damage>,
    pub files_with_markers: Vec<String>,
    pub warnings: Vec<String>,
}

/// One scan under way. `notes` collects the ticks.
struct Scan<'a> {
    brain: &'a Brain<'a>,
    capture: Capture<'a>,
    notes: Plan,
    response: Scanned,
}

/// Records each new marker as a global signal, and ticks it off. Private notes are passed over.
pub fn scan_inline(brain: &mut Brain<'_>, request: &ScanInline) -> Result<Scanned> {
    let brain = brain.lock_if(!request.dry_run)?.as_agent(request.agent.as_deref())?;
    let response = Scanned { dry_run: request.dry_run, ..Scanned::default() };
    let mut scan = Scan { brain, capture: Capture::new(brain)?, notes: Plan::default(), response };

    for path in notes(brain, request, &mut scan.response.warnings)? {
        scan.note(&path)?;
    }
    let Scan { capture, notes, response, .. } = scan;
    if !request.dry_run && !notes.is_empty() {
        let event = brain.event(Kind::ScanInline, &Audience::Everyone, |event| {
            event
                .with("scanned", response.scanned)
                .with("found", response.found)
                .with("created", response.created)
                .with("deduped", response.deduped)
        });
        capture.commit(notes, [event])?;
    }
    Ok(response)
}

/// The Markdown files to scan: inside the vault, outside `Brain/`, and not ignored.
fn notes(
    brain: &Brain<'_>,
    request: &ScanInline,
    warnings: &mut Vec<String>,
) -> Result<BTreeSet<PathBuf>> {
    let root = &brain.vault.root;
    let configured = brain.settings()?.read_paths().iter().map(PathBuf::from).collect();
    let starts = if request.paths.is_empty() { &configured } else { &request.paths };
    if starts.is_empty() {
        warnings.push(format!(
            "no folder is named: pass --path, or set notes.read_paths in {}",
            layout::SETTINGS
        ));
    }
    let ignored = Ignored::from_scans(brain)?;
    let is_skipped = |path: &Path| {
        let relative = path.strip_prefix(root).unwrap_or(path);
        relative.starts_with(layout::BRAIN)
            || ignored.covers(&brain.vault.relative(path))
            || request.exclude.iter().any(|folder| path.starts_with(root.join(folder)))
    };

    let mut notes = BTreeSet::new();
    for start in starts {
        let Some(real) =
            dunce::canonicalize(root.join(start)).ok().filter(|real| real.starts_with(root))
        else {
            let message = format!("{} is not a folder or note of the vault", start.display());
            if request.paths.is_empty() {
                warnings.push(message);
                continue;
            }
            return Err(Error::new(Code::NotFound, message)
                .help("give it relative to the vault, such as --path Notes"));
        };
        let found = if real.is_dir() {
            files::walk(&real, &|folder| !is_skipped(folder))?
        } else {
            vec![real]
        };
        let is_note = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
        };
        notes.extend(found.into_iter().filter(|path| {
            is_note(path)
                && !is_skipped(path)
                && !path.is_symlink()
                && !files::is_conflict_copy(&path.to_string_lossy())
        }));
    }
    Ok(notes)
}

impl Scan<'_> {
    /// Records the markers of one note. What is wrong with the note goes into the response, and
    /// does not end the scan.
    fn note(&mut self, path: &Path) -> Result<()> {
        let name = self.brain.vault.relative(path);
        let read = TextFile::read(path, MAX_NOTE_BYTES);
        let note = match read.unwrap_or_else(|error| Err(Flaw::whole(error.to_string()))) {
            Ok(note) => note,
            Err(flaw) => {
                self.response.errors.push(Damage::from_flaw(name, &flaw));
                return Ok(());
            }
        };
        self.response.scanned += 1;
        let markers = marker::find(&note.text);
        if markers.is_empty() || is_private(&note.text) {
            return Ok(());
        }

        let mut ticks = Splices::default();
        for found in markers {
            let checked = found.map_err(|flaw| (flaw.line, flaw.message));
            match checked.and_then(|marker| {
                Ok((
                    self.record(&marker, &name)
                        .map_err(|error| (marker.line, error.to_string()))?,
                    marker,
                ))
            }) {
                Ok((signal_id, marker)) => marker.tick(&note.text, &signal_id, &mut ticks),
                Err((line, cause)) => {
                    self.response.malformed += 1;
                    self.response.errors.push(Damage::unreadable(name.clone(), line, &cause));
                }
            }
        }
        self.notes.rewrite(&note, &ticks.apply(&note.text));
        self.response.files_with_markers.push(name);
        Ok(())
    }

    /// A note is the operator's own writing, wherever the scan is run from, so its signal is global.
    fn record(&mut self, marker: &Marker, note: &str) -> Result<String> {
        let mut feedback = feedback::Request::from(marker);
        feedback.source.insert(0, link::to(note.strip_suffix(".md").unwrap_or(note)));
        let Captured { signal_id, is_new, masking_notice } =
            self.capture.record(&feedback, FoundIn::Inline, Audience::Everyone)?;
        self.response
            .warnings
            .extend(masking_notice.map(|notice| format!("{note}:{}: {notice}", marker.line)));
        self.response.found += 1;
        *if is_new { &mut self.response.created } else { &mut self.response.deduped } += 1;
        Ok(signal_id)
    }
}
