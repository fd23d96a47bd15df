//! Every rule of a vault, live and retired, with the changes planned for them.
//!
//! A [`Rulebook`] gives out the rules that its sight admits. [`Rulebook::create`] and
//! [`Rulebook::put`] change it in memory, and [`Rulebook::plan`] turns that into steps.
//! A lazy rulebook starts with the [`Headline`] of each rule, and parses only those that are asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracing::{debug, debug_span};

use super::headlines::{Headlined, Listed};
use super::records::{self, Records, Stored};
use super::rule::{NewRule, RetiredReason, Rule, Status};
use super::topic::Topic;
use super::{Audience, Damage, DamageKind, Echoes, Key, Sight, first_free, layout, link};
use crate::change::Plan;
use crate::env::Context;
use crate::env::memo::Stamp;
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::policy::SUBJECTS;
use crate::text::{self, Flaw, words};

/// How many merges or replacements are followed from one rule to the next.
const MAX_LINKS: usize = 64;

/// The rules that its sight admits. A clone is cheap, and shares them until one is changed.
#[derive(Clone)]
pub struct Rulebook {
    records: Records,
    sight: Sight,
    all: Arc<AllRules>,
}

/// The rules of every audience. A [`Rulebook`] filters them on the way out.
#[derive(Clone, Default)]
struct AllRules {
    /// By slug, which a rule keeps when it retires.
    slots: BTreeMap<String, Arc<Slot>>,
    by_topic: HashMap<Topic, BTreeSet<String>>,
    /// Folded slugs of all files, readable or not. Some file systems ignore letter case.
    taken: HashSet<String>,
    /// The topics, and audiences, that an unreadable file may hold a rule or a rejection for.
    in_doubt: BTreeMap<(Topic, Audience), Damage>,
    damage: Vec<Damage>,
}

/// One rule: its headline, and the whole rule once its file has been parsed.
struct Slot {
    headline: Headline,
    /// `None` if the file went, or broke, before it was read.
    rule: OnceLock<Option<Rule>>,
}

impl Rulebook {
    fn empty(records: &Records) -> Self {
        Self { records: records.clone(), sight: Sight::Everything, all: Arc::default() }
    }

    pub(super) fn with_sight(&self, sight: Sight) -> Self {
        Self { sight, ..self.clone() }
    }

    /// The rulebook as `sight` sees it. An agent's rulebook stays as it is, so this never widens
    /// one.
    pub fn narrowed(&self, sight: &Sight) -> Self {
        self.with_sight(if self.sight.is_everything() { sight } else { &self.sight }.clone())
    }

    /// Every rule, whoever it is for.
    pub fn unfiltered(&self, _: &Key) -> Self {
        self.with_sight(Sight::Everything)
    }

    /// Tells the debug output of each rule that is not among [`Self::live`], and why.
    pub fn explain_absences(&self) {
        for Headline { id, audience, status, .. } in
            self.all.slots.values().map(|slot| &slot.headline)
        {
            match audience.project() {
                _ if *status == Status::Retired => {
                    debug!(target: SUBJECTS, rule = id, "not shown: retired")
                }
                _ if self.sight.admits(audience) => {}
                Some(project) => {
                    debug!(target: SUBJECTS, rule = id, project, "not shown: another project's")
                }
                None => debug!(target: SUBJECTS, rule = id, "not shown: private"),
            }
        }
        for Damage { path, line, message, .. } in &self.all.damage {
            debug!(target: SUBJECTS, path, line, cause = message, "not shown: skipped");
        }
    }

    /// The files that are skipped.
    pub fn damage(&self) -> Vec<Damage> {
        self.sight.damage(&self.all.damage)
    }

    fn edit(&mut self) -> &mut AllRules {
        Arc::make_mut(&mut self.all)
    }

    fn insert(&mut self, headline: Headline, rule: OnceLock<Option<Rule>>) {
        let slug = link::slug(&headline.id).to_owned();
        self.edit().by_topic.entry(headline.topic.clone()).or_default().insert(slug.clone());
        self.edit().slots.insert(slug, Arc::new(Slot { headline, rule }));
    }

    /// The slot, if the sight admits its rule. Every way to a rule leads through here.
    fn admitted<'a>(&self, slot: &'a Arc<Slot>) -> Option<&'a Slot> {
        self.sight.admits(&slot.headline.audience).then_some(slot)
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.all.slots.values().filter_map(|slot| self.admitted(slot))
    }

    fn slot(&self, slug: &str) -> Option<&Slot> {
        self.admitted(self.all.slots.get(slug)?)
    }

    fn read<'a>(&self, slot: &'a Slot) -> Option<&'a Rule> {
        slot.rule.get_or_init(|| self.records.read_record(&slot.headline.path).ok()?).as_ref()
    }

    /// Notes a skipped file. One that does not read puts in doubt each topic that it seems to be
    /// about.
    fn note_damage(&mut self, damage: Damage) {
        if damage.code == DamageKind::Unreadable {
            let text = self.records.read_lossy(&damage.path);
            let stated = |key: &'static str| {
                let values = text.lines().filter_map(move |line| {
                    line.strip_prefix(key)?.strip_prefix(':')?.split(" #").next()
                });
                values.map(|value| value.trim().trim_matches(['"', '\'']))
            };
            let named =
                damage.path.rsplit('/').next().and_then(records::markdown_stem).map(link::slug);
            let audience = Audience::from_key(stated(layout::PROJECT_KEY).next());
            for topic in stated("topic").chain(named) {
                self.edit().in_doubt.insert((Topic::new(topic), audience.clone()), damage.clone());
            }
        }
        self.edit().damage.push(damage);
    }

    /// The rules, live and retired, in the order of their slugs.
    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.slots().filter_map(|slot| self.read(slot))
    }

    /// The headline of each rule, in the order of their slugs. No file is parsed for this.
    pub fn headlines(&self) -> impl Iterator<Item = &Headline> {
        self.slots().map(|slot| &slot.headline)
    }

    /// The rules on `topic`, live or retired, of every project that the sight admits.
    pub fn on<'a>(&'a self, topic: &Topic) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let slugs = self.all.by_topic.get(topic).into_iter().flatten();
        slugs.filter_map(|slug| self.read(self.slot(slug)?))
    }

    /// The rules that have not retired, in the order of their slugs.
    pub fn live(&self) -> impl Iterator<Item = &Rule> {
        self.all().filter(|rule| rule.is_live())
    }

    /// A rule by its id or a link to it. `pref-x`, `ret-x`, `x` and `[[pref-x]]` all find the same
    /// one.
    pub fn get(&self, name: &str) -> Option<&Rule> {
        let id = link::target(name);
        self.read(self.slot(link::slug(id)).or_else(|| self.slot(id))?)
    }

    /// The live rule on `topic` that is for exactly this audience.
    /// Should there be several, it is the newest.
    pub fn rule_on(&self, topic: &Topic, audience: &Audience) -> Option<&Rule> {
        let live = self.on(topic).filter(|rule| rule.is_live() && rule.audience == *audience);
        live.max_by_key(|rule| rule.seniority())
    }

    /// The rules that `rule` was made to stand in place of, whether or not they have retired.
    pub fn replaced_by(&self, rule: &Rule) -> Vec<&Rule> {
        if let Some(links) = &rule.replaces {
            let named = links.iter().filter_map(|link| self.survivor(link));
            return named.filter(|old| old.slug() != rule.slug()).collect();
        }
        let is_replaced = |old: &&Rule| match &old.audience {
            _ if old.pinned => false,
            Audience::Everyone => true,
            own => {
                *own == rule.audience
                    && !rule.supersedes.is_empty()
                    && old.seniority() < rule.seniority()
            }
        };
        let rivals = self.on(&rule.topic).filter(|old| old.is_live() && !rule.audience.is_global());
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
        self.read(self.surviving_slot(name)?)
    }

    /// Like [`Self::survivor`], without parsing the rule's file.
    pub fn surviving_headline(&self, name: &str) -> Option<&Headline> {
        self.surviving_slot(name).map(|slot| &slot.headline)
    }

    fn surviving_slot(&self, name: &str) -> Option<&Slot> {
        let slots = &self.all.slots;
        let chain = std::iter::successors(slots.get(link::slug(link::target(name))), |merged| {
            slots.get(merged.headline.merged_into.as_deref()?)
        });
        // Two devices may each have merged one of two rules into the other.
        self.admitted(chain.take(MAX_LINKS).last()?)
    }

    /// Whether the rule of some project has been merged into `rule`.
    pub fn has_local_part(&self, rule: &Rule) -> bool {
        let mut local = self.all.slots.values().filter(|part| !part.headline.audience.is_global());
        local.any(|part| {
            self.surviving_headline(&part.headline.id).is_some_and(|whole| whole.id == rule.id)
        })
    }

    /// The latest time at which any rule was stated within the same second as `at`.
    pub fn stated_with(&self, at: Timestamp) -> Option<Timestamp> {
        self.headlines()
            .map(|rule| rule.stated_at)
            .filter(|stated| stated.unix() == at.unix())
            .max()
    }

    /// The unreadable file that keeps us from knowing where `topic` stands for `audience`. Only an
    /// unfiltered rulebook tells.
    pub fn doubt_about(&self, topic: &Topic, audience: &Audience) -> Option<&Damage> {
        let doubt = |audience: &Audience| self.all.in_doubt.get(&(topic.clone(), audience.clone()));
        doubt(audience)
            .or_else(|| doubt(&Audience::Everyone))
            .filter(|_| self.sight.is_everything())
    }

    /// Whether the file for `slug` holds a rule with another id.
    pub fn is_misfiled(&self, slug: &str) -> bool {
        let path = format!("{}/pref-{slug}.md", layout::PREFERENCES);
        self.get(slug).is_none()
            && self
                .damage()
                .iter()
                .any(|damage| damage.code == DamageKind::ConflictCopy && damage.path == path)
    }

    /// The damage to the file that `name` would be in.
    pub fn damage_to(&self, name: &str) -> Option<Damage> {
        let slug = link::slug(link::target(name));
        self.damage().into_iter().find(|damage| {
            damage.code == DamageKind::Unreadable && link::slug(link::target(&damage.path)) == slug
        })
    }

    /// Adds a rule under the first free slug that starts with `base`.
    pub fn create(&mut self, base: &str, new: NewRule) -> Result<Rule> {
        let slug = first_free(base, |slug| self.all.taken.contains(&words::fold(slug)));
        let rule = Rule::new(&slug, new).map_err(|flaw| {
            Error::invalid(format!("pref-{slug} cannot be stored: {}", flaw.message))
        })?;
        self.put(rule.clone());
        Ok(rule)
    }

    /// Takes a changed rule in place of its earlier self.
    pub fn put(&mut self, rule: Rule) {
        self.edit().taken.insert(words::fold(rule.slug()));
        let headline = Headline::new(&rule, self.path_of(&rule));
        self.insert(headline, Some(rule).into());
    }

    /// The damage to report when an edit to `rule` fails with `flaw`.
    pub fn uneditable(&self, rule: &Rule, flaw: &Flaw) -> Damage {
        Damage::from_flaw(self.path_of(rule), flaw)
    }

    /// Where the rule is, or will be once the plan has landed.
    pub fn path_of(&self, rule: &Rule) -> String {
        let stays = |stored: &&Stored| {
            rule.is_live() != stored.path.starts_with(self.records.path(layout::RETIRED))
                || !has_changed(rule)
        };
        let stored = rule.stored.as_ref().filter(stays);
        stored.map_or_else(|| home(rule), |stored| self.records.vault.relative(&stored.path))
    }

    /// The rules that are new, or differ from their files.
    pub fn changed(&self) -> impl Iterator<Item = &Rule> {
        let read = self.slots().filter_map(|slot| slot.rule.get()?.as_ref());
        read.filter(|rule| has_changed(rule))
    }

    /// Plans the files of the rules that have changed.
    pub fn plan(&self, plan: &mut Plan) {
        for rule in self.changed() {
            let path = self.records.path(&self.path_of(rule));
            match &rule.stored {
                Some(stored) => stored.plan(plan, path, &rule.text),
                None => plan.write(path, None, rule.text.clone()),
            }
        }
    }
}

/// What is known of a rule without parsing its file. The fields mean what they do in [`Rule`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Headline {
    pub id: String,
    pub topic: Topic,
    pub principle: String,
    pub audience: Audience,
    pub status: Status,
    pub everywhere: bool,
    pub is_rejected: bool,
    pub merged_into: Option<String>,
    pub stated_at: Timestamp,
    pub path: String,
}

impl Headline {
    fn new(rule: &Rule, path: String) -> Self {
        Self {
            id: rule.id.clone(),
            topic: rule.topic.clone(),
            principle: rule.principle.clone(),
            audience: rule.audience.clone(),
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

    /// Whether feedback for `audience` may be told of the rule. This is the one exception to an agent's
    /// sight: it reaches another project's rule if that is live and marked `everywhere`.
    pub fn reaches(&self, audience: &Audience) -> bool {
        let between_projects = self.audience.project().is_some() && audience.project().is_some();
        self.audience.is_global()
            || self.audience == *audience
            || (between_projects && self.everywhere && self.is_live())
    }
}

impl Headlined for Rule {
    type Headline = Headline;

    fn public_headline(&self, path: String) -> Option<Headline> {
        (!self.audience.is_private()).then(|| Headline::new(self, path))
    }
}

impl Records {
    /// A stamp that changes with any rule's file.
    pub(super) fn stamp_of_rules(&self) -> Stamp {
        [layout::RETIRED, layout::PREFERENCES]
            .iter()
            .map(|folder| Stamp::from_notes(&self.path(folder)))
            .collect()
    }

    /// Like [`Self::rulebook`], but parses each rule only when it is asked for. If any file is
    /// irregular, it parses them all.
    pub(super) fn lazy_rulebook(&self, context: &Context) -> Result<Rulebook> {
        let folders = [layout::RETIRED, layout::PREFERENCES];
        let Some(files) = self.headlines::<Rule>(context, &folders) else { return self.rulebook() };
        let mut rulebook = Rulebook::empty(self);
        for Listed { stem, headline, .. } in files {
            let is_first = rulebook.edit().taken.insert(words::fold(link::slug(&stem)));
            if let Some(headline) = headline.filter(|_| is_first) {
                rulebook.insert(headline, OnceLock::new());
            }
        }
        // No file is private, or there would be no headlines.
        self.echoes.get_or_init(Echoes::default);
        Ok(rulebook)
    }

    /// Parses every rule, whoever it is for.
    pub(super) fn rulebook(&self) -> Result<Rulebook> {
        let _step = debug_span!("read_rules").entered();
        let mut rulebook = Rulebook::empty(self);
        // Retired records come first: if sync brings a live file back, the retirement stands.
        for folder in [layout::RETIRED, layout::PREFERENCES] {
            let found = self.read_folder::<Rule>(folder)?;
            rulebook
                .edit()
                .taken
                .extend(self.stems(folder)?.iter().map(|stem| words::fold(link::slug(stem))));
            found.damage.into_iter().for_each(|damage| rulebook.note_damage(damage));
            for rule in found.records {
                if rulebook.all.slots.contains_key(rule.slug()) {
                    rulebook.note_damage(Damage::conflict_copy(rulebook.path_of(&rule)));
                } else {
                    rulebook.put(rule);
                }
            }
        }
        if rulebook.headlines().any(|rule| rule.audience.is_private()) {
            let struck = rulebook.all().map(|rule| rule.without(self.echoes())).collect_vec();
            struck.into_iter().for_each(|rule| rulebook.put(rule));
        }
        Ok(rulebook)
    }
}

fn has_changed(rule: &Rule) -> bool {
    let stored = rule.stored.as_ref();
    stored.is_none_or(|stored| text::encode_like(&stored.bytes, &rule.text) != stored.bytes)
}

/// Where a rule belongs by its id and its status.
fn home(rule: &Rule) -> String {
    let folder = if rule.is_live() { layout::PREFERENCES } else { layout::RETIRED };
    format!("{folder}/{}.md", rule.id)
}
