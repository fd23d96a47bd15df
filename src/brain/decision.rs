//! A decision that was made in the user's work, kept as `Brain/decisions/decision-<slug>.md`.
//!
//! A [`Decision`] is read from the properties of that [`Page`], and so is redacted and filtered
//! like any note. It has nothing to do with a policy's decisions.

use std::path::PathBuf;

use serde::Serialize;

use super::page::Page;
use super::topic::Topic;
use super::{Brain, layout, link};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text::{frontmatter, line, words};

const PREFIX: &str = "decision-";

/// One recorded decision: what was chosen and why, and later how it turned out.
#[derive(Debug, Serialize)]
pub struct Decision {
    pub slug: String,
    pub id: String,
    pub path: String,
    pub title: String,
    pub chosen: String,
    pub assumption: Option<String>,
    pub review_date: Option<String>,
    pub premortem: Option<String>,
    pub outcome: Option<String>,
    pub rating: Option<u8>,
    pub rationale: Option<String>,
    pub created_at: Option<String>,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub notes: String,
}

impl Decision {
    /// The decisions that the caller may see, in the order of their file names.
    pub fn all(brain: &Brain<'_>) -> Result<Vec<Self>> {
        let mut decisions = Vec::new();
        for name in files::list(&brain.vault.path(layout::DECISIONS))?.files {
            let slug = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(".md"));
            if let Some(slug) =
                slug.filter(|_| !files::is_copy(&brain.vault.path(layout::DECISIONS).join(&name)))
            {
                let pages = brain
                    .visible(brain.records.pages(&format!("{}/{name}", layout::DECISIONS), None));
                decisions.extend(pages.map(|page| Self::new(slug, page)));
            }
        }
        Ok(decisions)
    }

    /// A decision by its slug, its id or its title. A slug or id wins over a title, and a project's
    /// decision over a global one.
    pub fn find(brain: &Brain<'_>, name: &str) -> Result<Self> {
        let title = Topic::new(name);
        let all = Self::all(brain)?;
        let name = if name.contains("[[") || name.ends_with(".md") {
            link::target(name)
        } else {
            name.trim()
        };
        let help = words::closest(name, all.iter().map(|decision| decision.slug.as_str()))
            .map_or("action \"list\" gives them".to_owned(), |slug| {
                format!("did you mean `{slug}`?")
            });
        let is_exact = |decision: &Self| decision.slug == name || decision.id == name;
        let named = all
            .into_iter()
            .filter(|decision| is_exact(decision) || Topic::new(&decision.title) == title);
        let best = named.max_by_key(|decision| (is_exact(decision), decision.project.is_some()));
        best.ok_or_else(|| {
            let message = format!("there is no decision `{}`", line::brief(name, 80));
            Error::new(Code::NotFound, message).help(help)
        })
    }

    fn new(slug: &str, page: Page) -> Self {
        let value = |key| page.values(key).find(|value| !value.is_empty());
        Self {
            slug: slug.to_owned(),
            id: id_of(slug),
            title: page.title(),
            chosen: value("chosen").unwrap_or_default(),
            assumption: value("assumption"),
            review_date: value("review_date"),
            premortem: value("premortem"),
            outcome: value("outcome"),
            rating: value("rating").and_then(|rating| rating.parse().ok()),
            rationale: value("rationale"),
            created_at: value("created_at"),
            agent: value("agent"),
            notes: line::visible(frontmatter::split(&page.text).1.trim()),
            project: page.audience.into(),
            path: page.path,
        }
    }
}

/// The id of a decision, which is also its file's stem: `decision-<slug>`.
pub fn id_of(slug: &str) -> String {
    format!("{PREFIX}{slug}")
}

/// Where the decision's file is, or would be.
pub fn path_of(brain: &Brain<'_>, slug: &str) -> PathBuf {
    brain.vault.path(layout::DECISIONS).join(format!("{}.md", id_of(slug)))
}
