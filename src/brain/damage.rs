//! The files of a Brain that are skipped: those that do not read, and the copies that sync leaves.
//!
//! Each reader of records reports its own [`Damage`], and [`Brain::damage`] gathers all of it for
//! the doctor. A conflict copy may be removed only if nothing would be lost with it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::history::DeadEnd;
use super::rulebook::Rulebook;
use super::trigger::Trigger;
use super::{Brain, Sight, layout, link};
use crate::env::{VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw};

/// Why a file is skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DamageKind {
    Unreadable,
    ConflictCopy,
}

/// A file, or a line of one, that is skipped and left as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub code: DamageKind,
    pub path: String,
    pub line: usize,
    pub message: String,
}

impl Damage {
    /// A file that does not read at `line`. The cause is redacted, since a parser's message may
    /// quote the file.
    pub fn unreadable(path: String, line: usize, cause: &str) -> Self {
        Self {
            code: DamageKind::Unreadable,
            path,
            line,
            message: text::line::inert(&text::redact(cause)),
        }
    }

    /// A file that does not parse.
    pub fn from_flaw(path: String, flaw: &Flaw) -> Self {
        Self::unreadable(path, flaw.line, &flaw.message)
    }

    /// A second copy of a record, as a sync tool leaves after a conflict.
    pub(super) fn conflict_copy(path: String) -> Self {
        Self {
            code: DamageKind::ConflictCopy,
            path,
            line: 1,
            message: "a conflict copy, which is not counted".to_owned(),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", text::line::inert(&self.path), self.line, self.message)
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::new(Code::Unreadable, damage.to_string())
            .help("mend the file and run the command again")
    }
}

impl Brain<'_> {
    /// Every file and row that is skipped, in path order.
    pub fn damage(&self) -> Result<Vec<Damage>> {
        Ok(self.sight.damage(&self.all_damage()?))
    }

    fn all_damage(&self) -> Result<Vec<Damage>> {
        let mut damage = [
            self.rules()?.with_sight(Sight::Everything).damage(),
            self.inbox()?.damage.clone(),
            self.ledger()?.damage.clone(),
            self.records.read_folder::<DeadEnd>(layout::DEAD_ENDS)?.damage,
            self.records.read_folder::<Trigger>(layout::TRIGGERS)?.damage,
        ]
        .concat();
        for folder in [layout::BRAIN, layout::STATE] {
            // Skills and their benchmarks have files that people name.
            let is_ours = |folder: &Path| {
                ![layout::SKILLS, layout::SKILL_BENCHMARKS]
                    .iter()
                    .any(|skills| folder.starts_with(self.vault.path(skills)))
            };
            let paths = files::walk(&self.vault.path(folder), &|_| true)?.into_iter();
            let copies = paths.filter(|path| {
                if is_ours(path) {
                    files::is_copy(path)
                } else {
                    files::is_conflict_copy(&path.to_string_lossy())
                }
            });
            damage.extend(copies.map(|path| Damage::conflict_copy(self.vault.relative(&path))));
        }
        damage.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        damage.dedup();
        Ok(damage)
    }

    /// The conflict copies that hold nothing which is not kept elsewhere, or counted afresh by each dream.
    pub fn redundant_copies(&self) -> Result<Vec<Damage>> {
        let rules = self.rules()?.with_sight(Sight::Everything);
        let mut copies = self.all_damage()?;
        copies.retain(|copy| {
            copy.code == DamageKind::ConflictCopy
                && is_redundant(&self.vault, &rules, &self.vault.path(&copy.path))
        });
        Ok(self.sight.damage(&copies))
    }
}

/// The file that counts in place of `copy`. One device may have retired the original, or moved it
/// out of the inbox, so those folders are tried first.
pub fn original_of(vault: &VaultDirs, copy: &Path) -> Option<PathBuf> {
    let named = files::original_of(copy).unwrap_or(copy.to_owned());
    let name = named.file_name()?.to_str()?;
    let moved = if is_rule(vault, copy) {
        format!("{}/ret-{}", layout::RETIRED, link::slug(name))
    } else {
        format!("{}/{name}", layout::PROCESSED)
    };
    [vault.path(&moved), named].into_iter().find(|path| path != copy && path.is_file())
}

fn is_rule(vault: &VaultDirs, path: &Path) -> bool {
    [layout::PREFERENCES, layout::RETIRED].iter().any(|folder| path.starts_with(vault.path(folder)))
}

/// Whether the conflict copy could be removed without losing anything.
fn is_redundant(vault: &VaultDirs, rules: &Rulebook, copy: &Path) -> bool {
    let read = |path: &Path| files::read_whole(path).ok().flatten();
    let Some(copied) = read(copy) else { return false };
    if is_rule(vault, copy) && copy.extension().is_some_and(|extension| extension == "md") {
        // A rule that the conflict hid has been made again from its signal, under another id.
        let copied = text::decode_lossy(&copied);
        return rules.all().any(|rule| rule.holds_all_of(&copied));
    }
    let is_log = copy.starts_with(vault.path(layout::LOG));
    original_of(vault, copy).is_some_and(|original| {
        layout::is_digest(&original)
            || read(&original)
                .is_some_and(|kept| kept == copied || (is_log && kept.starts_with(&copied)))
    })
}
