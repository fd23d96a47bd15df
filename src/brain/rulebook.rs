//! Every preference of a vault, live and retired, with the changes planned for them.
//!
//! What is known of each rule without reading its file.
//!
//! Feedback is compared with every rule, and changes one or two. So this device keeps a
//! [`Headline`] of each file against that file's stamp, and parses only those that have changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::echoes::Echoes;
use super::records::{
    self, Damage, DamageKind, MAX_RECORD_BYTES, Stored, Vault, first_free, markdown_stem,
};
use super::rule::{NewRule, PRIVATE, RetiredReason, Rule, Status};
use super::topic::Topic;
use super::{layout, link, properties};
use crate::change::{Plan, Step};
use crate::env::memo::{self, Memo};
use crate::env::time::Timestamp;
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw, words};

/// How many merges or replacements are followed from one rule to the next.
const MAX_LINKS: usize = 64;

#[derive(Debug)]
pub struct Rulebook {
    vault: Vault,
    /// By slug, which a preference keeps when it retires.
    preferences: BTreeMap<String, Slot>,
    by_topic: HashMap<Topic, BTreeSet<String>>,
    /// Folded slugs of all files, readable or not. Some file systems ignore letter case.
    taken: HashSet<String>,
    /// The topics, and projects, that an unreadable file may hold a rule or a rejection for.
    in_doubt: BTreeMap<(Topic, Option<String>), Damage>,
    pub damage: Vec<Damage>,
}

#[derive(Debug)]
struct Slot {
    headline: Headline,
    /// `None` if the file went, or broke, before it was read.
    preference: OnceLock<Option<Rule>>,
}

impl Vault {
    pub fn fingerprint_of_rules(&self) -> u64 {
        let folders = [layout::RETIRED, layout::PREFERENCES];
        memo::fingerprint(folders.map(|folder| memo::fingerprint_of_notes(&self.path(folder))))
    }

    /// The same rulebook, for one who needs few of its rules. Each is read when it is asked for.
    pub fn lazy_rulebook(&self, context: &Context) -> Result<Rulebook> {
        let Some(files) = self.headlines(context) else { return self.rulebook() };
        let mut book = Rulebook::empty(self);
        for (stem, headline) in files {
            let is_first = book.taken.insert(words::fold(link::slug(&stem)));
            if let Some(headline) = headline.filter(|_| is_first) {
                book.insert(headline, OnceLock::new());
            }
        }
        // No file is private, or there would be no headlines.
        self.echoes.get_or_init(Echoes::default);
        Ok(book)
    }

    pub fn rulebook(&self) -> Result<Rulebook> {
        let mut book = Rulebook::empty(self);
        // Retired records come first: if sync brings a live file back, the retirement stands.
        for folder in [layout::RETIRED, layout::PREFERENCES] {
            let found = self.read_folder::<Rule>(folder)?;
            book.taken.extend(self.stems(folder)?.iter().map(|stem| words::fold(link::slug(stem))));
            found.damage.into_iter().for_each(|damage| book.note(damage));
            for preference in found.records {
                if book.preferences.contains_key(preference.slug()) {
                    book.damage.push(Damage::conflict_copy(book.path_of(&preference)));
                } else {
                    book.put(preference);
                }
            }
        }
        if book.has_private_rule() {
            let struck: Vec<_> = book.all().map(|rule| rule.without(self.echoes())).collect();
            struck.into_iter().for_each(|rule| book.put(rule));
        }
        Ok(book)
    }
}

impl Rulebook {
    fn empty(vault: &Vault) -> Self {
        Self {
            vault: vault.clone(),
            preferences: BTreeMap::new(),
            by_topic: HashMap::new(),
            taken: HashSet::new(),
            in_doubt: BTreeMap::new(),
            damage: Vec::new(),
        }
    }

    fn has_private_rule(&self) -> bool {
        self.headlines().any(|rule| rule.project.as_deref() == Some(PRIVATE))
    }

    fn insert(&mut self, headline: Headline, preference: OnceLock<Option<Rule>>) {
        let slug = link::slug(&headline.id).to_owned();
        self.by_topic.entry(headline.topic.clone()).or_default().insert(slug.clone());
        self.preferences.insert(slug, Slot { headline, preference });
    }

    fn read<'a>(&self, slot: &'a Slot) -> Option<&'a Rule> {
        slot.preference.get_or_init(|| self.vault.read_record(&slot.headline.path).ok()?).as_ref()
    }

    fn note(&mut self, damage: Damage) {
        if damage.code == DamageKind::Unreadable {
            let bytes = files::read(&self.vault.path(&damage.path), MAX_RECORD_BYTES)
                .ok()
                .flatten()
                .unwrap_or_default();
            let text = text::decode(&bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
            let stated = |key: &'static str| {
                let values = text.lines().filter_map(move |line| {
                    line.strip_prefix(key)?.strip_prefix(':')?.split(" #").next()
                });
                values.map(|value| value.trim().trim_matches(['"', '\'']))
            };
            let named =
                damage.path.rsplit('/').next().and_then(records::markdown_stem).map(link::slug);
            let project = stated(layout::PROJECT_KEY).next().map(str::to_owned);
            for topic in stated("topic").chain(named) {
                self.in_doubt.insert((Topic::new(topic), project.clone()), damage.clone());
            }
        }
        self.damage.push(damage);
    }

    /// In the order of their slugs.
    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.preferences.values().filter_map(|slot| self.read(slot))
    }

    pub fn headlines(&self) -> impl Iterator<Item = &Headline> {
        self.preferences.values().map(|slot| &slot.headline)
    }

    /// Live or retired, and in any project.
    pub fn on<'a>(&'a self, topic: &Topic) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let slugs = self.by_topic.get(topic).into_iter().flatten();
        slugs.filter_map(|slug| self.read(&self.preferences[slug]))
    }

    pub fn live(&self) -> impl Iterator<Item = &Rule> {
        self.all().filter(|preference| preference.is_live())
    }

    /// By id or link, with either prefix or none.
    pub fn get(&self, name: &str) -> Option<&Rule> {
        let id = link::target(name);
        self.read(self.preferences.get(link::slug(id)).or_else(|| self.preferences.get(id))?)
    }

    /// The live rule on `topic` that belongs to exactly this project, or with `None` to all.
    /// Should there be several, it is the newest.
    pub fn rule_on(&self, topic: &Topic, project: Option<&str>) -> Option<&Rule> {
        let live =
            self.on(topic).filter(|rule| rule.is_live() && rule.project.as_deref() == project);
        live.max_by_key(|rule| rule.seniority())
    }

    /// The rules that `rule` was made to stand in place of, whether or not they have retired.
    pub fn replaced_by(&self, rule: &Rule) -> Vec<&Rule> {
        if let Some(links) = &rule.replaces {
            let named = links.iter().filter_map(|link| self.survivor(link));
            return named.filter(|old| old.slug() != rule.slug()).collect();
        }
        let is_replaced = |old: &&Rule| match &old.project {
            _ if old.pinned => false,
            None => true,
            own => {
                *own == rule.project
                    && !rule.supersedes.is_empty()
                    && old.seniority() < rule.seniority()
            }
        };
        let rivals = self.on(&rule.topic).filter(|old| old.is_live() && rule.project.is_some());
        rivals.filter(is_replaced).collect()
    }

    /// `rule`, the rule for which it was retired, and so on.
    pub fn succession_of<'a>(&'a self, rule: &'a Rule) -> Vec<&'a Rule> {
        let chain = std::iter::successors(Some(rule), |old| {
            let heir =
                old.superseded_by.first().filter(|_| old.has_retired_as(RetiredReason::Rebutted));
            self.survivor(heir?)
        });
        chain.take(MAX_LINKS).collect()
    }

    /// The live rules that `rule` waits to replace.
    pub fn challenged_by(&self, rule: &Rule) -> Vec<&Rule> {
        let named = rule.challenges.iter().filter_map(|link| self.survivor(link));
        named.filter(|old| old.is_live() && old.slug() != rule.slug()).collect()
    }

    /// The rule of that name, or the one that it has been merged into.
    pub fn survivor(&self, name: &str) -> Option<&Rule> {
        self.read(self.preferences.get(link::slug(&self.surviving_headline(name)?.id))?)
    }

    pub fn surviving_headline(&self, name: &str) -> Option<&Headline> {
        let headline = |slug: &str| self.preferences.get(slug).map(|slot| &slot.headline);
        let chain = std::iter::successors(headline(link::slug(link::target(name))), |merged| {
            headline(merged.merged_into.as_deref()?)
        });
        // Two devices may each have merged one of two rules into the other.
        chain.take(MAX_LINKS).last()
    }

    /// When a rule was last stated, if that was in the same second as `at`.
    pub fn stated_with(&self, at: Timestamp) -> Option<Timestamp> {
        self.headlines()
            .map(|rule| rule.stated_at)
            .filter(|stated| stated.unix() == at.unix())
            .max()
    }

    /// The unreadable file that keeps us from knowing where `topic` stands in `project`.
    pub fn doubt_about(&self, topic: &Topic, project: Option<&str>) -> Option<&Damage> {
        let of =
            |project: Option<&str>| self.in_doubt.get(&(topic.clone(), project.map(str::to_owned)));
        of(project).or_else(|| of(None))
    }

    /// Whether the file for `slug` holds a rule with another id.
    pub fn is_misfiled(&self, slug: &str) -> bool {
        let path = format!("{}/pref-{slug}.md", layout::PREFERENCES);
        self.get(slug).is_none()
            && self
                .damage
                .iter()
                .any(|damage| damage.code == DamageKind::ConflictCopy && damage.path == path)
    }

    /// The damage to the file that `name` would be in.
    pub fn damage_to(&self, name: &str) -> Option<&Damage> {
        let slug = link::slug(link::target(name));
        self.damage.iter().find(|damage| {
            damage.code == DamageKind::Unreadable && link::slug(link::target(&damage.path)) == slug
        })
    }

    /// Adds a preference under the first free slug that starts with `base`.
    pub fn create(&mut self, base: &str, new: NewRule) -> Result<Rule> {
        let slug = first_free(base, |slug| self.taken.contains(&words::fold(slug)));
        let preference = Rule::new(&slug, new).map_err(|flaw| {
            Error::invalid(format!("pref-{slug} cannot be stored: {}", flaw.message))
        })?;
        self.put(preference.clone());
        Ok(preference)
    }

    /// Takes a changed preference in place of its earlier self.
    pub fn put(&mut self, preference: Rule) {
        self.taken.insert(words::fold(preference.slug()));
        let headline = Headline::new(&preference, self.path_of(&preference));
        self.insert(headline, Some(preference).into());
    }

    /// Says where the file is that could not be edited.
    pub fn uneditable(&self, preference: &Rule, flaw: &Flaw) -> Damage {
        Damage::from_flaw(self.path_of(preference), flaw)
    }

    /// Where the preference is, or will be once the plan has landed.
    pub fn path_of(&self, preference: &Rule) -> String {
        let stays = |stored: &&Stored| {
            preference.is_live() != stored.path.starts_with(self.vault.path(layout::RETIRED))
                || !has_changed(preference)
        };
        let stored = preference.stored.as_ref().filter(stays);
        stored.map_or_else(|| home(preference), |stored| self.vault.dirs.relative(&stored.path))
    }

    /// The preferences that are new, or differ from their files.
    pub fn changed(&self) -> impl Iterator<Item = &Rule> {
        let read = self.preferences.values().filter_map(|slot| slot.preference.get()?.as_ref());
        read.filter(|preference| has_changed(preference))
    }

    pub fn plan(&self, plan: &mut Plan) {
        for preference in self.changed() {
            let Some(stored) = &preference.stored else {
                plan.write(self.vault.path(&home(preference)), None, preference.text.clone());
                continue;
            };
            let bytes = text::encode_like(&stored.bytes, &preference.text);
            if preference.is_live() != stored.path.starts_with(self.vault.path(layout::RETIRED)) {
                plan.write(stored.path.clone(), Some(stored.bytes.clone()), bytes);
            } else {
                plan.write(self.vault.path(&home(preference)), None, bytes);
                plan.push(Step::Remove {
                    path: stored.path.clone(),
                    before: stored.bytes.clone().into(),
                });
            }
        }
    }
}

fn has_changed(preference: &Rule) -> bool {
    let stored = preference.stored.as_ref();
    stored.is_none_or(|stored| text::encode_like(&stored.bytes, &preference.text) != stored.bytes)
}

fn home(preference: &Rule) -> String {
    let folder = if preference.is_live() { layout::PREFERENCES } else { layout::RETIRED };
    format!("{folder}/{}.md", preference.id)
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::new(Code::Unreadable, damage.to_string())
            .help("mend the file and run the command again")
    }
}

/// Parsing this many files takes about as long as saving all headlines anew.
const WORTH_SAVING: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Headline {
    pub id: String,
    pub topic: Topic,
    pub principle: String,
    pub project: Option<String>,
    pub status: Status,
    pub everywhere: bool,
    pub is_rejected: bool,
    pub merged_into: Option<String>,
    pub stated_at: Timestamp,
    pub path: String,
}

impl Headline {
    pub fn new(rule: &Rule, path: String) -> Self {
        Self {
            id: rule.id.clone(),
            topic: rule.topic.clone(),
            principle: rule.principle.clone(),
            project: rule.project.clone(),
            status: rule.status,
            everywhere: rule.everywhere,
            is_rejected: rule.is_rejected(),
            merged_into: rule.merged_into().map(str::to_owned),
            stated_at: rule.stated_at(),
            path,
        }
    }

    pub fn is_live(&self) -> bool {
        self.status != Status::Retired
    }
}

/// A file that takes the whole rulebook to make sense of: a private, misnamed or broken rule.
struct Irregular;

impl Vault {
    /// The stem of each Markdown file among the rules, retired ones first, and its headline if it
    /// holds a rule. `None` if any file is irregular.
    pub fn headlines(&self, context: &Context) -> Option<Vec<(String, Option<Headline>)>> {
        let memo = Memo::open(context, &self.dirs.cache.join("headlines"), (), ());
        let mut known: HashMap<u64, Option<Headline>> = memo.get().unwrap_or_default();
        let mut files = Vec::new();
        let mut parsed = 0;
        for folder in [layout::RETIRED, layout::PREFERENCES] {
            for (name, stamp) in memo::stamps_of_notes(&self.path(folder)) {
                let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) else {
                    continue;
                };
                let stamp = memo::fingerprint((folder, stamp));
                let headline = known.remove(&stamp).map_or_else(
                    || {
                        parsed += 1;
                        self.headline(folder, name)
                    },
                    Ok,
                );
                files.push((stamp, markdown_stem(name)?.to_owned(), headline.ok()?));
            }
        }
        if parsed >= WORTH_SAVING {
            let by_stamp = files.iter().map(|(stamp, _, headline)| (stamp, headline));
            memo.put(&by_stamp.collect::<HashMap<_, _>>());
        }
        Some(files.into_iter().map(|(_, stem, headline)| (stem, headline)).collect())
    }

    fn headline(&self, folder: &str, name: &str) -> Result<Option<Headline>, Irregular> {
        let path = format!("{folder}/{name}");
        let is_counted = !files::is_conflict_copy(name);
        match self.read_record::<Rule>(&path) {
            Ok(Some(rule)) if is_counted => {
                let is_regular = markdown_stem(name) == Some(&rule.id)
                    && rule.project.as_deref() != Some(PRIVATE);
                is_regular.then(|| Some(Headline::new(&rule, path))).ok_or(Irregular)
            }
            Err(_) if is_counted && link::slug(name) != name => Err(Irregular),
            // A conflict copy, a tombstone, or a note of the user's own.
            _ => {
                let bytes = files::read(&self.path(&path), MAX_RECORD_BYTES).ok().flatten();
                let text = text::decode_lossy(&bytes.unwrap_or_default()).into_owned();
                if properties::is_private(&text) { Err(Irregular) } else { Ok(None) }
            }
        }
    }
}
