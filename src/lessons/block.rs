//! The lessons block in one instruction file.
//!
//! [`lesson`] renders a rule as one line. An [`InstructionFile`] compares the block that it holds
//! with the lines that are wanted, gives the policy the facts of that, and plans the rewrite.

use std::path::Path;

use super::policy::BlockFacts;
use crate::brain::rule::Rule;
use crate::brain::visibility::{LESSONS_MARKERS, lesson_id, lesson_parts};
use crate::change::Plan;
use crate::env::TextFile;
use crate::error::Result;
use crate::hosts::{MAX_BYTES, unreadable};
use crate::text::{self, block, line};
use itertools::Itertools;

const HEADER: &str =
    "## Lessons\nThe user has approved these rules for all of their work. Follow them.";
/// The text before and after the checksum. It stands in the block itself, so that any device can
/// tell an edit by hand without a lock to sync.
const CHECKSUM: (&str, &str) =
    ("<!-- `o2b brain lessons refresh-blocks` rewrites this block. Checksum ", " -->");

/// A file that has a lessons block, or may get one.
#[derive(Debug)]
pub struct InstructionFile {
    file: TextFile,
    /// The body of its block.
    found: Option<String>,
}

impl InstructionFile {
    /// Reads the file, which need not exist. Fails if its text or its markers are broken.
    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::read(path, MAX_BYTES)?.map_err(unreadable(path))?;
        let block = LESSONS_MARKERS.find(&file.text).map_err(unreadable(path))?;
        Ok(Self { found: block.map(|block| block.body.to_owned()), file })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn has_block(&self) -> bool {
        self.found.is_some()
    }

    /// The block's lines, trimmed and without the blank ones.
    fn rows(&self) -> impl Iterator<Item = &str> {
        self.found.iter().flat_map(|body| body.lines()).map(str::trim).filter(|row| !row.is_empty())
    }

    /// The ids of the block's lessons that are not among the `wanted` lines. A lesson that a
    /// formatter has wrapped still counts as the same.
    pub fn surplus(&self, wanted: &[String]) -> Vec<String> {
        let words = line::single(self.found.as_deref().unwrap_or_default());
        let is_kept = |id: &str| {
            wanted.iter().any(|row| lesson_id(row) == Some(id) && words.contains(row.as_str()))
        };
        self.rows().filter_map(lesson_id).filter(|id| !is_kept(id)).map(str::to_owned).collect()
    }

    /// How the block differs from one that holds the `wanted` lines.
    pub fn facts(&self, wanted: &[String]) -> BlockFacts {
        let (checksums, rest): (Vec<_>, Vec<_>) =
            self.rows().partition(|row| row.starts_with(CHECKSUM.0));
        BlockFacts {
            present: self.has_block(),
            has_checksum: !checksums.is_empty(),
            checksum_holds: checksums == [checksum(&rest.join("\n"))],
            other_lines: self.rows().filter(|row| lesson_id(row).is_none()).count(),
            surplus: self.surplus(wanted).len(),
            same_text: self.found.as_deref().map(block::hash)
                == (!wanted.is_empty()).then(|| block::hash(&body(wanted))),
        }
    }

    /// Each lesson of the block on one line, however a formatter has wrapped it.
    pub fn lessons(&self) -> Vec<String> {
        self.parts()
            .into_iter()
            .filter(|part| lesson_id(part).is_some())
            .map(|part| line::single(&part))
            .collect()
    }

    /// The file's text without the lessons that `goes` picks. All else stays, edits by hand included.
    pub fn without_lessons(&self, goes: impl Fn(&str) -> bool) -> Result<String> {
        let (gone, mut kept): (Vec<_>, Vec<_>) =
            self.parts().into_iter().partition(|part| lesson_id(part).is_some() && goes(part));
        let is_untouched = self.facts(&[]).checksum_holds;
        let edited = if gone.is_empty() {
            Ok(self.file.text.clone())
        } else if is_untouched && kept.iter().all(|part| lesson_id(part).is_none()) {
            LESSONS_MARKERS.remove(&self.file.text)
        } else {
            let rest = kept.iter().filter(|part| !part.starts_with(CHECKSUM.0)).join("\n");
            kept.iter_mut()
                .filter(|part| is_untouched && part.starts_with(CHECKSUM.0))
                .for_each(|part| *part = checksum(&rest));
            LESSONS_MARKERS.set(&self.file.text, &kept.join("\n"))
        };
        edited.map_err(unreadable(self.path()))
    }

    fn parts(&self) -> Vec<String> {
        lesson_parts(self.found.as_deref().unwrap_or_default())
    }

    /// Adds the step that makes the block hold `lessons`. With none, the block goes.
    pub fn plan(self, plan: &mut Plan, lessons: &[String]) -> Result<()> {
        let edited = if lessons.is_empty() {
            LESSONS_MARKERS.remove(&self.file.text)
        } else {
            LESSONS_MARKERS.set(&self.file.text, &body(lessons))
        };
        plan.rewrite(&self.file, &edited.map_err(unreadable(self.path()))?);
        Ok(())
    }
}

/// The rule as one line of the block, which cannot be taken for a marker.
///
/// Some hosts read `@path` as an order to include that file, so an `@` that starts a word is
/// escaped.
pub fn lesson(rule: &Rule) -> String {
    let scope = rule.scope.as_ref().map(|scope| format!(" (scope: {scope})")).unwrap_or_default();
    let row = line::inert(&format!("- `{}`{scope} — {}", rule.id, rule.principle));
    let words = row.split('@').enumerate().scan(' ', |before, (index, part)| {
        let sign = match (index, before.is_alphanumeric() || *before == '`') {
            (0, _) => "",
            (_, true) => "@",
            (_, false) => "\\@",
        };
        *before = part.chars().last().unwrap_or('@');
        Some(format!("{sign}{part}"))
    });
    words.collect()
}

fn checksum(rest: &str) -> String {
    format!("{}{}{}", CHECKSUM.0, &text::sha256(block::hash(rest))[..12], CHECKSUM.1)
}

fn body(lessons: &[String]) -> String {
    let lessons = lessons.join("\n");
    format!("{HEADER}\n{}\n\n{lessons}", checksum(&format!("{HEADER}\n{lessons}")))
}
