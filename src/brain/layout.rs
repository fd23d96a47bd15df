//! Where things are, relative to the vault.
//!
//! Records are under `Brain/`. Locks and other bookkeeping are under `.open-second-brain/`.

use std::path::Path;

pub use crate::env::overrides::{VAULT_POLICIES as POLICIES, VAULT_SETTINGS as SETTINGS};

pub const BRAIN: &str = "Brain";
pub const MANUAL: &str = "Brain/_BRAIN.md";
pub const VAULT_ID: &str = "Brain/vault-id.json";
pub const GIT_ATTRIBUTES: &str = "Brain/.gitattributes";
pub const STATE: &str = ".open-second-brain";
pub const STATE_GIT_IGNORE: &str = ".open-second-brain/.gitignore";
pub const INSTRUCTION_BLOCK_LOCK: &str = ".open-second-brain/instruction-block.lock.json";
pub const APPROVALS: &str = ".open-second-brain/lessons-approvals.json";
pub const HOSTS_LOCK_STEM: &str = ".open-second-brain/hosts";
pub const INBOX: &str = "Brain/inbox";
pub const PROCESSED: &str = "Brain/inbox/processed";
pub const ARCHIVED: &str = "Brain/inbox/archived";
pub const PREFERENCES: &str = "Brain/preferences";
pub const RETIRED: &str = "Brain/retired";
pub const DEAD_ENDS: &str = "Brain/dead-ends";
pub const SKILL_BENCHMARKS: &str = "Brain/skill-benchmarks";
pub const PENDING: &str = "Brain/pending";
pub const LOG: &str = "Brain/log";
pub const CONTINUITY: &str = "Brain/log/continuity";
pub const NOTE_WRITES: &str = "Brain/log/note-writes";
pub const TOMBSTONES: &str = "Brain/log/forgotten";
pub const SNAPSHOTS: &str = "Brain/.snapshots";
pub const WRITE_SESSIONS: &str = "Brain/.sessions/write";
pub const TRIGGERS: &str = "Brain/triggers";
pub const TRUTH: &str = "Brain/truth";
pub const DECISIONS: &str = "Brain/decisions";
pub const ATTENTION_FLOWS: &str = "Brain/attention/flows";
pub const METRICS: &str = "Brain/metrics";
pub const PROPOSALS: &str = "Brain/skill-proposals";
pub const PENDING_PROPOSALS: &str = "Brain/skill-proposals/pending";
pub const PROCEDURES: &str = "Brain/procedures";
pub const SKILLS: &str = "Brain/skills";
pub const ACTIVE: &str = "Brain/active.md";
pub const LESSONS: &str = "Brain/lessons.md";
pub const SCRATCHPAD: &str = "Brain/pinned.md";

/// The frontmatter key that ties a record to a project. Plain `project` is a property that many
/// people already use in their notes.
pub const PROJECT_KEY: &str = "o2b_project";

/// Whether `path` is one of the pages that each dream writes anew.
pub fn is_digest(path: &Path) -> bool {
    path.ends_with(ACTIVE) || path.ends_with(LESSONS)
}
