//! The machine's `config.yaml`.
//!
//! Despite its name it is not YAML but flat `key: "value"` lines with no escapes, so that
//! `"C:\notes"` means what it says. A [`Config`] keeps the text and the span of each value, so an
//! edit changes no other byte. Some keys set a param of a policy, and have an environment variable
//! too. Each of those becomes a small override, which is checked like any policy file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Context, TextFile, files};
use crate::error::{Code, Error, Result};
use crate::policy::{Layer, MAX_FILE_BYTES, Role, Source};
use crate::text::markdown::{self, Line};
use crate::text::{Format, Splices, line_ending, words};

/// The keys that set a param: each with its policy, the param, and how its text is converted.
const SETTINGS: [(&str, &str, &str, Convert); 15] = [
    ("host_settings_backup", "guard", "host_settings_backup", flag),
    ("recall_inject_enabled", "hosts", "recall_inject", flag),
    ("import_sessions", "capture", "import_sessions", flag),
    ("trigger_cooldown_days", "triggers", "cooldown_days", number),
    ("lessons.promotion.scopes", "lessons", "scopes", list),
    ("mcp_tool_profile", "tools", "profile", text),
    ("embedding_model", "embeddings", "model", text),
    ("decision_model_enabled", "decision-models", "enabled", flag),
    ("decision_model_provider", "decision-models", "provider", text),
    ("decision_model_uses", "decision-models", "uses", list),
    ("decision_model_timeout_ms", "decision-models", "timeout_ms", number),
    ("decision_model_hook_budget_ms", "decision-models", "hook_budget_ms", number),
    ("decision_model_cost_gate_usd", "decision-models", "cost_gate_usd", number),
    ("decision_model_daily_call_cap", "decision-models", "daily_call_cap", number),
    ("decision_model_allow_uncalibrated", "decision-models", "allow_uncalibrated", flag),
];

/// Gives a setting's text its type. Text that does not fit stays text, for the policy's schema to
/// refuse.
type Convert = fn(&str) -> Value;

/// The keys of `config.yaml`, with the file as it was read.
#[derive(Debug, Clone)]
pub struct Config {
    pub file: TextFile,
    /// Each value with its quotes, as a span of the text.
    values: BTreeMap<String, Range<usize>>,
}

impl Config {
    /// Reads the file at `path`. A missing one has no keys.
    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::read(path, MAX_FILE_BYTES)?.map_err(|flaw| {
            Error::new(
                Code::Unreadable,
                format!("{}:{}: {}", path.display(), flaw.line, flaw.message),
            )
        })?;
        if file.bytes.is_none() {
            // Or the next write would put a file in the link's place.
            files::refuse_dangling(path)?;
        }
        Ok(Self::parse(file))
    }

    /// Whatever can be read of the file, however it was saved. It must not be written back.
    pub(super) fn read_lossy(path: &Path) -> Self {
        let text = files::read_lossy(path, MAX_FILE_BYTES);
        Self::parse(TextFile { path: path.to_owned(), bytes: None, text })
    }

    fn parse(file: TextFile) -> Self {
        // A key under another is some other program's, and gives way to one of its own.
        let (indented, flush): (Vec<_>, Vec<_>) = markdown::lines(&file.text)
            .partition(|line| line.text.starts_with(char::is_whitespace));
        let values = indented.iter().chain(&flush).filter_map(entry).collect();
        Self { file, values }
    }

    /// The value of `key` without its quotes. `None` if it is absent, empty or `null`.
    pub fn get(&self, key: &str) -> Option<&str> {
        let written = &self.file.text[self.values.get(key)?.clone()];
        let quotes = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
        let unquoted = quotes
            .iter()
            .find_map(|(opening, closing)| written.strip_prefix(*opening)?.strip_suffix(*closing));
        Some(unquoted.unwrap_or(written))
            .filter(|value| !value.is_empty() && !["null", "~"].contains(&written))
    }

    /// The numbers of the lines that say something, and set nothing.
    pub fn stray_lines(&self) -> impl Iterator<Item = usize> {
        let is_stray = |row: &str| {
            let is_entry =
                row.split_once(':').is_some_and(|(key, _)| !key.trim().contains([' ', '=']));
            !(is_entry || row.is_empty() || row == "---" || row.starts_with('#'))
        };
        (1..)
            .zip(self.file.text.lines())
            .filter(move |(_, row)| is_stray(row.trim()))
            .map(|(number, _)| number)
    }

    /// The number of a line that is meant to set `key` and does not, as `valut: …` or `vault = …`.
    pub(super) fn line_that_mistypes(&self, key: &str) -> Option<usize> {
        let is_meant = |row: &str| {
            let first_word =
                row.split([' ', '\t', ':', '=', '"', '\'']).find(|word| !word.is_empty());
            first_word.is_some_and(|word| words::closest(word, [key]).is_some())
        };
        let is_mistyped = |line: Line<'_>| {
            !line.text.starts_with(['#', ' ', '\t'])
                && is_meant(line.text)
                && entry(&line).is_none_or(|(written, _)| written != key)
        };
        markdown::lines(&self.file.text).position(is_mistyped).map(|index| index + 1)
    }

    /// The text with these keys set and every other byte kept.
    pub fn with(&self, entries: &[(&str, &str)]) -> Result<String> {
        let newline = line_ending(&self.file.text);
        let mut splices = Splices::default();
        let mut unfinished_line = !self.file.text.is_empty() && !self.file.text.ends_with('\n');
        for (key, value) in entries.iter().filter(|(key, value)| self.get(key) != Some(value)) {
            let row = format!("{key}: \"{value}\"");
            let reads_back = markdown::lines(&row).next().and_then(|line| entry(&line));
            if value.contains('\r') || reads_back.is_none_or(|(_, span)| span.end != row.len()) {
                return Err(Error::invalid(format!(
                    "{key} cannot hold a line break, or a quote before ` #`"
                )));
            }
            match self.values.get(*key) {
                Some(span) => splices.replace(span.clone(), format!("\"{value}\"")),
                None => {
                    let gap = if std::mem::take(&mut unfinished_line) { newline } else { "" };
                    splices
                        .insert(self.file.text.len(), format!("{gap}{key}: \"{value}\"{newline}"));
                }
            }
        }
        Ok(splices.apply(&self.file.text))
    }
}

impl Context {
    /// A setting that `OPEN_SECOND_BRAIN_<KEY>` mirrors: that variable if it is set, else the key
    /// of `config.yaml`.
    pub fn mirrored(&self, key: &str) -> Option<&str> {
        self.setting(key, &variable_of(key))
    }

    /// Each setting that is given, as a policy file of one param.
    pub(super) fn setting_sources(&self) -> Vec<Arc<Source>> {
        let mut sources = Vec::new();
        for (key, policy, param, convert) in SETTINGS {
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
                        Format::Toml.inline(&convert(text.trim()))
                    );
                    Source::new(name, layer, Role::Policy, Format::Toml, file.as_bytes())
                }));
            }
        }
        sources
    }
}

/// The key that a line sets, in lower case and with `_` for `-`, and the span of its value.
fn entry(line: &Line<'_>) -> Option<(String, Range<usize>)> {
    let (key, rest) =
        line.text.split_once(':').filter(|(key, _)| !key.trim_start().starts_with('#'))?;
    let value = rest.trim_start();
    let start = line.span.start + line.text.len() - value.len();
    // There are no escapes, so a quote closes the value only if nothing but a comment follows.
    let closing_quote =
        value.chars().next().filter(|c| ['"', '\''].contains(c)).and_then(|quote| {
            let mut quotes = value[1..].match_indices(quote).map(|(at, _)| at);
            quotes.find(|at| {
                value[at + 2..].trim_start().chars().next().is_none_or(|next| next == '#')
            })
        });
    let uncommented = value.split(" #").flat_map(|part| part.split("\t#")).next().unwrap_or("");
    let length = closing_quote.map_or(uncommented.trim_end().len(), |end| end + 2);
    let key = key.trim().trim_matches(['"', '\'']).to_lowercase().replace('-', "_");
    Some((key, start..start + length))
}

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
