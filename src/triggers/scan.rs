//! Holding what fires against the records: what is news, and what has been answered.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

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

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// How many findings there were, a group counting as one.
    pub candidates: usize,
    pub created: Vec<Trigger>,
    pub skipped: Vec<Skip>,
    /// The ids of the snoozed triggers whose grounding has moved.
    pub woken: Vec<String>,
    /// The ids of the open triggers that were not found again, and have expired.
    pub lapsed: Vec<String>,
    pub failed_sources: Vec<Failure>,
    pub unreadable: Vec<Damage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decision_model: Vec<Consulted>,
}

#[derive(Debug, Serialize)]
pub struct Skip {
    pub cooldown_key: String,
    pub reason: String,
    /// The record that stands for it, if there is one.
    pub id: Option<String>,
}

impl Queue<'_> {
    pub fn scan(&mut self, opinions: Opinions) -> Result<Report> {
        let (mut findings, failed_sources) = self.findings()?;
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
            known.filter(|_| !repeated).map(|handle| self.stamp(handle, finding)).transpose()?;
            let id = known.map(|handle| self.record(handle).id.clone());
            report.skipped.push(Skip { cooldown_key: finding.key.clone(), reason, id });
        }
        if report.failed_sources.is_empty() {
            report.lapsed = self.lapse(&seen)?;
        }
        Ok(report)
    }

    /// What fires now, the most urgent first, with housekeeping in groups.
    pub fn findings(&self) -> Result<(Vec<ScanFinding>, Vec<Failure>)> {
        let (fired, failures) = sources::findings(self.brain, &self.policy, &self.params);
        let records = self.newest_by_key();
        let mut findings = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Fired { finding, group } in fired {
            // One that has a record of its own, as the TypeScript o2b makes them, answers to that.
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

    /// The findings that are open, or would become so.
    pub fn unanswered(&self) -> Result<Vec<ScanFinding>> {
        let records = self.newest_by_key();
        let mut unanswered = Vec::new();
        for finding in self.findings()?.0 {
            let known = records.get(&finding.key).copied();
            if known.is_some_and(|handle| self.is_open(handle))
                || self.admit(&finding, known, false, 0)?.is_new()
            {
                unanswered.push(finding);
            }
        }
        Ok(unanswered)
    }

    /// Closes the open records of ours whose finding is no longer `found`.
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
                && let Ok(change) = self.ask(handle, Verb::Lapse)?
            {
                self.make(handle, &change, None)?;
                lapsed.push(self.record(handle).id.clone());
            }
        }
        Ok(lapsed)
    }

    /// A suppression is for good, so it outranks a record that another device has made since.
    fn newest_by_key(&self) -> HashMap<String, Handle> {
        let mut newest = HashMap::new();
        let suppressed = self.handles().filter(|&handle| self.status(handle) == Status::Suppressed);
        for handle in suppressed.chain(self.handles()) {
            newest.entry(self.record(handle).cooldown_key.clone()).or_insert(handle);
        }
        newest
    }

    /// A burst is known by its first and last rule, and is still the same when one of them retires.
    fn adopting_key(&self, finding: ScanFinding) -> ScanFinding {
        let mut records = self
            .handles()
            .map(|handle| self.record(handle))
            .filter(|record| record.kind == finding.kind);
        let holder = records.find(|record| {
            finding.is_set
                && finding
                    .artifacts
                    .iter()
                    .all(|artifact| record.source_artifacts.contains(artifact))
        });
        ScanFinding {
            key: holder.map_or(finding.key.clone(), |holder| holder.cooldown_key.clone()),
            ..finding
        }
    }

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

/// Its members are its artifacts, so a new one moves it and one that goes does not.
fn grouped(members: &[(Group, ScanFinding)]) -> ScanFinding {
    let (Group { key, why, .. }, first) = &members[0];
    let names: Vec<_> =
        members.iter().take(MAX_NAMED).map(|(group, _)| group.member.as_str()).collect();
    let more = members.len() - names.len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let artifacts: BTreeSet<_> = members.iter().map(|(group, _)| group.artifact.clone()).collect();
    ScanFinding {
        key: key.clone(),
        reason: format!("{}{more}: {why}", names.join(", ")),
        artifacts: artifacts.into_iter().collect(),
        grounds: Vec::new(),
        ..first.clone()
    }
}

/// Every question of a scan, and each verb on each record, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let mut queue = Queue::under(brain, policy)?;
    for handle in queue.handles() {
        for &verb in Verb::VARIANTS {
            drop(queue.ask(handle, verb)?);
        }
    }
    queue.scan(Opinions::default())?;
    Ok(queue.policy.take_asked())
}
