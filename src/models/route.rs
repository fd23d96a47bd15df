//! Where requests go and in which mode each use runs, as this machine's settings have it.
//!
//! The endpoint and the key's variable are read here and are no params, so that a secret which was
//! pasted into one is never shown by a diagnostic.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::str::FromStr;

use serde::Serialize;
use strum::{VariantArray, VariantNames};
use ureq::http::Uri;

use super::policy::{Adapter, EffectiveMode, Mode, Params, Preset, Profile, Tuning, Use};
use super::thresholds::Store;
use crate::brain::Brain;
use crate::context::Context;
use crate::error::Result;
use crate::policy::Policy;
use crate::text::{self, line, sha256, words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    #[default]
    Disabled,
    Invalid,
    NoKey,
    DisabledByVault,
    Active,
}

/// It has no `Debug`, `Display` or `Serialize`, so that it cannot be printed by accident.
pub struct Key(pub(super) String);

#[derive(Serialize)]
pub struct Route {
    pub provider: String,
    pub adapter: Adapter,
    pub base_url: String,
    pub model: String,
    pub env_key: Option<String>,
    #[serde(skip)]
    pub(super) key: Option<Key>,
    #[serde(skip)]
    pub(super) is_direct: bool,
    pub calibrated: bool,
    pub threshold_profile: Option<String>,
    pub max_state_tokens: usize,
    pub input_price_usd_per_mtok: Option<f64>,
    pub output_price_usd_per_mtok: Option<f64>,
    pub licence_note: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Setting {
    pub requested: Mode,
    pub mode: Mode,
    pub why: String,
    pub thresholds: BTreeMap<String, f64>,
}

impl Setting {
    /// The mode, wherever it is shown, with the reason if it is not the one requested.
    pub fn describe(&self, purpose: Use) -> String {
        let Self { requested, mode, why, .. } = self;
        if mode == requested {
            format!("{purpose}: {mode}")
        } else {
            format!("{purpose}: {mode}, not {requested}. {why}")
        }
    }
}

#[derive(Default, Serialize)]
pub struct Resolved {
    pub status: Status,
    #[serde(flatten)]
    pub route: Option<Route>,
    pub uses: BTreeMap<Use, Setting>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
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

impl Route {
    fn new(context: &Context, policy: &Policy, provider: &str) -> Result<Self, String> {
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
        if model.to_lowercase().rsplit(['-', '/', ':', '@', '_']).next() == Some("latest")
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

    /// Tells this route from any other, whatever name the model gives itself in a reply.
    pub fn id(&self) -> String {
        sha256(format!("{} {} {}", self.adapter, self.base_url, self.model))[..16].to_owned()
    }

    /// A chat route bills its output too, so one price alone leaves its cost unknown.
    pub(super) fn price(&self, input_tokens: f64, output_tokens: f64) -> Option<f64> {
        let output_price =
            if self.adapter.is_chat() { self.output_price_usd_per_mtok? } else { 0.0 };
        Some((input_tokens * self.input_price_usd_per_mtok? + output_tokens * output_price) / 1e6)
    }
}

/// The host, and whether it is reached by https.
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

impl Resolved {
    pub fn new(brain: &Brain<'_>, policy: &Policy) -> Result<Self> {
        let (params, mut resolved) = (policy.params::<Params>(), Self::default());
        let is_opted_out = resolved.read_vault(brain);
        if !params.enabled {
            return Ok(resolved);
        }
        let route = match Route::new(brain.context, policy, &params.provider) {
            Ok(route) => route,
            Err(error) => {
                return Ok(Self { status: Status::Invalid, errors: vec![error], ..resolved });
            }
        };
        let (requested, store) =
            (resolved.requested(&params.uses), Store::read_or_empty(brain.context));
        let profile: Profile =
            route.threshold_profile.as_ref().and_then(|id| policy.row(id)).unwrap_or_default();
        for &purpose in <Use as VariantArray>::VARIANTS {
            let (tuned, stored) = (
                profile.tuned.get(&purpose.to_string()),
                store.entry(brain, &route.model, purpose),
            );
            let tuned_by = stored
                .filter(|entry| entry.values.contains_key(purpose.threshold()))
                .map(|entry| entry.tuning_for(&route))
                .or(tuned.map(|_| Tuning::Profile));
            let requested = requested.get(&purpose).copied().unwrap_or_default();
            let facts = EffectiveMode {
                purpose,
                requested,
                provider: route.provider.clone(),
                calibrated: route.calibrated,
                tuned_by,
            };
            let decided = policy.decide(&purpose.to_string(), facts)?;
            resolved.errors.extend(
                decided
                    .outcome
                    .error
                    .then(|| format!("{purpose}:{requested}: {}", decided.rule.why)),
            );
            let thresholds = tuned
                .into_iter()
                .chain(stored.map(|entry| &entry.values))
                .flat_map(BTreeMap::clone)
                .collect();
            resolved.uses.insert(
                purpose,
                Setting {
                    requested,
                    mode: decided.outcome.mode.min(requested),
                    why: decided.rule.why.clone(),
                    thresholds,
                },
            );
        }
        // One use that is set wrongly does not take the others with it.
        let obstacles = [
            (
                !resolved.errors.is_empty()
                    && resolved.uses.values().all(|setting| setting.mode == Mode::Off),
                Status::Invalid,
            ),
            (is_opted_out, Status::DisabledByVault),
            (route.env_key.is_some() && route.key.is_none(), Status::NoKey),
        ];
        resolved.status = obstacles
            .into_iter()
            .find_map(|(applies, status)| applies.then_some(status))
            .unwrap_or(Status::Active);
        Ok(Self { route: Some(route), ..resolved })
    }

    /// Whether the vault opts out. Anything but a clear yes does, and a yes switches nothing on.
    fn read_vault(&mut self, brain: &Brain<'_>) -> bool {
        let Some(block) = &brain.settings.decision_model else { return false };
        let ignored = block
            .as_object()
            .into_iter()
            .flat_map(|keys| keys.keys())
            .filter(|key| *key != "enabled");
        self.warnings.extend(ignored.map(|key| {
            format!(
                "decision_model.{} in _brain.yaml is ignored: a vault can only opt out",
                line::shorten(key, 40)
            )
        }));
        let switch = if block.is_object() { &block["enabled"] } else { block };
        words::flag(switch.to_string().trim_matches('"')) != Some(true)
    }

    fn requested(&mut self, entries: &[String]) -> BTreeMap<Use, Mode> {
        let mut requested = BTreeMap::new();
        for entry in entries {
            let (name, mode) = entry.split_once(':').unwrap_or((entry, ""));
            match (name.trim().replace('-', "_").parse(), mode.trim().parse()) {
                (Err(_), _) => {
                    let known = <Use as VariantNames>::VARIANTS.iter().copied();
                    self.warnings.push(format!(
                        "this o2b has no use `{}`; {}",
                        line::shorten(&text::redact(name), 40),
                        words::suggest(name, known)
                    ));
                }
                (Ok(purpose), Ok(mode)) if !requested.contains_key(&purpose) => {
                    requested.insert(purpose, mode);
                }
                (Ok(purpose), _) => {
                    requested.insert(purpose, Mode::Off);
                    self.errors.push(format!("name {purpose} once, as {purpose}:off, {purpose}:shadow or {purpose}:enforce"));
                }
            }
        }
        requested
    }
}
