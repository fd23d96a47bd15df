//! Names and patterns in the `hosts` policy that would switch a hook or a check off if they were wrong.

use super::{Dialect, Host};
use crate::policy::{Layer, Param, Policy, Problem, ProblemCode};
use crate::text::words;

pub fn faults(policy: &Policy) -> Vec<Problem> {
    let (hosts, dialects) = (policy.rows::<Host>(), policy.rows::<Dialect>());
    let with_hooks =
        hosts.iter().filter(|(_, host)| host.dialect.is_some()).map(|(id, _)| id.as_str());
    let fields = policy.row_origins().iter().flat_map(|row| &row.fields);
    let overridden = policy
        .param_origins()
        .iter()
        .chain(fields)
        .filter(|param| param.place.source.layer != Layer::BuiltIn);
    let faults =
        overridden.filter_map(|param| match (param.name.as_str(), param.value.as_str()?) {
            ("dialect", name) => {
                unless_among(param, name, dialects.iter().map(|(id, _)| id.as_str()))
            }
            ("hook_host", name) => unless_among(param, name, with_hooks.clone()),
            ("rotating_folder", pattern) => regex_lite::Regex::new(pattern).err().map(|cause| {
                Problem::new(
                    ProblemCode::BadPattern,
                    &param.place,
                    cause.to_string(),
                    "write a regular expression",
                )
            }),
            _ => None,
        });
    faults.collect()
}

fn unless_among<'a>(
    param: &Param,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Option<Problem> {
    known.clone().all(|known| known != name).then(|| {
        let message = format!("`{}` cannot be `{name}`", param.name);
        Problem::new(ProblemCode::BadRow, &param.place, message, words::suggest(name, known))
    })
}
