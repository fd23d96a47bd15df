//! Creating, updating and appending to a note.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::target::Target;
use super::withheld;
use super::writes::Operation;
use crate::brain::Brain;
use crate::change::Plan;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::text::frontmatter::{self, Edit};
use crate::text::{self, line, line_ending};
use crate::vault::{Damage, layout};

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

#[derive(Debug, Serialize)]
pub struct Written {
    pub path: String,
    pub outcome: Outcome,
    /// Whether it changed, under the name of what was asked: `created`, `updated` or `appended`.
    #[serde(flatten)]
    flag: Value,
    /// What `o2b undo` takes.
    pub write_id: Option<String>,
    /// Whether a secret or a private region was taken out of what was given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

#[derive(Debug, Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Created,
    Updated,
    Appended,
    Skipped,
}

pub fn create(context: &Context, request: &Create) -> Result<Written> {
    let (mut given, brain) = (Given::default(), Brain::write(context)?);
    let (content, keys) = (given.text(&request.content)?, given.keys(&request.frontmatter)?);
    let target = Target::open(&brain, &request.path)?;
    let text = match (target.exists(), request.if_exists) {
        (true, IfExists::Skip) => target.text().to_owned(),
        (true, IfExists::Refuse) => return Err(exists(&target)),
        (false, _) => with_keys(&target, &content, &keys)?,
    };
    given.commit(target, Operation::Create, &text)
}

pub fn update(context: &Context, request: &Update) -> Result<Written> {
    if request.content.is_none() && request.frontmatter.is_empty() {
        return Err(Error::invalid("give frontmatter, content or both"));
    }
    let (mut given, brain) = (Given::default(), Brain::write(context)?);
    let target = Target::open(&brain, &request.path)?.existing()?;
    let text = match &request.content {
        Some(content) => with_body(&target, &given.text(content)?)?,
        None => target.text().to_owned(),
    };
    let text = with_keys(&target, &text, &given.keys(&request.frontmatter)?)?;
    given.commit(target, Operation::Update, &text)
}

pub fn append(context: &Context, request: &Append) -> Result<Written> {
    let (mut given, brain) = (Given::default(), Brain::write(context)?);
    let content = given.text(&request.content)?;
    if content.is_empty() {
        return Err(Error::invalid("the content is empty"));
    }
    let target = Target::open(&brain, &request.path)?.existing()?;
    let text = extended(&target, &content)?;
    given.commit(target, Operation::Append, &text)
}

pub(super) fn exists(target: &Target<'_>) -> Error {
    Error::new(Code::Exists, format!("{} exists already", target.path))
        .help("choose another path, or use brain_update_note or brain_append_note")
}

/// The way in for what an agent writes.
#[derive(Default)]
pub(super) struct Given {
    is_redacted: bool,
}

impl Given {
    /// Bounded, redacted, and ending in `\n` unless it is empty.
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
            // With its name in front, as a secret may be known only by that.
            let row = format!("{key}: {value}");
            let mut value = value.clone();
            text::redact_strings(&mut value);
            self.is_redacted |= text::redact(&row) != row;
            let row = format!("{key}: {value}");
            (key.clone(), if text::redact(&row) == row { value } else { text::MASK.into() })
        };
        Ok(given.iter().map(clean).collect())
    }

    pub fn commit(self, target: Target<'_>, operation: Operation, text: &str) -> Result<Written> {
        let asked = match operation {
            Operation::Create => Outcome::Created,
            Operation::Update => Outcome::Updated,
            Operation::Append => Outcome::Appended,
        };
        let (path, write_id) =
            (target.path.clone(), target.commit(operation, text, Plan::default())?);
        Ok(Written {
            path,
            outcome: if write_id.is_some() { asked } else { Outcome::Skipped },
            flag: json!({ asked.to_string(): write_id.is_some() }),
            write_id,
            redacted: self.is_redacted,
        })
    }
}

/// The note with `content` below its properties, and whatever it withheld still there.
pub(super) fn with_body(target: &Target<'_>, content: &str) -> Result<String> {
    let ((head, old), (given_head, new)) =
        (frontmatter::split(target.text()), frontmatter::split(content));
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
    Ok(format!(
        "{head}{gap}{}",
        withheld::restore(&old.replace("\r\n", "\n"), new).replace('\n', newline)
    ))
}

/// The note with `content` as a paragraph at its end.
pub(super) fn extended(target: &Target<'_>, content: &str) -> Result<String> {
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

pub(super) fn with_keys(
    target: &Target<'_>,
    text: &str,
    keys: &Map<String, Value>,
) -> Result<String> {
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
    let edited = frontmatter::edit(&text, &Vec::from_iter(edits))
        .map_err(|flaw| Damage::of(target.path.clone(), &flaw))?;
    let is_kept = |span| {
        text::secret_spans(&edited)
            .into_iter()
            .any(|kept| edited[kept] == text[std::ops::Range::clone(&span)])
    };
    if !text::secret_spans(frontmatter::split(&text).0).into_iter().all(is_kept) {
        return Err(Error::new(
            Code::Refused,
            "that property holds private text, which only the user changes",
        ));
    }
    Ok(edited)
}
