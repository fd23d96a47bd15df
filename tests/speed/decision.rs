//! One decision within the process: from typed facts to a typed outcome, with all seven rules tried.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use o2b::brain::rule::{Band, Status};
use o2b::learning::policy::RuleFacts;
use o2b::lessons::policy::{ApprovalFacts, Qualify, SPEC};
use o2b::policy::{self, Layer, Role, Scrutiny, Source};
use o2b::text::Format;

use crate::Result;

pub const NAME: &str = "One seven-rule decision";
const ROUNDS: u32 = 200_000;

fn facts() -> Qualify {
    let preference = RuleFacts {
        id: "pref-small-commits".to_owned(),
        topic: "small-commits".to_owned(),
        status: Status::Confirmed,
        scope: Some("testing".to_owned()),
        confidence: Band::High,
        ..RuleFacts::default()
    };
    Qualify { preference, tier: None, approval: Some(ApprovalFacts::default()) }
}

/// Ours, and that of the `regorus` program if there is one.
pub fn microseconds(regorus: Option<&Path>) -> Result<(f64, Option<f64>)> {
    let source = Source::new(
        "qualify.toml".to_owned(),
        Layer::Machine,
        Role::Policy,
        Format::Toml,
        include_bytes!("qualify.toml"),
    );
    let policy = policy::load(&SPEC, &[source], Scrutiny::Overrides)
        .into_result()
        .map_err(o2b::error::Error::from)?;
    assert_eq!(policy.rules("qualify").len(), 7);

    let started = Instant::now();
    for _ in 0..ROUNDS {
        let decided = policy.decide("", black_box(facts())).map_err(o2b::error::Error::from)?;
        assert_eq!(decided.rule.id, "promotable");
    }
    let ours = started.elapsed().as_secs_f64() * 1e6 / f64::from(ROUNDS);
    Ok((ours, regorus.map(of_regorus).transpose()?))
}

fn of_regorus(program: &Path) -> Result<f64> {
    let rules = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/speed/qualify.rego");
    let output = Command::new(program).arg(rules).arg(serde_json::to_string(&facts())?).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}
