//! The `secrets` policy, which lets a machine add forms to those that are always masked.

use super::Context;
use crate::error::Result;
use crate::policy::{ParamsSpec, Row, RowProblem, Spec, TableSpec};
use crate::text::line;
use crate::text::secrets::{self, Forms, Params, Pattern};

/// The policy's params and its table. It has no decision.
pub static SPEC: Spec = Spec {
    name: "secrets",
    about: "What is masked before text is stored, shown to an agent or sent. An override can only mask more.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Pattern>()],
    decisions: &[],
};

impl Row for Pattern {
    const TABLE: &'static str = "patterns";

    fn problems(&self) -> Vec<RowProblem> {
        let problem = self.compile().err().map(|cause| RowProblem {
            path: vec!["regex".to_owned()],
            message: line::single(cause.to_string().lines().last().unwrap_or_default()),
            help: "write it in the syntax of Rust's regex crate".to_owned(),
        });
        problem.into_iter().collect()
    }
}

/// Puts the forms of the machine's overrides in force for this process.
pub(super) fn add_own_forms(context: &Context) {
    secrets::add(has_own_forms(context).then(|| {
        let policy = context.machine_policy(&SPEC);
        Forms::new(policy.params(), policy.rows().into_iter().map(|(_, pattern)| pattern).collect())
    }));
}

/// Fails if the machine's own forms do not load, since what they are to mask would be stored in clear.
pub fn refuse_if_broken(context: &Context) -> Result<()> {
    if has_own_forms(context) {
        context.overrides(None).load_and_remember(context, &SPEC, &context.dirs.state)?;
    }
    Ok(())
}

/// Few machines have any, and the others must not pay for loading the policy.
fn has_own_forms(context: &Context) -> bool {
    let sources = context.overrides(None).sources;
    sources
        .iter()
        .flat_map(|source| [source.name.as_str(), &source.text])
        .any(|text| text.to_lowercase().contains(SPEC.name))
}
