//! Turning the `@osb feedback` markers in the user's notes into signals.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::capture::{Capture, Captured};
use super::{Brain, feedback};
use crate::change::Plan;
use crate::context::{Context, TextFile, files};
use crate::error::{Code, Error, Result};
use crate::text::{Flaw, Splices};
use crate::vault::log::Kind;
use crate::vault::marker::{self, Marker};
use crate::vault::page::MAX_NOTE_BYTES;
use crate::vault::properties::is_private;
use crate::vault::scope::Ignored;
use crate::vault::signal::FoundIn;
use crate::vault::{Damage, layout, link};

#[derive(Debug, Default)]
pub struct Request {
    /// Folders or notes of the vault. Without any, `notes.read_paths`.
    pub paths: Vec<PathBuf>,
    pub exclude: Vec<PathBuf>,
    pub dry_run: bool,
    pub agent: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Response {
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

struct Scan<'a> {
    brain: &'a Brain<'a>,
    capture: Capture<'a>,
    notes: Plan,
    response: Response,
}

pub fn scan_inline(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::open(context, request.dry_run)?.as_agent(request.agent.as_deref())?;
    let response = Response { dry_run: request.dry_run, ..Response::default() };
    let mut scan =
        Scan { brain: &brain, capture: Capture::new(&brain)?, notes: Plan::default(), response };

    for path in notes(&brain, request, &mut scan.response.warnings)? {
        scan.note(&path)?;
    }
    let Scan { capture, notes, response, .. } = scan;
    if !request.dry_run && !notes.is_empty() {
        let event = brain.event(Kind::ScanInline, None, |event| {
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
    request: &Request,
    warnings: &mut Vec<String>,
) -> Result<BTreeSet<PathBuf>> {
    let root = &brain.vault.dirs.root;
    let configured = brain.settings.read_paths().iter().map(PathBuf::from).collect();
    let starts = if request.paths.is_empty() { &configured } else { &request.paths };
    if starts.is_empty() {
        warnings.push(format!(
            "no folder is named: pass --path, or set notes.read_paths in {}",
            layout::SETTINGS
        ));
    }
    let ignored = Ignored::by(&brain.settings);
    let is_skipped = |path: &Path| {
        let relative = path.strip_prefix(root).unwrap_or(path);
        relative.starts_with(layout::BRAIN)
            || ignored.covers(&brain.vault.dirs.relative(path))
            || request.exclude.iter().any(|folder| path.starts_with(root.join(folder)))
    };

    let mut notes = BTreeSet::new();
    for start in starts {
        let Some(real) = root.join(start).canonicalize().ok().filter(|real| real.starts_with(root))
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
    fn note(&mut self, path: &Path) -> Result<()> {
        let name = self.brain.vault.dirs.relative(path);
        let read = TextFile::read(path, MAX_NOTE_BYTES);
        let note = match read.unwrap_or_else(|error| Err(Flaw::whole(error.message))) {
            Ok(note) => note,
            Err(flaw) => {
                self.response.errors.push(Damage::of(name, &flaw));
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
                    self.record(&marker, &name).map_err(|error| (marker.line, error.message))?,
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
        let Captured { signal_id, is_new } =
            self.capture.record(&feedback, FoundIn::Inline, None)?;
        self.response.found += 1;
        *if is_new { &mut self.response.created } else { &mut self.response.deduped } += 1;
        Ok(signal_id)
    }
}
