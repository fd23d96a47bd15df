//! `o2b review`: the one inbox of all that waits for the operator's judgment.
//!
//! [`items`] asks each feature for what it has, and stores nothing: an [`Item`] is there for as long as its
//! cause is. Each offers a few [`Answer`]s, which [`answer::give`] carries out.

pub mod answer;

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::brain::rule::{Rule, Status};
use crate::brain::stream::Record;
use crate::brain::trigger::{self, Urgency};
use crate::brain::{Audience, Brain};
use crate::error::Result;
use crate::guard::approvals;
use crate::instructions::compare;
use crate::learning::nominations::{self, Nomination};
use crate::learning::{similar, verdict};
use crate::lessons::check;
use crate::sessions::policy::{self, Params};
use crate::text::line::shell_word;
use crate::triggers::operations as triggers;

/// What an item is about, in the order in which a review takes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Nomination,
    /// A rule that would replace a pinned one.
    Challenge,
    /// Two rules that may be the same, or opposed.
    Pair,
    New,
    Resting,
    SourceGone,
    Everywhere,
    WantsCheck,
    Lesson,
    Trigger,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Answer {
    Keep,
    Edit,
    Merge,
    Share,
    Enforce,
    Reject,
}

impl Kind {
    /// The mark in a rule's file by which the operator has left it as it is.
    fn mark(self) -> String {
        match self {
            Self::New => verdict::SEEN.to_owned(),
            Self::WantsCheck => approvals::WANTS_CHECK.to_owned(),
            other => other.to_string(),
        }
    }

    /// The answers to an item for `audience`, the likeliest first, each with what it does.
    pub fn answers_for(self, audience: &Audience) -> impl Iterator<Item = (Answer, &'static str)> {
        self.answers()
            .iter()
            .copied()
            .filter(|(answer, _)| *answer != Answer::Share || !audience.is_global())
    }

    fn answers(self) -> &'static [(Answer, &'static str)] {
        use Answer::{Edit, Enforce, Keep, Merge, Reject, Share};
        const EDIT: (Answer, &str) = (Edit, "edit");
        const SHARE: (Answer, &str) = (Share, "share everywhere");
        const ENFORCE: (Answer, &str) = (Enforce, "enforce");
        const REJECT: (Answer, &str) = (Reject, "reject");
        match self {
            Self::Nomination => &[(Keep, "keep as a rule"), EDIT, SHARE, REJECT],
            Self::Challenge => &[(Keep, "keep the new one"), (Reject, "reject it")],
            Self::Pair => &[(Keep, "keep both"), (Merge, "merge"), (Reject, "reject the earlier")],
            Self::New => &[(Keep, "keep"), EDIT, SHARE, ENFORCE, REJECT],
            Self::Resting => &[(Keep, "keep"), EDIT, REJECT],
            Self::SourceGone => &[(Keep, "keep"), REJECT],
            Self::Everywhere => &[SHARE, (Keep, "keep it there"), REJECT],
            Self::WantsCheck => &[(Keep, "keep as it is"), ENFORCE, EDIT, REJECT],
            Self::Lesson => &[(Keep, "approve"), (Reject, "keep it out")],
            Self::Trigger => &[(Keep, "seen"), (Reject, "dismiss")],
        }
    }
}

/// One thing to judge.
#[derive(Debug, Clone, Serialize)]
pub struct Item {
    pub id: String,
    pub kind: Kind,
    /// Why it is here.
    pub title: String,
    /// The words in question. Of two rules, the later one's.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_text: Option<String>,
    pub project: Audience,
    /// The ids of the rules in question, the later first.
    pub rules: Vec<String>,
    /// The command that gives the likeliest answer, and those of all answers.
    pub command: String,
    #[serde(serialize_with = "as_map")]
    pub commands: Vec<(Answer, String)>,
    #[serde(skip)]
    nomination: Option<Record<Nomination>>,
}

fn as_map<S: Serializer>(commands: &[(Answer, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(commands.iter().map(|(answer, command)| (answer, command)))
}

impl Item {
    fn new(
        kind: Kind,
        id: String,
        title: String,
        text: &str,
        project: &Audience,
        rules: &[&Rule],
    ) -> Self {
        let rule = rules.first().map(|rule| shell_word(&rule.id)).unwrap_or_default();
        let command = |answer| match (kind, answer) {
            (Kind::Lesson, Answer::Keep) => format!("o2b brain lessons approve {rule} --apply"),
            (Kind::Lesson, _) => format!("o2b brain lessons deny {rule} --apply"),
            (_, Answer::Enforce) => {
                format!("o2b brain enforce {rule} --forbid-command <pattern> --apply")
            }
            (_, Answer::Edit) => format!("o2b review edit {} <words>", shell_word(&id)),
            _ => format!("o2b review {answer} {}", shell_word(&id)),
        };
        let commands =
            kind.answers_for(project).map(|(answer, _)| (answer, command(answer))).collect_vec();
        Self {
            command: commands[0].1.clone(),
            text: text.to_owned(),
            earlier_text: rules.get(1).map(|earlier| earlier.principle.clone()),
            project: project.clone(),
            rules: rules.iter().map(|rule| rule.id.clone()).collect(),
            nomination: None,
            id,
            kind,
            title,
            commands,
        }
    }

    /// An item about one rule, or a later and an earlier one.
    fn about(kind: Kind, title: impl Into<String>, rules: &[&Rule]) -> Self {
        let id = format!("{kind}/{}", rules.iter().map(|rule| rule.slug()).join("/"));
        let audience = rules.iter().map(|rule| &rule.audience).max().expect("an item has a rule");
        Self::new(kind, id, title.into(), &rules[0].principle, audience, rules)
    }
}

/// All that waits, what concerns this project first. Only with `is_thorough` does it have every open trigger.
pub fn items(brain: &Brain<'_>, is_thorough: bool) -> Result<Vec<Item>> {
    let mut items = nominated(brain)?;
    items.extend(pairs(brain)?);
    items.extend(single_rules(brain)?);
    for found in triggers::open(brain)? {
        let is_urgent = found.urgency == Urgency::High && !found.is_housekeeping();
        if (is_urgent || is_thorough) && found.status != trigger::Status::Acknowledged {
            let title = format!("A scan has found this. For more: {}", found.suggested_action);
            items.push(Item::new(
                Kind::Trigger,
                found.id,
                title,
                &found.reason,
                &found.audience,
                &[],
            ));
        }
    }
    items.sort_by_key(|item| (brain.project.is_some() && !brain.is_here(&item.project), item.kind));
    Ok(items)
}

/// The nominations, but for those whose very words have become a rule since.
fn nominated(brain: &Brain<'_>) -> Result<Vec<Item>> {
    let params: Params = brain.context.machine_policy(&policy::SPEC).params();
    let learning = brain.learning()?;
    let rules = brain.rules()?;
    let is_known = |said: &Nomination| {
        let mut here =
            rules.all().filter(|rule| rule.audience.is_global() || rule.audience == said.project);
        here.any(|rule| {
            (rule.is_live() || rule.is_rejected())
                && learning.wording(&rule.principle) == learning.wording(&said.text)
        })
    };
    let waiting = nominations::waiting(brain, params.turn_minutes)?
        .into_iter()
        .filter(|record| !is_known(&record.payload));
    let items = waiting.map(|record| {
        let said = &record.payload;
        let title = format!(
            "You said this in {} on {}, and no agent recorded it",
            said.host,
            said.said_at.day()
        );
        // What was said outside any project is for no one project.
        let audience = Audience::from_key(said.project.project());
        let item =
            Item::new(Kind::Nomination, record.id.clone(), title, &said.text, &audience, &[]);
        Item { nomination: Some(record), ..item }
    });
    Ok(items.collect())
}

fn pairs(brain: &Brain<'_>) -> Result<Vec<Item>> {
    let rules = brain.rules()?;
    let challenges = rules.live().filter_map(|rule| {
        let old = *rules.challenged_by(rule).first()?;
        Some(Item::about(
            Kind::Challenge,
            "This would replace a rule that you have pinned",
            &[rule, old],
        ))
    });
    let alike = similar::unjudged_pairs(brain)?.into_iter().filter_map(|pair| {
        let both = [rules.get(&pair.later.preference_id)?, rules.get(&pair.earlier.preference_id)?];
        Some(Item::about(Kind::Pair, "These two may be the same, or opposed", &both))
    });
    Ok(challenges.chain(alike).unique_by(|item| item.rules.clone()).collect())
}

fn single_rules(brain: &Brain<'_>) -> Result<Vec<Item>> {
    let rules = brain.rules()?;
    let learning = brain.learning()?;
    let of_projects = || rules.live().filter(|rule| rule.audience.project().is_some());
    let copies = of_projects().into_group_map_by(|rule| learning.wording(&rule.principle));
    let in_several: HashSet<_> = copies
        .values()
        .filter(|copies| !copies.iter().map(|rule| &rule.audience).all_equal())
        .map(|copies| &copies[0].id)
        .collect();

    let mut found = Vec::new();
    for rule in
        rules.live().filter(|rule| rule.is_untried() && rules.challenged_by(rule).is_empty())
    {
        found.push(match rule.status {
            Status::Resting => {
                (Kind::Resting, "Nobody has used this rule, so it rests".to_owned(), rule)
            }
            _ => {
                (Kind::New, "An agent has recorded this rule, and it is on trial".to_owned(), rule)
            }
        });
    }
    for rule in of_projects().filter(|rule| !rule.is_untried()) {
        let title = if in_several.contains(&rule.id) {
            "Several projects have this rule"
        } else {
            "An agent took this to hold in every project"
        };
        found.extend(
            (rule.everywhere || in_several.contains(&rule.id))
                .then(|| (Kind::Everywhere, title.to_owned(), rule)),
        );
    }
    let missing = compare::since_import(brain)?.missing;
    found.extend(missing.iter().map(|rule| {
        (
            Kind::SourceGone,
            format!("This rule is no longer in {} here", rule.source.files().unique().join(" or ")),
            rule,
        )
    }));
    for (id, title) in approvals::wanting(brain)? {
        found.extend(rules.get(&id).map(|rule| (Kind::WantsCheck, title, rule)));
    }
    // The doctor tells of approvals that do not read.
    for id in check::awaiting_approval(brain).unwrap_or_default() {
        let title = "This rule has proved itself, and can go into your instruction files";
        found.extend(rules.get(&id).map(|rule| (Kind::Lesson, title.to_owned(), rule)));
    }
    let unanswered =
        found.into_iter().filter(|(kind, _, rule)| !rule.reviewed.contains(&kind.mark()));
    let oldest_first = unanswered.sorted_by_key(|(.., rule)| rule.stated_at());
    Ok(oldest_first.map(|(kind, title, rule)| Item::about(kind, title, &[rule])).collect())
}
