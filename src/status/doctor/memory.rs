//! The doctor's checks of the Brain itself.
//!
//! [`examine`] has the checks that the overview shows too: damaged files, broken policies, rules
//! that wait for the operator, and lessons blocks. Only the doctor runs the others, on the
//! policies' tests, the log's hash chain, stored secrets and the skills.

use itertools::Itertools;

use super::finding::{Observation, edit};
use super::policy::{Ailment, Condition};
use super::repair;
use crate::authoring::{lint, test};
use crate::brain::tombstone::Tombstone;
use crate::brain::{Brain, Damage, DamageKind, damage, layout};
use crate::env::memo::{Memo, Stamp};
use crate::env::overrides::Overrides;
use crate::env::{Actor, VaultDirs, files, overrides};
use crate::error::{Code, Error, Result};
use crate::forget;
use crate::learning::dream::{self, Happening};
use crate::learning::scratchpad;
use crate::learning::session;
use crate::lessons::check;
use crate::policy::Problem;
use crate::skills::library;
use crate::text::line::shell_word;
use crate::text::{Slashed, line};

/// What [`examine`] observed, and what it learned on the way that the overview needs.
#[derive(Debug)]
pub struct Examined {
    pub observations: Vec<Observation>,
    /// How many rules a dream would now learn, move on or retire.
    pub transitions: usize,
    /// Absent for an agent, and if the lessons could not be checked.
    pub lessons: Option<check::Counts>,
    /// False if a policy fails lint, or fails during a trial dream.
    pub policies_work: bool,
}

/// Runs the checks that the doctor and the overview share. If a policy fails lint, the dream and
/// the lessons are not tried.
pub fn examine(brain: &Brain<'_>) -> Result<Examined> {
    let context = brain.context;
    let vault = &brain.vault;
    let damage = brain.damage()?;
    let has_copies = damage.iter().any(|damage| damage.code == DamageKind::ConflictCopy);
    let redundant = if has_copies { brain.redundant_copies()? } else { Vec::new() };
    let mut observations = damage
        .iter()
        .map(|damage| damaged_file(vault, damage, redundant.contains(damage)))
        .collect_vec();
    observations.extend(scratchpad::check(vault).err().map(|error| {
        Observation::from_error(Ailment::Unreadable, error, edit(&vault.path(layout::SCRATCHPAD)))
            .at(layout::SCRATCHPAD)
            .help("mend it; until then no session is shown it")
    }));

    observations.extend(Tombstone::damage(vault).map(|damage| damaged_file(vault, &damage, false)));
    observations.extend(misspelt_keys(brain)?);
    observations.extend(brain.left_behind()?.map(|(id, count)| {
        let command = format!("o2b brain adopt {}", shell_word(&id));
        Observation::new(Ailment::NeedsOperator, session::left_behind_notice(&id, count), command)
    }));

    let overrides = context.overrides(Some(vault));
    let problems =
        unless_passed(brain, "lint", &overrides, || Ok(lint::check(&overrides).problems))?;
    observations.extend(problems.iter().map(|problem| {
        Observation::new(Ailment::InvalidPolicy, problem.summary(), "o2b policy lint")
            .being(if problem.is_error() { Condition::Unusable } else { Condition::Amiss })
            .at(&problem.file.name)
            .help(&problem.help)
    }));
    observations.extend(saved_as_text(brain)?);
    if problems.iter().any(Problem::is_error) {
        return Ok(Examined { observations, transitions: 0, lessons: None, policies_work: false });
    }

    // A policy rule can pass lint, and fail as it runs.
    let mut policies_work = true;
    let failed = |error: Error| {
        policies_work = error.code != Code::InvalidPolicy;
        let code = if policies_work { Ailment::Unreadable } else { Ailment::InvalidPolicy };
        observations.push(Observation::from_error(code, error, "o2b brain dream --dry-run"));
        Vec::new()
    };
    let news = dream::preview(brain).map_or_else(failed, |report| report.decisions);
    observations.extend(news.iter().filter_map(awaiting_operator));
    let lessons =
        (context.actor == Actor::Operator).then(|| lessons(brain, &mut observations)).flatten();
    let transitions = news.iter().filter(|news| news.happening.is_transition()).count();
    Ok(Examined { observations, transitions, lessons, policies_work })
}

/// What `check` finds, unless it has found nothing in these very `overrides` before.
fn unless_passed<T>(
    brain: &Brain<'_>,
    name: &str,
    overrides: &Overrides,
    check: impl FnOnce() -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let memo = Memo::open(
        brain.context,
        &brain.vault.cache.join("passed"),
        name,
        Stamp::from_value(&overrides.sources),
    );
    if memo.get::<()>().is_some() {
        return Ok(Vec::new());
    }
    let found = check()?;
    if found.is_empty() {
        memo.put(&());
    }
    Ok(found)
}

/// The policies' tests that fail. A failure shows that one override has got in the way of another.
pub(super) fn policy_tests(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    let overrides = lint::gather(brain.context, &[])?;
    let failures =
        unless_passed(brain, "test", &overrides, || Ok(test::test(brain.context, &[])?.failures))?;
    Ok(failures
        .into_iter()
        .map(|failure| {
            Observation::new(Ailment::InvalidPolicy, failure.summary(), "o2b policy test")
                .being(Condition::Failing)
                .at(&failure.file.name)
        })
        .collect())
}

/// The places where the log's hash chain breaks.
pub(super) fn log_chain(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    let observations = brain.chain_breaks()?.into_iter().map(|found| {
        let message = format!("{}:{}: the hash chain breaks here", found.path, found.line);
        let place = if repair::may_relink(brain, &found) { "" } else { ", on that device or tomorrow" };
        let help = format!("a row was changed, removed or added by another program; if you expect that, chain the file anew{place}");
        Observation::new(Ailment::LogChain, message, repair::COMMAND).at(found.path).help(help)
    });
    Ok(observations.collect())
}

/// The secrets that are stored in clear, and the lessons that another device has forgotten.
pub(super) fn unerased(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    if brain.context.actor == Actor::Agent {
        return Ok(Vec::new());
    }
    let files = forget::files_with_secrets(brain)?;
    // A file's name may hold the secret too.
    let secrets = (!files.is_empty()).then(|| {
        let message =
            format!("a secret is stored in clear in {}", line::count(files.len(), "file"));
        Observation::new(Ailment::StoredSecret, message, "o2b brain forget --secrets --apply")
            .help("the command lists them, and asks before it erases")
    });
    let lessons = forget::has_stale_lessons(brain)?.then(|| {
        Observation::new(
            Ailment::StoredSecret,
            "an instruction file holds a lesson that was forgotten",
            "o2b brain forget --synced --apply",
        )
    });
    Ok(secrets.into_iter().chain(lessons).collect())
}

/// The skills whose files do not read.
pub(super) fn skills(brain: &Brain<'_>) -> Vec<Observation> {
    let unreadable = library::listing(brain).unreadable;
    unreadable.iter().map(|damage| damaged_file(&brain.vault, damage, false)).collect()
}

/// The keys in the files of live rules that are one slip away from one of ours, and so do nothing.
fn misspelt_keys(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    let rules = brain.rules()?;
    let observations = rules.live().flat_map(|rule| {
        rule.misspelt_keys().map(|(typed, meant)| {
            let path = rules.path_of(rule);
            let message =
                format!("{path}: `{}` has no effect; the key is `{meant}`", line::brief(typed, 40));
            Observation::new(Ailment::Unreadable, message, edit(&brain.vault.path(&path))).at(path)
        })
    });
    Ok(observations.collect())
}

/// The overrides that are not in force because Notepad has added a `.txt` to their names, which it
/// hides.
fn saved_as_text(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    let folders = [brain.context.dirs.machine_policies(), brain.vault.path(layout::POLICIES)];
    let paths = folders
        .iter()
        .map(|folder| files::walk(folder, &|_| true))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let observations = paths
        .iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "txt"))
        .filter_map(|path| {
            let meant = Some(path.with_extension(""))
                .filter(|meant| overrides::format_of(meant).is_some())?;
            let [from, to] = [path, &meant].map(|path| shell_word(&path.slashed()));
            let message = format!(
                "{} is not in force, since its name ends in .txt",
                brain.context.display(path)
            );
            Some(Observation::new(Ailment::InvalidPolicy, message, format!("mv -i {from} {to}")))
        });
    Ok(observations.collect())
}

/// The observation of a file that is skipped. `is_redundant` is for a conflict copy that holds
/// nothing of its own.
fn damaged_file(vault: &VaultDirs, damage: &Damage, is_redundant: bool) -> Observation {
    let path = vault.path(&damage.path);
    let observation = match damage.code {
        DamageKind::Unreadable => {
            Observation::new(Ailment::Unreadable, damage.to_string(), edit(&path))
                .being(Condition::Unusable)
                .help("mend it; until then it is skipped and left alone")
        }
        DamageKind::ConflictCopy => {
            let (help, command) = if is_redundant {
                ("all that it holds is kept elsewhere", repair::COMMAND.to_owned())
            } else if let Some(original) = damage::original_of(vault, &path) {
                let [original, copy] = [&original, &path].map(|path| shell_word(&path.slashed()));
                (
                    "it holds something that no other file does; copy that into the original",
                    format!("diff {original} {copy}"),
                )
            } else {
                (
                    "it holds something that no other file does; give it a name of its own",
                    edit(&path),
                )
            };
            let message = format!("{}: {}", damage.path, damage.message);
            Observation::new(Ailment::ConflictCopy, message, command).help(help)
        }
    };
    observation.at(&damage.path)
}

/// The observation of a dream's news, if only the operator can settle it.
fn awaiting_operator(news: &dream::News) -> Option<Observation> {
    let subject = &news.subject;
    let id = shell_word(subject);
    let why = news.reason.as_ref().map_or("", |reason| &reason.why);
    let (message, help) = match news.happening {
        Happening::NeedsOperator => (
            format!("agents have reported against {subject}, and it waits for you. {why}"),
            format!(
                "keep it with `o2b brain pin {id}`, or drop it with `o2b brain reject {id} --yes`"
            ),
        ),
        Happening::Challenging => (
            format!("{subject} would replace {}, and waits for you. {why}", news.note.as_ref()?),
            format!("agree with `o2b brain pin {id}`, or refuse with `o2b brain reject {id}`"),
        ),
        _ => return None,
    };
    Some(
        Observation::new(Ailment::NeedsOperator, message, format!("o2b brain why {id}")).help(help),
    )
}

/// Observes each lessons block that is not current, and returns the counts of the approvals.
fn lessons(brain: &Brain<'_>, observations: &mut Vec<Observation>) -> Option<check::Counts> {
    let context = brain.context;
    let approvals = brain.vault.path(layout::APPROVALS);
    let unreadable = |error| Observation::from_error(Ailment::Unreadable, error, edit(&approvals));
    let checked = check::check(brain).map_err(|error| observations.push(unreadable(error))).ok()?;
    observations.extend(checked.blocks.into_iter().filter_map(|block| {
        let file = context.display(&block.file);
        let message = format!("the lessons block of {file} is {}", block.grade);
        Some(Observation::new(Ailment::LessonsBlock, message, block.heal?).at(file).help(block.why))
    }));
    let ungraded = |cause| {
        let message = format!("a lessons block cannot be graded: {cause}");
        Observation::new(Ailment::LessonsBlock, message, "o2b brain lessons check")
    };
    observations.extend(checked.unreadable.into_iter().map(ungraded));
    Some(checked.counts)
}
