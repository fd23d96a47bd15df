//! Stubs: first pages for the notes that are linked to and do not exist.
//!
//! [`stub`] lists the unresolved links, or writes a page for one of them. The page has a title, and
//! links back to the notes that name it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Operation, Target};
use super::write::{self, Given, Written};
use crate::brain::cursor::{Paging, Rest, Walk};
use crate::brain::operation::{Replies, Tool};
use crate::brain::page::name_of;
use crate::brain::{Brain, link, scope};
use crate::error::{Code, Error, Result};
use crate::search::links::{Unresolved, bare, unresolved};
use crate::text::{line, words};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// The targets that have no note.
    List(Paging),
    /// Make a note for one.
    Create(Create),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    target: String,
    /// Where to put it, if not where the link says.
    path: Option<String>,
}

/// The missing notes, or the write that made one.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Listed {
        targets: Vec<Unresolved>,
        #[serde(flatten)]
        rest: Rest,
    },
    Created(Written),
}

/// The MCP tool `brain_scaffold_stub`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_scaffold_stub",
        stub,
        "List the links that lead to no note, or make a first page for one.",
    )
    .by("action")
    .replying(Replies::Quotes)
}

/// Lists the missing notes, or creates one. It never replaces a note.
pub fn stub(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    match request {
        Request::List(list) => {
            let walk = Walk::start("stubs", list, 100)?;
            let (targets, rest) = walk.page(unresolved(brain)?.into_iter().collect());
            Ok(Response::Listed { targets, rest })
        }
        Request::Create(request) => create(brain, request).map(Response::Created),
    }
}

fn create(brain: &mut Brain<'_>, request: &Create) -> Result<Written> {
    let wanted = words::fold(scope::without_extension(bare(&request.target)));
    let Unresolved { target: name, sources, .. } =
        unresolved(brain)?.remove(&wanted).ok_or_else(|| {
            Error::new(Code::NotFound, "no unresolved link has that target")
                .help("action \"list\" gives those that do")
        })?;
    let brain = brain.lock()?;
    let target = Target::open(brain, request.path.as_ref().unwrap_or(&format!("{name}.md")))?;
    if target.exists() {
        return Err(write::exists_error(&target));
    }
    if !words::same(name_of(&target.path), name_of(&name)) {
        return Err(Error::invalid("the links would not lead to a note of another name"));
    }
    let sources =
        sources.iter().map(|source| format!("- {}\n", link::to(scope::without_extension(source))));
    let text = format!(
        "# {}\n\nLinked from:\n\n{}",
        line::inert(name_of(&name)),
        sources.collect::<String>()
    );
    Given::default().commit(target, Operation::Create, &text)
}
