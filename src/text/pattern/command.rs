//! Command patterns, such as `git push --force`.
//!
//! A pattern is a program, then words. It matches a [`Command`] that has that base name, the pattern's
//! other words as its first words, and each of the pattern's flags, bundled or apart.

use brush_parser::{Token, tokenize_str, unquote_str};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Flaw;

/// One simple command that a shell line would run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Command {
    /// Its base name.
    pub program: String,
    /// Its arguments, without flags and their values. `…` stands for what only running it would tell.
    pub words: Vec<String>,
    /// Those before `--`: as written, each letter of a bundle, and with a value as `-C=dir`.
    pub flags: Vec<String>,
}

/// `rm` for `/bin/rm` and for `rm.exe`; `vercel` for `vercel@latest`.
pub fn base_name(program: &str) -> &str {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    name.split('@').next().unwrap_or(name).trim_end_matches(".exe")
}

pub fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Says where and why `pattern` is none.
pub fn check(pattern: &str) -> Result<(), Flaw> {
    split(pattern).map(drop)
}

/// Whether one of `commands` matches `pattern`. A pattern that does not parse matches none.
pub fn matches_any(pattern: &str, commands: &[Command]) -> bool {
    let mut named = commands.iter().filter(|command| pattern.contains(&command.program)).peekable();
    // Most patterns are plain words, and a hook has no time to tokenize a hundred.
    let is_plain = || pattern.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c));
    let words = || {
        if is_plain() {
            Ok(pattern.split_whitespace().map(str::to_owned).collect())
        } else {
            split(pattern)
        }
    };
    named.peek().is_some()
        && words().is_ok_and(|words| named.any(|command| command.matches(&words)))
}

/// The words of a pattern, of which the first is a program.
fn split(pattern: &str) -> Result<Vec<String>, Flaw> {
    let at = |index: usize, message: &str| {
        let offset = pattern.char_indices().nth(index).map_or(pattern.len(), |(offset, _)| offset);
        Flaw::at(pattern, offset, message)
    };
    if let Some(offset) = pattern.find("$(").or(pattern.find("${")).or(pattern.find('`')) {
        return Err(Flaw::at(pattern, offset, "a pattern has only plain words"));
    }
    let tokens = tokenize_str(pattern).map_err(|_| {
        Flaw::at(
            pattern,
            pattern.rfind(['"', '\'', '\\']).unwrap_or(0),
            "this quote is never closed",
        )
    })?;
    let words = tokens.iter().map(|token| match token {
        Token::Word(word, span) => match word.chars().position(|c| c == '*') {
            Some(star) if !word.contains(['\'', '"', '\\']) => Err(at(span.start.index + star, "a pattern has no wildcards, and matches whatever arguments follow it; quote a `*` that is meant as one")),
            _ => Ok(unquote_str(word)),
        },
        Token::Operator(_, span) => {
            Err(at(span.start.index, "a pattern is one command; give each a pattern of its own"))
        }
    });
    let words: Vec<_> = words.collect::<Result<_, _>>()?;
    match words.first() {
        Some(program)
            if !base_name(program).is_empty()
                && !program.starts_with('-')
                && !program.contains(['=', '*', ' ']) =>
        {
            Ok(words)
        }
        _ => Err(at(0, "a pattern starts with a program, as in `git push --force`")),
    }
}

impl Command {
    fn matches(&self, pattern: &[String]) -> bool {
        let mut words = self.words.iter().peekable();
        let mut last_flag = None;
        let mut takes_flags = true;
        pattern.first().is_some_and(|program| self.program == base_name(program))
            && pattern[1..].iter().all(|wanted| {
                if takes_flags && is_flag(wanted) {
                    takes_flags = wanted != "--";
                    last_flag = Some(wanted);
                    return self.has_flag(wanted);
                }
                // In `kubectl delete -n prod` the last word is the flag's value.
                let is_value =
                    last_flag.take().is_some_and(|flag| self.has_flag(&format!("{flag}={wanted}")));
                while words.next_if(|word| *word != wanted && self.may_be_value(word)).is_some() {}
                words.next_if_eq(&wanted).is_some() || is_value
            })
    }

    fn has_flag(&self, wanted: &str) -> bool {
        let has = |wanted: &str| self.flags.iter().any(|flag| flag == wanted);
        has(wanted)
            || wanted[1..]
                .chars()
                .all(|letter| letter.is_ascii_alphabetic() && has(&format!("-{letter}")))
    }

    /// A word behind a flag that no row describes is given in both readings.
    fn may_be_value(&self, word: &str) -> bool {
        self.flags.iter().any(|flag| flag.split_once('=').is_some_and(|(_, value)| value == word))
    }
}
