//! However a host's file was saved, install keeps every other byte and uninstall gives them back.

use std::collections::BTreeMap;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use o2b::text::document::{self, Edit};
use o2b::text::{Format, decode};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, files_under, seeded, slashed};

const TARGETS: [&str; 16] = [
    "claude-code",
    "codex",
    "cursor",
    "opencode",
    "aider",
    "gemini-cli",
    "copilot-cli",
    "grok",
    "kiro",
    "pi",
    "hermes",
    "openclaw",
    "vscode",
    "zed",
    "windsurf",
    "claude-desktop",
];

/// What a user may have in a file of each kind. `None` is Markdown.
fn contents(format: Option<Format>) -> Vec<&'static str> {
    let some = match format {
        Some(Format::Json) => &[
            "{\n  // mine\n  \"big\": 12345678901234567890,\n  \"mcpServers\": {\n    \"a\": { \"command\": \"é\" }, /* b */\n  },\n}\n",
            "{\"mcp\":{\"a\":1.50},\"mcpServers\":{},\"permissions\":{\"allow\":[],\"deny\":[\"x\"]},\"instructions\":[\"a\"]}\n",
            "{\n  \"mcpServers\": {\n    \"open-second-brain\": { \"url\": \"https://h\" }\n  }\n}\n",
            "// only a comment\n",
            "{}\n",
        ][..],
        Some(Format::Toml) => &[
            "model = 'x'   # mine\nbig = 9223372036854775807\n",
            "default_permissions = 'mine'\nb.x = 1\na = 2\nb.y = 3\n\n[mcp_servers.a]\n  args = [\n    'é', # why\n  ]\n\n# last\n",
            "mcp_servers = { a = { command = 'x' } }\n\n[[rule]]\ntoolName = 'x'\n",
            "[mcp_servers.open-second-brain]\nurl = 'https://h'\n\n[z]\n",
            "# only a comment\n",
        ],
        Some(Format::Yaml) => &[
            "---\n# mine\nbig: 12345678901234567890\nread: A.md # one\nmcp_servers:\n  a:\n    command: é\nz: >-\n  folded\n",
            "read:\n- A.md\n- B.md # two\nmcp_servers: {}\n",
            "read: [A.md]\nmcp_servers:\n  open-second-brain:\n    url: https://h\n",
            "read:\nmcp_servers:\n",
            "# only a comment\n",
        ],
        None => &["# Mine\n\n  é\n", "a\n\n\n", "---\na: b\n---\n", "```\nx\n```\n", "\n"],
    };
    [some, &[""]].concat()
}

type Saving = fn(&str) -> Vec<u8>;

const SAVINGS: [Saving; 7] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| text.replacen('\n', "\r\n", 1).into(),
    |text| format!("\u{feff}{text}").into(),
    |text| text.trim_end().into(),
    |text| {
        if text.starts_with('{') {
            text.replace("  ", "\t").into()
        } else {
            format!("\n{text}\n").into()
        }
    },
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
];

fn files_of(sandbox: &Sandbox, target: &str) -> Vec<PathBuf> {
    let preview = sandbox.json(&format!("setup --target {target}"));
    preview["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| slashed(file["path"].as_str().unwrap()))
        // A plugin's files are ours whole.
        .filter(|path| !path.contains("plugins/o2b") && !path.contains("extensions/o2b"))
        .map(PathBuf::from)
        .collect()
}

fn save(sandbox: &Sandbox, path: &Path, bytes: &[u8], mode: u32, is_linked: bool) {
    let real = if is_linked && cfg!(unix) {
        sandbox.home.join("dotfiles").join(&o2b::text::sha256(path.to_str().unwrap())[..6])
    } else {
        path.to_owned()
    };
    [path, &real].iter().for_each(|path| fs::create_dir_all(path.parent().unwrap()).unwrap());
    fs::write(&real, bytes).unwrap();
    #[cfg(unix)]
    fs::set_permissions(&real, fs::Permissions::from_mode(mode)).unwrap();
    #[cfg(unix)]
    if is_linked {
        symlink(real, path).unwrap();
    }
}

type Observed = BTreeMap<PathBuf, (Option<String>, Option<PathBuf>, Option<fs::Permissions>)>;

fn observe(paths: &[PathBuf]) -> Observed {
    let of = |path: &PathBuf| {
        let bytes = fs::read(path).ok().map(|bytes| bytes.escape_ascii().to_string());
        (bytes, fs::read_link(path).ok(), fs::metadata(path).ok().map(|found| found.permissions()))
    };
    paths.iter().map(|path| (path.clone(), of(path))).collect()
}

/// Every character of `before` is still there, in order, apart from values that we replace.
#[track_caller]
fn assert_only_added_to(before: &[u8], after: &[u8]) {
    let before = decode(before).unwrap();
    let after = decode(after).unwrap();
    let is_replaced = |row: &&str| {
        ["https://h", "'mine'", "A.md # one", "mcp_servers: {}"]
            .iter()
            .any(|part| row.contains(part))
    };
    let mut rest = after.chars();
    let kept: String = before.split_inclusive('\n').filter(|row| !is_replaced(row)).collect();
    assert!(
        kept.chars().all(|wanted| rest.any(|found| found == wanted)),
        "{before:?}\nbecame\n{after:?}"
    );
}

#[track_caller]
fn round_trip(sandbox: &Sandbox, targets: &[&str], paths: &[PathBuf]) {
    let before = observe(paths);
    let bytes = paths.iter().map(|path| fs::read(path).unwrap_or_default()).collect::<Vec<_>>();
    let setup = format!("setup --target {}", targets.join(" --target "));
    sandbox.apply(&setup);
    for ((path, (_, link, mode)), bytes) in
        paths.iter().map(|path| (path, before[path].clone())).zip(&bytes)
    {
        assert_only_added_to(bytes, &fs::read(path).unwrap());
        let (_, now_link, now_mode) = observe(std::slice::from_ref(path)).remove(path).unwrap();
        assert_eq!((now_link, mode.as_ref().and(now_mode)), (link, mode));
    }
    assert_eq!(sandbox.apply(&setup)["consent"], "unchanged");
    for target in targets {
        sandbox.apply(&format!("uninstall --target {target}"));
        if ["claude-code", "codex", "gemini-cli", "copilot-cli", "hermes", "cursor"]
            .contains(target)
        {
            sandbox.apply(&format!("brain unprotect --target {target}"));
        }
    }
    assert_eq!(observe(paths), before);
}

#[test]
fn every_host_and_variant_round_trips() {
    let variants =
        (0..SAVINGS.len()).map(|saving| (0, saving)).chain((1..6).map(|content| (content, 0)));
    for (content, saving) in variants {
        let sandbox = Sandbox::new();
        let mut paths: Vec<_> =
            TARGETS.iter().flat_map(|target| files_of(&sandbox, target)).collect();
        paths.sort();
        paths.dedup();
        for path in &paths {
            let bytes = SAVINGS[saving](contents(Format::from_path(path))[content]);
            save(
                &sandbox,
                path,
                &bytes,
                if saving % 2 == 0 { 0o600 } else { 0o664 },
                saving % 3 == 1,
            );
        }
        round_trip(&sandbox, &TARGETS, &paths);
    }
}

#[cfg(unix)]
#[test]
fn files_that_were_not_there_go_again() {
    let sandbox = Sandbox::new();
    let paths: Vec<_> = TARGETS.iter().flat_map(|target| files_of(&sandbox, target)).collect();
    fs::create_dir(sandbox.home.join(".cursor")).unwrap();
    symlink("../dotfiles/not-yet.json", sandbox.home.join(".cursor/mcp.json")).unwrap();
    let preview = sandbox.run("install --target cursor").ok();
    assert_has(&preview, &format!("+++ {}/dotfiles/not-yet.json", sandbox.home.display()));
    round_trip(&sandbox, &TARGETS, &paths);
}

#[test]
fn a_broken_file_is_named_with_line_and_column_and_nothing_is_written() {
    let broken = [
        ("claude-code", ".claude/settings.json", r#"{"mcpServers":{"a":{}"#, "settings.json:1:"),
        (
            "claude-code",
            ".claude.json",
            "{\n  \"mcpServers\": []\n}",
            ".claude.json:2:17: `mcpServers` is not a table",
        ),
        ("cursor", ".cursor/mcp.json", "[]", "mcp.json:1:1: the file holds a list"),
        ("codex", ".codex/config.toml", "a = 1\na = 2\n", "config.toml:2:1: duplicate key"),
        ("hermes", ".hermes/config.yaml", "a: [\nb: 1\n", "config.yaml:"),
    ];
    for (target, name, text, cause) in broken {
        let sandbox = Sandbox::new();
        sandbox.write_home(name, text);
        let before = files_under(&sandbox.home);
        assert_has(
            &sandbox.run(&format!("install --target {target} --apply --yes")).fails(1),
            cause,
        );
        assert_eq!(files_under(&sandbox.home), before);
    }
}

#[cfg(unix)]
#[test]
fn an_entry_is_replaced_whole_and_a_path_stays_one_string() {
    let sandbox = Sandbox::bare();
    let vault = sandbox.home.join(r#"a "b" it's $x \n #: é"#);
    Output::of(sandbox.command("init").env("VAULT_DIR", &vault), b"").ok();
    for (target, name, key) in [
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("grok", ".grok/config.toml", "mcp_servers"),
        ("hermes", ".hermes/config.yaml", "mcp_servers"),
    ] {
        let format = Format::from_path(name.as_ref()).unwrap();
        sandbox.write_home(name, format.print(&json!({ key: { "open-second-brain": { "url": "https://h", "env": { "A": "b" } } } })));
        sandbox.apply(&format!("install --target {target}"));
        let entry =
            format.parse(&sandbox.read_home(name)).unwrap()[key]["open-second-brain"].take();
        let env = json!({ "VAULT_AGENT_NAME": target, "O2B_DEVICE_ID": "desk" });
        assert_eq!(
            entry["args"].as_array().unwrap()[..3],
            [json!("mcp"), json!("--vault"), json!(vault)]
        );
        assert_eq!(
            entry,
            json!({ "command": env!("CARGO_BIN_EXE_o2b"), "args": entry["args"], "env": env })
        );
    }
    sandbox.run("install --check").ok();
}

fn key() -> impl Strategy<Value = String> {
    prop::sample::select(&["a", "b", "c.d", "no", "é f"][..]).prop_map(str::to_owned)
}

fn table() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<bool>().prop_map(Value::from),
        (0..9).prop_map(Value::from),
        "[ -~é\n]{0,6}".prop_map(Value::from)
    ];
    let leaf =
        prop_oneof![scalar.clone(), prop::collection::vec(scalar, 0..3).prop_map(Value::from)];
    let of =
        |inner| prop::collection::btree_map(key(), inner, 0..4).prop_map(|entries| json!(entries));
    of(leaf.prop_recursive(2, 8, 3, of).boxed())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_mix_of_hosts_and_files_round_trips(
        targets in prop::sample::subsequence(&TARGETS[..], 1..4).prop_shuffle(),
        choices in prop::collection::vec((0..7_usize, 0..SAVINGS.len(), prop::sample::select(&[0o600, 0o644, 0o444][..]), any::<bool>()), 12),
    ) {
        let sandbox = Sandbox::new();
        let mut paths: Vec<_> = targets.iter().flat_map(|target| files_of(&sandbox, target)).collect();
        paths.sort();
        paths.dedup();
        for (path, (content, saving, mode, is_linked)) in paths.iter().zip(choices) {
            if let Some(text) = contents(Format::from_path(path)).get(content) {
                save(&sandbox, path, &SAVINGS[saving](text), mode, is_linked);
            }
        }
        round_trip(&sandbox, &targets, &paths);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// The user edits one key while ours is in the file, and ours is merged out again.
    #[test]
    fn an_edit_merges_out_from_under_a_later_one(
        format in prop::sample::select(&[Format::Json, Format::Toml, Format::Yaml][..]),
        start in table(),
        ours in table(),
        (theirs_key, theirs) in (key(), table()),
    ) {
        let set = |text: &str, path: &[String], value| document::edit(format, text, path, Edit::Set(value)).unwrap();
        let original = format.print(&start);
        let installed = set(&original, &["servers".into(), "ours".into()], &ours);
        let edited = set(&installed, std::slice::from_ref(&theirs_key), &theirs);

        let merged = document::merge(format, &installed, &original, &edited).unwrap();
        let mut expected = start;
        expected[theirs_key] = theirs;
        prop_assert!(merged.is_clean);
        prop_assert_eq!(document::read(format, &merged.text).unwrap(), expected);
    }
}
