//! Keeping what an agent never saw, when it rewrites a note.
//!
//! It was shown a mask in place of each secret and private region. Where its text has those lines
//! just as it was shown them, the real ones go back. Lines that look alike are told apart by the
//! line above them. Whatever finds no place for certain goes to the end.

use std::ops::Range;

use crate::text::{self, Splices, line};

/// Whole lines with something withheld in them.
struct Passage {
    lines: Range<usize>,
    secrets: Vec<Range<usize>>,
}

/// `new` with what `old` withholds. Both have `\n` as their line end.
pub fn restore(old: &str, new: &str) -> String {
    let mut splices = Splices::default();
    let (mut taken, mut homeless) = (Vec::<Range<usize>>::new(), Vec::new());
    let (passages, seen) = (passages(old), line::visible(&text::redact_keeping_lines(old)));
    let forms = Vec::from_iter(passages.iter().map(|passage| passage.shown(old)));
    for (Passage { lines, secrets }, shown) in passages.iter().zip(&forms) {
        let original = &old[lines.clone()];
        let has_twin = forms.iter().filter(|form| form.trim_end() == shown.trim_end()).count() > 1;
        let above = last_words(seen.lines().take(old[..lines.start].matches('\n').count()));
        // The blank lines that stand for the rest of a region need not have been copied.
        let places = [shown.as_str(), shown.trim_end()]
            .into_iter()
            .flat_map(|form| new.match_indices(form).map(|(at, form)| at..at + form.len()));
        let mut places = places.filter(|place| {
            is_whole_lines(new, place)
                && (!has_twin || last_words(new[..place.start].lines()) == above)
                && taken.iter().all(|other| place.end <= other.start || other.end <= place.start)
        });
        match places.next() {
            Some(place) => {
                splices.replace(place.clone(), original);
                taken.push(place);
            }
            None if secrets.iter().all(|secret| old[secret.clone()].starts_with('<')) => {
                homeless.extend(secrets.iter().map(|region| &old[region.clone()]));
            }
            None => homeless.push(original),
        }
    }
    let kept = splices.apply(new);
    homeless
        .into_iter()
        .fold(kept, |text, passage| format!("{}\n\n{}\n", text.trim_end(), passage.trim_end()))
}

impl Passage {
    fn shown(&self, old: &str) -> String {
        let mut masks = Splices::default();
        for secret in &self.secrets {
            let mask =
                format!("{}{}", text::MASK, "\n".repeat(old[secret.clone()].matches('\n').count()));
            masks.replace(secret.start - self.lines.start..secret.end - self.lines.start, mask);
        }
        line::visible(&masks.apply(&old[self.lines.clone()]))
    }
}

fn last_words<'t>(lines: impl Iterator<Item = &'t str>) -> Option<&'t str> {
    lines.map(str::trim).filter(|row| !row.is_empty()).last()
}

fn passages(text: &str) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    for secret in text::secret_spans(text) {
        let start = text[..secret.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[secret.end..].find('\n').map_or(text.len(), |at| secret.end + at);
        match passages.last_mut().filter(|last| start < last.lines.end) {
            Some(last) => {
                last.lines.end = end;
                last.secrets.push(secret);
            }
            None => passages.push(Passage { lines: start..end, secrets: vec![secret] }),
        }
    }
    passages
}

fn is_whole_lines(text: &str, span: &Range<usize>) -> bool {
    (span.start == 0 || text[..span.start].ends_with('\n'))
        && (span.end == text.len() || text[span.end..].starts_with('\n'))
}
