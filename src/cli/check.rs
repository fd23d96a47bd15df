//! `o2b check`.

use super::annotations::{self, Annotation, Format, Kind};
use super::reply::Reply;
use crate::authoring::lint;
use crate::brain::check::Mode;
use crate::env::Context;
use crate::env::trust::RuleFile;
use crate::error::{Code, Error, Result};
use crate::guard::commit::{self, Range, Report, Violation};
use crate::policy::Severity;
use crate::text::Position;
use crate::text::line::{self, count};

/// Check a git diff against the rules that this repository shares
///
/// It applies their path and text checks, and needs no vault and no trust. Without an option it looks
/// at all that is not committed. Exits 1 on a violation, unless its check only observes.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Look at all that has changed since the branch left REF
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Look at what is staged
    #[arg(long, conflicts_with = "base")]
    staged: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

/// Checks the changes, and reports in the chosen format.
pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let repository = context
        .repository_at(&context.cwd)
        .ok_or_else(|| Error::new(Code::Usage, "this folder is in no repository"))?;
    let rules = lint::team_rules(context)?;
    let range = args
        .base
        .map_or(if args.staged { Range::Staged } else { Range::Uncommitted }, Range::Since);
    let report = commit::check(&repository.tree, &rules, &range)?;
    let found = report.violations.iter().map(annotation);
    let reply = match args.format {
        Format::Human | Format::Json => {
            let rows = report.violations.iter().map(|violation| {
                let place = violation.line.map(|number| format!(":{number}")).unwrap_or_default();
                let Annotation { kind, level, message, path, .. } = annotation(violation);
                format!("{}\n", line::single(&format!("{path}{place}: {level} [{kind}] {message}")))
            });
            Reply::new(&report, format!("{}{}", rows.collect::<String>(), summary(&report)))
        }
        Format::Sarif => {
            let kinds = rules.iter().map(|(id, shared)| Kind {
                id: id.clone(),
                about: shared.rule.clone(),
                level: level(shared.check.mode()),
            });
            Reply::verbatim(annotations::sarif(kinds, found))
        }
        Format::Github => {
            Reply::verbatim(format!("{}{}", annotations::github(found), summary(&report)))
        }
    };
    Ok(reply.passed(report.passes()))
}

fn summary(Report { rules, files, violations }: &Report) -> String {
    if *rules == 0 {
        return format!(
            "There is no rule in {}. `o2b brain export <rule>` writes one.",
            RuleFile::FOLDER
        );
    }
    format!(
        "Held {} against {}: {}.",
        count(*files, "changed file"),
        count(*rules, "rule"),
        count(violations.len(), "violation")
    )
}

fn annotation(Violation { id, rule, mode, path, line, column, pattern }: &Violation) -> Annotation {
    let cause =
        if line.is_some() { "The new text matches" } else { "The file must not change, by" };
    let place = || Position { line: line.unwrap_or(1), column: column.unwrap_or(1) };
    Annotation {
        kind: id.clone(),
        level: level(*mode),
        message: format!("{cause} `{pattern}`: {rule}"),
        path: path.clone(),
        start: place(),
        end: place(),
    }
}

fn level(mode: Mode) -> Severity {
    if mode == Mode::Observe { Severity::Warning } else { Severity::Error }
}
