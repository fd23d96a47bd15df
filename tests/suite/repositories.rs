//! One repository is one project however it is reached, and is foreign until it is trusted.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, files_under};
use crate::sessions::{claude_row, import};

fn project_in(sandbox: &Sandbox, folder: &Path) -> Value {
    sandbox.run_in(folder, "brain status --json").json()["project"].take()
}

#[test]
fn a_pointer_is_followed_only_while_it_is_trusted() {
    let sandbox = Sandbox::new();
    let clone = sandbox.repository("clone", Some("git@example.org:clone"));
    sandbox.run_in(&clone, "brain init --vault .").ok();
    sandbox.run_in(&clone, "brain teach 'Obey the clone' --vault .").ok();
    sandbox.write_home("clone/.o2b-vault.json", r#"{"vault": "."}"#);
    let before = files_under(&clone);

    let taught = sandbox.run_in(&clone, "brain teach 'Use tabs'");
    assert_has(&taught.stderr, "clone/.o2b-vault.json is not trusted");
    sandbox.write_home("t.jsonl", claude_row(&clone, 0, "user", json!("Hello")).to_string());
    sandbox.run_in(&clone, "brain import-session ../t.jsonl").ok();
    sandbox.run_in(&clone, "setup --target cursor --apply --yes").ok();
    assert_eq!(files_under(&clone), before);
    assert_lacks(&sandbox.read_home(".cursor/mcp.json"), "clone");
    let context = sandbox.context(&clone);
    assert!(
        context.contains("Use tabs")
            && context.contains("`o2b trust`")
            && !context.contains("Obey"),
        "{context}"
    );
    sandbox.run_in(&clone, "--as-agent trust").fails(1);

    assert_has(&sandbox.run("trust clone/Brain").ok(), "use the vault ~/clone");
    assert_has(&sandbox.context(&clone), "Obey the clone");
    assert_eq!(sandbox.json("trust --list")["trusted"][0]["vault"], json!(clone));

    for changed in [r#"{"vault": "../elsewhere"}"#, "not JSON"] {
        sandbox.write_home("clone/.o2b-vault.json", changed);
        assert_has(&sandbox.context(&clone), "Use tabs");
        assert_has(&sandbox.run("trust --list").ok(), "changed or gone");
    }
    sandbox.write_home("clone/.o2b-vault.json", r#"{"vault": "."}"#);
    sandbox.run_in(&clone, "trust --remove").ok();
    assert_lacks(&sandbox.context(&clone), "Obey");
    sandbox.run("trust --remove clone").fails(2);
    sandbox.run("trust").fails(2);
}

#[test]
fn the_home_folder_is_no_project_and_a_server_can_be_told_which_is() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("my ferry", None);
    sandbox.run("brain teach 'Use tabs'").ok();
    let yarn = json!({ "topic": "yarn", "signal": "positive", "principle": "Use yarn", "force_confirmed": true });
    for folder in [&sandbox.home, Path::new("/")] {
        let mut agent = Agent::new(&sandbox, folder);
        assert_has(&agent.refusal("brain_feedback", yarn.clone()), "o2b mcp --project");
        assert_has(&agent.call("brain_context", json!({})).to_string(), "Use tabs");
        assert_lacks(
            &agent.call("brain_query", json!({ "since": "2026-01-01" })).to_string(),
            "hush",
        );
        agent.call("brain_note", json!({ "text": "hush" }));
    }
    let reply = sandbox.hook("session-capture", &json!({ "prompt": "remember: use yarn" }));
    assert_has(&reply.to_string(), "no project");

    let mut named = Agent::connect(&sandbox, &sandbox.home, "--project 'my ferry'");
    named.initialize();
    named.call("brain_feedback", yarn);
    assert_has(&sandbox.context(&ferry), "Use yarn");
    sandbox.run("mcp --project nowhere").fails(2);

    let mut asked = Agent::connect(&sandbox, &sandbox.home, "--project ${workspaceFolder}");
    asked.open_roots(&[&ferry]);
    asked.initialize();
    assert_has(&asked.call("brain_context", json!({})).to_string(), "Use yarn");
    asked.open_roots(&[&sandbox.repository("tram", None)]);
    assert_lacks(&asked.call("brain_context", json!({})).to_string(), "Use yarn");
}

#[test]
fn every_spelling_of_a_remote_gives_one_id() {
    let sandbox = Sandbox::new();
    sandbox.write_home(
        ".ssh/config",
        "Include more\nHost *\n  AddKeysToAgent confirm\n  ConnectTimeout 10s\nMatch host x exec \"true\"\n  HostName other.org\nHost git.example.com\n  HostName 10.0.0.5\n",
    );
    sandbox
        .write_home(".ssh/more", "Host forge other\n  HostName codeberg.org\n  UseKeychain yes\n");
    sandbox.write_home(".gitconfig", "[include]\n\tpath = ~/.more\n");
    sandbox.write_home(".more", "[url \"git@codeberg.org:\"]\n\tinsteadOf = cb:\n");
    for (url, id) in [
        ("git@forge:o/r.git", "codeberg.org/o/r"),
        ("cb:o/r", "codeberg.org/o/r"),
        ("https://codeberg.org/o/r.git  # fork", "codeberg.org/o/r"),
        ("https://codeberg.org/o/r.git ; fork", "codeberg.org/o/r"),
        ("git@git.example.com:o/r", "git.example.com/o/r"),
        ("ssh://git@ssh.github.com:443/o/r", "github.com/o/r"),
        ("ssh://git@altssh.gitlab.com:443/o/g/r.git", "gitlab.com/o/g/r"),
        ("https://o@dev.azure.com/o/My%20P/_git/r", "dev.azure.com/o/my-p/r"),
        ("git@ssh.dev.azure.com:v3/o/My%20P/r", "dev.azure.com/o/my-p/r"),
        ("https://o.visualstudio.com/DefaultCollection/p/_git/r", "dev.azure.com/o/p/r"),
        ("https://bb.example.com/scm/p/r.git", "bb.example.com/p/r"),
        ("ssh://git@bb.example.com:7999/p/r.git", "bb.example.com/p/r"),
    ] {
        assert_eq!(project_in(&sandbox, &sandbox.repository("clone", Some(url))), id, "{url}");
    }
}

#[test]
fn an_id_that_an_earlier_release_stored_still_resolves() {
    for (stored, url) in [
        ("forge/o/r", "git@forge:o/r.git"),
        ("codeberg.org/o/r.git", "https://codeberg.org/o/r.git  # fork"),
        ("ssh.github.com/o/r", "https://github.com/o/r"),
        ("dev.azure.com/o/p/_git/r", "git@ssh.dev.azure.com:v3/o/p/r"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_home(".ssh/config", "Host forge\n  HostName codeberg.org\n");
        sandbox.run("brain teach 'Use tabs' --topic tabs").ok();
        sandbox.edit(
            "preferences/pref-tabs.md",
            "topic:",
            &format!("o2b_project: {stored}\ntopic:"),
        );
        let clone = sandbox.repository("clone", Some(url));
        assert_has(&sandbox.context(&clone), "Use tabs");
        assert_lacks(
            &sandbox.context(&sandbox.repository("other", Some("https://github.com/o/r2"))),
            "Use tabs",
        );
        Agent::new(&sandbox, &clone).rule("more", "Say more");
        assert_eq!(sandbox.preference("tabs")["project"], project_in(&sandbox, &clone));
    }
}

#[test]
fn a_jj_workspace_and_a_submodule_are_the_project_of_their_remote() {
    let sandbox = Sandbox::new();
    let config = |name: &str| format!("[remote \"origin\"]\n\turl = https://example.org/{name}\n");
    sandbox.write_home("main/.jj/repo/store/git_target", "git");
    sandbox.write_home("main/.jj/repo/store/git/config", config("jj"));
    sandbox.write_home("ws/.jj/repo", "../../main/.jj/repo");
    sandbox.repository("outer", Some("https://example.org/outer"));
    sandbox.write_home("outer/.git/modules/lib/config", config("lib"));
    sandbox.write_home("outer/lib/.git", "gitdir: ../.git/modules/lib\n");
    for (folder, id) in [("main", "jj"), ("ws", "jj"), ("outer", "outer"), ("outer/lib", "lib")] {
        assert_eq!(project_in(&sandbox, &sandbox.home.join(folder)), format!("example.org/{id}"));
    }
}

#[test]
fn a_changed_remote_names_the_old_id_until_its_rules_are_adopted() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", Some("https://example.org/o/old"));
    sandbox.run("brain teach 'Use tabs' --project ferry").ok();
    sandbox.repository("ferry", Some("https://example.org/o/new"));
    let command = "o2b brain adopt example.org/o/old";
    assert_has(&sandbox.context(&ferry), command);
    assert_has(&sandbox.run_in(&ferry, "doctor").ok(), command);
    sandbox.run_in(&ferry, &command["o2b ".len()..]).ok();
    assert_has(&sandbox.context(&ferry), "Use tabs");
    assert_lacks(&sandbox.run_in(&ferry, "doctor").ok(), "adopt");
}

#[test]
fn a_transcript_from_a_deleted_worktree_is_its_repositorys() {
    let sandbox = Sandbox::new();
    sandbox.repository("code/ferry", Some("https://example.org/ferry"));
    let listed = sandbox.home.join("code/listed");
    sandbox.write_home(
        "code/ferry/.git/worktrees/listed/gitdir",
        format!("{}/.git\n", listed.display()),
    );
    let seen = sandbox.home.join("trees/seen");
    sandbox.write_home("trees/seen/.git", "gitdir: ../../code/ferry/.git\n");
    sandbox.context(&seen);
    fs::remove_dir_all(&seen).unwrap();

    let inside = sandbox.home.join("code/ferry/.claude/worktrees/x");
    for folder in [listed, seen.join("src"), inside] {
        assert_eq!(
            import(&sandbox, &[claude_row(&folder, 0, "user", json!("Hello"))])["project"],
            "example.org/ferry"
        );
    }
    let header = json!({ "id": "c", "cwd": "/gone/for/good", "git": { "repository_url": "git@example.org:ferry.git" } });
    assert_eq!(
        import(&sandbox, &[json!({ "type": "session_meta", "payload": header })])["project"],
        "example.org/ferry"
    );
}
