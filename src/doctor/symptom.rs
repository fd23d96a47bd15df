//! One thing that a check has seen, and what heals it.

use std::path::Path;

use crate::doctor_policy::{Ailment, Condition, FindingFacts};
use crate::error::Error;
use crate::text::line::shell_word;

#[derive(Debug, Clone)]
pub struct Symptom {
    pub facts: FindingFacts,
    pub help: String,
    pub command: String,
}

impl Symptom {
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
