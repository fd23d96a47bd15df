//! How each host stands: found, installed, protected, and on request reachable.
//!
//! [`status`] compares the host's files with the lock, and then drafts an install to see whether it
//! would change anything. The draft is thrown away, so nothing is written.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::{Catalog, Draft, Known, Purpose};
use crate::brain::init;
use crate::change::Device;
use crate::env::Context;
use crate::error::Result;
use crate::policy::{Asked, Policy};

/// How the edits of one purpose stand in a host's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    NotInstalled,
    /// The host starts o2b by an entry that was made by hand, or by the TypeScript o2b.
    Unmanaged,
    Installed,
    /// The files are as we left them, but this o2b would write something else.
    Outdated,
    /// Something of ours has been changed or removed, or the host cannot read its file.
    Drifted,
}

/// One row of the table of hosts.
#[derive(Debug, Serialize)]
pub struct HostStatus {
    pub target: String,
    pub name: String,
    /// Whether the host is on this machine.
    pub found: bool,
    pub status: State,
    /// Absent for a host that has no deny rules.
    pub protection: Option<State>,
    /// Absent unless a handshake was tried.
    pub reachable: Option<bool>,
    /// How the host was found, and then its `faults`.
    pub notes: Vec<String>,
    /// The notes that say what is wrong.
    #[serde(skip)]
    pub faults: Vec<String>,
    /// A file that must be mended before anything can be written.
    #[serde(skip)]
    pub unreadable: Option<PathBuf>,
}

impl HostStatus {
    /// The sets of our own edits that need writing again.
    pub fn ailing(&self) -> impl Iterator<Item = (Purpose, State)> {
        let states = [(Purpose::Install, self.status)]
            .into_iter()
            .chain(self.protection.map(|state| (Purpose::Protect, state)));
        states.filter(|(purpose, state)| {
            matches!(state, State::Outdated | State::Drifted)
                || (*purpose == Purpose::Install && self.reachable == Some(false))
        })
    }
}

/// The answer of [`status`].
#[derive(Debug, Serialize)]
pub struct Report {
    pub hosts: Vec<HostStatus>,
}

/// The status of `target`, or else of every host that can be installed. With `check`, each
/// registered server is started too.
pub fn status(context: &Context, target: Option<&str>, check: bool) -> Result<Report> {
    let catalog = Catalog::load(context, init::chosen_vault(context)?)?;
    let hosts = match target {
        Some(name) => vec![catalog.find(name)?],
        None => catalog.hosts.iter().filter(|host| host.row.prints.is_none()).collect(),
    };
    let device = Device::known_or_new(context)?;
    let hosts = hosts.into_iter().map(|host| host_status(&catalog, &device, host, check));
    Ok(Report { hosts: hosts.collect::<Result<_>>()? })
}

/// Puts each host, block and link to `policy`, and returns what was asked. For `policy explain` and
/// `policy diff`.
pub fn survey(context: &Context, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let catalog = Catalog::under(context, context.vault()?, policy);
    let device = Device::known_or_new(context)?;
    for host in &catalog.hosts {
        catalog.detect(host)?;
        // A refusal is an answer too, and has been recorded.
        let _ = Draft::new(&catalog, &device, false)?.claim(Purpose::Install, host);
    }
    super::blocks::audit(&catalog)?;
    super::links::plan(context, &catalog.policy, &context.dirs.links(), true)?;
    Ok(catalog.policy.take_asked())
}

fn host_status(
    catalog: &Catalog<'_>,
    device: &Device,
    host: &Known,
    check: bool,
) -> Result<HostStatus> {
    let (found, note) = catalog.detect(host)?;
    let mut notes = Vec::new();
    let mut unreadable = None;
    let mut status = state(catalog, device, Purpose::Install, host, &mut notes, &mut unreadable)?;
    let protection = (!host.row.protect.is_empty())
        .then(|| state(catalog, device, Purpose::Protect, host, &mut notes, &mut unreadable));
    let protection = protection.transpose()?;

    let launch = Draft::new(catalog, device, false)?.registered(host).ok().flatten();
    if launch.is_some() && status == State::NotInstalled {
        status = State::Unmanaged;
    }
    let missing = launch.as_ref().and_then(|launch| launch.missing_program()).filter(|_| !check);
    notes.extend(missing.map(|path| {
        format!("{} is gone, so no session gets its rules and no check holds", path.display())
    }));
    let patience = Duration::from_secs(catalog.params.handshake_seconds);
    let answer = launch.filter(|_| check).map(|launch| launch.handshake(catalog.context, patience));
    let reachable = answer.as_ref().map(Result::is_ok);
    notes.extend(answer.and_then(Result::err));
    Ok(HostStatus {
        target: host.id.clone(),
        name: host.row.name.clone(),
        found,
        status,
        protection,
        reachable,
        notes: note.map(str::to_owned).into_iter().chain(notes.clone()).collect(),
        faults: notes,
        unreadable,
    })
}

/// The state of one purpose's edits. It adds what is wrong to `notes`, and a file that does not
/// parse to `unreadable`.
fn state(
    catalog: &Catalog<'_>,
    device: &Device,
    purpose: Purpose,
    host: &Known,
    notes: &mut Vec<String>,
    unreadable: &mut Option<PathBuf>,
) -> Result<State> {
    let mut draft = Draft::new(catalog, device, false)?;
    let drift = match draft.drift(purpose, host) {
        Ok(None) => return Ok(State::NotInstalled),
        // Nothing of ours has changed, so see what writing it again would do.
        Ok(Some(drift)) if drift.is_empty() => {
            draft.claim(purpose, host).err().map(|error| error.to_string()).into_iter().collect()
        }
        Ok(Some(drift)) => drift,
        Err(error) => {
            *unreadable = error.file.clone();
            vec![error.to_string()]
        }
    };
    if !drift.is_empty() {
        notes.extend(drift.into_iter().filter(|found| !notes.contains(found)).collect_vec());
        return Ok(State::Drifted);
    }
    let (proposal, _) = draft.finish(String::new(), String::new());
    let state = match (proposal.warnings.is_empty(), proposal.plan.is_empty()) {
        (false, _) => State::Drifted,
        (true, true) => State::Installed,
        (true, false) => State::Outdated,
    };
    notes.extend(proposal.warnings.into_iter().filter(|new| !notes.contains(new)).collect_vec());
    Ok(state)
}
