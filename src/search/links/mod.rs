//! The links between notes: those that lead to one, those that could, and those that lead nowhere.

pub mod backlinks;
pub mod mentions;
pub mod unresolved;

use std::collections::{HashMap, HashSet};

use crate::brain::Brain;
use crate::error::Result;
use crate::index::{Document, Index};
use crate::text::words;
use crate::vault::page::{Kind, name_of};
use crate::vault::scope::without_extension;

/// Which page a link means, among those that the asker may see.
#[derive(Debug)]
pub struct Names {
    documents: HashMap<i64, Document>,
    by_name: HashMap<String, Vec<i64>>,
    by_alias: HashMap<String, Vec<i64>>,
    /// The names of the files that exist and are not shown.
    hidden: HashSet<String>,
}

impl Names {
    pub fn read(brain: &Brain<'_>, index: &Index) -> Result<Self> {
        let (shown, hidden): (Vec<_>, Vec<_>) = index
            .documents()?
            .into_iter()
            .partition(|document| brain.sees(document.project.as_deref()));
        let hidden = hidden.into_iter().map(|document| document.path).chain(index.withheld()?);
        let (mut by_name, mut by_alias) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for document in &shown {
            by_name.entry(key(&document.path)).or_default().push(document.id);
        }
        let documents: HashMap<_, _> =
            shown.into_iter().map(|document| (document.id, document)).collect();
        for (id, aliases) in index.aliases()? {
            // A signal goes by its topic in a search, and is not what a link to that topic means.
            if documents.get(&id).is_some_and(|document| document.kind != Kind::Signal) {
                aliases
                    .iter()
                    .for_each(|alias| by_alias.entry(words::fold(alias)).or_default().push(id));
            }
        }
        Ok(Self { documents, by_name, by_alias, hidden: hidden.map(|path| key(&path)).collect() })
    }

    pub fn document(&self, id: i64) -> Option<&Document> {
        self.documents.get(&id)
    }

    /// The page that `target` means in the note at `from`: by its name and the folders that the link
    /// gives, or else by an alias. Of several, the nearest.
    pub fn resolve(&self, target: &str, from: &str) -> Option<&Document> {
        let written = bare(target);
        let target = words::fold(written);
        let tail = target
            .rsplit("../")
            .next()
            .unwrap_or(&target)
            .trim_start_matches("./")
            .trim_start_matches('/');
        let pages = |ids: Option<&Vec<i64>>| {
            Vec::from_iter(ids.into_iter().flatten().filter_map(|id| self.document(*id)))
        };
        let mut named = pages(self.by_name.get(&key(tail)));
        if tail.contains('/') {
            let tail = format!("/{}", without_extension(tail));
            named.retain(|document| {
                without_extension(&words::fold(&format!("/{}", document.path))).ends_with(&tail)
            });
        }
        let candidates = if named.is_empty() { pages(self.by_alias.get(&target)) } else { named };
        let spelt_out = joined(if written.starts_with('.') { from } else { "" }, written);
        let is_path = written.contains('/') || from.is_empty();
        candidates.into_iter().min_by_key(|document| {
            let is_other =
                !is_path || without_extension(&document.path) != without_extension(&spelt_out);
            let shared =
                document.path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
            (is_other, std::cmp::Reverse(shared), document.path.len(), &document.path)
        })
    }
}

/// A link or a name without its brackets, label and anchor.
pub fn bare(link: &str) -> &str {
    match link.trim().strip_prefix("[[") {
        Some(inside) => inside.split(['|', '#', ']']).next().unwrap_or(inside).trim(),
        None => link.trim(),
    }
}

/// The path that `relative` leads to from the note at `from`.
fn joined(from: &str, relative: &str) -> String {
    let mut parts = Vec::from_iter(from.split('/'));
    parts.pop();
    for part in relative.split('/') {
        match part {
            ".." => drop(parts.pop()),
            "." | "" => {}
            name => parts.push(name),
        }
    }
    parts.join("/")
}

fn key(path: &str) -> String {
    words::fold(name_of(path))
}
