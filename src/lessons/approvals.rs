//! What the operator has said of each rule, in the TypeScript o2b's format.
//!
//! [`Approvals`] holds two ledgers, each with one [`Row`] for a rule. The vault's ledger is synced,
//! so it speaks only for the files at the vault's root. Any other file needs a row in this device's
//! own ledger as well.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::policy::{Answer, ApprovalFacts};
use crate::brain::rule::Rule;
use crate::brain::{layout, scope};
use crate::change::Plan;
use crate::change::state_file::{Content, StateFile};
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files};
use crate::error::Result;

const BLOCK_ID: &str = "lessons";

/// The operator's answer for one rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub pref_id: String,
    pub decision: Answer,
    decided_at: Timestamp,
    decided_by: String,
    /// The hash of the rule as they were shown it. An approval holds only while that is unchanged.
    pub approved_content_hash: String,
    /// The files: bare names in the vault's ledger, and full paths in this device's.
    targets: Vec<String>,
    block_id: String,
    last_promoted_at: Option<Timestamp>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Row {
    /// A row that names no file yet. [`Approvals::record`] adds the files.
    pub fn new(
        id: &str,
        decision: Answer,
        content_hash: String,
        at: Timestamp,
        by: String,
    ) -> Self {
        Self {
            pref_id: id.to_owned(),
            decision,
            decided_at: at,
            decided_by: by,
            approved_content_hash: content_hash,
            targets: Vec::new(),
            block_id: BLOCK_ID.to_owned(),
            last_promoted_at: (decision == Answer::Approved).then_some(at),
            unknown: Map::new(),
        }
    }

    /// Whether the answer was given for the rule's present text.
    fn is_about(&self, rule: &Rule) -> bool {
        self.approved_content_hash == rule.content_hash() && self.block_id == BLOCK_ID
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Rows {
    rows: Vec<Row>,
    /// The files whose block could not be brought up to date. They are listed here since no row may
    /// name them any more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    behind: Vec<PathBuf>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Content for Rows {
    const HELP: &'static str = "it records the lessons that you approved; mend it, or move it aside and approve them again";
}

impl Rows {
    /// The row of a rule. If a merge has left two, a denial wins.
    fn get(&self, id: &str) -> Option<&Row> {
        self.rows
            .iter()
            .filter(|row| row.pref_id == id)
            .max_by_key(|row| row.decision == Answer::Denied)
    }

    /// Replaces the rule's row. The same answer again changes nothing, not even the time.
    fn put(&mut self, new: Row) {
        let gist = |row: &Row| {
            (
                row.decision,
                row.approved_content_hash.clone(),
                row.targets.clone(),
                row.block_id.clone(),
            )
        };
        if self.get(&new.pref_id).is_none_or(|old| gist(old) != gist(&new)) {
            self.rows.retain(|old| old.pref_id != new.pref_id);
            self.rows.push(new);
            self.rows.sort_by(|a, b| a.pref_id.cmp(&b.pref_id));
        }
    }
}

/// The vault's ledger and this device's, as read and as changed since.
#[derive(Debug)]
pub struct Approvals {
    root: PathBuf,
    shared: StateFile<Rows>,
    own: StateFile<Rows>,
}

impl Approvals {
    /// Reads both ledgers. One that is missing has no rows.
    pub fn read(vault: &VaultDirs) -> Result<Self> {
        Ok(Self {
            root: vault.root.clone(),
            shared: StateFile::read(vault.root.join(layout::APPROVALS))?,
            own: StateFile::read(vault.state.join("lessons-approvals.json"))?,
        })
    }

    /// The rows of the vault's ledger, which has every answer.
    pub fn rows(&self) -> &[Row] {
        &self.shared.content.rows
    }

    /// What the policy is told of the answer for `rule`. `None` if there has been none.
    pub fn facts(&self, rule: &Rule) -> Option<ApprovalFacts> {
        let row = self.shared.content.get(&rule.id)?;
        Some(ApprovalFacts { decision: row.decision, same_text: row.is_about(rule) })
    }

    /// The files for which exactly the rule's present text is approved.
    pub fn targets(&self, rule: &Rule) -> Vec<PathBuf> {
        let [shared, own] = [&self.shared, &self.own].map(|ledger| {
            ledger
                .content
                .get(&rule.id)
                .filter(|row| row.decision == Answer::Approved && row.is_about(rule))
        });
        self.files(shared, shared.and(own))
    }

    /// Every file that a row names, whatever has become of its rule.
    pub fn all_targets(&self) -> Vec<PathBuf> {
        [self.files(self.rows(), &self.own.content.rows), self.own.content.behind.clone()].concat()
    }

    /// Records the files whose block was skipped, so that a later refresh finds them.
    pub fn leave_behind(&mut self, files: Vec<PathBuf>) {
        self.own.content.behind = files;
    }

    /// The real paths that these rows name. A synced row may say anything, so it counts only for a
    /// Markdown file at the vault's root.
    fn files<'r>(
        &self,
        shared: impl IntoIterator<Item = &'r Row>,
        own: impl IntoIterator<Item = &'r Row>,
    ) -> Vec<PathBuf> {
        let names =
            shared.into_iter().flat_map(|row| &row.targets).filter(|name| scope::is_markdown(name));
        let at_root = names
            .map(|name| files::real(&self.root.join(name)))
            .filter(|path| self.name_at_root(path).is_some());
        let others =
            own.into_iter().flat_map(|row| &row.targets).map(|path| files::real(Path::new(path)));
        at_root.chain(others).collect()
    }

    fn name_at_root(&self, path: &Path) -> Option<String> {
        (path.parent()? == self.root).then_some(path.file_name()?.to_str()?.to_owned())
    }

    /// Records an answer for `targets`, whose links must be resolved. Each file goes into the
    /// ledger that may speak for it.
    pub fn record(&mut self, row: Row, targets: &[PathBuf]) {
        let at_root = targets.iter().filter_map(|path| self.name_at_root(path)).collect();
        let others = targets.iter().filter(|path| self.name_at_root(path).is_none());
        let others: Vec<_> = others.map(|path| path.display().to_string()).collect();
        match (row.decision, others.is_empty()) {
            (Answer::Approved, false) => {
                self.own.content.put(Row { targets: others, ..row.clone() })
            }
            // The old row stays for its files, since one may keep the lesson until a refresh.
            _ => self
                .own
                .content
                .rows
                .iter_mut()
                .filter(|old| old.pref_id == row.pref_id)
                .for_each(|old| old.decision = Answer::Denied),
        }
        // A denial keeps the old targets, since another device may yet have to take the lesson out
        // of them.
        let denied_in =
            self.shared.content.get(&row.pref_id).filter(|_| row.decision == Answer::Denied);
        self.shared
            .content
            .put(Row { targets: denied_in.map_or(at_root, |old| old.targets.clone()), ..row });
    }

    /// The hashes of both ledgers, for a proposal's `inputs`.
    pub fn hashes(&self) -> [Option<String>; 2] {
        [self.shared.hash(), self.own.hash()]
    }

    /// Adds the steps that save the ledgers.
    pub fn plan(self, plan: &mut Plan) {
        self.shared.plan(plan);
        self.own.plan(plan);
    }
}
