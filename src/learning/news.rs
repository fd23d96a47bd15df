//! What happened to a rule, a topic or a signal, and by which policy rule.
//!
//! A `Draft` collects one [`News`] for each thing that it does or holds back. A dream's report and
//! its log events are made from that list, and so is part of the reply to feedback.

use serde::Serialize;

use crate::brain::rule::Rule;
use crate::brain::signal::Signal;
use crate::brain::{Audience, Owned, link};
use crate::policy::Reason;

/// The kinds of news. A dream's report lists them in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Happening {
    Learned,
    MadeGlobal,
    Confirmed,
    /// Said again.
    Restated,
    /// Out of quarantine, or back on trial.
    Restored,
    Rested,
    Quarantined,
    Retired,
    /// A retirement that waits for the operator.
    NeedsOperator,
    /// A rule that waits for the operator to let it replace another.
    Challenging,
    /// A retirement that the policy prevented.
    Kept,
    /// A retirement that was held back, with the file left as it is.
    Withheld,
    ConfidenceFell,
    /// Work that followed the rule has failed, which lowers its confidence.
    Discounted,
    /// Signals that disagree with each other, or with their rule.
    Contradiction,
    /// A topic that a guardrail holds back.
    Held,
    Suppressed,
    Redundant,
    Archived,
    /// A signal that went into a rule, or against one.
    Consumed,
}

impl Happening {
    /// Whether a rule came, went, or changed its status or reach.
    pub fn is_transition(self) -> bool {
        matches!(
            self,
            Self::Learned
                | Self::MadeGlobal
                | Self::Confirmed
                | Self::Restated
                | Self::Restored
                | Self::Rested
                | Self::Quarantined
                | Self::Retired
        )
    }
}

/// One thing that happened to a rule, a topic or a signal.
#[derive(Debug, Clone, Serialize)]
pub struct News {
    #[serde(rename = "event")]
    pub happening: Happening,
    pub subject: String,
    #[serde(rename = "project")]
    pub audience: Audience,
    pub principle: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub reason: Option<Reason>,
}

impl News {
    /// News of `rule`, so far without a note or a reason.
    pub fn about_rule(happening: Happening, rule: &Rule) -> Self {
        Self {
            happening,
            subject: rule.id.clone(),
            audience: rule.audience.clone(),
            principle: rule.principle.clone(),
            note: None,
            reason: None,
        }
    }

    /// News of `signal`, so far without a note or a reason.
    pub fn about_signal(happening: Happening, signal: &Signal) -> Self {
        Self {
            happening,
            subject: signal.id.clone(),
            audience: signal.audience.clone(),
            principle: signal.principle.clone(),
            note: None,
            reason: None,
        }
    }

    /// News of the topic that `signal` is on.
    pub fn about_topic(happening: Happening, signal: &Signal) -> Self {
        Self { subject: signal.topic.to_string(), ..Self::about_signal(happening, signal) }
    }

    /// Adds the policy rule that decided.
    pub fn by(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    /// Adds a detail, such as why a rule retired.
    pub fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }

    /// A link to the subject, with its principle as the title.
    pub fn link(&self) -> String {
        link::titled(&self.subject, &self.principle)
    }

    pub fn note(&self) -> &str {
        self.note.as_deref().unwrap_or_default()
    }
}

impl Owned for News {
    fn audience(&self) -> Audience {
        self.audience.clone()
    }
}
