//! What is wrong with a policy file, in a form that miette, JSON and CI can all show.
//!
//! A [`Problem`] has a stable [`ProblemCode`], a message, a remedy and a span of its [`Source`]. It
//! keeps the source, so that it can be printed with an excerpt wherever it ends up.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use miette::{
    Diagnostic, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Layer, Place, Source};
use crate::text::{Flaw, Position};

/// An excerpt longer than this is left out: it would bury the message.
const MAX_EXCERPT_BYTES: usize = 1000;

/// The stable name of a kind of problem. The doc comments are the published descriptions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(Serialize, strum::Display, strum::EnumIter, strum::EnumMessage)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProblemCode {
    /// The file is not valid TOML or YAML, or is past a limit on size, nesting or aliases.
    Syntax,
    /// A value has the wrong type or range, or a required key is missing.
    Schema,
    /// A key that the format does not have.
    UnknownKey,
    /// `policy` is missing, or names no policy.
    UnknownPolicy,
    /// A param that the policy does not have.
    UnknownParam,
    /// A decision that the policy does not have.
    UnknownDecision,
    /// A row of a table lacks a field, or its fields do not fit together.
    BadRow,
    /// The policy may not be set from this layer.
    WrongLayer,
    /// One layer has two rules with the same id in one decision.
    DuplicateId,
    /// Two files of one layer give a param, or a field of a row, different values. The later name wins.
    DuplicateParam,
    /// `before` names no other rule of the decision.
    DanglingBefore,
    /// `disabled = true` names no rule of an earlier layer.
    DanglingDisabled,
    /// A test expects a rule that its decision does not have.
    UnknownRule,
    /// The expression does not parse, or uses a part of rhai that policies leave out.
    ExpressionSyntax,
    /// The expression is too long or too deeply nested.
    ExpressionLimit,
    /// The expression reads a fact that the decision does not have.
    UnknownField,
    /// The expression calls a function that does not exist.
    UnknownFunction,
    /// The expression is not true or false.
    NotBoolean,
    /// An operator or function is given a value of the wrong type.
    TypeMismatch,
    /// A fact is compared with a string that it can never hold.
    UnknownValue,
    /// A fact that may be absent is used without a check.
    UncheckedOptional,
    /// Two whole numbers are divided, which would drop the remainder.
    IntegerDivision,
    /// A glob or regular expression is not valid.
    BadPattern,
    /// The decision does not end in a rule without `when`.
    NoCatchAll,
    /// The rule stands behind a rule without `when`.
    UnreachableRule,
    /// The rule's condition is never true, or an earlier rule matches whenever it does.
    ShadowedRule,
    /// The rule does not say why it exists.
    MissingWhy,
    /// A key of a settings file looks like a misspelt setting.
    MisspeltSetting,
    /// The file names a built-in rule or param that has moved to a file which is not in force.
    Moved,
    /// A test's facts lead to another rule or outcome than it expects.
    TestFailed,
    /// An expression failed while it ran.
    Evaluation,
}

/// Whether a problem keeps the policy from loading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The policy cannot be used.
    Error,
    Warning,
}

impl ProblemCode {
    /// The same for every problem with this code.
    pub fn severity(self) -> Severity {
        match self {
            Self::DuplicateParam
            | Self::ShadowedRule
            | Self::MissingWhy
            | Self::MisspeltSetting
            | Self::Moved => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// One thing that is wrong in a policy file, with its span in bytes and how to mend it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub code: ProblemCode,
    pub message: String,
    pub help: String,
    pub file: Arc<Source>,
    pub span: Range<usize>,
}

impl Problem {
    /// A problem with the value at `place`.
    pub fn new(
        code: ProblemCode,
        place: &Place,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            code,
            message: message.into(),
            help: help.into(),
            file: Arc::clone(&place.source),
            span: place.value_span(),
        }
    }

    /// The problem of a file that does not parse.
    pub fn unreadable(file: &Arc<Source>, flaw: &Flaw) -> Self {
        let help = if file.text.is_empty() {
            "mend or remove it"
        } else {
            "mend the file here; nothing else in it can be checked until it reads"
        };
        Self {
            code: ProblemCode::Syntax,
            message: flaw.message.clone(),
            help: help.to_owned(),
            file: Arc::clone(file),
            span: flaw.offset..flaw.offset,
        }
    }

    /// Points the problem at another span of its file, such as the key instead of the value.
    pub fn spanning(self, span: Range<usize>) -> Self {
        Self { span, ..self }
    }

    /// The key that sorts problems by layer, file and place.
    pub fn order(&self) -> (Layer, String, usize) {
        (self.file.layer, self.file.name.clone(), self.span.start)
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    pub fn start(&self) -> Position {
        Position::at(&self.file.text, self.span.start)
    }

    pub fn end(&self) -> Position {
        Position::at(&self.file.text, self.span.end)
    }

    /// `file:line:column: message`, for where there is no room for the source.
    pub fn summary(&self) -> String {
        let Position { line, column } = self.start();
        format!("{}:{line}:{column}: {}", self.file.name, self.message)
    }

    fn has_excerpt(&self) -> bool {
        let excerpt = self.file.read_span(&self.span.clone().into(), 1, 1);
        excerpt.is_ok_and(|excerpt| (1..=MAX_EXCERPT_BYTES).contains(&excerpt.data().len()))
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let start = self.start();
        let end = self.end();
        json!({
            "code": self.code,
            "severity": self.code.severity(),
            "file": self.file.name,
            "line": start.line,
            "column": start.column,
            "end_line": end.line,
            "end_column": end.column,
            "message": self.message,
            "help": self.help,
        })
        .serialize(serializer)
    }
}

impl Diagnostic for Problem {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(format!("{}[{}]", self.code.severity(), self.code)))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.code.severity() {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        if self.has_excerpt() {
            return Some(Box::new(&self.help));
        }
        let Position { line, column } = self.start();
        Some(Box::new(format!("at {}:{line}:{column}: {}", self.file.name, self.help)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.has_excerpt().then_some(&*self.file)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(self.span.clone()))))
    }
}

impl SourceCode for Source {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let read = self.text.read_span(span, before, after)?;
        // miette counts columns in bytes; editors count characters.
        let column = Position::at(&self.text, read.span().offset()).column - 1;
        Ok(Box::new(MietteSpanContents::new_named(
            self.name.clone(),
            read.data(),
            *read.span(),
            read.line(),
            column,
            read.line_count(),
        )))
    }
}
