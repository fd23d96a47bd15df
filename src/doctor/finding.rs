//! A symptom that the `doctor` policy has weighed.

use serde::Serialize;

use super::symptom::Symptom;
use crate::context::Context;
use crate::context::policies::Overrides;
use crate::doctor_policy::{Ailment, FindingFacts, SPEC, Severity, Weigh};
use crate::error::Result;
use crate::policy::Policy;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub code: Ailment,
    pub path: Option<String>,
    /// What is wrong, and where.
    pub message: String,
    /// What to do about it, where the command does not say it all.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub help: String,
    pub command: String,
}

/// The doctor must work whatever is broken, so an override that does not load is left out. It is
/// among the symptoms.
pub(super) fn load_policy(context: &Context) -> Result<Policy> {
    let policy = context.policy(None, &SPEC).or_else(|_| Overrides::default().load(&SPEC))?;
    Ok(policy.skipping_failures())
}

/// The symptoms that are worth reporting.
pub fn weigh(context: &Context, symptoms: Vec<Symptom>) -> Result<Vec<Finding>> {
    weigh_by(&load_policy(context)?, symptoms)
}

pub(super) fn weigh_by(policy: &Policy, symptoms: Vec<Symptom>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for Symptom { facts, help, command } in symptoms {
        let subject = facts.path.clone().unwrap_or(facts.code.to_string());
        let weight = policy.decide(&subject, Weigh { finding: facts.clone() })?.outcome;
        let FindingFacts { code, path, message, .. } = facts;
        findings.extend(weight.severity.map(|severity| Finding {
            severity,
            code,
            path,
            message,
            help,
            command,
        }));
    }
    Ok(findings)
}

impl Finding {
    /// A finding may name and quote a file of any project, so of most an agent hears only the kind.
    pub fn for_agent(self) -> Self {
        let kind = match self.code {
            Ailment::Unreadable => "A memory file cannot be read",
            Ailment::InvalidPolicy => "A policy file has a problem",
            Ailment::ConflictCopy => "Sync has left a conflict copy",
            Ailment::NeedsOperator | Ailment::LessonsBlock => "A rule waits for the user's word",
            Ailment::Upkeep => "The background upkeep has failed",
            Ailment::HostDrift => "A host's files are not as o2b would write them",
            Ailment::Config | Ailment::DecisionModel => "A setting cannot be used",
            Ailment::LogChain
            | Ailment::Index
            | Ailment::BrokenLink
            | Ailment::UsageBlock
            | Ailment::RemovedToolReference => return self,
        };
        Self {
            path: None,
            message: kind.to_owned(),
            help: String::new(),
            command: "o2b doctor".to_owned(),
            ..self
        }
    }
}
