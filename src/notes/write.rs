//! Creating, updating and appending to a note.
//!
//! An agent's text comes in through [`Given`], which redacts it. [`with_body`], [`with_keys`] and
//! [`extended`] work out the note's new text, and a [`Target`] commits it.
//!
//! An agent reads a note with a mask in place of each secret and private region, and its rewrite
//! must not lose them. [`restore`] puts them back.

use std::ops::Range;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::target::{Operation, Target};
use crate::brain::operation::Tool;
use crate::brain::page;
use crate::brain::properties;
use crate::brain::reading::Part;
use crate::brain::{Brain, Damage, layout};
use crate::change::Plan;
use crate::error::{Code, Error, Result};
use crate::text::frontmatter::{self, Edit};
use crate::text::{self, Splices, line, line_ending};

const MAX_CONTENT_BYTES: usize = 1024 * 1024;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// Relative to the vault, such as Projects/Plan.md.
    pub path: String,
    /// Its properties.
    #[serde(default)]
    pub frontmatter: Map<String, Value>,
    /// Its text, in Markdown.
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub if_exists: IfExists,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IfExists {
    #[default]
    Refuse,
    Skip,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub path: String,
    /// Properties to set; null removes one. The others stay.
    #[serde(default)]
    pub frontmatter: Map<String, Value>,
    /// Replaces all text below the properties. Copy each line with [REDACTED] as it is.
    pub content: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Append {
    pub path: String,
    pub content: String,
}

/// The reply to a write.
#[derive(Debug, Serialize)]
pub struct Written {
    pub path: String,
    pub outcome: Outcome,
    /// Whether the note changed, under a key that names the request: `created`, `updated` or
    /// `appended`.
    #[serde(flatten)]
    flag: Value,
    /// The id that `o2b undo` takes. `None` if nothing changed.
    pub write_id: Option<String>,
    /// Whether a secret or a private region was taken out of what was given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// What happened to the note. It is `Skipped` whenever its text stayed the same.
#[derive(Debug, Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Created,
    Updated,
    Appended,
    Skipped,
}

/// The MCP tool `brain_create_note`.
pub fn create_tool() -> Tool {
    Tool::writing(
        "brain_create_note",
        create,
        "Create a note in the user's vault, outside Brain/. It never replaces one.",
    )
}

/// Writes a new note. One that exists is refused or skipped, and never replaced.
pub fn create(brain: &mut Brain<'_>, request: &Create) -> Result<Written> {
    let mut given = Given::default();
    let brain = brain.lock()?;
    let content = given.text(&request.content)?;
    let keys = given.keys(&request.frontmatter)?;
    let target = Target::open(brain, &request.path)?;
    let text = match (target.exists(), request.if_exists) {
        (true, IfExists::Skip) => target.text().to_owned(),
        (true, IfExists::Refuse) => return Err(exists_error(&target)),
        (false, _) => with_keys(&target, &content, &keys)?,
    };
    given.commit(target, Operation::Create, &text)
}

/// The MCP tool `brain_update_note`.
pub fn update_tool() -> Tool {
    Tool::writing(
        "brain_update_note",
        update,
        "Set a note's properties, or replace its text. Its private parts stay, and the user can undo it.",
    ).overwriting()
}

/// Sets properties of an existing note, replaces its body, or both.
pub fn update(brain: &mut Brain<'_>, request: &Update) -> Result<Written> {
    if request.content.is_none() && request.frontmatter.is_empty() {
        return Err(Error::invalid("give frontmatter, content or both"));
    }
    let mut given = Given::default();
    let brain = brain.lock()?;
    let target = Target::open(brain, &request.path)?.existing()?;
    // A blank text is one that was left out. It must not erase the note.
    let text = match request
        .content
        .as_ref()
        .filter(|content| !line::visible(content).trim().is_empty())
    {
        Some(content) => with_body(&target, &given.text(content)?)?,
        None => target.text().to_owned(),
    };
    if properties::read(&text).keys().any(|key| request.frontmatter.contains_key(key)) {
        target.refuse_if_edited(Part::Properties)?;
    }
    let text = with_keys(&target, &text, &given.keys(&request.frontmatter)?)?;
    given.commit(target, Operation::Update, &text)
}

/// The MCP tool `brain_append_note`.
pub fn append_tool() -> Tool {
    Tool::writing("brain_append_note", append, "Add a paragraph to the end of a note.")
}

/// Adds a paragraph to the end of an existing note.
pub fn append(brain: &mut Brain<'_>, request: &Append) -> Result<Written> {
    let mut given = Given::default();
    let brain = brain.lock()?;
    let content = given.text(&request.content)?;
    if content.is_empty() {
        return Err(Error::invalid("the content is empty"));
    }
    let target = Target::open(brain, &request.path)?.existing()?;
    let text = extended(&target, &content)?;
    given.commit(target, Operation::Append, &text)
}

/// The error for creating a note that exists.
pub fn exists_error(target: &Target<'_>) -> Error {
    Error::new(Code::Exists, format!("{} exists already", target.path))
        .help("choose another path, or use brain_update_note or brain_append_note")
}

/// Cleans what an agent gives for one write, and remembers whether anything was redacted.
#[derive(Default)]
pub struct Given {
    is_redacted: bool,
}

impl Given {
    /// `given` redacted, and ending in `\n` unless it is blank. Fails if it is too large, or leaves
    /// a private region open.
    pub fn text(&mut self, given: &str) -> Result<String> {
        if given.len() > MAX_CONTENT_BYTES {
            return Err(Error::invalid(format!(
                "the content is larger than {} KiB",
                MAX_CONTENT_BYTES / 1024
            )));
        }
        if text::open_region(&line::visible(given)).is_some() {
            return Err(Error::invalid("the content opens a <private> region and never closes it")
                .help("to speak of the tag, write &lt;private>"));
        }
        let mut text = self.redacted(given);
        if text.trim().is_empty() {
            text.clear();
        } else if !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text)
    }

    fn redacted(&mut self, given: &str) -> String {
        let visible = line::visible(given);
        let redacted = text::redact(&visible);
        self.is_redacted |= redacted != visible;
        redacted
    }

    /// The properties with their secrets masked. An agent may not set a note's project.
    fn keys(&mut self, given: &Map<String, Value>) -> Result<Map<String, Value>> {
        if given.contains_key(layout::PROJECT_KEY)
            || given.keys().any(|key| key.is_empty() || line::single(&text::redact(key)) != *key)
        {
            return Err(Error::invalid(format!(
                "a property needs a name on one line, with no secret in it, other than {}",
                layout::PROJECT_KEY
            )));
        }
        let clean = |(key, value): (&String, &Value)| {
            // The key goes in front, as it may be all that marks the value as a secret.
            let row = format!("{key}: {value}");
            let mut value = value.clone();
            text::redact_strings(&mut value);
            self.is_redacted |= text::redact(&row) != row;
            let row = format!("{key}: {value}");
            (key.clone(), if text::redact(&row) == row { value } else { text::MASK.into() })
        };
        Ok(given.iter().map(clean).collect())
    }

    /// Writes `text` to the target, and makes the reply.
    pub fn commit(self, target: Target<'_>, operation: Operation, text: &str) -> Result<Written> {
        let asked = match operation {
            Operation::Create => Outcome::Created,
            Operation::Update => Outcome::Updated,
            Operation::Append => Outcome::Appended,
        };
        let path = target.path.clone();
        let write_id = target.commit(operation, text, Plan::default())?;
        Ok(Written {
            path,
            outcome: if write_id.is_some() { asked } else { Outcome::Skipped },
            flag: json!({ asked.to_string(): write_id.is_some() }),
            write_id,
            redacted: self.is_redacted,
        })
    }
}

/// The note with `content` as its body. Its properties, secrets and line ends are kept.
pub fn with_body(target: &Target<'_>, content: &str) -> Result<String> {
    target.refuse_if_edited(Part::Body)?;
    if page::is_drawing(&target.path, target.text()) {
        return Err(Error::new(
            Code::Refused,
            format!("{} is a drawing, which a rewrite would lose", target.path),
        ));
    }
    let (head, old) = frontmatter::split(target.text());
    let (given_head, new) = frontmatter::split(content);
    // An agent may hand back the whole note as it read it, with the properties on top.
    let is_copy = || line::visible(&text::redact_keeping_lines(head)).trim() == given_head.trim();
    let new = match frontmatter::keys(content) {
        _ if head.is_empty() => content,
        _ if is_copy() => new,
        Ok(keys) if !keys.is_empty() => {
            return Err(Error::invalid("the content starts with properties")
                .help("give those that change as `frontmatter`"));
        }
        _ => content,
    };
    if new.trim().is_empty() && !old.trim().is_empty() {
        return Err(Error::invalid("the content has no text, and would erase the note"));
    }
    if text::secret_spans(head).last().is_some_and(|span| span.end == head.len()) {
        return Err(Error::new(Code::Refused, format!("the text of {} is private", target.path)));
    }
    let newline = line_ending(target.text());
    let gap = if !head.is_empty()
        && (old.starts_with(newline) || !head.ends_with('\n'))
        && !new.starts_with('\n')
    {
        newline
    } else {
        ""
    };
    Ok(format!("{head}{gap}{}", restore(&old.replace("\r\n", "\n"), new).replace('\n', newline)))
}

/// The note with `content` as a paragraph at its end.
pub fn extended(target: &Target<'_>, content: &str) -> Result<String> {
    if text::open_region(target.text()).is_some() {
        return Err(Error::new(
            Code::Refused,
            format!("{} ends in a private region that is never closed", target.path),
        ));
    }
    let added =
        format!("{}{content}", "\n".repeat(text::markdown::missing_line_ends(target.text())));
    Ok(format!("{}{}", target.text(), added.replace('\n', line_ending(target.text()))))
}

/// `text` with these properties set, and the null ones removed. Fails if that would change private
/// text.
pub fn with_keys(target: &Target<'_>, text: &str, keys: &Map<String, Value>) -> Result<String> {
    let has_head = !frontmatter::split(text).0.is_empty();
    if keys.values().all(|value| value.is_null() && !has_head) {
        return Ok(text.to_owned());
    }
    let text = if has_head {
        text.to_owned()
    } else {
        format!("---{0}---{0}{0}{text}", line_ending(text))
    };
    let edits = keys.iter().map(|(key, value)| {
        if value.is_null() { Edit::Remove(key) } else { Edit::Set(key, value.clone()) }
    });
    let edited = frontmatter::edit(&text, &edits.collect_vec())
        .map_err(|flaw| Damage::from_flaw(target.path.clone(), &flaw))?;
    let is_kept = |span| {
        text::secret_spans(&edited)
            .into_iter()
            .any(|kept| edited[kept] == text[Range::clone(&span)])
    };
    if !text::secret_spans(frontmatter::split(&text).0).into_iter().all(is_kept) {
        return Err(Error::new(
            Code::Refused,
            "that property holds private text, which only the user changes",
        ));
    }
    Ok(edited)
}

/// A run of whole lines of a note that holds secrets or private regions.
struct Passage {
    lines: Range<usize>,
    secrets: Vec<Range<usize>>,
}

/// `new` with the secrets and private regions of `old` put back. Both have `\n` as their line end.
///
/// Where `new` has a masked line just as the agent was shown it, the real line takes its place.
/// Lines that look alike are told apart by the line above them. Whatever finds no certain place
/// goes to the end.
fn restore(old: &str, new: &str) -> String {
    let mut splices = Splices::default();
    let mut taken = Vec::<Range<usize>>::new();
    let mut homeless = Vec::new();
    let passages = passages(old);
    let seen = line::visible(&text::redact_keeping_lines(old));
    let forms: Vec<_> = passages.iter().map(|passage| passage.shown(old)).collect();
    for (Passage { lines, secrets }, shown) in passages.iter().zip(&forms) {
        let original = &old[lines.clone()];
        let has_twin = forms.iter().filter(|form| form.trim_end() == shown.trim_end()).count() > 1;
        let above = last_filled_line(seen.lines().take(old[..lines.start].matches('\n').count()));
        // The blank lines that stand for the rest of a region need not have been copied.
        let places = [shown.as_str(), shown.trim_end()]
            .into_iter()
            .flat_map(|form| new.match_indices(form).map(|(at, form)| at..at + form.len()));
        let mut places = places.filter(|place| {
            is_whole_lines(new, place)
                && (!has_twin || last_filled_line(new[..place.start].lines()) == above)
                && taken.iter().all(|other| place.end <= other.start || other.end <= place.start)
        });
        match places.next() {
            Some(place) => {
                splices.replace(place.clone(), original);
                taken.push(place);
            }
            // A private region can stand alone, but a secret needs the rest of its line.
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
    /// The lines as the agent was shown them, with masks.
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

fn last_filled_line<'t>(lines: impl Iterator<Item = &'t str>) -> Option<&'t str> {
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
