//! A host's edits with their variables filled in: what its files are to hold on this machine.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::ledger::Claim;
use super::policy::{Action, Edit};
use super::variables::Variables;
use crate::text::template;

#[derive(Debug)]
pub struct Wanted<'a> {
    pub edit: &'a Edit,
    /// The files that it may go into, the preferred ones first.
    pub candidates: Vec<PathBuf>,
    pub key: Vec<String>,
    pub value: Value,
}

/// Where two edits set one key, the later wins.
pub fn wanted<'a>(edits: &'a [Edit], variables: &Variables<'_>) -> Vec<Wanted<'a>> {
    let mut all: Vec<Wanted<'a>> = Vec::new();
    for edit in edits.iter().filter(|edit| applies(edit, variables)) {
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
    let templates = servers.map(|edit| json!([edit.file, edit.key, edit.value]).to_string());
    let templates = String::from_iter(templates);
    let names = template::names(&templates).ok()?;
    names.into_iter().find(|name| variables.get(name).is_none()).map(str::to_owned)
}

fn applies(edit: &Edit, variables: &Variables<'_>) -> bool {
    let matches = |(name, values): (&String, &Vec<String>)| {
        let found = variables
            .get(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        found.is_some() && values.iter().any(|value| variables.text(value) == found)
    };
    edit.only_if.iter().all(matches) && !edit.unless.iter().any(matches)
}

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
    variables.path(&edit.file)?;
    Some(Wanted {
        edit,
        candidates: candidates(edit, variables),
        key: edit.key.iter().map(|key| variables.text(key)).collect::<Option<_>>()?,
        value: variables.fill(edit.value.as_ref().unwrap_or(&Value::Null))?,
    })
}

fn candidates(edit: &Edit, variables: &Variables<'_>) -> Vec<PathBuf> {
    edit.prefer.iter().chain([&edit.file]).filter_map(|file| variables.path(file)).collect()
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
