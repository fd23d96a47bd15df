//! Showing someone's settings without their secrets.
//!
//! [`mask`] errs the other way than [`redact`]. The file itself keeps what is masked, so whatever
//! could be a secret goes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Format, MASK, Outline, Splices, redact};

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
