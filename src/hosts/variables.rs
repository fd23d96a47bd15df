//! What the `${…}` in a host's row stand for on this machine.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::policy::SETTINGS;
use super::{Catalog, Known};
use crate::context::files;
use crate::text::line::shell_word;
use crate::text::template;
use crate::vault::layout;

/// The present item of an edit's `for_each`.
pub const EACH: &str = "each";

/// The variables that every row has. docs/hosts.md says what each holds.
pub const PROVIDED: [&str; 16] = [
    "server",
    "agent",
    "command",
    "args",
    "argv",
    "env",
    "hook",
    "hook_options",
    "tools",
    "vault",
    "benchmarks",
    "config",
    "profiles",
    "policies",
    "state",
    "cache",
];

/// How deep one variable may refer to others, which is what ends a circle of them.
const MAX_DEPTH: usize = 4;

pub fn is_of_environment(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
}

#[derive(Debug, Clone)]
pub struct Variables<'a> {
    catalog: &'a Catalog<'a>,
    host: &'a Known,
    /// The host's settings as the user has them, without our edits.
    pub settings: Value,
    pub each: Option<Value>,
}

impl<'a> Variables<'a> {
    pub fn new(catalog: &'a Catalog<'a>, host: &'a Known) -> Self {
        Self { catalog, host, settings: Value::Null, each: None }
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.lookup(name, 0)
    }

    pub fn fill(&self, template: &Value) -> Option<Value> {
        template::fill(template, &|name| self.get(name))
    }

    pub fn text(&self, template: &str) -> Option<String> {
        template::fill_text(template, &|name| self.get(name))
    }

    pub fn path(&self, template: &str) -> Option<PathBuf> {
        self.text(template).map(|path| self.catalog.context.resolve(Path::new(&path)))
    }

    fn lookup(&self, name: &str, depth: usize) -> Option<Value> {
        let context = self.catalog.context;
        if let Some(choices) = self.host.row.variables.get(name) {
            let inner = |name: &str| (depth < MAX_DEPTH).then(|| self.lookup(name, depth + 1))?;
            let text = choices.iter().find_map(|choice| template::fill_text(choice, &inner))?;
            let is_in_home = text == "~" || text.starts_with("~/");
            return Some(if is_in_home {
                json!(context.resolve(Path::new(&text)))
            } else {
                text.into()
            });
        }
        match name.split_once('.') {
            Some((SETTINGS, keys)) => keys
                .split('.')
                .try_fold(&self.settings, |table, key| table.get(key))
                .filter(|value| !value.is_null())
                .cloned(),
            _ if is_of_environment(name) => {
                context.env(name).filter(|value| !value.is_empty()).map(Value::from)
            }
            _ if name == EACH => self.each.clone(),
            _ => self.provided(name, depth),
        }
    }

    fn provided(&self, name: &str, depth: usize) -> Option<Value> {
        let Catalog { context, vault, params, .. } = self.catalog;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let real = |path: &Path| text(&files::real(path)).into();
        let args = || {
            let profile = self
                .host
                .row
                .profile
                .iter()
                .flat_map(|id| ["--tool-profile".to_owned(), id.clone()]);
            Vec::from_iter(
                ["mcp".to_owned(), "--vault".to_owned(), text(&vault.root)]
                    .into_iter()
                    .chain(profile),
            )
        };
        Some(match name {
            "server" => json!(params.server_name),
            "agent" => json!(self.host.id),
            "command" => text(&context.own_program()).into(),
            "args" => json!(args()),
            "argv" => [text(&context.own_program())].into_iter().chain(args()).collect(),
            "env" => {
                let forwarded = params
                    .forwarded_env
                    .iter()
                    .filter_map(|name| Some((name.clone(), self.lookup(name, depth + 1)?)));
                let agent = ("VAULT_AGENT_NAME".to_owned(), self.lookup("agent", depth + 1)?);
                Map::from_iter([agent].into_iter().chain(forwarded)).into()
            }
            "hook" => {
                let env = self.lookup("env", depth + 1)?;
                let assignments = env.as_object()?.iter().filter_map(|(name, value)| {
                    Some(format!("{name}={} ", shell_word(value.as_str()?)))
                });
                format!(
                    "{}{} hook",
                    String::from_iter(assignments),
                    shell_word(&text(&context.own_program()))
                )
                .into()
            }
            "hook_options" => format!(
                "--host {} --vault {}",
                shell_word(&self.host.id),
                shell_word(&text(&vault.root))
            )
            .into(),
            "tools" => json!(params.allowed_tools),
            "vault" => text(&vault.root).into(),
            "benchmarks" => {
                let folder = vault.root.join(layout::SKILL_BENCHMARKS);
                files::list(&folder)
                    .ok()?
                    .folders
                    .iter()
                    .map(|name| text(&folder.join(name)))
                    .collect()
            }
            "config" => real(&context.dirs.config_file),
            "profiles" => real(&context.dirs.profiles_file()),
            "policies" => real(&context.dirs.machine_policies()),
            "state" => real(&context.dirs.state),
            "cache" => real(&context.dirs.cache),
            _ => return None,
        })
    }
}
