//! Finding the transcripts under a path, and reading each into a [`Transcript`].

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ruzstd::decoding::StreamingDecoder;
use strum::VariantNames;

use super::transcript::{Format, Transcript};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text;

const MAX_TRANSCRIPT_BYTES: usize = 256 * 1024 * 1024;

/// One file, as it was read.
pub struct Found {
    pub file: PathBuf,
    pub format: Format,
    pub transcript: Transcript,
}

/// Reads the transcript at `path`, or each one under it. A file of a folder that does not read is
/// only a warning.
pub fn read_all(
    path: &Path,
    format: Option<Format>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Found>> {
    let mut found = if path.is_dir() {
        let read = transcripts_under(path)?.into_iter().map(|file| read(&file, format));
        read.filter_map(|found| found.map_err(|error| warnings.push(error.message)).ok()).collect()
    } else {
        vec![read(path, format)?]
    };
    if found.is_empty() {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no transcript under {}", path.display()),
        ));
    }
    heed_rewinds(path, &mut found);
    Ok(found)
}

fn transcripts_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::walk(folder, &|_| true)?;
    paths.retain(|path| {
        path.to_string_lossy().to_lowercase().trim_end_matches(".zst").ends_with(".jsonl")
    });
    Ok(paths)
}

/// Codex goes on with a rewound session in a new file, and leaves the dropped turns unmarked in the
/// old one. The new file has the session's id in its name, and may be in the folder of a later day.
fn heed_rewinds(path: &Path, found: &mut [Found]) {
    let ids: Vec<_> = found
        .iter()
        .filter(|found| found.format == Format::Codex)
        .filter_map(|found| found.transcript.session_id.clone())
        .collect();
    if ids.is_empty() {
        return;
    }
    let all_days = path.ancestors().take(5).find(|folder| folder.ends_with("sessions"));
    let nearby = all_days.map_or_else(
        || {
            files::children(if path.is_dir() { path } else { path.parent().unwrap_or(path) })
                .collect()
        },
        |folder| transcripts_under(folder).unwrap_or_default(),
    );
    let is_sequel = |file: &&PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.contains('_')
            && ids.iter().any(|id| name.contains(&format!("{id}_")))
            && found.iter().all(|known| known.file != **file)
    };
    let sequels = nearby
        .iter()
        .filter(is_sequel)
        .filter_map(|file| read(file, Some(Format::Codex)).ok())
        .collect_vec();
    let rewinds = found.iter().chain(&sequels).filter_map(|Found { transcript, .. }| {
        Some((transcript.session_id.clone(), transcript.rewind?))
    });
    for (session_id, rewind) in rewinds.collect_vec() {
        let same_session =
            found.iter_mut().filter(|found| found.transcript.session_id == session_id);
        same_session.for_each(|found| found.transcript.heed(rewind));
    }
}

fn read(path: &Path, format: Option<Format>) -> Result<Found> {
    let error = |code, what: &str| Error::new(code, format!("{} {what}", path.display()));
    let too_large =
        || error(Code::InvalidInput, &format!("is larger than {} MiB", MAX_TRANSCRIPT_BYTES >> 20));
    let size = path.metadata().map_err(|_| error(Code::NotFound, "does not exist"))?.len();
    if size > MAX_TRANSCRIPT_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zst")) {
        decompress(path).map_err(|_| error(Code::Unreadable, "is not a whole zstd file"))?
    } else {
        files::read(path, MAX_TRANSCRIPT_BYTES)?.unwrap_or_default()
    };
    if bytes.len() > MAX_TRANSCRIPT_BYTES {
        return Err(too_large());
    }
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
    let found = Format::detect(&text).filter(|found| format.is_none_or(|format| format == *found)).ok_or_else(|| {
        let wanted = format.map_or(Format::VARIANTS.join(" or "), |format| format.to_string());
        error(Code::Usage, &format!("is not a transcript in the {wanted} format"))
            .help("give a .jsonl file or a folder from ~/.claude/projects, ~/.codex/sessions, ~/.gemini/tmp or ~/.copilot/session-state")
    })?;
    Ok(Found { file: path.to_owned(), format: found, transcript: found.read(&text, path) })
}

/// The content of each frame, up to one byte past the limit.
fn decompress(path: &Path) -> io::Result<Vec<u8>> {
    let mut packed = io::BufReader::new(File::open(path)?);
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_TRANSCRIPT_BYTES && !io::BufRead::fill_buf(&mut packed)?.is_empty() {
        let room = (MAX_TRANSCRIPT_BYTES + 1 - bytes.len()) as u64;
        StreamingDecoder::new(&mut packed)
            .map_err(io::Error::other)?
            .take(room)
            .read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
