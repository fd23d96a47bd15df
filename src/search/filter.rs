//! Narrowing a search by path, date and property.

use serde_json::{Map, Value};

use super::find::Request;
use crate::error::Result;
use crate::index::{Document, Index};
use crate::text::words;
use crate::time;
use crate::vault::properties;

impl Request {
    pub(super) fn admits(&self, document: &Document, index: &Index) -> Result<bool> {
        let is_under = |prefix: &String| {
            let prefix = words::fold(prefix).replace('\\', "/");
            words::fold(&document.path)
                .starts_with(prefix.trim_start_matches("./").trim_start_matches('/'))
        };
        Ok(time::is_within(document.date, self.since, self.until)
            && self.path_prefix.as_ref().is_none_or(is_under)
            && (self.properties.is_empty()
                || has_all(&index.details(document)?.properties, &self.properties)))
    }
}

/// Each wanted key has one of its wanted values. A tag also stands for those nested under it.
fn has_all(properties: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    let plain =
        |value: &str| words::fold(value.trim().trim_matches(['[', ']']).trim_start_matches('#'));
    wanted.iter().all(|(key, choices)| {
        let is_tag = ["tag", "tags"].iter().any(|name| words::same(key, name));
        let choices: Vec<_> =
            properties::scalars(choices).iter().map(|choice| plain(choice)).collect();
        properties::values_of(properties, if is_tag { "tags" } else { key }).any(|value| {
            let value = plain(&value);
            let mut rests = choices.iter().filter_map(|choice| value.strip_prefix(choice.as_str()));
            rests.any(|rest| rest.is_empty() || (is_tag && rest.starts_with('/')))
        })
    })
}
