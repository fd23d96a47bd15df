//! The pre-tool hook with a hundred checks in force, beside two other guards.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::installation::Installation;
use crate::measure::{Figure, Job};
use crate::workload::Size;
use crate::{Args, Result, in_turns, workload};

pub const NAME: &str = "100 checks";
const CHECKS: usize = 100;
const PROGRAMS: [&str; 10] =
    ["git", "npm", "cargo", "docker", "kubectl", "terraform", "make", "gh", "aws", "pip"];
/// Its programs have patterns, and it breaks none of them.
const LINE: &str =
    "cd crates/api && cargo test --workspace 2>&1 | tee test.log && git status --short";
const FORBIDDEN: &str = "git reset --hard && git verb0 --force";

/// Prints a row for each call and each of the peers that `args` names.
pub fn compare(args: &Args) -> Result<()> {
    let ours = with_checks()?;
    let source = "export function total(items: Item[]) {\n  return items.length;\n}\n".repeat(20);
    let shell = |line: &str| payload(&ours, "Bash", &json!({ "command": line }));
    let file = ours.project().join("src/total.ts");
    let edit = json!({ "file_path": file, "old_string": "// total", "new_string": source });
    let [forbidden, line, edit] = [shell(FORBIDDEN), shell(LINE), payload(&ours, "Edit", &edit)];

    let hook = || ours.job("hook pretool-host-backup");
    ours.run(&Job { input: &forbidden, proof: "deny", ..hook() })?;
    let row = |call: &str, input: &str, peer: &str, job: Option<Job<'_>>, target: u32| {
        let own = Job { input, ..hook() };
        let figures = in_turns([&own].into_iter().chain(&job), |job| ours.measure(job, || Ok(())));
        figures.map(|figures| print(&format!("{NAME}, {call}{peer}"), &figures, target))
    };

    let safety_net = args.safety_net.as_deref().map(|program| words(program, "hook --claude-code"));
    let fed = |input| safety_net.clone().map(|words| Job { words, input, ..Job::default() });
    fed(&forbidden).map_or(Ok(()), |job| ours.run(&Job { proof: "deny", ..job }))?;
    row("a shell line", &line, ", beside cc-safety-net", fed(&line), 20)?;
    row("an edit", &edit, ", beside cc-safety-net", fed(&edit), 20)?;

    if let Some(program) = &args.codex {
        let rules = (0..CHECKS).map(|number| {
            let pattern = json!(command(number).split(' ').collect::<Vec<_>>());
            format!("prefix_rule(pattern = {pattern}, decision = \"forbidden\")\n")
        });
        fs::write(ours.project().with_file_name("checks.rules"), rules.collect::<String>())?;
        // It takes one command, and no shell line.
        let check = |command: &str, proof| {
            let words =
                words(program, &format!("execpolicy check --rules checks.rules -- {command}"));
            Job { words, proof, ..Job::default() }
        };
        ours.run(&check(&command(0), "forbidden"))?;
        let job = check("cargo test --workspace", "matchedRules");
        row("a shell line", &line, ", beside `codex execpolicy check`", Some(job), 3)?;
    }
    Ok(())
}

/// A year's vault with six checks in ten on commands, two on paths and two on text. Every third is approved.
fn with_checks() -> Result<Installation> {
    let ours = Installation::ours()?;
    fs::remove_dir_all(ours.policies())?;
    workload::year_of_use(&ours.vault, Size::Usual)?;
    fs::create_dir_all(ours.project().join(".git"))?;
    fs::write(ours.project().join(".git/HEAD"), "ref: refs/heads/topic\n")?;
    for number in 0..CHECKS {
        let mode = if number % 3 == 0 { "deny" } else { "remind" };
        let mut job = ours.job(&format!("brain enforce rule-{number} --mode {mode} --apply --yes"));
        job.words.push(match number / 10 {
            0..6 => format!("--forbid-command={}", command(number)),
            6 => format!("--forbid-path=generated{number}/"),
            7 => format!("--forbid-path=db/**/*.v{number}.sql"),
            _ => format!(r"--forbid-text=\blegacy{number}\.\w+\("),
        });
        ours.run(&job)?;
    }
    Ok(ours)
}

fn command(number: usize) -> String {
    format!("{} verb{number} --force", PROGRAMS[number % PROGRAMS.len()])
}

fn payload(ours: &Installation, tool: &str, input: &Value) -> String {
    let cwd = ours.project();
    json!({ "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": cwd, "tool_name": tool, "tool_input": input }).to_string()
}

fn words(program: &Path, line: &str) -> Vec<String> {
    [program.display().to_string()].into_iter().chain(line.split(' ').map(str::to_owned)).collect()
}

fn print(name: &str, figures: &[Figure], target: u32) {
    let ours = &figures[0];
    let peer = figures
        .get(1)
        .map_or(" |".to_owned(), |peer| format!("{peer} | {:.1}×", peer.against(ours)));
    println!("| {name} | {ours} | {peer} | {target}× | | |");
}
