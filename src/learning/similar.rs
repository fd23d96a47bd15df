//! Rules that may make the same point. They are only nominated: no measure tells "use npm" from
//! "use pnpm", so an agent or the operator judges.
//!
//! Likeness goes by the words of a rule's topic and principle, and by their meaning if there is an
//! embedding model. `Draft::similar_to` finds the rules like a new signal, for the reply to feedback.
//! [`pairs_among`] finds the rules like each other, which orders a session's rules and gives
//! `brain status` its [`unjudged_pairs`].

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::draft::Draft;
use super::policy::Learning;
use crate::brain::rule::{Rule, Status};
use crate::brain::rulebook::{Headline, Rulebook};
use crate::brain::signal::Signal;
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain};
use crate::error::Result;
use crate::meaning::rules::Meanings;
use crate::text::line;
use crate::text::words::Corpus;

/// How many others are nominated for one rule.
const MAX_SIMILAR: usize = 3;

/// A rule, or a topic with waiting signals, that is like the feedback just given.
#[derive(Debug, Serialize)]
pub struct Similar {
    /// Absent for signals that wait, and have made no rule yet.
    pub preference_id: Option<String>,
    pub principle: String,
    pub topic: Topic,
    /// Why it is not in force here, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    pub waiting_signals: usize,
}

/// What feedback is compared with.
struct Candidate<'r> {
    topic: &'r Topic,
    principle: &'r str,
    /// The rule that has these words, or that they were merged into.
    rule: Option<&'r Headline>,
}

impl Draft<'_> {
    /// The rules most like `signal`, other than `known`. One on its topic always counts.
    pub fn similar_to(&self, signal: &Signal, known: &[&str]) -> Vec<Similar> {
        let candidates = self.candidates(signal);
        let wordings = candidates.iter().map(|other| (other.topic, other.principle));
        let wordings = wordings.chain([(&signal.topic, signal.principle.as_str())]);
        let params = &self.learning.params;
        let corpus = Corpus::new(
            wordings.clone().map(|(topic, principle)| text_of(topic, principle)),
            &params.stop_words,
        );
        let meanings = Meanings::new(self.brain, wordings);
        let own = candidates.len();

        let is_on_topic = |other: &Candidate<'_>| *other.topic == signal.topic;
        let likenesses = corpus.likeness_to(own).into_iter().zip(&candidates).enumerate();
        let alike = likenesses.filter_map(|(place, (in_words, other))| {
            let (likeness, is_alike) = match meanings.likeness(own, place) {
                // Shared words lift a cosine even where they are all that two rules share.
                Some(in_meaning) => (
                    in_meaning + params.shared_words_weight * in_words,
                    in_meaning - params.shared_words_weight * in_words
                        >= params.similar_topic_meaning
                        || in_words >= params.pair_overlap,
                ),
                None => (in_words, in_words >= params.similar_topic_overlap),
            };
            (is_alike || is_on_topic(other)).then_some((likeness, other))
        });
        let mut ranked: Vec<_> = alike.collect();
        ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));

        let mut seen: HashSet<_> = known.iter().copied().collect();
        ranked.retain(|(_, other)| {
            seen.insert(other.rule.map_or(other.topic.as_str(), |rule| &rule.id))
        });
        if let Some(place) = ranked.iter().position(|(_, other)| is_on_topic(other)) {
            ranked.swap(place, place.min(MAX_SIMILAR - 1));
        }
        ranked.iter().take(MAX_SIMILAR).map(|(_, other)| self.nominate(other, signal)).collect()
    }

    /// The wording of each rule that `signal` may be told of, and of other signals that wait beside
    /// it.
    fn candidates(&self, signal: &Signal) -> Vec<Candidate<'_>> {
        let audience = &signal.audience;
        let is_open = |rule: &&Headline| rule.reaches(audience) && !rule.audience.is_private();
        let rules = self.rules.headlines().filter(is_open).filter_map(|wording| {
            let rule = self.rules.surviving_headline(&wording.id).filter(is_open);
            let rule = rule.filter(|rule| rule.is_live() || rule.is_rejected)?;
            Some(Candidate {
                topic: &wording.topic,
                principle: &wording.principle,
                rule: Some(rule),
            })
        });
        // Where it takes several signals to make a rule, it helps to know of the others.
        let is_waiting =
            !self.filed.contains_key(&signal.id) && self.brain.sight().admits(audience);
        let waiting = self.inbox.waiting_on(|topic, _| is_waiting && *topic != signal.topic);
        let waiting = waiting.filter(|other| other.audience == signal.audience);
        rules
            .chain(waiting.map(|other| Candidate {
                topic: &other.topic,
                principle: &other.principle,
                rule: None,
            }))
            .collect()
    }

    fn nominate(&self, other: &Candidate<'_>, signal: &Signal) -> Similar {
        let topic = other.rule.map_or(other.topic, |rule| &rule.topic);
        let note = other.rule.and_then(|rule| match rule.status {
            _ if rule.is_rejected => Some("the user has rejected it"),
            _ if rule.audience.is_foreign_to(&signal.audience) => Some("from another project"),
            Status::Resting => Some("resting"),
            _ => None,
        });
        let waiting = self
            .inbox
            .waiting_on(|own, _| own == topic)
            .filter(|waiting| waiting.audience == signal.audience);
        Similar {
            preference_id: other.rule.map(|rule| rule.id.clone()),
            principle: line::inert(other.rule.map_or(other.principle, |rule| &rule.principle)),
            topic: topic.clone(),
            note,
            waiting_signals: waiting.count(),
        }
    }
}

/// Two rules that hold in one place, are alike or share a topic, and that nobody has judged.
#[derive(Debug, Clone, Serialize)]
pub struct Pair {
    pub later: Member,
    pub earlier: Member,
    #[serde(rename = "project")]
    pub audience: Audience,
}

/// One rule of a [`Pair`].
#[derive(Debug, Clone, Serialize)]
pub struct Member {
    pub preference_id: String,
    pub principle: String,
}

/// The pairs of similar `rules`, as indexes: the later rule's, then the earlier's. They are in the
/// order in which the later ones were said. `meanings` are those of `rules`, or the default.
pub fn pairs_among(
    learning: &Learning,
    rules: &[&Rule],
    meanings: &Meanings,
) -> Vec<(usize, usize)> {
    let texts = rules.iter().map(|rule| text_of(&rule.topic, &rule.principle));
    let corpus = Corpus::new(texts, &learning.params.stop_words);
    let mut by_age: Vec<_> = (0..rules.len()).collect();
    by_age.sort_by_key(|&place| (rules[place].stated_at(), rules[place].seniority()));

    let mut pairs = Vec::new();
    for (age, &later) in by_age.iter().enumerate() {
        let likeness = corpus.likeness_to(later);
        let closeness = |earlier: usize| {
            let in_words =
                likeness[earlier] + f64::from(rules[earlier].topic == rules[later].topic);
            let in_meaning = meanings.likeness(later, earlier).unwrap_or(0.0);
            let is_alike = in_words >= learning.params.pair_overlap
                || in_meaning > learning.params.pair_meaning;
            (is_alike && !are_judged(rules[later], rules[earlier]))
                .then_some((in_words + in_meaning, earlier))
        };
        let mut alike: Vec<_> = by_age[..age].iter().copied().filter_map(closeness).collect();
        alike.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        pairs.extend(alike.into_iter().take(MAX_SIMILAR).map(|(_, earlier)| (later, earlier)));
    }
    pairs
}

/// Whether the user has said that both hold: by pinning both, by writing both into one file, or in a review.
fn are_judged(one: &Rule, other: &Rule) -> bool {
    let names = |rule: &Rule, other: &Rule| rule.reviewed.contains(&other.id);
    (one.pinned && other.pinned)
        || one.source.files().any(|file| other.source.files().any(|theirs| theirs == file))
        || names(one, other)
        || names(other, one)
}

/// The pairs that the caller may see, the latest of each project first.
pub fn unjudged_pairs(brain: &Brain<'_>) -> Result<Vec<Pair>> {
    unjudged_pairs_in(brain, brain.rules()?)
}

/// Like [`unjudged_pairs`], among rules that need not have been written yet.
pub(super) fn unjudged_pairs_in(brain: &Brain<'_>, rules: &Rulebook) -> Result<Vec<Pair>> {
    let learning = brain.learning()?;
    let is_in_force = |rule: &&Rule| {
        let is_waiting = !rule.is_the_users_word() && !rules.challenged_by(rule).is_empty();
        rule.status != Status::Resting && !is_waiting && !rule.is_expired(brain.now)
    };
    let in_force: Vec<_> = rules.live().filter(is_in_force).collect();
    let audiences: BTreeSet<_> = in_force.iter().map(|rule| &rule.audience).collect();
    let mut pairs = Vec::new();
    for audience in audiences.into_iter().filter(|audience| !audience.is_private()) {
        let mut holding = in_force.clone();
        holding.retain(|rule| rule.audience.is_global() || rule.audience == *audience);
        let replaced: HashSet<_> =
            holding.iter().flat_map(|rule| rules.replaced_by(rule)).map(Rule::slug).collect();
        holding.retain(|rule| !replaced.contains(rule.slug()));
        let meanings =
            Meanings::new(brain, holding.iter().map(|rule| (&rule.topic, rule.principle.as_str())));
        for (later, earlier) in pairs_among(learning, &holding, &meanings).into_iter().rev() {
            let both = [holding[later], holding[earlier]];
            if both.iter().any(|rule| rule.audience == *audience) {
                let [later, earlier] = both.map(|rule| Member {
                    preference_id: rule.id.clone(),
                    principle: rule.principle.clone(),
                });
                pairs.push(Pair { later, earlier, audience: audience.clone() });
            }
        }
    }
    Ok(pairs)
}

/// The text by which likeness is measured.
fn text_of(topic: &Topic, principle: &str) -> String {
    format!("{topic} {principle}")
}
