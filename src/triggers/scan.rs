//! A scan: comparing what fires with the triggers that are stored.
//!
//! [`Queue::findings`] runs the sources, and folds housekeeping into groups. [`Queue::scan`] then
//! asks the policy about each finding, which makes a trigger, wakes one, or is skipped. An open
//! trigger whose finding is gone lapses.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use super::opinions::Opinions;
use super::policy::{Admission, Admit, FindingFacts, Verb};
use super::queue::{Handle, Queue};
use super::sources::{self, Failure, Fired, Group};
use crate::brain::trigger::{MAX_ARTIFACTS, ScanFinding, Status, Trigger};
use crate::brain::{Brain, Damage};
use crate::env::Actor;
use crate::error::Result;
use crate::models::Consulted;
use crate::policy::{Asked, Policy};

/// How many members a group's reason names.
const MAX_NAMED: usize = 3;

/// What one scan found, and what it did about it.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// How many findings there were, a group counting as one.
    pub candidates: usize,
    pub created: Vec<Trigger>,
    pub skipped: Vec<Skip>,
    /// The ids of the snoozed triggers that woke, because their finding has changed.
    pub woken: Vec<String>,
    /// The ids of the open triggers that were not found again, and have expired.
    pub lapsed: Vec<String>,
    pub failed_sources: Vec<Failure>,
    pub unreadable: Vec<Damage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decision_model: Vec<Consulted>,
}

/// A finding that made no new trigger, and the policy's reason.
#[derive(Debug, Serialize)]
pub struct Skip {
    pub cooldown_key: String,
    pub reason: String,
    /// The trigger that the finding has already, if any.
    pub id: Option<String>,
}

impl Queue<'_> {
    /// Brings the queue in line with what fires. Nothing is written until the commit.
    pub fn scan(&mut self, opinions: Opinions) -> Result<Report> {
        let (mut findings, failed_sources) = self.findings(None)?;
        opinions.apply(&mut findings);
        let unreadable = self.damage.clone();
        let mut report = Report {
            candidates: findings.len(),
            failed_sources,
            unreadable,
            decision_model: opinions.consulted,
            ..Report::default()
        };
        let records = self.newest_by_key();
        let mut seen = HashSet::new();
        for finding in &findings {
            let known = records.get(&finding.key).copied();
            let repeated = !seen.insert(&finding.key);
            let made_of_kind =
                report.created.iter().filter(|made| made.kind == finding.kind).count();
            let admit = |queue: &Self| queue.admit(finding, known, repeated, made_of_kind);
            let mut admission = admit(self)?;
            if let Some(handle) = known.filter(|_| admission.wake) {
                self.restore(handle)?;
                report.woken.push(self.record(handle).id.clone());
                admission = admit(self)?;
            }
            let Some(reason) = admission.skip else {
                let handle = self.create(finding)?;
                report.created.push(self.shown(handle));
                continue;
            };
            known
                .filter(|_| !repeated)
                .map(|handle| self.note_seen(handle, finding))
                .transpose()?;
            let id = known.map(|handle| self.record(handle).id.clone());
            report.skipped.push(Skip { cooldown_key: finding.key.clone(), reason, id });
        }
        // After a failure, a missing finding may only be one that was not looked for.
        if report.failed_sources.is_empty() {
            report.lapsed = self.lapse(&seen)?;
        }
        Ok(report)
    }

    /// What fires now, the most urgent first, with housekeeping in groups. With a `kind`, others may be missing.
    pub fn findings(&self, kind: Option<&str>) -> Result<(Vec<ScanFinding>, Vec<Failure>)> {
        let (fired, failures) = sources::findings(self.brain, &self.policy, &self.params, kind);
        let records = self.newest_by_key();
        let mut findings = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Fired { finding, group } in fired {
            // The TypeScript o2b makes a trigger for each member of a group. A finding that such
            // a trigger covers stays out of the group.
            let known = records.get(&finding.key).copied();
            let is_answered = group.is_some()
                && known.is_some()
                && !self.admit(&finding, known, false, 0)?.is_new();
            match group {
                Some(group) if !is_answered => {
                    groups.entry(group.key.clone()).or_default().push((group, finding))
                }
                _ => findings.push(self.adopting_key(finding)),
            }
        }
        findings.extend(groups.into_values().map(|members| grouped(&members)));
        findings.iter_mut().for_each(|finding| finding.artifacts.truncate(MAX_ARTIFACTS));
        findings.sort_by_key(|finding| finding.urgency);
        Ok((findings, failures))
    }

    /// The findings that have an open trigger, or would get one in a scan.
    pub fn unanswered(&self) -> Result<Vec<ScanFinding>> {
        let records = self.newest_by_key();
        let mut unanswered = Vec::new();
        for finding in self.findings(None)?.0 {
            let known = records.get(&finding.key).copied();
            if known.is_some_and(|handle| self.is_open(handle))
                || self.admit(&finding, known, false, 0)?.is_new()
            {
                unanswered.push(finding);
            }
        }
        Ok(unanswered)
    }

    /// Closes our open triggers whose key is not among those `found`, and returns their ids.
    fn lapse(&mut self, found: &HashSet<&String>) -> Result<Vec<String>> {
        let mut lapsed = Vec::new();
        for handle in self.handles() {
            let record = self.record(handle);
            // A global finding may rest on records that an agent does not see.
            let is_in_view =
                self.brain.context.actor == Actor::Operator || !record.audience.is_global();
            if is_in_view
                && record.finding_fingerprint.is_some()
                && !found.contains(&record.cooldown_key)
                && let Ok(change) = self.decide_move(handle, Verb::Lapse)?
            {
                self.make_move(handle, &change, None)?;
                lapsed.push(self.record(handle).id.clone());
            }
        }
        Ok(lapsed)
    }

    /// The newest trigger of each finding. A suppression is for good, so it outranks a trigger that
    /// another device has made since.
    fn newest_by_key(&self) -> HashMap<String, Handle> {
        let mut newest = HashMap::new();
        let suppressed = self.handles().filter(|&handle| self.status(handle) == Status::Suppressed);
        for handle in suppressed.chain(self.handles()) {
            newest.entry(self.record(handle).cooldown_key.clone()).or_insert(handle);
        }
        newest
    }

    /// Gives a finding about a set the key of the trigger that covers all its members. A burst's
    /// key names its first and last rule, yet it is the same burst when one of them retires.
    fn adopting_key(&self, finding: ScanFinding) -> ScanFinding {
        if !finding.is_set {
            return finding;
        }
        let mut records = self
            .handles()
            .map(|handle| self.record(handle))
            .filter(|record| record.kind == finding.kind);
        let holder = records.find(|record| {
            finding.artifacts.iter().all(|artifact| record.source_artifacts.contains(artifact))
        });
        ScanFinding {
            key: holder.map_or(finding.key.clone(), |holder| holder.cooldown_key.clone()),
            ..finding
        }
    }

    /// Asks the policy whether `finding` becomes a trigger. `known` is the one that it has already.
    fn admit(
        &self,
        finding: &ScanFinding,
        known: Option<Handle>,
        repeated: bool,
        made_of_kind: usize,
    ) -> Result<Admission> {
        let record = known.map(|handle| self.record(handle));
        let facts = FindingFacts {
            kind: finding.kind.clone(),
            new_artifacts: record.map_or(0, |record| record.new_artifacts(finding)),
            new_fingerprint: record
                .and_then(Trigger::fingerprint)
                .is_some_and(|taken| taken != finding.fingerprint()),
            repeated,
            made_of_kind,
        };
        let facts = Admit { finding: facts, trigger: known.map(|handle| self.facts(handle)) };
        Ok(self.policy.decide(&finding.key, facts)?.outcome)
    }
}

/// One finding for a whole group. The members are its artifacts, so a new member counts as a
/// change, and one that goes does not.
fn grouped(members: &[(Group, ScanFinding)]) -> ScanFinding {
    let (Group { key, why, .. }, first) = &members[0];
    let names = members.iter().take(MAX_NAMED).map(|(group, _)| &group.member).join(", ");
    let more = members.len().saturating_sub(MAX_NAMED);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let artifacts = members.iter().map(|(group, _)| group.artifact.clone());
    ScanFinding {
        key: key.clone(),
        reason: format!("{names}{more}: {why}"),
        artifacts: artifacts.sorted().dedup().collect(),
        grounds: Vec::new(),
        ..first.clone()
    }
}

/// Asks every question of a scan, and tries each verb on each trigger, for `policy explain` and
/// `policy diff`. Nothing is written.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let mut queue = Queue::with_policy(brain, policy)?;
    for handle in queue.handles() {
        for &verb in Verb::VARIANTS {
            drop(queue.decide_move(handle, verb)?);
        }
    }
    queue.scan(Opinions::default())?;
    Ok(queue.policy.take_asked())
}
