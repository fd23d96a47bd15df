//! Recording that the user corrected or approved something, and telling what came of it.
//!
//! [`feedback`] turns a [`Request`] into a signal, a `Draft` weighs it, and both land in one
//! commit. The [`Response`] names similar rules, so that the caller can repeat the call with its
//! judgment of them. `wording` has its sentences, and `forecast` those for a signal that has to wait.

mod forecast;
mod wording;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::news::Happening;
use super::nominations;
use super::similar::Similar;
use crate::brain::check::Check;
use crate::brain::input::{self, Field};
use crate::brain::marker::Marker;
use crate::brain::operation::Tool;
use crate::brain::rule::{RetiredReason, Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::signal::{NewSignal, Sign, Signal, Verb};
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain};
use crate::change::Plan;
use crate::env::UNNAMED_AGENT;
use crate::env::activity::{self, Deed};
use crate::env::time::{Timestamp, When};
use crate::error::{Code, Error, Result};
use crate::text::sha256;
use forecast::Forecast;
pub use wording::place;
use wording::{check_notice, question, stale_notice};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A few words, such as small-commits.
    pub topic: String,
    /// Negative for a complaint.
    pub signal: Sign,
    /// What to do, as one instruction.
    pub principle: String,
    /// The id of a rule with the same point.
    pub same_as: Option<String>,
    /// The id of a rule that this reverses.
    pub replaces: Option<String>,
    /// True if it holds in any project.
    #[serde(default)]
    pub everywhere: bool,
    /// The kind of work, such as testing.
    pub scope: Option<String>,
    /// Such as "git push --force" or "npm".
    #[serde(default)]
    pub forbid_command: Vec<String>,
    /// Files not to write, as in .gitignore.
    #[serde(default)]
    pub forbid_path: Vec<String>,
    /// Regexes for text not to add.
    #[serde(default)]
    pub forbid_text: Vec<String>,
    /// Globs, if only about some files.
    #[serde(default)]
    pub applies_to: Vec<String>,
    /// Where it came from.
    #[serde(default)]
    pub source: Vec<String>,
    /// The name to record.
    pub agent: Option<String>,
    /// The user's own words.
    pub raw: Option<String>,
    /// Only if the user said to remember it.
    #[serde(default)]
    pub force_confirmed: bool,
    /// ISO 8601, if not now.
    pub event_time: Option<When>,
    /// A repeat records nothing.
    pub idempotency_key: Option<String>,
    /// Stands for the topic in the signal's id.
    #[serde(skip)]
    pub slug: Option<String>,
}

impl Request {
    /// The signal as it may be stored, without what only a live call may ask for.
    pub fn signal(&self, brain: &Brain<'_>) -> Result<NewSignal> {
        Ok(NewSignal {
            topic: input::topic(&self.topic)?,
            principle: input::principle(&self.principle)?,
            created_at: event_time(self.event_time.map(When::start), brain.now)?,
            sign: self.signal,
            agent: Field::AGENT
                .optional(self.agent.as_deref())?
                .unwrap_or_else(|| brain.agent.clone()),
            scope: Field::SCOPE
                .optional(self.scope.as_deref().or(brain.settings()?.default_scope()))?,
            audience: brain.here(),
            source: input::sources(&self.source)?,
            raw: Field::RAW.optional(self.raw.as_deref())?,
            found_in: None,
            same_as: None,
            replaces: None,
            everywhere: self.everywhere,
            verb: None,
            check: self.check().accepted()?,
        })
    }

    fn check(&self) -> Check {
        Check {
            forbid_command: self.forbid_command.clone(),
            forbid_path: self.forbid_path.clone(),
            forbid_text: self.forbid_text.clone(),
            applies_to: self.applies_to.clone(),
            mode: None,
        }
    }
}

impl From<&Marker> for Request {
    fn from(marker: &Marker) -> Self {
        let Marker { sign, topic, principle, scope, agent, note, source, .. } = marker.clone();
        Self { topic, signal: sign, principle, scope, source, agent, raw: note, ..Self::default() }
    }
}

/// What came of one signal.
#[derive(Debug, Serialize)]
pub struct Response {
    pub signal_id: String,
    pub signal_path: String,
    /// The topic of the rule that the signal repeats, or else the signal's own.
    pub topic: Topic,
    #[serde(rename = "project")]
    pub audience: Audience,
    /// Whether the idempotency key had been used before.
    pub deduplicated: bool,
    /// The rule that it made, or repeats.
    #[serde(flatten)]
    pub rule: Option<RuleOutcome>,
    /// More signals like this one until they make a rule; null if no number would.
    pub signals_needed: Option<usize>,
    pub similar_topics: Vec<Similar>,
    /// The policy rule that decided.
    pub decided_by: Option<String>,
    /// What came of it in words, with the next step.
    pub next: String,
    /// `next` without the question about similar rules.
    #[serde(skip)]
    pub announcement: String,
}

/// The rule that a signal made or repeats.
#[derive(Debug, Serialize)]
pub struct RuleOutcome {
    pub preference_id: String,
    pub preference_path: String,
    pub status: Status,
    /// The rule that it now stands in place of.
    pub replaced: Option<String>,
}

/// The MCP tool `brain_feedback`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_feedback",
        feedback,
        "Record that the user corrected you or stated how they want things done. Call it in the same turn, \
         once for each point. \
         If it bans a command, files or text outright, give forbid_*, and such calls are stopped.",
    )
}

/// Records a signal and weighs it at once. A call that repeats an idempotency key writes nothing.
pub fn feedback(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let response = record(brain, request)?;
    let context = brain.context;
    if let Some(host) =
        Some(context.host_name()).filter(|name| *name != UNNAMED_AGENT).or(request.agent.as_deref())
    {
        activity::note(context, &brain.vault, host, Deed::Feedback);
    }
    Ok(response)
}

fn record(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let brain = brain.lock()?.as_agent(request.agent.as_deref())?;
    let mut draft = Draft::with_few_records(brain)?;
    let new = NewSignal {
        same_as: draft.named_rule(request.same_as.as_deref())?,
        replaces: draft.named_rule(request.replaces.as_deref())?,
        verb: request.force_confirmed.then_some(Verb::Feedback),
        audience: brain.home()?,
        ..request.signal(brain)?
    };
    if new.same_as.is_some() && new.same_as == new.replaces {
        return Err(Error::invalid("feedback cannot both repeat and replace one rule"));
    }
    let slug = request.slug.as_deref().map_or(Ok(new.topic.clone()), input::topic)?;

    // The key is part of the id, so that finding it again takes no reading of files. A call that
    // adds a judgment or a check is another call.
    let key = request.idempotency_key.as_ref().filter(|key| !key.trim().is_empty()).map(|key| {
        let options = Some(new.check.as_options()).filter(|options| !options.is_empty());
        let judgment: String = new
            .same_as
            .iter()
            .chain(&new.replaces)
            .chain(&options)
            .map(|id| format!(" {id}"))
            .collect();
        format!(
            "-k{}",
            &sha256(format!("{:?} {} {key}{judgment}", new.audience.key(), new.topic))[..12]
        )
    });
    let earlier = key.as_ref().map(|key| draft.inbox.signal_ending_in(key)).transpose()?.flatten();
    if let Some((signal_id, signal_path)) = earlier {
        let next = "This feedback was recorded before.".to_owned();
        return Ok(Response {
            signal_id,
            signal_path,
            topic: new.topic,
            audience: new.audience,
            deduplicated: true,
            rule: None,
            signals_needed: None,
            similar_topics: Vec::new(),
            decided_by: None,
            announcement: next.clone(),
            next,
        });
    }
    let slug = format!("{}{}", brain.device.tag(slug.as_str(), '-'), key.unwrap_or_default());
    let response = draft.hear(&new, &slug)?;
    if request.force_confirmed {
        draft.commit()?;
    } else {
        draft.commit_records(Plan::default())?;
    }
    // The feedback is recorded whatever becomes of this.
    let _ = nominations::settle_by_feedback(
        brain,
        &format!("{} {}", new.principle, new.raw.unwrap_or_default()),
    );
    Ok(response)
}

impl Draft<'_> {
    /// The id of the rule that an argument names. Of another project's rules, feedback may only
    /// name one that it could have been told of.
    pub fn named_rule(&self, name: Option<&str>) -> Result<Option<String>> {
        let Some(name) = name.map(str::trim).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let audience = &self.brain.here();
        let offered = self
            .rules
            .surviving_headline(name)
            .filter(|rule| rule.audience.is_foreign_to(audience) && rule.reaches(audience));
        if let Some(rule) = offered {
            return Ok(Some(rule.id.clone()));
        }
        let seen = self.seen();
        let rule = self.brain.find(&seen, name)?;
        let survivor = self.rules.survivor(&rule.id).unwrap_or(rule);
        self.refuse_foreign(survivor, &rule.id)?;
        Ok(Some(rule.id.clone()))
    }

    /// Fails if `rule` is another project's. The error calls it `name`, as the caller does, which
    /// need not be its present id.
    pub fn refuse_foreign(&self, rule: &Rule, name: &str) -> Result<()> {
        if !rule.home.is_foreign_to(&self.brain.here()) {
            return Ok(());
        }
        let error = Error::new(
            Code::NotFound,
            format!("{name} is another project's, and does not hold here"),
        );
        Err(error.help("run the command in that project"))
    }

    /// Records a signal under an id that starts with `slug`, weighs it, and says what came of it.
    pub fn hear(&mut self, new: &NewSignal, slug: &str) -> Result<Response> {
        let signal = self.record_signal(new, slug)?;
        self.learn_from(&signal)?;

        let filed = self.filed.get(&signal.id);
        let seen = &self.seen();
        let rule = filed.and_then(|filed| seen.survivor(filed.rule.as_deref()?));
        let forecast = match (filed, rule) {
            (Some(filed), Some(rule)) => Forecast {
                signals_needed: Some(0),
                ..Forecast::settled(
                    self.announce(seen, filed, rule, &signal),
                    Some(filed.reason.clone()),
                )
            },
            _ if !self.brain.sight().admits(&signal.audience) => {
                Forecast::settled("Recorded.", None)
            }
            (Some(filed), None) => {
                let reason = self.declined.get(&signal.id).unwrap_or(&filed.reason);
                Forecast::settled(format!("No rule was made. {}", reason.why), Some(reason.clone()))
            }
            (None, _) => self.learning.policy.unrecorded(|| self.forecast(&signal))?,
        };
        let declined = self.declined.get(&signal.id).filter(|_| filed.is_none());
        let lines = [
            declined.map(|reason| format!("No rule was made. {}", reason.why)),
            Some(forecast.words),
            self.fold_notice(seen, filed),
            rule.and_then(|rule| stale_notice(seen, rule, &signal)),
            rule.and_then(|rule| check_notice(rule, &signal)),
            input::masking_notice(&new.principle),
        ];
        let announcement = lines.into_iter().flatten().join("\n");

        let named = new.replaces.as_deref().and_then(|id| seen.survivor(id));
        let known: Vec<_> = rule.iter().chain(&named).map(|rule| rule.id.as_str()).collect();
        // Whoever has judged it the same as one rule has nothing more to do.
        let is_judged = new.same_as.is_some() && rule.is_some() || signal.audience.is_private();
        let similar_topics = if is_judged { Vec::new() } else { self.similar_to(&signal, &known) };
        let question = (new.same_as.is_none() && !similar_topics.is_empty())
            .then(|| question(self.brain.context, &signal, &similar_topics));
        Ok(Response {
            signal_path: self.inbox.path_of(&signal.id),
            topic: rule.map_or(&new.topic, |rule| &rule.topic).clone(),
            audience: new.audience.clone(),
            deduplicated: false,
            rule: rule.map(|rule| RuleOutcome {
                preference_id: rule.id.clone(),
                preference_path: self.rules.path_of(rule),
                status: rule.status,
                replaced: self.replaced_for(seen, rule, &signal).map(Rule::live_id),
            }),
            signals_needed: forecast.signals_needed,
            decided_by: forecast.reason.map(|reason| reason.to_string()),
            next: question
                .map_or(announcement.clone(), |question| format!("{announcement}\n{question}")),
            similar_topics,
            announcement,
            signal_id: signal.id,
        })
    }

    /// The rules among `seen` that have just been retired for `reason`.
    pub fn just_retired<'r>(
        &self,
        seen: &'r Rulebook,
        reason: RetiredReason,
    ) -> impl Iterator<Item = &'r Rule> {
        let retired = self.news.iter().filter(move |news| {
            news.happening == Happening::Retired && news.note() == reason.to_string()
        });
        retired.filter_map(|news| seen.get(&news.subject))
    }

    /// The rule that `signal` has put `rule` in place of.
    fn replaced_for<'r>(
        &self,
        seen: &'r Rulebook,
        rule: &Rule,
        signal: &Signal,
    ) -> Option<&'r Rule> {
        let mut named = signal.replaces.iter().filter_map(|name| seen.survivor(name));
        named
            .find(|old| self.stands_in_for(rule, old))
            .or_else(|| self.just_retired(seen, RetiredReason::Rebutted).next())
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
