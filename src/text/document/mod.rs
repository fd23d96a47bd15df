//! Editing one value of a JSON, TOML or YAML file that belongs to someone else.
//!
//! [`edit`] narrows an [`Edit`] down to one splice, which `json`, `toml` or `yaml` makes in its own
//! way. The result is parsed again, and must differ from the original in the intended value alone,
//! or the edit is refused. [`merge()`] builds on that to carry a change over to another copy.

mod json;
mod merge;
mod toml;
pub(super) mod yaml;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Flaw, Format};
pub use merge::{Merged, merge};

/// One change at a path of keys.
#[derive(Debug, Clone, Copy)]
pub enum Edit<'a> {
    /// Replaces the value whole, making any tables that lead to it.
    Set(&'a Value),
    /// Removes the key, and the tables that this leaves empty.
    Remove,
    /// Adds an item to the end of a list. A lone value becomes the list's first item.
    Push(&'a Value),
    /// Takes an item out of a list, and removes the list if this leaves it empty.
    Pull(&'a Value),
    /// Replaces an item of a list, or adds `new` if `old` is not there. In JSON the new item keeps
    /// the old one's place.
    Swap { old: &'a Value, new: &'a Value },
}

/// What a format is asked to do. The tables that lead to the path's last key may be missing
/// only for `Set`.
#[derive(Debug, Clone, Copy)]
enum Splice<'a> {
    Set(&'a Value),
    Remove,
    Append(&'a Value),
    RemoveItem(usize),
    /// For JSON alone.
    SetItem(usize, &'a Value),
}

/// The document's value. A file with nothing in it is an empty table.
pub fn read(format: Format, text: &str) -> Result<Value, Flaw> {
    match format.parse(text)? {
        Value::Null => Ok(Map::new().into()),
        table @ Value::Object(_) => Ok(table),
        _ => Err(Flaw::whole("the file holds a list or a single value, where keys are expected")),
    }
}

/// A flaw at the value that `path` leads to.
pub fn flaw_at(format: Format, text: &str, path: &[String], message: impl Into<String>) -> Flaw {
    Flaw::at(text, format.outline(text).nearest(path).span.start, message.into())
}

/// The document as a `T`. A value that does not fit is a flaw at its place.
pub fn typed<T: DeserializeOwned>(format: Format, text: &str) -> Result<T, Flaw> {
    serde_path_to_error::deserialize(read(format, text)?).map_err(|error| {
        let steps =
            error.path().iter().map(|step| step.to_string().trim_matches(['[', ']']).to_owned());
        flaw_at(format, text, &steps.collect_vec(), error.inner().to_string())
    })
}

/// The value at `path`. A null counts as absent.
pub fn get<'v>(document: &'v Value, path: &[String]) -> Option<&'v Value> {
    path.iter().try_fold(document, |table, key| table.get(key)).filter(|value| !value.is_null())
}

/// The items of the list at `path`. A lone value is a list of one.
pub fn items<'v>(document: &'v Value, path: &[String]) -> &'v [Value] {
    get(document, path)
        .map_or(&[], |found| found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice))
}

fn holds(document: &Value, path: &[String], item: &Value) -> bool {
    items(document, path).contains(item)
}

/// `text` with the edit made at `path`, or a flaw if that cannot be done safely. An edit that has
/// nothing to do returns the text as it is.
pub fn edit(format: Format, text: &str, path: &[String], edit: Edit<'_>) -> Result<String, Flaw> {
    let mut document = read(format, text)?;
    let at = |path: &[String], message: String| flaw_at(format, text, path, message);
    let found = get(&document, path).cloned();
    let as_list;
    let (path, splice) = match (edit, &found) {
        (Edit::Set(value), found) if found.as_ref() != Some(value) => (path, Splice::Set(value)),
        (Edit::Swap { old, new }, found) => match found
            .as_ref()
            .and_then(Value::as_array)
            .and_then(|items| items.iter().position(|item| item == old))
        {
            Some(index) if format == Format::Json => (path, Splice::SetItem(index, new)),
            _ => {
                return self::edit(
                    format,
                    &self::edit(format, text, path, Edit::Pull(old))?,
                    path,
                    Edit::Push(new),
                );
            }
        },
        (Edit::Remove, Some(_)) => (emptied(&document, path), Splice::Remove),
        (Edit::Push(item), Some(Value::Array(_))) if !holds(&document, path, item) => {
            (path, Splice::Append(item))
        }
        (Edit::Push(_), Some(Value::Object(_))) => {
            return Err(at(path, format!("`{}` is not a list", path.join("."))));
        }
        (Edit::Push(item), lone) if !holds(&document, path, item) => {
            as_list = lone.iter().chain([item]).cloned().collect();
            (path, Splice::Set(&as_list))
        }
        (Edit::Pull(item), Some(Value::Array(items))) if items.len() > 1 => {
            match items.iter().rposition(|held| held == item) {
                Some(index) => (path, Splice::RemoveItem(index)),
                None => return Ok(text.to_owned()),
            }
        }
        (Edit::Pull(item), _) if holds(&document, path, item) => {
            (emptied(&document, path), Splice::Remove)
        }
        _ => return Ok(text.to_owned()),
    };

    foresee(&mut document, path, splice).map_err(|depth| {
        at(&path[..depth], format!("`{}` is not a table", path[..depth].join(".")))
    })?;
    let edited = match format {
        Format::Json => json::splice(text, path, splice),
        Format::Toml => toml::splice(text, path, splice),
        Format::Yaml => yaml::splice(text, path, splice),
    };
    edited
        .filter(|edited| read(format, edited).is_ok_and(|read_back| read_back == document))
        .ok_or_else(|| {
            at(
                path,
                format!("`{}` is written in a way that cannot be edited safely", path.join(".")),
            )
        })
}

/// What to remove so that no empty table is left: `a` for the path `a.b`, if `b` is its only key.
fn emptied<'p>(document: &Value, path: &'p [String]) -> &'p [String] {
    let is_alone = |depth: usize| {
        get(document, &path[..depth])
            .and_then(Value::as_object)
            .is_some_and(|table| table.len() == 1)
    };
    let emptied = (1..path.len()).rev().take_while(|&depth| is_alone(depth)).count();
    &path[..path.len() - emptied]
}

/// Makes the change to the parsed value, which the edited text must then match. Fails with the
/// depth at which something is not a table.
fn foresee(document: &mut Value, path: &[String], splice: Splice<'_>) -> Result<(), usize> {
    let mut place = document;
    for (depth, key) in path.iter().enumerate() {
        if place.is_null() {
            *place = Map::new().into();
        }
        let table = place.as_object_mut().ok_or(depth)?;
        if depth + 1 == path.len() && matches!(splice, Splice::Remove) {
            table.shift_remove(key);
            return Ok(());
        }
        place = table.entry(key).or_insert(Value::Null);
    }
    match (splice, place) {
        (Splice::Append(item), Value::Array(items)) => items.push(item.clone()),
        (Splice::RemoveItem(index), Value::Array(items)) => drop(items.remove(index)),
        (Splice::SetItem(index, item), Value::Array(items)) => items[index] = item.clone(),
        (Splice::Set(value), place) => *place = value.clone(),
        _ => {}
    }
    Ok(())
}

/// `value` inside a table for each of `keys`.
fn nested(keys: &[String], value: &Value) -> Value {
    keys.iter()
        .rev()
        .fold(value.clone(), |inner, key| Map::from_iter([(key.clone(), inner)]).into())
}
