//! Recording that the user corrected or approved something.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Brain;
use super::draft::Draft;
pub use super::forecast::{Forecast, SimilarTopic};
use super::input::{self, Field};
use super::learning::Verb;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::text::sha256;
use crate::time::Timestamp;
use crate::vault::Topic;
use crate::vault::marker::Marker;
use crate::vault::preference::Status;
use crate::vault::signal::{NewSignal, Sign};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A few words that name the subject, such as small-commits. Signals meet by topic, so reuse one.
    pub topic: String,
    /// Keep one sign for feedback that agrees. Use the other to oppose the topic's present rule.
    pub signal: Sign,
    /// The rule as one instruction, such as "Keep each commit to one change".
    pub principle: String,
    /// The kind of work that it concerns, such as testing.
    pub scope: Option<String>,
    /// Notes or files that it came from.
    #[serde(default)]
    pub source: Vec<String>,
    /// The name to record.
    pub agent: Option<String>,
    /// The user's own words.
    pub raw: Option<String>,
    /// Only if the user said to remember this: puts the rule on trial now, in this project.
    #[serde(default)]
    pub force_confirmed: bool,
    /// When it was said, in ISO 8601, if not just now.
    pub event_time: Option<Timestamp>,
    /// A repeated call with the same key and topic records nothing new.
    pub idempotency_key: Option<String>,
    /// Stands for the topic in the signal's id.
    #[serde(skip)]
    pub slug: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub signal_id: String,
    pub signal_path: String,
    pub topic: Topic,
    pub project: Option<String>,
    /// Whether the idempotency key had been used before.
    pub deduplicated: bool,
    /// The rule that `force_confirmed` made.
    #[serde(flatten)]
    pub rule: Option<ForcedRule>,
    #[serde(flatten)]
    pub forecast: Forecast,
}

#[derive(Debug, Serialize)]
pub struct ForcedRule {
    pub preference_id: String,
    pub preference_path: String,
    pub status: Status,
}

pub fn feedback(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::write(context)?.as_agent(request.agent.as_deref())?;
    let new = request.signal(&brain)?;
    let slug = request.slug.as_deref().map_or(Ok(new.topic.clone()), input::topic)?;
    let mut draft = Draft::of_few_rules(&brain)?;

    // The key is part of the id, so that finding it again takes no reading of files.
    let key = request.idempotency_key.as_ref().map(|key| {
        format!("-k{}", &sha256(format!("{:?} {} {key}", new.project, new.topic))[..12])
    });
    let earlier = key.as_ref().map(|key| brain.vault.signal_ending_in(key)).transpose()?.flatten();
    if let Some((signal_id, signal_path)) = earlier {
        let forecast = Forecast::settled("This feedback was recorded before.");
        return Ok(Response {
            signal_id,
            signal_path,
            topic: new.topic,
            project: new.project,
            deduplicated: true,
            rule: None,
            forecast,
        });
    }

    let signal = draft.record_signal(
        &new,
        &format!("{}{}", brain.device.tag(slug.as_str(), '-'), key.unwrap_or_default()),
    )?;
    // On a topic in doubt the signal just waits, and the forecast says why.
    let is_forced = request.force_confirmed
        && draft.rules.doubt_about(&signal.topic, signal.project.as_deref()).is_none();
    let (rule, forecast) =
        match is_forced.then(|| draft.remember(&signal, Verb::Feedback)).transpose()? {
            Some(Ok(remembered)) => {
                (Some(remembered.rule.clone()), Forecast::settled(remembered.announcement()))
            }
            Some(Err(declined)) => (
                None,
                draft.forecast(&signal)?.after(&format!("No rule was made. {}", declined.why)),
            ),
            None => (None, draft.forecast(&signal)?),
        };
    let rule = rule.map(|rule| ForcedRule {
        preference_path: draft.rules.path_of(&rule),
        status: rule.status,
        preference_id: rule.id,
    });
    let forecast = forecast.followed_by(input::masking_notice(&new.principle));
    let signal_path = draft.inbox.path_of(&signal.id);
    draft.commit()?;
    Ok(Response {
        signal_id: signal.id,
        signal_path,
        topic: new.topic,
        project: new.project,
        deduplicated: false,
        rule,
        forecast,
    })
}

impl Request {
    /// The signal as it may be stored.
    pub(super) fn signal(&self, brain: &Brain<'_>) -> Result<NewSignal> {
        Ok(NewSignal {
            topic: input::topic(&self.topic)?,
            principle: input::principle(&self.principle)?,
            created_at: event_time(self.event_time, brain.now)?,
            sign: self.signal,
            agent: Field::AGENT
                .optional(self.agent.as_deref())?
                .unwrap_or_else(|| brain.agent.clone()),
            scope: Field::SCOPE
                .optional(self.scope.as_deref().or(brain.settings.default_scope()))?,
            project: brain.project_id().map(str::to_owned),
            source: input::sources(&self.source)?,
            raw: Field::RAW.optional(self.raw.as_deref())?,
            found_in: None,
        })
    }
}

impl From<&Marker> for Request {
    fn from(marker: &Marker) -> Self {
        let Marker { sign, topic, principle, scope, agent, note, source, .. } = marker.clone();
        Self { topic, signal: sign, principle, scope, source, agent, raw: note, ..Self::default() }
    }
}

/// A signal from the future would count for ever. A day's slack allows for time zones.
fn event_time(given: Option<Timestamp>, now: Timestamp) -> Result<Timestamp> {
    match given {
        Some(at) if at > now.plus_days(1) => {
            Err(Error::invalid(format!("the feedback is dated {at}, which is in the future")))
        }
        _ => Ok(given.unwrap_or(now)),
    }
}
