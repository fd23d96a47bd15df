//! The guard that all text passes before it leaves this machine. An adapter takes nothing else.
//!
//! Private pages never reach it, as the index does not hold them. It is stricter than the redaction
//! of what we store, since here a lost git hash costs nothing.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::route::Route;
use crate::text::{self, MASK, line};

/// Of any one text, after it is redacted.
const MAX_CHARS: usize = 2000;

/// A telling name, and then the rest of its line: a passphrase has spaces.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(?:api|access|secret|private)[ _-]?key|token|bearer|secret|authorization|pass(?:w(?:or)?d|phrase)|[_-]pass|pwd|credentials?";
    Regex::new(&format!(r#"(?i)((?:{names})["'*_`]*[ \t]*(?:::|=>|[:=])[ \t]*)[^\n]*"#))
        .expect("a tested pattern")
});
static LONG_RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/_=-]{24,}").expect("a tested pattern"));
/// Whoever wrote a closing tag alone meant something before it to be private.
static UP_TO_CLOSING_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\A.*</private\s*>").expect("a tested pattern"));

/// Whether what follows `text` on its line would be masked.
pub fn names_a_secret(text: &str) -> bool {
    ASSIGNED.is_match(text)
}

/// A state that may be sent.
#[derive(Debug)]
pub struct Cleared(Value);

impl Cleared {
    pub fn new(mut state: Value, route: &Route) -> Self {
        text::each_string(&mut state, &|leaf| line::shorten(&redact(leaf, route), MAX_CHARS));
        Self(state)
    }

    pub fn state(&self) -> &Value {
        &self.0
    }
}

pub fn redact(text: &str, route: &Route) -> String {
    // Hidden characters go first, or one inside a secret would carry it past.
    let text = text::redact(&line::visible(text));
    let text = route.key.as_ref().map_or(text.clone(), |key| text.replace(&key.0, MASK));
    let text = UP_TO_CLOSING_TAG.replace(&text, MASK);
    let text = ASSIGNED.replace_all(&text, format!("${{1}}{MASK}"));
    let masked = |found: &Captures<'_>| {
        if looks_random(&found[0]) { MASK.to_owned() } else { found[0].to_owned() }
    };
    LONG_RUN.replace_all(&text, masked).into_owned()
}

/// A slug or a path has only short parts, and a name in camel case has few capitals.
fn looks_random(run: &str) -> bool {
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed = 4 * capitals > run.len() && run.contains(|c: char| c.is_ascii_lowercase());
    (is_mixed || run.contains(|c: char| c.is_ascii_digit()))
        && run.split(['-', '_', '/']).any(|part| part.len() >= 12)
}
