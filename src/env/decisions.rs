//! This device's recent decisions, kept so that an edit to a policy can be tried on them.
//!
//! Each decision has its own file, so that a frequent one does not crowd out a rare one. The
//! record is an aid: failing to write it stops nothing, and a line that does not read is skipped.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::time::Timestamp;
use super::{VaultDirs, files};
use crate::policy::{Asked, Spec};
use crate::text;

/// How many answers are kept for each decision.
const MAX_KEPT: usize = 200;
/// Adding to a file is far quicker than writing it anew, so older answers go only now and then.
const TRIMMED_PAST_BYTES: u64 = 256 * 1024;

/// One decision that was put to a policy, and when.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recorded {
    pub at: Timestamp,
    #[serde(flatten)]
    pub asked: Asked,
}

/// Adds `asked` to the record, redacted. Without the vault's lock, one of two that are kept at the
/// same moment may be lost.
pub fn keep(vault: &VaultDirs, spec: &Spec, at: Timestamp, mut asked: Vec<Asked>) {
    asked.sort_by(|a, b| a.decision.cmp(&b.decision));
    for answers in asked.chunk_by(|a, b| a.decision == b.decision) {
        let path = path(vault, spec, &answers[0].decision);
        let rows = latest(answers).iter().map(|asked| {
            let mut row = json!(Recorded { at, asked: asked.clone() });
            text::redact_strings(&mut row);
            format!("{row}\n")
        });
        let _ = files::append_private(&path, &rows.collect::<String>());
        if path.metadata().is_ok_and(|file| file.len() > TRIMMED_PAST_BYTES) {
            let text = read(&path);
            let rows: Vec<_> = text.split_inclusive('\n').collect();
            let _ = files::replace_private(&path, latest(&rows).concat().as_bytes());
        }
    }
}

/// The latest answers of the policy `spec`, oldest first within each decision.
pub fn recent(vault: &VaultDirs, spec: &Spec) -> Vec<Recorded> {
    let mut recorded = Vec::new();
    for decision in spec.decision_names() {
        let text = read(&path(vault, spec, decision));
        let rows: Vec<_> = text.lines().collect();
        recorded.extend(latest(&rows).iter().filter_map(|row| serde_json::from_str(row).ok()));
    }
    recorded
}

/// The folder of the record.
pub fn folder(vault: &VaultDirs) -> PathBuf {
    vault.state.join("decisions")
}

fn path(vault: &VaultDirs, spec: &Spec, decision: &str) -> PathBuf {
    folder(vault).join(format!("{}.{decision}.jsonl", spec.name))
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn latest<T>(rows: &[T]) -> &[T] {
    &rows[rows.len().saturating_sub(MAX_KEPT)..]
}
