//! The whole memory on one HTML page, for the operator.
//!
//! [`report`] gathers what other operations answer into a `Report`, has `page` lay it out, and
//! saves the file.

mod page;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;

use super::Agenda;
use crate::brain::Brain;
use crate::brain::log::{Evidence, EvidenceResult};
use crate::brain::rule::Rule;
use crate::brain::trigger::Trigger;
use crate::change::receipt;
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::guard::approvals::Approvals;
use crate::learning::dream::confidence::{self, Point};
use crate::learning::list;
use crate::lessons::check::{self, Candidates};
use crate::notes::target;
use crate::triggers::operations as triggers;
use crate::{status, text};

const RECENT_WRITES: usize = 20;
/// How much of an existing file is searched for the mark of a report.
const HEAD_BYTES: usize = 1024;

/// Everything that the page shows.
struct Report {
    at: Timestamp,
    vault: String,
    agenda: Agenda,
    rules: Vec<ChartedRule>,
    lessons: Candidates,
    triggers: Vec<Trigger>,
    writes: Vec<Write>,
}

/// A rule, with its confidence over time.
struct ChartedRule {
    rule: Rule,
    trajectory: Vec<Point>,
    /// How its check holds here, if it has one.
    check: Option<String>,
    firings: usize,
    /// How often it has been followed since the user last said it. 0 if the latest report is that it was broken.
    followed: usize,
}

/// One recent write, to a host's files or to a note.
struct Write {
    at: Timestamp,
    id: String,
    by: String,
    what: String,
    files: Vec<String>,
}

/// Where the page was saved.
#[derive(Debug, Serialize)]
pub struct Response {
    pub path: PathBuf,
}

/// Saves the page. It replaces an earlier report, but no other file that holds anything.
///
/// The page holds every project's rules. So the file is private, and unless `output` names a place
/// it goes where neither sync nor git would take it along.
pub fn report(brain: &Brain<'_>, output: Option<&Path>) -> Result<Response> {
    let path = output
        .map_or_else(|| brain.vault.cache.join("report.html"), |path| brain.context.resolve(path));
    let path = if path.is_dir() { path.join("o2b-report.html") } else { path };
    let head =
        text::decode_lossy(&files::read(&path, HEAD_BYTES)?.unwrap_or_default()).into_owned();
    if !head.is_empty() && !head.contains(page::GENERATOR) {
        let error =
            Error::new(Code::Exists, format!("{} exists, and is not a report", path.display()));
        return Err(error.help("name another file with --output"));
    }
    let html = page::render(&Report::gather(brain)?).into_string();
    files::replace_private(&files::real(&path), html.as_bytes())
        .map_err(Error::io("write", &path))?;
    Ok(Response { path })
}

impl Report {
    fn gather(brain: &Brain<'_>) -> Result<Self> {
        let context = brain.context;
        let listed = list::list(brain, &list::Request { include_retired: true, here: false })?;
        let approvals = Approvals::read(&brain.vault)?.content;
        let rules = listed.preferences.into_iter().map(|rule| {
            let evidence = brain.ledger()?.evidence_for(&rule);
            let firings = evidence.iter().filter(|report| report.check.is_some()).count();
            let since = evidence
                .iter()
                .copied()
                .filter(|report| report.check.is_none() && report.at >= rule.stated_at());
            let is_applied = |report: &&Evidence| report.result == EvidenceResult::Applied;
            let still_holds =
                since.clone().max_by_key(|report| report.at).as_ref().is_some_and(is_applied);
            Ok(ChartedRule {
                trajectory: confidence::trajectory(brain, &rule)?,
                check: approvals.describe(&rule),
                firings,
                followed: if still_holds { since.filter(is_applied).count() } else { 0 },
                rule,
            })
        });
        Ok(Self {
            at: brain.now,
            vault: context.display(&brain.vault.root),
            agenda: status::agenda(brain)?,
            rules: rules.collect::<Result<_>>()?,
            lessons: check::candidates(brain)?,
            triggers: triggers::open(brain)?,
            writes: recent_writes(brain)?,
        })
    }
}

/// The latest receipts and writes of notes, the newest first.
fn recent_writes(brain: &Brain<'_>) -> Result<Vec<Write>> {
    let context = brain.context;
    let to_hosts = receipt::list(context, &brain.vault)?.into_iter().map(|listed| Write {
        at: listed.receipt.timestamp,
        id: listed.id,
        by: listed.receipt.actor,
        what: format!("{} {} ({})", listed.receipt.action, listed.receipt.target, listed.state),
        files: listed
            .receipt
            .details
            .files
            .iter()
            .map(|file| context.display(&file.path))
            .collect(),
    });
    let to_notes = target::writes(brain, &target::Request::List(target::Filter::default()))?.writes;
    let to_notes = to_notes.into_iter().map(|write| Write {
        at: write.ts,
        id: write.id,
        by: write.agent,
        what: format!("{} a note", write.op),
        files: vec![write.path],
    });
    let writes = to_hosts.chain(to_notes).sorted_by_key(|write| Reverse(write.at));
    Ok(writes.take(RECENT_WRITES).collect())
}
