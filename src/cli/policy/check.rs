//! `policy lint` and `policy test`: checking policy files, by hand or in CI.
//!
//! Both print each problem with an excerpt of its file. [`lint()`] can also give them in the forms
//! that CI systems read: SARIF, and GitHub's annotations.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator};

use crate::authoring::{lint, test};
use crate::cli::reply::{self, Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::policy::{Problem, ProblemCode};
use crate::text::line::count;

const NOT_IN_URI_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A SARIF 2.1.0 log.
fn sarif(problems: &[Problem]) -> Value {
    let rules = ProblemCode::iter().map(|code| {
        json!({
            "id": code,
            "shortDescription": { "text": code.get_documentation() },
            "defaultConfiguration": { "level": code.severity() },
        })
    });
    let results = problems.iter().map(|problem| {
        let start = problem.start();
        let end = problem.end();
        let scheme = if Path::new(&problem.file.name).has_root() { "file://" } else { "" };
        let path = problem.file.name.replace(std::path::MAIN_SEPARATOR, "/");
        json!({
            "ruleId": problem.code,
            "level": problem.code.severity(),
            "message": { "text": with_help(problem) },
            "locations": [{
                "physicalLocation": {
                    "artifactLocation": { "uri": format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_URI_PATH)) },
                    "region": { "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column },
                },
            }],
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "o2b", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec() } },
            "columnKind": "unicodeCodePoints",
            "results": results.collect_vec(),
        }],
    })
}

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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// With excerpts of the files
    #[default]
    Human,
    /// The same as --json
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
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
        Format::Sarif => Reply::verbatim(format!("{:#}", sarif(&report.problems))),
        Format::Github => Reply::verbatim(format!("{}{summary}", github(&report.problems))),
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

/// One workflow command for each problem. Escaping keeps a file's text from starting another.
fn github(problems: &[Problem]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let commands = problems.iter().map(|problem| {
        let start = problem.start();
        let end = problem.end();
        // GitHub takes columns only for an annotation on one line.
        let extent = if start.line == end.line {
            format!("col={},endColumn={}", start.column, end.column)
        } else {
            format!("endLine={}", end.line)
        };
        format!(
            "::{} file={},line={},{extent},title={}::{}\n",
            problem.code.severity(),
            property(&problem.file.name),
            start.line,
            problem.code,
            data(&with_help(problem)),
        )
    });
    commands.collect()
}

fn with_help(problem: &Problem) -> String {
    format!("{}\nhelp: {}", problem.message, problem.help)
}
