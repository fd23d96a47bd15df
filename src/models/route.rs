//! Where requests go, and with which key: a [`Route`] is a preset with this machine's settings on
//! top.
//!
//! The endpoint and the key's variable are read here and are not params, so that a secret which was
//! pasted into one is never shown by a diagnostic.

use std::net::IpAddr;
use std::str::FromStr;

use serde::Serialize;
use ureq::http::Uri;

use super::policy::{Adapter, Params, Preset, Profile};
use crate::env::Context;
use crate::error::Result;
use crate::policy::Policy;
use crate::text::{self, sha256, words};

/// An API key. It has no `Debug`, `Display` or `Serialize`, so that it cannot be printed by
/// accident.
pub struct Key(pub(super) String);

/// One model at one endpoint, with its limits and prices.
#[derive(Serialize)]
pub struct Route {
    pub provider: String,
    pub adapter: Adapter,
    pub base_url: String,
    pub model: String,
    pub env_key: Option<String>,
    #[serde(skip)]
    pub(super) key: Option<Key>,
    /// Whether to go past any proxy, as for loopback and plain http.
    #[serde(skip)]
    pub(super) is_direct: bool,
    /// Whether the environment names a proxy, which a call must then not go round.
    #[serde(skip)]
    pub(super) has_proxy: bool,
    pub calibrated: bool,
    pub threshold_profile: Option<String>,
    pub max_state_tokens: usize,
    pub input_price_usd_per_mtok: Option<f64>,
    pub output_price_usd_per_mtok: Option<f64>,
    pub licence_note: Option<String>,
}

impl Route {
    /// The route of the preset `provider`, or a message that names the setting to mend.
    pub(super) fn new(context: &Context, policy: &Policy, provider: &str) -> Result<Self, String> {
        let preset: Preset = policy.row(provider).ok_or_else(|| {
            let known = policy.rows::<Preset>();
            format!(
                "decision_model_provider names no preset; {}",
                words::suggest(provider, known.iter().map(|(id, _)| id.as_str()))
            )
        })?;
        let named =
            |suffix, preset: Option<String>| setting(context, suffix).map(str::to_owned).or(preset);
        let required = |suffix, preset| {
            named(suffix, preset).ok_or(format!("{provider} needs decision_model_{suffix}"))
        };
        let base_url = required("base_url", preset.base_url)?.trim_end_matches('/').to_owned();
        let (host, is_secure) = endpoint(context, &base_url)?;
        let model = required("id", preset.model)?;
        let ending = model.rsplit(['-', '/', ':', '@', '_']).next().unwrap_or_default();
        if policy.params::<Params>().floating_versions.iter().any(|word| words::same(word, ending))
            || [".", ".."].contains(&&*model)
        {
            return Err(
                "decision_model_id must name one version, since thresholds are fitted to it"
                    .to_owned(),
            );
        }
        let by_host = preset.env_key_for.into_iter().find(|(ending, _)| host.ends_with(ending));
        let env_key = named("env_key", preset.env_key.or(by_host.map(|(_, name)| name)));
        if env_key.is_none() && !is_loopback(&host) {
            return Err(format!("{provider} needs decision_model_env_key, except on loopback"));
        }
        let threshold_profile = preset.profile.or(named("threshold_profile", None));
        if threshold_profile.as_ref().is_some_and(|id| policy.row::<Profile>(id).is_none()) {
            return Err(
                "the threshold profile is not a row of the decision-models policy".to_owned()
            );
        }
        let ceiling = preset.state_token_ceiling.unwrap_or(preset.max_state_tokens);
        Ok(Self {
            provider: provider.to_owned(),
            adapter: preset.adapter,
            key: env_key.as_ref().map(|name| key(context, name)).transpose()?.flatten(),
            is_direct: is_loopback(&host) || !is_secure,
            has_proxy: ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy"]
                .iter()
                .any(|name| context.is_switched_on(name)),
            calibrated: preset.calibrated,
            max_state_tokens: amount::<u32>(context, "max_state_tokens")?
                .map_or(preset.max_state_tokens, |tokens| ceiling.min(tokens as usize)),
            input_price_usd_per_mtok: amount(context, "input_price_usd_per_mtok")?
                .or(preset.input_price_usd_per_mtok),
            output_price_usd_per_mtok: amount(context, "output_price_usd_per_mtok")?
                .or(preset.output_price_usd_per_mtok),
            licence_note: preset.licence_note,
            base_url,
            model,
            env_key,
            threshold_profile,
        })
    }

    /// A hash that tells this route from any other, whatever name the model gives itself in a
    /// reply.
    pub fn id(&self) -> String {
        sha256(format!("{} {} {}", self.adapter, self.base_url, self.model))[..16].to_owned()
    }

    /// The cost in dollars, if it is known. A chat route bills its output too, so it needs both
    /// prices.
    pub(super) fn price(&self, input_tokens: f64, output_tokens: f64) -> Option<f64> {
        let output_price =
            if self.adapter.is_chat() { self.output_price_usd_per_mtok? } else { 0.0 };
        Some((input_tokens * self.input_price_usd_per_mtok? + output_tokens * output_price) / 1e6)
    }
}

fn setting<'c>(context: &'c Context, suffix: &str) -> Option<&'c str> {
    context.mirrored(&format!("decision_model_{suffix}")).map(str::trim)
}

fn amount<T: FromStr + PartialOrd + Default + Into<f64> + Copy>(
    context: &Context,
    suffix: &str,
) -> Result<Option<T>, String> {
    let parse = |text: &str| {
        text.parse()
            .ok()
            .filter(|amount: &T| *amount >= T::default() && (*amount).into().is_finite())
    };
    setting(context, suffix)
        .map(|text| parse(text).ok_or(format!("decision_model_{suffix} is not a number from 0 up")))
        .transpose()
}

/// Checks `base_url`. Returns its host, and whether it is reached by https.
fn endpoint(context: &Context, base_url: &str) -> Result<(String, bool), String> {
    let uri = base_url.parse::<Uri>().ok().filter(|_| !base_url.contains(['@', '?', '#']));
    let parts = uri
        .as_ref()
        .and_then(|uri| uri.scheme_str().zip(uri.host()))
        .filter(|(scheme, _)| ["http", "https"].contains(scheme));
    let (scheme, host) = parts.ok_or(
        "decision_model_base_url must be an http or https address, with no user, password or query",
    )?;
    if scheme == "http"
        && !is_loopback(host)
        && setting(context, "allow_insecure_http").and_then(words::flag) != Some(true)
    {
        return Err("decision_model_base_url must be https, except on loopback or with decision_model_allow_insecure_http".to_owned());
    }
    Ok((host.to_lowercase(), scheme == "https"))
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// The key in the variable `name`, if that is set. A `name` that looks like a key itself is
/// refused.
fn key(context: &Context, name: &str) -> Result<Option<Key>, String> {
    let is_name = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        && !name.starts_with(|c: char| c.is_ascii_digit());
    if !is_name || text::redact(name) != name {
        return Err(
            "decision_model_env_key takes the name of a variable, in capitals, and not the key"
                .to_owned(),
        );
    }
    match context.env(name).map(str::trim).filter(|key| !key.is_empty()) {
        Some(key) if key.starts_with("$secret:") || !key.chars().all(|c| c.is_ascii_graphic()) => {
            Err(format!("{name} must hold the key itself, with no space in it"))
        }
        key => Ok(key.map(|key| Key(key.to_owned()))),
    }
}
