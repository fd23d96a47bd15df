//! The rules that a team shares through its repository, in `.o2b/rules/`.
//!
//! Each file there is a `guard` policy file with rows of `tables.checks`, and tests. Nothing else of
//! such a file is ever read, and a row counts only while this machine trusts the file as it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::Check;
use crate::env::Context;
use crate::env::trust::RuleFile;
use crate::policy::{Row, RowProblem};
use crate::text::{self, Format, line};

/// A rule with its check, as `o2b brain export` writes it. In the machine's own policies it holds
/// for every project.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamRule {
    /// The rule, as one instruction.
    pub rule: String,
    #[serde(flatten)]
    pub check: Check,
}

impl Row for TeamRule {
    const TABLE: &'static str = "checks";

    fn problems(&self) -> Vec<RowProblem> {
        let problems = self.check.bad_patterns().map(|bad| RowProblem {
            path: vec![bad.field.to_owned(), bad.index.to_string()],
            message: bad.message,
            help: "mend the pattern, or take it out".to_owned(),
        });
        problems.collect()
    }
}

/// The id under which the rule `slug` is exported.
pub fn id_for(slug: &str) -> String {
    if slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        slug.to_owned()
    } else {
        format!("rule-{}", &text::sha256(slug)[..8])
    }
}

/// The file to which the rule `slug` was exported, in the repository around the working folder.
pub fn file_of(context: &Context, slug: &str) -> Option<RuleFile> {
    let wanted = id_for(slug);
    let mut files = RuleFile::around(context, &context.cwd).into_iter();
    files.find(|file| rules_in(file).iter().any(|(id, _)| *id == wanted))
}

/// The rules of one file, by their ids. A row that does not read is left out, and lint tells of it.
pub fn rules_in(file: &RuleFile) -> Vec<(String, TeamRule)> {
    let content = Format::from_path(&file.path)
        .and_then(|format| format.parse(&file.text).ok())
        .unwrap_or_default();
    let rows = content["tables"][TeamRule::TABLE].as_object().into_iter().flatten();
    let rules = rows.filter_map(|(id, row)| {
        let TeamRule { rule, check } = TeamRule::deserialize(row).ok()?;
        Some((
            line::brief(id, 100),
            TeamRule { rule: line::brief(&text::redact(&rule), 512), check },
        ))
    });
    rules.collect()
}

/// The trusted rules of the repository around the working folder.
pub fn in_force(context: &Context) -> Vec<(String, TeamRule)> {
    let files = RuleFile::around(context, &context.cwd);
    files.iter().filter(|file| file.is_trusted(context)).flat_map(rules_in).collect()
}

/// A sentence for the user, if some of that repository's files are not trusted.
pub fn untrusted_notice(context: &Context) -> Option<String> {
    let files = RuleFile::around(context, &context.cwd);
    let count = files.iter().filter(|file| !file.is_trusted(context)).count();
    (count > 0).then(|| {
        format!("This repository has {} in {}, and none of that holds until you have read it and run `o2b trust`.", line::count(count, "new or changed file"), RuleFile::FOLDER)
    })
}
