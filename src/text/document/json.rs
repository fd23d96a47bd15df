//! Splicing JSON with comments, through a syntax tree that keeps every token.
//!
//! [`splice`] changes one node and prints the tree again, so comments and layout stay.

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Splice, nested};
use crate::text::encoding;
use crate::text::format::JSON_DIALECT;

/// The edited text, or `None` if the document has no place for this splice.
pub(super) fn splice(text: &str, path: &[String], splice: Splice<'_>) -> Option<String> {
    let root = CstRootNode::parse(&encoding::hide(text), &JSON_DIALECT).ok()?;
    let (object, rest) = descend(root.object_value_or_create()?, path);
    let property = object.get(&rest[0]);
    let list = || property.as_ref().and_then(CstObjectProp::array_value);
    match (splice, &property) {
        (Splice::Set(value), Some(property)) => {
            property.set_value(input(&nested(&rest[1..], value)))
        }
        (Splice::Set(value), None) => {
            drop(object.append(&rest[0], input(&nested(&rest[1..], value))))
        }
        (Splice::Append(item), _) => {
            let list = list()?;
            // A list of one has no style to keep yet, and ours grow long.
            if list.elements().len() <= 1 && text.trim().contains('\n') {
                list.ensure_multiline();
            }
            list.append(input(item));
        }
        (Splice::RemoveItem(index), _) => list()?.elements().into_iter().nth(index)?.remove(),
        (Splice::SetItem(index, item), _) => {
            drop(list()?.elements().into_iter().nth(index)?.as_object()?.replace_with(input(item)))
        }
        (Splice::Remove, _) => property?.remove(),
    }
    Some(encoding::restore(text, root.to_string()))
}

/// The innermost object on the way to the path's last key, and the keys that are left.
fn descend(object: CstObject, path: &[String]) -> (CstObject, &[String]) {
    match object.object_value(&path[0]).filter(|_| path.len() > 1) {
        Some(inner) => descend(inner, &path[1..]),
        None => (object, path),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(entries) => CstInputValue::Object(
            entries.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}
