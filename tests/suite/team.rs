//! Rules that a team shares through its repository: `export`, `trust` and `o2b check`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::checks::twice;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under, source};

const FILE: &str = "work/.o2b/rules/generated.toml";

/// A sandbox whose repository has one exported rule.
fn exported() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox.run(r"brain teach 'Leave generated code alone' --topic generated --forbid-command protoc --forbid-path gen/ --forbid-text '\bTODO\b' --applies-to '*.rs'").ok();
    sandbox.apply("brain enforce generated --mode deny");
    sandbox.run_in(&project, "brain export generated").ok();
    assert!(!project.join(".o2b").exists());
    sandbox.run_in(&project, "brain export generated --apply --yes").ok();
    (sandbox, project)
}

fn with_path(mut command: std::process::Command, folder: &Path) -> Output {
    Output::of(command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder), b"")
}

fn git(sandbox: &Sandbox, folder: &Path, line: &str) {
    let mut git = sandbox.program("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.org"]).args(line.split(' '));
    with_path(git, folder).ok();
}

#[test]
fn an_exported_rule_is_a_policy_file_with_tests() {
    let (sandbox, project) = exported();
    insta::assert_snapshot!(sandbox.read_home(FILE));
    assert_has(&sandbox.run(&format!("policy test {FILE}")).ok(), "4 tests passed");
    sandbox.run_in(&project, "policy lint . --deny-warnings").ok();
    assert_eq!(sandbox.run_in(&project, "brain status --json").json()["hints"], json!([]));
    let text = sandbox.read_home(FILE);
    for (changed, command, said) in [
        (text.replacen("\"protoc\"]", "\"buf\"]", 1), "test", "running protoc"),
        (text.replacen("\"gen/\"]", "\"gen/[\"]", 1), "lint", "never closed"),
        (
            format!("{text}[[rules.tool_call]]\nid = 'operators-commands'\ndisabled = true\n"),
            "lint",
            "only `tables.checks`",
        ),
    ] {
        sandbox.write_home(FILE, changed);
        assert_has(&sandbox.run_in(&project, &format!("policy {command}")).fails(1), said);
    }
    sandbox.edit("preferences/pref-generated.md", "pinned:", "visibility: private\npinned:");
    assert_has(&sandbox.run_in(&project, "brain export generated").fails(1), "private");
}

#[test]
fn rejecting_or_forgetting_it_names_the_file_that_still_has_it() {
    let (sandbox, project) = exported();
    for line in ["brain reject generated --yes", "brain forget ret-generated --json"] {
        assert_has(&sandbox.run_in(&project, line).ok(), FILE);
    }
}

#[test]
fn it_holds_for_a_teammate_only_while_they_trust_the_file_as_it_is() {
    let text = exported().0.read_home(FILE).replace("applies_to = [\"*.rs\"]\n", "");
    let mate = Sandbox::new();
    let project = mate.project();
    mate.write_home(FILE, &text);
    assert_eq!(twice(&mate, &project, "protoc"), "allow allow");
    assert_has(&mate.context(&project), "o2b trust");
    assert_lacks(&mate.context(&project), "generated code");

    assert_has(&mate.run("trust work").ok(), "Leave generated code alone (deny: running `protoc`");
    assert_eq!(twice(&mate, &project.join("src"), "protoc"), "deny deny");
    assert_has(&mate.context(&project), "(of this repository) — Leave generated code alone");
    mate.write_home(FILE, text.replace('\n', "\r\n"));
    assert_eq!(twice(&mate, &project, "protoc"), "deny deny");

    mate.write_home(FILE, text.replace("\"protoc\"]", "\"protoc\", \"ls\"]"));
    assert_eq!(twice(&mate, &project, "protoc; ls"), "allow allow");
    assert_has(&mate.run("trust --list").ok(), "has changed");
    mate.run("trust work").ok();
    assert_eq!(twice(&mate, &project, "ls"), "deny deny");
    assert_eq!(twice(&mate, &project, "rm .o2b/rules/generated.toml"), "ask ask");
    mate.run("trust work --remove").ok();
    assert_eq!(twice(&mate, &project, "ls"), "allow allow");
    mate.write_home(FILE, text.replacen("mode = \"deny\"", "mode = \"never\"", 1));
    assert_has(&mate.run("trust work").fails(1), "never");
}

#[test]
fn check_holds_a_diff_against_the_rules_with_no_vault_and_no_trust() {
    let text = exported().0.read_home(FILE);
    let ci = Sandbox::bare();
    let project = ci.home.join("work");
    ci.write_home(FILE, &text);
    ci.write_home("work/gen/old.bin", [0, 1]);
    ci.write_home("work/old.rs", "// TODO\n");
    ci.write_home("work/.gitattributes", "*.rs -diff\n");
    for line in ["init -q -b main", "add .", "commit -qm Start", "checkout -qb topic"] {
        git(&ci, &project, line);
    }
    let check =
        |options: &str| with_path(ci.command(&format!("check {options}")), &project.join(".o2b"));
    let places = |options: &str| {
        let report: Value =
            serde_json::from_str(&check(&format!("{options} --json")).stdout).unwrap();
        let found = report["violations"].as_array().unwrap().iter();
        found
            .map(|found| format!("{}:{}", found["path"].as_str().unwrap(), found["line"]))
            .collect::<Vec<_>>()
    };
    assert_has(&check("--base main").ok(), "0 violations");

    git(&ci, &project, "mv old.rs moved.rs");
    git(&ci, &project, "mv gen/old.bin old.bin");
    ci.write_home("work/é \"b\".rs", "fine\n++ b/x\r\n  // TODO\n");
    ci.write_home("work/notes.md", "TODO\n");
    let both = ["gen/old.bin:null", "é \"b\".rs:3"];
    assert_eq!(places("--staged"), both[..1]);
    assert_eq!(places(""), both);
    git(&ci, &project, "add .");
    git(&ci, &project, "commit -qm Work");
    assert_eq!(places("--base main"), both);
    assert_has(
        &check("--base main --format github").fails(1),
        "::error file=é \"b\".rs,line=3,col=6",
    );
    let sarif: Value = serde_json::from_str(&check("--base main --format sarif").fails(1)).unwrap();
    assert_eq!(column(&sarif["runs"][0]["results"], "ruleId"), ["generated"; 2]);
    assert_has(&check("--base nowhere").fails(2), "fetch-depth");

    let wide: Vec<_> =
        "\u{feff}fine\r\n// TODO\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    ci.write_home("work/wide.rs", wide);
    ci.write_home("work/nul.rs", "\0\n// TODO\n");
    ci.write_home("work/binary.rs", b"\0\xff\x80 TODO ");
    git(&ci, &project, "add .");
    assert_eq!([places(""), places("--staged")], [["nul.rs:2", "wide.rs:2"]; 2]);
    git(&ci, &project, "reset -q --hard");

    ci.write_home(FILE, text.replace("mode = \"deny\"", "mode = \"observe\""));
    assert_has(&check("--base main").ok(), "2 violations");
    ci.write_home(FILE, text.replace("forbid_path", "forbid_paths"));
    assert_has(&check("").fails(1), "forbid_paths");
    assert!(!ci.home.join(".local").exists());
}

#[test]
fn the_example_repository_passes_its_own_checks() {
    let sandbox = Sandbox::bare();
    let example = source("examples/team-repository");
    assert!(files_under(&example.join(".o2b/rules")).len() > 1);
    for command in ["lint --deny-warnings", "test"] {
        sandbox.run(&format!("policy {command} {}", example.display())).ok();
    }
    assert_has(
        &fs::read_to_string(example.join(".pre-commit-config.yaml")).unwrap(),
        "o2b check --staged",
    );
}
