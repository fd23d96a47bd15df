//! Judging an agent's tool call before its host runs it, and the checks by which a rule is enforced.
//!
//! ```text
//! Call -> facts, by way of shell -> guard rules, and each check in force -> Ruling
//! ```
//!
//! | For | Read |
//! |---|---|
//! | What a call would do | `facts`, and [`shell`] for a shell line |
//! | What becomes of it | [`ruling`]; [`policy`] has the decisions; `protect` closes the Brain |
//! | Which checks hold here | [`standing`], and [`approvals`] for those that the operator has approved |
//! | The operator's verbs | [`enforce`], with [`replay`] for its trial on past sessions; [`export`] |
//! | `o2b check` | [`commit`] |

pub mod approvals;
pub mod commit;
pub mod enforce;
pub mod export;
mod facts;
pub mod policy;
mod protect;
pub mod replay;
pub mod ruling;
pub mod shell;
pub mod standing;

use std::cell::OnceCell;
use std::sync::Arc;

use crate::env::{Context, VaultDirs};
use crate::hosts::call::Call;
use crate::policy::Policy;
use facts::Seen;
use shell::program::Programs;

/// The `guard` policy, ready to be asked. It also works without a vault.
#[derive(Debug)]
pub struct Guard<'a> {
    context: &'a Context,
    vault: Option<&'a VaultDirs>,
    policy: Policy,
    programs: OnceCell<Arc<Programs>>,
}

impl<'a> Guard<'a> {
    pub fn new(context: &'a Context, vault: Option<&'a VaultDirs>, policy: Policy) -> Self {
        Self { context, vault, policy, programs: OnceCell::new() }
    }

    /// The rows of programs. They are read only once there is a shell line.
    fn programs(&self) -> &Arc<Programs> {
        self.programs.get_or_init(|| Arc::new(Programs::new(&self.policy)))
    }

    /// What `call` would do, if it were made now and here.
    fn see(&self, call: &Call) -> Seen {
        Seen::new(call, &self.context.cwd, &self.context.dirs, || self.programs())
    }
}
