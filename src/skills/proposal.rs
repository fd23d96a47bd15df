//! A proposal's file, in `Brain/skill-proposals/<status>/`.
//!
//! [`stage`] writes a candidate that has won into `pending/`, with its scores as properties and its
//! text in a fence. [`all`] and [`find`] read such files as [`Proposal`]s, and
//! [`Proposal::plan_review`] moves one to `accepted/` or `rejected/`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use super::records::Grade;
use super::texts::Incumbent;
use crate::brain::{Audience, Brain, Damage, first_free, layout};
use crate::change::{Plan, Step};
use crate::env::time::Timestamp;
use crate::env::{Actor, TextFile, files};
use crate::error::{Code, Error, Result};
use crate::text::frontmatter::{self, Edit};
use crate::text::{self, Flaw, line, markdown, sha256, words};

/// The `pattern_kind` of the proposals that o2b makes, and the only one that it accepts.
pub const REWRITE: &str = "scored_rewrite";

/// It is that of the folder that the file is in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Pending,
    Accepted,
    Rejected,
}

/// A change to a skill, as its file has it. The TypeScript o2b makes other kinds than ours, which
/// lack most of these keys.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    #[serde(skip_deserializing)]
    pub slug: String,
    #[serde(skip_deserializing)]
    pub status: Status,
    pub pattern_kind: String,
    pub skill_name: Option<String>,
    pub created_at: Option<Timestamp>,
    pub baseline_score: Option<Value>,
    pub candidate_score: Option<Value>,
    pub heldout_score: Option<Value>,
    pub spec_hash: Option<String>,
    pub candidate_sha256: Option<String>,
    pub incumbent_sha256: Option<String>,
    pub review_note: Option<String>,
    reviewed_by: Option<Actor>,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    bytes: Vec<u8>,
}

/// Every proposal, and the damage of each file that does not read.
pub fn all(brain: &Brain<'_>) -> Result<(Vec<Proposal>, Vec<Damage>)> {
    let mut proposals = Vec::new();
    let mut damage = Vec::new();
    for &status in Status::VARIANTS {
        let names =
            files::list(&brain.vault.path(layout::PROPOSALS).join(status.to_string()))?.files;
        let names = names.iter().filter(|name| !files::is_conflict_copy(name));
        for slug in names.filter_map(|name| name.strip_prefix("prop-")?.strip_suffix(".md")) {
            let path = path(brain, status, slug);
            // A proposal holds a whole candidate and more, so its limit is higher.
            let read = TextFile::read(&path, 4 * super::MAX_BYTES)?;
            match read.and_then(|file| Ok((frontmatter::read(&file.text)?, file))) {
                Ok((_, file)) if !brain.sight().admits(&Audience::from_frontmatter(&file.text)) => {
                }
                Ok((keys, TextFile { bytes, text, .. })) => {
                    let bytes = bytes.unwrap_or_default();
                    proposals.push(Proposal { slug: slug.to_owned(), status, bytes, text, ..keys })
                }
                Err(flaw) => damage.push(Damage::from_flaw(brain.vault.relative(&path), &flaw)),
            }
        }
    }
    Ok((proposals, damage))
}

/// Finds a proposal by its slug or its id. If its file does not read, the error says why.
pub fn find(brain: &Brain<'_>, name: &str) -> Result<Proposal> {
    let slug = name.strip_prefix("prop-").unwrap_or(name);
    let (mut proposals, damage) = all(brain)?;
    if let Some(index) = proposals.iter().position(|proposal| proposal.slug == slug) {
        return Ok(proposals.swap_remove(index));
    }
    let missing =
        Error::new(Code::NotFound, format!("there is no proposal `{}`", line::brief(name, 80)));
    let help = words::closest(slug, proposals.iter().map(|proposal| proposal.slug.as_str()))
        .map_or("`o2b brain skill-proposals list` gives the slugs".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
    Err(damage
        .into_iter()
        .find(|damage| damage.path.ends_with(&format!("/prop-{slug}.md")))
        .map_or(missing.help(help), Error::from))
}

/// A pass rate as a proposal stores it, to three decimals.
pub fn rounded(rate: f64) -> f64 {
    (rate * 1000.0).round() / 1000.0
}

/// Adds the file of a winning candidate to `plan`, and returns its slug.
pub(super) fn stage(
    brain: &Brain<'_>,
    plan: &mut Plan,
    grade: &Grade,
    incumbent: &Incumbent,
    candidate: &str,
) -> Result<String> {
    let Grade { skill, spec_hash, candidate_sha256, .. } = grade;
    let payload_hash = sha256(json!([REWRITE, skill, candidate_sha256, spec_hash]).to_string());
    let base = format!("{REWRITE}-{}-{}", &skill[..skill.len().min(40)], &payload_hash[..8]);
    let slug = first_free(&base, |slug| {
        Status::VARIANTS.iter().any(|&status| path(brain, status, slug).exists())
    });
    let heldout = grade.heldout.unwrap_or_default();
    let version = incumbent.key("version").and_then(|version| version.as_u64()).unwrap_or(1);
    let keys = [
        ("schema_version", json!(1)),
        ("kind", json!("brain-skill-proposal")),
        ("id", json!(format!("prop-{slug}"))),
        ("slug", json!(slug)),
        ("status", json!(Status::Pending)),
        ("pattern_kind", json!(REWRITE)),
        ("name_key", json!(format!("{REWRITE}:{skill}:{payload_hash}"))),
        ("version", json!(version.saturating_add(1))),
        ("payload_hash", json!(payload_hash)),
        ("created_at", json!(brain.now)),
        ("updated_at", json!(brain.now)),
        ("evidence_count", json!(grade.dev_tasks + heldout.covered)),
        ("skill_name", json!(skill)),
        ("rewrites_skill", json!(skill)),
        ("spec_hash", json!(spec_hash)),
        ("baseline_score", json!(rounded(grade.baseline_rate))),
        ("candidate_score", json!(rounded(grade.candidate_rate))),
        ("heldout_score", json!(rounded(heldout.passed as f64 / heldout.covered as f64))),
        ("candidate_sha256", json!(candidate_sha256)),
        ("incumbent_sha256", json!(grade.incumbent_sha256)),
    ];
    let body = format!(
        "# {skill}\n\n## Pattern\n\nA rewrite that beat the skill on its benchmark.\n\n## Suggested skill body\n\n{}\n\n## Evidence\n\n{}\n",
        markdown::fenced(candidate),
        grade.evidence()
    );
    plan.write(path(brain, Status::Pending, &slug), None, frontmatter::render(keys, &body));
    Ok(slug)
}

impl Proposal {
    pub fn body(&self) -> &str {
        frontmatter::split(&self.text).1
    }

    /// The hash of the whole file.
    pub fn hash(&self) -> String {
        sha256(&self.bytes)
    }

    /// The proposed text, which is in the body's first fence.
    pub fn candidate(&self) -> Option<String> {
        let body = self.body().replace("\r\n", "\n");
        let fenced = &body[markdown::fences(&body).first()?.span.clone()];
        Some(fenced.split_once('\n')?.1.trim_end().rsplit_once('\n')?.0.to_owned())
    }

    /// Whether an agent gave the answer. An agent's rejection clears the queue, and binds nobody.
    pub fn was_reviewed_by_agent(&self) -> bool {
        self.reviewed_by == Some(Actor::Agent)
    }

    /// Fails if the proposal has been answered. The operator may overrule an agent's answer.
    pub fn refuse_answered(&self, caller: Actor) -> Result<()> {
        let is_open = self.status == Status::Pending
            || (self.was_reviewed_by_agent() && caller == Actor::Operator);
        if is_open {
            Ok(())
        } else {
            Err(Error::new(Code::Refused, format!("{} is {} already", self.slug, self.status)))
        }
    }

    /// Adds the steps to `plan` that record the answer and move the file to the folder of `status`.
    pub fn plan_review(
        &self,
        brain: &Brain<'_>,
        plan: &mut Plan,
        status: Status,
        note: Option<String>,
    ) -> Result<()> {
        let from = path(brain, self.status, &self.slug);
        let to = path(brain, status, &self.slug);
        let edits = [
            Edit::Set("status", json!(status)),
            Edit::Set("updated_at", brain.now.into()),
            Edit::Set("reviewed_at", brain.now.into()),
            Edit::Set("reviewed_by", json!(brain.context.actor)),
            note.map_or(Edit::Remove("review_note"), |note| Edit::Set("review_note", note.into())),
        ];
        let damaged = |flaw: Flaw| Damage::from_flaw(brain.vault.relative(&from), &flaw);
        let after = text::encode_like(
            &self.bytes,
            &frontmatter::edit(&self.text, &edits).map_err(damaged)?,
        );
        plan.write(to.clone(), files::read_whole(&to)?, after);
        if from != to {
            plan.push(Step::Remove { path: from, before: self.bytes.clone().into() });
        }
        Ok(())
    }
}

fn path(brain: &Brain<'_>, status: Status, slug: &str) -> PathBuf {
    brain.vault.path(&format!("{}/{status}/prop-{slug}.md", layout::PROPOSALS))
}
