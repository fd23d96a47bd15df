//! From what a check has seen to what the doctor reports.
//!
//! A check makes an [`Observation`]: some facts, and the command that heals them. [`weigh`] puts
//! each to the `doctor` policy, which gives it a severity and so makes it a [`Finding`], or drops
//! it.

use std::path::Path;

use serde::Serialize;

use super::policy::{Ailment, Condition, FindingFacts, SPEC, Severity, Weigh};
use crate::env::Context;
use crate::env::overrides::Overrides;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::text::Slashed;
use crate::text::line::shell_word;

/// One thing that is wrong, how grave it is, and the command that heals it.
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

impl Finding {
    /// The finding as an agent may hear it. A finding may name and quote a file of any project, so
    /// of most only the kind is left.
    pub fn for_agent(self) -> Self {
        let kind = match self.code {
            Ailment::Unreadable => "A memory file cannot be read",
            Ailment::InvalidPolicy => "A policy file has a problem",
            Ailment::ConflictCopy => "Sync has left a conflict copy",
            Ailment::NeedsOperator | Ailment::LessonsBlock => "A rule waits for the user's word",
            Ailment::StoredSecret => "A file holds what should be erased",
            Ailment::EmbeddingModel => {
                "The embedding model cannot be used, so rules and notes are matched by their words alone"
            }
            Ailment::Upkeep => "The background upkeep has failed",
            Ailment::HostDrift => "A host's files are not as o2b would write them",
            Ailment::Config | Ailment::DecisionModel => "A setting cannot be used",
            Ailment::LogChain
            | Ailment::HostSilent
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

/// One thing that a check has seen, before the policy has weighed it.
#[derive(Debug, Clone)]
pub struct Observation {
    pub facts: FindingFacts,
    pub help: String,
    pub command: String,
}

impl Observation {
    /// An observation of something that is amiss, and that `command` heals.
    pub fn new(code: Ailment, message: impl Into<String>, command: impl Into<String>) -> Self {
        let facts = FindingFacts { code, message: message.into(), ..FindingFacts::default() };
        Self { facts, help: String::new(), command: command.into() }
    }

    /// The observation that a check could not be made. Its command edits the file that the error
    /// names, or else is `command`, which shows more of why.
    pub fn from_error(code: Ailment, error: Error, command: impl Into<String>) -> Self {
        let command = error.file.as_deref().map_or(command.into(), edit);
        Self::new(code, error.to_string(), command)
            .being(Condition::Unusable)
            .help(error.help.clone().unwrap_or_default())
    }

    /// Sets the condition, which the policy may weigh it by.
    pub fn being(mut self, condition: Condition) -> Self {
        self.facts.condition = condition;
        self
    }

    /// Names the file that it is about.
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.facts.path = Some(path.into());
        self
    }

    /// Adds what to do, where the command does not say it all.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }
}

/// The findings for those observations that the policy finds worth reporting.
pub fn weigh(context: &Context, observations: Vec<Observation>) -> Result<Vec<Finding>> {
    weigh_by(&load_policy(context)?, observations)
}

/// Like [`weigh`], under a policy that is loaded already.
pub(super) fn weigh_by(policy: &Policy, observations: Vec<Observation>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for Observation { facts, help, command } in observations {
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

/// Loads the `doctor` policy. The doctor must work whatever is broken, and hide nothing then, so if an
/// override does not load, the built-in policy is used. A check reports that override.
pub(super) fn load_policy(context: &Context) -> Result<Policy> {
    let policy = context.policy(None, &SPEC).or_else(|_| Overrides::default().load(&SPEC))?;
    Ok(policy.skipping_failures())
}

/// The command that opens a file in the editor, for what only a person can mend.
pub fn edit(path: &Path) -> String {
    format!("$EDITOR {}", shell_word(&path.slashed()))
}
