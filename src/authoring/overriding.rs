//! `policy init` and `policy set`: starting an override file, and setting a param in one.
//!
//! Both open a `Site`, which takes the lock and finds the policy's files. [`init`] writes a file
//! that changes nothing, and shows in comments what it could change. [`set`] edits one value in
//! place, and commits only if the policy still loads.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::lint;
use crate::change::{Plan, Writer};
use crate::env::overrides::{Candidate, Overrides, lowest_layer};
use crate::env::{Context, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::policy::{self, Layer, Policy, Problem, ProblemCode, Role, Source, Spec, schema};
use crate::text::document::{self, Edit};
use crate::text::{self, Format, markdown, yaml};

/// Where the descriptions in a new override are wrapped.
const COMMENT_WIDTH: usize = 96;

/// The file that [`init`] wrote.
#[derive(Debug, Serialize)]
pub struct Started {
    pub path: PathBuf,
    pub layer: String,
}

/// Writes an override that changes nothing yet, with its schema beside it.
pub fn init(
    context: &Context,
    name: &str,
    layer: Option<Layer>,
    format: Format,
) -> Result<Started> {
    let site = Site::open(context, super::find(name)?.spec)?;
    let layer = site.layer(layer)?;
    if let Some((file, _)) = site.own_file(layer) {
        let error = Error::new(
            Code::Exists,
            format!("{} is this layer's override already", file.path.display()),
        );
        return Err(error.help(format!("edit it, or run `o2b policy set {name}.<param> <value>`")));
    }
    let (file, text, mut plan) = site.new_file(layer, format)?;
    plan.write(file.path.clone(), None, text);
    site.writer.commit(plan)?;
    Ok(Started { path: file.path, layer: layer.to_string() })
}

/// What [`set`] wrote, and why it may have no effect.
#[derive(Debug, Serialize)]
pub struct Set {
    pub param: String,
    pub value: Value,
    pub path: PathBuf,
    /// Where a later layer sets the param, so that this value is not the one in force.
    pub shadowed_by: Option<String>,
    /// A warning, if the policy rules that read the param have moved to a file that is not in
    /// force.
    pub moved: Option<String>,
}

/// Sets `policy.param` in the last override that sets it. If none does, sets it in the layer's own
/// file, which is started if need be.
pub fn set(context: &Context, name: &str, typed: &str, layer: Option<Layer>) -> Result<Set> {
    let (entry, param) = super::find_part(name, "param")?;
    let value = parse_value(entry.spec, param, typed)?;
    let site = Site::open(context, entry.spec)?;
    let default_layer = site.layer(layer)?;

    let in_reach =
        || site.files.iter().filter(|(file, _)| layer.is_none_or(|layer| file.layer == layer));
    let sets_it =
        |source: &Source| source.content().is_ok_and(|content| !content["params"][param].is_null());
    let existing =
        in_reach().rfind(|(_, source)| sets_it(source)).or_else(|| site.own_file(default_layer));
    let (file, text, mut plan) = match existing {
        Some((file, source)) => {
            source.content().map_err(|flaw| Problem::unreadable(source, flaw))?;
            (file.clone(), source.text.to_string(), Plan::default())
        }
        None => site.new_file(default_layer, Format::Toml)?,
    };
    let format = Format::from_path(&file.path).unwrap_or(Format::Toml);
    let text = with_param_in_force(&text, format, param).unwrap_or(text);
    let edited =
        document::edit(format, &text, &["params".to_owned(), param.to_owned()], Edit::Set(&value))
            .map_err(|flaw| {
                Error::new(
                    Code::Unreadable,
                    format!("{}:{}: {}", file.name, flaw.line, flaw.message),
                )
                .help("set the param in an editor")
            })?;

    // The edit must leave a policy that loads.
    let mut overrides = site.overrides.clone();
    overrides.sources.retain(|source| source.name != file.name);
    overrides.sources.push(Source::new(
        file.name.clone(),
        file.layer,
        Role::Policy,
        format,
        edited.as_bytes(),
    ));
    overrides.sources.sort_by_key(|source| (source.layer, source.role, source.name.clone()));
    let policy = overrides.load(entry.spec)?;
    let winner = policy
        .param_origins()
        .iter()
        .find(|set| set.name == param && set.place.source.name != file.name);

    let problems = lint::check(&overrides).problems;
    let moved = problems.iter().find(|problem| {
        problem.code == ProblemCode::Moved && problem.message.contains(&format!("`{param}`"))
    });

    let before = files::read_whole(&file.path)?.filter(|_| existing.is_some());
    let after = text::encode_like(before.as_deref().unwrap_or_default(), &edited);
    plan.write(file.path.clone(), before, after);
    site.writer.commit(plan)?;
    Ok(Set {
        param: name.to_owned(),
        value,
        path: file.path,
        shadowed_by: winner.map(|winner| winner.place.to_string()),
        moved: moved.map(|problem| problem.message.clone()),
    })
}

/// A value as typed at a shell: a string needs no quotes, and a list no brackets.
fn parse_value(spec: &Spec, param: &str, typed: &str) -> Result<Value> {
    let mut params = schema::for_params(spec)["properties"].take();
    let Some(schema) = params.get_mut(param).map(Value::take) else {
        return Err(super::unknown(
            "param",
            param,
            params.as_object().into_iter().flat_map(|params| params.keys().map(String::as_str)),
        ));
    };
    let value = match schema["type"].as_str() {
        Some("string") => typed.into(),
        Some("array") if !typed.trim_start().starts_with('[') => {
            typed.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
        }
        _ => yaml::parse_value(typed).unwrap_or_else(|_| typed.into()),
    };
    let place = Source::new(String::new(), Layer::Given(0), Role::Policy, Format::Yaml, b"")
        .root()
        .join(param);
    match policy::check_value(schema, &value, &place).pop() {
        Some(problem) => Err(Error::invalid(problem.message).help(problem.help)),
        None => Ok(value),
    }
}

/// The places where one policy can be overridden, held under the lock.
struct Site<'a> {
    context: &'a Context,
    spec: &'static Spec,
    vault: Option<VaultDirs>,
    writer: Writer<'a>,
    overrides: Overrides,
    /// The policy's own override files, in the order in which they apply.
    files: Vec<(Candidate, Arc<Source>)>,
}

impl<'a> Site<'a> {
    fn open(context: &'a Context, spec: &'static Spec) -> Result<Self> {
        let vault = lint::vault_if_any(context)?;
        let writer = vault
            .as_ref()
            .map_or_else(|| Writer::for_machine(context), |vault| Writer::open(context, vault))?;
        let overrides = context.overrides(vault.as_ref());
        let own = overrides.sources_for(spec);
        let source_of = |file: &Candidate| {
            own.iter()
                .find(|source| source.role == Role::Policy && source.name == file.name)
                .cloned()
        };
        let files = context
            .override_files(vault.as_ref())
            .into_iter()
            .filter_map(|file| source_of(&file).map(|source| (file, source)))
            .collect();
        Ok(Self { context, spec, vault, writer, overrides, files })
    }

    /// The layer that was asked for. The default is the vault if it may set this policy, and else
    /// the machine.
    fn layer(&self, asked: Option<Layer>) -> Result<Layer> {
        let lowest =
            if self.vault.is_some() { lowest_layer(self.spec.name) } else { Layer::Machine };
        match asked {
            Some(layer) if layer < lowest_layer(self.spec.name) => {
                Err(Error::invalid(format!("a vault may not set the `{}` policy", self.spec.name))
                    .help("use --layer machine"))
            }
            // The vault was asked for and there is none, so let `vault()` give its error.
            Some(layer) if layer < lowest => self.context.vault().map(|_| layer),
            asked => Ok(asked.unwrap_or(lowest)),
        }
    }

    /// The layer's file that bears the policy's name. Others may be a team's, and not ours to add to.
    fn own_file(&self, layer: Layer) -> Option<&(Candidate, Arc<Source>)> {
        let stem = self.context.policy_folder(layer, self.vault.as_ref()).join(self.spec.name);
        self.files.iter().find(|(file, _)| file.path.with_extension("") == stem)
    }

    /// Where a new override goes, its text, and the plan that puts its schema beside it.
    fn new_file(&self, layer: Layer, format: Format) -> Result<(Candidate, String, Plan)> {
        let vault = self.vault.as_ref().filter(|_| layer == Layer::Vault);
        let folder = self.context.policy_folder(layer, vault);
        let path = folder.join(format!("{}.{}", self.spec.name, format.extension()));
        if path.exists() {
            return Err(Error::new(
                Code::Exists,
                format!("{} exists, but does not say that it is this policy", path.display()),
            )
            .help("run `o2b policy lint`, or remove the file"));
        }
        let name = vault.map_or_else(|| self.context.display(&path), |vault| vault.relative(&path));

        let mut plan = Plan::default();
        let schema_path = folder.join(schema_file(self.spec.name));
        plan.write(
            schema_path.clone(),
            files::read_whole(&schema_path)?,
            format!("{:#}\n", schema::for_file(self.spec)),
        );
        let text = starter_text(&self.overrides.load(self.spec)?, format);
        Ok((Candidate { path, name, layer, role: Role::Policy }, text, plan))
    }
}

/// The name of the schema file that stands beside an override, for editors.
fn schema_file(policy: &str) -> String {
    format!("{policy}.schema.json")
}

/// The text of a new override. Its comments show the values of `policy`, the one in force.
fn starter_text(policy: &Policy, format: Format) -> String {
    let name = policy.spec.name;
    let schema_file = schema_file(policy.spec.name);
    let is = format.separator();
    let (head, params, indent) = match format {
        Format::Toml => (format!("#:schema ./{schema_file}\npolicy = \"{name}\""), "[params]", ""),
        Format::Yaml | Format::Json => (
            format!("# yaml-language-server: $schema=./{schema_file}\npolicy: {name}"),
            "params:",
            "  ",
        ),
    };
    let mut text = format!(
        "{head}\n\n\
         # Only what differs belongs here: remove the `# ` before a line to change it.\n\
         # `o2b policy show {name}` prints the rules, and `o2b policy reference` their facts.\n\
         # Check an edit with `o2b policy lint`, `o2b policy test` and `o2b policy diff <this file>`.\n\n\
         {params}\n"
    );
    let described = schema::for_params(policy.spec);
    for param in policy.param_origins() {
        let about =
            described["properties"][&param.name]["description"].as_str().unwrap_or_default();
        text.extend(
            textwrap::wrap(about, COMMENT_WIDTH).iter().map(|row| format!("{indent}## {row}\n")),
        );
        text.push_str(&format!("{indent}# {}{is}{}\n\n", param.name, format.inline(&param.value)));
    }
    text.push_str(
        "## A rule replaces the one with its id, and `disabled` drops it. A new rule goes first,\n\
         ## unless `before` names the rule to stand before. This is one of the present rules:\n",
    );
    text.extend(example_rule(policy, format).lines().map(|row| format!("# {row}\n")));
    text
}

/// Uncomments the line that [`starter_text`] wrote for `param`, so that the key does not stand
/// twice. `None` if there is no such line.
fn with_param_in_force(text: &str, format: Format, param: &str) -> Option<String> {
    let comment = format!("# {param}{}", format.separator());
    let line = markdown::lines(text).find(|line| line.text.trim_start().starts_with(&comment))?;
    let (before, rest) = text.split_at(line.span.start);
    // A line without a description above it is the user's own.
    before.lines().next_back().filter(|row| row.trim_start().starts_with("## "))?;
    let edited = format!("{before}{}", rest.replacen("# ", "", 1));
    format.parse(&edited).ok()?["params"].get(param).map(|_| edited)
}

/// A policy rule to show as an example: the shortest condition, preferring one that reads a param.
fn example_rule(policy: &Policy, format: Format) -> String {
    let rules = policy
        .spec
        .decision_names()
        .flat_map(|decision| policy.rules(decision).iter().map(move |rule| (decision, rule)));
    let conditional =
        rules.filter_map(|(decision, rule)| Some((decision, rule, rule.when.as_deref()?)));
    let Some((decision, rule, when)) =
        conditional.min_by_key(|(.., when)| (!when.contains("params."), when.len()))
    else {
        return String::new();
    };
    let (opening, indent) = match format {
        Format::Toml => (format!("[[rules.{decision}]]\n"), ""),
        Format::Yaml | Format::Json => (format!("rules:\n  {decision}:\n    - "), "      "),
    };
    let entries = [
        ("id", rule.id.as_str().into()),
        ("when", when.into()),
        ("then", rule.then.clone()),
        ("why", rule.why.as_str().into()),
    ];
    let rows =
        entries.map(|(key, value)| format!("{key}{}{}", format.separator(), format.inline(&value)));
    format!("{opening}{}", rows.join(&format!("\n{indent}")))
}
