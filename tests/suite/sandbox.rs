//! A home folder, a vault and a clock of the test's own, and ways to run `o2b` in them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chrono::{DateTime, TimeDelta};
use serde_json::{Value, json};

pub const DEVICE: &str = "desk";
pub const UPKEEP: &str = "OPEN_SECOND_BRAIN_BACKGROUND_UPKEEP";

pub struct Sandbox {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub vault: PathBuf,
    /// Days since 2026-03-01T09:00:00Z.
    day: Cell<i64>,
}

#[derive(Debug)]
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command may end without reading its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// What a hook printed, or null.
    #[track_caller]
    pub fn reply(self) -> Value {
        if self.status == Some(0) && self.stdout.is_empty() { Value::Null } else { self.json() }
    }

    /// Everything that a failing command printed.
    #[track_caller]
    pub fn fails(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{self:#?}");
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl Sandbox {
    /// A home with no vault in it.
    pub fn bare() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(folder.path()).unwrap();
        Self { vault: home.join("SecondBrain"), home, _folder: folder, day: Cell::new(0) }
    }

    pub fn new() -> Self {
        let sandbox = Self::bare();
        sandbox.run("init").ok();
        sandbox
    }

    /// A vault that counts as the TypeScript o2b does, and so leaves its learning to dreams.
    pub fn classic() -> Self {
        let sandbox = Self::new();
        sandbox
            .write("policies/classic.toml", include_str!("../../examples/learning/classic.toml"));
        sandbox
    }

    pub fn now(&self) -> String {
        let start = DateTime::parse_from_rfc3339("2026-03-01T09:00:00Z").unwrap();
        (start + TimeDelta::days(self.day.get())).format("%Y-%m-%dT%H:%M:%SZ").to_string()
    }

    pub fn wait_days(&self, days: i64) {
        self.day.set(self.day.get() + days);
    }

    /// `o2b` with an empty environment. `line` is split at spaces, except inside 'single quotes'.
    pub fn command(&self, line: &str) -> Command {
        let words = line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = self.program(env!("CARGO_BIN_EXE_o2b"));
        command.args(words).args(["--now", &self.now()]);
        command
    }

    /// Any program, in this sandbox. Nothing runs in the background unless a test asks for that.
    pub fn program(&self, path: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(path);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("TMPDIR", &self.home)
            .env("O2B_DEVICE_ID", DEVICE);
        if cfg!(windows) {
            // Without these, Windows names the real user's folders.
            command
                .env("USERPROFILE", &self.home)
                .env("TMP", &self.home)
                .env("APPDATA", self.home.join(".local/state"))
                .env("LOCALAPPDATA", self.home.join(".cache"))
                .envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        }
        command.env(UPKEEP, "off").current_dir(&self.home);
        command
    }

    /// A hook's reply to `payload`, or null if it says nothing.
    #[track_caller]
    pub fn hook(&self, line: &str, payload: &Value) -> Value {
        Output::of(&mut self.command(&format!("hook {line}")), payload.to_string().as_bytes())
            .reply()
    }

    pub fn run(&self, line: &str) -> Output {
        Output::of(&mut self.command(line), b"")
    }

    pub fn run_in(&self, folder: &Path, line: &str) -> Output {
        Output::of(self.command(line).current_dir(folder), b"")
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).json()
    }

    /// Runs a consent lane, and agrees.
    #[track_caller]
    pub fn apply(&self, line: &str) -> Value {
        self.json(&format!("{line} --apply --yes"))
    }

    /// How the table of hosts has one of them.
    #[track_caller]
    pub fn status(&self, target: &str) -> String {
        let hosts = self.json("install")["hosts"].take();
        let host = hosts.as_array().unwrap().iter().find(|host| host["target"] == target).unwrap();
        host["status"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn feedback(&self, times: usize, topic: &str, sign: &str, principle: &str) -> Value {
        let mut command = self.command(&format!("brain feedback --json --signal {sign}"));
        command.args(["--topic", topic, "--principle", principle]);
        (0..times).map(|_| Output::of(&mut command, b"").json()).last().unwrap()
    }

    #[track_caller]
    pub fn evidence(&self, times: usize, topic: &str, result: &str) {
        for number in 0..times {
            self.run(&format!(
                "brain apply-evidence --pref {topic} --artifact task-{number} --result {result}"
            ))
            .ok();
        }
    }

    #[track_caller]
    pub fn dream(&self) -> Value {
        self.json("brain dream")
    }

    /// As many signals as it takes, and a dream: a global rule on trial.
    #[track_caller]
    pub fn learn(&self, topic: &str, principle: &str) {
        let more =
            self.feedback(1, topic, "positive", principle)["signals_needed"].as_u64().unwrap();
        if more > 0 {
            self.feedback(more as usize, topic, "positive", principle);
        }
        self.dream();
    }

    #[track_caller]
    pub fn preference(&self, id: &str) -> Value {
        self.json(&format!("brain query --preference {id}"))["preference"].take()
    }

    /// What a session in `folder` starts with.
    #[track_caller]
    pub fn context(&self, folder: &Path) -> String {
        let payload = json!({ "hook_event_name": "SessionStart", "cwd": folder }).to_string();
        let reply = Output::of(&mut self.command("hook active-inject"), payload.as_bytes()).json();
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
    }

    /// Some repository, for a test that needs a project and does not care which.
    pub fn project(&self) -> PathBuf {
        self.repository("work", None)
    }

    /// A repository as git lays it out, with `remote` as its origin.
    pub fn repository(&self, name: &str, remote: Option<&str>) -> PathBuf {
        let remote =
            remote.map(|url| format!("[remote \"origin\"]\n\turl = {url}\n")).unwrap_or_default();
        self.write_home(
            &format!("{name}/.git/config"),
            format!("[core]\n\tbare = false\n{remote}"),
        );
        self.home.join(name)
    }

    /// A path under `Brain/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.vault.join("Brain").join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn read_home(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write_home(&format!("SecondBrain/Brain/{name}"), content);
    }

    /// A file of the vault, by its path there.
    pub fn write_note(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write_home(&format!("SecondBrain/{name}"), content);
    }

    #[track_caller]
    pub fn read_note(&self, name: &str) -> String {
        self.read_home(&format!("SecondBrain/{name}"))
    }

    pub fn write_home(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "no {old:?} in {text}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// The names of the Markdown files in a folder under `Brain/`.
    pub fn notes_in(&self, folder: &str) -> Vec<String> {
        let names = files_under(&self.path(folder)).into_keys();
        names.filter(|name| name.ends_with(".md") && !name.contains('/')).collect()
    }

    /// Every file under `Brain/`, with its text.
    pub fn files(&self) -> BTreeMap<String, String> {
        files_under(&self.path(""))
    }

    /// The rows of every JSONL log file.
    pub fn log_rows(&self) -> Vec<Value> {
        let files =
            files_under(&self.path("log")).into_iter().filter(|(name, _)| name.ends_with(".jsonl"));
        files
            .flat_map(|(_, text)| {
                text.lines().map(|row| serde_json::from_str(row).unwrap()).collect::<Vec<_>>()
            })
            .collect()
    }

    pub fn events(&self, kind: &str) -> usize {
        self.log_rows().iter().filter(|row| row["kind"] == kind).count()
    }
}

pub fn files_under(root: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(
                files_under(&entry.path())
                    .into_iter()
                    .map(|(inner, text)| (format!("{name}/{inner}"), text)),
            );
        } else {
            files.insert(
                name,
                String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned(),
            );
        }
    }
    files
}

/// A path as `o2b` writes it on every system.
pub fn slashed(path: impl AsRef<Path>) -> String {
    path_slash::PathExt::to_slash_lossy(path.as_ref()).into_owned()
}

/// A file of this repository.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "expected {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "did not expect {unwanted:?} in:\n{text}");
}

/// One key of each row of a list.
#[track_caller]
pub fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array()
        .unwrap_or_else(|| panic!("not a list: {rows}"))
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        ..Default::default()
    }
}

/// Holds a file of the repository to what the program makes of it, or with `INSTA_UPDATE=always` writes it.
#[track_caller]
pub fn assert_generated(name: &str, generated: &str) {
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return std::fs::write(source(name), generated).unwrap();
    }
    let committed = std::fs::read_to_string(source(name)).unwrap();
    assert!(
        generated.lines().eq(committed.lines()),
        "{name} is stale; run: INSTA_UPDATE=always cargo test"
    );
}
