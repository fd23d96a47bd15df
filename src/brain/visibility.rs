//! Who may see what. This is the only place that decides it, and no policy has a say.
//!
//! Every record has an [`Audience`], and every [`Brain`](super::Brain) a [`Sight`]. The Brain hands
//! out a record only if its sight admits that audience. A private rule also has [`Echoes`]: its
//! signals, its retired copies, its lessons and the links to it, which are withheld with it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::log::Event;
use super::page::{self, Kind, Page, name_of};
use super::records::Records;
use super::rule::RetiredReason;
use super::topic::Topic;
use super::{Damage, layout, link, properties};
use crate::env::{Project, files};
use crate::text::block::Markers;
use crate::text::{self, words};

/// The markers of the lessons block. An instruction file may be a note of the vault, so the Brain
/// must know them.
pub const LESSONS_MARKERS: Markers = Markers {
    begin: "<!-- >>> open-second-brain lessons >>> -->",
    end: "<!-- >>> open-second-brain lessons <<< -->",
};

/// Whom a record is for.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum Audience {
    /// It is global: the agents of every project see it.
    #[default]
    Everyone,
    /// No agent sees it.
    Private,
    /// The agents of the project with this id see it.
    Project(String),
}

impl Audience {
    /// What stands for `Private` where a file or a reply has room only for a project's id. No id has
    /// parentheses.
    const PRIVATE_MARK: &str = "(private)";

    /// The audience that a stored project key names.
    pub fn from_key(key: Option<&str>) -> Self {
        match key {
            None => Self::Everyone,
            Some(Self::PRIVATE_MARK) => Self::Private,
            Some(id) => Self::Project(id.to_owned()),
        }
    }

    /// The audience that the frontmatter of any Markdown file gives it.
    pub fn from_frontmatter(note: &str) -> Self {
        if properties::is_private(note) {
            return Self::Private;
        }
        properties::values_of(&properties::read(note), layout::PROJECT_KEY).next().into()
    }

    /// This audience, or `Private` if the frontmatter of `note` says so.
    pub(super) fn unless_private(&self, note: &str) -> Self {
        if properties::is_private(note) { Self::Private } else { self.clone() }
    }

    /// The opposite of [`Self::from_key`].
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Everyone => None,
            Self::Private => Some(Self::PRIVATE_MARK),
            Self::Project(id) => Some(id),
        }
    }

    /// The id of its project, if it is one project's.
    pub fn project(&self) -> Option<&str> {
        self.key().filter(|_| !self.is_private())
    }

    pub fn is_global(&self) -> bool {
        *self == Self::Everyone
    }

    pub fn is_private(&self) -> bool {
        *self == Self::Private
    }

    /// Whether neither is global, and they are not the same.
    pub fn is_foreign_to(&self, other: &Self) -> bool {
        !self.is_global() && !other.is_global() && self != other
    }
}

impl From<Option<String>> for Audience {
    fn from(key: Option<String>) -> Self {
        Self::from_key(key.as_deref())
    }
}

impl From<Audience> for Option<String> {
    fn from(audience: Audience) -> Self {
        audience.key().map(str::to_owned)
    }
}

/// What one caller may see.
#[derive(Debug, Clone, Default)]
pub enum Sight {
    /// The operator's.
    #[default]
    Everything,
    /// An agent's: what is global, and what belongs to the project that it works in.
    Within(Option<Project>),
}

impl Sight {
    /// Whether the caller may see a record that is for `audience`.
    pub fn admits(&self, audience: &Audience) -> bool {
        match (self, audience) {
            (Self::Everything, _) | (_, Audience::Everyone) => true,
            (Self::Within(_), Audience::Private) => false,
            (Self::Within(own), Audience::Project(id)) => {
                own.as_ref().is_some_and(|own| own.is(id))
            }
        }
    }

    pub(super) fn is_everything(&self) -> bool {
        matches!(self, Self::Everything)
    }

    /// The damage as the caller may hear of it. A file that does not read may be anyone's, and a
    /// parser's message may quote it. So of one in the Brain, an agent learns only the folder.
    pub(super) fn damage(&self, damage: &[Damage]) -> Vec<Damage> {
        let shown = |damage: &Damage| match damage.path.rsplit_once('/') {
            Some((folder, _)) if !self.is_everything() && folder.starts_with(layout::BRAIN) => {
                Damage {
                    code: damage.code,
                    path: folder.to_owned(),
                    line: 1,
                    message: "a file here is skipped; the user sees which with `o2b doctor`"
                        .to_owned(),
                }
            }
            _ => damage.clone(),
        };
        damage.iter().map(shown).collect()
    }
}

/// A record that [`Brain::visible`](super::Brain::visible) can judge. The Brain reads no row of a
/// type that has not said whom it is for.
pub trait Owned: Sized {
    /// Whether [`Self::without`] has anything to look for. To know the echoes takes reading every rule.
    const MAY_ECHO: bool = true;

    /// Whom the record is for.
    fn audience(&self) -> Audience;

    /// The record without what it says of private rules. `None` if it says nothing else.
    fn without(self, _: &Echoes) -> Option<Self> {
        Some(self)
    }
}

/// The names, topics and wordings by which other records refer to private rules. Those records were
/// written before the user marked the rule, and nobody should have to find and mark each.
#[derive(Debug, Clone, Default, Hash)]
pub struct Echoes {
    /// Their slugs, and the ids of the signals that made them.
    names: BTreeSet<String>,
    /// Each with the project that its rule was in.
    topics: BTreeSet<(Topic, Audience)>,
    wordings: BTreeSet<Vec<String>>,
}

impl Records {
    /// The echoes of every private rule. A rule's file counts even if it is otherwise broken, so
    /// none is parsed as a rule.
    pub(super) fn echoes(&self) -> &Echoes {
        self.echoes.get_or_init(|| {
            let [live, retired] =
                [layout::PREFERENCES, layout::RETIRED].map(|folder| self.texts_in(folder));
            let mut echoes = Echoes::default();
            for (name, rule) in
                live.iter().chain(&retired).filter(|(_, rule)| properties::is_private(rule))
            {
                echoes.add(name, &properties::read(rule));
            }
            // Of rules that say the same, all but one retire.
            let may_have_copies = !echoes.is_empty();
            for (name, rule) in retired.iter().filter(|_| may_have_copies) {
                let keys = properties::read(rule);
                if echoes.has_keys(&keys) {
                    echoes.add(name, &keys);
                }
            }
            echoes
        })
    }

    /// Each Markdown file's name and text.
    fn texts_in(&self, folder: &str) -> Vec<(String, String)> {
        let names = files::list(&self.path(folder)).unwrap_or_default().files.into_iter();
        let notes = names.filter(|name| super::scope::is_markdown(name));
        notes.map(|name| (name.clone(), self.read_lossy(&format!("{folder}/{name}")))).collect()
    }
}

impl Echoes {
    fn add(&mut self, name: &str, keys: &Map<String, Value>) {
        let all = |key| properties::values_of(keys, key);
        let ids = all("id").chain([name_of(name).to_owned()]).chain(all("_evidenced_by"));
        self.names.extend(ids.map(|id| link::slug(link::target(&id)).to_owned()));
        self.wordings.extend(all("principle").map(|words| wording(&words)));
        for topic in all("topic").map(|topic| Topic::new(&topic)) {
            self.topics.insert((topic, all(layout::PROJECT_KEY).next().into()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Whether `id` is that of a private rule, or of a signal that made one.
    pub fn has_id(&self, id: &str) -> bool {
        self.names.contains(link::slug(id))
    }

    /// Whether a record is behind a private rule, or says the same. `same_as` are its links to the
    /// rules that it was found to repeat.
    pub(super) fn has_record(&self, id: &str, principle: &str, same_as: &[String]) -> bool {
        !self.is_empty()
            && (self.has_id(id)
                || self.wordings.contains(&wording(principle))
                || same_as.iter().any(|rule| self.has_id(link::target(rule))))
    }

    /// Like [`Self::has_record`], for a record's raw frontmatter.
    fn has_keys(&self, keys: &Map<String, Value>) -> bool {
        let first = |key| properties::values_of(keys, key).next().unwrap_or_default();
        let is_merged = first("retired_reason") == RetiredReason::MergedInto.to_string();
        let same_as = first(if is_merged { "superseded_by" } else { "o2b_same_as" });
        self.has_record(&first("id"), &first("principle"), &[same_as])
    }

    /// Whether a private rule, global or of `home`, has this topic. The topic of a taught rule is
    /// its first words, and so gives it away.
    pub(super) fn has_topic(&self, topic: &str, home: &Audience) -> bool {
        [Audience::Everyone, home.clone()]
            .into_iter()
            .any(|home| self.topics.contains(&(Topic::new(topic), home)))
    }

    /// Whether `text` has a wikilink to a private rule, or to a signal that made one.
    pub(super) fn is_linked_in(&self, text: &str) -> bool {
        link::targets_in(text).any(|target| self.has_id(target))
    }

    /// `text` without the lines that hold the words of a private rule, be those on one line or on several.
    fn without_wordings(&self, text: &str) -> String {
        let said = text
            .lines()
            .enumerate()
            .flat_map(|(number, row)| wording(row).into_iter().map(move |word| (word, number)));
        let (words, rows): (Vec<_>, Vec<_>) = said.unzip();
        let mut struck = BTreeSet::new();
        for wording in self.wordings.iter().filter(|wording| !wording.is_empty()) {
            let runs = words.windows(wording.len()).zip(rows.windows(wording.len()));
            struck.extend(
                runs.filter(|(run, _)| run == wording).flat_map(|(_, rows)| rows.iter().copied()),
            );
        }
        page::keeping(
            text.lines().enumerate().map(|(number, row)| (row, !struck.contains(&number))),
        )
    }

    /// The event without the items of its lists that link to a private rule. `None` if any other
    /// value tells of one.
    pub(super) fn struck_from(&self, mut event: Event) -> Option<Event> {
        for items in event.payload.0.iter_mut().filter_map(|(_, value)| value.as_array_mut()) {
            items.retain(|item| !item.as_str().is_some_and(|item| self.is_linked_in(item)));
        }
        let home = event.audience();
        let is_echo = event.texts().any(|(key, text)| self.has_entry(key, text, &home));
        (!is_echo).then_some(event)
    }

    fn has_entry(&self, key: &str, text: &str, home: &Audience) -> bool {
        self.is_linked_in(text) || (key == "topic" && self.has_topic(text, home))
    }

    /// Blanks what a page of the Brain says of private rules. Returns whether anything is left of
    /// it.
    pub(super) fn strike(&self, page: &mut Page) -> bool {
        // A sync tool may have copied a rule's file, under any name, before it was marked.
        let is_copy = page.kind == Kind::Preference && page.values("id").any(|id| self.has_id(&id));
        if is_copy
            || (matches!(page.kind, Kind::Signal | Kind::Retired)
                && self.has_keys(&page.properties))
        {
            return false;
        }
        let is_about_one = |row: &&str| {
            let entry = row.strip_prefix("- ").and_then(|entry| entry.split_once(": "));
            page.kind == Kind::Log
                && entry.is_some_and(|(key, text)| self.has_entry(key, text, &page.audience))
        };
        if page.kind.is_of_a_session() {
            page.text = self.without_wordings(&page.text);
        }
        let rows: Vec<_> = page.text.lines().collect();
        let text = page::keeping(page::events(&rows).flat_map(|event| {
            let is_kept = !event.iter().any(is_about_one);
            event.iter().map(move |row| (*row, is_kept && !self.is_linked_in(row)))
        }));
        page.text = text;
        page.properties.retain(|_, value| !self.is_linked_in(&value.to_string()));
        !page.text.trim().is_empty()
    }

    /// Takes the lessons of private rules out of a page. A formatter may have wrapped one, so it runs
    /// to the next lesson, blank line or comment.
    pub(super) fn strike_lessons(&self, page: &mut Page) {
        let rows = page.text.lines().scan(false, |is_private, row| {
            let ends_it = row.trim().is_empty() || row.trim_start().starts_with("<!--");
            *is_private = lesson_id(row).map_or(*is_private && !ends_it, |id| self.has_id(id));
            Some((row, !*is_private))
        });
        page.text = page::keeping(rows);
    }
}

/// The lines of a lessons block, with the indented ones joined to the line that they go on from.
pub fn lesson_parts(body: &str) -> Vec<String> {
    let rows: Vec<_> = body.lines().collect();
    rows.chunk_by(|_, next| next.starts_with(' ') && lesson_id(next).is_none())
        .map(|rows| rows.join("\n"))
        .collect()
}

/// The id of the rule whose lesson starts in `row`.
pub fn lesson_id(row: &str) -> Option<&str> {
    let (id, _) = row
        .trim_start()
        .strip_prefix(['-', '*', '+'])?
        .trim_start()
        .strip_prefix('`')?
        .split_once('`')?;
    id.starts_with("pref-").then_some(id)
}

/// The words of a principle, in a form that ignores letter case and punctuation.
fn wording(principle: &str) -> Vec<String> {
    words::split(&words::fold(&text::redact(principle)), &[]).collect()
}
