//! What becomes of one tool call.
//!
//! [`Guard::judge`] puts the call to the guard rules, and then to each check in force. Each that has
//! something against it makes an [`Objection`], and the strictest decides. So a check never allows
//! what a guard rule denies, nor the other way round.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{iter, thread};

use itertools::Itertools;

use super::Guard;
use super::facts::{Seen, Written};
use super::policy::{self, Action, CheckFacts, Matched, Params, ToolCall, ToolFacts};
use super::standing::{self, Origin, Standing};
use crate::brain::Brain;
use crate::brain::check::{self, Mode};
use crate::change::backup;
use crate::env::decisions;
use crate::error::Result;
use crate::hosts::call::Call;
use crate::instructions::held;
use crate::learning::evidence::Firing;
use crate::policy::Decided;
use crate::sessions::once;
use crate::text::{self, Slashed, line, patch, words};

/// The bytes of a line, times the parts in which its files are asked about. Each part copies the line.
const MAX_WORK: usize = 4 * 1024 * 1024;
const MAX_PARTS: usize = 500;
/// How long the checks that nobody has approved may take together.
const PATIENCE: Duration = Duration::from_secs(1);
/// How much of that may go into ruling some of them out.
const GLANCE: Duration = Duration::from_millis(20);

/// What the host is to do with a call.
#[derive(Debug)]
pub enum Ruling {
    /// It goes ahead. The agent is shown the text, if there is any.
    Proceed(String),
    /// The user is asked, for this reason.
    Ask(String),
    /// It is stopped, and the agent is told this reason.
    Stop(String),
}

/// Who has made a call, and what their host can do.
pub struct Caller<'a> {
    /// Tells one agent's conversation from any other.
    pub session: &'a str,
    pub can_ask: bool,
    /// Whether a text can be shown along with a call that goes ahead.
    pub hears_on_touch: bool,
    /// False if another registration of the hook answers this very call, and so keeps the records.
    pub is_first: &'a dyn Fn() -> bool,
}

/// What one guard rule or check has against a call.
struct Objection<'s> {
    mode: Mode,
    words: String,
    standing: Option<&'s Standing>,
}

impl Guard<'_> {
    /// Rules on `call`. It also takes the backups that are due, and leaves each firing as evidence.
    pub fn judge(&self, call: &Call, caller: &Caller<'_>) -> Result<Ruling> {
        let seen = Arc::new(self.see(call));
        let standing = standing::here(self.context, self.vault, &self.policy);
        let elsewhere = seen
            .in_other_repositories()
            .map(|seen| {
                (standing::approved_at(self.context, self.vault, Path::new(&seen.tool.root)), seen)
            })
            .collect_vec();
        let approved_checks = standing.iter().filter(|rule| rule.locks_out()).count();
        let (mut objections, to_back_up) = self.by_guard_rules(&seen, approved_checks)?;
        let abroad = elsewhere.iter().flat_map(|(rules, seen)| {
            rules.iter().filter_map(|rule| Some((rule, seen.breach(&rule.check, false)?)))
        });
        for (rule, breach) in breaches(&seen, &standing).chain(abroad) {
            objections.extend(self.objection(&seen, rule, &breach)?);
        }
        let is_touched = |rule: &&Standing| {
            rule.origin != Origin::Approval
                && rule.check.is_scoped()
                && seen.touches(&rule.check, rule.audience.is_global())
        };
        let touched =
            standing.iter().filter(|_| caller.hears_on_touch).filter(is_touched).collect_vec();
        if objections.is_empty() && to_back_up.is_empty() && touched.is_empty() {
            return Ok(Ruling::Proceed(String::new()));
        }

        let is_first = (caller.is_first)();
        // A reminder that cannot be noted would come for ever, so then there is none.
        let is_reminded = || {
            !is_first
                || once::first_time(
                    self.context,
                    caller.session,
                    &reminder_key(call, &seen, &objections),
                ) != Some(true)
        };
        if strictest(&objections) == Some(Mode::Remind) && is_reminded() {
            objections.clear();
        }
        if is_first {
            self.leave_evidence(call, &seen, &objections);
        }
        let mode = strictest(&objections);
        let stopping = objections
            .iter()
            .filter(|objection| objection.mode > Mode::Observe)
            .sorted_by_key(|objection| std::cmp::Reverse(objection.mode));
        let reasons = stopping.map(|objection| &objection.words).unique().join("\n");
        let backed_up = || if is_first { self.back_up(call, &to_back_up) } else { None };
        Ok(match mode {
            Some(Mode::Deny) => Ruling::Stop(format!(
                "{reasons}\nThe call is denied. Do not reach the same end another way; if it is needed, tell the user."
            )),
            Some(Mode::Ask) if caller.can_ask => {
                backed_up().map_or(Ruling::Ask(reasons), Ruling::Stop)
            }
            Some(Mode::Ask) => Ruling::Stop(format!(
                "{reasons}\nThis takes the user's consent. Stop, and ask the user, who can do it themselves."
            )),
            Some(Mode::Remind) => Ruling::Stop(format!(
                "{reasons}\nThe call was stopped as a reminder. Follow the rule. If the user has asked for just this, make the same call again, and it goes through."
            )),
            Some(Mode::Observe) | None => backed_up().map_or_else(
                || Ruling::Proceed(self.first_sight_of(&call.host, &seen, &touched, caller)),
                Ruling::Stop,
            ),
        })
    }

    /// Asks about the call as a whole, and then about each of its files. Without that, a policy rule
    /// that allows one file of a patch would let the others through. Also returns what to back up.
    fn by_guard_rules(
        &self,
        seen: &Seen,
        approved_checks: usize,
    ) -> Result<(Vec<Objection<'static>>, Vec<PathBuf>)> {
        let mut objections = Vec::new();
        let mut to_back_up = Vec::new();
        let count = (MAX_WORK / (seen.tool.command.len() + 1)).clamp(1, MAX_PARTS);
        let parts = seen
            .writes
            .chunks(seen.writes.len().div_ceil(count).max(1))
            .filter(|_| seen.writes.len() > 1);
        for part in [&seen.writes[..]].into_iter().chain(parts) {
            let decided =
                self.policy.decide(&seen.tool.name, seen.question(part, approved_checks))?;
            if decided.outcome.action == Action::Backup
                && (part.len() == 1 || part.len() < seen.writes.len())
            {
                to_back_up
                    .extend(part.iter().filter_map(|write| {
                        self.spelling_to_back_up(seen, write, approved_checks)
                    }));
            }
            let Some(mode) =
                decided.outcome.action.mode().filter(|mode| Some(*mode) > strictest(&objections))
            else {
                continue;
            };
            let words = format!(
                "The user's guard rule `{}` is against this call. {}",
                decided.rule.id, decided.rule.why
            );
            objections.push(Objection { mode, words, standing: None });
            // Only these are kept for `policy explain` and `policy diff`, since other calls must not wait for a write.
            if let Some(vault) = self.vault {
                self.policy.start_recording();
                self.ask_by_name(seen.question(part, approved_checks))?;
                decisions::keep(vault, &policy::SPEC, self.context.now(), self.policy.take_asked());
            }
        }
        Ok((objections, to_back_up.into_iter().unique().collect()))
    }

    /// Puts a call to the policy under the name that a recording knows it by. That has to be redacted,
    /// which takes longer than the decision.
    pub(super) fn ask_by_name(&self, question: ToolCall) -> Result<()> {
        self.policy.decide(&question.tool.subject(), question)?;
        Ok(())
    }

    /// What follows from the check of `rule` being broken, unless the policy lets that pass.
    fn objection<'s>(
        &self,
        seen: &Seen,
        rule: &'s Standing,
        breach: &str,
    ) -> Result<Option<Objection<'s>>> {
        let Some(mode) = self.weigh(rule, seen.tool.clone())?.outcome.action.mode() else {
            return Ok(None);
        };
        let words = match rule.origin {
            // The rule may be private by now, or another project's.
            Origin::Approval if self.is_withheld(rule) || !self.is_of_this_project(rule) => {
                "This call breaks one of the user's rules.".to_owned()
            }
            Origin::Team => format!(
                "This call {breach}, which breaks this repository's rule: {}",
                rule.principle
            ),
            _ => format!(
                "This call {breach}, which breaks the user's rule `{}`: {}",
                rule.id, rule.principle
            ),
        };
        Ok(Some(Objection {
            mode,
            words: line::inert(&text::redact(&words)),
            standing: Some(rule),
        }))
    }

    /// Asks what follows from `rule` having matched.
    pub(super) fn weigh(&self, rule: &Standing, tool: ToolFacts) -> Result<Decided<'_, Matched>> {
        let check = CheckFacts {
            id: rule.id.clone(),
            mode: Some(rule.check.mode()),
            is_approved: rule.origin != Origin::Rule,
        };
        Ok(self.policy.decide(&rule.id, Matched { check, tool })?)
    }

    pub(super) fn is_withheld(&self, rule: &Standing) -> bool {
        Brain::open_unchecked(self.context).is_ok_and(|brain| brain.withholds(&rule.id))
    }

    fn is_of_this_project(&self, rule: &Standing) -> bool {
        rule.holds_in(self.context, self.context.project_at(&self.context.cwd).as_ref())
    }

    /// Leaves one piece of evidence for each of the vault's rules that has fired.
    fn leave_evidence(&self, call: &Call, seen: &Seen, objections: &[Objection<'_>]) {
        let Some(vault) = self.vault else { return };
        let of_rules =
            objections.iter().filter_map(|objection| Some((objection.standing?, objection.mode)));
        let strictest_first = of_rules
            .filter(|(rule, _)| rule.origin != Origin::Team)
            .sorted_by_key(|(_, mode)| std::cmp::Reverse(*mode));
        for (rule, mode) in strictest_first.unique_by(|(rule, _)| &rule.id) {
            // The call is judged all the same.
            let _ = Firing::new(self.context, &rule.id, mode, &call.host, &seen.tool.subject())
                .leave(vault);
        }
    }

    /// The words of the rules that this session has not been shown yet.
    fn first_sight_of(
        &self,
        host: &str,
        seen: &Seen,
        touched: &[&Standing],
        caller: &Caller<'_>,
    ) -> String {
        let is_new =
            |rule: &&&Standing| once::first_sight(self.context, caller.session, &rule.principle);
        // The host may read the same words, in a file that it finds on the way to these.
        let is_unread = |rule: &&&Standing| {
            let wording = |text| words::split(text, &[]).collect_vec();
            let folders = seen.folders().into_iter().cartesian_product(self.vault);
            let mut held =
                folders.map(|(folder, vault)| held::by(self.context, vault, host, &folder));
            !held.any(|held| {
                held.has(&rule.check, |line| words::split(line, &[]).eq(wording(&rule.principle)))
            })
        };
        let rows = touched.iter().filter(is_new).filter(is_unread).map(|rule| {
            let whose = if rule.origin == Origin::Team {
                "This repository's rule".to_owned()
            } else {
                format!("The user's rule `{}`", rule.id)
            };
            line::inert(&format!(
                "{whose}, for {}: {}",
                check::listed(&rule.check.applies_to),
                rule.principle
            ))
        });
        rows.collect_vec().join("\n")
    }

    /// The spelling that the policy rule is about, so that the copy goes beside that name.
    fn spelling_to_back_up(
        &self,
        seen: &Seen,
        write: &Written,
        approved_checks: usize,
    ) -> Option<PathBuf> {
        let is_meant = |path: &&PathBuf| {
            let alone = Written {
                spellings: Vec::new(),
                paths: vec![path.slashed()],
                new_text: write.new_text.clone(),
            };
            self.policy
                .decide(&seen.tool.name, seen.question(&[alone], approved_checks))
                .is_ok_and(|decided| decided.outcome.action == Action::Backup)
        };
        write
            .spellings
            .iter()
            .find(is_meant)
            .or(write.spellings.first())
            .filter(|path| !path.is_dir())
            .cloned()
    }

    /// Backs up `files`. Returns the reason to stop the call if a copy cannot be taken.
    fn back_up(&self, call: &Call, files: &[PathBuf]) -> Option<String> {
        let keep = self.policy.params::<Params>().backups_kept;
        let tool = line::brief(&call.tool, 80);
        let copied = files.iter().try_for_each(|file| {
            backup::ahead_of_agent(self.context, self.vault, file, &tool, keep)
        });
        copied.err().map(|error| {
            format!(
                "o2b could not take the backup that must come first: {}. Tell the user.",
                line::inert(&error.message)
            )
        })
    }
}

/// Each check that the call breaks, with how. An agent may have written a pattern that takes minutes on
/// a long text, and a host that times out runs the call. So those are tried apart, and given up on.
fn breaches<'s>(
    seen: &Arc<Seen>,
    standing: &'s [Standing],
) -> impl Iterator<Item = (&'s Standing, String)> {
    let started = Instant::now();
    let unapproved = standing.iter().enumerate().filter(|(_, rule)| rule.origin == Origin::Rule);
    let slow = unapproved
        .filter(|(_, rule)| started.elapsed() > GLANCE || seen.may_add_text_against(&rule.check))
        .map(|(index, rule)| (index, rule.clone()))
        .collect_vec();
    // Most edits lack the words of every pattern, and so wait for no thread.
    let answers = (!slow.is_empty()).then(|| {
        let (sender, answers) = mpsc::channel();
        let seen = Arc::clone(seen);
        thread::spawn(move || {
            let find = |rule: Standing| {
                let is_global = rule.audience.is_global();
                // A check that is broken by a command or a path is reported below.
                let is_reported = seen.command_or_path_against(&rule.check, is_global).is_some();
                if is_reported { None } else { seen.text_against(&rule.check, is_global) }
            };
            slow.into_iter()
                .filter_map(|(index, rule)| Some((index, find(rule)?)))
                .try_for_each(|found| sender.send(found))
        });
        answers
    });
    let in_time = iter::from_fn(move || {
        answers.as_ref()?.recv_timeout(PATIENCE.saturating_sub(started.elapsed())).ok()
    });
    let at_once = standing.iter().filter_map(move |rule| {
        let find =
            if rule.origin == Origin::Rule { Seen::command_or_path_against } else { Seen::breach };
        Some((rule, find(seen, &rule.check, rule.audience.is_global())?))
    });
    at_once.chain(in_time.map(|(index, breach)| (&standing[index], breach)))
}

fn strictest(objections: &[Objection<'_>]) -> Option<Mode> {
    objections.iter().map(|objection| objection.mode).max()
}

/// What makes two calls the same one, against the same rules. Of a patch only the changes
/// count: Codex asks about a patch in a shell line twice, as the line and then as the patch.
fn reminder_key(call: &Call, seen: &Seen, objections: &[Objection<'_>]) -> String {
    let rules = objections.iter().map(|objection| &objection.words).collect_vec();
    if call.command.is_empty() || !patch::changes(&call.command).is_empty() {
        return format!("{:?} {rules:?}", seen.writes);
    }
    format!("{} {rules:?}", call.command.trim())
}
