//! The keys of `config.yaml` that set a param of a policy. Each has an environment variable too.

use std::sync::Arc;

use serde_json::Value;

use super::Context;
use crate::policy::{Layer, Role, Source};
use crate::text::{Format, words};

/// A setting is only text. What this cannot read stays so, for the policy's schema to refuse.
type Read = fn(&str) -> Value;

/// The key, the policy and its param.
const SETTINGS: [(&str, &str, &str, Read); 13] = [
    ("host_settings_backup", "guard", "host_settings_backup", flag),
    ("recall_inject_enabled", "hosts", "recall_inject", flag),
    ("trigger_cooldown_days", "triggers", "cooldown_days", number),
    ("lessons.promotion.scopes", "lessons", "scopes", list),
    ("mcp_tool_profile", "tools", "profile", text),
    ("decision_model_enabled", "decision-models", "enabled", flag),
    ("decision_model_provider", "decision-models", "provider", text),
    ("decision_model_uses", "decision-models", "uses", list),
    ("decision_model_timeout_ms", "decision-models", "timeout_ms", number),
    ("decision_model_hook_budget_ms", "decision-models", "hook_budget_ms", number),
    ("decision_model_cost_gate_usd", "decision-models", "cost_gate_usd", number),
    ("decision_model_daily_call_cap", "decision-models", "daily_call_cap", number),
    ("decision_model_allow_uncalibrated", "decision-models", "allow_uncalibrated", flag),
];

fn text(text: &str) -> Value {
    text.into()
}

fn flag(text: &str) -> Value {
    words::flag(text).map_or(text.into(), Value::from)
}

fn number(text: &str) -> Value {
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map_or(text.into(), Value::from)
}

fn list(text: &str) -> Value {
    let items = text.split(',').map(|item| item.trim_matches([' ', '[', ']', '"', '\'']));
    items.filter(|item| !item.is_empty()).collect()
}

fn variable_of(key: &str) -> String {
    format!("OPEN_SECOND_BRAIN_{}", key.replace('.', "_").to_ascii_uppercase())
}

impl Context {
    /// A key of `config.yaml`, unless its variable is set.
    pub fn mirrored(&self, key: &str) -> Option<&str> {
        self.setting(key, &variable_of(key))
    }

    /// Each setting that is given, as a policy file of one param.
    pub(super) fn setting_sources(&self) -> Vec<Arc<Source>> {
        let mut sources = Vec::new();
        for (key, policy, param, read) in SETTINGS {
            let variable = variable_of(key);
            let config = self.config.get(key).map(|text| (format!("config.yaml's {key}"), text));
            let environment = self
                .env(&variable)
                .filter(|text| !text.is_empty())
                .map(|text| (format!("${variable}"), text));
            for (layer, given) in [(Layer::Config, config), (Layer::Environment, environment)] {
                sources.extend(given.map(|(name, text)| {
                    let file = format!(
                        "params.{param} = {}\npolicy = \"{policy}\"\n",
                        Format::Toml.inline(&read(text.trim()))
                    );
                    Source::new(name, layer, Role::Policy, Format::Toml, file.as_bytes())
                }));
            }
        }
        sources
    }
}
