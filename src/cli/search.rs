//! `o2b search`: finding notes, and looking after the index.
//!
//! Words without a verb are a query. [`run`] picks the verb, and each verb's function calls the
//! operation in `search` and words its response.

use std::fmt::Write;

use serde_json::Value;

use super::consent::{self, Flags};
use super::reply::{self, BOLD, DIM, Paging, Reply, Table};
use crate::brain::Brain;
use crate::brain::index::{Changes, Start};
use crate::change::consent::{Ending, Request as ConsentRequest};
use crate::env::Context;
use crate::env::time::When;
use crate::error::Result;
use crate::meaning::install;
use crate::search::expand::{self, ChunkId, Request};
use crate::search::vectors::{self, Coverage};
use crate::search::{self, find};
use crate::text::line::{self, count};

/// The width that results are wrapped to.
const WIDTH: usize = 100;

/// Find notes, rules, log entries and past sessions
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    query: QueryArgs,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// The same as without a verb, for words that start with one
    Query(QueryArgs),
    Expand(ExpandArgs),
    /// Bring the index up to date now, as every search does, and wait for the vectors
    Index {
        /// What a search leaves running
        #[arg(long, hide = true)]
        background: bool,
    },
    /// Build the index anew
    Reindex,
    /// Show where the index is and what it holds
    Status,
    /// Look after the embedding model, which finds rules and notes by meaning
    #[command(subcommand)]
    Model(ModelCommand),
}

#[derive(Debug, clap::Subcommand)]
enum ModelCommand {
    /// Fetch a model into the model hub's cache
    ///
    /// It shows what it would fetch, and on a terminal asks. The model then runs on this machine,
    /// and is used whenever it is there. HF_HOME moves the cache, and HF_ENDPOINT names a mirror.
    Install {
        #[command(flatten)]
        request: install::Request,
        #[command(flatten)]
        consent: Flags,
    },
}

/// Runs the verb, or a query if there is none.
pub fn run(context: &Context, args: Args, json: bool) -> Result<Reply> {
    let brain = || Brain::open(context);
    match args.command.unwrap_or(Command::Query(args.query)) {
        Command::Query(args) => query(&brain()?, args),
        Command::Expand(args) => expand(&brain()?, args),
        Command::Index { background: true } => {
            vectors::build_in_background(context).map(|()| Reply::silent())
        }
        Command::Index { background: false } => index(&brain()?, Start::FromWhatIsThere),
        Command::Reindex => index(&brain()?, Start::FromNothing),
        Command::Status => status(&Brain::open_unchecked(context)?),
        Command::Model(ModelCommand::Install { request, consent }) => {
            install_model(context, &request, &consent.request(json))
        }
    }
}

/// Installs a model, and leaves the vault's vectors being built.
pub fn install_model(
    context: &Context,
    request: &install::Request,
    consent: &ConsentRequest<'_>,
) -> Result<Reply> {
    let outcome = install::install(context, request, consent)?;
    let reply = consent::reply(context, &outcome);
    let (Ending::Written { .. }, Ok(vault)) = (&outcome.ending, context.vault()) else {
        return Ok(reply);
    };
    vectors::start(context, &vault);
    Ok(reply.followed_by("Notes are now read for their meaning, in the background. `o2b search index` waits for that."))
}

#[derive(Debug, clap::Args)]
struct QueryArgs {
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
    since: Option<When>,
    /// Only notes dated up to this day or time
    #[arg(long, value_name = "TIME")]
    until: Option<When>,
    /// Only notes with this property. Repeat a key for any of several values
    #[arg(long, value_name = "KEY=VALUE", value_parser = property)]
    property: Vec<(String, String)>,
    /// Show the parts of each score
    #[arg(long)]
    explain: bool,
    /// Go by the words alone, and not by meaning or dates
    #[arg(long)]
    keyword_only: bool,
    /// The TypeScript o2b's flag for what every search here does
    #[arg(long, hide = true)]
    auto_refresh: bool,
}

/// Parses one `--property KEY=VALUE`.
fn property(given: &str) -> Result<(String, String), &'static str> {
    let (key, value) = given.split_once('=').ok_or("write it as KEY=VALUE, such as tags=rust")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn query(brain: &Brain<'_>, args: QueryArgs) -> Result<Reply> {
    let values_of = |key: &String| -> Value {
        let given = args.property.iter().filter(|(other, _)| other == key);
        given.map(|(_, value)| value.as_str()).collect()
    };
    let properties = args.property.iter().map(|(key, _)| (key.clone(), values_of(key))).collect();
    let QueryArgs { limit, since, until, explain, keyword_only, .. } = args;
    let request = find::Request {
        query: args.text.join(" "),
        path_prefix: args.path,
        limit,
        since,
        until,
        properties,
        explain,
        keyword_only,
    };
    let found = find::search(brain, &request)?;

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
    Ok(Reply::new(&found, text).with_warnings(&found.warnings))
}

/// Print a note as agents see it
#[derive(Debug, clap::Args)]
struct ExpandArgs {
    /// The note's path or name
    #[arg(required_unless_present = "chunk", conflicts_with = "chunk")]
    path: Option<String>,
    /// The chunk_id of a result, in its place
    #[arg(long, value_name = "ID")]
    chunk: Option<u64>,
    #[command(flatten)]
    paging: Paging,
}

fn expand(brain: &Brain<'_>, args: ExpandArgs) -> Result<Reply> {
    let Paging { limit: raw_limit, cursor } = args.paging;
    let note = expand::expand(
        brain,
        &Request { chunk_id: args.chunk.map(ChunkId), path: args.path, raw_limit, cursor },
    )?;
    let text: String = note.raw_content.iter().map(|chunk| chunk.content.as_str()).collect();
    Ok(Reply::new(&note, reply::with_footer(text, &note.rest)))
}

/// Brings the index up to date, or builds it anew, as `start` says.
fn index(brain: &Brain<'_>, start: Start) -> Result<Reply> {
    let run = search::index(brain, start)?;
    let Changes { added, updated, unchanged, deleted, .. } = run.stats.changes;
    let mut text = format!(
        "{} can be found: {added} added, {updated} updated, {unchanged} unchanged, {deleted} deleted.",
        count(run.stats.documents as usize, "page")
    );
    if run.stats.withheld > 0 {
        text.push_str(&format!(
            " {} withheld, as private or unreadable.",
            count(run.stats.withheld as usize, "file")
        ));
    }
    text.extend(run.vectors.iter().map(|vectors| format!("\nVectors: {}.", coverage(vectors))));
    Ok(Reply::new(&run, text).with_warnings(&run.errors))
}

fn coverage(Coverage { done, total, bytes }: &Coverage) -> String {
    format!("{done} of {} in {} KiB", count(*total, "text"), bytes / 1024)
}

fn status(brain: &Brain<'_>) -> Result<Reply> {
    let status = search::status(brain)?;
    let state = match status.last_indexed_at {
        Some(at) => format!(
            "{} pages in {} KiB, last brought up to date at {at}",
            status.documents,
            status.bytes / 1024
        ),
        None if status.exists => {
            "unfinished, damaged or of another release; the next search mends that".to_owned()
        }
        None => "not built yet; the next search builds it".to_owned(),
    };
    let mut table = Table::from_iter([
        ["Index", &brain.context.display(&status.index_path)],
        ["State", &state],
        ["Model", &status.embedding_model.to_string()],
    ]);
    status.vectors.iter().for_each(|vectors| table.row(["Vectors", &coverage(vectors)]));
    Ok(Reply::new(&status, table.render()).with_warnings(&status.errors))
}
