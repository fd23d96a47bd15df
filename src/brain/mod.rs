//! The learning loop: feedback puts a rule on trial, use or repetition confirms it, and each session
//! starts with the rules that hold. A dream counts the evidence, and lets unused trials rest.
//!
//! Each operation is one function from a request to a response, which the CLI and MCP share. It
//! opens the [`Brain`], gathers facts, asks the [`learning`] policy, and collects the outcome in
//! a `Draft`, which commits as one plan.
//!
//! An open Brain: the vault, who is asking from where, and the policy that decides.
//!
//! The log and the signals, as the asker may see them.

pub mod cursor;
pub mod decision;
pub mod echoes;
pub mod history;
pub mod inbox;
pub mod index;
pub mod init;
pub mod input;
pub mod layout;
pub mod lenient;
pub mod link;
pub mod log;
pub mod marker;
pub mod page;
pub mod properties;
pub mod records;
pub mod rule;
pub mod rulebook;
pub mod scope;
pub mod settings;
pub mod signal;
pub mod stream;
pub mod tools;
pub mod topic;
pub mod trigger;
pub mod upgrade;

use std::cell::OnceCell;
use std::ops::RangeBounds;

use chrono::NaiveDate;

use crate::change::{Device, Plan, Writer};
use crate::env::time::Timestamp;
use crate::env::{Actor, Context, Door, Project, decisions};
use crate::error::{Code, Error, Result};
use crate::learning::policy::{self, Learning};
use crate::policy::Policy;
use crate::text::{line, words};
use echoes::Echoes;
use inbox::Inbox;
use input::Field;
use log::{Event, Kind};
use records::Vault;
use rule::{PRIVATE, Rule};
use rulebook::Rulebook;
use settings::Settings;
use signal::Signal;
use topic::Topic;

/// How many rules an error offers in place of one that does not exist.
const MAX_SUGGESTED: usize = 3;

#[derive(Debug)]
pub struct Brain<'a> {
    pub context: &'a Context,
    pub vault: Vault,
    pub settings: Settings,
    /// The project that new records belong to.
    pub project: Option<Project>,
    /// Read once the lock is held, so that events are logged in the order of their times.
    pub now: Timestamp,
    /// The name that new records carry.
    pub agent: String,
    pub device: Device,
    writer: Option<Writer<'a>>,
    learning: OnceCell<Learning>,
}

impl<'a> Brain<'a> {
    /// Opens the Brain without its lock.
    pub fn read(context: &'a Context) -> Result<Self> {
        let device = Device::known(context)?.unwrap_or_default();
        Self::new(context, Vault::open(context)?, device, None)
    }

    /// Opens the Brain and holds its lock until this value is dropped.
    pub fn write(context: &'a Context) -> Result<Self> {
        Self::holding(context, Writer::open(context, &context.vault()?)?)
    }

    /// Like [`Self::write`], for one who must not wait.
    pub fn write_unless_busy(context: &'a Context) -> Result<Option<Self>> {
        let writer = Writer::unless_busy(context, &context.vault()?)?;
        writer.map(|writer| Self::holding(context, writer)).transpose()
    }

    fn holding(context: &'a Context, writer: Writer<'a>) -> Result<Self> {
        let vault = Vault::at(writer.vault().clone());
        let device = Device::ensure(context, &writer)?;
        let brain = Self::new(context, vault, device, Some(writer))?;
        // What cannot be recorded now stays for the next writer, and is no reason to stop this one.
        let _ = crate::learning::prompt::record_waiting(&brain);
        Ok(brain)
    }

    pub fn open(context: &'a Context, dry_run: bool) -> Result<Self> {
        if dry_run { Self::read(context) } else { Self::write(context) }
    }

    fn new(
        context: &'a Context,
        vault: Vault,
        device: Device,
        writer: Option<Writer<'a>>,
    ) -> Result<Self> {
        Ok(Self {
            context,
            settings: vault.settings()?,
            project: context.project(&vault.dirs),
            now: context.now(),
            agent: Field::AGENT.required(context.agent_name())?,
            vault,
            device,
            writer,
            learning: OnceCell::new(),
        })
    }

    /// Records carry the name that the request gives, if it gives one.
    pub fn as_agent(mut self, name: Option<&str>) -> Result<Self> {
        self.agent = Field::AGENT.optional(name)?.unwrap_or(self.agent);
        Ok(self)
    }

    /// Loaded on first use: a broken override stops only what needs the policy.
    pub fn learning(&self) -> Result<&Learning> {
        if let Some(learning) = self.learning.get() {
            return Ok(learning);
        }
        let overrides = self.context.overrides(Some(&self.vault.dirs))?;
        let policy = overrides.load(&policy::SPEC)?;
        if self.writer.is_some() {
            overrides.remember_valid(&policy::SPEC, &self.vault.dirs.state);
        }
        Ok(self.learning.get_or_init(|| Learning::new(policy)))
    }

    /// Decides by `policy`, in place of the one in force.
    pub(super) fn under(self, policy: Policy) -> Self {
        Self { learning: Learning::new(policy).into(), ..self }
    }

    /// Adds what the policy has recorded to this device's recent decisions.
    pub(super) fn keep_decisions(&self) -> Result<()> {
        let policy = &self.learning()?.policy;
        decisions::keep(&self.vault.dirs, policy.spec, self.now, policy.take_asked());
        Ok(())
    }

    pub fn writer(&self) -> &Writer<'a> {
        self.writer.as_ref().expect("operations that write open the Brain with its lock")
    }

    pub fn project_id(&self) -> Option<&str> {
        self.project.as_ref().map(|project| project.id.as_str())
    }

    /// Whether a record of `project` is global, or of the project that we are in.
    pub fn is_here(&self, project: Option<&str>) -> bool {
        project.is_none_or(|id| self.project.as_ref().is_some_and(|own| own.is(id)))
    }

    /// The operator sees every record, and an agent those that hold where it works.
    pub fn sees(&self, project: Option<&str>) -> bool {
        self.context.actor == Actor::Operator || self.is_here(project)
    }

    /// The live rules on `topic` that hold here: the project's own, or else the global ones.
    pub fn holding_on<'r>(&self, rules: &'r Rulebook, topic: &Topic) -> Vec<&'r Rule> {
        let mut holding: Vec<_> = rules
            .on(topic)
            .filter(|rule| rule.is_live() && self.is_here(rule.project.as_deref()))
            .collect();
        let has_own = holding.iter().any(|rule| rule.project.is_some());
        let replaced: Vec<_> =
            holding.iter().flat_map(|rule| rules.replaced_by(rule)).map(Rule::slug).collect();
        holding
            .retain(|rule| rule.project.is_some() == has_own && !replaced.contains(&rule.slug()));
        holding
    }

    /// A preference by its id, or by its topic: the one live rule that holds here, or the only one.
    pub fn find<'r>(&self, rules: &'r Rulebook, name: &str) -> Result<&'r Rule> {
        let name = link::target(name);
        if let Some(damage) = rules
            .damage_to(name)
            .filter(|_| rules.get(name).is_none() && self.context.actor == Actor::Operator)
        {
            return Err(damage.clone().into());
        }
        let topic = Topic::new(link::slug(name));
        let is_seen = |rule: &&Rule| self.sees(rule.project.as_deref());
        let by_id = rules.get(name).filter(is_seen);
        let mut on_topic = self.holding_on(rules, &topic);
        // Without a prefix it may be either, and the rule that holds here is the likelier.
        let may_be_topic = link::slug(name) == name && on_topic.len() == 1;
        if let Some(rule) = by_id.filter(|_| !may_be_topic) {
            return Ok(rule);
        }
        if on_topic.is_empty() {
            on_topic = rules.on(&topic).filter(is_seen).collect();
            let has_live = on_topic.iter().any(|rule| rule.is_live());
            on_topic.retain(|rule| rule.is_live() == has_live);
        }
        if on_topic.len() > 1 {
            let ids: Vec<_> =
                on_topic.iter().take(MAX_SUGGESTED).map(|rule| format!("`{}`", rule.id)).collect();
            let error =
                Error::new(Code::NotFound, format!("several rules have the topic `{topic}`"));
            return Err(error.help(format!("name one by its id: {}", ids.join(" or "))));
        }
        on_topic.pop().ok_or_else(|| {
            let visible = rules.live().filter(|rule| self.sees(rule.project.as_deref()));
            let near = |rule: &&Rule| {
                words::closest(link::slug(name), [rule.slug(), rule.topic.as_str()]).is_some()
                    || rule.topic.words().any(|word| word == topic.as_str())
            };
            let near: Vec<_> = visible
                .filter(near)
                .take(MAX_SUGGESTED)
                .map(|rule| format!("`{}`", rule.id))
                .collect();
            let help = match (near.first(), self.context.door) {
                (Some(_), _) => format!("did you mean {}?", near.join(" or ")),
                (None, Door::CommandLine) => "`o2b brain list` shows the rules".to_owned(),
                (None, Door::Tools) => "brain_context lists the rules that hold here".to_owned(),
            };
            Error::new(
                Code::NotFound,
                format!("there is no preference `{}`", line::brief(name, 80)),
            )
            .help(help)
        })
    }

    pub fn find_live<'r>(&self, rules: &'r Rulebook, name: &str) -> Result<&'r Rule> {
        let found = self.find(rules, name)?;
        if found.is_live() {
            return Ok(found);
        }
        let reason = found.retired_reason.as_deref().unwrap_or("retired");
        let error =
            Error::new(Code::NotFound, format!("pref-{} has retired ({reason})", found.slug()));
        let help = format!("`o2b brain why {}` tells its story", line::shell_word(&found.id));
        Err(if self.context.door == Door::CommandLine { error.help(help) } else { error })
    }

    /// An event of now, by this agent, in `project`. `fill` adds the keys of its kind.
    pub fn event(
        &self,
        kind: Kind,
        project: Option<&str>,
        fill: impl FnOnce(Event) -> Event,
    ) -> Event {
        fill(Event::new(self.now, kind))
            .with("agent", self.agent.as_str())
            .with("project", project)
            .with("origin_channel", log::origin_channel(self.context.actor))
    }

    /// Commits `plan` together with the event that tells of it.
    pub fn commit_logged(&self, mut plan: Plan, event: Event) -> Result<Logged> {
        self.vault.plan_events(&mut plan, &self.device, &[event])?;
        self.writer().commit(plan)?;
        Ok(Logged { logged_at: self.now, log_path: self.log_path(), agent: self.agent.clone() })
    }

    pub fn log_path(&self) -> String {
        format!("{}.md", self.device.log_stem(self.now.date()))
    }
}

/// Where and when an event was logged.
#[derive(Debug, serde::Serialize)]
pub struct Logged {
    pub logged_at: Timestamp,
    pub log_path: String,
    pub agent: String,
}

impl Brain<'_> {
    /// The events from `since` on that are `wanted` and that the asker may see, oldest first.
    pub fn events(
        &self,
        since: Option<Timestamp>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let days = since.map_or(NaiveDate::MIN, Timestamp::date)..;
        self.events_in(days, |event| since.is_none_or(|since| event.ts >= since) && wanted(event))
    }

    /// The same, of some days.
    pub fn events_in(
        &self,
        days: impl RangeBounds<NaiveDate>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.vault.read_log(days, |event| {
            let shown = match self.withheld() {
                Some(echoes) => echoes.struck_from(event),
                None => Some(event),
            };
            let shown = shown.filter(|event| self.sees(event.project()) && wanted(event));
            events.extend(shown.map(Event::redacted));
        })?;
        Ok(events)
    }

    /// The signals that the asker may see, waiting or not.
    pub fn signals<'i>(&self, inbox: &'i Inbox) -> Result<impl Iterator<Item = &'i Signal>> {
        let all = inbox.waiting().chain(inbox.filed()?);
        Ok(all.filter(|signal| self.sees(signal.project.as_deref())))
    }

    /// What is kept from the asker because it repeats a private rule, if anything is.
    pub fn withheld(&self) -> Option<&Echoes> {
        (!self.sees(Some(PRIVATE))).then(|| self.vault.echoes()).filter(|echoes| !echoes.is_empty())
    }
}
