use std::path::PathBuf;

use crate::brain::teach::{self, Request};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::{Code, Error, Result};

/// State a rule; it is in force from the next session
///
/// The rule is confirmed and pinned, so no agent can replace it without you.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The rule, as one instruction
    #[arg(required_unless_present = "project")]
    rule: Option<String>,
    /// Hold in one project only: the one you are in, or the one at DIR
    #[arg(long, value_name = "DIR")]
    #[expect(clippy::option_option, reason = "clap's way to say that the value is optional")]
    project: Option<Option<String>>,
    /// Its topic; it replaces the rule that holds on that topic here. By default, its first words
    #[arg(long)]
    topic: Option<String>,
    /// The id of a rule to replace
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    /// The kind of work that it concerns, such as testing
    #[arg(long)]
    scope: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let (rule, project) = match (args.rule, args.project) {
        (Some(rule), project) => {
            (rule, project.map(|folder| PathBuf::from(folder.unwrap_or_default())))
        }
        // In `teach --project "Use pnpm"` the parser takes the rule for the folder.
        (None, Some(Some(rule))) if !context.resolve(rule.as_ref()).is_dir() => {
            (rule, Some(PathBuf::new()))
        }
        (None, _) => {
            return Err(Error::new(Code::Usage, "the rule is missing")
                .help("run `o2b brain teach \"<rule>\" --project`"));
        }
    };
    let response = teach::teach(
        context,
        &Request { rule, topic: args.topic, replaces: args.replaces, scope: args.scope, project },
    )?;
    let mut lines = vec![response.next.clone()];
    lines.extend(
        response
            .merged
            .iter()
            .map(|id| format!("{id} said the same in one project, and is now part of it.")),
    );
    lines.extend(
        response.exceptions.iter().map(|id| format!("{id} remains an exception in its project.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}
