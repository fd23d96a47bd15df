//! Connecting hosts to the vault, and protecting the vault from their file tools.
//!
//! No code here knows a particular host. Each host is a row of the `hosts` [`policy`], which lists
//! edits to its files. [`run`] finds the row in the `catalog`, and `variables` fills the edits in
//! for this machine. A [`Draft`] then brings the files from what the `ledger` says we own to what
//! is wanted: install and protect want the row's edits, and their opposites want none. The result
//! is a proposal for the consent ladder.
//!
//! `host_file` is one file under edit, and [`blocks`] keeps the usage block in instruction files.
//! [`status`] reports on each host, and starts its server through `handshake`. [`activity`] tells whether its
//! sessions use all that. [`links`] puts o2b on the PATH.

pub mod activity;
pub mod blocks;
pub mod call;
mod catalog;
mod draft;
mod handshake;
mod host_file;
mod ledger;
pub mod links;
pub mod policy;
pub mod status;
mod variables;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::change::consent::{self, Ladder, Outcome};
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};
pub use catalog::{Catalog, Known};
pub use draft::{Details, Draft};
pub use host_file::{MAX_BYTES, unreadable};
use ledger::Ledger;
use variables::Variables;

/// The two sets of edits that a host may have. Each is owned, and removed, on its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Install,
    Protect,
}

impl Purpose {
    /// The command that writes these edits.
    pub fn command(self) -> &'static str {
        match self {
            Self::Install => "o2b install",
            Self::Protect => "o2b brain protect",
        }
    }
}

/// Adds or removes the edits of one [`Purpose`]. Each is a lane of the consent ladder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Install,
    Uninstall,
    Protect,
    Unprotect,
}

/// One operation on one host.
#[derive(Debug)]
pub struct Request {
    pub operation: Operation,
    /// The host's id, or an alias of it.
    pub target: String,
    /// Whether a block that was edited by hand may be replaced or removed.
    pub force: bool,
    /// For an install: the folder of the project that the host's server is to serve from now on.
    pub project: Option<PathBuf>,
}

/// What [`run`] came to.
#[derive(Debug)]
pub enum Response {
    /// The preview of the edits, and whether they were written.
    Planned(Box<Outcome<Details>>),
    /// The server entry to paste by hand, for a host whose files we cannot write.
    Printed(Value),
}

/// Previews the operation, and writes it if `consent` allows.
pub fn run(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Response> {
    let catalog = Catalog::load(context, context.vault()?)?;
    let host = catalog.find(&request.target)?;
    let (lane, purpose, is_adding, summary) = match request.operation {
        Operation::Install => ("install", Purpose::Install, true, "install o2b for"),
        Operation::Uninstall => ("uninstall", Purpose::Install, false, "uninstall o2b from"),
        Operation::Protect => ("brain-protect", Purpose::Protect, true, "protect the Brain from"),
        Operation::Unprotect => {
            ("brain-unprotect", Purpose::Protect, false, "stop protecting the Brain from")
        }
    };
    let project =
        request.project.as_ref().map(|folder| project_for(context, host, folder)).transpose()?;
    if let (Some(entry), Operation::Install) = (&host.row.prints, request.operation) {
        let mut variables = Variables::new(&catalog, host);
        variables.served = project;
        return Ok(Response::Printed(variables.fill(&json!(entry)).unwrap_or_default()));
    }
    if purpose == Purpose::Protect && host.row.protect.is_empty() {
        return Err(no_protection(&catalog, host));
    }
    let outcome = Ladder::new(context, &catalog.vault, lane)?.climb(consent, |device| {
        let mut draft = Draft::new(&catalog, device, request.force)?;
        project.iter().for_each(|folder| draft.serve(host, folder));
        if is_adding { draft.claim(purpose, host) } else { draft.release(purpose, host) }?;
        let is_left_protected = || {
            Ledger::read(&catalog.vault, device)
                .map(|ledger| !ledger.claims(Purpose::Protect, &host.id).is_empty())
        };
        if matches!(request.operation, Operation::Uninstall) && is_left_protected()? {
            draft.note(format!(
                "Protection stays. To remove that too: o2b brain unprotect --target {} --apply",
                host.id
            ));
        }
        Ok(draft.finish(format!("{summary} {}", host.row.name), host.id.clone()))
    })?;
    Ok(Response::Planned(Box::new(outcome)))
}

/// The folder that `--project` names, if it can be served to `host`.
fn project_for(context: &Context, host: &Known, folder: &Path) -> Result<PathBuf> {
    let folder = files::real(&context.resolve(folder));
    let refusal = if !folder.is_dir() {
        format!("{} is not a folder", folder.display())
    } else if context.project_at(&folder).is_none() {
        "the home folder and those above it are no project".to_owned()
    } else if !host.row.has_server() && host.row.prints.is_none() {
        format!("{} starts no server that could be given a project", host.row.name)
    } else {
        return Ok(folder);
    };
    Err(Error::new(Code::Usage, refusal))
}

fn no_protection(catalog: &Catalog<'_>, host: &Known) -> Error {
    let able = catalog.hosts.iter().filter(|host| !host.row.protect.is_empty());
    Error::new(Code::Usage, format!("the hosts policy has no protection for {}", host.row.name))
        .help(format!("it has some for {}", able.map(|host| &host.id).join(", ")))
}
