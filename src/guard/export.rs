//! `o2b brain export`: writing a rule with its check into the repository, for the team.
//!
//! The file is a `guard` policy file with one row, and a test for each pattern that an example can be
//! made of. It is trusted on this machine, since the operator has just agreed to its text.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::approvals::Approvals;
use super::facts::Seen;
use super::policy::ToolFacts;
use crate::brain::Brain;
use crate::brain::check::{Check, Mode};
use crate::brain::team::{self, TeamRule};
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::state_file::StateFile;
use crate::env::trust::{RuleFile, Trusted};
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};
use crate::text::Format;
use crate::text::pattern::expand_braces;

const OPENING: &str = "# A rule of this repository, for its coding agents. It holds once you have run `o2b trust`.\n\
    # `o2b check` holds a diff against it, and `o2b policy test` runs the tests below.\n";

/// The rule that is exported, and where to.
#[derive(Debug, Serialize)]
pub struct Details {
    pub preference_id: String,
    pub path: PathBuf,
}

/// Previews the file, and writes it if `consent` allows.
pub fn export(
    context: &Context,
    name: &str,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    Ladder::new(context, &vault, "export")?
        .climb(consent, |device| propose(&Brain::open_for_lane(context, device)?, name))
}

fn propose(brain: &Brain<'_>, name: &str) -> Result<(Proposal, Details)> {
    let context = brain.context;
    let repository = context.repository_at(&context.cwd).ok_or_else(|| {
        Error::new(Code::Usage, "a rule is exported into a repository, and this folder is in none")
            .help("run it in the repository")
    })?;
    let rule = brain.find_live(brain.rules()?, name)?;
    if !brain.is_here(&rule.audience) {
        return Err(Error::new(
            Code::Refused,
            format!(
                "{} is private or another project's, so it is not for this repository",
                rule.id
            ),
        ));
    }
    // The mode is the one that holds here, and not what a sync may have put into the rule's file.
    let approvals = Approvals::read(&brain.vault)?.content;
    let unapproved = Check {
        mode: Some(rule.check.mode().min(Mode::Remind)).filter(|_| rule.check.forbids_anything()),
        ..rule.check.clone()
    };
    let check =
        approvals.get(&rule.id).map_or(unapproved, |approved| approved.check.clone()).accepted()?;
    let id = team::id_for(rule.slug());
    let text = render(&id, &TeamRule { rule: rule.principle.clone(), check });

    let inside = PathBuf::from(RuleFile::FOLDER).join(format!("{id}.toml"));
    let file = RuleFile {
        path: repository.tree.join(&inside),
        trusted_as: repository.root.join(&inside),
        text,
    };
    if files::real(&file.path) != file.path {
        return Err(Error::new(
            Code::Refused,
            format!("{} is a link, or behind one", context.display(&file.path)),
        ));
    }
    let mut proposal = Proposal {
        summary: format!("export {} into this repository", rule.id),
        target: rule.id.clone(),
        notes: vec![
            "Commit the file. It holds for each teammate who then runs `o2b trust`.".to_owned(),
        ],
        harmless: vec![file.text.clone()],
        ..Proposal::default()
    };
    proposal.plan.write(file.path.clone(), files::read_whole(&file.path)?, file.text.clone());
    let mut trusted = StateFile::<Trusted>::read(Trusted::path(context))?;
    trusted.content.files.insert(file.trusted_as.clone(), file.fingerprint());
    trusted.plan(&mut proposal.records);
    Ok((proposal, Details { preference_id: rule.id.clone(), path: file.path }))
}

fn render(id: &str, rule: &TeamRule) -> String {
    let toml = |value: Value| Format::Toml.inline(&value);
    let fields = json!(rule)
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key} = {}\n", toml(value.clone())))
        .collect::<String>();
    let breaking = examples(&rule.check)
        .into_iter()
        .map(|(name, tool)| (name, tool, rule.check.mode().to_string()));
    let harmless =
        ("a call that only reads".to_owned(), json!({ "name": "Read" }), "allow".to_owned());
    let tests = breaking.chain([harmless]).map(|(name, tool, action)| {
        format!(
            "\n[[tests]]\nname = {}\ndecision = \"check\"\nfacts = {}\nexpect = {}\n",
            toml(name.into()),
            toml(json!({ "check": { "id": id }, "tool": tool })),
            toml(json!({ "then": { "action": action } })),
        )
    });
    format!(
        "{OPENING}policy = \"guard\"\n\n[tables.checks.{id}]\n{fields}{}",
        tests.collect::<String>()
    )
}

/// A name and the facts of a call that breaks `check`, for each pattern where a plain guess is one.
fn examples(check: &Check) -> Vec<(String, Value)> {
    let file = |glob: &String| {
        let name = expand_braces(glob).swap_remove(0).replace("**", "*").replace(['*', '?'], "x");
        format!(
            "{}{}",
            name.trim_start_matches("./").trim_start_matches('/'),
            if name.ends_with('/') { "x" } else { "" }
        )
    };
    let breaks = |(_, tool): &(String, Value)| {
        serde_json::from_value::<ToolFacts>(tool.clone())
            .is_ok_and(|tool| Seen::given(tool).breach(check, true).is_some())
    };
    let paths = check
        .forbid_path
        .iter()
        .map(|glob| (format!("writing {glob}"), json!({ "paths": [file(glob)] })));
    let texts = check.forbid_text.iter().map(|regex| {
        let text = regex
            .replace("\\b", "")
            .replace("\\s+", " ")
            .replace("\\s*", " ")
            .replace(['\\', '^', '$'], "");
        let path = check.applies_to.first().map_or("x".to_owned(), file);
        (format!("adding {regex}"), json!({ "paths": [path], "new_text": text }))
    });
    let is_plain = |pattern: &&String| !pattern.contains(['$', '~', '{', '=']);
    let commands = check
        .forbid_command
        .iter()
        .filter(is_plain)
        .map(|pattern| (format!("running {pattern}"), json!({ "command": pattern })));
    commands.chain(paths.chain(texts).filter(breaks)).collect()
}
