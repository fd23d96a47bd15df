//! Splicing TOML, through `toml_edit`.
//!
//! That crate normalises line ends and may regroup dotted keys. So [`splice`] prints the document
//! before and after the edit, and carries only the lines that differ over to the original.

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Splice, nested};
use crate::text::merge;

/// The edited text, or `None` if TOML cannot hold the value or the lines do not merge.
pub(super) fn splice(text: &str, path: &[String], splice: Splice<'_>) -> Option<String> {
    let mut plain = text.replace("\r\n", "\n");
    if !plain.is_empty() && !plain.ends_with('\n') {
        plain.push('\n');
    }
    let mut document: DocumentMut = plain.parse().ok()?;
    let unedited = document.to_string();
    apply(document.as_table_mut(), false, path, splice)?;

    let edited =
        merge::three_way(unedited.as_bytes(), document.to_string().as_bytes(), plain.as_bytes())?;
    Some(merge::carry_over(text, &String::from_utf8(edited).ok()?))
}

fn apply(
    table: &mut dyn TableLike,
    is_inline: bool,
    path: &[String],
    splice: Splice<'_>,
) -> Option<()> {
    let (key, rest) = path.split_first()?;
    match (table.get_mut(key), splice) {
        (Some(inner), _) if !rest.is_empty() => {
            let is_inline = inner.is_inline_table();
            apply(inner.as_table_like_mut()?, is_inline, rest, splice)?;
        }
        (Some(Item::Value(old)), Splice::Set(value)) => {
            let decor = old.decor().clone();
            *old = inline(value)?;
            *old.decor_mut() = decor;
        }
        (old, Splice::Set(value)) => {
            let value = nested(rest, value);
            let mut new =
                if is_inline { Item::Value(inline(&value)?) } else { item(&value, rest.len())? };
            if let (Some(Item::Table(old)), Item::Table(new)) = (old, &mut new) {
                new.set_position(old.position());
                *new.decor_mut() = old.decor().clone();
            }
            table.insert(key, new);
        }
        (Some(Item::ArrayOfTables(list)), Splice::Append(value)) => {
            list.push(item(value, 0)?.into_table().ok()?)
        }
        (Some(Item::ArrayOfTables(list)), Splice::RemoveItem(index)) => drop(list.remove(index)),
        (Some(list), Splice::Append(value)) => list.as_array_mut()?.push(inline(value)?),
        (Some(list), Splice::RemoveItem(index)) => drop(list.as_array_mut()?.remove(index)),
        (_, Splice::SetItem(..)) => return None,
        (_, Splice::Remove) => drop(table.remove(key)),
        (None, _) => return None,
    }
    Some(())
}

/// `value` as TOML. Tables get headers down to `depth` levels below this one, and deeper ones are
/// inline.
fn item(value: &Value, depth: usize) -> Option<Item> {
    if let Some(items @ [Value::Object(_), ..]) = value.as_array().map(Vec::as_slice) {
        let tables: Option<_> =
            items.iter().map(|table| item(table, 0)?.into_table().ok()).collect();
        return tables.map(Item::ArrayOfTables).or_else(|| inline(value).map(Item::Value));
    }
    let Value::Object(entries) = value else {
        return inline(value).map(Item::Value);
    };
    let mut table = Table::new();
    table.set_implicit(!entries.is_empty());
    for (key, value) in entries {
        table.insert(
            key,
            if depth == 0 { Item::Value(inline(value)?) } else { item(value, depth - 1)? },
        );
    }
    Some(Item::Table(table))
}

/// `None` for null, which TOML lacks.
fn inline(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?
        }
        Value::String(text) => text.into(),
        Value::Array(items) => {
            toml_edit::Value::Array(items.iter().map(inline).collect::<Option<_>>()?)
        }
        Value::Object(entries) => entries
            .iter()
            .map(|(key, value)| Some((key, inline(value)?)))
            .collect::<Option<InlineTable>>()?
            .into(),
    })
}
