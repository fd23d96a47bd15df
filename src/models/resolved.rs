//! Whether the model can be asked, and in which mode each use runs.
//!
//! [`Resolved::new`] brings together the params, the route, the stored thresholds and the vault's
//! opt-out. The policy picks each use's mode, which is never more than the operator requested.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::{VariantArray, VariantNames};

use super::policy::{EffectiveMode, Mode, Params, Profile, Tuning, Use};
use super::route::Route;
use super::thresholds::Store;
use crate::brain::Brain;
use crate::error::Result;
use crate::policy::Policy;
use crate::text::{self, line, words};

/// Whether the model can be asked. Only `Active` sends anything.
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

/// How one use runs. Stored thresholds win over those of the route's profile.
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

/// The settings as they take effect. There is no route if models are off or the route is invalid.
#[derive(Default, Serialize)]
pub struct Resolved {
    pub status: Status,
    #[serde(flatten)]
    pub route: Option<Route>,
    pub uses: BTreeMap<Use, Setting>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl Resolved {
    /// A mistake in the settings is no failure here: it goes into `errors` or `warnings`.
    pub fn new(brain: &Brain<'_>, policy: &Policy) -> Result<Self> {
        let params = policy.params::<Params>();
        let mut resolved = Self::default();
        let is_opted_out = resolved.vault_opts_out(brain);
        if !params.enabled {
            return Ok(resolved);
        }
        let route = match Route::new(brain.context, policy, &params.provider) {
            Ok(route) => route,
            Err(error) => {
                return Ok(Self { status: Status::Invalid, errors: vec![error], ..resolved });
            }
        };
        let requested = resolved.requested(&params.uses);
        let store = Store::read_or_empty(brain.context);
        let profile: Profile =
            route.threshold_profile.as_ref().and_then(|id| policy.row(id)).unwrap_or_default();
        for &purpose in <Use as VariantArray>::VARIANTS {
            let tuned = profile.tuned.get(&purpose.to_string());
            let stored = store.entry(brain, &route.model, purpose);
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

    /// Whether the vault opts out. Unreadable settings do, and so does a `decision_model` block
    /// with anything but a clear yes. A yes switches nothing on.
    fn vault_opts_out(&mut self, brain: &Brain<'_>) -> bool {
        let Ok(settings) = brain.settings() else { return true };
        let Some(block) = &settings.decision_model else { return false };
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

    /// Reads entries such as `rerank:shadow`. A use that is named twice, or with no valid mode, is
    /// off.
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
