//! Tools for the people who write policies. They work from each policy's [`Spec`], so a policy
//! gets all of them by being in the [`REGISTRY`].

mod inputs;
pub mod lint;

use crate::brain::learning;
use crate::error::{Code, Error, Result};
use crate::policy::Spec;
use crate::text::{line, words};

pub static REGISTRY: [&Spec; 1] = [&learning::SPEC];

pub fn find(name: &str) -> Result<&'static Spec> {
    REGISTRY.iter().copied().find(|spec| spec.name == name).ok_or_else(|| {
        let help = words::suggest(name, REGISTRY.iter().map(|spec| spec.name));
        Error::new(Code::NotFound, format!("there is no policy `{}`", line::single(name)))
            .help(help)
    })
}
