//! A set of changes that land together or not at all.
//!
//! A feature adds steps to a [`Plan`], which writes nothing. It can then show the plan as a diff,
//! or give it to a `Writer` to commit.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use similar::TextDiff;

use super::{Bytes, Step};
use crate::env::files::{self, End};
use crate::env::{TextFile, VaultDirs};
use crate::error::Result;
use crate::text;

/// Steps on distinct files, each stating what it expects to find.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Plan {
    steps: Vec<Step>,
}

impl Plan {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Adds a step. No other step of the plan may touch its file.
    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Makes a file that holds `before`, or does not exist, hold `after`. No change is no step.
    pub fn write(&mut self, path: PathBuf, before: Option<Vec<u8>>, after: impl Into<Bytes>) {
        let after = after.into();
        match before.map(Bytes::from) {
            None => self.push(Step::Create { path, after }),
            Some(before) if before != after => self.push(Step::Replace { path, before, after }),
            Some(_) => {}
        }
    }

    /// Makes `file` hold `text`, in the encoding that it was found in.
    pub fn rewrite(&mut self, file: &TextFile, text: &str) {
        self.write(file.path.clone(), file.bytes.clone(), file.encode(text));
    }

    /// Adds `rows` to a JSONL file.
    pub fn append_rows(
        &mut self,
        path: PathBuf,
        rows: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        let lines: String = rows.into_iter().map(|row| format!("{}\n", json!(row))).collect();
        self.append(End::read(path)?, &lines)
    }

    /// Adds `lines` after the end of a file, starting on a line of their own.
    pub fn append(&mut self, end: End, lines: &str) -> Result<()> {
        let End { path, bytes, length } = end;
        // Damage in the file must not stop the write.
        let end = text::decode_lossy(&bytes);
        let gap = if end.is_empty() || end.ends_with('\n') { "" } else { "\n" };
        // The bytes may start between a CR and its LF.
        let line_ending = text::line_ending(end.trim_start_matches('\n'));
        let added = format!("{gap}{lines}").replace('\n', line_ending);
        // The added bytes take the file's encoding, but must not repeat its byte order mark.
        let mark_len = text::encode_like(&bytes, "").len();
        let added = text::encode_like(&bytes, &added).split_off(mark_len);
        files::refuse_oversized(&path, (length + added.len()) as u64)?;
        self.push(Step::Append { path, offset: length, added: added.into() });
        Ok(())
    }

    /// The plan as a unified diff.
    pub fn diff(&self, vault: &VaultDirs) -> String {
        self.steps.iter().map(|step| step_diff(step, vault)).collect()
    }
}

impl FromIterator<Step> for Plan {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self { steps: steps.into_iter().collect() }
    }
}

fn step_diff(step: &Step, vault: &VaultDirs) -> String {
    let (before, after) = match step {
        Step::Move { from, to } => {
            return format!(
                "rename from {}\nrename to {}\n",
                vault.relative(from),
                vault.relative(to)
            );
        }
        Step::Append { added, .. } => (None, Some(added)),
        whole_file => whole_file.contents().unwrap_or_default(),
    };
    let name = |side: &str, path: &Path, exists: bool| {
        if exists { format!("{side}/{}", vault.relative(path)) } else { "/dev/null".to_owned() }
    };
    let shown = |bytes: Option<&Bytes>| {
        bytes.map(|bytes| text::decode_lossy(bytes).into_owned()).unwrap_or_default()
    };
    let old_name = name("a", step.path(), before.is_some() || step.is_append());
    let new_name = name("b", step.path(), after.is_some());
    unified_diff((&old_name, &shown(before)), (&new_name, &shown(after)))
}

/// A diff with two lines of context. Each side is a name and a text.
pub(super) fn unified_diff((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(2)
        .header(old_name, new_name)
        .to_string()
}
