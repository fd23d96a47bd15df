//! One host as data, and what lint checks in it beyond its schema.
//!
//! A [`Host`] is one row of the `hosts` policy. It says how to find the host, and lists each
//! [`Edit`] that install and protect make to its files.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check_templates;
use crate::hosts::Purpose;
use crate::hosts::variables::{self, DASHED_PROJECT, EACH};
use crate::policy::{Row, RowProblem};
use crate::text::{Format, template, words};

/// The variable that names a host's settings file. `${settings.a.b}` reads a key of it.
pub const SETTINGS: &str = "settings";

/// The files of the plugins, each with its path.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/plugins.rs"));

/// An agent host. Its id is what `--target` takes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// What its makers call it.
    pub name: String,
    /// Other spellings of its id.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Products that read this host's files, and so are not targets of their own.
    #[serde(default)]
    pub serves: Vec<String>,
    /// Its commands, to look for on the PATH.
    #[serde(default)]
    pub programs: Vec<String>,
    /// Files or folders that show it has been used.
    #[serde(default)]
    pub signs: Vec<String>,
    /// What the table of hosts says when none of its programs is found.
    pub without_program: Option<String>,
    /// The profile of the `tools` policy that its server is started with, in place of the param `profile`.
    pub profile: Option<String>,
    /// The folder of the project that its server is given, unless `install --project` names one. It is passed over if there is no such folder.
    pub project: Option<String>,
    /// More options of `o2b mcp`.
    #[serde(default)]
    pub server_options: Vec<String>,
    /// For a host that runs a hook only once the user has trusted it as it is.
    pub trust: Option<Trust>,
    /// The variables, such as `settings.permissions.deny`, that list the tools which the user has restricted.
    #[serde(default)]
    pub denials: Vec<String>,
    /// What the user does to have it run our hooks.
    pub hooks_step: Option<String>,
    /// The row of `tables.dialects` that its hooks speak.
    pub dialect: Option<String>,
    /// It would run a call that its dialect asks the user about, so such a call is denied.
    #[serde(default)]
    pub cannot_ask: bool,
    /// The format of its transcripts, as `import-session --format` names it.
    pub transcripts: Option<String>,
    /// The folder that holds them.
    pub sessions: Option<String>,
    /// Its instruction files and its own memory. `o2b import` takes rules from them, and the host is not sent what they hold.
    #[serde(default)]
    pub reads: Vec<Reading>,
    /// Its own variables. Each takes the first of its choices whose variables are all set.
    #[serde(default)]
    pub variables: BTreeMap<String, Vec<String>>,
    /// The values with which an environment variable counts as not set.
    #[serde(default)]
    pub as_if_unset: BTreeMap<String, Vec<String>>,
    /// What `o2b install` writes.
    #[serde(default)]
    pub install: Vec<Edit>,
    /// What `o2b brain protect` writes, in the same form.
    #[serde(default)]
    pub protect: Vec<Edit>,
    /// What `o2b install` prints, in place of writing anything.
    pub prints: Option<BTreeMap<String, Value>>,
}

/// Where a host has its hooks, and its record of those that are trusted.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// The file of the hooks.
    pub hooks: String,
    /// The table with a key `<file>:<event>:<group>:<handler>` for each, such as `${settings.hooks.state}`.
    pub records: String,
}

/// Some files that a host reads by itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// It reads the first of these that exists. A relative one is the project's, and `*` and `**` are wildcards.
    pub files: Vec<String>,
    /// It also reads such a file in a folder of the project, for that folder.
    #[serde(default)]
    pub nested: bool,
    /// It follows a line `@file` in them.
    #[serde(default)]
    pub includes: bool,
    /// An agent writes them.
    #[serde(default)]
    pub memory: bool,
    /// The name of a file above them that holds the folder of the project which they are for.
    pub project_in: Option<String>,
    /// The text behind which a section names the folder of the project which it is about.
    pub project_behind: Option<String>,
    /// The name of the one among them that it always reads. It reads another only if that one names it.
    pub index: Option<String>,
    /// How much of one it reads.
    pub most_bytes: Option<usize>,
}

/// One thing to put into a file, or take out. An edit that uses an unset variable is left out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub action: Action,
    /// The file, which is made if it is missing.
    pub file: String,
    /// Files that the host reads in place of `file`, or over it. The one that has most of the
    /// key is used, or else the first with anything in it.
    #[serde(default)]
    pub prefer: Vec<String>,
    /// The file's format, where its name does not tell.
    pub format: Option<Format>,
    /// The keys that lead to the value.
    #[serde(default)]
    pub key: Vec<String>,
    /// Of any type. Variables are filled in throughout.
    pub value: Option<Value>,
    /// For a whole file, in place of `value`: one of o2b's plugins, by its path in o2b's source.
    pub source: Option<String>,
    /// Repeats the edit with each of these as `${each}`. A list stands for its items.
    #[serde(default)]
    pub for_each: Vec<String>,
    /// Leaves the edit out unless each of these variables has one of the listed values.
    #[serde(default)]
    pub only_if: BTreeMap<String, Vec<String>>,
    /// Leaves the edit out if one of these variables has one of the listed values.
    #[serde(default)]
    pub unless: BTreeMap<String, Vec<String>>,
    /// The edit is no longer made, and the next install takes out what it once wrote.
    #[serde(default)]
    pub retired: bool,
    /// The plan warns that the host will ignore this edit, if one of these variables is, or lists, that value.
    #[serde(default)]
    pub ignored_if: BTreeMap<String, Value>,
    /// Leaves the edit out if the file is missing, or has no table where the key needs one.
    #[serde(default)]
    pub optional: bool,
    /// The host reads this file only as plain JSON, so a comment in it earns a warning.
    #[serde(default)]
    pub plain_json: bool,
    /// The keys of a flag in the same file that makes the host ignore this edit. If it is set, the plan warns.
    #[serde(default)]
    pub switched_off_by: Vec<String>,
    /// A regular expression for what the host would misread, or expand, in this key or value. A path
    /// that it matches is refused.
    pub cannot_hold: Option<String>,
    /// For a block: a neighbour that the host stops reading once this file exists. If it is there,
    /// a new file starts with `@<name>`, which imports it.
    pub hides: Option<String>,
    /// What the preview says when this edit changes something.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// Sets the key to the MCP server's entry, replacing whatever is there whole.
    Server,
    /// Sets the key. Its former value comes back when ours goes.
    Set,
    /// Adds the value to the list at the key.
    Add,
    /// Keeps the usage block in a Markdown file.
    Block,
    /// Writes the whole file, such as a plugin. One that it replaces comes back when ours goes.
    File,
    /// Removes the key for good. For what the TypeScript o2b wrote.
    Remove,
    /// Removes the TypeScript o2b's fenced lines from a TOML or YAML file, for good.
    RemoveFence,
}

impl Host {
    /// The row's `install` or `protect` list.
    pub fn edits(&self, purpose: Purpose) -> &[Edit] {
        match purpose {
            Purpose::Install => &self.install,
            Purpose::Protect => &self.protect,
        }
    }

    /// Whether its install registers the MCP server.
    pub fn has_server(&self) -> bool {
        self.install.iter().any(|edit| edit.action == Action::Server)
    }

    /// The environment variables that say where its files are.
    pub fn environment(&self) -> impl Iterator<Item = &str> {
        let templates = self
            .variables
            .values()
            .flatten()
            .chain(self.reads.iter().flat_map(|reading| &reading.files));
        let names = templates.flat_map(|text| template::names(text).unwrap_or_default());
        names.filter(|name| variables::is_from_environment(name))
    }

    /// The message and the help, if a template of this row cannot use `name`.
    fn unknown_variable(&self, name: &str, has_each: bool) -> Option<(String, String)> {
        let own = || self.variables.keys().map(String::as_str);
        let known = || variables::PROVIDED.into_iter().chain(own()).chain(has_each.then_some(EACH));
        let root = name
            .split_once('.')
            .map_or(name, |(root, _)| if root == SETTINGS { root } else { name });
        (!variables::is_from_environment(name) && known().all(|known| known != root))
            .then(|| (format!("there is no variable `{root}` here"), words::suggest(root, known())))
    }
}

impl Row for Host {
    const TABLE: &'static str = "hosts";

    fn problems(&self) -> Vec<RowProblem> {
        let own = json!({ "signs": self.signs, "variables": self.variables, "prints": self.prints, "sessions": self.sessions, "project": self.project, "trust": self.trust });
        let mut faults = check_templates(&[], &own, &|name| self.unknown_variable(name, false));
        faults.extend(check_templates(&["reads".to_owned()], &json!(self.reads), &|name| {
            self.unknown_variable(name, false).filter(|_| name != DASHED_PROJECT)
        }));
        for purpose in [Purpose::Install, Purpose::Protect] {
            for (index, edit) in self.edits(purpose).iter().enumerate() {
                let path = vec![purpose.to_string(), index.to_string()];
                faults.extend(check_templates(&path, &json!(edit), &|name| {
                    self.unknown_variable(name, !edit.for_each.is_empty())
                }));
                let mut report = |inside: &[&str], found: Option<(String, String)>| {
                    let steps = path.iter().map(String::as_str).chain(inside.iter().copied());
                    let path = steps.map(str::to_owned).collect();
                    faults.extend(found.map(|(message, help)| RowProblem { path, message, help }));
                };
                for (field, tested) in [("only_if", &edit.only_if), ("unless", &edit.unless)] {
                    tested.keys().for_each(|name| {
                        report(&[field, name], self.unknown_variable(name, false))
                    });
                }
                report(&[], edit.misfit(self));
            }
        }
        if self.install.is_empty() && self.prints.is_none() {
            let message = "this host has nothing to install".to_owned();
            faults.push(RowProblem {
                path: Vec::new(),
                message,
                help: "give it `install` edits".to_owned(),
            });
        }
        faults
    }
}

impl Edit {
    /// The text of its `source`.
    pub fn source_text(&self) -> Option<&'static str> {
        SOURCES
            .iter()
            .find(|(name, _)| Some(*name) == self.source.as_deref())
            .map(|(_, text)| *text)
    }

    /// What is missing or out of place for this edit's action, and the remedy.
    fn misfit(&self, host: &Host) -> Option<(String, String)> {
        let action = self.action;
        let has_key = !matches!(action, Action::Block | Action::File | Action::RemoveFence);
        let has_source = action == Action::File && self.value.is_none();
        let has_value = matches!(action, Action::Server | Action::Set | Action::Add | Action::File)
            && !has_source;
        for (field, is_given, is_wanted) in [
            ("key", !self.key.is_empty(), has_key),
            ("value", self.value.is_some(), has_value),
            ("source", self.source.is_some(), has_source),
        ] {
            let (verb, remedy) = match (is_given, is_wanted) {
                (false, true) => ("needs a", "add"),
                (true, false) => ("takes no", "remove"),
                _ => continue,
            };
            return Some((
                format!("a `{action}` edit {verb} `{field}`"),
                format!("{remedy} `{field}`"),
            ));
        }
        if let Some(source) = self.source.as_ref().filter(|_| self.source_text().is_none()) {
            return Some((
                format!("o2b has no file `{source}`"),
                words::suggest(source, SOURCES.iter().map(|(name, _)| *name)),
            ));
        }
        if let Some(Err(cause)) = self.cannot_hold.as_deref().map(regex_lite::Regex::new) {
            return Some((
                format!("`cannot_hold` is not a regular expression: {cause}"),
                "mend it".to_owned(),
            ));
        }
        // The file may be named by a variable, and then the names among its choices tell the
        // format.
        let named = template::names(&self.file)
            .unwrap_or_default()
            .pop()
            .filter(|_| self.file.ends_with('}'));
        let names = named
            .and_then(|name| host.variables.get(name))
            .map_or(std::slice::from_ref(&self.file), Vec::as_slice);
        let is_told = names
            .iter()
            .any(|name| name.ends_with('}') || Format::from_path(Path::new(name)).is_some());
        (has_key && self.format.is_none() && !is_told).then(|| {
            (
                "the file's name does not tell its format".to_owned(),
                "add `format`: json, toml or yaml".to_owned(),
            )
        })
    }
}
