//! A Markdown file as search and agents get it: a [`Page`], without secrets or private text.
//!
//! A file's bytes are decoded, redacted and parsed into a `Reading`. A note gives one page, a
//! private file none, and a day's log one for each project. Lines that repeat a private rule are
//! then struck out. A line that is taken out is left blank, so every line keeps its number.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::masks::Masks;
use super::properties::{self, is_private, loose_keys, values_of};
use super::records::Records;
use super::visibility::LESSONS_MARKERS;
use super::{Audience, Echoes, Owned, layout, rule, scope, turn};
use crate::env::time::{Timestamp, When};
use crate::env::{files, memo};
use crate::text::structure::Structure;
use crate::text::{self, Flaw, frontmatter, line};

/// The largest note that we read.
pub const MAX_NOTE_BYTES: usize = 8 * 1024 * 1024;
/// The keys of a rule or a signal that say something. The others are bookkeeping.
const TELLING_KEYS: [&str; 3] = ["topic", "principle", "scope"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Anything outside `Brain/`.
    #[default]
    Note,
    Preference,
    Retired,
    Signal,
    /// One day of the log.
    Log,
    /// Anything else under `Brain/`, such as a decision.
    Record,
    /// Some turns of an imported session.
    Session,
    /// Where a session left off. It is on this device, and not in the vault.
    HandOff,
}

impl Kind {
    /// The kind of the file at `path`, which is relative to the vault.
    pub fn from_path(path: &str) -> Self {
        let folders = [
            (layout::PREFERENCES, Self::Preference),
            (layout::RETIRED, Self::Retired),
            (layout::INBOX, Self::Signal),
            (layout::LOG, Self::Log),
            (layout::BRAIN, Self::Record),
        ];
        let is_under =
            |folder| path.strip_prefix(folder).is_some_and(|rest: &str| rest.starts_with('/'));
        if is_under(layout::CONTINUITY) && !scope::is_markdown(path) {
            return Self::Session;
        }
        folders
            .into_iter()
            .find(|(folder, _)| is_under(*folder))
            .map_or(Self::Note, |(_, kind)| kind)
    }

    /// Whether a page of this kind holds what was said or done, word for word. Rules and notes hold what came of that.
    pub fn is_history(self) -> bool {
        matches!(self, Self::Signal | Self::Log) || self.is_of_a_session()
    }

    pub fn is_of_a_session(self) -> bool {
        matches!(self, Self::Session | Self::HandOff)
    }

    /// Whether a page of this kind could give a private rule away.
    pub(super) fn tells_of_rules(self) -> bool {
        self.states_a_rule() || matches!(self, Self::Log | Self::Session)
    }

    /// Whether a page of this kind is a rule or a signal.
    pub fn states_a_rule(self) -> bool {
        matches!(self, Self::Preference | Self::Retired | Self::Signal)
    }
}

/// The part of one Markdown file that is for one audience.
#[derive(Debug, Clone)]
pub struct Page {
    pub path: String,
    pub kind: Kind,
    pub audience: Audience,
    pub text: String,
    pub properties: Map<String, Value>,
}

impl Page {
    /// Its `title` property, or a rule's or signal's principle. Without one, its file name.
    pub fn title(&self) -> String {
        let key = if self.kind.states_a_rule() { "principle" } else { "title" };
        let title = self.values(key).next().filter(|title| !title.trim().is_empty());
        line::single(title.as_deref().unwrap_or(name_of(&self.path)))
    }

    /// Its other names: its `aliases`, and a rule's or signal's topic.
    pub fn aliases(&self) -> Vec<String> {
        let topic = self.values("topic").filter(|_| self.kind.states_a_rule());
        self.values("aliases").chain(self.values("alias")).chain(topic).collect()
    }

    /// What it is called: its file name, its title and its aliases.
    pub fn names(&self) -> Vec<String> {
        if self.kind.is_of_a_session() {
            return Vec::new();
        }
        let file = (!self.kind.states_a_rule()).then(|| name_of(&self.path).to_owned());
        let mut names: Vec<_> =
            file.into_iter().chain([self.title()]).chain(self.aliases()).collect();
        names.dedup();
        names
    }

    /// The tags in its properties and in its text, sorted and without `#`.
    pub fn tags(&self, structure: &Structure) -> Vec<String> {
        let listed = self.values("tags").chain(self.values("tag"));
        let split = listed.flat_map(|tags| {
            tags.split([',', ' ', '#'])
                .filter(|tag| !tag.is_empty())
                .map(str::to_owned)
                .collect_vec()
        });
        split.chain(structure.tags.iter().cloned()).sorted().dedup().collect()
    }

    /// A note's headings, tags and folders: they say what it is about without being its name.
    pub fn signposts(&self, structure: &Structure) -> Vec<String> {
        if self.kind != Kind::Note {
            return Vec::new();
        }
        let headings = structure.headings.iter().map(|span| self.text[span.clone()].to_owned());
        let folders = self.path.rsplit_once('/').map(|(folders, _)| folders.to_owned());
        headings.chain(self.tags(structure)).chain(folders).collect()
    }

    /// What a property holds, be it one value or a list.
    pub fn values<'p>(&'p self, key: &'p str) -> impl Iterator<Item = String> {
        values_of(&self.properties, key)
    }

    /// A log with only the events whose times `is_wanted` admits. Its file holds one day in UTC, which
    /// may be parts of two of the user's.
    pub fn with_events(mut self, is_wanted: impl Fn(Timestamp) -> bool) -> Self {
        let day = name_of(&self.path).split('.').next().unwrap_or_default();
        let rows: Vec<_> = self.text.lines().collect();
        let kept = events(&rows).flat_map(|event| {
            let time = event[0]
                .strip_prefix("## ")
                .and_then(|heading| format!("{day}T{}", heading.split(' ').next()?).parse().ok());
            let is_kept = time.is_some_and(&is_wanted);
            event.iter().map(move |row| (*row, is_kept))
        });
        self.text = keeping(kept);
        self
    }

    /// What its vectors are known by. History has none: it is long, and what came of it has them.
    pub fn text_hash(&self) -> Option<i64> {
        (!self.kind.is_history())
            .then(|| memo::quick_hash((self.title(), &self.text)).cast_signed())
    }

    /// The day that its properties or its name give.
    pub fn date(&self) -> Option<When> {
        properties::date(&self.properties, name_of(&self.path))
    }
}

impl Owned for Page {
    fn audience(&self) -> Audience {
        self.audience.clone()
    }

    /// A page of the vault has had them struck out as it was read.
    fn without(mut self, echoes: &Echoes) -> Option<Self> {
        (self.kind != Kind::HandOff || echoes.strike(&mut self)).then_some(self)
    }
}

/// The pages of one file, and what is wrong with it.
#[derive(Debug, Default)]
pub(super) struct Reading {
    /// One page; none if the file is private or too large; one for each project in a log.
    pub pages: Vec<Page>,
    pub flaw: Option<Flaw>,
    pub masks: Option<Masks>,
}

impl Records {
    /// The pages of the file at `path`, whoever they are for. A file that does not read has none.
    /// The masks that are `known` from an earlier reading only save time.
    pub(super) fn pages(
        &self,
        path: &str,
        known: Option<&Masks>,
    ) -> impl Iterator<Item = Page> + use<> {
        let bytes = match Kind::from_path(path) {
            Kind::Session => turn::read_segment(&self.vault.root, path).ok().map(Into::into),
            _ => self.read(path, MAX_NOTE_BYTES).ok().flatten(),
        };
        bytes.map(|bytes| self.reading(path, &bytes, known)).unwrap_or_default().pages.into_iter()
    }

    /// What the file holds, less what repeats a private rule.
    pub(super) fn reading(&self, path: &str, bytes: &[u8], known: Option<&Masks>) -> Reading {
        let mut reading = Reading::parse(path, bytes, known);
        if Kind::from_path(path).tells_of_rules() && !self.echoes().is_empty() {
            reading.pages.retain_mut(|page| self.echoes().strike(page));
        }
        for page in
            reading.pages.iter_mut().filter(|page| page.text.contains(LESSONS_MARKERS.begin))
        {
            self.echoes().strike_lessons(page);
        }
        reading
    }
}

impl Reading {
    /// Reads as much as it can: a flaw is noted, and only a file that is too large is given up.
    fn parse(path: &str, bytes: &[u8], known: Option<&Masks>) -> Self {
        let kind = Kind::from_path(path);
        if kind == Kind::Session {
            return Self { pages: turn::pages(path, bytes), ..Self::default() };
        }
        let (text, flaw) = match files::decode(bytes, MAX_NOTE_BYTES) {
            Ok(text) => (text, None),
            Err(flaw) if bytes.len() > MAX_NOTE_BYTES => return Self::unreadable(flaw),
            // Its ASCII words are still worth finding.
            Err(flaw) => (text::decode_lossy(bytes).into_owned(), Some(flaw)),
        };
        let is_plain = memchr::memchr2(b'\r', 0, text.as_bytes()).is_none();
        let text = if is_plain {
            text
        } else {
            text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n")
        };
        if is_private(&text) {
            return Self::default();
        }
        let masks = Masks::find(&text, known);
        let shown = masks.apply(&text);
        let keys = frontmatter::keys(&shown);
        let broken = keys.is_err().then(|| broken_keys(&text)).flatten();
        let flaw = flaw.or(broken).or_else(|| open_region(&text));
        let properties = keys.unwrap_or_else(|_| loose_keys(frontmatter::split(&shown).0));
        let flaw = flaw.or_else(|| properties::date_flaw(&shown, &properties));
        let page = |project: Option<&str>, text| Page {
            path: path.to_owned(),
            kind,
            audience: Audience::from_key(project),
            text,
            properties: properties.clone(),
        };
        let project = properties.get(layout::PROJECT_KEY).and_then(Value::as_str);
        let pages = match kind {
            Kind::Log => by_project(&shown).map(|(project, text)| page(project, text)).collect(),
            _ if kind.states_a_rule() => vec![page(project, without_bookkeeping(&shown))],
            _ if is_drawing(path, &shown) => vec![page(project, without_drawing(&shown))],
            _ => vec![page(project, shown)],
        };
        Self { pages, flaw, masks: Some(masks) }
    }

    /// A file of which nothing could be read.
    pub(super) fn unreadable(flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..Self::default() }
    }
}

/// The name by which a note is linked.
pub fn name_of(path: &str) -> &str {
    scope::without_extension(path.rsplit('/').next().unwrap_or(path))
}

/// Whether the note is one of the Excalidraw plugin's.
pub fn is_drawing(path: &str, text: &str) -> bool {
    name_of(path).ends_with(".excalidraw")
        || frontmatter::split(text).0.contains("\nexcalidraw-plugin:")
}

/// A drawing with only its text. The plugin lists that apart from the shapes, each with a block's id.
fn without_drawing(note: &str) -> String {
    let rows = note.lines().scan(false, |is_shapes, row| {
        *is_shapes |= row.starts_with('#') && row.trim_matches(['#', ' ']) == "Drawing";
        let is_plugins = row.contains("EXCALIDRAW VIEW")
            || ["# Excalidraw Data", "## Text Elements", "# Text Elements", "%%"].contains(&row);
        let words = row
            .rsplit_once(" ^")
            .filter(|(_, id)| id.chars().all(char::is_alphanumeric))
            .map_or(row, |(words, _)| words);
        Some((words, !*is_shapes && !is_plugins))
    });
    keeping(rows)
}

fn open_region(text: &str) -> Option<Flaw> {
    let message = "a private region is never closed, so the rest of the note is withheld";
    text::open_region(text).map(|start| Flaw::at(text, start, message))
}

/// Why the frontmatter does not parse. A template's `{{date}}` gets a message of its own, since
/// YAML takes it for a mapping inside a key.
fn broken_keys(text: &str) -> Option<Flaw> {
    let flaw = frontmatter::keys(text).err()?;
    let field = frontmatter::split(text).0.find(": {{");
    Some(
        field.map_or(flaw, |at| {
            Flaw::at(text, at, "a `{{…}}` field is not YAML until it is in quotes")
        }),
    )
}

/// Joins the rows that are marked `true`, with a blank line in place of each other one.
pub(super) fn keeping<'t>(rows: impl Iterator<Item = (&'t str, bool)>) -> String {
    rows.flat_map(|(row, is_kept)| [if is_kept { row } else { "" }, "\n"]).collect()
}

/// A rule or a signal with only what it says. The rest goes, since a global rule lists evidence
/// from every project.
fn without_bookkeeping(record: &str) -> String {
    let (head, body) = frontmatter::split(record);
    let head = head.lines().scan(false, |is_telling, row| {
        if !row.starts_with(' ') {
            *is_telling = row == "---"
                || row.split_once(':').is_some_and(|(key, _)| TELLING_KEYS.contains(&key));
        }
        Some((row, *is_telling))
    });
    keeping(head.chain(body.lines().map(|row| (row, !rule::is_generated_row(row)))))
}

/// The rows of a Markdown log, by event. Its title comes first.
pub(super) fn events<'r, 't>(rows: &'r [&'t str]) -> impl Iterator<Item = &'r [&'t str]> {
    rows.chunk_by(|_, next| !next.starts_with("## "))
}

/// Splits a log into one text for each project, and one for its global events.
fn by_project(log: &str) -> impl Iterator<Item = (Option<&str>, String)> {
    let rows: Vec<_> = log.lines().collect();
    let mut owners = Vec::new();
    for event in events(&rows) {
        let project = event.iter().find_map(|row| row.strip_prefix("- project: "));
        let owner = event[0].starts_with("## ").then_some(project.map(str::trim));
        owners.extend(std::iter::repeat_n(owner, event.len()));
    }
    owners.iter().flatten().copied().sorted().dedup().map(move |project| {
        let own = rows.iter().zip(&owners).map(|(row, owner)| (*row, *owner == Some(project)));
        (project, keeping(own))
    })
}
