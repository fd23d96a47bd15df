//! Problems in the forms that CI systems read.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator};

use crate::policy::{Problem, ProblemCode};

const NOT_IN_URI_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A SARIF 2.1.0 log.
pub fn sarif(problems: &[Problem]) -> Value {
    let rules = ProblemCode::iter().map(|code| {
        json!({
            "id": code,
            "shortDescription": { "text": code.get_documentation() },
            "defaultConfiguration": { "level": code.severity() },
        })
    });
    let results = problems.iter().map(|problem| {
        let (start, end) = (problem.start(), problem.end());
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
            "tool": { "driver": { "name": "o2b", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules) } },
            "columnKind": "unicodeCodePoints",
            "results": Vec::from_iter(results),
        }],
    })
}

/// One workflow command for each problem. Escaping keeps a file's text from starting another.
pub fn github(problems: &[Problem]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let commands = problems.iter().map(|problem| {
        let (start, end) = (problem.start(), problem.end());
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
