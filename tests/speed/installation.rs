//! One program in a home of its own, and the work that is timed there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::measure::{Figure, Job};
use crate::{Result, workload};

pub const QUERY: &str = "how do I publish my notes as a website";
pub const HANDSHAKE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    "\n",
    r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#,
    "\n",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Maker {
    Ours,
    Peer,
}

pub struct Installation {
    maker: Maker,
    program: PathBuf,
    home: tempfile::TempDir,
    pub vault: PathBuf,
}

/// Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
fn new_home() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

impl Installation {
    /// With the example guard rules in force.
    pub fn ours() -> Result<Self> {
        // A copy, as `cargo install` makes. The linker's own file is cached in small pages, and
        // takes a fifth longer to start.
        let home = new_home()?;
        let program = home.path().join("o2b");
        let built = std::env::var_os("O2B_BENCH_PROGRAM");
        fs::copy(built.unwrap_or(env!("CARGO_BIN_EXE_o2b").into()), &program)?;
        let ours = Self::new(Maker::Ours, program, home)?;
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/guard");
        workload::copy(&examples, &ours.policies())?;
        Ok(ours)
    }

    pub fn peer(program: &Path) -> Result<Self> {
        Self::new(Maker::Peer, std::path::absolute(program)?, new_home()?)
    }

    fn new(maker: Maker, program: PathBuf, home: tempfile::TempDir) -> Result<Self> {
        let new = Self { maker, program, vault: home.path().join("vault"), home };
        fs::create_dir(&new.vault)?;
        for verb in ["init", "brain init"] {
            let mut job = new.job(verb);
            job.words.extend(["--vault".to_owned(), new.vault.display().to_string()]);
            new.run(&job)?;
        }
        Ok(new)
    }

    pub fn policies(&self) -> PathBuf {
        self.home.path().join(".config/open-second-brain/policies")
    }

    /// Puts a copy of the models in `hub` where o2b finds them.
    pub fn add_models(&self, hub: &Path) -> Result<()> {
        workload::copy(hub, &self.home.path().join(".cache/huggingface"))
    }

    /// `o2b` with the words of `line`, in the project's folder. Nothing is left running in the background.
    pub fn o2b(&self, line: &str) -> Command {
        let mut command = self.command(&self.program.to_string_lossy());
        command.args(line.split_whitespace()).env("OPEN_SECOND_BRAIN_BACKGROUND_UPKEEP", "off");
        if self.project().exists() {
            command.current_dir(self.project());
        }
        command
    }

    /// A folder for a repository.
    pub fn project(&self) -> PathBuf {
        self.home.path().join("project")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home.path()).current_dir(self.home.path());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    pub fn job(&self, line: &str) -> Job<'static> {
        let (program, line) = match (self.maker, line.strip_prefix("hook ")) {
            (Maker::Peer, Some(hook)) => (self.program.with_file_name("o2b-hook"), hook),
            _ => (self.program.clone(), line),
        };
        let words =
            [program.display().to_string()].into_iter().chain(line.split(' ').map(str::to_owned));
        Job { words: words.collect(), ..Job::default() }
    }

    pub fn run(&self, job: &Job<'_>) -> Result<()> {
        let mut command = self.command(&job.words[0]);
        command.args(&job.words[1..]);
        job.run(command).map(drop)
    }

    pub fn measure(&self, job: &Job<'_>, prepare: impl Fn() -> Result<()>) -> Result<Figure> {
        // Or the first sync that is timed would wait for the files of the set-up.
        Command::new("sync").status()?;
        Figure::of(job, |program| self.command(program), prepare)
    }

    /// Does what a first start would leave running in the background, so that none does.
    fn settle(&self) -> Result<()> {
        let lines: &[&str] =
            if self.maker == Maker::Ours { &["hook upkeep"; 2] } else { &["search index"] };
        lines.iter().try_for_each(|line| self.run(&self.job(line)))
    }

    /// Each run is the first dream over the whole year, and rewrites every rule.
    pub fn dream(&self) -> Result<Figure> {
        let brain = self.vault.join("Brain");
        let undreamt = self.home.path().join("undreamt");
        if !undreamt.exists() {
            workload::copy(&brain, &undreamt)?;
        }
        self.measure(&Job { proof: "new-0", ..self.job("brain dream --json") }, || {
            fs::remove_dir_all(&brain)?;
            workload::copy(&undreamt, &brain)?;
            Ok(Command::new("sync").status().map(drop)?)
        })
    }

    pub fn session_start(&self) -> Result<Figure> {
        self.start_after(|| Ok(()))
    }

    pub fn start_after_edit(&self) -> Result<Figure> {
        let rule = self.vault.join("Brain/preferences/pref-rule-0.md");
        self.start_after(|| Ok(fs::write(&rule, fs::read_to_string(&rule)? + "\n")?))
    }

    fn start_after(&self, prepare: impl Fn() -> Result<()>) -> Result<Figure> {
        self.settle()?;
        let payload = json!({ "hook_event_name": "SessionStart", "source": "startup", "session_id": "s1", "cwd": self.home.path() });
        self.measure(
            &Job {
                input: &payload.to_string(),
                proof: "pref-rule-",
                ..self.job("hook active-inject")
            },
            prepare,
        )
    }

    /// An edit that every guard rule is tried on. The peer has no guard, and its hook is switched off.
    pub fn before_tool(&self) -> Result<Figure> {
        let hook = if self.maker == Maker::Ours {
            "hook pretool-host-backup"
        } else {
            "hook pretool-orient"
        };
        let edit_of = |file: &str| {
            let input = json!({ "file_path": self.home.path().join(file) });
            json!({ "hook_event_name": "PreToolUse", "session_id": "s1", "tool_name": "Edit", "tool_input": input }).to_string()
        };
        if self.maker == Maker::Ours {
            self.run(&Job {
                input: &edit_of("migrations/1.sql"),
                proof: "deny",
                ..self.job(hook)
            })?;
        }
        self.measure(&Job { input: &edit_of("src/lib.rs"), ..self.job(hook) }, || Ok(()))
    }

    pub fn list_tools(&self) -> Result<Figure> {
        self.settle()?;
        self.measure(
            &Job { input: HANDSHAKE, proof: "inputSchema", is_server: true, ..self.job("mcp") },
            || Ok(()),
        )
    }

    /// Each run's signal and rule are moved away, so that each of ours makes a rule. Deleting them
    /// would slow the next run: ext4 may step over each inode that was freed a moment ago.
    pub fn feedback(&self) -> Result<Figure> {
        let line =
            "brain feedback --topic timed --signal positive --principle Measure --agent desk";
        let proof = if self.maker == Maker::Ours { "pref-timed is on trial" } else { "sig-" };
        self.measure(&Job { proof, ..self.job(line) }, || {
            let away = tempfile::tempdir_in(self.home.path())?.keep();
            for path in workload::files(&self.vault.join("Brain"))? {
                if let Some(name) =
                    path.file_name().filter(|name| name.to_string_lossy().contains("-timed"))
                {
                    fs::rename(&path, away.join(name))?;
                }
            }
            Ok(())
        })
    }

    pub fn index(&self) -> Result<Figure> {
        let databases = || -> Result<Vec<PathBuf>> {
            let files = workload::files(self.home.path())?.into_iter();
            Ok(files.filter(|path| path.to_string_lossy().contains(".sqlite")).collect())
        };
        let figure = self.measure(&self.job("search index"), || {
            Ok(databases()?.into_iter().try_for_each(fs::remove_file)?)
        })?;
        let sizes = databases()?.into_iter().map(|path| Ok(path.metadata()?.len()));
        Ok(figure.with_disk(sizes.sum::<Result<_>>()?))
    }

    pub fn search(&self) -> Result<Figure> {
        let mut job = Job { proof: ".md", ..self.job("search query") };
        job.words.push(QUERY.to_owned());
        self.run(&self.job("search index"))?;
        self.measure(&job, || Ok(()))
    }
}
