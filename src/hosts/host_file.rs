//! One of a host's files while it is edited, with its *twin*: the same file without our edits.
//!
//! A [`HostFile`] reads both, merges the user's later edits into the twin, takes our edits in
//! memory, and adds the result to a plan. The twin is kept in this device's state folder for as
//! long as we own something in the file. It is how an uninstall gives back the original bytes, and
//! with them any value that ours replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::change::{Plan, Step};
use crate::env::{Context, TextFile, files};
use crate::error::{Code, Error, Result};
use crate::text::document::{self, Edit};
use crate::text::{self, Flaw, Format, sha256};

/// The largest file of a host that is read. It is generous, since Claude Code keeps its history in
/// the file that lists its servers.
pub const MAX_BYTES: usize = 32 * 1024 * 1024;
/// A rough cap on the values in a file, since each takes some hundred bytes of memory while it is
/// edited.
const MAX_COMMAS: usize = 1_000_000;

/// What we remember of a file between runs. It holds the file's secrets, so it stays in this
/// device's state folder.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// Whether we made the file.
    created: bool,
    /// The file as we last left it.
    written: String,
    twin: String,
    /// The locks that claim something in it, one for each vault.
    locks: BTreeSet<PathBuf>,
}

/// A file and its twin in memory. Nothing is written before the plan commits.
#[derive(Debug)]
pub struct HostFile {
    /// With every link resolved.
    pub path: PathBuf,
    /// `None` for Markdown.
    pub format: Option<Format>,
    found: TextFile,
    /// The file as it is to be.
    pub text: String,
    record: Record,
    record_path: PathBuf,
    /// The record's bytes on disk, which the plan expects to find there.
    record_found: Option<Vec<u8>>,
}

impl HostFile {
    /// Reads the file, which need not exist, and brings its twin up to date.
    pub fn read(context: &Context, path: PathBuf, format: Option<Format>) -> Result<Self> {
        let found =
            TextFile::read(&path, MAX_BYTES)?.and_then(refuse_dense).map_err(unreadable(&path))?;
        let text = found.text.clone();
        let record_path = record_path(context, &path);
        let record_found = files::read_whole(&record_path)?;
        let kept = record_found
            .as_ref()
            .filter(|_| found.exists())
            .and_then(|bytes| serde_json::from_slice(bytes).ok());
        let mut record = kept.unwrap_or_else(|| Record {
            created: !found.exists(),
            written: text.clone(),
            twin: text.clone(),
            locks: BTreeSet::new(),
        });
        // The file has been edited since we wrote it. If that does not merge, the twin starts again
        // as a copy.
        if record.written != text {
            let merged = format
                .and_then(|format| document::merge(format, &record.written, &record.twin, &text));
            record.twin = merged.map_or_else(|| text.clone(), |merged| merged.text);
        }
        Ok(Self { path, format, found, text, record, record_path, record_found })
    }

    /// Whether the file is on disk, or this draft has put something in it.
    pub fn exists(&self) -> bool {
        self.found.exists() || !self.text.is_empty()
    }

    /// The file's values, with the edits made so far.
    pub fn document(&self) -> Result<Value> {
        self.parse(&self.text)
    }

    /// The file's values as the user has them, without ours. Fails if the file itself does not
    /// parse.
    pub fn twin_document(&self) -> Result<Value> {
        self.document()?;
        self.parse(&self.record.twin)
    }

    /// Whether the file has `value` at `key`, or in the list there, and the twin does not.
    pub fn has_of_ours(&self, key: &[String], value: &Value) -> Result<bool> {
        let has = |document: Value| {
            document::get(&document, key) == Some(value)
                || document::items(&document, key).contains(value)
        };
        Ok(has(self.document()?) && !has(self.twin_document()?))
    }

    fn parse(&self, text: &str) -> Result<Value> {
        document::read(self.format()?, text).map_err(unreadable(&self.path))
    }

    fn format(&self) -> Result<Format> {
        self.format.ok_or_else(|| {
            Error::invalid(format!("the name of {} does not tell its format", self.path.display()))
                .help("give the edit a `format` in the hosts policy")
        })
    }

    /// The locks of other vaults that may have claims on this file. One in the same vault is this
    /// machine's own, from before its device id changed.
    pub fn other_locks(&self, own: &Path) -> Vec<PathBuf> {
        self.record.locks.iter().filter(|lock| lock.parent() != own.parent()).cloned().collect()
    }

    /// Changes the file but not its twin, so that the change goes when our last claim does.
    pub fn rewrite(&mut self, change: impl Fn(&str) -> Result<String, Flaw>) -> Result<()> {
        self.text = change(&self.text).map_err(unreadable(&self.path))?;
        Ok(())
    }

    /// Changes the twin, and so what an uninstall will give back.
    pub fn rewrite_twin(&mut self, change: impl Fn(&str) -> Result<String, Flaw>) -> Result<()> {
        self.record.twin = change(&self.record.twin).map_err(unreadable(&self.path))?;
        Ok(())
    }

    /// For a file that is all ours: unless the twin has a text that we replaced, the file goes with our last
    /// claim. Its twin is a mere copy once the file has been edited, or the state folder lost.
    pub fn take_as_ours(&mut self) {
        if self.record.twin == self.text {
            self.record.twin.clear();
            self.record.created = true;
        }
    }

    /// Edits one key of the file, and leaves the twin alone.
    pub fn edit(&mut self, key: &[String], edit: Edit<'_>) -> Result<()> {
        let format = self.format()?;
        self.rewrite(|text| document::edit(format, text, key, edit))
    }

    /// Edits one key of the twin, and leaves the file alone.
    pub fn edit_twin(&mut self, key: &[String], edit: Edit<'_>) -> Result<()> {
        let format = self.format()?;
        self.rewrite_twin(|text| document::edit(format, text, key, edit))
    }

    /// Adds the step that writes the file. A file with nothing of ours left in it becomes its twin,
    /// or is removed if we made it and it is blank.
    pub fn plan(&mut self, plan: &mut Plan, is_claimed: bool) {
        if !is_claimed {
            self.text = self.record.twin.clone();
        }
        let is_blank =
            matches!(self.text.split_whitespace().collect::<String>().as_str(), "" | "{}");
        match self.found.bytes.clone() {
            None if self.text.is_empty() => {}
            Some(before) if !is_claimed && self.record.created && is_blank => {
                plan.push(Step::Remove { path: self.path.clone(), before: before.into() });
            }
            _ => plan.rewrite(&self.found, &self.text),
        }
    }

    /// Adds the step that saves the twin, or that removes it if no lock claims anything in the
    /// file.
    pub fn plan_record(self, plan: &mut Plan, locks: BTreeSet<PathBuf>) {
        if !locks.is_empty() {
            let record = Record { written: self.text, locks, ..self.record };
            plan.write(self.record_path, self.record_found, json!(record).to_string());
        } else if let Some(before) = self.record_found {
            plan.push(Step::Remove { path: self.record_path, before: before.into() });
        }
    }
}

/// Where the twin of the file at `path` is kept. It is written whenever we write that file.
pub fn record_path(context: &Context, path: &Path) -> PathBuf {
    let name = &sha256(path.as_os_str().as_encoded_bytes())[..16];
    context.dirs.state.join("host-files").join(format!("{name}.json"))
}

fn refuse_dense(file: TextFile) -> Result<TextFile, Flaw> {
    if file.text.matches(',').count() > MAX_COMMAS {
        return Err(Flaw::whole(format!("the file has more than {MAX_COMMAS} values")));
    }
    Ok(file)
}

/// Turns a flaw in the file at `path` into an error that names the line, with secrets masked.
pub fn unreadable(path: &Path) -> impl Fn(Flaw) -> Error + '_ {
    move |Flaw { line, column, message, .. }| {
        // A parser's message may quote the file.
        let message = text::mask(&message, None, &[]);
        Error::new(Code::Unreadable, format!("{}:{line}:{column}: {message}", path.display()))
            .help("nothing was written; mend the file and run the command again")
            .in_file(path)
    }
}
