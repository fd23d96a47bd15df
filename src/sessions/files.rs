//! Finding the transcripts under a path, and reading each into a [`Transcript`].

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use strum::VariantNames;

use super::transcript::{self, Format, Transcript};
use crate::env::files;
use crate::error::{Code, Error, Result};

const MAX_TRANSCRIPT_BYTES: u64 = 256 * 1024 * 1024;
/// How much of a file is tried for its folder, in turn. A first row may hold a whole system prompt.
const OPENING_BYTES: [u64; 2] = [32 * 1024, transcript::MAX_ROW_BYTES as u64];
/// The most that a hook reads of a running session at a time.
const MAX_TAIL_BYTES: u64 = 2 * 1024 * 1024;

/// How long an ended session's file must stay the same to count as written, and how often to wait so long.
const QUIET: Duration = Duration::from_millis(250);
const MAX_WAITS: usize = 20;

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
        read.filter_map(|found| found.map_err(|error| warnings.push(error.to_string())).ok())
            .collect()
    } else {
        vec![read(path, format)?]
    };
    if found.is_empty() {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no transcript under {}", path.display()),
        ));
    }
    heed_rewinds(&sequels(path, &found), &mut found);
    Ok(found)
}

pub fn transcripts_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::walk(folder, &|_| true)?;
    paths.retain(|path| {
        path.to_string_lossy().to_lowercase().trim_end_matches(".zst").ends_with(".jsonl")
    });
    Ok(paths)
}

/// The files near `path` in which Codex has gone on with one of the sessions `found`, after a rewind. Such
/// a file has the session's id in its name, and may be in the folder of a later day.
fn sequels(path: &Path, found: &[Found]) -> Vec<Found> {
    let ids: Vec<_> = found
        .iter()
        .filter(|found| found.format == Format::Codex)
        .filter_map(|found| found.transcript.session_id.clone())
        .collect();
    if ids.is_empty() {
        return Vec::new();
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
    nearby
        .iter()
        .filter(is_sequel)
        .filter_map(|file| read(file, Some(Format::Codex)).ok())
        .collect()
}

/// Drops the turns that a rewind has taken back. Codex leaves them unmarked in the old file.
pub fn heed_rewinds(sequels: &[Found], found: &mut [Found]) {
    let rewinds = found.iter().chain(sequels).filter_map(|Found { transcript, .. }| {
        Some((transcript.session_id.clone(), transcript.rewind?))
    });
    for (session_id, rewind) in rewinds.collect_vec() {
        let same_session =
            found.iter_mut().filter(|found| found.transcript.session_id == session_id);
        same_session.for_each(|found| found.transcript.heed(rewind));
    }
}

/// Reads one transcript, which must be in `format` if one is given.
pub fn read(path: &Path, format: Option<Format>) -> Result<Found> {
    let error = |code, what: &str| Error::new(code, format!("{} {what}", path.display()));
    let too_large =
        || error(Code::InvalidInput, &format!("is larger than {} MiB", MAX_TRANSCRIPT_BYTES >> 20));
    let size = path.metadata().map_err(|_| error(Code::NotFound, "does not exist"))?.len();
    if size > MAX_TRANSCRIPT_BYTES {
        return Err(too_large());
    }
    let mut input = open(path).map_err(Error::io("read", path))?.take(MAX_TRANSCRIPT_BYTES + 1);
    let read = transcript::read(&mut input, path).map_err(|cause| {
        if is_packed(path) {
            error(Code::Unreadable, "is not a whole zstd file")
        } else {
            Error::io("read", path)(cause)
        }
    })?;
    if input.limit() == 0 {
        return Err(too_large());
    }
    let (format, transcript) = read.filter(|(found, _)| format.is_none_or(|format| format == *found)).ok_or_else(|| {
        let wanted = format.map_or(Format::VARIANTS.join(" or "), |format| format.to_string());
        error(Code::Usage, &format!("is not a transcript in the {wanted} format"))
            .help("give a .jsonl file or a folder from ~/.claude/projects, ~/.codex/sessions, ~/.gemini/tmp or ~/.copilot/session-state")
    })?;
    Ok(Found { file: path.to_owned(), format, transcript })
}

/// The start of a transcript, as far as it takes to tell the folder that the session ran in.
pub fn read_opening(path: &Path) -> Option<Found> {
    OPENING_BYTES.into_iter().find_map(|bytes| {
        let (format, transcript) =
            transcript::read(&mut open(path).ok()?.take(bytes), path).ok()??;
        let mut opening = Transcript::default();
        opening.cwd = Some(transcript.cwd?);
        opening.remote = transcript.remote;
        Some(Found { file: path.to_owned(), format, transcript: opening })
    })
}

/// The whole rows of a running session behind the byte `from`, or only the latest, and where they end.
pub fn read_from(path: &Path, from: u64) -> Option<(Transcript, u64)> {
    let mut file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    let start = if from > length { 0 } else { from }.max(length.saturating_sub(MAX_TAIL_BYTES));
    let mut bytes = Vec::with_capacity((length - start) as usize);
    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.take(MAX_TAIL_BYTES).read_to_end(&mut bytes))
        .ok()?;
    let (_, transcript) = transcript::read(&mut bytes.as_slice(), path).ok()??;
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    Some((transcript, start + whole as u64))
}

/// Waits for a host, such as Copilot CLI, that writes the last rows of `path` after its last hook.
pub fn wait_until_written(path: &Path) {
    let size = || path.metadata().ok().map(|found| found.len());
    for _ in 0..MAX_WAITS {
        let before = size();
        thread::sleep(QUIET);
        if before.is_some() && size() == before {
            return;
        }
    }
}

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zst"))
}

/// The file's content as UTF-8, unpacked if need be.
fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> = if is_packed(path) {
        Box::new(Frames { packed: BufReader::new(file), decoder: None })
    } else {
        Box::new(file)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(64 * 1024, text))
}

/// The content of each frame of a zstd file in turn. The library's own reader stops after the first.
struct Frames {
    packed: BufReader<File>,
    decoder: Option<FrameDecoder>,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.decoder {
                Some(frame) if frame.can_collect() > 0 => return frame.read(buffer),
                Some(frame) if !frame.is_finished() => {
                    frame
                        .decode_blocks(&mut self.packed, BlockDecodingStrategy::UptoBlocks(1))
                        .map_err(io::Error::other)?;
                }
                _ if self.packed.fill_buf()?.is_empty() => return Ok(0),
                decoder => decoder
                    .insert(FrameDecoder::new())
                    .init(&mut self.packed)
                    .map_err(io::Error::other)?,
            }
        }
    }
}
