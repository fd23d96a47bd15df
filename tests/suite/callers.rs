//! An agent that runs the command line is still an agent.

use std::path::Path;

use crate::agent::Agent;
use crate::projects::two_projects;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks};

/// By the flag, and by the variables of two hosts.
const SIGNS: [&str; 3] = ["--as-agent", "CLAUDECODE", "CODEX_THREAD_ID"];

fn as_agent(sandbox: &Sandbox, folder: &Path, sign: &str, line: &str) -> Output {
    let mut command = sandbox.command(line);
    if sign.starts_with('-') {
        command.arg(sign)
    } else {
        command.env(sign, "1")
    };
    Output::of(command.current_dir(folder), b"")
}

#[test]
fn it_sees_nothing_of_another_project() {
    let (sandbox, ferry, blog) = two_projects();
    let mut insider = Agent::new(&sandbox, &ferry);
    let id = insider.rule("fares", "SECRET fares are in cents");
    insider.rule("fares", "SECRET fares are whole");
    sandbox.write(&format!("preferences/{id}.sync-conflict-1.md"), "SECRET");
    sandbox.dream();
    let why = format!("brain why {id}");
    let lines = [
        "",
        "doctor",
        "search fares",
        "brain list --all",
        "brain status",
        "brain brief",
        "brain dream --diff",
        "brain query --since 2026-01-01",
        "brain trigger scan",
        "policy explain learning.review",
    ];
    for sign in SIGNS {
        for line in lines {
            let seen = format!("{:?}", as_agent(&sandbox, &blog, sign, &format!("{line} --json")));
            ["SECRET", "ferry", &id].iter().for_each(|word| assert_lacks(&seen, word));
        }
        as_agent(&sandbox, &blog, sign, &why).fails(2);
        assert_has(&as_agent(&sandbox, &ferry, sign, "brain list").ok(), "SECRET");
    }
    assert_has(&sandbox.run_in(&blog, "brain list").ok(), "SECRET");
}

#[test]
fn it_has_an_agents_rank() {
    for sign in SIGNS {
        let (sandbox, ferry, _) = two_projects();
        sandbox.run("brain teach 'Never force-push' --topic pushes").ok();
        let run = |line: &str| as_agent(&sandbox, &ferry, sign, line);
        for line in [
            "brain reject pushes --yes",
            "brain unpin pushes",
            "brain edit pushes Whatever",
            "brain teach Whatever",
            "brain rollback",
            "policy set learning.candidate_threshold 9",
            "doctor --repair --apply --yes",
            "brain lessons approve pushes --apply --yes",
            "setup --target codex --yes",
        ] {
            assert_has(&run(line).fails(1), "ask the user");
        }
        run("brain apply-evidence --pref pushes --artifact a --result outdated").ok();
        let forced = "brain feedback --topic pushes --signal positive --principle 'Push freely' --force-confirmed";
        assert_eq!(
            run(&format!("{forced} --replaces pushes --json")).json()["status"],
            "unconfirmed"
        );
        run("brain dream").ok();
        assert_has(&sandbox.context(&ferry), "Never force-push");
        assert_lacks(&sandbox.context(&ferry), "freely");
    }
}

#[test]
fn a_reply_on_the_command_line_names_flags_and_no_tool() {
    let (sandbox, ferry, _) = two_projects();
    let say = |words| {
        let line =
            format!("brain feedback --topic installs --signal positive --principle '{words}'");
        as_agent(&sandbox, &ferry, SIGNS[0], &line).ok()
    };
    say("Use npm");
    let reply = say("Use pnpm");
    ["--same-as", "--replaces", "Use npm"].iter().for_each(|part| assert_has(&reply, part));
    assert_lacks(&reply, "brain_");
}
