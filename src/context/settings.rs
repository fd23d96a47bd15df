//! The keys of `config.yaml`, and the environment variables, that set a param of a policy.

use std::sync::Arc;

use serde_json::Value;

use super::Context;
use crate::policy::{Layer, Role, Source};
use crate::text::{Format, words};

struct Setting {
    key: &'static str,
    variable: &'static str,
    policy: &'static str,
    param: &'static str,
    /// Both are only text. What this cannot read stays so, for the policy's schema to refuse.
    read: fn(&str) -> Value,
}

const SETTINGS: [Setting; 5] = [
    Setting {
        key: "host_settings_backup",
        variable: "OPEN_SECOND_BRAIN_HOST_SETTINGS_BACKUP",
        policy: "guard",
        param: "host_settings_backup",
        read: flag,
    },
    Setting {
        key: "recall_inject_enabled",
        variable: "OPEN_SECOND_BRAIN_RECALL_INJECT_ENABLED",
        policy: "hosts",
        param: "recall_inject",
        read: flag,
    },
    Setting {
        key: "trigger_cooldown_days",
        variable: "OPEN_SECOND_BRAIN_TRIGGER_COOLDOWN_DAYS",
        policy: "triggers",
        param: "cooldown_days",
        read: |text| text.parse::<i64>().map_or(text.into(), Value::from),
    },
    Setting {
        key: "lessons.promotion.scopes",
        variable: "OPEN_SECOND_BRAIN_LESSONS_PROMOTION_SCOPES",
        policy: "lessons",
        param: "scopes",
        read: list,
    },
    Setting {
        key: "mcp_tool_profile",
        variable: "OPEN_SECOND_BRAIN_MCP_TOOL_PROFILE",
        policy: "tools",
        param: "profile",
        read: |text| text.into(),
    },
];

fn flag(text: &str) -> Value {
    words::flag(text).map_or(text.into(), Value::from)
}

fn list(text: &str) -> Value {
    let items = text.split(',').map(|item| item.trim_matches([' ', '[', ']', '"', '\'']));
    items.filter(|item| !item.is_empty()).collect()
}

impl Context {
    /// Each setting that is given, as a policy file of one param.
    pub(super) fn setting_sources(&self) -> Vec<Arc<Source>> {
        let mut sources = Vec::new();
        for Setting { key, variable, policy, param, read } in SETTINGS {
            let config = self.config.get(key).map(|text| (format!("config.yaml's {key}"), text));
            let environment = self
                .env(variable)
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
