//! `o2b brain brief`: one subcommand for each kind of brief.
//!
//! [`run`] turns the subcommand into a request of `status::brief`, which also words the text.

use crate::brain::Brain;
use crate::cli::reply::Reply;
use crate::env::time::{Deadline, Timestamp};
use crate::error::Result;
use crate::status::brief::{self, DigestFormat, Request, morning, operator};

/// Print a brief: for the morning, for a period, or on the Brain's health
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Without one, morning
    #[command(subcommand)]
    view: Option<View>,
}

#[derive(Debug, clap::Subcommand)]
enum View {
    /// Open triggers, the rules that hold here, open questions and recent notes
    Morning {
        /// The length of each list [default: 10]
        #[arg(long, value_name = "N")]
        top_k: Option<usize>,
        /// How far back notes go [default: 7]
        #[arg(long, value_name = "DAYS")]
        lookback_days: Option<u32>,
        /// Cut each entry to this length
        #[arg(long, value_name = "N")]
        max_chars_per_memory: Option<usize>,
        /// Leave out the entries past this length in all
        #[arg(long, value_name = "N")]
        max_total_chars: Option<usize>,
    },
    /// One day, in UTC
    Daily {
        /// [default: today]
        #[arg(long)]
        date: Option<Timestamp>,
    },
    /// Seven days
    Weekly {
        /// The last of them [default: today]
        #[arg(long, value_name = "DATE")]
        week_end: Option<Timestamp>,
    },
    /// One calendar month
    Monthly {
        /// Such as 2026-06 [default: this one]
        #[arg(long)]
        month: Option<String>,
    },
    /// Any period
    Digest {
        /// [default: a day before its end]
        #[arg(long, value_name = "TIME")]
        since: Option<Timestamp>,
        /// [default: now]
        #[arg(long, value_name = "TIME")]
        until: Option<Deadline>,
    },
    /// Whether the Brain is sound, and what to do first
    Operator {
        /// Leave out what a dream would change
        #[arg(long)]
        no_dream: bool,
        /// How many things to do [default: 5]
        #[arg(long, value_name = "N")]
        top_actions: Option<usize>,
    },
}

/// Prints the chosen brief, or else the morning's.
pub fn run(brain: &mut Brain<'_>, args: Args) -> Result<Reply> {
    let request = match args.view {
        None => Request::Morning(morning::Request::default()),
        Some(View::Morning { top_k, lookback_days, max_chars_per_memory, max_total_chars }) => {
            Request::Morning(morning::Request {
                top_k,
                lookback_days,
                max_chars_per_memory,
                max_total_chars,
            })
        }
        Some(View::Daily { date }) => Request::Daily(brief::Daily { date }),
        Some(View::Weekly { week_end }) => Request::Weekly(brief::Weekly { week_end }),
        Some(View::Monthly { month }) => Request::Monthly(brief::Monthly { month }),
        Some(View::Digest { since, until }) => {
            Request::Digest(brief::Digest { since, until, format: DigestFormat::Markdown })
        }
        Some(View::Operator { no_dream, top_actions }) => {
            Request::Operator(operator::Request { include_dream: Some(!no_dream), top_actions })
        }
    };
    let brief = brief::brief(brain, &request)?;
    Ok(Reply::new(&brief, brief.text()))
}
