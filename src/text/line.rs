//! Keeping a user's words on one line, where they cannot pass for our own structure.
//!
//! Each step includes the one before: [`visible`] drops hidden characters, [`single`] joins the
//! lines, and [`inert`] escapes markup. The rest are small helpers for wording messages.

use itertools::Itertools;

/// Drops hidden characters and turns every kind of line break into `\n`.
pub fn visible(text: &str) -> String {
    let breaks = ['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
    let text = text.replace("\r\n", "\n");
    let shown = text.chars().filter(|&c| !is_hidden(c));
    shown.map(|c| if breaks.contains(&c) { '\n' } else { c }).collect()
}

/// Whether a character is invisible and able to steer a terminal, a reader or a model:
/// controls, bidirectional overrides, tag characters and non-characters.
fn is_hidden(c: char) -> bool {
    (c.is_control() && !c.is_whitespace())
        || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// The visible text with each run of white space as one space.
pub fn single(text: &str) -> String {
    visible(text).split_whitespace().join(" ")
}

/// One line that can open or close no tag, comment or managed block.
pub fn inert(text: &str) -> String {
    escape_markup(&single(text))
}

/// Escapes the angle brackets that act as markup. `a < b` and `Vec<String>` stay as they are.
pub fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        let rest = &text[offset + c.len_utf8()..];
        // An entity would stay as it is written in a code span, and a tag there is only text.
        let starts_code = text[..offset].ends_with('`')
            && rest.contains('`')
            && text[..offset].matches('`').count() % 2 == 1;
        let follows_name = text[..offset].ends_with(char::is_alphanumeric) || starts_code;
        let opens_markup = rest.trim_start().starts_with('/')
            || rest.starts_with(['!', '?', '|'])
            || (rest.starts_with(char::is_alphabetic) && !follows_name);
        if c == '<' && opens_markup {
            escaped.push_str("&lt;");
        } else {
            escaped.push(c);
        }
    }
    escaped.replace("<<<", "&lt;&lt;&lt;").replace(" >>>", " &gt;&gt;&gt;").replace("-->", "--&gt;")
}

/// At most `limit` characters and an ellipsis, cut at a space if there is one near the end.
pub fn shorten(text: &str, limit: usize) -> String {
    let Some((cut, _)) = text.char_indices().nth(limit) else {
        return text.to_owned();
    };
    let kept = &text[..cut];
    let whole_words =
        kept.rsplit_once(' ').map(|(words, _)| words).filter(|words| 2 * words.len() >= kept.len());
    format!("{}…", whole_words.unwrap_or(kept))
}

/// The start of a text on one line, to be quoted in a message.
pub fn brief(text: &str, limit: usize) -> String {
    shorten(&single(text), limit)
}

/// A number with its noun: `1 signal`, `2 signals`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `word` as one argument of a shell command that we suggest.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./@~+:".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `word` as one argument of a PowerShell command, where curly quotes close a string too.
pub fn powershell_word(word: &str) -> String {
    let doubled =
        word.chars().flat_map(|c| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 }));
    format!("'{}'", doubled.collect::<String>())
}
