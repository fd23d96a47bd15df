//! Filling in a host's edits for this machine.
//!
//! A row of the `hosts` policy holds templates, such as `${vault}` or `${HOME}`. [`Variables`]
//! looks each name up: in the row's own variables, then in the host's settings, the environment, or
//! the ones that o2b provides. [`wanted`] fills in a list of edits with them, and [`source_of`]
//! goes back from a claim in a lock to the edit that made it.

use std::path::{Path, PathBuf};

use itertools::{Itertools, chain};
use serde_json::{Map, Value, json};

use super::ledger::Claim;
use super::policy::{Action, Edit, SETTINGS};
use super::{Catalog, Known};
use crate::brain::{layout, tools};
use crate::env::{files, platform};
use crate::text::line::{powershell_word, shell_word};
use crate::text::{Format, Slashed, template};

/// The variable that holds the current item of an edit's `for_each`.
pub const EACH: &str = "each";

/// For `reads`: the path of the project, with a dash for all but letters and digits.
pub const DASHED_PROJECT: &str = "dashed_project";

/// The variables that every row has. docs/hosts.md says what each holds.
pub const PROVIDED: [&str; 18] = [
    "server",
    "agent",
    "command",
    "args",
    "argv",
    "env",
    "hook",
    "hook_options",
    "powershell",
    "app_config",
    "tools",
    "vault",
    "benchmarks",
    "config",
    "profiles",
    "policies",
    "state",
    "cache",
];

/// How deep variables may refer to one another. This limit is what ends a cycle.
const MAX_DEPTH: usize = 4;

/// The values of the `${…}` in one host's row.
#[derive(Debug, Clone)]
pub struct Variables<'a> {
    catalog: &'a Catalog<'a>,
    host: &'a Known,
    /// The host's settings as the user has them, without our edits.
    pub settings: Value,
    /// The value of `${each}`.
    each: Option<Value>,
    /// The folder of the project, for `reads`.
    pub project: Option<&'a Path>,
    /// The folder that `install --project` has named for its server.
    pub served: Option<PathBuf>,
}

impl<'a> Variables<'a> {
    pub fn new(catalog: &'a Catalog<'a>, host: &'a Known) -> Self {
        Self { catalog, host, settings: Value::Null, each: None, project: None, served: None }
    }

    /// The same, with the host's settings as its file has them now.
    pub fn with_settings(mut self) -> Self {
        if let Some(path) = self.path(&format!("${{{SETTINGS}}}")) {
            let text = files::read_lossy(&path, super::MAX_BYTES);
            self.settings = Format::from_path(&path)
                .and_then(|format| format.parse(&text).ok())
                .unwrap_or_default();
        }
        self
    }

    /// The value of a variable. `None` if it is not set.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.lookup(name, 0)
    }

    /// Fills in a JSON template. `None` if it needs a variable that is not set.
    pub fn fill(&self, template: &Value) -> Option<Value> {
        template::fill(template, &|name| self.get(name))
    }

    /// Fills in a template of text. `None` if it needs a variable that is not set.
    pub fn text(&self, template: &str) -> Option<String> {
        template::fill_text(template, &|name| self.get(name))
    }

    /// Fills in the template of a path, and makes it absolute.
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
            _ if is_from_environment(name) => {
                let mut void = self.host.row.as_if_unset.get(name).into_iter().flatten();
                context
                    .env(name)
                    .filter(|value| !value.is_empty() && void.all(|void| void != value))
                    .map(Value::from)
            }
            _ if name == EACH => self.each.clone(),
            _ if name == DASHED_PROJECT => Some(
                self.project?
                    .to_string_lossy()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "-")
                    .into(),
            ),
            _ => self.provided(name, depth),
        }
    }

    /// What follows the program in the server's command line.
    fn server_arguments(&self, depth: usize) -> Vec<String> {
        let Catalog { context, vault, params, .. } = self.catalog;
        let row = &self.host.row;
        let is_chosen =
            || *self.catalog.is_profile_chosen.get_or_init(|| tools::is_profile_chosen(context));
        let profile =
            row.profile.clone().or_else(|| (!is_chosen()).then(|| params.profile.clone()));
        let project = self.served.clone().or_else(|| {
            let inner = |name: &str| (depth < MAX_DEPTH).then(|| self.lookup(name, depth + 1))?;
            let folder =
                context.resolve(Path::new(&template::fill_text(row.project.as_ref()?, &inner)?));
            // A server does not start without its folder. A setup makes the vault's in the same plan.
            (folder.is_dir() || folder == vault.root).then_some(folder)
        });
        let options = [
            ("--vault", Some(vault.root.slashed())),
            ("--tool-profile", profile),
            ("--project", project.map(|folder| folder.slashed())),
        ];
        let given = options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        chain!(["mcp".to_owned()], given.flatten(), row.server_options.clone()).collect()
    }

    /// The value of one of [`PROVIDED`].
    fn provided(&self, name: &str, depth: usize) -> Option<Value> {
        let Catalog { context, vault, params, .. } = self.catalog;
        let real = |path: &Path| files::real(path).slashed().into();
        let is_powershell = params.hook_shell.is_powershell();
        let word = if is_powershell { powershell_word } else { shell_word };
        Some(match name {
            "server" => json!(params.server_name),
            "agent" => json!(self.host.id),
            "command" => self.catalog.program().slashed().into(),
            "args" => json!(self.server_arguments(depth)),
            "argv" => [self.catalog.program().slashed()]
                .into_iter()
                .chain(self.server_arguments(depth))
                .collect(),
            "env" => {
                let forwarded = params
                    .forwarded_env
                    .iter()
                    .filter_map(|name| Some((name.clone(), self.lookup(name, depth + 1)?)));
                let agent = ("VAULT_AGENT_NAME".to_owned(), self.lookup("agent", depth + 1)?);
                [agent].into_iter().chain(forwarded).collect::<Map<_, _>>().into()
            }
            "hook" => {
                let env = self.lookup("env", depth + 1)?;
                let mut assignments = env.as_object()?.iter().filter_map(|(name, value)| {
                    let value = word(value.as_str()?);
                    Some(if is_powershell {
                        format!("$env:{name}={value}; ")
                    } else {
                        format!("{name}={value} ")
                    })
                });
                let call = if is_powershell { "& " } else { "" };
                let program = word(&self.catalog.program().slashed());
                format!("{}{call}{program} hook", assignments.join("")).into()
            }
            "hook_options" => format!(
                "--host {} --vault {}",
                shell_word(&self.host.id),
                word(&vault.root.slashed())
            )
            .into(),
            "powershell" => is_powershell.then_some("powershell")?.into(),
            "app_config" => platform::app_config()?.slashed().into(),
            "tools" => json!(params.allowed_tools),
            "vault" => vault.root.slashed().into(),
            "benchmarks" => {
                let folder = vault.root.join(layout::SKILL_BENCHMARKS);
                let names = files::list(&folder).ok()?.folders;
                names.iter().map(|name| folder.join(name).slashed()).collect()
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

/// Whether `name` is read from the environment. Such a name starts with a capital, as `HOME` does.
pub fn is_from_environment(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
}

/// One edit with its variables filled in: what a file is to hold on this machine.
#[derive(Debug)]
pub struct Wanted<'a> {
    pub edit: &'a Edit,
    /// The files that it may go into, the preferred ones first.
    pub candidates: Vec<PathBuf>,
    pub key: Vec<String>,
    pub value: Value,
}

/// Fills in the edits that apply on this machine. An edit that needs an unset variable is left out.
/// Where two edits set one key, the later wins.
pub fn wanted<'a>(edits: &'a [Edit], variables: &Variables<'_>) -> Vec<Wanted<'a>> {
    let mut all: Vec<Wanted<'a>> = Vec::new();
    for edit in edits.iter().filter(|edit| !edit.retired && applies(edit, variables)) {
        for each in items(edit, variables) {
            let mut variables = variables.clone();
            variables.each = each;
            let Some(new) = fill(edit, &variables) else {
                continue;
            };
            let sets_same_key = |known: &&mut Wanted<'_>| {
                [known.edit.action, edit.action] == [Action::Set; 2]
                    && (&known.candidates, &known.key) == (&new.candidates, &new.key)
            };
            match all.iter_mut().find(sets_same_key) {
                Some(known) => *known = new,
                None => all.push(new),
            }
        }
    }
    all
}

/// A variable that an edit of the server's entry uses, and that is not set.
pub fn unset_in_server(edits: &[Edit], variables: &Variables<'_>) -> Option<String> {
    let servers = edits.iter().filter(|edit| {
        edit.action == Action::Server && edit.for_each.is_empty() && applies(edit, variables)
    });
    let templates = servers.map(|edit| json!([edit.file, edit.key, edit.value])).join("");
    let names = template::names(&templates).ok()?;
    names.into_iter().find(|name| variables.get(name).is_none()).map(str::to_owned)
}

/// The edit that could have made `claim`, whose file is at `path`.
///
/// A lock is synced and may say anything, so it is followed only to a file and a key that the
/// policy names. A part of the key that comes from `${each}` may be any, and so may the server's
/// name, which is a param.
pub fn source_of<'a>(
    claim: &Claim,
    path: &PathBuf,
    edits: &'a [Edit],
    variables: &Variables<'_>,
) -> Option<&'a Edit> {
    edits.iter().find(|edit| {
        let mut parts = edit.key.iter().zip(&claim.key);
        edit.action == claim.action
            && edit.key.len() == claim.key.len()
            && parts.all(|(template, part)| {
                template.contains("${server}")
                    || variables.text(template).is_none_or(|filled| filled == *part)
            })
            && candidates(edit, variables).contains(path)
    })
}

/// Whether the edit's `only_if` and `unless` let it through.
fn applies(edit: &Edit, variables: &Variables<'_>) -> bool {
    let matches = |(name, values): (&String, &Vec<String>)| {
        let found = variables
            .get(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        found.is_some() && values.iter().any(|value| variables.text(value) == found)
    };
    edit.only_if.iter().all(matches) && !edit.unless.iter().any(matches)
}

/// The values of `${each}` that the edit is repeated for. A lone `None` if it is not repeated.
fn items(edit: &Edit, variables: &Variables<'_>) -> Vec<Option<Value>> {
    if edit.for_each.is_empty() {
        return vec![None];
    }
    let filled = edit.for_each.iter().filter_map(|item| variables.fill(&item.as_str().into()));
    let items = filled.flat_map(|value| match value {
        Value::Array(items) => items,
        one => vec![one],
    });
    items.map(Some).collect()
}

fn fill<'a>(edit: &'a Edit, variables: &Variables<'_>) -> Option<Wanted<'a>> {
    // A preferred file may be unset, but the edit's own file may not.
    variables.path(&edit.file)?;
    Some(Wanted {
        edit,
        candidates: candidates(edit, variables),
        key: edit.key.iter().map(|key| variables.text(key)).collect::<Option<_>>()?,
        value: match edit.source_text() {
            Some(text) => text.into(),
            None => variables.fill(edit.value.as_ref().unwrap_or(&Value::Null))?,
        },
    })
}

fn candidates(edit: &Edit, variables: &Variables<'_>) -> Vec<PathBuf> {
    edit.prefer.iter().chain([&edit.file]).filter_map(|file| variables.path(file)).collect()
}
