//! Every preference of a vault, live and retired, with the changes planned for them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use super::echoes::Echoes;
use super::headline::Headline;
use super::preference::{NewPreference, PRIVATE, Preference, RetiredReason};
use super::record::{self, MAX_RECORD_BYTES, Stored, first_free};
use super::{Damage, DamageKind, Topic, Vault, layout, link};
use crate::change::{Plan, Step};
use crate::context::{Context, files, memo};
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw, words};
use crate::time::Timestamp;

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
    preference: OnceLock<Option<Preference>>,
}

impl Vault {
    pub(super) fn fingerprint_of_rules(&self) -> u64 {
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
            let found = self.read_folder::<Preference>(folder)?;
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
            let struck = Vec::from_iter(book.all().map(|rule| rule.without(self.echoes())));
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

    fn insert(&mut self, headline: Headline, preference: OnceLock<Option<Preference>>) {
        let slug = link::slug(&headline.id).to_owned();
        self.by_topic.entry(headline.topic.clone()).or_default().insert(slug.clone());
        self.preferences.insert(slug, Slot { headline, preference });
    }

    fn read<'a>(&self, slot: &'a Slot) -> Option<&'a Preference> {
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
                damage.path.rsplit('/').next().and_then(record::markdown_stem).map(link::slug);
            let project = stated(layout::PROJECT_KEY).next().map(str::to_owned);
            for topic in stated("topic").chain(named) {
                self.in_doubt.insert((Topic::of(topic), project.clone()), damage.clone());
            }
        }
        self.damage.push(damage);
    }

    /// In the order of their slugs.
    pub fn all(&self) -> impl Iterator<Item = &Preference> {
        self.preferences.values().filter_map(|slot| self.read(slot))
    }

    pub fn headlines(&self) -> impl Iterator<Item = &Headline> {
        self.preferences.values().map(|slot| &slot.headline)
    }

    /// Live or retired, and in any project.
    pub fn on<'a>(&'a self, topic: &Topic) -> impl Iterator<Item = &'a Preference> + use<'a> {
        let slugs = self.by_topic.get(topic).into_iter().flatten();
        slugs.filter_map(|slug| self.read(&self.preferences[slug]))
    }

    pub fn live(&self) -> impl Iterator<Item = &Preference> {
        self.all().filter(|preference| preference.is_live())
    }

    /// By id or link, with either prefix or none.
    pub fn get(&self, name: &str) -> Option<&Preference> {
        let id = link::target(name);
        self.read(self.preferences.get(link::slug(id)).or_else(|| self.preferences.get(id))?)
    }

    /// The live rule on `topic` that belongs to exactly this project, or with `None` to all.
    /// Should there be several, it is the newest.
    pub fn rule_on(&self, topic: &Topic, project: Option<&str>) -> Option<&Preference> {
        let live =
            self.on(topic).filter(|rule| rule.is_live() && rule.project.as_deref() == project);
        live.max_by_key(|rule| rule.seniority())
    }

    /// The rules that `rule` was made to stand in place of, whether or not they have retired.
    pub fn replaced_by(&self, rule: &Preference) -> Vec<&Preference> {
        if let Some(links) = &rule.replaces {
            let named = links.iter().filter_map(|link| self.survivor(link));
            return named.filter(|old| old.slug() != rule.slug()).collect();
        }
        let is_replaced = |old: &&Preference| match &old.project {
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
    pub fn succession_of<'a>(&'a self, rule: &'a Preference) -> Vec<&'a Preference> {
        let chain = std::iter::successors(Some(rule), |old| {
            let heir =
                old.superseded_by.first().filter(|_| old.has_retired_as(RetiredReason::Rebutted));
            self.survivor(heir?)
        });
        chain.take(MAX_LINKS).collect()
    }

    /// The live rules that `rule` waits to replace.
    pub fn challenged_by(&self, rule: &Preference) -> Vec<&Preference> {
        let named = rule.challenges.iter().filter_map(|link| self.survivor(link));
        named.filter(|old| old.is_live() && old.slug() != rule.slug()).collect()
    }

    /// The rule of that name, or the one that it has been merged into.
    pub fn survivor(&self, name: &str) -> Option<&Preference> {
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
    pub fn create(&mut self, base: &str, new: NewPreference) -> Result<Preference> {
        let slug = first_free(base, |slug| self.taken.contains(&words::fold(slug)));
        let preference = Preference::new(&slug, new).map_err(|flaw| {
            Error::invalid(format!("pref-{slug} cannot be stored: {}", flaw.message))
        })?;
        self.put(preference.clone());
        Ok(preference)
    }

    /// Takes a changed preference in place of its earlier self.
    pub fn put(&mut self, preference: Preference) {
        self.taken.insert(words::fold(preference.slug()));
        let headline = Headline::new(&preference, self.path_of(&preference));
        self.insert(headline, Some(preference).into());
    }

    /// Says where the file is that could not be edited.
    pub fn uneditable(&self, preference: &Preference, flaw: &Flaw) -> Damage {
        Damage::of(self.path_of(preference), flaw)
    }

    /// Where the preference is, or will be once the plan has landed.
    pub fn path_of(&self, preference: &Preference) -> String {
        let stays = |stored: &&Stored| {
            preference.is_live() != stored.path.starts_with(self.vault.path(layout::RETIRED))
                || !has_changed(preference)
        };
        let stored = preference.stored.as_ref().filter(stays);
        stored.map_or_else(|| home(preference), |stored| self.vault.dirs.relative(&stored.path))
    }

    /// The preferences that are new, or differ from their files.
    pub fn changed(&self) -> impl Iterator<Item = &Preference> {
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

fn has_changed(preference: &Preference) -> bool {
    let stored = preference.stored.as_ref();
    stored.is_none_or(|stored| text::encode_like(&stored.bytes, &preference.text) != stored.bytes)
}

fn home(preference: &Preference) -> String {
    let folder = if preference.is_live() { layout::PREFERENCES } else { layout::RETIRED };
    format!("{folder}/{}.md", preference.id)
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::new(Code::Unreadable, damage.to_string())
            .help("mend the file and run the command again")
    }
}
