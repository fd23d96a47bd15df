//! Where the lessons stand. Nothing is written.
//!
//! [`candidates`] lists each rule as a lesson or as blocked. [`check`] grades the block of each
//! file against what a refresh would write, and gives the command that mends it.

use std::path::PathBuf;

use serde::Serialize;

use super::book::{Assessment, Blocked, Derived, LessonBook};
use super::policy::{Answer, ApprovalFacts, Grade};
use crate::brain::rule::Band;
use crate::brain::{Brain, Damage};
use crate::env::Context;
use crate::error::{Code, Result};
use crate::learning::policy::Tier;
use crate::policy::{Asked, Policy};
use crate::text::Slashed;
use crate::text::line::shell_word;

/// Every live rule, as a lesson or as blocked.
#[derive(Debug, Serialize)]
pub struct Candidates {
    /// The lessons: those that qualify, and are approved.
    pub promotable: Vec<Candidate>,
    pub blocked: Vec<Candidate>,
    pub scopes: Scopes,
    /// The rules whose files do not read, and so are in neither list.
    pub unreadable: Vec<Damage>,
}

/// One rule, and what keeps it from being a lesson, if anything does.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub pref_id: String,
    pub principle: String,
    pub scope: Option<String>,
    pub tier: Option<Tier>,
    pub confidence: Band,
    #[serde(flatten)]
    pub blocked: Option<Blocked>,
}

/// The scopes whose rules may become lessons.
#[derive(Debug, Serialize)]
pub struct Scopes {
    pub count: usize,
    pub names: Vec<String>,
    /// The file or variable that names them.
    pub origin: String,
}

/// Assesses every live rule, in the order of a block.
pub fn candidates(brain: &Brain<'_>) -> Result<Candidates> {
    let book = LessonBook::open(brain)?;
    let all =
        book.assessments()?.into_iter().map(|Assessment { rule, tier, blocked, .. }| Candidate {
            pref_id: rule.id.clone(),
            principle: rule.principle.clone(),
            scope: rule.scope.clone(),
            tier,
            confidence: rule.confidence,
            blocked,
        });
    let (promotable, blocked) = all.partition(|candidate| candidate.blocked.is_none());
    let param = book.policy.param_origins().iter().find(|param| param.name == "scopes");
    let origin = param.map(|param| param.place.source.name.clone()).unwrap_or_default();
    let names = book.params.scopes;
    Ok(Candidates {
        promotable,
        blocked,
        scopes: Scopes { count: names.len(), names, origin },
        unreadable: book.rules.damage(),
    })
}

/// The ids of the rules that an approval would make lessons, other than those that were denied.
pub fn awaiting_approval(brain: &Brain<'_>) -> Result<Vec<String>> {
    let book = LessonBook::open(brain)?;
    let mut ids = Vec::new();
    for Assessment { rule, tier, blocked, .. } in book.assessments()? {
        let is_denied =
            book.approvals.facts(rule).is_some_and(|said| said.decision == Answer::Denied);
        let approval = ApprovalFacts { decision: Answer::Approved, same_text: true };
        if blocked.is_some()
            && !is_denied
            && book.assess_in(tier, rule, Some(approval))?.blocked.is_none()
        {
            ids.push(rule.id.clone());
        }
    }
    Ok(ids)
}

/// How the approvals and the blocks stand.
#[derive(Debug, Serialize)]
pub struct Check {
    pub counts: Counts,
    pub blocks: Vec<Block>,
    /// Why each of the other files could not be graded.
    pub unreadable: Vec<String>,
}

/// How many rules have each answer.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    pub approved: usize,
    pub denied: usize,
    /// The approved ones whose rule has changed its words, or is gone.
    pub stale: usize,
}

/// The grade of one file's block.
#[derive(Debug, Serialize)]
pub struct Block {
    pub file: PathBuf,
    pub grade: Grade,
    pub why: String,
    /// The command that makes it current.
    pub heal: Option<String>,
}

/// Grades each file that has a block, or should have one. A file that does not read is listed, and
/// is no error.
pub fn check(brain: &Brain<'_>) -> Result<Check> {
    graded(&LessonBook::open(brain)?)
}

/// The note that lessons stay, for an operator who takes o2b out of a host. `None` if no file has a
/// lessons block.
pub fn lessons_stay(context: &Context) -> Option<String> {
    let blocks = check(&Brain::open(context).ok()?).ok()?.blocks;
    let has_block = blocks.iter().any(|block| block.grade != Grade::Absent);
    has_block
        .then(|| "Lessons stay. To take one out: o2b brain lessons deny <rule> --apply".to_owned())
}

fn graded(book: &LessonBook<'_>) -> Result<Check> {
    let assessments = book.assessments()?;
    let mut blocks = Vec::new();
    let mut unreadable = Vec::new();
    for file in book.known_files()? {
        match book.derive(&assessments, &file) {
            Ok(derived) => blocks.extend(derived.map(|derived| Block {
                heal: heal(&assessments, &derived),
                file,
                grade: derived.graded.grade,
                why: [vec![derived.why], derived.leaving].concat().join(" "),
            })),
            Err(error) if error.code == Code::InvalidPolicy => return Err(error),
            Err(error) => unreadable.push(error.to_string()),
        }
    }
    unreadable.dedup();
    let answered = |answer| book.approvals.rows().iter().filter(move |row| row.decision == answer);
    let is_fresh = |id: &str| {
        let rule = book.rules.get(id).filter(|rule| rule.is_live());
        rule.and_then(|rule| book.approvals.facts(rule)).is_some_and(|approval| approval.same_text)
    };
    let counts = Counts {
        approved: answered(Answer::Approved).count(),
        denied: answered(Answer::Denied).count(),
        stale: answered(Answer::Approved).filter(|row| !is_fresh(&row.pref_id)).count(),
    };
    Ok(Check { counts, blocks, unreadable })
}

/// The command that makes a block current. `None` if it is.
fn heal(assessments: &[Assessment<'_>], derived: &Derived) -> Option<String> {
    let force = if derived.graded.edited { " --force" } else { "" };
    match derived.graded.grade {
        Grade::Current => None,
        Grade::Drifted | Grade::StaleLessons => {
            Some(format!("o2b brain lessons refresh-blocks --apply{force}"))
        }
        // An approval replaces the one before it, so it must name the same files.
        Grade::Absent => {
            let first = assessments
                .iter()
                .find(|assessment| Some(&assessment.rule.id) == derived.first_id.as_ref())?;
            let target = |path: &PathBuf| format!(" --target {}", shell_word(&path.slashed()));
            let targets: String = first.targets.iter().map(target).collect();
            Some(format!(
                "o2b brain lessons approve {}{targets} --apply",
                shell_word(&first.rule.id)
            ))
        }
    }
}

/// Puts each rule and each block to `policy`, and returns what was asked. For `policy explain` and
/// `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let book = LessonBook::under(brain, policy)?;
    graded(&book)?;
    Ok(book.policy.take_asked())
}
