//! Keeping what an agent never saw, when it rewrites a note.
//!
//! It was shown a mask in place of each secret and private region. Where its text has those lines
//! just as it was shown them, the real ones go back. A mask that it has moved is never filled in,
//! since a secret may be known as one only by the words beside it.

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
    for Passage { lines, secrets } in passages(old) {
        let mut masks = Splices::default();
        for secret in &secrets {
            let mask =
                format!("{}{}", text::MASK, "\n".repeat(old[secret.clone()].matches('\n').count()));
            masks.replace(secret.start - lines.start..secret.end - lines.start, mask);
        }
        let (original, shown) = (&old[lines.clone()], line::visible(&masks.apply(&old[lines])));
        // The blank lines that stand for the rest of a region need not have been copied.
        let forms = [shown.as_str(), shown.trim_end()];
        let places = forms
            .into_iter()
            .flat_map(|form| new.match_indices(form).map(|(at, form)| at..at + form.len()));
        let mut places = places.filter(|place| {
            is_whole_lines(new, place)
                && taken.iter().all(|other| place.end <= other.start || other.end <= place.start)
        });
        match places.next() {
            Some(place) => {
                splices.replace(place.clone(), original);
                taken.push(place);
            }
            None if secrets.iter().all(|secret| old[secret.clone()].starts_with('<')) => {
                homeless.extend(secrets.into_iter().map(|region| &old[region]));
            }
            None => homeless.push(original),
        }
    }
    let kept = splices.apply(new);
    homeless
        .into_iter()
        .fold(kept, |text, passage| format!("{}\n\n{}\n", text.trim_end(), passage.trim_end()))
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
