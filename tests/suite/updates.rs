//! The plugin, its launcher and the links, through updates.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, source};

const CACHE: &str = ".claude/plugins/cache/market/open-second-brain";
const NAMES: [&str; 3] = ["o2b", "o2b-hook", "vault-log"];

/// The plugin's files under `folder`, without a binary.
fn plugin(sandbox: &Sandbox, folder: &str) -> PathBuf {
    for name in ["hooks/launch", "hooks/hooks.json", ".claude-plugin/plugin.json"] {
        sandbox.write_home(&format!("{folder}/{name}"), fs::read(source(name)).unwrap());
    }
    sandbox.home.join(folder)
}

fn staged(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let root = plugin(sandbox, folder);
    fs::create_dir(root.join("bin")).unwrap();
    // By another process, or a test that forks meanwhile would hold the file open for writing.
    Output::of(
        sandbox.program("/bin/cp").arg(env!("CARGO_BIN_EXE_o2b")).arg(root.join("bin/o2b")),
        b"",
    )
    .ok();
    root
}

/// Every hook command in a host's file.
fn commands(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains(" hook ") || text.contains("launch") => {
            vec![text.clone()]
        }
        Value::Array(items) => items.iter().flat_map(commands).collect(),
        Value::Object(entries) => entries.values().flat_map(commands).collect(),
        _ => Vec::new(),
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
fn shell(sandbox: &Sandbox, command: &str, root: Option<&Path>, session: &str) -> String {
    let mut shell = sandbox.program("/bin/sh");
    shell
        .args(["-c", command])
        .env("PATH", format!("{}/.local/bin:/usr/bin:/bin", sandbox.home.display()));
    shell.envs(root.map(|root| ("CLAUDE_PLUGIN_ROOT", root)));
    Output::of(
        &mut shell,
        json!({ "hook_event_name": "SessionStart", "session_id": session }).to_string().as_bytes(),
    )
    .ok()
}

/// All that the plugin's hooks say at the start of a session.
#[track_caller]
fn start(sandbox: &Sandbox, root: Option<&Path>, session: &str) -> String {
    let commands = commands(&read_json(&source("hooks/hooks.json"))["hooks"]["SessionStart"]);
    commands.iter().map(|command| shell(sandbox, command, root, session)).collect()
}

fn taught() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Be brief'").ok();
    sandbox
}

fn link(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.home.join(".local/bin").join(name)
}

#[test]
fn a_rotated_cache_heals_at_the_next_start_and_a_lost_binary_blocks_nothing() {
    let sandbox = taught();
    let old = staged(&sandbox, &format!("{CACHE}/0.1.0"));
    let o2b =
        |line: &str| Output::of(sandbox.program(old.join("bin/o2b")).args(line.split(' ')), b"");
    assert_has(&o2b("install --target codex --apply --yes").fails(1), "install-cli");
    o2b("install-cli").ok();
    o2b("setup --target claude-code --target codex --target gemini-cli --target copilot-cli --target cursor --apply --yes").ok();
    let files = [
        ".claude/settings.json",
        ".codex/hooks.json",
        ".gemini/settings.json",
        ".copilot/hooks/open-second-brain.json",
        ".cursor/hooks.json",
    ];
    let installed = files.map(|name| sandbox.read_home(name));
    installed
        .iter()
        .chain([&sandbox.read_home(".claude.json")])
        .for_each(|text| assert_lacks(text, "plugins/cache"));

    let new = staged(&sandbox, &format!("{CACHE}/0.2.0"));
    fs::remove_dir_all(&old).unwrap();
    assert_has(&start(&sandbox, Some(&new), "a"), "Be brief");
    NAMES.iter().for_each(|name| {
        assert_eq!(fs::read_link(link(&sandbox, name)).unwrap(), new.join("bin/o2b"))
    });
    // Codex's trust is in the very characters of each command.
    Output::of(
        sandbox
            .program(new.join("bin/o2b"))
            .args("install --target codex --apply --yes".split(' ')),
        b"",
    )
    .ok();
    assert_eq!(files.map(|name| sandbox.read_home(name)), installed);
    assert_has(&start(&sandbox, None, "b"), "Be brief");
    shell(&sandbox, "vault-log 'Shipped it'", None, "");
    assert_eq!(sandbox.events("note"), 1);

    // A downgrade moves the links once the later version has gone, and not before.
    let older = staged(&sandbox, &format!("{CACHE}/0.1.0"));
    start(&sandbox, Some(&older), "c");
    assert_eq!(fs::read_link(link(&sandbox, "o2b")).unwrap(), new.join("bin/o2b"));
    fs::remove_dir_all(&new).unwrap();
    start(&sandbox, Some(&older), "c");
    assert_eq!(fs::read_link(link(&sandbox, "o2b")).unwrap(), older.join("bin/o2b"));

    fs::remove_dir_all(sandbox.home.join(CACHE)).unwrap();
    let paths = files
        .map(|name| sandbox.home.join(name))
        .into_iter()
        .chain(["hooks/hooks.json", "hooks/codex.json"].map(source));
    for commands in paths.map(|path| commands(&read_json(&path))) {
        assert!(commands.len() >= 4);
        for command in commands {
            assert!(command.ends_with("; exit 0"));
            assert_eq!(shell(&sandbox, &command, Some(&older), "d"), "");
        }
    }
}

#[test]
fn a_real_file_a_foreign_link_and_a_stable_checkout_keep_their_names() {
    let sandbox = taught();
    let checkout = staged(&sandbox, "srv/open-second-brain");
    let hermes = sandbox.home.join("hermes-plugin");
    symlink(&checkout, &hermes).unwrap();
    sandbox.write_home(".local/bin/vault-log", "mine");
    symlink("/bin/true", link(&sandbox, "o2b-hook")).unwrap();
    symlink(hermes.join("hooks/launch"), sandbox.home.join("launch")).unwrap();
    assert_has(
        &Output::of(sandbox.program("/bin/sh").args(["launch", "install-cli"]), b"").fails(1),
        "It is a real file",
    );
    let links = || NAMES.map(|name| fs::read_link(link(&sandbox, name)).ok());
    let before = [Some(checkout.join("bin/o2b")), Some("/bin/true".into()), None];
    assert_eq!(links(), before);

    assert_has(&start(&sandbox, Some(&hermes), "a"), "Be brief");
    assert_has(
        &start(&sandbox, Some(&staged(&sandbox, &format!("{CACHE}/0.2.0"))), "b"),
        "Be brief",
    );
    sandbox.run("install-cli").fails(1);
    assert_eq!((links(), sandbox.read_home(".local/bin/vault-log")), (before, "mine".to_owned()));
}

#[test]
fn a_missing_or_older_binary_is_named_with_the_command_that_gets_it() {
    let sandbox = taught();
    let root = plugin(&sandbox, "it's \"here\"");
    let told = || {
        serde_json::from_str::<Value>(&start(&sandbox, Some(&root), "a")).unwrap()["systemMessage"]
            .to_string()
    };
    assert_has(
        &told(),
        "o2b is not installed, so this session has no memory. Get it with: cargo install",
    );

    sandbox.write_home("old", "#!/bin/sh\n[ \"$1\" != --version ] || echo o2b 0.0.9\nexit 2\n");
    fs::set_permissions(sandbox.home.join("old"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir_all(link(&sandbox, "")).unwrap();
    symlink(sandbox.home.join("old"), link(&sandbox, "o2b")).unwrap();
    assert_has(&told(), "(0.0.9) is older than the plugin");

    fs::remove_file(link(&sandbox, "o2b")).unwrap();
    sandbox.run("install-cli").ok();
    assert_eq!(told(), "null");
}

#[test]
fn with_both_plugin_and_install_the_rules_come_once() {
    let sandbox = taught();
    sandbox.run("install-cli").ok();
    sandbox.apply("install --target claude-code");
    let root = plugin(&sandbox, &format!("{CACHE}/0.1.0"));
    let installed =
        &commands(&read_json(&sandbox.home.join(".claude/settings.json"))["hooks"]["SessionStart"])
            [0];
    for session in ["a", "a", "b"] {
        let said = std::thread::scope(|scope| {
            let mut hook = sandbox.program("/bin/sh");
            let payload =
                json!({ "hook_event_name": "SessionStart", "session_id": session }).to_string();
            let twin = scope
                .spawn(move || Output::of(hook.args(["-c", installed]), payload.as_bytes()).ok());
            [start(&sandbox, Some(&root), session), twin.join().unwrap()].concat()
        });
        assert_eq!(said.matches("Be brief").count(), 1);
    }
}

#[test]
fn the_manifests_are_of_this_release_and_both_hosts_get_the_same_hooks() {
    for name in [".claude-plugin/plugin.json", ".codex-plugin/plugin.json"] {
        assert_eq!(read_json(&source(name))["version"], env!("CARGO_PKG_VERSION"));
    }
    let [claude, codex] = ["hooks/hooks.json", "hooks/codex.json"]
        .map(|name| fs::read_to_string(source(name)).unwrap());
    assert_eq!(codex.replace(" --host codex", ""), claude);
}

#[test]
fn a_hook_of_ours_is_rewritten_in_its_place_and_goes_even_if_edited() {
    let sandbox = Sandbox::new();
    sandbox.apply("install --target codex");
    let path = sandbox.home.join(".codex/hooks.json");
    let mine = json!({ "hooks": [{ "type": "command", "command": "my hook" }] });
    let mut expected = read_json(&path);
    expected["hooks"]["PreToolUse"].as_array_mut().unwrap().push(mine.clone());
    let edit = || {
        fs::write(&path, format!("{expected:#}").replace("\"timeout\": 10", "\"timeout\": 30"))
            .unwrap()
    };
    edit();
    sandbox.apply("doctor --repair");
    assert_eq!(read_json(&path), expected);
    edit();
    sandbox.apply("uninstall --target codex");
    assert_eq!(read_json(&path), json!({ "hooks": { "PreToolUse": [mine] } }));
}
