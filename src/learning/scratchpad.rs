//! `pinned.md`: working notes that outlive a session but are not rules.
//!
//! [`scratchpad`] reads or changes the [`Scratchpad`] of the caller's project. What an agent writes
//! goes into its project's section, as a block quote, so that it can neither end the section nor
//! start another. Everything else in the file is the operator's, and is shared with all projects.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::input::Field;
use crate::brain::operation::{Replies, Tool};
use crate::brain::{Brain, Damage, MAX_RECORD_BYTES, layout, refuse_merge_conflict};
use crate::change::Plan;
use crate::env::{Project, TextFile, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::text::markdown::Section;
use crate::text::{self, line};

const HEADING: &str = "## Project: ";
const MAX_OPERATIONS: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    #[default]
    Read,
    Write,
    Append,
    Clear,
    Replace,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub op: Verb,
    /// The text to write or append.
    pub content: Option<String>,
    /// For replace: the text to look for.
    pub find: Option<String>,
    /// For replace: what to put in its place.
    pub replace: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Defaults to read. Replace is available only in `operations`.
    pub operation: Option<Verb>,
    /// The text to write or append.
    pub content: Option<String>,
    /// Several operations, applied in order: all of them or none.
    pub operations: Vec<Operation>,
}

/// The scratchpad as one project sees it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scratchpad {
    /// This project's own text.
    pub content: String,
    /// The operator's text, which agents can only read.
    pub shared: String,
}

/// The MCP tool `brain_pinned_context`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_pinned_context",
        scratchpad,
        "Read or change this project's scratchpad: working notes that later sessions are shown as data. \
         For a rule, use brain_feedback.",
    ).replying(Replies::Source).overwriting()
}

/// Applies all of the request's operations or none, and returns the scratchpad as they leave it.
/// Outside a project it only reads.
pub fn scratchpad(brain: &mut Brain<'_>, request: &Request) -> Result<Scratchpad> {
    let single = Operation {
        op: request.operation.unwrap_or_default(),
        content: request.content.clone(),
        ..Operation::default()
    };
    let operations = match (&request.operations[..], request.operation, &request.content) {
        ([], None, Some(_)) => {
            return Err(Error::invalid("`content` needs an `operation`: write or append"));
        }
        ([], ..) => std::slice::from_ref(&single),
        (batch, None, None) if batch.len() <= MAX_OPERATIONS => batch,
        _ => {
            return Err(Error::invalid(format!(
                "give either `operation` or at most {MAX_OPERATIONS} `operations`"
            )));
        }
    };
    let is_read_only = operations.iter().all(|operation| operation.op == Verb::Read);
    let brain = brain.lock_if(!is_read_only)?;
    let file = read_file(&brain.vault)?;
    let mut pad = Scratchpad::within(&file.text, brain.project.as_ref());
    if is_read_only {
        return Ok(pad);
    }
    let project = brain.project.as_ref().ok_or_else(Project::missing)?;

    for operation in operations {
        pad.content = Field::SCRATCHPAD
            .optional(Some(&operation.applied_to(&pad.content)?))?
            .unwrap_or_default();
    }
    let rows: Vec<_> =
        pad.content.lines().map(|row| format!("> {row}").trim_end().to_owned()).collect();
    let mut updated = file.text.clone();
    // Notes under a former id move to the section of the present one.
    for id in section_ids(&file.text, project).filter(|id| *id != project.id) {
        updated = in_section(id, |section| section.set(&updated, &[]));
    }
    updated = in_section(&project.id, |section| section.set(&updated, &rows));
    if in_section(&project.id, |section| section.find(&updated).map_or(0, |found| found.rows.len()))
        != rows.len()
    {
        return Err(Error::new(
            Code::Unreadable,
            format!("{} ends inside a code fence", layout::SCRATCHPAD),
        )
        .help("close the fence"));
    }
    if file.encode(&updated).len() > MAX_RECORD_BYTES {
        return Err(Error::invalid(format!(
            "{} would grow past {} KiB",
            layout::SCRATCHPAD,
            MAX_RECORD_BYTES / 1024
        )));
    }
    let mut plan = Plan::default();
    plan.rewrite(&file, &updated);
    brain.writer().commit(plan)?;
    Ok(pad)
}

impl Operation {
    fn applied_to(&self, present: &str) -> Result<String> {
        let content = || {
            self.content.as_deref().ok_or_else(|| Error::invalid("write and append need `content`"))
        };
        Ok(match self.op {
            Verb::Read => present.to_owned(),
            Verb::Clear => String::new(),
            Verb::Write => content()?.to_owned(),
            Verb::Append => format!("{present}\n\n{}", content()?),
            Verb::Replace => {
                let find =
                    self.find.as_deref().filter(|find| !find.is_empty() && present.contains(find));
                let find = find.ok_or_else(|| {
                    Error::invalid("replace needs a `find` that is in this project's scratchpad")
                })?;
                // Checked for its length alone, so that the result cannot outgrow the memory.
                Field::SCRATCHPAD.optional(self.replace.as_deref())?;
                present.replace(find, self.replace.as_deref().unwrap_or_default())
            }
        })
    }
}

impl Scratchpad {
    /// The scratchpad as `project` sees it, without secrets.
    pub fn read(vault: &VaultDirs, project: Option<&Project>) -> Result<Self> {
        Ok(Self::within(&read_file(vault)?.text, project))
    }

    fn within(text: &str, project: Option<&Project>) -> Self {
        let ids = project.iter().flat_map(|project| section_ids(text, project));
        let rows = ids
            .filter_map(|id| in_section(id, |section| section.find(text)))
            .flat_map(|found| found.rows);
        let own = rows.map(|row| row.text.strip_prefix("> ").unwrap_or(&row.text[1..])).join("\n");

        // However the sections have been edited, no quotation below the first of them is shared.
        let is_heading = |row: &str| {
            row.contains(HEADING.trim_start_matches(['#', ' ']))
                && row.trim_start().starts_with('#')
        };
        let first = text.lines().position(is_heading).unwrap_or(usize::MAX);
        let shared = text.lines().enumerate().filter(|(index, row)| {
            *index < first || !(is_heading(row) || row.trim_start().starts_with('>'))
        });
        let shared = shared.map(|(_, row)| row).join("\n");
        let shown = |text: &str| text::redact(&line::visible(text)).trim().to_owned();
        Self { content: shown(&own), shared: shown(&shared) }
    }
}

/// Calls `work` with the section of `project`: its heading and the quoted rows below it.
fn in_section<T>(project: &str, work: impl FnOnce(&Section<'_>) -> T) -> T {
    work(&Section { heading: &format!("{HEADING}{project}"), owns: |row| row.starts_with('>') })
}

/// Fails if the file is there but cannot be used, as after a merge conflict.
pub fn check(vault: &VaultDirs) -> Result<()> {
    read_file(vault).map(drop)
}

fn read_file(vault: &VaultDirs) -> Result<TextFile> {
    let file = TextFile::read(&vault.path(layout::SCRATCHPAD), MAX_RECORD_BYTES)?
        .and_then(|file| refuse_merge_conflict(&file.text).map(|()| file));
    Ok(file.map_err(|flaw| Damage::from_flaw(layout::SCRATCHPAD.to_owned(), &flaw))?)
}

/// The ids of the sections of `text` that are those of `project`.
fn section_ids<'t>(text: &'t str, project: &Project) -> impl Iterator<Item = &'t str> {
    let ids = text.lines().filter_map(|row| row.trim_end().strip_prefix(HEADING));
    ids.filter(|id| project.is(id)).unique()
}
