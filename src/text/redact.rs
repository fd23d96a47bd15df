//! Hiding secrets, in two strengths.
//!
//! [`redact`] is for text that is stored or shown. It knows a secret by its shape or by the name in
//! front of it, never by entropy: a git hash or a UUID looks just as random and is worth keeping.
//!
//! [`mask`] is for showing someone's settings, and errs the other way. The file itself keeps what
//! is masked, so whatever could be a secret goes.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Format, Outline, Splices};

/// What stands where a secret was.
pub const MASK: &str = "[REDACTED]";

/// One kind of secret. A pattern masks its group `secret`, or else its whole match.
struct Shape {
    /// Lower-case text that every match holds. Compiling a pattern costs more than most
    /// commands do, so it waits until one of these is seen.
    hints: &'static [&'static str],
    pattern: &'static str,
}

/// The hints of the shapes that go by the name in front of a secret.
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
            ["'*_`]*[\ \t]* (?: ::\  | [:=] ) [*_]*[\ \t]* (?<secret> "[^"$<{\[\n][^"\n]*" | '[^'$<{\[\n][^'\n]*' )"#,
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
            [*_`]*[\ \t]* (?: ::\  | [:=] ) (?:\*\*|__)?[\ \t]*`? (?<secret>
                (?: [\w./+-]*[a-z][0-9] | [\w./+-]*[0-9][a-z] | [a-z/+]{20} ) [\w./+=!@\#%^*-]* )"#,
    },
];

/// Keys, and flags in a list of arguments, behind which anything may be a secret.
static TELLING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = "env|header|token|secret|pass|pwd|(^|[_-])pat$|credential|auth|key$|keys$|api[_-]?key|cookie|bearer|dsn|history";
    Regex::new(&format!("(?i-u){names}")).expect("a tested pattern")
});

/// Keys that say how to start or reach another program. A secret may be anywhere in those.
const LAUNCH_KEYS: [&str; 9] =
    ["command", "cmd", "bash", "args", "url", "uri", "httpUrl", "serverUrl", "base_url"];

/// A value in a URL's query, one given to a telling name, a long run of letters and digits, or a UUID.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi)
          (?<lead> [?&][\w.-]+=
            | (?:token|secret|pass(?:w\w*)?|pwd|key|auth\w*) (?: = | :\ ? ) ["']?
            | --[\w-]*(?:token|secret|password|key|user)\  | \ -u\ ? | \ -p ) [^\s"'&,\[{\\][^\s"'&,\\]*
        | [A-Za-z0-9]{16,} | [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12}"#;
    Regex::new(pattern).expect("a tested pattern")
});

/// `text` with private regions and credentials masked.
pub fn redact(text: &str) -> String {
    mask_secrets(text, |_| 0)
}

/// Like [`redact`], but a secret of several lines leaves its line ends, so line numbers stay right.
pub fn redact_keeping_lines(text: &str) -> String {
    mask_secrets(text, |secret| secret.matches('\n').count())
}

/// Replaces each secret with [`MASK`], and as many line ends as `line_ends` gives for it.
fn mask_secrets(text: &str, line_ends: impl Fn(&str) -> usize) -> String {
    let mut splices = Splices::default();
    for span in secret_spans(text) {
        let mask = format!("{MASK}{}", "\n".repeat(line_ends(&text[span.clone()])));
        splices.replace(span, mask);
    }
    splices.apply(text)
}

/// The spans that [`redact`] masks, in order and without overlap.
pub fn secret_spans(text: &str) -> Vec<Range<usize>> {
    static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

    let mut spans = private_regions(text);
    if is_plain_prose(text) {
        return spans;
    }
    let lower = text.to_ascii_lowercase();
    for (shape, compiled) in SHAPES.iter().zip(&COMPILED) {
        if shape.hints.iter().any(|hint| lower.contains(hint)) {
            let regex =
                compiled.get_or_init(|| Regex::new(shape.pattern).expect("a tested pattern"));
            let found = regex.captures_iter(text);
            spans.extend(
                found.map(|found| found.name("secret").unwrap_or(found.get_match()).range()),
            );
        }
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

/// A quick test that no shape can match, since most values are a few short words. Every shape has a
/// `:`, an `=`, the dashes of a PEM key, or a long word.
fn is_plain_prose(text: &str) -> bool {
    const LONGEST_WORD: usize = "xoxb-0123456789".len() - 1;
    let is_plain =
        |word: &[u8]| word.len() <= LONGEST_WORD && !word.iter().any(|byte| b":=".contains(byte));
    text.as_bytes().split(|byte| *byte == b' ').all(is_plain) && !text.contains("-----")
}

/// Redacts every string inside `value`.
pub fn redact_strings(value: &mut Value) {
    each_string(value, &redact);
}

/// Replaces every string inside `value`. Keys stay.
pub fn each_string(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(entries) => entries.values_mut().for_each(|item| each_string(item, change)),
        _ => {}
    }
}

/// Where a `<private>` region starts that is never closed.
pub fn open_region(text: &str) -> Option<usize> {
    let last = private_regions(text).pop()?;
    (!text[last.clone()].to_ascii_lowercase().ends_with("</private>")).then_some(last.start)
}

/// The spans of `<private>` regions, tags included. Regions nest, and one that is never closed
/// runs to the end: both err towards hiding.
pub fn private_regions(text: &str) -> Vec<Range<usize>> {
    let is_tag = |offset: usize, tag: &str| {
        let (name, rest) = text[offset..].split_at_checked(tag.len()).unwrap_or_default();
        name.eq_ignore_ascii_case(tag) && rest.starts_with(|c: char| c == '>' || c.is_whitespace())
    };
    let mut regions = Vec::new();
    let mut start = 0;
    let mut depth = 0;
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

/// A settings file with every possible secret masked. With a `format`, all values under keys such
/// as `env` go too. What occurs in `harmless` stays.
pub fn mask(text: &str, format: Option<Format>, harmless: &[String]) -> String {
    let is_harmless = |found: &str| harmless.iter().any(|known| known.contains(found));
    let mut splices = Splices::default();
    if let Some(format) = format {
        let outline = format.outline(text);
        let mut secrets = Vec::new();
        collect_secrets(text, &outline, false, &mut secrets);
        for secret in secrets {
            let written = text[secret.span.clone()].trim_matches(['"', '\'']);
            let meant = format.parse(&text[secret.span.clone()]).unwrap_or_default();
            let is_known = harmless.iter().any(|known| known == written || meant == **known);
            if !is_known && !["", "true", "false", "null", "{}", "[]"].contains(&written) {
                splices.replace(secret.span.clone(), format!("\"{MASK}\""));
            }
        }
    }
    let text = redact(&splices.apply(text));
    let masked = SUSPECT.replace_all(&text, |found: &Captures<'_>| {
        let whole = &found[0];
        let mixes = whole.contains(char::is_numeric) && whole.contains(char::is_alphabetic);
        match found.name("lead") {
            _ if is_harmless(whole) => whole.to_owned(),
            Some(lead) => format!("{}{MASK}", lead.as_str()),
            None if mixes => MASK.to_owned(),
            None => whole.to_owned(),
        }
    });
    masked.into_owned()
}

/// Collects the scalars that stand under a telling key, or behind a flag in a list of arguments.
fn collect_secrets<'o>(
    text: &str,
    value: &'o Outline,
    is_secret: bool,
    secrets: &mut Vec<&'o Outline>,
) {
    if value.children.is_empty() {
        let is_table_header = text[value.span.clone()].starts_with('[');
        return secrets.extend((is_secret && !is_table_header).then_some(value));
    }
    let mut follows_flag = false;
    for (name, child) in &value.children {
        let written = text[child.span.clone()].trim_matches(['"', '\'']);
        let is_bare_name = !written.is_empty() && written.chars().all(|c| c.is_ascii_lowercase());
        let is_telling =
            TELLING_NAME.is_match(name) || (LAUNCH_KEYS.contains(&name.as_str()) && !is_bare_name);
        collect_secrets(
            text,
            child,
            is_secret || (child.key.is_some() && is_telling) || follows_flag,
            secrets,
        );
        follows_flag = child.key.is_none()
            && written.starts_with('-')
            && (written.len() == 2 && written != "-y" || TELLING_NAME.is_match(written));
    }
}
