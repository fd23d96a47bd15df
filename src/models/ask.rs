//! One call to the model, from a feature's questions to its record.
//!
//! A feature gets a [`Model`] and gives [`Model::ask`] an [`Inquiry`]. The state is redacted and
//! cut to fit, passes the cost gate, and is sent. The valid answers come back as [`Consulted`], and
//! the call is logged whether or not it worked.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::adapter::{Reply, Request};
use super::flight::{Flight, Turn};
use super::policy::Spending;
use super::policy::{CostGate, Mode, Params, SPEC, Use};
use super::question::{Answer, Question};
use super::records::{self, Call, CostSource, OK, Outcome, Scores};
use super::resolved::{Resolved, Status};
use super::route::Route;
use super::transport::{Cleared, Failure};
use crate::brain::Brain;
use crate::policy::Policy;
use crate::text::sha256;
use std::io;

/// What the prompt, and each question with its schema, are taken to add to a state.
const PROMPT_TOKENS: usize = 256;
const QUESTION_TOKENS: usize = 48;

/// A route that is ready to be asked.
pub struct Model<'a> {
    brain: &'a Brain<'a>,
    policy: Policy,
    pub params: Params,
    resolved: Resolved,
}

/// What a feature wants to know of its candidates, the best first.
pub trait Inquiry {
    /// The path or key of each candidate.
    fn subjects(&self) -> Vec<&str>;
    /// The state and the questions for the first `count` candidates.
    fn pose(&self, count: usize) -> (Value, Vec<Question>);
    /// The score that `purpose` acts on, for the candidate at `index`.
    fn score(&self, purpose: Use, index: usize, answers: &Consulted) -> Option<f64>;
}

/// How a call went. It has no answers unless the outcome is `ok`.
#[derive(Debug, Serialize)]
pub struct Consulted {
    /// Each use in its mode, and why if that is not the one requested.
    pub modes: Vec<String>,
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub latency_ms: u64,
    /// What the server said of a refusal. It is neither logged nor given to an agent.
    #[serde(skip)]
    pub servers_words: Option<String>,
    #[serde(skip)]
    answers: HashMap<String, Answer>,
}

impl Consulted {
    /// The answer to the question `id`, if the model gave a valid one.
    pub fn answer(&self, id: &str) -> Option<&Answer> {
        self.answers.get(id)
    }

    /// The probability of yes, if `id` is a yes-or-no question with a valid answer.
    pub fn noul(&self, id: &str) -> Option<f64> {
        match self.answer(id)? {
            Answer::Noul(probability) => Some(*probability),
            Answer::Choice { .. } => None,
        }
    }

    /// The warning to show if the call failed.
    pub fn warning(&self) -> Option<String> {
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        (self.outcome != OK)
            .then(|| format!("the decision model was not used ({}{detail})", self.outcome))
    }
}

impl<'a> Model<'a> {
    /// `None` unless the route is active and one of `purposes` is on. `decision-model check` says why.
    pub fn for_any(brain: &'a Brain<'a>, purposes: &[Use]) -> Option<Self> {
        Self::try_for_any(brain, purposes).ok()?
    }

    /// Like [`Self::for_any`], but fails with a warning if the operator wants one of `purposes` and
    /// the route is invalid or has no key.
    pub fn try_for_any(brain: &'a Brain<'a>, purposes: &[Use]) -> Result<Option<Self>, String> {
        // The built-in policy is off, and most commands need not load it to learn that.
        if !super::is_configured(brain.context) {
            return Ok(None);
        }
        let unusable = |status: Status| {
            format!(
                "the decision model was not used ({status}); `o2b decision-model check` says why"
            )
        };
        let policy = brain
            .context
            .policy(Some(&brain.vault), &SPEC)
            .map_err(|_| unusable(Status::Invalid))?;
        let resolved = Resolved::new(brain, &policy).map_err(|_| unusable(Status::Invalid))?;
        let is_wanted = resolved.route.is_none()
            || purposes.iter().any(|purpose| resolved.uses[purpose].requested != Mode::Off);
        if is_wanted && matches!(resolved.status, Status::Invalid | Status::NoKey) {
            return Err(unusable(resolved.status));
        }
        let model = Self::new(brain, policy, resolved);
        Ok(model.filter(|model| purposes.iter().any(|&purpose| model.mode(purpose) != Mode::Off)))
    }

    pub(super) fn new(brain: &'a Brain<'a>, policy: Policy, resolved: Resolved) -> Option<Self> {
        (resolved.status == Status::Active).then(|| Self {
            brain,
            params: policy.params(),
            policy,
            resolved,
        })
    }

    fn route(&self) -> &Route {
        self.resolved.route.as_ref().expect("an active model has a route")
    }

    /// The mode that the use really runs in, which may be less than was requested.
    pub fn mode(&self, purpose: Use) -> Mode {
        self.resolved.uses[&purpose].mode
    }

    /// The value of the named threshold. `None` unless the use is enforced and has that threshold.
    pub fn enforced(&self, purpose: Use, threshold: &str) -> Option<f64> {
        self.resolved.uses[&purpose]
            .thresholds
            .get(threshold)
            .copied()
            .filter(|_| self.mode(purpose) == Mode::Enforce)
    }

    /// Whether the use is enforced, and `score` is past its main threshold.
    pub fn acts(&self, purpose: Use, score: Option<f64>) -> bool {
        self.enforced(purpose, purpose.threshold())
            .zip(score)
            .is_some_and(|(threshold, score)| purpose.acts(score, threshold))
    }

    /// Records that a note was opened, or a trigger answered. This only helps fitting, so it never
    /// fails.
    pub fn note_outcome(&self, name: &str, mattered: bool) {
        let _ = records::append(self.brain, Outcome { subject: records::subject(name), mattered });
    }

    /// Makes one call for all of `purposes` that are on, and logs it. With none it is a ping.
    /// `limit` can shorten the deadline.
    pub fn ask(
        &self,
        purposes: &[Use],
        inquiry: &dyn Inquiry,
        limit: Option<Duration>,
    ) -> Consulted {
        let route = self.route();
        let started = Instant::now();
        let purposes: Vec<_> =
            purposes.iter().copied().filter(|&purpose| self.mode(purpose) != Mode::Off).collect();
        let mut call = Call {
            purpose: purposes.first().map_or("ping".to_owned(), Use::to_string),
            mode: purposes.first().map_or(Mode::Shadow, |&purpose| self.mode(purpose)),
            provider: route.provider.clone(),
            model: route.model.clone(),
            route: route.id(),
            egress: route.adapter.egress_id(),
            calibrated: route.calibrated,
            ..Call::default()
        };
        let deadline = started
            + Duration::from_millis(self.params.timeout_ms).min(limit.unwrap_or(Duration::MAX));
        // It ends with this function, once the call is logged.
        let mut flight = None;
        let answered = self.exchange(inquiry, deadline, &mut call, &mut flight);
        call.latency_ms = started.elapsed().as_millis() as u64;
        (call.outcome, call.detail) = answered.as_ref().map_or_else(
            |failure| (failure.to_string(), failure.detail(route)),
            |_| (OK.to_owned(), None),
        );

        let modes =
            purposes.iter().map(|purpose| self.resolved.uses[purpose].describe(*purpose)).collect();
        let outcome = call.outcome.clone();
        let detail = call.detail.clone();
        let latency_ms = call.latency_ms;
        let servers_words =
            answered.as_ref().err().and_then(|failure| failure.servers_words(route));
        let consulted = Consulted {
            modes,
            outcome,
            detail,
            latency_ms,
            servers_words,
            answers: answered.unwrap_or_default(),
        };
        call.answered = consulted.answers.len();
        for &purpose in purposes.iter().filter(|_| call.answered > 0) {
            let subjects = inquiry.subjects().into_iter().take(call.candidate_count).enumerate();
            let items = subjects.map(|(index, name)| {
                (records::subject(name), inquiry.score(purpose, index, &consulted))
            });
            call.scores.push(Scores { purpose, mode: self.mode(purpose), items: items.collect() });
        }
        // The gate has seen to it that the file can be written.
        let _ = records::append(self.brain, call);
        consulted
    }

    /// Sends the inquiry and returns the valid answers. Fills in the sizes and the cost of `call`.
    fn exchange(
        &self,
        inquiry: &dyn Inquiry,
        deadline: Instant,
        call: &mut Call,
        flight: &mut Option<Flight>,
    ) -> Result<HashMap<String, Answer>, Failure> {
        let route = self.route();
        // The weakest candidates go until the rest fit.
        let mut sizes =
            (1..=inquiry.subjects().len().min(self.params.candidates)).rev().map(|count| {
                let (state, questions) = inquiry.pose(count);
                let state = Cleared::new(state, route);
                let state_tokens = state.state().to_string().len().div_ceil(2);
                let tokens = state_tokens + PROMPT_TOKENS + questions.len() * QUESTION_TOKENS;
                (count, tokens, state, questions)
            });
        let (count, tokens, state, questions) = sizes
            .find(|(_, tokens, ..)| *tokens <= route.max_state_tokens)
            .ok_or(Failure::Budget)?;
        call.candidate_count = count;
        call.question_count = questions.len();
        *flight = Some(self.pass_gate(tokens, deadline)?);

        call.state_hash = Some(sha256(state.state().to_string()));
        let request = Request {
            route,
            state: &state,
            questions: &questions,
            max_output_tokens: self.params.max_output_tokens,
        };
        let Reply { usage, items } = request.send(deadline);
        // A server that stalled or talked nonsense has done the work, and one that refused has not.
        let has_worked = !matches!(items, Err(Failure::Http { .. } | Failure::Network(_)));
        let at_worst = |tokens: f64| if has_worked { tokens } else { 0.0 };
        let input_tokens = usage.input_tokens.unwrap_or(at_worst(tokens as f64));
        let output_tokens =
            usage.output_tokens.unwrap_or(at_worst(self.params.max_output_tokens.into()));
        (call.cost_usd, call.cost_source) =
            match (usage.cost_usd, route.price(input_tokens, output_tokens)) {
                (Some(cost), _) => (Some(cost), CostSource::Reported),
                (None, Some(cost)) => (Some(cost), CostSource::Estimated),
                (None, None) => (None, CostSource::Unknown),
            };
        [call.input_tokens, call.output_tokens] = [usage.input_tokens, usage.output_tokens]
            .map(|tokens| tokens.map(|tokens| tokens as u64));
        let items = items?;
        let valid = |question: &Question| {
            Some((question.id.clone(), question.validate(items.get(&question.id)?)?))
        };
        let answers: HashMap<_, _> = questions.iter().filter_map(valid).collect();
        if answers.is_empty() {
            Err(Failure::invalid("none of its answers is valid"))
        } else {
            Ok(answers)
        }
    }

    /// Asks the policy whether one more call of `tokens` may be sent today, with those under way
    /// counted at their dearest. A log that cannot be read or written closes the gate, since then
    /// nothing would be counted.
    fn pass_gate(&self, tokens: usize, deadline: Instant) -> Result<Flight, Failure> {
        let closed = |why: &str| Failure::CostGate(why.to_owned());
        let uncounted = || closed("the log of calls cannot be read or written");
        let turn = Turn::take(&self.brain.vault, deadline).map_err(|cause| {
            if cause.kind() == io::ErrorKind::TimedOut { Failure::Timeout } else { uncounted() }
        })?;
        // In this order, so that a call which ends in between is counted twice and not missed.
        let under_way = turn.under_way();
        let calls = records::sent_today(self.brain)
            .ok()
            .filter(|_| records::is_writable(self.brain))
            .ok_or_else(uncounted)?;
        let spent = records::spending(&calls);
        let today = Spending {
            usd: spent.usd + under_way.usd,
            unpriced_calls: spent.unpriced_calls + under_way.unpriced_calls,
        };
        let estimate_usd = self.route().price(tokens as f64, 0.0);
        let decided = self
            .policy
            .decide("next call", CostGate { today, estimate_usd })
            .map_err(|_| closed("the policy failed"))?;
        if !decided.outcome.allow {
            return Err(closed(&decided.rule.why));
        }
        let at_most = self.route().price(tokens as f64, self.params.max_output_tokens.into());
        let dearest = calls.iter().filter_map(|call| call.cost_usd).chain(at_most).reduce(f64::max);
        // A server may report a cost that no price foretells, so the day's first answer is waited for.
        let is_first = calls.iter().all(|call| call.outcome != OK);
        turn.depart(dearest, is_first && self.params.cost_gate_usd > 0.0).map_err(|_| uncounted())
    }
}
