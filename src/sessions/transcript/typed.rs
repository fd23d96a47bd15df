//! Which part of a prompt the user typed, in a transcript and in a hook alike.
//!
//! Hosts and editors add their own text to a prompt: open files, notifications, the output of hooks.
//! A marker in such text is not the user's word.

use std::sync::LazyLock;

use regex::Regex;

/// Codex's editors put their context first, and the user's words behind this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// Gemini CLI appends the files that a prompt names with `@`, behind this line.
pub(super) const REFERENCED_FILES: &str = "\n--- Content from referenced files ---";

/// The opening of an element that hosts add to a user's words, at the start of a line.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    let names = "system-reminder|(?:local-)?command-[a-z]+|bash-[a-z]+|ide_[a-z_]+|task-notification|(?:hook|session)_context|[a-z_-]+-hook";
    Regex::new(&format!(r"(?m)^[ \t]*<({names})>")).expect("a tested pattern")
});
/// The opening of an element such as `<environment_context>`, on a line of its own.
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A<([a-z]+(?:[-_][a-z]+)+)[^>\n]*>\n").expect("a tested pattern")
});

/// `prompt` without anything that a host has added. Of a slash command, the arguments are left.
pub fn typed_by_user(prompt: &str) -> String {
    let mut text = opening_typed_by_user(prompt).split(REFERENCED_FILES).next().unwrap_or_default();
    let mut kept = String::new();
    // Few prompts have a tag, and a hook would spend a tenth of its time compiling the pattern.
    while text.contains('<')
        && let Some(opening) = WRAPPER.captures(text)
    {
        let tag = opening.get_match();
        let closed = text[tag.end()..].split_once(&format!("</{}>", &opening[1]));
        // The user may well speak of a `<pre-commit-hook>`.
        if closed.is_none() && opening[1].ends_with("-hook") {
            break;
        }
        let (inside, rest) = closed.unwrap_or_default();
        kept.push_str(&text[..tag.start()]);
        kept.push_str(if &opening[1] == "command-args" { inside } else { "" });
        text = rest;
    }
    kept.push_str(text);
    if is_injected(&kept) { String::new() } else { kept }
}

/// Whether `part` is only elements, or a host's own remark.
fn is_injected(part: &str) -> bool {
    let mut rest = part.trim();
    while rest.starts_with('<')
        && let Some((_, behind)) = ELEMENT
            .captures(rest)
            .and_then(|opening| rest.split_once(&format!("</{}>", &opening[1])))
    {
        rest = behind.trim_start();
    }
    rest.is_empty()
        || (rest.starts_with("[Request interrupted by user")
            && rest.find(']') == Some(rest.len() - 1))
}

/// `prompt` from where the user's own words start, after the context that an editor has put in
/// front. A file that is quoted in that context may imitate its end, so the last such end counts.
pub fn opening_typed_by_user(prompt: &str) -> &str {
    let start = prompt.trim_start();
    let behind = if start.starts_with("<ide_") {
        start.rsplit_once("</ide_").and_then(|(_, rest)| rest.split_once('>'))
    } else if start.starts_with("# Context from my IDE setup:")
        || (start.starts_with("# ") && start.contains(REQUEST_HEADING))
    {
        start.rsplit_once(REQUEST_HEADING)
    } else {
        return prompt;
    };
    behind.map_or("", |(_, typed)| typed.trim_start_matches(' '))
}
