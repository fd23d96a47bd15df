//! The commands in `o2b --help` and `o2b brain --help`, in groups that start with those of daily use.
//!
//! clap has one heading for all of a command's verbs. So [`grouped`] has it render each group by itself.

use clap::Command;

use super::reply::BOLD;

/// Each heading with its verbs. One that no group names goes under [`REST`].
type Groups = &'static [(&'static str, &'static [&'static str])];

const OF_O2B: Groups = &[
    ("Every day", &["setup", "import", "review", "brain", "search", "report", "doctor", "undo"]),
    ("Hosts and vaults", &["demo", "init", "install", "uninstall", "install-cli", "receipts"]),
    ("Teams and policies", &["trust", "check", "policy", "decision-model"]),
    ("Run by hosts", &["mcp", "hook"]),
];
const OF_BRAIN: Groups = &[
    ("Every day", &["teach", "list", "why", "edit", "enforce", "reject", "forget", "status"]),
    (
        "Changing rules",
        &["pin", "unpin", "merge", "restore", "share", "unshare", "adopt", "export", "rollback"],
    ),
    ("Looking things up", &["brief", "trigger", "query", "truth", "writes"]),
    ("Recording", &["feedback", "apply-evidence", "note", "scan-inline", "import-session"]),
    ("Approving", &["lessons", "skill-proposals", "write-session"]),
    ("Upkeep", &["dream", "maintenance", "protect", "unprotect", "init", "upgrade", "doctor"]),
];
const REST: &str = "More";

/// `o2b`, which has been built, with its help in groups.
pub fn grouped(o2b: Command) -> Command {
    with_groups(o2b.mut_subcommand("brain", |brain| with_groups(brain, OF_BRAIN)), OF_O2B)
}

fn with_groups(mut command: Command, groups: Groups) -> Command {
    let verbs = |names: &[&str]| {
        names.iter().filter_map(|name| command.find_subcommand(name)).collect::<Vec<_>>()
    };
    let is_named =
        |verb: &&Command| groups.iter().any(|(_, names)| names.contains(&verb.get_name()));
    let rest = command.get_subcommands().filter(|verb| !is_named(verb)).collect();
    let sections =
        groups.iter().map(|(heading, names)| (*heading, verbs(names))).chain([(REST, rest)]);
    let listing: String = sections.map(|(heading, verbs)| section(heading, &verbs)).collect();

    let usage = command.render_usage().ansi().to_string();
    command.mut_subcommands(|verb| verb.hide(true)).help_template(format!(
        "{{about-with-newline}}\n{usage}\n\n{listing}{{all-args}}{{after-help}}"
    ))
}

fn section(heading: &str, verbs: &[&Command]) -> String {
    let rows = verbs.iter().enumerate().map(|(place, &verb)| verb.clone().display_order(place));
    let mut group = Command::new("")
        .subcommands(rows)
        .disable_help_subcommand(true)
        .help_template("{subcommands}");
    let heading_style = BOLD.underline();
    format!("{heading_style}{heading}:{heading_style:#}\n{}\n", group.render_help().ansi())
}
