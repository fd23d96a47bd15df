//! Approve, deny and refresh, each as one lane of the consent ladder.
//!
//! [`run`] records the operator's answer, if there is one, in the approvals. All three lanes then
//! do the same: they derive the block of every known file, and propose to rewrite those that
//! differ.

use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::approvals::Row;
use super::block;
use super::book::{Derived, LessonBook};
use super::policy::{Answer, ApprovalFacts, Grade};
use crate::brain::log::{Event, Kind};
use crate::brain::{Audience, Brain, link};
use crate::change::consent::{self, Consent, Ladder, Outcome, Proposal};
use crate::env::Context;
use crate::error::{Code, Error, Result};

/// What the operator asks for. `name` names a rule, and `targets` are hosts or files.
#[derive(Debug)]
pub enum Operation {
    Approve { name: String, targets: Vec<String> },
    Deny { name: String },
    Refresh,
}

/// What becomes of each file, for the JSON reply.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pref_id: Option<String>,
    /// The files that an approval is for.
    pub targets: Vec<PathBuf>,
    /// The files whose block is written.
    pub would_change: Vec<PathBuf>,
    /// The files whose block goes.
    pub would_remove: Vec<PathBuf>,
    pub current: Vec<PathBuf>,
    /// The files that should have a block and get none, or whose block is left as it was edited.
    pub skips: Vec<PathBuf>,
    /// The lessons that leave a block.
    pub dropped: Vec<String>,
}

/// Previews the operation, and writes it if `consent` allows. `force` lets it overwrite a block
/// that was edited by hand.
pub fn run(
    context: &Context,
    operation: &Operation,
    force: bool,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let lane = match operation {
        Operation::Approve { .. } => "lessons-approve",
        Operation::Deny { .. } => "lessons-deny",
        Operation::Refresh => "lessons-refresh",
    };
    let vault = context.vault()?;
    let ladder = Ladder::new(context, &vault, lane)?;
    ladder.climb(consent, |device| {
        let by = ladder.consent().unwrap_or(Consent::Unchanged);
        let brain = Brain::open_for_lane(context, device)?;
        let book = LessonBook::open(&brain)?;
        let proposal = Proposal { inputs: book.approvals.hashes().into(), ..Proposal::default() };
        let mut lane = Lane {
            known: book.known_files()?.into_iter().collect(),
            book,
            proposal,
            details: Details::default(),
            force,
        };
        match operation {
            Operation::Approve { name, targets } => lane.approve(name, targets, by)?,
            Operation::Deny { name } => lane.deny(name, by)?,
            Operation::Refresh => {
                lane.proposal.summary = "refresh the lessons blocks".to_owned();
                lane.proposal.target = "blocks".to_owned();
            }
        }
        let (mut proposal, details) = lane.finish(operation)?;
        if !proposal.plan.is_empty() {
            let events = events(&brain, operation, &details);
            brain.plan_events(&mut proposal.records, &events)?;
        }
        Ok((proposal, details))
    })
}

/// The rows for the log. They are private, since no agent is to learn what was approved or denied.
fn events(brain: &Brain<'_>, operation: &Operation, details: &Details) -> Vec<Event> {
    let answer = match operation {
        Operation::Approve { .. } => Some(Kind::LessonsApproved),
        Operation::Deny { .. } => Some(Kind::LessonsDenied),
        Operation::Refresh => None,
    };
    let answered = answer.map(|kind| {
        let rule = details.pref_id.as_deref().map(link::to);
        brain.event(kind, &Audience::Private, |event| event.with("preference", rule))
    });
    let written = details.would_change.iter().chain(&details.would_remove);
    let files: Vec<_> = written.map(|path| brain.context.display(path)).collect();
    let promoted = (!files.is_empty()).then(|| {
        brain.event(Kind::LessonsPromoted, &Audience::Private, |event| {
            event.with("files", files).with("dropped", details.dropped.clone())
        })
    });
    answered.into_iter().chain(promoted).collect()
}

/// One proposal while it is derived.
struct Lane<'a> {
    book: LessonBook<'a>,
    /// The files whose blocks are to be brought up to date.
    known: Vec<PathBuf>,
    proposal: Proposal,
    details: Details,
    force: bool,
}

impl Lane<'_> {
    /// Records an approval. Fails if the rule would be blocked even so.
    fn approve(&mut self, name: &str, targets: &[String], by: Consent) -> Result<()> {
        let book = &self.book;
        let rule = book.brain.find_live(book.rules, name)?.clone();
        let as_approved = ApprovalFacts { decision: Answer::Approved, same_text: true };
        if let Some(blocked) = book.assess(&rule, Some(as_approved))?.blocked {
            let message = format!("{} is blocked as {}. {}", rule.id, blocked.reason, blocked.why);
            return Err(Error::new(Code::Refused, message).help(blocked.lift));
        }
        self.details.targets = book.chosen_files(targets)?;
        self.known.extend(self.details.targets.clone());
        self.proposal
            .notes
            .push(format!("The approval is for these words alone: {}", &block::lesson(&rule)[2..]));
        // The consent then holds only for this text and these files.
        let approved = format!("{} {:?}", rule.content_hash(), self.details.targets);
        self.proposal.inputs.push(Some(approved));
        self.answer(&rule.id, Answer::Approved, rule.content_hash(), by);
        self.proposal.summary = format!("approve {} as a lesson", rule.id);
        Ok(())
    }

    /// Records a denial. The rule need not be live, since one that has retired or gone may still
    /// stand in a file.
    fn deny(&mut self, name: &str, by: Consent) -> Result<()> {
        let book = &self.book;
        let recorded = book
            .approvals
            .rows()
            .iter()
            .find(|row| [name, &format!("pref-{name}")].contains(&&*row.pref_id));
        let (id, hash) = match (book.brain.find(book.rules, name), recorded) {
            (Ok(rule), _) => (format!("pref-{}", rule.slug()), rule.content_hash()),
            (Err(_), Some(row)) => (row.pref_id.clone(), row.approved_content_hash.clone()),
            (Err(error), None) => return Err(error),
        };
        self.answer(&id, Answer::Denied, hash, by);
        self.proposal.summary = format!("deny {id} as a lesson");
        Ok(())
    }

    fn answer(&mut self, id: &str, answer: Answer, hash: String, by: Consent) {
        let row = Row::new(id, answer, hash, self.book.brain.now, by.to_string());
        self.book.approvals.record(row, &self.details.targets);
        self.proposal.target = id.to_owned();
        self.details.pref_id = Some(id.to_owned());
    }

    /// Plans the block of every known file, and the approvals.
    fn finish(mut self, operation: &Operation) -> Result<(Proposal, Details)> {
        self.known.sort();
        self.known.dedup();
        let assessments = self.book.assessments()?;
        let derived: Vec<_> = self
            .known
            .iter()
            .map(|path| (path.clone(), self.book.derive(&assessments, path)))
            .collect();
        for (path, derived) in derived {
            match derived {
                Ok(derived) => {
                    derived.map_or(Ok(()), |derived| self.refresh(derived, operation))?
                }
                Err(error) if self.details.targets.contains(&path) => return Err(error),
                // One broken file must not keep a denial from all the others.
                Err(error) => {
                    let name = self.book.brain.context.display(&path);
                    self.proposal
                        .warnings
                        .push(format!("{name} is left as it is: {}", error.message));
                    self.details.skips.push(path);
                }
            }
        }
        // A refresh with no block to write leaves the approvals alone too.
        if !matches!(operation, Operation::Refresh) || !self.proposal.plan.is_empty() {
            self.book.approvals.leave_behind(self.details.skips.clone());
        }
        self.book.approvals.plan(&mut self.proposal.plan);
        self.details.dropped.sort();
        self.details.dropped.dedup();
        Ok((self.proposal, self.details))
    }

    /// Plans the block of one file, or says why it is skipped.
    fn refresh(
        &mut self,
        Derived { file, lessons, graded, why, leaving, .. }: Derived,
        operation: &Operation,
    ) -> Result<()> {
        let details = &mut self.details;
        let path = file.path().to_owned();
        let name = self.book.brain.context.display(&path);
        let is_target = details.targets.contains(&path);
        if graded.grade == Grade::Current {
            details.current.push(path);
        } else if !file.has_block() && !is_target {
            self.proposal.notes.push(format!(
                "Skipped: {name} has no lessons block, and only an approval makes one."
            ));
            details.skips.push(path);
        } else if graded.edited && !self.force {
            if is_target || matches!(operation, Operation::Refresh) {
                return Err(Error::new(Code::UserModifiedBlock, format!("user-modified-block: {name}: {why}"))
                    .help("move your lines out of the block, or give --force to drop them; a backup is taken"));
            }
            // An edit in one file must not keep a denial from all the others.
            self.proposal.warnings.push(format!(
                "{name} keeps its block, which was edited by hand, until you give --force"
            ));
            details.skips.push(path);
        } else {
            let notes = leaving.into_iter().filter(|note| {
                !matches!(operation, Operation::Deny { .. }) && !self.proposal.notes.contains(note)
            });
            self.proposal.notes.extend(notes.collect_vec());
            details.dropped.extend(file.surplus(&lessons));
            if lessons.is_empty() { &mut details.would_remove } else { &mut details.would_change }
                .push(path);
            file.plan(&mut self.proposal.plan, &lessons)?;
        }
        Ok(())
    }
}
