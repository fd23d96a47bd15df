//! Cutting text into the terms by which it is searched.
//!
//! A [`Cutter`] turns each word into its stem, without case or accents. An irregular English form,
//! such as "wrote", is looked up in a list first. A script that is written without spaces becomes
//! overlapping pairs of characters, so it needs no dictionary.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Anything longer is a hash or an embedded image, and is known by its start.
const MAX_WORD_BYTES: usize = 64;
const SOFT_HYPHEN: char = '\u{ad}';

/// The English words whose forms no stemmer can bring together: each word, then its other forms. A
/// form that is as often another word, such as "left", is not here.
const FORMS: &str = "analysis analyses, become became, begin began begun, break broke broken, \
    bring brought, build built, buy bought, catch caught, child children, choose chose chosen, \
    come came, criterion criteria, deal dealt, dig dug, draw drew drawn, drink drank drunk, \
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, \
    find found, fly flew flown, foot feet, forget forgot forgotten, freeze froze frozen, \
    get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard, \
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, learn learnt, \
    lend lent, lose lost, make made, man men, matrix matrices, mean meant, meet met, mouse mice, \
    override overrode overridden, pay paid, person people, rebuild rebuilt, rewrite rewrote rewritten, \
    ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, \
    shake shook shaken, shoot shot, show shown, sing sang sung, sit sat, sleep slept, \
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum, \
    take took taken, teach taught, tell told, think thought, throw threw thrown, tooth teeth, \
    understand understood, vertex vertices, wake woke woken, wear wore worn, win won, woman women, \
    write wrote written";

/// What a term was cut from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Word,
    /// Two neighbours in an unspaced script.
    Pair,
    /// The last character of such a run, which starts no pair.
    Tail,
}

/// One term: `text` is what is searched for, and `span` is where the original stands.
#[derive(Debug)]
pub struct Term<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
    pub shape: Shape,
}

/// Cuts texts into terms. It remembers each word's stem, since most words have been seen before.
#[derive(Debug, Default)]
pub struct Cutter {
    /// Where in `stems` each word has its own.
    known: HashMap<Box<str>, Range<usize>>,
    stems: String,
}

impl Cutter {
    /// Calls `visit` with each term of `text`, in order. An emoji counts as a word.
    pub fn cut(&mut self, text: &str, mut visit: impl FnMut(Term<'_>)) {
        let mut start = 0;
        while let Some(first) = text[start..].chars().next() {
            let end = if is_unspaced(first) && first.is_alphanumeric() {
                let end = end_of_run(text, start, |c| {
                    (is_unspaced(c) && c.is_alphanumeric()) || is_combining_mark(c)
                });
                pairs(text, start..end, &mut visit);
                end
            } else if first.is_alphanumeric() {
                let end = with_signs(text, end_of_run(text, start, is_in_word));
                visit(Term {
                    text: self.stem(&text[start..end]),
                    span: start..end,
                    shape: Shape::Word,
                });
                end
            } else {
                let span = start..start + first.len_utf8();
                if is_pictograph(first) {
                    visit(Term {
                        text: &text[span.clone()],
                        span: span.clone(),
                        shape: Shape::Word,
                    });
                }
                span.end
            };
            start = end;
        }
    }

    fn stem(&mut self, word: &str) -> &str {
        let word = &word[..word.floor_char_boundary(MAX_WORD_BYTES)];
        let span = self.known.get(word).cloned().unwrap_or_else(|| {
            let start = self.stems.len();
            self.stems.push_str(&stem(word));
            self.known.insert(word.into(), start..self.stems.len());
            start..self.stems.len()
        });
        &self.stems[span]
    }
}

fn end_of_run(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> usize {
    text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (!c.is_ascii()
            && (c.is_alphanumeric() || is_combining_mark(c) || c == SOFT_HYPHEN)
            && !is_unspaced(c))
}

/// Whether `c` is of a script that is cut into pairs: Thai, Lao, Burmese, Khmer, Chinese and
/// Japanese; and Korean, whose words take particles.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{11ff}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ffdc}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether `c` is an emoji or a like sign.
pub fn is_pictograph(c: char) -> bool {
    matches!(c, '\u{2190}'..='\u{23ff}' | '\u{25a0}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// Moves a word's `end` past the signs of `C++` or `C#`. The `#` of `Note#Heading` is not part of a
/// word.
fn with_signs(text: &str, end: usize) -> usize {
    let is_last = |after: &str| !after.starts_with(|c: char| c.is_alphabetic() || "#^".contains(c));
    let signs =
        ["++", "#"].into_iter().find(|signs| text[end..].strip_prefix(signs).is_some_and(is_last));
    end + signs.map_or(0, str::len)
}

fn pairs(text: &str, run: Range<usize>, visit: &mut impl FnMut(Term<'_>)) {
    // A mark, or the rest of a decomposed Korean syllable, belongs to the character before it.
    let joins =
        |c| is_combining_mark(c) || matches!(c, '\u{1160}'..='\u{11ff}' | '\u{ff9e}'..='\u{ff9f}');
    let characters = text[run.clone()].char_indices().filter(|&(at, c)| at == 0 || !joins(c));
    let bounds: Vec<_> = characters.map(|(at, _)| run.start + at).chain([run.end]).collect();
    let mut term = String::new();
    for (index, &start) in bounds[..bounds.len() - 1].iter().enumerate() {
        let (end, shape) =
            bounds.get(index + 2).map_or((run.end, Shape::Tail), |&end| (end, Shape::Pair));
        term.clear();
        term.extend(text[start..end].nfkc());
        visit(Term { text: &term, span: start..end, shape });
    }
}

fn stem(word: &str) -> String {
    let plain = if word.is_ascii() { word.to_ascii_lowercase() } else { unaccented(word) };
    let algorithm = match plain.chars().next() {
        Some('a'..='z') => Algorithm::English,
        Some('\u{370}'..='\u{3ff}') => Algorithm::Greek,
        Some('\u{400}'..='\u{4ff}') => Algorithm::Russian,
        Some('\u{600}'..='\u{6ff}') => Algorithm::Arabic,
        _ => return plain,
    };
    let stem = Stemmer::create(algorithm).stem(base_form(&plain));
    if stem.is_empty() { plain } else { stem.into_owned() }
}

/// The word that the lower-case `form` is a form of, or else itself.
fn base_form(form: &str) -> &str {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let families = FORMS.split(", ").filter_map(|family| family.split_once(' '));
        families.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(form).unwrap_or(&form)
}

/// Drops the marks that people leave out when they type, and keeps those that spell a vowel.
fn unaccented(word: &str) -> String {
    let mut plain = String::new();
    for c in word.nfkd().flat_map(char::to_lowercase) {
        match c {
            // Russian `й` is a letter of its own, and not an accented `и`.
            '\u{306}' if plain.ends_with('и') => plain.push(c),
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' => {}
            '\u{640}' | '\u{670}' | '\u{fe00}'..='\u{fe0f}' | ' ' | SOFT_HYPHEN => {}
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            'ی' => plain.push('ي'),
            'ک' => plain.push('ك'),
            _ => plain.push(c),
        }
    }
    plain.nfc().collect()
}
