//! Every command, tool and hook, on a small vault, the usual one and one ten times its size.
//!
//! `work.toml` lists what is run. [`survey`] prints the slowest first, and names what the list leaves out.

use std::fs;
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::installation::Installation;
use crate::measure::{in_words, median, time};
use crate::server::Server;
use crate::workload::{self, Size};
use crate::{Args, Result};

pub const NAME: &str = "Everything";
/// The first run of each row warms the caches, and is not counted.
const RUNS: usize = 4;
/// The exit status of a check that has run and found fault, as the doctor does.
const FOUND_FAULT: i32 = 1;

#[derive(Deserialize)]
struct Work {
    commands: Vec<String>,
    hooks: Vec<String>,
    calls: Vec<(String, Value)>,
}

struct Row {
    name: String,
    time: Duration,
    /// For a tool: what the server holds once the call has ended.
    megabytes: Option<u64>,
}

pub fn survey(args: &Args) -> Result<()> {
    let work: Work = toml::from_str(include_str!("work.toml"))?;
    let at = |size| measure(args, &work, size);
    let rows = itertools::izip!(at(Size::Small)?, at(Size::Usual)?, at(Size::Large)?)
        .sorted_by_key(|(_, usual, _)| usual.time)
        .rev();
    println!(
        "\n| Work | Small | Usual | 10× | Growth | The server then holds |\n|---|---|---|---|---|---|"
    );
    for (small, usual, large) in rows {
        let times = [&small, &usual, &large].map(|row| in_words(row.time)).join(" | ");
        let held = usual
            .megabytes
            .zip(large.megabytes)
            .map(|(usual, large)| format!("{usual} MB; {large} MB"));
        let growth = large.time.div_duration_f64(usual.time);
        println!("| {} | {times} | {growth:.1}× | {} |", usual.name, held.unwrap_or_default());
    }
    let is_timed = |verbs: &String| work.commands.iter().any(|line| line.starts_with(verbs));
    let others = verbs(&o2b::cli::definition())
        .into_iter()
        .filter(|verbs| !is_timed(verbs) && verbs != "mcp" && verbs != "hook");
    println!("\nNot timed here: {}.", others.format(", "));
    Ok(())
}

/// The words of every command below `command`.
fn verbs(command: &clap::Command) -> Vec<String> {
    let mut command = command.clone();
    command.build();
    let below =
        command.get_subcommands().filter(|verb| verb.get_name() != "help").flat_map(|verb| {
            let own = verb.get_name();
            match verbs(verb) {
                inner if inner.is_empty() => vec![own.to_owned()],
                inner => inner.iter().map(|inner| format!("{own} {inner}")).collect(),
            }
        });
    below.collect()
}

/// A vault with a year of use and its notes, and a repository with an instruction file and a session.
fn prepare(args: &Args, size: Size) -> Result<Installation> {
    let ours = Installation::ours()?;
    workload::year_of_use(&ours.vault, size)?;
    workload::notes(&ours.vault, args.vault.as_deref(), size)?;
    fs::write(ours.vault.join("Plan.md"), "Sail at dawn.\n")?;
    fs::create_dir_all(ours.vault.join("Brain/skills/dock"))?;
    fs::write(
        ours.vault.join("Brain/skills/dock/SKILL.md"),
        "---\nname: dock\ndescription: Dock a ferry\n---\nSlowly.\n",
    )?;

    let project = ours.project();
    time(ours.command("git").args(["init", "project"]), "", None)?;
    fs::write(
        project.join("CLAUDE.md"),
        "- Indent with tabs\n- Never edit the generated client\n",
    )?;
    let turn = |number: usize| {
        let message =
            json!({ "role": "user", "content": format!("Look at ferry number {number}") });
        json!({ "type": "user", "sessionId": "s0", "cwd": project, "timestamp": "2026-01-01T10:00:00Z", "message": message })
    };
    fs::write(project.with_file_name("session.jsonl"), (0..200).map(turn).join("\n"))?;
    for (policy, param) in [
        ("search", "candidates = 40"),
        ("triggers", "stale_days = 30"),
        ("learning", "candidate_threshold = 2"),
    ] {
        fs::write(
            project.with_file_name(format!("{policy}.toml")),
            format!("policy = '{policy}'\n[params]\n{param}\n"),
        )?;
    }
    for line in [
        "import --apply --yes",
        "brain dream",
        "search index",
        "policy set hosts.recall_inject true",
    ] {
        time(&mut ours.o2b(line), "", None)?;
    }
    Ok(ours)
}

fn measure(args: &Args, work: &Work, size: Size) -> Result<Vec<Row>> {
    let ours = prepare(args, size)?;
    let mut rows = Vec::new();

    for line in &work.commands {
        let time = repeat(|number| {
            let mut line = line.replace("$N", &number.to_string());
            if let Some((verb, _)) = line.split_once(" $TRIGGER") {
                // One trigger serves every run, since a small vault has few.
                let trigger = any_trigger(&ours)?;
                let opposite = if verb.contains(" un") {
                    verb.replace(" un", " ")
                } else {
                    verb.replace("trigger ", "trigger un")
                };
                ours.o2b(&format!("{opposite} {trigger}")).output()?;
                line = format!("{verb} {trigger}");
            }
            let may_find_fault = ["doctor", "check", "test"].iter().any(|verb| line.contains(verb));
            time(&mut ours.o2b(&line), "", may_find_fault.then_some(FOUND_FAULT))
        })?;
        rows.push(Row { name: format!("`o2b {line}`"), time, megabytes: None });
    }
    for hook in &work.hooks {
        let time = repeat(|number| {
            let payload = json!({
                "session_id": format!("s-{number}"), "cwd": ours.project(), "prompt": "Why does the sync plugin time out on large folders?",
                "tool_name": "Edit", "tool_input": { "file_path": ours.project().join("src/sync.rs") },
            });
            let input = if hook == "upkeep" { String::new() } else { payload.to_string() };
            time(&mut ours.o2b(&format!("hook {hook}")), &input, None)
        })?;
        rows.push(Row { name: format!("Hook `{hook}`"), time, megabytes: None });
    }
    for (tool, arguments) in &work.calls {
        // A server of its own, so that what it holds is this tool's doing.
        let mut server = Server::start(&ours)?;
        if let Some(missing) =
            server.tools.iter().find(|listed| work.calls.iter().all(|(tool, _)| tool != *listed))
        {
            return Err(format!("work.toml has no call of {missing}").into());
        }
        let time = repeat(|number| {
            server.time(
                tool,
                &serde_json::from_str(&arguments.to_string().replace("$N", &number.to_string()))?,
            )
        })?;
        let has_namesake = work.calls.iter().filter(|(other, _)| other == tool).count() > 1;
        let arguments = if has_namesake { format!(" {arguments}") } else { String::new() };
        rows.push(Row {
            name: format!("Tool `{tool}{arguments}`"),
            time,
            megabytes: Some(server.megabytes()?),
        });
    }
    Ok(rows)
}

fn repeat(run: impl FnMut(usize) -> Result<Duration>) -> Result<Duration> {
    let times = (0..RUNS).map(run).collect::<Result<Vec<_>>>()?;
    Ok(median(times[1..].to_vec()))
}

fn any_trigger(ours: &Installation) -> Result<String> {
    let files = workload::files(&ours.vault.join("Brain/triggers"))?;
    let first = files.iter().filter_map(|path| path.file_stem()?.to_str()).min();
    Ok(first.ok_or("there is no trigger")?.to_owned())
}
