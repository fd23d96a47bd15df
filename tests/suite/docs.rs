//! The manual is true: its commands run, and its generated pages are current.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use o2b::text::markdown;
use regex::Regex;
use serde_json::json;

use crate::agent::Agent;
use crate::lessons::proven;
use crate::provider::{Provider, reply};
use crate::sandbox::{Output, Sandbox, assert_has, files_under, source};
#[cfg(unix)]
use crate::terminal::Terminal;
use crate::toy_model;

fn pages() -> Vec<(String, String)> {
    let folders = ["docs", "hooks", "install", "examples"].into_iter().flat_map(|folder| {
        files_under(&source(folder))
            .into_iter()
            .map(move |(name, text)| (format!("{folder}/{name}"), text))
    });
    let top = ["README.md", "CHANGELOG.md"]
        .map(|name| (name.to_owned(), fs::read_to_string(source(name)).unwrap()));
    folders.chain(top).filter(|(name, _)| name.ends_with(".md")).collect()
}

/// The lines of a page's `sh` blocks that call o2b.
fn script(page: &str) -> String {
    let blocks = markdown::fences(page).into_iter().filter(|fence| fence.info == "sh");
    let lines = blocks.flat_map(|fence| page[fence.span].lines());
    let calls = lines.filter(|line| {
        line.starts_with("o2b") || line.contains("(o2b ") || line.contains("| o2b ")
    });
    calls.flat_map(|line| [line, "\n"]).collect()
}

/// Makes what the page's examples speak of, and returns its script with the ids that they got.
fn stage(sandbox: &Sandbox, provider: &Provider, script: &str) -> String {
    let mut script = script.to_owned();
    let mut fill = |example: &str, make: &dyn Fn() -> serde_json::Value| {
        if script.contains(example) {
            script = script.replace(example, make().as_str().unwrap());
        }
    };
    sandbox.write_note("Projects/Ferry.md", "The tide table, and [[Nowhere]].");
    sandbox.write_note("AGENTS.md", "Mine.\n");
    fill("20260301-9f2c41d7", &|| sandbox.apply("install --target kiro")["receipt"].take());
    fill("note-20260301-1a2b3c4d", &|| {
        Agent::new(sandbox, &sandbox.home)
            .call("brain_create_note", json!({ "path": "Plan.md", "content": "Sail." }));
        sandbox.json("brain writes")["writes"][0]["id"].take()
    });
    fill("tr-46d6b3", &|| {
        sandbox.run("brain teach 'Never mind no-mocks' --topic mocks --scope git").ok();
        sandbox.json("brain trigger scan")["created"][0]["id"].take()
    });
    let turn = json!({ "type": "user", "message": { "role": "user", "content": "Hello" } });
    sandbox.write_home(".claude/projects/a/1.jsonl", turn.to_string());
    if script.contains("decision-model") {
        provider.will_answer([reply("typesafe", &json!({ "ping": { "noul": 1 } })).into()]);
        let config = ".config/open-second-brain/config.yaml";
        let route = format!(
            "decision_model_enabled: true\ndecision_model_provider: laya\ndecision_model_base_url: {}\n",
            provider.url
        );
        sandbox.write_home(config, sandbox.read_home(config) + route.as_str());
    }
    // No test reaches the model hub, so the model that a page would fetch is there already.
    toy_model::install(sandbox);
    // With no samples yet, a fit says how many it needs.
    script.replace("fit --use rerank", "fit --use rerank | grep 'more samples'")
}

#[cfg(unix)]
#[test]
fn the_commands_of_each_page_run_on_a_terminal() {
    let prepared = proven(&["small-commits", "no-mocks"]).files();
    let provider = Provider::start();
    let scripts: Vec<_> = pages()
        .into_iter()
        .map(|(name, page)| (name, script(&page)))
        .filter(|(_, script)| !script.is_empty())
        .collect();
    assert!(scripts.len() > 20);
    for (name, script) in scripts {
        let sandbox = Sandbox::new();
        prepared.iter().for_each(|(name, text)| sandbox.write(name, text));
        let o2b = format!("exec '{}' \"$@\" --now {}", env!("CARGO_BIN_EXE_o2b"), sandbox.now());
        for (program, line) in
            [("o2b", o2b.as_str()), ("jq", r#"sed -n 's/^  "digest": "\(.*\)",/\1/p'"#)]
        {
            sandbox.write_home(&format!("bin/{program}"), format!("#!/bin/sh\n{line}\n"));
            fs::set_permissions(
                sandbox.home.join("bin").join(program),
                fs::Permissions::from_mode(0o755),
            )
            .unwrap();
        }
        let mut shell = sandbox.program("/bin/sh");
        shell
            .args(["-exc", &stage(&sandbox, &provider, &script)])
            .env("PATH", format!("{}/bin:/usr/bin:/bin", sandbox.home.display()));
        let (status, screen) = Terminal::start(shell).answer(&"y\n".repeat(script.lines().count()));
        assert_eq!(status, Some(0), "{name}:\n{screen}");
    }
}

/// In the docs, and in what the program and its policies tell people to run.
#[test]
fn each_command_and_option_that_is_named_exists() {
    let mut definition = o2b::cli::definition();
    let spans = Regex::new(
        r#"[`"]o2b ((?:brain|policy|search|install|doctor|setup|decision-model) [^`"\n]+)"#,
    )
    .unwrap();
    definition.build();
    let texts = pages()
        .into_iter()
        .chain(files_under(&source("src")))
        .chain(files_under(&source("policies")));
    for (name, text) in texts {
        for line in spans.captures_iter(&text).map(|found| found[1].to_owned()) {
            let mut command = &definition;
            for word in line.split(' ') {
                let is_plain = word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
                if let Some(long) =
                    word.strip_prefix("--").filter(|long| is_plain && !long.is_empty())
                {
                    assert!(
                        command.get_arguments().any(|arg| arg.get_long() == Some(long)),
                        "{name}: {line}"
                    );
                } else if let Some(inner) = command.find_subcommand(word) {
                    command = inner;
                } else {
                    assert!(!is_plain || !command.is_subcommand_required_set(), "{name}: {line}");
                }
            }
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let links = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (name, page) in pages() {
        for link in links.captures_iter(&page) {
            let target = if link[1].is_empty() {
                source(&name)
            } else {
                source(&name).with_file_name(&link[1])
            };
            let has_heading = |wanted: regex::Match<'_>| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|row| row.starts_with('#') && anchor(row) == wanted.as_str())
            };
            assert!(target.exists() && link.get(2).is_none_or(has_heading), "{name}: {}", &link[0]);
        }
    }
}

#[test]
fn the_command_reference_is_that_of_the_definitions() {
    let generated = Sandbox::bare().run("man --markdown").ok();
    crate::sandbox::assert_generated("docs/cli-reference.md", &generated);
}

#[test]
fn every_kind_of_event_is_documented() {
    let page = fs::read_to_string(source("docs/observability.md")).unwrap();
    for kind in <o2b::brain::log::Kind as strum::VariantArray>::VARIANTS {
        assert_has(&page, &format!("`{}`", <&str>::from(kind)));
    }
}

#[test]
fn completions_and_man_pages_know_every_command() {
    let sandbox = Sandbox::bare();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&sandbox.run(&format!("completions {shell}")).ok(), "refresh-blocks");
    }
    assert_has(&sandbox.run("man").ok(), ".TH o2b 1");
    sandbox.run("man man1").ok();
    assert_has(&sandbox.read_home("man1/o2b-brain-teach.1"), r"\-\-project");
    assert_has(&sandbox.read_home("man1/o2b-hook.1"), r"active\-inject");
}

#[cfg(unix)]
#[test]
fn a_long_reply_comes_whole_through_a_pipe_and_a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.write_note("long.md", "tide table ".repeat(100_000));
    let line = "search expand long.md --json --limit 500";
    assert!(sandbox.run(line).ok().len() > 1_000_000);
    let mut shell = sandbox.program("/bin/sh");
    shell.args([
        "-c",
        &format!("{{ '{}' {line}; echo $? >&2; }} | head -n 1", env!("CARGO_BIN_EXE_o2b")),
    ]);
    let output = Output::of(&mut shell, b"");
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("{\n", "0\n"));
}

#[test]
fn help_leads_with_daily_use_and_names_every_command_once() {
    let mut definition = o2b::cli::definition();
    definition.build();
    for (line, first, command) in [
        ("--help", "setup", &definition),
        ("brain --help", "teach", definition.find_subcommand("brain").unwrap()),
    ] {
        let help = Sandbox::bare().run(line).ok();
        assert_has(&help, &format!("\n\nEvery day:\n  {first} "));
        for verb in command.get_subcommands() {
            assert_eq!(help.matches(&format!("\n  {} ", verb.get_name())).count(), 1, "{verb}");
        }
    }
}
