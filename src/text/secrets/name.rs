//! The names that announce a secret, such as `DB_PASSWORD` and `apiKey`.

use super::{Params, value};

/// What kind of secret a name announces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    Password,
    Secret,
    /// Such as `key`, which names much else.
    Weak,
}

impl Name {
    /// The kind of name that `written` is, by its last words.
    pub(super) fn new(params: &Params, written: &str) -> Option<Self> {
        let kinds = [
            (Self::Password, &params.passwords),
            (Self::Secret, &params.names),
            (Self::Weak, &params.weak_names),
        ];
        let mut endings = kinds.iter().flat_map(|(_, endings)| *endings).chain(&params.trailers);
        let letters = written.trim_end_matches(|c: char| !c.is_alphabetic());
        if letters.len() < 2 || !endings.any(|ending| may_end_in(letters, ending)) {
            return None;
        }

        let mut words = value::words(written);
        let is_trailer = |word: &mut String| {
            word.starts_with(char::is_numeric) || params.trailers.contains(word)
        };
        while words.pop_if(is_trailer).is_some() {}
        let (last, others) = words.split_last()?;
        let joined = words.concat();
        let is_ending = |ending: &String| match ending.strip_prefix('_') {
            Some(word) => last == word,
            None => joined.ends_with(ending),
        };
        let (name, _) = kinds.into_iter().find(|(_, endings)| endings.iter().any(is_ending))?;
        let is_harmless = others.last().is_some_and(|lead| params.harmless_leads.contains(lead));
        (!is_harmless).then_some(name)
    }

    /// An ending as a policy spells it, in the form in which it is compared.
    pub(super) fn ending(written: &str) -> String {
        let mark = if written.starts_with('_') { "_" } else { "" };
        format!("{mark}{}", value::words(written).concat())
    }

    /// Whether the lower-case `word` is a name and nothing more, such as `token`.
    pub(super) fn is_bare(params: &Params, word: &str) -> bool {
        let mut endings = params.passwords.iter().chain(&params.names).chain(&params.weak_names);
        endings.any(|ending| ending.trim_start_matches('_') == word)
    }

    pub(super) fn is_sure(self) -> bool {
        self != Self::Weak
    }
}

/// Compares the last three bytes. Nearly every word of a text is asked about, and this spares most of
/// them an allocation.
fn may_end_in(word: &str, ending: &str) -> bool {
    word.bytes().rev().zip(ending.bytes().rev()).take(3).all(|(own, wanted)| {
        wanted == b'_'
            || own.eq_ignore_ascii_case(&wanted)
            || !(wanted.is_ascii() || own.is_ascii())
    })
}
