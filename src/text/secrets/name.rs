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
        let letters = written.trim_end_matches(|c: char| !c.is_alphabetic());
        if letters.len() < 2 || !params.tails.fit(letters) {
            return None;
        }

        let mut words = value::words(written);
        let is_trailer = |word: &mut String| {
            word.starts_with(char::is_numeric) || params.trailers.contains(word)
        };
        while words.pop_if(is_trailer).is_some() {}
        let (last, others) = words.split_last()?;
        let joined = words.concat();
        // The last byte turns most endings away, and is far quicker to compare.
        let is_ending = |ending: &String| {
            ending.bytes().last() == last.bytes().last()
                && ending
                    .strip_prefix('_')
                    .map_or_else(|| joined.ends_with(ending), |word| last == word)
        };
        let (name, _) = kinds.into_iter().find(|(_, endings)| endings.iter().any(is_ending))?;
        let is_harmless = others.last().is_some_and(|lead| params.harmless_leads.contains(lead));
        (!is_harmless).then_some(name)
    }

    /// An ending as a policy spells it, in the form in which it is compared.
    pub(super) fn ending(written: &str) -> String {
        if written.trim_start_matches('_').bytes().all(|byte| byte.is_ascii_lowercase()) {
            return written.to_owned();
        }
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

/// The last three letters of all endings and trailers. Nearly every word of a text is asked about, and
/// this turns most away at a glance.
#[derive(Debug, Default, Hash)]
pub(super) struct Tails(
    /// For each pair of last letters, a bit for each letter that may stand before them.
    [[u32; 32]; 32],
);

impl Tails {
    pub(super) fn new(params: &Params) -> Self {
        let mut tails = Self::default();
        for ending in [&params.passwords, &params.names, &params.weak_names, &params.trailers]
            .into_iter()
            .flatten()
        {
            let mut letters = letters_from_the_end(ending.trim_start_matches('_'));
            let Some(last) = letters.next() else { continue };
            match letters.next() {
                Some(second) => {
                    tails.0[last][second] |= letters.next().map_or(u32::MAX, |third| 1 << third)
                }
                None => tails.0[last].fill(u32::MAX),
            }
        }
        tails
    }

    fn fit(&self, word: &str) -> bool {
        let mut letters = letters_from_the_end(word);
        let [last, second, third] = [(); 3].map(|()| letters.next().unwrap_or_default());
        self.0[last][second] & (1 << third) != 0
    }
}

/// Each ASCII letter as its place in the alphabet, and every other byte as 0.
fn letters_from_the_end(word: &str) -> impl Iterator<Item = usize> {
    word.bytes()
        .rev()
        .map(|byte| if byte.is_ascii_alphabetic() { usize::from(byte % 32) } else { 0 })
}
