//! `decision-model check`: whether the model can be asked, how each use runs, and today's spending.
//!
//! [`check`] gathers that into a [`Checked`]. Nothing is sent unless a ping is asked for, and a
//! ping holds no text of the user's.

use serde::Serialize;
use serde_json::{Value, json};

use super::policy::{CostGate, Mode, Params, Preset, SPEC, Spending, Use};
use super::question::Question;
use super::resolved::{Resolved, Status};
use super::thresholds::Store;
use super::{Consulted, Inquiry, Model, records};
use crate::brain::Brain;
use crate::error::Result;
use crate::policy::{Asked, Policy};

/// The route, its limits and its spending. Its JSON never holds the key.
#[derive(Serialize)]
pub struct Checked {
    pub enabled: bool,
    #[serde(flatten)]
    pub resolved: Resolved,
    pub key_set: bool,
    pub egress: Option<String>,
    /// Whether any use would send vault text.
    pub sends_data: bool,
    /// The uses that are set to enforce, and run as shadow.
    pub shadow_only_uses: Vec<Use>,
    pub timeout_ms: u64,
    pub cost_gate_usd: f64,
    pub daily_call_cap: usize,
    pub today_spend_usd: f64,
    pub today_unpriced_calls: usize,
    pub presets: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ping: Option<Ping>,
}

/// A preset that the operator could choose.
#[derive(Debug, Serialize)]
pub struct Choice {
    pub id: String,
    pub threshold_profile: Option<String>,
    pub calibrated: bool,
}

/// How the test call went. `reason` and `detail` say why it failed.
#[derive(Debug, Serialize)]
pub struct Ping {
    pub ok: bool,
    pub latency_ms: u64,
    pub reason: Option<String>,
    pub detail: Option<String>,
}

/// A question that holds nothing of the user's.
struct Greeting;

impl Inquiry for Greeting {
    fn subjects(&self) -> Vec<&str> {
        vec!["ping"]
    }

    fn pose(&self, _: usize) -> (Value, Vec<Question>) {
        (json!({ "text": "Good morning." }), vec![Question::noul("ping", "Is `text` a greeting?")])
    }

    fn score(&self, _: Use, _: usize, answers: &Consulted) -> Option<f64> {
        answers.noul("ping")
    }
}

/// Reports on the route. With `ping`, and if the route is active, also makes one test call.
pub fn check(brain: &Brain<'_>, ping: bool) -> Result<Checked> {
    let policy = brain.context.policy(Some(&brain.context.vault()?), &SPEC)?;
    let params = policy.params::<Params>();
    let mut resolved = Resolved::new(brain, &policy)?;
    resolved.warnings.extend(Store::read(brain.context).err().map(|error| error.to_string()));
    let presets = policy
        .rows::<Preset>()
        .into_iter()
        .map(|(id, preset)| Choice {
            id,
            threshold_profile: preset.profile,
            calibrated: preset.calibrated,
        })
        .collect();
    // The model takes a `Resolved` of its own, and the key in it cannot be cloned.
    let again = Resolved::new(brain, &policy)?;
    let ping = ping.then(|| Model::new(brain, policy, again)).flatten().map(|model| {
        let answer = model.ask(&[], &Greeting, None);
        let ok = answer.noul("ping").is_some();
        let said = answer.servers_words.map(|words| format!("the server says: {words}"));
        let detail =
            answer.detail.into_iter().chain(said).reduce(|ours, said| format!("{ours}; {said}"));
        let reason = (!ok).then_some(answer.outcome);
        Ping { ok, latency_ms: answer.latency_ms, reason, detail }
    });
    let Spending { usd, unpriced_calls } = records::spending(&records::sent_today(brain)?);
    let uses = &resolved.uses;
    Ok(Checked {
        enabled: params.enabled,
        key_set: resolved.route.as_ref().is_some_and(|route| route.key.is_some()),
        egress: resolved.route.as_ref().map(|route| route.adapter.egress_id()),
        sends_data: resolved.status == Status::Active
            && uses.values().any(|setting| setting.mode != Mode::Off),
        shadow_only_uses: uses
            .iter()
            .filter(|(_, setting)| {
                (setting.requested, setting.mode) == (Mode::Enforce, Mode::Shadow)
            })
            .map(|(purpose, _)| *purpose)
            .collect(),
        timeout_ms: params.timeout_ms,
        cost_gate_usd: params.cost_gate_usd,
        daily_call_cap: params.daily_call_cap,
        today_spend_usd: usd,
        today_unpriced_calls: unpriced_calls,
        resolved,
        presets,
        ping,
    })
}

impl Checked {
    /// The route on one line, with the mode of each use that is asked for.
    pub fn summary(&self) -> String {
        let Some(route) = &self.resolved.route else { return self.resolved.status.to_string() };
        let profile = route.threshold_profile.as_deref().unwrap_or("none");
        let calibration = if route.calibrated { "calibrated" } else { "uncalibrated" };
        let modes = self.modes().map(|mode| format!("; {mode}"));
        format!(
            "{}, by {} (profile {profile}, {calibration}){}",
            self.resolved.status,
            route.provider,
            modes.collect::<String>()
        )
    }

    /// One line for each use that the operator has switched on.
    pub fn modes(&self) -> impl Iterator<Item = String> {
        self.resolved
            .uses
            .iter()
            .filter(|(_, setting)| setting.requested != Mode::Off)
            .map(|(purpose, setting)| setting.describe(*purpose))
    }
}

/// Asks `policy` about each use and the next call, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    if let Some(route) = Resolved::new(brain, &policy)?.route {
        policy.decide(
            "next call",
            CostGate {
                today: records::spending(&records::sent_today(brain)?),
                estimate_usd: route.price(0.0, 0.0),
            },
        )?;
    }
    Ok(policy.take_asked())
}
