//! One thing that is wrong, and what heals it.

use std::path::Path;

use serde::Serialize;

use crate::error::Error;
use crate::text::line::shell_word;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ailment {
    Config,
    InvalidPolicy,
    Unreadable,
    ConflictCopy,
    NeedsOperator,
    LogChain,
    Index,
    Upkeep,
    DecisionModel,
    HostDrift,
    BrokenLink,
    UsageBlock,
    LessonsBlock,
    RemovedToolReference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Something is not being read or obeyed.
    Error,
    Warning,
}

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
    pub fn new(
        severity: Severity,
        code: Ailment,
        message: impl Into<String>,
        command: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            code,
            path: None,
            message: message.into(),
            help: String::new(),
            command: command.into(),
        }
    }

    /// A check that could not be made. `command` shows more of why.
    pub fn of_error(code: Ailment, error: Error, command: impl Into<String>) -> Self {
        let command = error.file.as_deref().map_or(command.into(), edit);
        Self::new(Severity::Error, code, error.message, command)
            .help(error.help.unwrap_or_default())
    }

    pub fn at(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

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
        Self::new(self.severity, self.code, kind, "o2b doctor")
    }
}

/// The command for what only a person can mend.
pub fn edit(path: &Path) -> String {
    format!("$EDITOR {}", shell_word(&path.to_string_lossy()))
}
