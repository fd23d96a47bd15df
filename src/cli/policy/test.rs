use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::authoring::test;
use crate::cli::reply::{self, Reply};
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Run the [[tests]] in policy files, and list the rules that none of them reached
///
/// Exits 1 if a test fails or there are none.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files or folders to lay over the built-in policies; by default the layers in force
    paths: Vec<PathBuf>,
    /// Fail if a rule of these files decides no test
    #[arg(long)]
    deny_unreached: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let report = test::test(context, &args.paths)?;
    let mut text = reply::diagnostics(&report.failures, io::stdout().is_terminal());
    if !report.unreached.is_empty() {
        let mut table = Table::with_header(&["UNREACHED RULE", "AT"]);
        report.unreached.iter().for_each(|rule| {
            table.row([format!("{}/{}", rule.decision, rule.rule), rule.origin.clone()])
        });
        text.push_str(&format!("{}\n", table.render()));
    }
    let has_tests = report.passed + report.failed > 0;
    text.push_str(&if has_tests {
        let reached = report.rules - report.unreached.len();
        format!("{} passed, {} failed; they reached {reached} of {}.", count(report.passed, "test"), report.failed, count(report.rules, "rule"))
    } else {
        "These files have no tests. Add [[tests]] with a name, a decision, facts and what to expect.".to_owned()
    });
    let is_covered = report.unreached.is_empty() || !args.deny_unreached;
    Ok(Reply::new(&report, text).passed(has_tests && report.failed == 0 && is_covered))
}
