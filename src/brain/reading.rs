//! Which text of a note an agent has last read or written, so that its rewrite loses no later edit.
//!
//! Each note has one file in the state folder, with a line for each of its last readers: the id of a
//! server's process, and a hash each of the note's properties and its body. A server that is not among them, as after a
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

/// What a write may replace of a note.
#[derive(Debug, Clone, Copy)]
pub enum Part {
    Properties,
    Body,
}

impl Brain<'_> {
    /// Remembers that the caller has read the note at `path`, as this request found it.
    pub fn note_as_read(&self, path: &str) {
        let bytes = self.records.read(path, MAX_NOTE_BYTES).ok().flatten().unwrap_or_default();
        self.note_as_known(path, &text::decode_lossy(&bytes), [true; 2]);
    }

    /// The same for a part of the note, which cannot stand for a later reading of all of it.
    pub fn note_as_glimpsed(&self, path: &str) {
        let rows = fs::read_to_string(self.readers_file(path)).unwrap_or_default();
        if !rows.lines().any(|row| row.starts_with(&reader())) {
            self.note_as_read(path);
        }
    }

    /// Remembers that the caller knows the note at `path` to hold `text`: its properties, and its body,
    /// as far as `known` says.
    pub fn note_as_known(&self, path: &str, text: &str, known: [bool; 2]) {
        let file = self.readers_file(path);
        let rows = fs::read_to_string(&file).unwrap_or_default();
        let parts =
            [Part::Properties, Part::Body].into_iter().zip(known).filter(|(_, is_known)| *is_known);
        let own =
            format!("{}{}", reader(), parts.map(|(part, _)| part.fingerprint(text)).join(" "));
        let others = rows.lines().filter(|row| !row.starts_with(&reader()));
        // Without the file a rewrite is not checked, and can still be undone.
        let _ = files::replace_private(
            &file,
            [own.as_str()].into_iter().chain(others).take(MAX_READERS).join("\n").as_bytes(),
        );
    }

    /// Whether that part of the note at `path`, which holds `text`, has changed since the caller knew it.
    pub fn has_changed_since_read(&self, path: &str, text: &str, part: Part) -> bool {
        let rows = fs::read_to_string(self.readers_file(path)).unwrap_or_default();
        let row = rows.lines().find(|row| row.starts_with(&reader())).or(rows.lines().next());
        row.is_some_and(|row| !row.contains(&part.fingerprint(text)))
    }

    fn readers_file(&self, path: &str) -> PathBuf {
        self.vault.state.join("note-readers").join(&sha256(path)[..16])
    }
}

fn reader() -> String {
    format!("{} ", std::process::id())
}

impl Part {
    /// A write keeps the line ends, so they do not count.
    fn fingerprint(self, note: &str) -> String {
        let (head, body) = frontmatter::split(note);
        let text = match self {
            Self::Properties => head,
            Self::Body => body,
        };
        sha256(format!("{self:?}{}", text.trim().lines().join("\n")))[..16].to_owned()
    }
}
