use super::consent::{self, Flags};
use super::reply::Reply;
use super::table::Table;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::hosts::Purpose;
use crate::hosts::operations::{self, Operation, Request, Response};
use crate::hosts::status::{self, HostStatus, State};
use crate::text::Format;

const EXIT_DRIFT: u8 = 3;
const EXIT_UNREACHABLE: u8 = 5;

/// Connect an agent host to the vault, or list the hosts
///
/// With --target it registers the MCP server and the hooks, allows the tools that read and record, and writes
/// the usage block into the host's instruction files.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The host, such as claude-code; `generic` prints an entry for any other
    #[arg(long, value_name = "HOST")]
    target: Option<String>,
    /// Start each registered server and complete a handshake; exits 3 on drift, 5 if one fails
    #[arg(long, conflicts_with_all = ["apply", "yes", "expect", "force"])]
    check: bool,
    /// Replace a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    /// The format that `generic` prints in
    #[arg(long, default_value = "json", value_parser = super::choice::<Format>())]
    format: Format,
    #[command(flatten)]
    consent: Flags,
}

pub fn run(context: &Context, args: Args, json: bool) -> Result<Reply> {
    match args.target {
        Some(target) if !args.check => {
            let request = Request { operation: Operation::Install, target, force: args.force };
            apply(context, &request, &args.consent, json, args.format)
        }
        None if args.consent.is_given() => {
            Err(Error::new(Code::Usage, "there is no --target to install for")
                .help("name one, or run `o2b setup` for every host that is found"))
        }
        target => table(context, target.as_deref(), args.check),
    }
}

pub(super) fn apply(
    context: &Context,
    request: &Request,
    flags: &Flags,
    json: bool,
    format: Format,
) -> Result<Reply> {
    Ok(match operations::run(context, request, &flags.request(json))? {
        Response::Planned(outcome) => consent::reply(context, &outcome),
        Response::Printed(entry) => Reply::new(&entry, format.print(&entry)),
    })
}

fn table(context: &Context, target: Option<&str>, check: bool) -> Result<Reply> {
    let report = status::status(context, target, check)?;
    let mut table = Table::with_header(&["HOST", "FOUND", "INSTALLED", "PROTECTED", "HANDSHAKE"]);
    let mut notes = String::new();
    for host in &report.hosts {
        let handshake =
            host.reachable.map_or("", |is_reached| if is_reached { "ok" } else { "failed" });
        let found = if host.found { "yes" } else { "no" };
        table.row([
            &host.target,
            found,
            &cell(host.status),
            &host.protection.map(cell).unwrap_or_default(),
            handshake,
        ]);
        notes.extend(
            host.notes
                .iter()
                .cloned()
                .chain(remedies(host))
                .map(|note| format!("{}: {}\n", host.target, crate::text::line::single(&note))),
        );
    }
    let is_missing = |host: &HostStatus| target.is_some() && host.status == State::NotInstalled;
    let has_drifted =
        |host: &HostStatus| [Some(host.status), host.protection].contains(&Some(State::Drifted));
    let exit = match &report.hosts {
        hosts if check && hosts.iter().any(|host| has_drifted(host) || is_missing(host)) => {
            EXIT_DRIFT
        }
        hosts if hosts.iter().any(|host| host.reachable == Some(false)) => EXIT_UNREACHABLE,
        _ => 0,
    };
    if report.hosts.iter().all(|host| host.status == State::NotInstalled) {
        notes.push_str(
            "`o2b setup` connects every host that is found, and `o2b install --target HOST` one.\n",
        );
    }
    Ok(Reply::new(&report, format!("{}\n{notes}", table.render())).exiting(exit))
}

fn cell(state: State) -> String {
    match state {
        State::NotInstalled => "no".to_owned(),
        State::Installed => "yes".to_owned(),
        other => other.to_string(),
    }
}

fn remedies(host: &HostStatus) -> impl Iterator<Item = String> {
    let unmanaged = (host.status == State::Unmanaged && host.reachable != Some(false))
        .then_some(Purpose::Install);
    let needed = unmanaged.into_iter().chain(host.ailing().map(|(purpose, _)| purpose));
    needed.map(|purpose| format!("run `{} --target {} --apply`", purpose.command(), host.target))
}
