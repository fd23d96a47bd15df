//! The verbs that set a machine up by hand: `init`, `install`, `uninstall` and `install-cli`, with
//! `receipts` and `undo` to see and reverse what was written.
//!
//! Each has its arguments and one function. Those that edit a host's files are consent lanes, so
//! `consent` gives them their flags and words their outcome.

use std::path::PathBuf;

use serde_json::json;

use super::consent::{self, Flags};
use super::reply::{Reply, Table};
use crate::brain::init;
use crate::change::receipt::{self, Listed};
use crate::env::Context;
use crate::error::{Code, Error, Result};
use crate::hosts::links::{self, Change};
use crate::hosts::status::{self, HostStatus, State};
use crate::hosts::{self, Operation, Purpose, Request, Response};
use crate::learning::arguments::choice;
use crate::lessons::check;
use crate::status::setup;
use crate::text::{Format, line};

const EXIT_DRIFT: u8 = 3;
const EXIT_UNREACHABLE: u8 = 5;

/// Make a vault and its Brain, and use it on this machine
///
/// Without --vault it is the configured vault, or else ~/SecondBrain. An existing folder, such as
/// an Obsidian vault, keeps all that it has.
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// A name for this installation
    #[arg(long)]
    name: Option<String>,
    /// The name that records carry when none is given
    #[arg(long)]
    agent_name: Option<String>,
    /// The zone that days go by, such as Europe/Berlin [default: the system's]
    #[arg(long)]
    timezone: Option<String>,
}

/// Makes the vault and its Brain, and names the next steps.
pub fn init(context: &Context, args: InitArgs) -> Result<Reply> {
    let response = init::init(
        context,
        &init::Request { name: args.name, agent_name: args.agent_name, timezone: args.timezone },
    )?;
    let done = if response.created.is_empty() { "Found" } else { "Made" };
    let text = format!(
        "{done} a Brain in {}.\n{} names it as this machine's vault.\n\nNext, connect your agents and state a rule:\n  o2b setup\n  o2b brain teach \"Keep each commit to one change\"",
        context.display(&response.vault),
        context.display(&context.dirs.config_file),
    );
    Ok(Reply::new(&response, text))
}

/// Connect an agent host to the vault, or list the hosts
///
/// With --target it registers the MCP server and the hooks, allows the tools that read and record, and writes
/// the usage block into the host's instruction files.
#[derive(Debug, clap::Args)]
pub struct InstallArgs {
    /// The host, such as claude-code; `generic` prints an entry for any other
    #[arg(long, value_name = "HOST")]
    target: Option<String>,
    /// Start each registered server and complete a handshake; exits 3 on drift, 5 if one fails
    #[arg(long, conflicts_with_all = ["apply", "yes", "expect", "force"])]
    check: bool,
    /// Replace a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    /// For a host that does not tell its server where it works: a folder of the project to serve. It holds until an uninstall
    #[arg(long, value_name = "DIR", requires = "target", conflicts_with = "check")]
    project: Option<PathBuf>,
    /// The format that `generic` prints in
    #[arg(long, default_value = "json", value_parser = choice::<Format>())]
    format: Format,
    #[command(flatten)]
    consent: Flags,
}

/// Installs for `--target`. Without one, or with `--check`, it shows how the hosts stand.
pub fn install(context: &Context, args: InstallArgs, json: bool) -> Result<Reply> {
    match args.target {
        Some(target) if !args.check => {
            let request = Request {
                operation: Operation::Install,
                target,
                force: args.force,
                project: args.project,
            };
            apply(context, &request, &args.consent, json, args.format)
        }
        None if args.consent.is_given() => {
            Err(Error::new(Code::Usage, "there is no --target to install for")
                .help("name one, or run `o2b setup` for every host that is found"))
        }
        target => table(context, target.as_deref(), args.check),
    }
}

/// Runs one operation on a host as a consent lane. A host that only prints an entry does so in
/// `format`.
pub(super) fn apply(
    context: &Context,
    request: &Request,
    flags: &Flags,
    json: bool,
    format: Format,
) -> Result<Reply> {
    Ok(match hosts::run(context, request, &flags.request(json))? {
        Response::Planned(outcome) => consent::reply(context, &outcome),
        Response::Printed(entry) => Reply::new(&entry, format.print(&entry)),
    })
}

/// How each host stands, or only `target`. With `check`, it also starts their servers.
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
                .map(|note| format!("{}: {}\n", host.target, line::single(&note))),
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

/// The commands that would mend what is wrong with `host`.
fn remedies(host: &HostStatus) -> impl Iterator<Item = String> {
    let unmanaged = (host.status == State::Unmanaged && host.reachable != Some(false))
        .then_some(Purpose::Install);
    let needed = unmanaged.into_iter().chain(host.ailing().map(|(purpose, _)| purpose));
    needed.map(|purpose| format!("run `{} --target {} --apply`", purpose.command(), host.target))
}

/// Remove from a host's files what install put there
///
/// The vault stays, and so does protection: `o2b brain unprotect` removes that.
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct UninstallArgs {
    /// The host, such as claude-code; `o2b install` shows which have it
    #[arg(long, value_name = "HOST")]
    target: String,
    /// Remove a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Flags,
}

/// Removes what install wrote, and says so if lessons stay in instruction files.
pub fn uninstall(context: &Context, args: UninstallArgs, json: bool) -> Result<Reply> {
    let request = Request {
        operation: Operation::Uninstall,
        target: args.target,
        force: args.force,
        project: None,
    };
    let reply = apply(context, &request, &args.consent, json, Format::Json)?;
    Ok(match check::lessons_stay(context) {
        Some(notice) => reply.followed_by(&notice),
        None => reply,
    })
}

/// Link o2b, o2b-hook and vault-log to this program
///
/// It never replaces a real file, another tool's link, or a link to an install that stays where it
/// is. It exits 1 if one of those has a name.
#[derive(Debug, clap::Args)]
pub struct InstallCliArgs {
    /// The folder for the links [default: ~/.local/bin]
    #[arg(long, value_name = "DIR")]
    bindir: Option<PathBuf>,
}

/// Makes the links, and warns if their folder is not on `PATH`.
pub fn install_cli(context: &Context, args: &InstallCliArgs) -> Result<Reply> {
    let folder =
        args.bindir.as_ref().map_or_else(|| context.dirs.links(), |folder| context.resolve(folder));
    let links = links::install(context, &folder)?;
    let rows = links
        .iter()
        .map(|link| [context.display(&link.path), link.change.to_string(), link.why.clone()]);
    let is_whole = links.iter().all(|link| link.change != Change::Left);
    let advice = if is_whole {
        ""
    } else {
        "To use this o2b there, remove what was left and run this again."
    };
    let is_on_path =
        std::env::split_paths(context.env("PATH").unwrap_or_default()).any(|named| named == folder);
    let warning =
        (!is_on_path).then(|| format!("{} is not on your PATH", context.display(&folder)));
    let text = format!("{}{advice}", rows.collect::<Table>().render());
    Ok(Reply::new(&json!({ "links": links }), text).with_warnings(warning).passed(is_whole))
}

/// Lists each receipt, with the files that it covers.
pub fn receipts(context: &Context) -> Result<Reply> {
    let receipts = receipt::list(context, &context.vault()?)?;
    let mut table = Table::with_header(&["RECEIPT", "TIME", "STATE", "CONSENT", "WHAT"]);
    for Listed { id, state, receipt } in &receipts {
        let details = &receipt.details;
        let consent = format!("{} ({})", receipt.actor, details.consent).replace(" ()", "");
        let what = format!("{} {}", receipt.action, receipt.target);
        table.row([id, &receipt.timestamp.to_string(), &state.to_string(), &consent, &what]);
        for file in &details.files {
            table.row(["", "", "", "", &format!("· {}", context.display(&file.path))]);
        }
    }
    let text = if receipts.is_empty() {
        "Nothing has been written to a host yet.".to_owned()
    } else {
        table.render()
    };
    Ok(Reply::new(&json!({ "receipts": receipts }), text))
}

/// Take back one change to a host's files or to a note, and keep later edits
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct UndoArgs {
    /// An id from `o2b receipts` or `o2b brain writes`
    receipt: String,
    #[command(flatten)]
    consent: Flags,
}

/// Reverses one receipt or one write of a note, as a consent lane.
pub fn undo(context: &Context, args: &UndoArgs, json: bool) -> Result<Reply> {
    Ok(consent::reply(context, &setup::undo(context, &args.receipt, &args.consent.request(json))?))
}
