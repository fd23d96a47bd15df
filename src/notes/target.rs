//! The gate for every write to a note, and the record of those writes.
//!
//! [`Target::open`] turns the path that an agent gave into a file of the vault, and refuses what
//! agents obey or must not see. Some refusals are fixed here, and the `tools` policy adds the rest.
//! [`Target::commit`] writes the note together with a [`Write`] row, and [`writes`] lists those
//! rows.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::cursor::{Rest, Walk};
use crate::brain::index::Index;
use crate::brain::operation::Tool;
use crate::brain::page::{Kind, MAX_NOTE_BYTES};
use crate::brain::reading::Part;
use crate::brain::scope::{self, Ignored};
use crate::brain::settings::Settings;
use crate::brain::stream::Stream;
use crate::brain::tools::{self, NoteFacts, NoteWrite, Permission, Way};
use crate::brain::{Audience, Brain, Damage, Owned, layout, properties};
use crate::change::undo::Shelf;
use crate::change::{Plan, random_hex};
use crate::env::time::{self, Timestamp, When};
use crate::env::{TextFile, files};
use crate::error::{Code, Error, Result};
use crate::policy::{Asked, Policy};
use crate::text::{self, line, sha256, words};

const MAX_NAME_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 1024;
const STREAM: Stream<'_> = Stream { folder: layout::NOTE_WRITES, base: "writes" };

/// A note that the caller may write. It need not exist yet.
pub struct Target<'a> {
    brain: &'a Brain<'a>,
    pub params: tools::Params,
    /// Relative to the vault, spelt as it is on disk.
    pub path: String,
    file: TextFile,
}

impl<'a> Target<'a> {
    /// Reads the note at the path `given`. Fails if the path is unfit, if the note is private or
    /// damaged, or if the policy refuses the write.
    pub fn open(brain: &'a Brain<'a>, given: &str) -> Result<Self> {
        Self::open_by(Way::Direct, brain, given)
    }

    /// Like [`Self::open`], but tells the policy that the write comes from a write session.
    pub fn open_for_session(brain: &'a Brain<'a>, given: &str) -> Result<Self> {
        Self::open_by(Way::Session, brain, given)
    }

    fn open_by(way: Way, brain: &'a Brain<'a>, given: &str) -> Result<Self> {
        let path = locate(brain, given)?;
        let file = brain.vault.path(&path);
        let policy = tools::load(brain.context)?;
        let refusal =
            |why: &str| Error::new(Code::Refused, format!("{path} cannot be written: {why}"));
        if let Some(why) = why_closed(brain, brain.settings()?, &path) {
            return Err(refusal(&why));
        }
        let decided =
            policy.decide(&path, NoteWrite { way, ..facts(brain, &path, file.exists()) })?;
        if decided.outcome.action == Permission::Refuse {
            return Err(refusal(&decided.rule.why));
        }
        let file = TextFile::read(&file, MAX_NOTE_BYTES)?
            .map_err(|flaw| Damage::from_flaw(path.clone(), &flaw))?;
        match Audience::from_frontmatter(&file.text.replace('\r', "\n")) {
            Audience::Private => return Err(refusal("it is private")),
            other if !brain.sight().admits(&other) => {
                return Err(refusal("it is another project's"));
            }
            _ => {}
        }
        Ok(Self { brain, params: policy.params(), path, file })
    }

    pub fn exists(&self) -> bool {
        self.file.exists()
    }

    /// The note as it is on disk, secrets and all. Empty if it does not exist.
    pub fn text(&self) -> &str {
        &self.file.text
    }

    /// Fails if that part has changed since the caller read it, as a rewrite would lose that edit.
    pub fn refuse_if_edited(&self, part: Part) -> Result<()> {
        if !self.brain.has_changed_since_read(&self.path, self.text(), part) {
            return Ok(());
        }
        let error = Error::new(
            Code::Drift,
            format!("{} has changed since you read it, and nothing was written", self.path),
        );
        Err(error.help("read it again with brain_search_expand, and keep what is new"))
    }

    /// Fails unless the note exists.
    pub fn existing(self) -> Result<Self> {
        let missing = Error::new(Code::NotFound, format!("there is no note {}", self.path));
        if self.exists() { Ok(self) } else { Err(missing.help("brain_create_note makes one")) }
    }

    /// Writes `text` to the note, in one commit with `plan`. Returns the id that `o2b undo` takes,
    /// or `None` if the note holds that text already.
    pub fn commit(
        self,
        operation: Operation,
        text: &str,
        mut plan: Plan,
    ) -> Result<Option<String>> {
        let Self { brain, path, file, .. } = self;
        let after = file.encode(text);
        if after.len() > MAX_NOTE_BYTES {
            return Err(Error::invalid(format!(
                "{path} would be larger than {} KiB",
                MAX_NOTE_BYTES / 1024
            )));
        }
        if properties::is_private(text) {
            return Err(Error::new(Code::Refused, "only the user makes a note private"));
        }
        if Audience::from_frontmatter(text) != Audience::from_frontmatter(&file.text) {
            return Err(Error::new(
                Code::Refused,
                format!("only the user sets {}", layout::PROJECT_KEY),
            ));
        }
        // Whoever has not seen the user's last edit does not come to know it by adding to the note.
        let known = [Part::Properties, Part::Body]
            .map(|part| !file.exists() || !brain.has_changed_since_read(&path, &file.text, part));
        if file.bytes.as_ref() == Some(&after) {
            return brain.writer().commit(plan).map(|()| None);
        }
        let id = format!("note-{}-{}", brain.now.format("%Y%m%d"), random_hex::<4>()?);
        let write = Write {
            id: id.clone(),
            ts: brain.now,
            op: operation,
            path: path.clone(),
            agent: brain.agent.clone(),
            device: brain.device.id().to_owned(),
            project: brain.project_id().map(str::to_owned),
            bytes_before: file.bytes.as_ref().map(Vec::len),
            bytes_after: after.len(),
            hash_after: sha256(&after),
        };
        STREAM.append(&mut plan, brain, [write])?;
        let mut note = Plan::default();
        note.write(file.path, file.bytes, after);
        brain.writer().commit_on(Shelf::Notes, &id, plan, note)?;
        brain.note_as_known(&path, text, known);
        brain.writer().prune(Shelf::Notes, self.params.undoable_note_writes)?;
        Ok(Some(id))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Create,
    Update,
    Append,
}

/// The record of one write to a note. It holds none of the text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    pub id: String,
    pub ts: Timestamp,
    pub op: Operation,
    pub path: String,
    pub agent: String,
    pub device: String,
    pub project: Option<String>,
    pub bytes_before: Option<usize>,
    pub bytes_after: usize,
    pub hash_after: String,
}

impl Owned for Write {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    List(Filter),
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    pub agent: Option<String>,
    pub device: Option<String>,
    /// A note, or the start of a path.
    pub path: Option<String>,
    pub op: Option<Operation>,
    pub since: Option<When>,
    pub until: Option<When>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// One page of past writes.
#[derive(Debug, Serialize)]
pub struct Response {
    pub writes: Vec<Write>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// The MCP tool `brain_writes`.
pub fn tool() -> Tool {
    Tool::reading("brain_writes", writes, "List the notes that agents have written, newest first.")
        .by("action")
}

/// Lists the writes that pass the filter, newest first.
pub fn writes(brain: &Brain<'_>, Request::List(filter): &Request) -> Result<Response> {
    let walk = Walk::start("writes", filter, 50)?;
    let is_wanted = |write: &Write| {
        filter.agent.as_ref().is_none_or(|agent| *agent == write.agent)
            && filter.device.as_ref().is_none_or(|device| *device == write.device)
            && filter
                .path
                .as_ref()
                .is_none_or(|path| words::fold(&write.path).starts_with(&words::fold(path)))
            && filter.op.is_none_or(|op| op == write.op)
            && time::is_within(write.ts, filter.since, filter.until)
    };
    let rows = brain.rows::<Write>(STREAM)?.into_iter().filter(|(_, write)| is_wanted(write));
    let (writes, rest) =
        walk.page(rows.map(|(place, write)| (Reverse((write.ts, place)), write)).collect());
    Ok(Response { writes, rest })
}

/// Every write that the caller may see, oldest first.
pub fn all_writes(brain: &Brain<'_>) -> Result<Vec<Write>> {
    let mut writes = brain.rows::<Write>(STREAM)?;
    writes.sort_by_key(|(_, write)| write.ts);
    Ok(writes.into_iter().map(|(_, write)| write).collect())
}

/// Asks whether each note could be written, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    for note in brain.with_index(Index::documents)?.iter().filter(|page| page.kind == Kind::Note) {
        policy.decide(&note.path, facts(brain, &note.path, true))?;
    }
    Ok(policy.take_asked())
}

/// The path that `given` means. A file or folder that differs only in case or in how its accents
/// are stored is the same one, as it is on a Mac.
fn locate(brain: &Brain<'_>, given: &str) -> Result<String> {
    let given = given.trim().replace('\\', "/");
    let given = given.trim_start_matches("./");
    let is_fit = |part: &str| {
        !["", ".", ".."].contains(&part)
            && part.len() <= MAX_NAME_BYTES
            && line::visible(part) == part
    };
    // A name that some systems cannot store is not given out, but a note may have one already.
    let is_portable = |part: &str| {
        !part.ends_with(['.', ' '])
            && !part.contains([':', '*', '?', '"', '<', '>', '|', '\n', '\t'])
    };
    let misfit = || {
        Error::invalid("the path must be that of a .md file inside the vault")
            .help(r#"give it like Projects/Plan.md, without `..` or any of : * ? " < > |"#)
    };
    let extension = given
        .rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|_| !scope::is_markdown(given));
    // `a.txt` is another type of file, but `v1.2` is a note's name without its `.md`.
    let is_other_type = extension.is_some_and(|extension| {
        extension.len() <= 6 && extension.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    if given.len() > MAX_PATH_BYTES
        || !given.split('/').all(is_fit)
        || is_other_type
        || text::redact(given) != given
    {
        return Err(misfit());
    }
    let given = if scope::is_markdown(given) { given.to_owned() } else { format!("{given}.md") };
    let mut parts: Vec<String> = Vec::new();
    for part in given.split('/') {
        let listing = files::list(&brain.vault.path(&parts.join("/")))?;
        let alike = listing
            .files
            .into_iter()
            .chain(listing.folders)
            .filter(|name| words::fold(name) == words::fold(part));
        let new = || is_portable(part).then(|| part.to_owned());
        parts.push(alike.min_by_key(|name| name != part).or_else(new).ok_or_else(misfit)?);
    }
    Ok(parts.join("/"))
}

/// Why agents may not write `path`, whatever the policy says. `None` leaves it to the policy.
fn why_closed(brain: &Brain<'_>, settings: &Settings, path: &str) -> Option<String> {
    let folded = words::fold(path);
    let is_under = |folder: &str| {
        folded.starts_with(&format!(
            "{}/",
            words::fold(folder).trim_start_matches("./").trim_matches('/')
        ))
    };
    let file = brain.vault.path(path);
    let writable = settings.writable_paths();
    let why = if is_under(layout::BRAIN) {
        "Brain/ changes only through the other tools"
    } else if path.split('/').any(|part| part.starts_with('.')) {
        "it is hidden, or in a dot-folder"
    } else if Ignored::by(&brain.vault, settings).covers(path) {
        "the vault ignores it"
    } else if files::real(&file) != file {
        "it is a link, or behind one"
    } else if !writable.is_empty() && !writable.iter().any(|folder| is_under(folder)) {
        return Some(format!("the vault allows writes only under {}", writable.join(", ")));
    } else {
        return None;
    };
    Some(why.to_owned())
}

fn facts(brain: &Brain<'_>, path: &str, exists: bool) -> NoteWrite {
    let path = words::fold(path);
    let name = path.rsplit('/').next().unwrap_or_default().to_owned();
    NoteWrite {
        note: NoteFacts { path, name, exists },
        agent: brain.agent.clone(),
        way: Way::Direct,
    }
}
