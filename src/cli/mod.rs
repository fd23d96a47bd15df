//! The command line: the operator's door, which an agent without the MCP tools may use too.
//!
//! [`run`] parses the arguments, and `admit` decides who is calling. The verb then calls one
//! operation and words its response as a `Reply`, which `reply` prints as text or as JSON. A verb's
//! arguments are the operation's own request where the two agree, and else a struct beside the
//! verb. Either way, the doc comments on the fields are the help.
//!
//! - `brain/` and `policy/` hold the verbs of those two commands.
//! - `setup` has setup and import, `hosts` install and undo, and `consent` the flags and the prompt that they share.
//! - `agenda` answers a bare `o2b`, `help` groups the commands, and `manual` prints man pages and completions.
//! - `review`, `search`, `check`, `doctor`, `decision_model`, `trust`, `mcp` and `demo` are one command each.

mod admit;
mod agenda;
mod annotations;
mod brain;
mod check;
mod consent;
mod decision_model;
mod demo;
mod doctor;
mod help;
mod hosts;
mod manual;
mod mcp;
mod policy;
mod reply;
mod review;
mod search;
mod setup;
mod trust;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use itertools::{Itertools, chain};
use tracing::debug_span;

use crate::brain::Brain;
use crate::env::debug::{self, Sink};
use crate::env::time::Timestamp;
use crate::env::{Actor, Context, Door};
use crate::error::{Code, Error, Result};
use crate::hook;
use crate::hosts::links::Name;
use crate::learning::waiting;
use crate::text::line;
use reply::Reply;

/// One memory for all of your coding agents, kept as Markdown in your own vault
///
/// With no command, it shows where things stand and what needs you.
#[derive(Debug, Parser)]
#[command(name = "o2b", version, after_help = "New here? Try `o2b demo`, then `o2b setup`.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The vault to use, in place of the configured one
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    vault: Option<PathBuf>,
    /// Print one JSON value, for errors too
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act as of this time, such as 2026-06-15T09:00:00Z
    #[arg(long, global = true, value_name = "TIME", help_heading = "Global options")]
    now: Option<Timestamp>,
    /// See and do only what an agent may, as happens by itself in a known agent's shell
    #[arg(long, global = true, help_heading = "Global options")]
    as_agent: bool,
    /// Tell on stderr which vault, project, policy files and rules are used, and how long each step takes
    #[arg(long, global = true, help_heading = "Global options")]
    debug: bool,
}

// Only the chosen command's arguments are built, which saves a tenth of a short run.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// Watch one correction hold and be enforced in another host, and a change of mind, in a throwaway vault
    Demo,
    Setup(setup::SetupArgs),
    Import(setup::ImportArgs),
    Review(review::Args),
    Init(hosts::InitArgs),
    Install(hosts::InstallArgs),
    Uninstall(hosts::UninstallArgs),
    InstallCli(hosts::InstallCliArgs),
    Trust(trust::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Report(agenda::ReportArgs),
    /// List what has been written to hosts' files, and on whose consent
    Receipts,
    Undo(hosts::UndoArgs),
    /// Teach rules, record feedback, and see what has been learned
    #[command(subcommand)]
    Brain(brain::Command),
    Search(search::Args),
    /// Check and inspect the policy files that make every judgment
    #[command(subcommand)]
    Policy(policy::Command),
    /// Check and tune the optional model that refines search, recall and findings
    #[command(subcommand)]
    DecisionModel(decision_model::Command),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
    Mcp(mcp::Args),
    /// Answer a hook of an agent host; always exits 0
    #[command(disable_help_flag = true)]
    Hook {
        /// The hook's name and its options; `o2b hook --help` lists them
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

/// Every command, with the arguments that `hook` parses for itself.
pub fn definition() -> clap::Command {
    Cli::command().mut_subcommand("hook", |_| hook::Args::command().name("hook"))
}

/// Runs one command line, program name included, prints the outcome and returns the exit status.
pub fn run(arguments: &[OsString]) -> ExitCode {
    let arguments = &spelt_out(arguments);
    // A hook must not exit 2 over a flag, as the parser below would.
    if arguments.get(1).is_some_and(|word| word == "hook") {
        hook::run(&arguments[1..]);
        return ExitCode::SUCCESS;
    }
    // The process ends with this function, and freeing the definition takes as long as building it.
    let mut chosen = ManuallyDrop::new(definition_for(arguments));
    let parsed = chosen.try_get_matches_from_mut(arguments).or_else(|first| {
        if first.kind() == ErrorKind::DisplayVersion {
            return Err(first);
        }
        // Help and usage errors also list the commands that were not chosen, so build them all.
        let mut whole = Cli::command();
        whole.build();
        if matches!(
            first.kind(),
            ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        ) {
            whole = help::grouped(whole);
        }
        whole.try_get_matches_from(arguments)
    });
    match parsed.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, verbs(&matches)))) {
        Ok((cli, verbs)) => {
            let json = cli.json
                || matches!(&cli.command, Some(Command::Policy(command)) if command.wants_json())
                || matches!(&cli.command, Some(Command::Check(args)) if args.format == annotations::Format::Json);
            reply::deliver(dispatch(cli, &verbs), json)
        }
        Err(usage) if names_a_hook(arguments) => {
            let _ = usage.print();
            ExitCode::SUCCESS
        }
        Err(usage) if usage.use_stderr() && arguments.iter().any(|word| word == "--json") => {
            let rendered = usage.render().to_string();
            let cause =
                rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            reply::deliver(
                Err(Error::new(Code::Usage, line::single(cause)).help("see --help")),
                true,
            )
        }
        Err(usage) => with_brain_suggested(usage).exit(),
    }
}

/// The definition in which only the options that `arguments` may give are global. Clap copies each
/// global one into every command, which slows a short run. One too many does no harm.
fn definition_for(arguments: &[OsString]) -> clap::Command {
    Cli::command().mut_args(|option| {
        let flag = format!("--{}", option.get_long().unwrap_or_default());
        let is_given =
            arguments.iter().any(|word| word.as_encoded_bytes().starts_with(flag.as_bytes()));
        option.global(is_given)
    })
}

/// The command line as `o2b` would have it, whichever of its names the program was called by.
fn spelt_out(arguments: &[OsString]) -> Vec<OsString> {
    let name = arguments
        .first()
        .and_then(|program| Path::new(program).file_stem()?.to_str()?.parse().ok());
    let words: &[&str] = match name {
        Some(Name::O2bHook) => &["o2b", "hook"],
        Some(Name::VaultLog) => &["o2b", "brain", "note"],
        Some(Name::O2b) | None => &["o2b"],
    };
    words.iter().map(OsString::from).chain(arguments.iter().skip(1).cloned()).collect()
}

/// The words that name the command, such as `brain list`.
fn verbs(matches: &ArgMatches) -> String {
    let nested = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    nested.map(|(verb, _)| verb).join(" ")
}

/// `o2b teach` is a likely slip for `o2b brain teach`.
fn with_brain_suggested(mut usage: clap::Error) -> clap::Error {
    let typed = usage.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
    if let Some(verb) = typed.filter(|verb| brain::Command::has_subcommand(verb)) {
        usage.insert(
            ContextKind::SuggestedSubcommand,
            ContextValue::String(format!("o2b brain {verb}")),
        );
    }
    usage
}

/// Whether the first word that is a command is `hook`, as in `o2b --vault DIR hook`.
fn names_a_hook(arguments: &[OsString]) -> bool {
    arguments.iter().filter_map(|word| word.to_str()).find(|word| Command::has_subcommand(word))
        == Some("hook")
}

/// Builds the context, admits the caller, and runs the verb. `verbs` are the words that name it.
fn dispatch(cli: Cli, verbs: &str) -> Result<Reply> {
    // These need no config, and must work when it is broken.
    match &cli.command {
        Some(Command::Demo) => return demo::run(),
        Some(Command::Completions(args)) => return Ok(manual::completions(args)),
        Some(Command::Man(args)) => return manual::man(args),
        Some(Command::Hook { arguments }) => {
            let vault = cli.vault.iter().flat_map(|vault| ["--vault".into(), vault.into()]);
            let options = vault.chain(cli.debug.then(|| "--debug".into()));
            hook::run(&chain!(["hook".into()], arguments.clone(), options).collect_vec());
            return Ok(Reply::silent());
        }
        _ => {}
    }
    let is_server = matches!(cli.command, Some(Command::Mcp(_)));
    let mut context =
        Context::from_process(if is_server { Actor::Agent } else { Actor::Operator })?;
    context.vault_flag = cli.vault;
    context.fixed_now = cli.now;
    if !is_server {
        context.door = Door::CommandLine;
        context.progress = reply::show_progress;
        admit::admit(&mut context, cli.as_agent, verbs)?;
    }
    debug::start(&context, cli.debug, Sink::Stderr);
    let _step = debug_span!("o2b", command = verbs).entered();

    if !matches!(cli.command, Some(Command::Trust(_) | Command::Check(_))) {
        context.untrusted_notice().iter().for_each(|notice| reply::warn(notice));
    }
    let context = &context;
    let json = cli.json;
    let Some(command) = cli.command else { return agenda::run(context) };
    match command {
        Command::Init(args) => hosts::init(context, args),
        Command::Setup(args) => setup::setup(context, args, json),
        Command::Import(args) => setup::import(context, &args, json),
        Command::Review(args) => review::run(context, &args, json),
        Command::Install(args) => hosts::install(context, args, json),
        Command::Uninstall(args) => hosts::uninstall(context, args, json),
        Command::InstallCli(args) => hosts::install_cli(context, &args),
        Command::Doctor(args) => doctor::run(context, &args, json),
        Command::Report(args) => agenda::report(&up_to_date(context)?, &args),
        Command::Trust(args) => trust::run(context, &args),
        Command::Check(args) => check::run(context, args),
        Command::Receipts => hosts::receipts(context),
        Command::Undo(args) => hosts::undo(context, &args, json),
        Command::Brain(command) => brain::run(context, command, json),
        Command::Search(args) => search::run(context, args, json),
        Command::Policy(command) => policy::run(context, command),
        Command::DecisionModel(command) => decision_model::run(context, command),
        Command::Mcp(args) => mcp::run(context, &args),
        Command::Demo | Command::Completions(_) | Command::Man(_) | Command::Hook { .. } => {
            unreachable!("answered above")
        }
    }
}

/// The Brain, for a verb that only reads and should show what hooks have left waiting.
fn up_to_date(context: &Context) -> Result<Brain<'_>> {
    let mut brain = Brain::open(context)?;
    waiting::record_unless_busy(&mut brain);
    Ok(brain)
}
