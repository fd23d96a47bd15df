use std::fmt::Write;

use serde_json::{Map, Value};

use crate::cli::reply::{BOLD, DIM, Reply};
use crate::context::Context;
use crate::error::Result;
use crate::search::find::{self, Request};
use crate::text::line;
use crate::time::{Deadline, Timestamp};

const WIDTH: usize = 100;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Words or a question. Put an exact phrase in double quotes
    #[arg(required = true)]
    text: Vec<String>,
    /// How many results, up to 50 [default: 10]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only paths that start with this
    #[arg(long, value_name = "PREFIX")]
    path: Option<String>,
    /// Only notes dated from this day or time
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Only notes dated up to this day or time
    #[arg(long, value_name = "TIME")]
    until: Option<Deadline>,
    /// Only notes with this property. Repeat a key for any of several values
    #[arg(long, value_name = "KEY=VALUE", value_parser = property)]
    property: Vec<(String, String)>,
    /// Show the parts of each score
    #[arg(long)]
    explain: bool,
    /// The TypeScript o2b's flags for what every search here does
    #[arg(long, alias = "auto-refresh", hide = true, overrides_with = "keyword_only")]
    keyword_only: bool,
}

fn property(given: &str) -> Result<(String, String), &'static str> {
    let (key, value) = given.split_once('=').ok_or("write it as KEY=VALUE, such as tags=rust")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let values_of = |key: &String| {
        Value::from_iter(
            args.property.iter().filter(|(other, _)| other == key).map(|(_, value)| value.as_str()),
        )
    };
    let properties =
        Map::from_iter(args.property.iter().map(|(key, _)| (key.clone(), values_of(key))));
    let Args { limit, since, until, explain, .. } = args;
    let request = Request {
        query: args.text.join(" "),
        path_prefix: args.path,
        limit,
        since,
        until,
        properties,
        explain,
    };
    let found = find::search(context, &request)?;

    let mut text = String::new();
    for hit in &found.results {
        let place = format!("{}:{}", line::single(&hit.path), hit.start_line);
        let _ = writeln!(
            text,
            "{BOLD}{}{BOLD:#}  {DIM}{place}{DIM:#}",
            line::shorten(&hit.title, WIDTH / 2)
        );
        let _ =
            writeln!(text, "{}", textwrap::indent(&textwrap::fill(&hit.content, WIDTH - 2), "  "));
        if explain || !hit.reasons.is_empty() {
            let _ = writeln!(text, "  {DIM}score {}: {}{DIM:#}", hit.score, hit.reasons.join(", "));
        }
        text.push('\n');
    }
    text.push_str(&match found.results.len() {
        0 => "Nothing matches.".to_owned(),
        shown => format!(
            "{shown} of {}; `o2b search expand <path>` prints one.",
            line::count(found.total, "matching page")
        ),
    });
    let modes = found.decision_model.iter().flat_map(|consulted| &consulted.modes);
    text.extend(modes.map(|mode| format!("\n{DIM}Decision model, {mode}{DIM:#}")));
    Ok(Reply::new(&found, text).warning_of(&found.warnings))
}
