//! Following a forgetting that sync has brought from another device.
//!
//! That device has rewritten the vault's files. What is left is what only this one has: its state
//! and its cache, and any stale record that it changed before it synced. A tombstone does not say the
//! words. So they are taken from such stale records, and whatever could hold them unseen is dropped.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use similar::{DiffTag, TextDiff};

use super::erasure::Erasure;
use super::stored::{Record, Stored};
use super::sweep::Sweep;
use crate::brain::index;
use crate::brain::tombstone::{Mark, Tombstone};
use crate::change::Writer;
use crate::change::undo::Shelf;
use crate::env::{Context, VaultDirs, debug, decisions, files};
use crate::error::{Error, Result};
use crate::sessions::hand_off;
use crate::text::erase::{self, FORGOTTEN};

/// For how long a tombstone may be ahead of the files that it is about.
const DAYS_TO_SYNC: f64 = 3.0;

/// Follows the tombstones that are new to this device. It never waits: if another writer is busy, the
/// next request does it.
pub fn follow(context: &Context, vault: &VaultDirs) -> Result<()> {
    let tombstones = Tombstone::read_all(vault)?;
    if tombstones.is_empty() {
        return Ok(());
    }
    let followed = fs::read_to_string(followed_path(vault)).unwrap_or_default();
    let new = tombstones.iter().filter(|tombstone| !followed.contains(&tombstone.id)).collect_vec();
    let writer = if new.is_empty() { None } else { Writer::unless_busy(context, vault)? };
    let Some(writer) = writer else { return Ok(()) };
    erase_stale(context, &writer, &tombstones, &new, |_, _| true)?;
    [Shelf::Runs, Shelf::Notes].into_iter().try_for_each(|shelf| writer.prune(shelf, 0))?;
    hand_off::drop_all(vault)?;
    finish(context, vault, &new.iter().map(|tombstone| tombstone.id.clone()).collect_vec())
}

/// For the upkeep: erases what a device that was behind has brought back since. Sync delivers files
/// in any order, so for some days the index is made anew as well.
pub fn follow_again(context: &Context, vault: &VaultDirs) -> Result<()> {
    follow(context, vault)?;
    let tombstones = Tombstone::read_all(vault)?;
    if tombstones.is_empty() {
        return Ok(());
    }
    let writer = Writer::open(context, vault)?;
    // A record of that very second may be the same rule, taught again.
    let is_older =
        |mark: &Mark, tombstone: &Tombstone| mark.created_at.unix() < tombstone.ts.unix();
    let has_erased =
        erase_stale(context, &writer, &tombstones, &tombstones.iter().collect_vec(), is_older)?;
    let is_recent = |tombstone: &Tombstone| context.now().days_since(tombstone.ts) < DAYS_TO_SYNC;
    if has_erased || tombstones.iter().any(is_recent) {
        finish(context, vault, &[])
    } else {
        Ok(())
    }
}

/// Drops all that this device has derived, and notes that it has followed the tombstones `ids`.
pub(super) fn finish(context: &Context, vault: &VaultDirs, ids: &[String]) -> Result<()> {
    let _turn = index::take_turn(vault);
    let cached = files::walk(&vault.cache, &|_| true)?
        .into_iter()
        .filter(|path| !path.to_string_lossy().ends_with("lock"));
    for path in cached
        .chain(files::children(&decisions::folder(vault)))
        .chain(debug::hook_logs(context))
        .filter(|path| path.is_file())
    {
        fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    }
    let path = followed_path(vault);
    files::append_private(&path, &ids.iter().map(|id| format!("{id}\n")).join(""))
        .map_err(Error::io("write", &path))
}

fn followed_path(vault: &VaultDirs) -> PathBuf {
    vault.state.join("followed-tombstones")
}

/// Erases what `wanted` of `all` tombstones name and the vault still has, and stale lessons from our
/// own copies of instruction files. Returns whether there was anything.
fn erase_stale(
    context: &Context,
    writer: &Writer<'_>,
    all: &[Tombstone],
    wanted: &[&Tombstone],
    counts: fn(&Mark, &Tombstone) -> bool,
) -> Result<bool> {
    let vault = writer.vault();
    let stored = Stored::read(vault)?;
    let marked = |marks: fn(&Tombstone) -> &Vec<Mark>| {
        let fits = move |record: &&Record| {
            wanted.iter().any(|tombstone| {
                marks(tombstone).iter().any(|mark| {
                    counts(mark, tombstone)
                        && record.created_at.is_some_and(|at| mark.fits(&record.id, at))
                })
            })
        };
        stored.records.iter().filter(fits)
    };
    let mut erasure = Erasure::after(all);
    erasure.sessions = wanted.iter().flat_map(|tombstone| tombstone.sessions.clone()).collect();
    erasure.remove(
        &marked(|tombstone| &tombstone.removed).map(Record::slug).collect::<BTreeSet<_>>(),
        &stored,
    );

    let text_of = |record: &Record| stored.files[record.file].text.as_str();
    let of_records =
        marked(|tombstone| &tombstone.changed).cartesian_product(&stored.records).filter(
            |(stale, other)| stale.created_at == other.created_at && stale.is_rule == other.is_rule,
        );
    let of_conflicts = stored.files.iter().filter_map(|copy| {
        let original = files::original_of(&copy.path)?;
        let original = stored.files.iter().find(|file| file.path == original)?;
        Some([
            (copy.text.as_str(), original.text.as_str()),
            (original.text.as_str(), copy.text.as_str()),
        ])
    });
    let pairs = of_records
        .map(|(stale, other)| (text_of(other), text_of(stale)))
        .chain(of_conflicts.flatten());
    for words in pairs.flat_map(|(erased, stale)| erased_words(erased, stale)) {
        erasure.add_words(words, &stored);
    }

    let mut sweep = Sweep::new(context, vault, &erasure);
    sweep.vault(&stored);
    sweep.own_folders()?;
    let has_erased = !sweep.plan.is_empty();
    writer.commit(sweep.plan)?;

    let lessons = Erasure::of_stale_lessons(vault, &Stored::read(vault)?)?;
    let mut sweep = Sweep::new(context, vault, &lessons);
    sweep.own_folders()?;
    writer.commit(sweep.plan).map(|()| has_erased)
}

/// The words that `stale` still has where the same line of `erased` has lost them.
fn erased_words<'s>(erased: &str, stale: &'s str) -> Vec<&'s str> {
    if !erased.contains(FORGOTTEN) {
        return Vec::new();
    }

    let diff = TextDiff::from_lines(erased, stale);
    let replaced = diff
        .ops()
        .iter()
        .filter(|op| op.tag() == DiffTag::Replace)
        .flat_map(|op| op.old_range().zip(op.new_range()));
    let erased_rows = erased.lines().collect_vec();
    let stale_rows = stale.lines().collect_vec();
    replaced
        .filter_map(|(one, other)| erase::recover(erased_rows.get(one)?, stale_rows.get(other)?))
        .flatten()
        .collect()
}
