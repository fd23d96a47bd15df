use crate::cli::paging::{self, Paging};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::search::expand::{self, ChunkId, Request};

/// Print a note as agents see it
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The note's path or name
    #[arg(required_unless_present = "chunk", conflicts_with = "chunk")]
    path: Option<String>,
    /// The chunk_id of a result, in its place
    #[arg(long, value_name = "ID")]
    chunk: Option<u64>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Paging { limit: raw_limit, cursor } = args.paging;
    let note = expand::expand(
        context,
        &Request { chunk_id: args.chunk.map(ChunkId), path: args.path, raw_limit, cursor },
    )?;
    let text = String::from_iter(note.raw_content.iter().map(|chunk| chunk.content.as_str()));
    Ok(Reply::new(&note, paging::with_footer(text, &note.rest)))
}
