//! Which text of a note an agent has last read or written, so that its rewrite loses no later edit.
//!
//! Each note has one file in the state folder, with a line for each of its last readers: the id of a
//! server's process, and a hash of the note's body. A server that is not among them, as after a
//! restart, is held to the latest line.

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;

use super::Brain;
use super::page::MAX_NOTE_BYTES;
use crate::env::files;
use crate::text::{self, frontmatter, sha256};

/// How many readers of one note are remembered.
const MAX_READERS: usize = 16;

impl Brain<'_> {
    /// Remembers that the caller has read the note at `path`, as this request found it.
    pub fn note_as_read(&self, path: &str) {
        let bytes = self.records.read(path, MAX_NOTE_BYTES).ok().flatten().unwrap_or_default();
        self.note_as_known(path, &text::decode_lossy(&bytes));
    }

    /// Remembers that the caller knows the note at `path` to hold `text`.
    pub fn note_as_known(&self, path: &str, text: &str) {
        let file = self.readers_file(path);
        let rows = fs::read_to_string(&file).unwrap_or_default();
        let own = format!("{}{}", reader(), fingerprint(text));
        let others = rows.lines().filter(|row| !row.starts_with(&reader()));
        // Without the file a rewrite is not checked, and can still be undone.
        let _ = files::replace_private(
            &file,
            [own.as_str()].into_iter().chain(others).take(MAX_READERS).join("\n").as_bytes(),
        );
    }

    /// Whether the note at `path`, which holds `text`, has changed since the caller knew it.
    pub fn has_changed_since_read(&self, path: &str, text: &str) -> bool {
        let rows = fs::read_to_string(self.readers_file(path)).unwrap_or_default();
        let row = rows.lines().find(|row| row.starts_with(&reader())).or(rows.lines().next());
        row.is_some_and(|row| !row.ends_with(&fingerprint(text)))
    }

    fn readers_file(&self, path: &str) -> PathBuf {
        self.vault.state.join("note-readers").join(&sha256(path)[..16])
    }
}

fn reader() -> String {
    format!("{} ", std::process::id())
}

/// A rewrite keeps the properties and the line ends, so neither counts.
fn fingerprint(note: &str) -> String {
    sha256(frontmatter::split(note).1.trim().lines().join("\n"))[..16].to_owned()
}
