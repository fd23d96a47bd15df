//! The skills that an agent can read.
//!
//! Some are built into the program. The user's own are folders under [`root`], and replace a
//! bundled skill of the same name. [`listing`] names them all, and [`get`] reads one. Every file
//! goes through [`read_visible`], which withholds what is private.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::operation::{NoArguments, Replies, Tool};
use crate::brain::{Audience, Brain, Damage, layout, properties};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text::{self, line, words};

const FILE: &str = "SKILL.md";

macro_rules! bundled {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../install/skills/", $name, "/SKILL.md")))),*] };
}
const BUNDLED: [(&str, &str); 4] =
    bundled!("brain-memory", "brain-notes", "decision-model-setup", "skill-rewrite");

/// One skill, with its secrets redacted.
#[derive(Debug, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Absent for a bundled skill.
    pub path: Option<String>,
    #[serde(skip)]
    text: String,
}

impl Skill {
    fn new(name: &str, path: Option<String>, text: &str) -> Self {
        let text = text::redact(text);
        let description = properties::values_of(&properties::read(&text), "description")
            .next()
            .unwrap_or_default();
        Self { name: name.to_owned(), description: line::brief(&description, 1024), path, text }
    }
}

/// The skills, and the main files that do not read.
#[derive(Debug, Serialize)]
pub struct Listing {
    pub count: usize,
    pub skills: Vec<Skill>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Damage>,
}

/// The MCP tool `list_skills`.
pub fn list_tool() -> Tool {
    Tool::reading(
        "list_skills",
        |brain, NoArguments {}| Ok(listing(brain)),
        "List the skills: the user's own, and those that come with o2b.",
    )
    .replying(Replies::Guidance)
}

/// Lists the skills in the order of their names. Private ones are left out.
pub fn listing(brain: &Brain<'_>) -> Listing {
    let (skills, unreadable): (Vec<_>, _) = all(brain).into_values().partition_result();
    Listing { count: skills.len(), skills, unreadable }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub name: String,
    /// Another file in the skill's folder.
    pub file_path: Option<String>,
}

/// A skill, with the text of the file that was asked for.
#[derive(Debug, Serialize)]
pub struct Content {
    #[serde(flatten)]
    pub skill: Skill,
    pub content: String,
}

/// The MCP tool `get_skill`.
pub fn get_tool() -> Tool {
    Tool::reading("get_skill", get, "Read a skill, or a file in its folder.")
        .replying(Replies::Guidance)
}

/// Reads a skill's `SKILL.md`, or another file in its folder. The text is redacted.
pub fn get(brain: &Brain<'_>, request: &Request) -> Result<Content> {
    let mut skills = all(brain);
    let Some(skill) = skills.remove(&request.name).transpose()? else {
        let name = line::brief(&request.name, 80);
        return Err(Error::new(Code::NotFound, format!("there is no skill `{name}`"))
            .help(words::suggest(&name, skills.keys().map(String::as_str))));
    };
    let content = match request.file_path.as_deref().filter(|file| *file != FILE) {
        None => skill.text.clone(),
        Some(file) => {
            let text = skill
                .path
                .as_ref()
                .and_then(|_| read_visible(brain, &root(brain, None).join(&skill.name), file));
            text::redact(&text.transpose()?.ok_or_else(|| {
                Error::new(Code::NotFound, "the skill's folder has no such text file")
            })?)
        }
    };
    Ok(Content { skill, content })
}

/// The folder of the user's skills: `named`, else the `skills_dir` setting, else the default. A
/// relative `skills_dir` is in the vault.
pub fn root(brain: &Brain<'_>, named: Option<&Path>) -> PathBuf {
    let context = brain.context;
    match (named, context.mirrored("skills_dir")) {
        (Some(named), _) => context.resolve(named),
        (None, Some(folder)) if folder.starts_with('~') => context.resolve(Path::new(folder)),
        (None, folder) => brain.vault.path(folder.unwrap_or(layout::SKILLS)),
    }
}

/// Every skill by its name, or the damage of its main file.
fn all(brain: &Brain<'_>) -> BTreeMap<String, Result<Skill, Damage>> {
    let root = root(brain, None);
    let own = files::children(&root).filter_map(|folder| {
        let name = folder.file_name()?.to_str()?.to_owned();
        let file = main_file(&folder);
        let path = brain.vault.relative(&folder.join(&file));
        let skill =
            read_visible(brain, &folder, &file)?.map(|text| Skill::new(&name, Some(path), &text));
        Some((name, skill))
    });
    let bundled = BUNDLED.map(|(name, text)| (name.to_owned(), Ok(Skill::new(name, None, text))));
    bundled.into_iter().chain(own).collect()
}

/// The name of the main file in a skill's folder. A Mac or Windows finds it in any letter case.
pub(super) fn main_file(folder: &Path) -> String {
    let names = files::list(folder).unwrap_or_default().files;
    names.into_iter().find(|name| name.eq_ignore_ascii_case(FILE)).unwrap_or(FILE.to_owned())
}

/// The text of a file in a skill's folder, or its damage. `None` if the file is missing or private,
/// or lies outside the folder.
fn read_visible(brain: &Brain<'_>, folder: &Path, file: &str) -> Option<Result<String, Damage>> {
    let path = files::real(&folder.join(file));
    // Backups are in a dot-folder, and benchmarks are for no agent to read, wherever a link leads.
    let is_plain = |part: Component<'_>| !part.as_os_str().as_encoded_bytes().starts_with(b".");
    let is_own = file.eq_ignore_ascii_case(FILE)
        || path
            .strip_prefix(files::real(folder))
            .is_ok_and(|inside| inside.components().all(is_plain));
    let is_closed = [layout::SKILL_BENCHMARKS, layout::STATE]
        .iter()
        .any(|closed| path.starts_with(brain.vault.path(closed)));
    let bytes = (is_own && !is_closed).then(|| files::read(&path, super::MAX_BYTES).ok()?)??;
    let damage = |flaw| Damage::from_flaw(brain.vault.relative(&folder.join(file)), &flaw);
    let audience = Audience::from_frontmatter(&text::decode_lossy(&bytes));
    (!audience.is_private() && brain.sight().admits(&audience))
        .then(|| files::decode(&bytes, super::MAX_BYTES).map_err(damage))
}
