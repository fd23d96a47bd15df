//! `o2b brain truth`: the facts that agents have claimed.
//!
//! [`run`] asks `compat::truth` for the slots, and prints a row for each value that a fact has had.

use crate::brain::Brain;
use crate::cli::reply::{Reply, Table};
use crate::compat::truth::{self, Request, Response, Window};
use crate::env::time::When;
use crate::error::Result;

/// Show what agents have claimed, and where they disagree
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only the facts of this entity
    entity: Option<String>,
    /// Only those last claimed from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
}

/// Prints each fact's latest value, and below it the earlier ones.
pub fn run(brain: &mut Brain<'_>, Args { entity, since }: Args) -> Result<Reply> {
    let response =
        truth::truth(brain, &Request::Slots(Window { entity, since, ..Window::default() }))?;
    let Response::Slots { slots, next_since } = &response else {
        unreachable!("slots were asked for");
    };
    let mut table =
        Table::with_header(&["ENTITY", "ASPECT", "STATE", "DATE", "AGENT", "SOURCE", "VALUE"]);
    for slot in slots {
        let states = [if slot.contested { "contested" } else { "current" }]
            .into_iter()
            .chain(std::iter::repeat("earlier"));
        for (claim, state) in [&slot.current].into_iter().chain(&slot.history).zip(states) {
            table.row([
                &slot.entity,
                &slot.aspect,
                state,
                &claim.ts.day().to_string(),
                &claim.agent,
                &claim.source,
                &claim.value,
            ]);
        }
    }
    let more = next_since.map(|at| format!("For more, add --since {at}")).unwrap_or_default();
    Ok(Reply::new(
        &response,
        if slots.is_empty() {
            "There are no such claims.".to_owned()
        } else {
            format!("{}{more}", table.render())
        },
    ))
}
