//! Findings at places in files, in the forms that CI systems read: SARIF, and GitHub's annotations.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::policy::Severity;
use crate::text::Position;

const NOT_IN_URI_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    #[value(alias = "text")]
    Human,
    /// The same as --json
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// One kind of finding.
pub struct Kind {
    pub id: String,
    pub about: String,
    pub level: Severity,
}

/// One finding, of the kind with the id `kind`.
pub struct Annotation {
    pub kind: String,
    pub level: Severity,
    pub message: String,
    pub path: String,
    pub start: Position,
    pub end: Position,
}

/// A SARIF 2.1.0 log.
pub fn sarif(
    kinds: impl Iterator<Item = Kind>,
    annotations: impl Iterator<Item = Annotation>,
) -> String {
    let rules = kinds.map(|Kind { id, about, level }| {
        json!({ "id": id, "shortDescription": { "text": about }, "defaultConfiguration": { "level": level } })
    });
    let results = annotations.map(|Annotation { kind, level, message, path, start, end }| {
        let scheme = if Path::new(&path).has_root() { "file://" } else { "" };
        let path = path.replace(std::path::MAIN_SEPARATOR, "/");
        json!({
            "ruleId": kind,
            "level": level,
            "message": { "text": message },
            "locations": [{
                "physicalLocation": {
                    "artifactLocation": { "uri": format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_URI_PATH)) },
                    "region": { "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column },
                },
            }],
        })
    });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "o2b", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec() } },
            "columnKind": "unicodeCodePoints",
            "results": results.collect_vec(),
        }],
    });
    format!("{log:#}")
}

/// One workflow command for each finding. Escaping keeps a file's text from starting another.
pub fn github(annotations: impl Iterator<Item = Annotation>) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let commands = annotations.map(|Annotation { kind, level, message, path, start, end }| {
        // GitHub takes columns only for an annotation on one line.
        let extent = if start.line == end.line {
            format!("col={},endColumn={}", start.column, end.column)
        } else {
            format!("endLine={}", end.line)
        };
        format!(
            "::{level} file={},line={},{extent},title={}::{}\n",
            property(&path),
            start.line,
            property(&kind),
            data(&message)
        )
    });
    commands.collect()
}
