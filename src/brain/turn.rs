//! The turns of imported sessions, and the pages by which search finds them.
//!
//! A [`Turn`] is one row of the continuity log. Those files are large and keep growing, so the index
//! takes each as many *segments*, and reads again only those that have changed. `2026-06.jsonl#3` is
//! the fourth segment of a file, and `2026-06.jsonl#3.1-9f2c41d7` the second page in it, with the mark of its session.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::page::{Kind, MAX_NOTE_BYTES, Page};
use super::stream::{Payload, Record};
use super::{Audience, Owned};
use crate::env::time::Timestamp;
use crate::text::{self, line};

/// A segment has the rows that start within so many bytes.
const SEGMENT_BYTES: u64 = 16 * 1024;

pub const USER: &str = "user";
/// The role of a turn that stands for a call of `brain_feedback`.
pub const TOOL: &str = "tool";

/// One message of a session. Its role is `user`, `assistant` or `tool`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub session_id: String,
    pub turn_id: String,
    pub timestamp: Timestamp,
    pub role: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

impl Turn {
    /// About how much its row in the vault takes up.
    pub fn stored_bytes(&self) -> usize {
        self.text.len() + self.session_id.len() + 300
    }

    /// What a tombstone keeps of it: enough to know its copy in a fork, and none of its words.
    pub fn mark(&self) -> String {
        format!("{} {} {}", self.timestamp, self.role, self.text.len())
    }
}

impl Payload for Turn {
    const KIND: &'static str = "session_turn";
}

impl Owned for Turn {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

/// `text` without secrets, private regions and invisible characters. Stored turns need this too,
/// since other programs write turns and may not have redacted them.
pub fn cleaned(text: &str) -> String {
    text::redact(&line::visible(text))
}

/// The names of the segments of the file at `path`, which has `bytes`.
pub(super) fn segments(path: &str, bytes: u64) -> impl Iterator<Item = String> {
    (0..bytes.div_ceil(SEGMENT_BYTES)).map(move |number| format!("{path}#{number}"))
}

/// The rows of the segment with this name. `root` is the vault's.
pub(super) fn read_segment(root: &Path, segment: &str) -> io::Result<Vec<u8>> {
    let (path, number) = segment.rsplit_once('#').ok_or(io::ErrorKind::InvalidInput)?;
    let start = number.parse::<u64>().map_err(io::Error::other)? * SEGMENT_BYTES;
    let mut file = BufReader::new(File::open(root.join(path))?);
    file.seek(SeekFrom::Start(start))?;
    // The row that crosses the start is the earlier segment's.
    let skipped =
        if start == 0 { 0 } else { (&mut file).take(SEGMENT_BYTES + 1).skip_until(b'\n')? };
    let mut rows = Vec::new();
    if let Some(rest) = SEGMENT_BYTES.checked_sub(skipped as u64) {
        (&mut file).take(rest).read_to_end(&mut rows)?;
        file.take(MAX_NOTE_BYTES as u64).read_until(b'\n', &mut rows)?;
    }
    Ok(rows)
}

/// One page for each session among the `rows` of a segment. A call of a tool only repeats a rule, and is left out.
pub(super) fn pages(segment: &str, rows: &[u8]) -> Vec<Page> {
    let rows = text::decode_lossy(rows);
    let turns = rows.lines().filter(|row| row.contains(Turn::KIND)).filter_map(|row| {
        let record: Record<Turn> = serde_json::from_str(row).ok()?;
        (record.is_open() && record.payload.role != TOOL).then_some(record.payload)
    });
    let turns = turns.collect_vec();
    let sessions = turns.chunk_by(|one, next| {
        one.session_id == next.session_id
            && one.project == next.project
            && one.timestamp.utc_date() == next.timestamp.utc_date()
    });
    let pages = sessions.enumerate().map(|(number, turns)| {
        let first = &turns[0];
        let session = cleaned(&first.session_id);
        let properties = [
            ("title", format!("Session {session}")),
            ("session_id", session),
            ("date", first.timestamp.to_string()),
        ];
        let said =
            |turn: &Turn| format!("{}: {}\n", line::brief(&turn.role, 20), cleaned(&turn.text));
        Page {
            path: format!("{segment}.{number}-{}", &text::sha256(&first.session_id)[..8]),
            kind: Kind::Session,
            audience: first.audience(),
            text: turns.iter().map(said).join("\n"),
            properties: properties
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value.into()))
                .collect::<Map<_, _>>(),
        }
    });
    pages.collect()
}

/// The segment that has the page at `path`.
pub(super) fn segment_of(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(segment, _)| segment)
}
