//! Sentences of the user's that may be rules, and that no agent has recorded.
//!
//! A [`Nomination`] is one file in this device's state, and its [`Stage`] is its folder. The prompt hook
//! [`open`]s one. Feedback in that turn [settles](settle_by_feedback) it, and otherwise it waits for
//! `o2b review`. A settled one is kept, so that no import of its session nominates it again.
//!
//! No tool reads them, so an agent is never shown one.

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::brain::stream::{Payload, Record};
use crate::brain::{Audience, Brain, Owned, tools};
use crate::change::{Plan, Step, random_hex};
use crate::env::time::Timestamp;
use crate::env::{UNNAMED_AGENT, VaultDirs, files};
use crate::error::{Error, Result};
use crate::text::erase::FORGOTTEN;
use crate::text::sha256;
use crate::text::words::{self, Corpus};

/// How far a hook's clock and a transcript's may differ on when one thing was said.
const SLACK_SECONDS: i64 = 5;

/// One thing that the user said.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Nomination {
    /// Their words, without secrets.
    pub text: String,
    pub project: Audience,
    pub host: String,
    pub session_id: String,
    pub said_at: Timestamp,
    /// Orders those of the same moment.
    pub position: usize,
}

impl Payload for Nomination {
    const KIND: &'static str = "nomination";
}

impl Owned for Nomination {
    const MAY_ECHO: bool = false;

    fn audience(&self) -> Audience {
        self.project.clone()
    }
}

impl Nomination {
    /// Whether `new` says the same, or did before some of these words were forgotten.
    fn covers(&self, new: &Self) -> bool {
        let is_same_moment = (self.said_at.unix() - new.said_at.unix()).abs() <= SLACK_SECONDS;
        (self.project == new.project
            && words::split(&self.text, &[]).eq(words::split(&new.text, &[])))
            || (is_same_moment && self.text.contains(FORGOTTEN))
    }

    /// A new file's record, whose id starts with the mark of its session.
    fn into_record(self, now: Timestamp) -> Result<Record<Self>> {
        let id = format!("{}{}", id_prefix(&self.session_id), random_hex::<3>()?);
        let mut record = Record::new(now, self, Vec::new(), "");
        record.id = id;
        Ok(record)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Stage {
    /// Its turn is still going on.
    Open,
    Waiting,
    Settled,
}

impl Stage {
    fn folder(self, vault: &VaultDirs) -> PathBuf {
        vault.state.join("nominations").join(self.to_string())
    }

    fn path(self, vault: &VaultDirs, id: &str) -> PathBuf {
        self.folder(vault).join(format!("{id}.jsonl"))
    }

    fn read(self, brain: &Brain<'_>) -> Result<Vec<Record<Nomination>>> {
        let rows = brain.continuity_in::<Nomination>(&self.folder(&brain.vault), "")?;
        Ok(rows.into_iter().map(|(_, record)| record).collect())
    }

    /// Hooks run at once and take no lock, so another may have moved the file first.
    fn pass_on(self, vault: &VaultDirs, id: &str, next: Self) {
        let _ = files::create_private_folder(&next.folder(vault))
            .and_then(|()| fs::rename(self.path(vault, id), next.path(vault, id)));
    }
}

fn id_prefix(session: &str) -> String {
    format!("nom-{}", &sha256(session)[..4])
}

/// Those of every stage that the caller may see.
pub fn all(brain: &Brain<'_>) -> Result<Vec<Record<Nomination>>> {
    [Stage::Open, Stage::Waiting, Stage::Settled]
        .into_iter()
        .map(|stage| stage.read(brain))
        .flatten_ok()
        .collect()
}

/// Those that wait for the operator, in the order in which they were said. A turn that began over
/// `turn_minutes` ago has ended, whether or not a hook has told of it.
pub fn waiting(brain: &Brain<'_>, turn_minutes: u32) -> Result<Vec<Record<Nomination>>> {
    let mut records = Stage::Open.read(brain)?;
    records
        .retain(|record| record.created_at.plus_seconds(60 * i64::from(turn_minutes)) <= brain.now);
    records.extend(Stage::Waiting.read(brain)?);
    records.sort_by_key(|record| (record.payload.said_at, record.payload.position));
    Ok(records)
}

/// How many wait, as far as the caller may know. Those that are still open do not count.
pub fn count_waiting(brain: &Brain<'_>) -> usize {
    Stage::Waiting.read(brain).map_or(0, |records| records.len())
}

/// Notes what was said in the turn that has just begun. At most `kept` then wait for its project.
pub fn open(brain: &Brain<'_>, mut nomination: Nomination, kept: usize) -> Result<()> {
    let mut earlier = waiting(brain, 0)?;
    earlier.retain(|record| record.payload.project == nomination.project);
    nomination.position = earlier.last().map_or(0, |last| last.payload.position + 1);
    // One that is said again takes the place of its twin, and so is settled along with it.
    let (twins, others): (Vec<_>, Vec<_>) =
        earlier.iter().partition(|record| record.payload.covers(&nomination));
    for record in others.iter().rev().skip(kept - 1).chain(&twins) {
        [Stage::Open, Stage::Waiting]
            .into_iter()
            .for_each(|stage| stage.pass_on(&brain.vault, &record.id, Stage::Settled));
    }
    let record = nomination.into_record(brain.now)?;
    let path = Stage::Open.path(&brain.vault, &record.id);
    files::append_private(&path, &format!("{}\n", json!(record))).map_err(Error::io("write", &path))
}

/// The turn of `session` has ended, so its nomination now waits.
pub fn end_turn(vault: &VaultDirs, session: &str) {
    for name in files::list(&Stage::Open.folder(vault)).unwrap_or_default().files {
        if let Some(id) =
            name.strip_suffix(".jsonl").filter(|id| id.starts_with(&id_prefix(session)))
        {
            Stage::Open.pass_on(vault, id, Stage::Waiting);
        }
    }
}

/// Settles the open nomination that feedback in these `words` answers. Of several it is the closest, and one
/// that may be another session's must have a word in common.
pub(super) fn settle_by_feedback(brain: &Brain<'_>, words: &str) -> Result<()> {
    let mut open = Stage::Open.read(brain)?;
    open.retain(|record| {
        !record.payload.project.is_private() && brain.is_here(&record.payload.project)
    });
    if open.is_empty() {
        return Ok(());
    }
    let texts = open.iter().map(|record| record.payload.text.as_str()).chain([words]);
    let likeness = Corpus::new(texts, &brain.learning()?.params.stop_words).likeness_to(open.len());
    let context = brain.context;
    let variables =
        context.machine_policy(&tools::SPEC).params::<tools::Params>().session_variables;
    let session = variables.iter().find_map(|name| context.env(name));
    let may_be_ours = |said: &Nomination| {
        session.map_or([UNNAMED_AGENT, &said.host].contains(&context.agent_name()), |id| {
            id == said.session_id
        })
    };
    let answerable = open
        .iter()
        .zip(likeness)
        .filter(|(record, likeness)| *likeness > 0.0 || may_be_ours(&record.payload));
    let closest = answerable.max_by(|(a, left), (b, right)| {
        left.total_cmp(right).then(a.created_at.cmp(&b.created_at))
    });
    if let Some((record, _)) = closest {
        Stage::Open.pass_on(&brain.vault, &record.id, Stage::Settled);
    }
    Ok(())
}

/// The latest `kept` of each project among `found`, without those that this device has or has had.
pub fn new_among(
    brain: &Brain<'_>,
    mut found: Vec<Nomination>,
    kept: usize,
) -> Result<Vec<Nomination>> {
    if found.is_empty() {
        return Ok(found);
    }
    found.sort_by_key(|nomination| (nomination.said_at, nomination.position));
    let by_project = found.into_iter().into_group_map_by(|nomination| nomination.project.clone());
    let mut known = all(brain)?.into_iter().map(|record| record.payload).collect_vec();
    let already = known.len();
    for nomination in by_project.into_values().flat_map(|own| own.into_iter().tail(kept)) {
        if known.iter().all(|other| !other.covers(&nomination)) {
            known.push(nomination);
        }
    }
    Ok(known
        .into_iter()
        .skip(already)
        .sorted_by_key(|nomination| (nomination.said_at, nomination.position))
        .collect())
}

/// Plans to have these wait.
pub fn plan(brain: &Brain<'_>, nominations: &[Nomination], plan: &mut Plan) -> Result<()> {
    for nomination in nominations {
        let record = nomination.clone().into_record(brain.now)?;
        plan.write(
            Stage::Waiting.path(&brain.vault, &record.id),
            None,
            format!("{}\n", json!(record)),
        );
    }
    Ok(())
}

/// The step that settles the nomination `id`.
pub(super) fn settling(vault: &VaultDirs, id: &str) -> Step {
    let stage = if Stage::Open.path(vault, id).exists() { Stage::Open } else { Stage::Waiting };
    Step::Move { from: stage.path(vault, id), to: Stage::Settled.path(vault, id) }
}
