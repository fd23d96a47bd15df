//! Removing secrets from text before it is stored or shown.
//!
//! Secrets are known by their shape or by the name in front of them, never by entropy: a git
//! hash or a UUID looks just as random and is worth keeping.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Splices;

/// What stands where a secret was.
pub const MASK: &str = "[REDACTED]";

/// One kind of secret. A pattern masks its group `secret`, or else its whole match.
struct Shape {
    /// Lower-case text that every match holds. Compiling a pattern costs more than most
    /// commands do, so it waits until one of these is seen.
    hints: &'static [&'static str],
    pattern: &'static str,
}

const NAMES: &[&str] = &["passw", "secret", "token", "key"];

const SHAPES: [Shape; 9] = [
    Shape {
        hints: &["private key"],
        pattern: r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*-----|\z)",
    },
    // A password may hold a slash, but digits before one are a port.
    Shape {
        hints: &["://"],
        pattern: r"(?x) :// (?<secret>
            [^\s/:@]* : (?: [^\s/?\#]+ | [0-9]*[^\s0-9/?\#][^\s@]* ) | [A-Za-z0-9_-]{20,} ) @",
    },
    // Only `sk-` needs a word boundary. Others may follow a `\n`, a `%3D` or an underscore.
    Shape {
        hints: &[
            "sk-",
            "k_live_",
            "k_test_",
            "whsec_",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "glpat-",
            "xox",
            "xapp-",
            "akia",
            "asia",
            "aiza",
            "ya29.",
            "npm_",
            "pypi-",
            "hf_",
            "gsk_",
            "xai-",
            "sg.",
            "dop_v1_",
            "shpat_",
            "eyj",
        ],
        pattern: r"(?x-u)
              sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{16,} | \b sk-[\w-]*[A-Za-z0-9]{20,}[\w-]*
            | sk-[A-Za-z0-9]{32,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_\w{24,}
            | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
            | (?:xox[abeprs]|xapp)-[\w-]{10,}
            | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w-]{20,}
            | (?:npm_|hf_|gsk_|xai-|dop_v1_|shpat_)[A-Za-z0-9]{30,} | pypi-[\w-]{50,}
            | SG\.[\w-]{20,}\.[\w-]{20,}
            | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    },
    Shape {
        hints: &["hooks.slack.com/", "/api/webhooks/"],
        pattern: r"(?-u)(?:hooks\.slack\.com/services|/api/webhooks)/(?<secret>[\w/-]{20,})",
    },
    Shape {
        hints: &["authorization"],
        pattern: r"(?i-u)authorization:\s*(?:bearer|basic|token)\s+(?<secret>[\w.~+/-]{6,}=*)",
    },
    Shape { hints: &["bearer"], pattern: r"(?i-u)\bbearer\s+(?<secret>[\w.~+/-]{16,}=*)" },
    // Whatever stands in quotes behind such a name, unless it names a variable or a placeholder.
    Shape {
        hints: NAMES,
        pattern: r#"(?xi) (?:passw(?:or)?d | secret | token | (?:api|access|secret|private)[_-]?key)
            ["']?\ ?[:=]\ ? (?<secret> "[^"$<{\[\n][^"\n]*" | '[^'$<{\[\n][^'\n]*' )"#,
    },
    Shape {
        hints: &["passw"],
        pattern: r#"(?i)passw(?:or)?d=(?<secret>[^\s"'`$<{\[&][^\s"'`&]*)"#,
    },
    // Without quotes it may be code or a sentence, so the value must mix letters and digits, or
    // be longer than a word.
    Shape {
        hints: NAMES,
        pattern: r#"(?xi-u) (?:passw(?:or)?d | secret | token | (?:api|access|secret|private)[\ _-]?key)
            \ ?[:=]\ ? (?<secret>
                (?: [\w./+-]*[a-z][0-9] | [\w./+-]*[0-9][a-z] | [a-z/+]{20} ) [\w./+=!@\#%^*-]* )"#,
    },
];

/// `text` with private regions and credentials masked.
pub fn redact(text: &str) -> String {
    static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

    let mut splices = Splices::default();
    private_regions(text).into_iter().for_each(|region| splices.replace(region, MASK));
    let mut text = splices.apply(text);
    let lower = text.to_ascii_lowercase();
    for (shape, compiled) in SHAPES.iter().zip(&COMPILED) {
        if shape.hints.iter().any(|hint| lower.contains(hint)) {
            let regex =
                compiled.get_or_init(|| Regex::new(shape.pattern).expect("a tested pattern"));
            if let Cow::Owned(masked) = regex.replace_all(&text, mask) {
                text = masked;
            }
        }
    }
    text
}

/// Redacts every string inside `value`.
pub fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact(text),
        Value::Array(items) => items.iter_mut().for_each(redact_strings),
        Value::Object(entries) => entries.values_mut().for_each(redact_strings),
        _ => {}
    }
}

fn mask(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let secret = found.name("secret").unwrap_or(whole);
    let (start, end) = (secret.start() - whole.start(), secret.end() - whole.start());
    format!("{}{MASK}{}", &whole.as_str()[..start], &whole.as_str()[end..])
}

/// The spans of `<private>` regions, tags included. Regions nest, and one that is never closed
/// runs to the end: both err towards hiding.
pub fn private_regions(text: &str) -> Vec<Range<usize>> {
    let is_tag = |offset: usize, tag: &str| {
        let (name, rest) = text[offset..].split_at_checked(tag.len()).unwrap_or_default();
        name.eq_ignore_ascii_case(tag) && rest.starts_with(|c: char| c == '>' || c.is_whitespace())
    };
    let (mut regions, mut start, mut depth) = (Vec::new(), 0, 0);
    for (offset, _) in text.match_indices('<') {
        if is_tag(offset, "<private") {
            start = if depth == 0 { offset } else { start };
            depth += 1;
        } else if depth > 0 && is_tag(offset, "</private") {
            depth -= 1;
            let end = text[offset..].find('>').map_or(text.len(), |end| offset + end + 1);
            regions.extend((depth == 0).then_some(start..end));
        }
    }
    regions.extend((depth > 0).then_some(start..text.len()));
    regions
}
