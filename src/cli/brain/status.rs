//! `o2b brain status` and `brief`: where things stand, and what has happened.
//!
//! [`run`] words the `Overview` that `status` gathers. A bare `o2b` starts with the same [`table`].
//! [`brief`] turns its subcommand into a request of `status::brief`, which also words the text.

use crate::brain::Brain;
use crate::cli::doctor;
use crate::cli::reply::{BOLD, Reply, Table};
use crate::env::Actor;
use crate::env::time::When;
use crate::error::Result;
use crate::learning::similar::Pair;
use crate::lessons::check::Counts;
use crate::status::Action;
use crate::status::brief::{self, DigestFormat, Request, morning, operator};
use crate::status::overview::{self, Overview};
use crate::text::line;

/// How many pairs of similar rules fit a screen. `--json` has all of them.
const MAX_PAIRS: usize = 5;

/// Prints the counts, then the problems, the similar rules and the hints.
pub fn run(brain: &Brain<'_>) -> Result<Reply> {
    let overview = overview::status(brain)?;
    let mut text = table(&overview).render();
    if !overview.problems.is_empty() {
        text.push_str(&format!(
            "\n{BOLD}{}{BOLD:#}\n",
            line::count(overview.problems.len(), "problem")
        ));
    }
    text.extend(overview.problems.iter().map(doctor::entry));
    text.push_str(&pairs(&overview.pairs, brain.context.actor));
    for Action { title, command } in &overview.hints {
        text.push_str(&format!("\n{title}.\n  {BOLD}{command}{BOLD:#}\n"));
    }
    Ok(Reply::new(&overview, text))
}

/// Lists the pairs. Only the operator is told the commands that settle them.
fn pairs(pairs: &[Pair], reader: Actor) -> String {
    if pairs.is_empty() {
        return String::new();
    }
    let heading = line::count(pairs.len(), "pair");
    let mut text =
        format!("\n{BOLD}{heading} of similar rules{BOLD:#}; both stand, the later first\n");
    for pair in pairs.iter().take(MAX_PAIRS) {
        let [later, earlier] = [&pair.later, &pair.earlier]
            .map(|rule| format!("{}: {}", rule.preference_id, line::brief(&rule.principle, 80)));
        text.push_str(&format!("- {later}\n  {earlier}\n"));
    }
    if pairs.len() > MAX_PAIRS {
        text.push_str(&format!("And {} more, which --json lists.\n", pairs.len() - MAX_PAIRS));
    }
    if reader == Actor::Operator {
        text.push_str(
            "If two say the same: o2b brain merge <keep> <drop>. If one is wrong: o2b brain reject <id>.\n\
             If both hold, leave them, or pin both to take them off this list.\n",
        );
    }
    text
}

/// The vault, the project and the counts, one to a row.
pub fn table(overview: &Overview) -> Table {
    let places = [("Vault", overview.vault.clone()), ("Project", overview.project.clone())];
    let places = places.into_iter().filter_map(|(label, value)| Some((label, value?)));
    let lessons = overview.lessons.map(|Counts { approved, denied, stale }| {
        ("Lessons", format!("{approved} approved, of which {stale} stale; {denied} denied"))
    });
    places
        .chain(overview.summary())
        .chain(lessons)
        .map(|(label, value)| [label.to_owned(), value])
        .collect()
}

/// Print a brief: for the morning, for a period, or on the Brain's health
#[derive(Debug, clap::Args)]
pub struct BriefArgs {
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
        /// Also such triggers as unresolved links
        #[arg(long)]
        housekeeping: bool,
    },
    /// One day
    Daily {
        /// [default: today]
        #[arg(long)]
        date: Option<When>,
    },
    /// Seven days
    Weekly {
        /// The last of them [default: today]
        #[arg(long, value_name = "DATE")]
        week_end: Option<When>,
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
        since: Option<When>,
        /// [default: now]
        #[arg(long, value_name = "TIME")]
        until: Option<When>,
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
pub fn brief(brain: &mut Brain<'_>, args: BriefArgs) -> Result<Reply> {
    let request = match args.view {
        None => Request::Morning(morning::Request::default()),
        Some(View::Morning {
            top_k,
            lookback_days,
            max_chars_per_memory,
            max_total_chars,
            housekeeping,
        }) => Request::Morning(morning::Request {
            top_k,
            lookback_days,
            max_chars_per_memory,
            max_total_chars,
            housekeeping,
        }),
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
