//! Finding the rule that a caller names, such as `pref-small-commits` or `small commits`.
//!
//! [`Brain::find`] looks in the rulebook that it is given. Where several rules share a topic, it
//! goes by the caller's project: [`Brain::holding_on`] says which of them hold there.

use itertools::Itertools;

use super::rule::Rule;
use super::rulebook::Rulebook;
use super::topic::Topic;
use super::{Brain, link};
use crate::env::Door;
use crate::error::{Code, Error, Result};
use crate::text::{line, words};

/// How many rules an error offers to choose from.
const MAX_SUGGESTED: usize = 3;

impl Brain<'_> {
    /// The live rules on `topic` that hold here: the project's own, or else the global ones.
    pub fn holding_on<'r>(&self, rules: &'r Rulebook, topic: &Topic) -> Vec<&'r Rule> {
        let mut holding: Vec<_> =
            rules.on(topic).filter(|rule| rule.is_live() && self.is_here(&rule.audience)).collect();
        let has_own = holding.iter().any(|rule| !rule.audience.is_global());
        let replaced: Vec<_> =
            holding.iter().flat_map(|rule| rules.replaced_by(rule)).map(Rule::slug).collect();
        holding.retain(|rule| {
            rule.audience.is_global() != has_own && !replaced.contains(&rule.slug())
        });
        holding
    }

    /// The rule that `name` means: an id, a link or a topic. A topic means the one live rule that
    /// holds here, or else the only rule on it. Several are an error that lists their ids.
    pub fn find<'r>(&self, rules: &'r Rulebook, name: &str) -> Result<&'r Rule> {
        let name = link::target(name);
        if let Some(damage) = rules.damage_to(name).filter(|_| rules.get(name).is_none()) {
            return Err(damage.into());
        }
        let topic = Topic::new(link::slug(name));

        let by_id = rules.get(name);
        let mut on_topic = self.holding_on(rules, &topic);
        // A name without a prefix may be an id or a topic, and the rule that holds here is the likelier.
        let may_be_topic = link::slug(name) == name && on_topic.len() == 1;
        if let Some(rule) = by_id.filter(|_| !may_be_topic) {
            return Ok(rule);
        }
        if on_topic.is_empty() {
            on_topic = rules.on(&topic).collect();
            let has_live = on_topic.iter().any(|rule| rule.is_live());
            on_topic.retain(|rule| rule.is_live() == has_live);
        }
        if on_topic.len() > 1 {
            let error =
                Error::new(Code::NotFound, format!("several rules have the topic `{topic}`"));
            return Err(error.help(format!("name one by its id: {}", choices(on_topic))));
        }
        on_topic.pop().ok_or_else(|| self.no_such_rule(rules, name, &topic))
    }

    /// Like [`Self::find`], but refuses a rule that has retired.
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

    /// The error for a `name` that fits no rule. It offers the live rules that come close.
    fn no_such_rule(&self, rules: &Rulebook, name: &str, topic: &Topic) -> Error {
        let is_near = |rule: &&Rule| {
            words::closest(link::slug(name), [rule.slug(), rule.topic.as_str()]).is_some()
                || rule.topic.words().any(|word| word == topic.as_str())
        };
        let near = choices(rules.live().filter(is_near));
        let help = match self.context.door {
            _ if !near.is_empty() => format!("did you mean {near}?"),
            Door::CommandLine => "`o2b brain list` shows the rules".to_owned(),
            Door::Tools | Door::Hook => "brain_context lists the rules that hold here".to_owned(),
        };
        let message = format!("there is no rule `{}`", line::brief(name, 80));
        Error::new(Code::NotFound, message).help(help)
    }
}

/// The ids of the first few rules, joined by "or".
fn choices<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> String {
    rules.into_iter().take(MAX_SUGGESTED).map(|rule| format!("`{}`", rule.id)).join(" or ")
}
