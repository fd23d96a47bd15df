//! Paging through a long list.
//!
//! A tool starts a [`Walk`] from its request, and gives it keyed rows. It gets back one page, and a
//! cursor to the next. A cursor holds the sort key of the last row that was returned, not an
//! offset, so rows that come or go do not shift a walk. It is bound to the tool and the filters
//! that made it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::text::sha256;

/// The most rows that a page may hold.
pub const MAX_LIMIT: usize = 500;
const MAX_CURSOR_BYTES: usize = 16 * 1024;

/// A walk through rows that are ordered by a key `K`.
#[derive(Debug)]
pub struct Walk<K> {
    /// A short hash of the list's name and filters, which a cursor must match.
    query: String,
    limit: usize,
    /// How many rows the earlier pages held.
    seen: usize,
    /// The key of the last row of the previous page.
    pub after: Option<K>,
}

// The arguments of a list that has no filters.
#[derive(Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Paging {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// What every page says beside its rows.
#[derive(Debug, Serialize)]
pub struct Rest {
    pub total: usize,
    pub next_cursor: Option<String>,
}

impl<K: Ord + Serialize + DeserializeOwned> Walk<K> {
    /// Starts or resumes a walk through the list named `list`. The `cursor` and `limit` (or
    /// `raw_limit`) of `request` say where and how far; its other keys are the query.
    pub fn start(list: &str, request: &impl Serialize, default_limit: usize) -> Result<Self> {
        let Walk { query, limit, seen, after } =
            Walk::untyped(list, json!(request), default_limit)?;
        let after = after.map(K::deserialize).transpose().map_err(|_| refusal("is malformed"))?;
        Ok(Self { query, limit, seen, after })
    }

    /// The next page of all `rows`, given in any order.
    pub fn page<T>(self, mut rows: Vec<(K, T)>) -> (Vec<T>, Rest) {
        rows.sort_by(|(a, _), (b, _)| a.cmp(b));
        let total = rows.len();
        let (rows, rest) = self.scan(rows);
        (rows, Rest { total, ..rest })
    }

    /// The next page of `rows`, which come in order. It takes only one row past the page, so its
    /// total is a lower bound until the last page.
    pub fn scan<T>(self, rows: impl IntoIterator<Item = (K, T)>) -> (Vec<T>, Rest) {
        let mut ahead =
            rows.into_iter().filter(|(key, _)| self.after.as_ref().is_none_or(|after| key > after));
        let (keys, page): (Vec<_>, Vec<_>) = ahead.by_ref().take(self.limit).unzip();
        let seen = self.seen + page.len();
        let last = keys.last().filter(|_| page.len() == self.limit && ahead.next().is_some());
        let next_cursor =
            last.map(|key| URL_SAFE_NO_PAD.encode(json!([self.query, seen, key]).to_string()));
        (page, Rest { total: seen + usize::from(last.is_some()), next_cursor })
    }
}

impl Walk<Value> {
    /// [`Walk::start`], with the key left as the cursor has it, so that it is compiled once.
    fn untyped(list: &str, mut request: Value, default_limit: usize) -> Result<Self> {
        let mut take = |key| request.as_object_mut()?.remove(key).filter(|value| !value.is_null());
        let cursor = take("cursor");
        let given = take("limit").or(take("raw_limit"));
        let given = given.and_then(|limit| usize::deserialize(limit).ok());
        request.sort_all_objects();
        let walk = Self {
            query: sha256(format!("{list}{request}"))[..8].to_owned(),
            limit: limit(given, default_limit, MAX_LIMIT)?,
            seen: 0,
            after: None,
        };
        match cursor.as_ref().and_then(Value::as_str) {
            Some(cursor) => walk.resumed(cursor),
            None => Ok(walk),
        }
    }

    fn resumed(self, cursor: &str) -> Result<Self> {
        let bytes = (cursor.len() <= MAX_CURSOR_BYTES)
            .then(|| URL_SAFE_NO_PAD.decode(cursor).ok())
            .flatten();
        let parts =
            bytes.and_then(|bytes| serde_json::from_slice::<(String, u32, Value)>(&bytes).ok());
        let (query, seen, key) = parts.ok_or_else(|| refusal("is malformed"))?;
        if query != self.query {
            return Err(refusal("belongs to another query"));
        }
        Ok(Self { seen: seen as usize, after: Some(key), ..self })
    }
}

fn refusal(why: &str) -> Error {
    Error::invalid(format!("the cursor {why}"))
        .help("repeat the call with its next_cursor as it was given, or start again without one")
}

/// The `limit` argument, or `default`. Refuses one that is not from 1 to `most`.
pub fn limit(given: Option<usize>, default: usize, most: usize) -> Result<usize> {
    Some(given.unwrap_or(default))
        .filter(|limit| (1..=most).contains(limit))
        .ok_or_else(|| Error::invalid(format!("the limit must be from 1 to {most}")))
}
