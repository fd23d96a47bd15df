//! Finding what is wrong, and repairing what needs no judgment.
//!
//! [`doctor`] runs the checks of the Brain in [`memory`], and of what is around it in [`machine`].
//! Each check yields observations and writes nothing. A check that cannot be made is itself an
//! observation, and does not stop the rest. In `finding`, the `doctor` [`policy`] then weighs each
//! observation into a [`Finding`], or drops it. [`repair`] is a lane of the consent ladder.

mod finding;
pub mod machine;
pub mod memory;
pub mod policy;
pub mod repair;

use std::thread;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::operation::Tool;
use crate::brain::{Brain, layout};
use crate::env::{Actor, Context, decisions};
use crate::error::{Code, Error, Result};
use crate::hosts::activity::{Activity, activity};
use crate::hosts::blocks::{self, Audit};
use crate::hosts::policy::Grade;
use crate::hosts::{Catalog, status};
use crate::{meaning, models};
use finding::Observation;
pub use finding::{Finding, weigh};
use policy::{Ailment, Severity};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Count a warning as a failure.
    pub strict: bool,
    /// Also list what a repair would do. Only the user can apply one.
    pub repair: bool,
    /// Refused.
    pub apply: bool,
    /// Grade each instruction file, and start each host's server.
    #[serde(skip)]
    pub readiness: bool,
}

/// The doctor's verdict in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    /// There is an error.
    Investigate,
    /// There are only warnings.
    Watch,
    Clean,
}

impl Health {
    /// The verdict that the gravest finding calls for.
    pub fn from_findings(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Error) => Self::Investigate,
            Some(Severity::Warning) => Self::Watch,
            None => Self::Clean,
        }
    }
}

/// Everything that the doctor found.
#[derive(Debug, Serialize)]
pub struct Report {
    /// False if there is an error, or under `strict` a warning.
    pub ok: bool,
    pub trust_verdict: Health,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Each finding's command, once.
    pub suggested_actions: Vec<String>,
    /// What each host has last done.
    pub hosts: Vec<Activity>,
    /// The route and the mode of each use, if one is enabled or readiness is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_model: Option<String>,
    pub embedding_model: meaning::Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// What `o2b brain doctor --repair --apply` would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repairs: Option<Vec<String>>,
}

/// Whether the instruction files will tell the agents to use o2b.
#[derive(Debug, Serialize)]
pub struct Readiness {
    pub probe: &'static str,
    /// The gravest of the files' grades.
    pub grade: Grade,
    pub files: Vec<Audit>,
}

/// The MCP tool `brain_doctor`.
pub fn tool() -> Tool {
    Tool::without_brain(
        "brain_doctor",
        doctor,
        "Check the memory, its policies and the hosts' files. Each finding has the command that the user runs to heal it.",
    )
}

/// Runs every check, even if the Brain does not open. An agent is told only the kind of most
/// findings.
pub fn doctor(context: &Context, request: &Request) -> Result<Report> {
    if request.apply {
        let error = Error::invalid("an agent can preview a repair, and never apply one");
        return Err(error.help("the user runs `o2b brain doctor --repair --apply`"));
    }
    let mut observations = [machine::switches(context), machine::links(context)].concat();
    let mut audits = Vec::new();
    let brain =
        Brain::open(context).map_err(|error| observations.push(unusable(context, error))).ok();
    observations.extend(brain.iter().flat_map(|brain| examine(brain, request, &mut audits)));
    // An error in either of these has been reported by the checks above.
    let hosts = brain
        .as_ref()
        .and_then(|brain| activity(&Catalog::load(context, brain.vault.clone()).ok()?).ok())
        .unwrap_or_default();
    observations.extend(machine::gaps(&hosts));
    let model = brain.as_ref().and_then(|brain| models::check::check(brain, false).ok());
    observations.extend(model.iter().flat_map(machine::decision_model));
    let embedding_model = meaning::status(context);
    observations.extend(machine::embedding_model(&embedding_model));
    let policy = finding::load_policy(context)?;
    policy.start_recording();
    let mut findings = finding::weigh_by(&policy, observations)?;
    if let (Actor::Operator, Ok(vault)) = (context.actor, context.vault()) {
        decisions::keep(&vault, policy.spec, context.now(), policy.take_asked());
    }
    if context.actor == Actor::Agent {
        findings = findings.into_iter().map(Finding::for_agent).collect();
    }
    let findings = findings
        .into_iter()
        .sorted_by_key(|finding| finding.severity)
        .unique_by(|finding| (finding.message.clone(), finding.command.clone()))
        .collect_vec();

    let suggested_actions =
        findings.iter().map(|finding| &finding.command).unique().cloned().collect();
    let trust_verdict = Health::from_findings(&findings);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.severity == Severity::Error);
    let grade = audits.iter().map(|audit| audit.grade).min().unwrap_or(Grade::Skipped);
    Ok(Report {
        ok: errors.is_empty() && (warnings.is_empty() || !request.strict),
        trust_verdict,
        errors,
        warnings,
        suggested_actions,
        hosts,
        embedding_model,
        decision_model: model
            .filter(|model| model.enabled || request.readiness)
            .map(|model| model.summary()),
        readiness: request.readiness.then_some(Readiness {
            probe: "writeback_contract",
            grade,
            files: audits,
        }),
        repairs: request
            .repair
            .then(|| repair::outline(&brain.map_or_else(|| Brain::open(context), Ok)?))
            .transpose()?,
    })
}

/// Runs the checks that need a Brain, and leaves the grades of the instruction files in `audits`.
fn examine(brain: &Brain<'_>, request: &Request, audits: &mut Vec<Audit>) -> Vec<Observation> {
    let context = brain.context;
    let mut hosts = || {
        let catalog = Catalog::load(context, brain.vault.clone())?;
        *audits = blocks::audit(&catalog)?;
        let known = status::status(context, None, request.readiness)?;
        Ok([machine::hosts(&known), machine::usage_blocks(context, audits)].concat())
    };
    let vault = &brain.vault;
    let mut damaged_index = None;
    let checks = thread::scope(|scope| {
        // It reads all of the index, which takes as long as the other checks together.
        scope.spawn(|| damaged_index = machine::search_index(vault));
        [
            memory::examine(brain).map(|examined| examined.observations),
            memory::policy_tests(brain),
            memory::log_chain(brain),
            memory::unerased(brain),
            Ok(memory::skills(brain)),
            Ok(machine::failed_upkeep(brain)),
            hosts(),
            machine::removed_tools(brain),
        ]
    });
    let observations = checks.into_iter().flat_map(|check| match check {
        Ok(observations) => observations,
        // The first check has reported it, at its line.
        Err(error) if error.code == Code::InvalidPolicy => Vec::new(),
        Err(error) => vec![Observation::from_error(Ailment::Unreadable, error, "o2b brain status")],
    });
    observations.chain(damaged_index).collect()
}

/// The observation that the Brain does not open, with the command that is most likely to help.
fn unusable(context: &Context, mut error: Error) -> Observation {
    let is_configured =
        |path| context.configured_vault().is_ok_and(|configured| configured == Some(path));
    let command = match (error.code, context.vault()) {
        // If the path is mistyped, a setup would make an empty Brain there.
        (Code::NoVault, _) if !context.named_vault().ok().flatten().is_some_and(is_configured) => {
            error.help = None;
            return Observation::from_error(Ailment::Config, error, "o2b setup");
        }
        (Code::UnsupportedVault, Ok(_)) => {
            "cargo install --locked --force --path <a newer checkout>".to_owned()
        }
        (Code::Unreadable, Ok(vault)) => finding::edit(&vault.root.join(layout::SETTINGS)),
        _ => finding::edit(&context.dirs.config_file),
    };
    Observation::from_error(Ailment::Config, error, command)
}
