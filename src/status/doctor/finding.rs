//! A observation that the `doctor` policy has weighed.
//!
//! One thing that a check has seen, and what heals it.

use std::path::Path;

use serde::Serialize;

use super::policy::{Ailment, Condition, FindingFacts, SPEC, Severity, Weigh};
use crate::env::Context;
use crate::env::overrides::Overrides;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::text::line::shell_word;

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
/// among the observations.
pub(super) fn load_policy(context: &Context) -> Result<Policy> {
    let policy = context.policy(None, &SPEC).or_else(|_| Overrides::default().load(&SPEC))?;
    Ok(policy.skipping_failures())
}

/// The observations that are worth reporting.
pub fn weigh(context: &Context, observations: Vec<Observation>) -> Result<Vec<Finding>> {
    weigh_by(&load_policy(context)?, observations)
}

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

#[derive(Debug, Clone)]
pub struct Observation {
    pub facts: FindingFacts,
    pub help: String,
    pub command: String,
}

impl Observation {
    pub fn new(code: Ailment, message: impl Into<String>, command: impl Into<String>) -> Self {
        let facts = FindingFacts { code, message: message.into(), ..FindingFacts::default() };
        Self { facts, help: String::new(), command: command.into() }
    }

    /// A check that could not be made. `command` shows more of why.
    pub fn of_error(code: Ailment, error: Error, command: impl Into<String>) -> Self {
        let command = error.file.as_deref().map_or(command.into(), edit);
        Self::new(code, error.message, command)
            .being(Condition::Unusable)
            .help(error.help.unwrap_or_default())
    }

    pub fn being(mut self, condition: Condition) -> Self {
        self.facts.condition = condition;
        self
    }

    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.facts.path = Some(path.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }
}

/// The command for what only a person can mend.
pub fn edit(path: &Path) -> String {
    format!("$EDITOR {}", shell_word(&path.to_string_lossy()))
}
