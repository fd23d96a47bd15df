//! The flags and the last line of a command that prints one page of a list.

use super::reply::DIM;
use crate::cursor::Rest;

#[derive(Debug, clap::Args)]
pub struct Paging {
    /// How many to print, up to 500
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from where an earlier page ended
    #[arg(long)]
    pub cursor: Option<String>,
}

pub fn with_footer(text: String, rest: &Rest) -> String {
    match &rest.next_cursor {
        Some(cursor) => format!(
            "{text}\n{DIM}There are {} in all. For more, add --cursor {cursor}{DIM:#}",
            rest.total
        ),
        None => text,
    }
}
