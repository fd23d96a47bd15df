//! Carrying a change over to a document that someone has since edited, or rewritten whole.
//!
//! [`merge`] compares three versions key by key, and replays the differences as [`Edit`]s.

use serde_json::Value;

use super::{Edit, edit, get, read};
use crate::text::Format;
use crate::text::merge::three_way;

/// The result of [`merge`].
#[derive(Debug)]
pub struct Merged {
    pub text: String,
    /// False if both sides changed one value. The text then has the value that was found.
    pub is_clean: bool,
}

/// `found` with the change from `base` to `changed`. `None` if one of them cannot be read, or
/// `found` cannot be edited safely.
///
/// The keys decide what the result must mean. Merging by lines restores layout too, so that is
/// preferred whenever it means the same.
pub fn merge(format: Format, base: &str, changed: &str, found: &str) -> Option<Merged> {
    let [was, wanted, now] = [base, changed, found].map(|text| read(format, text).ok());
    let documents = [was?, wanted?, now?];
    let mut edits = Vec::new();
    let is_clean = compare(&[], documents.each_ref(), &mut edits);
    let by_keys = edits
        .iter()
        .try_fold(found.to_owned(), |text, (path, step)| edit(format, &text, path, *step).ok())?;
    let by_lines = three_way(base.as_bytes(), changed.as_bytes(), found.as_bytes())
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .filter(|text| read(format, text) == read(format, &by_keys));
    Some(Merged { text: by_lines.unwrap_or(by_keys), is_clean })
}

/// Collects the edits under `path`, and tells whether it met no conflict.
fn compare<'v>(
    path: &[String],
    documents @ [base, changed, _]: [&'v Value; 3],
    edits: &mut Vec<(Vec<String>, Edit<'v>)>,
) -> bool {
    let sides @ [was, wanted, found] = documents.map(|document| get(document, path));
    if was == wanted || found == wanted {
        return true;
    }
    let all = |is_kind: fn(&Value) -> bool| sides.into_iter().flatten().all(is_kind);
    // Going into what is on every side, and not replacing it, keeps the comments in it.
    let is_shared = !sides.contains(&None)
        && (all(Value::is_array) || all(Value::is_object))
        && wanted.is_some_and(|wanted| !is_empty(wanted));
    if found == was && !is_shared && !path.is_empty() {
        edits.push((path.to_vec(), wanted.map_or(Edit::Remove, Edit::Set)));
        return true;
    }
    if all(Value::is_array) {
        let [was, wanted] =
            [was, wanted].map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        let added = wanted.iter().filter(|item| !was.contains(item)).map(Edit::Push);
        let dropped = was.iter().filter(|item| !wanted.contains(item)).map(Edit::Pull);
        edits.extend(added.chain(dropped).map(|step| (path.to_vec(), step)));
        return true;
    }
    // A table with strings of its own is one thing, and half of it is of no use to anyone.
    let entries = |document| get(document, path).and_then(Value::as_object).into_iter().flatten();
    let is_record = entries(base).chain(entries(changed)).any(|(_, value)| value.is_string());
    if !all(Value::is_object) || (is_record && sides.contains(&None)) {
        return false;
    }
    let new = entries(changed).filter(|(key, _)| was.and_then(|was| was.get(key)).is_none());
    let conflicts = new
        .chain(entries(base))
        .filter(|(key, _)| !compare(&[path, std::slice::from_ref(key)].concat(), documents, edits));
    // Counting visits every key, where `any` would stop collecting edits at the first conflict.
    conflicts.count() == 0
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|keys| keys.is_empty())
}
