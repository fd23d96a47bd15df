//! `active.md` and `lessons.md`: what has been learned, as two generated pages.
//!
//! Global rules have the sections that the TypeScript o2b gives them. Each project's follow under
//! a heading of its own.

mod active;
mod lessons;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub use lessons::tier;

use super::Brain;
use crate::change::Plan;
use crate::context::files;
use crate::error::Result;
use crate::text::{self, frontmatter, line};
use crate::vault::layout;
use crate::vault::log::Ledger;
use crate::vault::preference::Preference;
use crate::vault::rulebook::Rulebook;

const NOTICE: &str = "Written by `o2b brain dream`, which overwrites any edit.";

#[derive(Debug, Clone, Copy, strum::EnumIter)]
pub enum Digest {
    Active,
    Lessons,
}

impl Digest {
    /// The page's body, for the projects that `includes` admits.
    pub fn render(
        self,
        brain: &Brain<'_>,
        rules: &Rulebook,
        ledger: &Ledger,
        includes: impl Fn(Option<&str>) -> bool,
    ) -> Result<String> {
        let mut by_project: BTreeMap<Option<&str>, Vec<&Preference>> =
            BTreeMap::from([(None, Vec::new())]);
        let is_expired = |rule: &Preference| rule.is_live() && rule.is_expired(brain.now);
        for rule in
            rules.all().filter(|rule| includes(rule.project.as_deref()) && !is_expired(rule))
        {
            by_project.entry(rule.project.as_deref()).or_default().push(rule);
        }
        let title = match self {
            Self::Active => "Active Brain Preferences",
            Self::Lessons => "Lessons",
        };
        let mut page = format!("# {title}\n\n{NOTICE}\n");
        for (project, rules) in by_project {
            let sections = match self {
                Self::Active => active::sections(brain, &rules, ledger, project.is_none())?,
                Self::Lessons => lessons::sections(brain, &rules, ledger, project.is_none())?,
            };
            if let Some(project) = project.filter(|_| !sections.is_empty()) {
                page.push_str(&format!("\n# Only in project {}\n", line::inert(project)));
            }
            page.extend(sections);
        }
        Ok(page)
    }

    fn path_and_kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Active => (layout::ACTIVE, "brain-active"),
            Self::Lessons => (layout::LESSONS, "brain-lessons"),
        }
    }
}

/// Rewrites each digest whose body has changed.
pub fn plan(plan: &mut Plan, brain: &Brain<'_>, rules: &Rulebook, ledger: &Ledger) -> Result<()> {
    for digest in <Digest as strum::IntoEnumIterator>::iter() {
        let (path, kind) = digest.path_and_kind();
        let body = digest.render(brain, rules, ledger, |_| true)?;
        let found = files::read_whole(&brain.vault.path(path))?;
        let written = text::decode(found.as_deref().unwrap_or_default()).unwrap_or_default();
        let is_sound = written.matches("\ngenerated_at:").count() == 1;
        if !is_sound || !frontmatter::split(&written).1.trim().lines().eq(body.trim().lines()) {
            plan.write(
                brain.vault.path(path),
                found,
                format!("---\nkind: {kind}\ngenerated_at: {}\n---\n\n{body}", brain.now),
            );
        }
    }
    Ok(())
}

/// How many live rules `active.md` does not name.
pub fn unlisted(brain: &Brain<'_>, rules: &Rulebook) -> Result<usize> {
    let page = text::decode_lossy(
        &files::read_whole(&brain.vault.path(layout::ACTIVE))?.unwrap_or_default(),
    )
    .into_owned();
    let listed: HashSet<_> = page.lines().filter_map(|row| row.split('`').nth(1)).collect();
    Ok(rules
        .live()
        .filter(|rule| !rule.is_expired(brain.now) && !listed.contains(rule.id.as_str()))
        .count())
}

pub fn is_digest(path: &Path) -> bool {
    path.ends_with(layout::ACTIVE) || path.ends_with(layout::LESSONS)
}

/// `None` if there are no bullets.
fn section(heading: &str, bullets: impl IntoIterator<Item = String>) -> Option<String> {
    let bullets: Vec<_> = bullets.into_iter().collect();
    (!bullets.is_empty())
        .then(|| format!("\n## {heading} ({})\n\n{}\n", bullets.len(), bullets.join("\n")))
}

/// ``- `id` (scope: s, details) — text``
fn bullet(id: &str, scope: Option<&str>, details: &str, text: Option<&str>) -> String {
    let scope = scope.map(|scope| format!("scope: {scope}, ")).unwrap_or_default();
    let text = text.map(|text| format!(" — {text}")).unwrap_or_default();
    line::inert(&format!("- `{id}` ({scope}{details}){text}"))
}
