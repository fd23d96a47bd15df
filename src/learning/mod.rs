//! The learning loop: feedback puts a rule on trial, use or repetition confirms it, and each
//! session starts with the rules that hold. A dream counts the evidence, and lets unused trials
//! rest.
//!
//! An operation gathers facts from the Brain and asks the [`policy`]. One that changes rules does
//! so in a `Draft`, which commits as one plan and records what happened as [`news`].
//!
//! - In: [`feedback`], [`teach`], [`prompt`] and [`capture`] record signals, and [`similar`] finds
//!   the rules like one. [`evidence`] and [`note`] add to the log. What a hook cannot record is [`waiting`].
//!   [`imported`] follows the lines of instruction files, and [`nominations`] keeps what no agent recorded.
//! - Over time: [`dream`] moves rules on, with the count of sessions that [`trials`] keeps.
//! - The operator's changes: [`amend`], [`overrule`], [`verdict`] and [`rollback`].
//! - Out: [`session`] for agents, [`digest`] for the vault, and [`list`], [`query`] and [`why`] on
//!   request. [`survey`] serves policy authors.
//! - Beside the rules: [`scratchpad`] keeps working notes, and [`claims`] the facts that agents
//!   state.
//! - [`arguments`] holds the command-line parts that several requests share.

pub mod amend;
pub mod arguments;
pub mod capture;
pub mod claims;
pub mod digest;
mod draft;
pub mod dream;
pub mod evidence;
pub mod feedback;
pub mod imported;
pub mod list;
pub mod news;
pub mod nominations;
pub mod note;
pub mod overrule;
pub mod policy;
pub mod prompt;
pub mod query;
pub mod rollback;
pub mod scratchpad;
pub mod session;
pub mod similar;
pub mod survey;
pub mod teach;
pub mod trials;
pub mod verdict;
pub mod waiting;
pub mod why;

use crate::brain::operation::Tool;
use crate::brain::{self, Brain};
use crate::error::Result;
pub use draft::Key;
use policy::Learning;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[feedback::tool, evidence::tool, note::tool, scratchpad::tool, query::tool, dream::tool];

impl Brain<'_> {
    /// The `learning` policy in force, with its overrides. It is loaded once for each Brain.
    pub fn learning(&self) -> Result<&Learning> {
        brain::once(&self.learning, || {
            let overrides = self.context.overrides(Some(&self.vault));
            let policy = if self.is_locked() {
                overrides.load_and_remember(self.context, &policy::SPEC, &self.vault.state)
            } else {
                overrides.load(&policy::SPEC)
            };
            Ok(Learning::new(policy?))
        })
    }
}
