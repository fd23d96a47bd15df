//! The `osb://` resources: Markdown pages, each rendered for the project that reads it.
//!
//! `PAGES` lists them. [`read`] matches a URI against that list, opens the Brain, and calls the
//! page's function.

use percent_encoding::percent_decode_str;
use rmcp::model::{Resource, ResourceTemplate};

use crate::brain::Brain;
use crate::env::Context;
use crate::env::time::When;
use crate::error::{Code, Error, Result};
use crate::learning::query;
use crate::search::links;
use crate::status::overview;
use crate::text::line;

/// The type of every resource.
pub const MIME_TYPE: &str = "text/markdown";

struct Page {
    /// It may end in one `{parameter}`.
    uri: &'static str,
    name: &'static str,
    /// Given the decoded parameter, which is empty for a page that has none.
    render: fn(&Brain<'_>, &str) -> Result<String>,
}

static PAGES: [Page; 8] = [
    Page {
        uri: "osb://preferences/active",
        name: "Every rule that holds in this project",
        render: |brain, _| query::active(brain),
    },
    Page {
        uri: "osb://lessons",
        name: "Rules by how well they have worked",
        render: |brain, _| query::lessons(brain),
    },
    Page {
        uri: "osb://digest/latest",
        name: "What the latest dream changed",
        render: |brain, _| query::latest_dream(brain),
    },
    Page {
        uri: "osb://status",
        name: "Counts and problems",
        render: |brain, _| status_page(brain),
    },
    Page { uri: "osb://preference/{id}", name: "One rule's record", render: query::preference },
    Page { uri: "osb://topic/{slug}", name: "One topic's rule and signals", render: query::topic },
    Page {
        uri: "osb://log/{date}",
        name: "One day of the log",
        render: |brain, date| {
            query::log(brain, date.parse::<When>().map_err(Error::invalid)?.day())
        },
    },
    Page {
        uri: "osb://backlinks/{id}",
        name: "The pages and events that link to a note or a record",
        render: |brain, id| {
            Ok(links::backlinks(brain, &links::Backlinks { id: id.to_owned() })?.markdown())
        },
    },
];

/// The pages that take no parameter.
pub fn fixed() -> Vec<Resource> {
    let pages = PAGES.iter().filter(|page| !page.uri.contains('{'));
    pages.map(|page| Resource::new(page.uri, page.name).with_mime_type(MIME_TYPE)).collect()
}

/// The pages whose URI ends in a parameter.
pub fn templates() -> Vec<ResourceTemplate> {
    let pages = PAGES.iter().filter(|page| page.uri.contains('{'));
    pages.map(|page| ResourceTemplate::new(page.uri, page.name).with_mime_type(MIME_TYPE)).collect()
}

/// Renders the page at `uri`, as the caller of `context` may see it.
pub fn read(context: &Context, uri: &str) -> Result<String> {
    for page in &PAGES {
        let argument = match page.uri.split_once('{') {
            Some((prefix, _)) => uri.strip_prefix(prefix).filter(|argument| !argument.is_empty()),
            None => (uri == page.uri).then_some(""),
        };
        if let Some(argument) = argument {
            let argument = percent_decode_str(argument).decode_utf8_lossy();
            return (page.render)(&Brain::open(context)?, &argument);
        }
    }
    Err(Error::new(Code::NotFound, format!("there is no resource {}", line::shorten(uri, 120))))
}

fn status_page(brain: &Brain<'_>) -> Result<String> {
    let overview = overview::status(brain)?;
    let summary = overview.summary().map(|(label, value)| format!("- {label}: {value}\n"));
    let problems = format!(
        "- Problems: {}; the user sees them with `o2b brain status`\n",
        overview.problems.len()
    );
    Ok(format!("# Brain status\n\n{}{problems}", summary.concat()))
}
