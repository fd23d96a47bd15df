//! `policy lint` and `policy test`: checking policy files, by hand or in CI.
//!
//! Both print each problem with an excerpt of its file. [`lint()`] can also give them in the forms
//! that CI systems read: SARIF, and GitHub's annotations.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use strum::{EnumMessage, IntoEnumIterator};

use crate::authoring::{lint, test};
use crate::cli::annotations::{self, Annotation, Format, Kind};
use crate::cli::reply::{self, Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::policy::{Problem, ProblemCode};
use crate::text::line::count;

/// Check policy files: their syntax, schema, expressions and order of rules
///
/// Exits 0 if they are clean, 1 if they have errors, and 2 for a wrong command line.
#[derive(Debug, clap::Args)]
pub struct LintArgs {
    /// Files or folders to lay over the built-in policies; by default the layers in force
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

/// Lints the files, and reports in the chosen format.
pub fn lint(context: &Context, args: &LintArgs) -> Result<Reply> {
    let report = lint::lint(context, &args.paths)?;
    let checked = match report.files.len() {
        0 => "There are no overrides. Checked the built-in policies".to_owned(),
        files => format!("Checked {} over the built-in policies", count(files, "file")),
    };
    let summary = format!(
        "{checked}: {}, {}.",
        count(report.errors, "error"),
        count(report.warnings, "warning")
    );
    let reply = match args.format {
        Format::Human | Format::Json => Reply::new(
            &report,
            format!(
                "{}{summary}",
                reply::diagnostics(&report.problems, io::stdout().is_terminal())
            ),
        ),
        Format::Sarif => Reply::verbatim(annotations::sarif(
            ProblemCode::iter().map(kind),
            report.problems.iter().map(annotation),
        )),
        Format::Github => Reply::verbatim(format!(
            "{}{summary}",
            annotations::github(report.problems.iter().map(annotation))
        )),
    };
    Ok(reply.passed(report.errors == 0 && !(args.deny_warnings && report.warnings > 0)))
}

/// Run the [[tests]] in policy files, and list the rules that none of them reached
///
/// Exits 1 if a test fails or there are none.
#[derive(Debug, clap::Args)]
pub struct TestArgs {
    /// Files or folders to lay over the built-in policies; by default the layers in force
    paths: Vec<PathBuf>,
    /// Fail if a rule of these files decides no test
    #[arg(long)]
    deny_unreached: bool,
}

/// Runs the files' tests, and lists the policy rules that no test reached.
pub fn test(context: &Context, args: &TestArgs) -> Result<Reply> {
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

fn kind(code: ProblemCode) -> Kind {
    Kind {
        id: code.to_string(),
        about: code.get_documentation().unwrap_or_default().to_owned(),
        level: code.severity(),
    }
}

fn annotation(problem: &Problem) -> Annotation {
    Annotation {
        kind: problem.code.to_string(),
        level: problem.code.severity(),
        message: format!("{}\nhelp: {}", problem.message, problem.help),
        path: problem.file.name.clone(),
        start: problem.start(),
        end: problem.end(),
    }
}
