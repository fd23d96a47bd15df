//! The `consent` policy as types: its lanes, and the one decision of the ladder.
//!
//! The facts of a [`Ladder`] say which lane asks, how the command was run and what it would write.
//! The policy answers with a [`Rung`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::env::Context;
use crate::error::Result;
use crate::policy::{
    Act, Asked, Decision, DecisionSpec, Effect, ParamsSpec, Policy, Row, Spec, TableSpec,
};

/// The policy's params, table and decision.
pub static SPEC: Spec = Spec {
    name: "consent",
    about: "Whether a command that writes to your agents' files previews, asks, writes or refuses.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Lane>()],
    decisions: &[DecisionSpec::of::<Ladder>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// How many backups of each file are kept.
    #[schemars(range(min = 1, max = 100))]
    pub backups_kept: usize,
    /// How many of its latest receipts a device can undo.
    #[schemars(range(min = 1, max = 1000))]
    pub undoable_receipts: usize,
}

/// A command that writes only with consent. Its id is the `action` of its receipts.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lane {
    /// The exit code when the ladder refuses.
    #[schemars(range(min = 1, max = 125))]
    pub refused_exit: u8,
    /// The exit code when the answer at the prompt is no.
    #[schemars(range(max = 125))]
    pub declined_exit: u8,
    /// Whether it asks on a terminal even without `--apply`.
    #[serde(default)]
    pub offers: bool,
}

impl Row for Lane {
    const TABLE: &'static str = "lanes";
}

/// What becomes of a plan that a lane has made.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ladder {
    pub lane: LaneFacts,
    pub request: RequestFacts,
    pub plan: PlanFacts,
}

impl Decision for Ladder {
    const NAME: &'static str = "ladder";
    const NOUN: &'static str = "command";
    type Outcome = Act<Rung>;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(
            match outcome.action {
                Rung::Preview => "only preview",
                Rung::Prompt => "ask first",
                Rung::Proceed => "write",
                Rung::Refuse | Rung::Misuse => "be refused",
            }
            .to_owned(),
        )
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LaneFacts {
    /// The id of its row in `tables.lanes`.
    pub id: String,
    /// As in that row.
    pub offers: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RequestFacts {
    /// `--apply` was given.
    pub apply: bool,
    /// `--yes` was given.
    pub yes: bool,
    /// `--expect` was given.
    pub expect: bool,
    /// `--json` was given.
    pub json: bool,
    /// Standard input is a terminal.
    pub terminal: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanFacts {
    /// The files that the preview shows.
    pub paths: Vec<String>,
    /// How many files would be written, ownership locks included.
    pub writes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rung {
    /// Show the plan, and write nothing.
    Preview,
    /// Show the plan and ask once. With nobody to ask, refuse.
    Prompt,
    /// Write.
    Proceed,
    /// Write nothing, and exit with the lane's `refused_exit`.
    Refuse,
    /// The options contradict each other: exit 2.
    Misuse,
}

/// Each lane under each way of running it, for `policy explain` and `policy diff`.
pub fn survey(_: &Context, policy: Policy) -> Result<Vec<Asked>> {
    let plain = RequestFacts::default();
    let ways = [
        ("", plain),
        (" on a terminal", RequestFacts { terminal: true, ..plain }),
        (" --apply", RequestFacts { apply: true, ..plain }),
        (" --apply on a terminal", RequestFacts { apply: true, terminal: true, ..plain }),
        (" --apply --yes", RequestFacts { apply: true, yes: true, ..plain }),
    ];
    policy.start_recording();
    for (id, lane) in policy.rows::<Lane>() {
        for (way, request) in ways {
            let lane = LaneFacts { id: id.clone(), offers: lane.offers };
            let plan = PlanFacts { paths: Vec::new(), writes: 1 };
            policy.decide(&format!("{id}{way}"), Ladder { lane, request, plan })?;
        }
    }
    Ok(policy.take_asked())
}
