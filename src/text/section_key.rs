//! Setting `section.key` in a TOML or YAML file, and keeping every other byte.

use std::ops::Range;

use serde_json::Value;

use super::{Flaw, Format, Outline, line_ending, markdown};

/// `value` is a scalar or a list of scalars. The result is read back to prove that it differs
/// from `text` in that key alone.
pub fn set(
    format: Format,
    text: &str,
    section: &str,
    key: &str,
    value: &Value,
) -> Result<String, Flaw> {
    let mut expected = format.parse(text)?;
    if !(expected[section].is_object() || expected[section].is_null()) || !expected.is_object() {
        return Err(Flaw::whole(format!("`{section}` is not a table")));
    }
    expected[section][key] = value.clone();

    let (outline, written) = (format.outline(text), format.inline(value));
    let entry = format!("{key}{}{written}", format.separator());
    let splices = match outline.child(section).map(|table| (table, table.child(key))) {
        Some((_, Some(old))) => vec![replacement(text, old, &written)],
        Some((table, None)) => {
            let beside_comment = under_its_comment(format, text, key, &entry);
            beside_comment
                .into_iter()
                .chain([addition(format, text, table, section, &entry)])
                .collect()
        }
        None => {
            let opening = if format == Format::Toml {
                format!("[{section}]\n")
            } else {
                format!("{section}:\n  ")
            };
            let gap = if text.ends_with('\n') { "\n" } else { "\n\n" };
            vec![(text.len()..text.len(), format!("{gap}{opening}{entry}\n"))]
        }
    };
    let mut attempts = splices.into_iter().map(|(span, written)| {
        format!(
            "{}{}{}",
            &text[..span.start],
            written.replace('\n', line_ending(text)),
            &text[span.end..]
        )
    });
    attempts
        .find(|edited| format.parse(edited).is_ok_and(|read_back| read_back == expected))
        .ok_or_else(|| {
            Flaw::whole(format!("`{section}` is written in a way that cannot be edited safely"))
        })
}

/// Where the key is commented out, the line below is where a reader will look for it.
fn under_its_comment(
    format: Format,
    text: &str,
    key: &str,
    entry: &str,
) -> Option<(Range<usize>, String)> {
    let commented = format!("# {key}{}", format.separator());
    let line = markdown::lines(text).find(|line| line.text.trim_start().starts_with(&commented))?;
    let (indent, end) = (&line.text[..line.text.find('#')?], line.span.start + line.text.len());
    Some((end..end, format!("\n{indent}{entry}")))
}

/// A YAML value that was empty, or began on the next line, moves up behind its colon.
pub(super) fn replacement(text: &str, old: &Outline, written: &str) -> (Range<usize>, String) {
    let lead = &text[..old.span.start];
    let key = lead.trim_end();
    if key.ends_with(':') && (key == lead || lead[key.len()..].contains('\n')) {
        (key.len()..old.span.end, format!(" {written}"))
    } else {
        (old.span.clone(), written.to_owned())
    }
}

/// Puts `entry` first in a table that exists, in the way that its other entries are written.
fn addition(
    format: Format,
    text: &str,
    table: &Outline,
    section: &str,
    entry: &str,
) -> (Range<usize>, String) {
    let line_start = |offset: usize| text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let line_end = |offset: usize| offset + text[offset..].lines().next().map_or(0, str::len);
    let key = table.key.clone().unwrap_or_default();
    let first_key = table.children.first().and_then(|(_, first)| first.key.clone());
    let (offset, written) = match (format, text[table.span.clone()].chars().next(), first_key) {
        (_, Some('{'), Some(first)) => (first.start, format!("{entry}, ")),
        (_, Some('{'), None) => (table.span.start + 1, entry.to_owned()),
        (Format::Toml, Some('['), _) => (line_end(key.end), format!("\n{entry}")),
        (Format::Toml, ..) => (line_start(key.start), format!("{section}.{entry}\n")),
        (Format::Yaml, _, first) => {
            let indent = first.map_or("  ", |first| &text[line_start(first.start)..first.start]);
            (line_end(key.end), format!("\n{indent}{entry}"))
        }
    };
    (offset..offset, written)
}
