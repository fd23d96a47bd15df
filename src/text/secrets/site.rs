//! Judging a value by the line that it stands in.
//!
//! The same word is a secret in `DB_PASSWORD=otter`, a variable in `Db(password=otter)` and prose in
//! "the password: otter or not". So the [`Link`] and the line around a name set a [`Bar`], which the
//! value must clear.

use super::name::Name;
use super::{Params, value};

/// A shorter plain word is more likely a variable or a remark than a password.
pub(super) const LEAST_WORD: usize = 6;
/// Behind a bare `token` or `secret` and a space, a shorter word is the sentence going on.
const LEAST_LOOSE: usize = 11;
/// As long as the shortest key in hex.
const LEAST_KEY: usize = 24;
const ARTICLES: [&str; 12] =
    ["the", "a", "an", "your", "my", "our", "their", "its", "each", "every", "one", "no"];
const DECLARING_WORDS: [&str; 8] = ["let", "const", "var", "val", "mut", "pub", "self", "this"];

/// One name in a text, with its surroundings.
pub(super) struct Site<'t> {
    pub params: &'t Params,
    pub name: Name,
    pub written: &'t str,
    /// The line up to the name.
    pub before: &'t str,
}

/// What joins a name to its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// `name=value`
    Tight,
    /// `name = value`, `name := value` or `name => value`
    Spaced,
    /// `name: value`
    Colon,
    /// `--name value`
    Flag,
    /// `name value`, `name is value` or `name("value")`
    Loose,
}

/// The least that a value must be, to count as a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Bar {
    Anything,
    /// A word of some length, or a long number.
    Word,
    /// No word of a language: it mixes letters with digits or signs.
    NoWord,
}

impl Site<'_> {
    /// The bar for the unquoted value `bare`, with the text `behind` it. `None` if it is no value.
    pub(super) fn bar(&self, link: Link, bare: &str, behind: &str) -> Option<Bar> {
        if is_syntax(bare, behind) {
            return None;
        }
        let is_code = value::is_code(self.params, bare);
        let is_identifier = value::is_identifier(bare) && !value::is_random(bare);
        let is_operand = is_identifier && self.is_in_statement(bare, behind);
        let is_camel_case =
            bare.starts_with(char::is_lowercase) && bare.contains(char::is_uppercase);
        let has_parts = is_camel_case || bare.contains(['_', '.', ':']);
        let is_wordy = if self.is_password() {
            !value::mixes(bare)
        } else {
            !bare.split('.').any(value::mixes)
        };
        let is_variable = is_operand || (is_identifier && has_parts && is_wordy);
        let is_shell = self.written.starts_with('-') || !self.written.contains(char::is_lowercase);
        match link {
            // `TOKEN=butterscotch`, but not `TOKEN=os.environ`.
            Link::Tight if is_shell => {
                (!value::is_field(self.params, bare)).then_some(Bar::Anything)
            }
            // `Pwd=otter;`, but not `Db(password=pw)`.
            Link::Tight => (!(is_operand || (is_code && has_parts))).then_some(Bar::Anything),
            _ if is_code && !(self.is_password() && value::is_boast(bare)) => None,
            Link::Spaced => (!is_variable).then_some(Bar::Word),
            Link::Colon => {
                // YAML has no variables, so a password there may be in snake case.
                let is_yaml =
                    self.is_password() && ends_line(behind) && !bare.contains('.') && !is_operand;
                (is_yaml || !is_variable).then(|| self.bar_behind_colon(behind))
            }
            Link::Flag => self.bar_behind_flag(bare),
            Link::Loose => self.bar_behind_space(bare),
        }
    }

    /// `token: lighthouse` is a setting, and "a token: anything else is refused" a sentence.
    fn bar_behind_colon(&self, behind: &str) -> Bar {
        let is_setting = if self.follows_article() {
            self.is_password() && ends_line(behind)
        } else {
            self.is_password() || self.is_compound() || ends_line(behind)
        };
        if is_setting { Bar::Word } else { Bar::NoWord }
    }

    /// `--secret id=npm` names a secret, and `--token TOKEN` is a usage line.
    fn bar_behind_flag(&self, bare: &str) -> Option<Bar> {
        let is_pair = bare.contains('=') && !bare.ends_with('=');
        let is_shouted = !bare.contains(|c: char| c.is_lowercase() || c.is_numeric());
        let bar = if self.follows_article() { Bar::NoWord } else { Bar::Word };
        (!is_pair && !is_shouted).then_some(bar)
    }

    /// A sentence may go on with a file, a version or a date.
    fn bar_behind_space(&self, bare: &str) -> Option<Bar> {
        let is_short = self.name == Name::Secret && !self.is_compound() && bare.len() < LEAST_LOOSE;
        let is_file = bare.contains(['.', '/', '=']) && !value::is_random(bare);
        let is_date = bare.contains('-') && bare.starts_with(char::is_numeric);
        (!is_short && !is_file && !is_date).then_some(Bar::NoWord)
    }

    /// Whether `value` is a secret here.
    pub(super) fn clears(&self, bar: Bar, value: &str) -> bool {
        let is_number = value.chars().all(|c| c.is_ascii_digit() || ".-:,_".contains(c));
        let is_enough = match bar {
            _ if self.name == Name::Weak => self.is_key(value),
            Bar::NoWord => is_no_word(value),
            _ if is_number => self.is_long_number(value),
            Bar::Word => is_no_word(value) || self.is_long_word(value),
            Bar::Anything => true,
        };
        is_enough && !value::is_harmless(self.params, value)
    }

    /// One long run of letters and digits. Behind `key` alone it must have capitals too, since
    /// `key: <hash>` is a map's key.
    fn is_key(&self, value: &str) -> bool {
        let is_long = |run: &str| {
            (run.len() >= LEAST_KEY || (run == value && run.len() >= LEAST_LOOSE))
                && value::mixes(run)
        };
        let is_telling = self.is_compound()
            || !self.written.eq_ignore_ascii_case("key")
            || self.before.ends_with(['?', '&'])
            || (value.contains(char::is_uppercase) && value.contains(char::is_lowercase));
        value::is_random(value)
            || (is_telling && value.split(|c: char| !c.is_alphanumeric()).any(is_long))
    }

    /// A PIN or an id, and not a count, a date or a time.
    fn is_long_number(&self, value: &str) -> bool {
        let least_digits = if self.is_password() { 4 } else { 8 };
        let is_plain = value.bytes().all(|byte| byte.is_ascii_digit());
        (is_plain && value.len() >= least_digits)
            || (value.len() > "2026-06-15".len() && !value.contains(':'))
    }

    /// "rotated" and "weekly" are remarks.
    fn is_long_word(&self, value: &str) -> bool {
        value.chars().count() >= LEAST_WORD
            && !value.ends_with("ed")
            && !value.ends_with("ly")
            && (value.is_ascii() || self.is_password())
    }

    /// Whether a quoted text behind the bare name is its value: `setPassword("…")`, `PASSWORD '…'`.
    /// `getPassword("db")` and "the password 'hint'" name something else.
    pub(super) fn is_setter(&self, after: &str) -> bool {
        let lower = self.written.to_lowercase();
        if after.starts_with('(') {
            ["set", "with", "pass"].iter().any(|verb| lower.starts_with(verb))
        } else {
            after.starts_with(" is") || !self.follows_article()
        }
    }

    /// Whether a quoted text speaks of the secret, as in `"password": "Enter your password"`.
    pub(super) fn is_message(&self, inside: &str) -> bool {
        let names_one = inside.split(' ').any(|word| {
            Name::is_bare(
                self.params,
                &word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase(),
            )
        });
        let is_sentence = inside.contains(' ') && (names_one || inside.ends_with(['.', ':', ' ']));
        is_sentence || inside.starts_with(' ')
    }

    /// Whether the line is a program's: the name is an argument of a call or is declared, or the value
    /// ends a statement or a field.
    fn is_in_statement(&self, bare: &str, behind: &str) -> bool {
        let is_in_call = self.before.rsplit_once('(').is_some_and(|(callee, inside)| {
            !inside.contains(')') && callee.ends_with(|c: char| c.is_alphanumeric() || c == '_')
        });
        let last_word = self.before.rsplit([' ', '\t', '.', '`']).find(|word| !word.is_empty());
        let is_declared = self.before.ends_with('$')
            || last_word.is_some_and(|word| DECLARING_WORDS.contains(&word));

        let rest = behind.lines().next().unwrap_or_default().trim();
        let ends_like_code = [",", ";"].contains(&rest)
            || rest.starts_with(['}', '|', '=', '{', '?'])
            || rest.starts_with("or ");
        let is_connection_string = self.before.ends_with(';');
        // Behind a word with a digit, a comma is more likely a sentence's.
        let reads_as_name = !value::mixes(bare)
            || bare.contains(['_', '.'])
            || bare.strip_prefix(self.written).is_some_and(|number| number.len() == 1);
        is_in_call || is_declared || (ends_like_code && reads_as_name && !is_connection_string)
    }

    fn is_password(&self) -> bool {
        self.name == Name::Password
    }

    fn is_compound(&self) -> bool {
        value::words(self.written).len() > 1
    }

    fn follows_article(&self) -> bool {
        let last = self.before.strip_suffix(' ').and_then(|before| before.rsplit(' ').next());
        last.is_some_and(|word| ARTICLES.iter().any(|article| word.eq_ignore_ascii_case(article)))
    }
}

/// Whether `bare` is a call, a flag, an expression, a generic type or the start of `sk-...`.
fn is_syntax(bare: &str, behind: &str) -> bool {
    let is_call = bare.split_once(['(', '[']).is_some_and(|(callee, _)| {
        let reads_as_name = !value::mixes(callee) || callee.contains(['_', '.']);
        let is_closed = bare.ends_with([')', ']', '(', '[']) || bare.contains(").");
        value::is_identifier(callee) && (reads_as_name || is_closed)
    });
    let is_generic = bare.starts_with(char::is_uppercase)
        && behind.starts_with('<')
        && !behind.starts_with("</");
    let is_expression = is_generic || bare.starts_with(['-', '{', '!']);
    is_call
        || bare.starts_with("--")
        || (!value::mixes(bare) && (is_expression || behind.starts_with("...")))
}

/// Whether only signs or a comment follow on the line.
fn ends_line(behind: &str) -> bool {
    let rest = behind.lines().next().unwrap_or_default();
    rest.trim_start().starts_with('#') || !rest.contains(char::is_alphanumeric)
}

fn is_no_word(value: &str) -> bool {
    let has_sign = value.trim_end_matches(['!', '?']).contains(|c: char| "!@#$%^&*+".contains(c));
    value.chars().count() >= LEAST_WORD
        && !value.contains(' ')
        && (has_sign || value::mixes(value) || value::is_random(value))
}
