//! What an operation knows about the world outside the vault.
//!
//! Each door builds one [`Context`] and hands it down. Nothing below reads the process's
//! environment, working folder or clock, which is what lets `o2b demo` run the real operations in a
//! folder and on a calendar of its own. [`Dirs`] says where this device keeps its own files.
//!
//! | For | Read |
//! |---|---|
//! | Which vault and project a command means | `locate`, [`trust`], [`project`] |
//! | The machine's settings; the policy files in force | [`config`]; [`overrides`], `last_valid`, [`secrets`] |
//! | Files, caches and times | [`files`], [`memo`],  [`time`], [`platform`] |
//! | Work that outlasts a request | [`background`] |
//! | What a run did | [`debug`], [`decisions`], [`activity`] |

pub mod activity;
pub mod background;
pub mod config;
pub mod debug;
pub mod decisions;
pub mod files;
mod last_valid;
mod locate;
pub mod memo;
pub mod overrides;
pub mod platform;
pub mod project;
pub mod secrets;
pub mod time;
pub mod trust;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::text::{Slashed, words};
use config::Config;
pub use files::TextFile;
pub use locate::VaultDirs;
pub use project::Project;
use time::Timestamp;

/// The name that records carry when neither the request nor a setting gives one.
pub const UNNAMED_AGENT: &str = "agent";
const APP_FOLDER: &str = "open-second-brain";

/// Who is asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    /// The person who owns the vault, at the command line.
    #[default]
    Operator,
    /// An agent, by any door. It has read text that nobody vouches for.
    Agent,
}

/// How the caller reaches us, and so whether a reply should name a command or a tool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Door {
    /// MCP.
    #[default]
    Tools,
    /// A hook, whose host has the MCP tools.
    Hook,
    CommandLine,
}

/// The caller, the clock, the folders and the environment of a request.
#[derive(Debug, Clone)]
pub struct Context {
    pub actor: Actor,
    pub door: Door,
    pub dirs: Dirs,
    pub cwd: PathBuf,
    /// The vault named by `--vault`.
    pub vault_flag: Option<PathBuf>,
    /// The instant named by `--now`, which stops the clock.
    pub fixed_now: Option<Timestamp>,
    pub config: Config,
    /// Told of long work: what it is, and how many of its steps are done, of how many.
    pub progress: fn(&str, usize, usize),
    /// The policy and settings files that have been read.
    pub read_once: files::ReadOnce,
    /// Stands in for the configured vault. See [`Self::hold_on_to_vault`].
    last_vault: Option<PathBuf>,
    /// The policy files that have been parsed.
    parsed: overrides::Parsed,
    env: BTreeMap<String, String>,
    program: PathBuf,
}

impl Context {
    /// The context of this process: its environment, its working folder and its user's folders.
    pub fn from_process(actor: Actor) -> Result<Self> {
        Self::from_process_with(actor, Config::read)
    }

    /// The same for a hook, which acts as an agent. A flaw in `config.yaml` must lift no guard.
    pub fn for_hook() -> Result<Self> {
        let context = Self::from_process_with(Actor::Agent, |path| Ok(Config::read_lossy(path)))?;
        Ok(Self { door: Door::Hook, ..context })
    }

    fn from_process_with(actor: Actor, read_config: fn(&Path) -> Result<Config>) -> Result<Self> {
        let env = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let env = env.collect();
        let cwd =
            std::env::current_dir().map_err(Error::io("enter", Path::new("the working folder")))?;
        let dirs = Dirs::for_user(&env)?;
        let config = read_config(&dirs.config_file)?;
        let context = Self::new(actor, dirs, config, cwd, env);
        secrets::add_own_forms(&context);
        time::set_zone(context.timezone());
        Ok(context)
    }

    /// A context that takes its folders, settings and environment from the arguments.
    pub fn new(
        actor: Actor,
        dirs: Dirs,
        config: Config,
        cwd: PathBuf,
        env: BTreeMap<String, String>,
    ) -> Self {
        let program =
            std::env::current_exe().map_or_else(|_| "o2b".into(), |path| files::real(&path));
        Self {
            actor,
            door: Door::default(),
            dirs,
            cwd,
            vault_flag: None,
            fixed_now: None,
            config,
            progress: |_, _, _| {},
            read_once: files::ReadOnce::default(),
            last_vault: None,
            parsed: overrides::Parsed::default(),
            env,
            program,
        }
    }

    /// The same context, after a write that may have changed `config.yaml`.
    pub fn with_config_reread(&self) -> Result<Self> {
        let mut context = self.clone();
        context.config = Config::read(&self.dirs.config_file)?;
        Ok(context)
    }

    /// The time named by `--now`, or else the system clock's.
    pub fn now(&self) -> Timestamp {
        self.fixed_now.unwrap_or_else(Timestamp::now)
    }

    /// An environment variable, as it was when the context was made.
    pub fn env(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str)
    }

    /// Whether an environment variable is set, and not to a word such as `0` or `off`.
    pub fn is_switched_on(&self, name: &str) -> bool {
        self.env(name).is_some_and(|value| !value.is_empty() && words::flag(value) != Some(false))
    }

    /// A machine setting: its environment variable if that is set, else its key in `config.yaml`.
    pub fn setting(&self, key: &str, variable: &str) -> Option<&str> {
        self.env(variable).filter(|value| !value.is_empty()).or_else(|| self.config.get(key))
    }

    /// The name that records carry when a request gives none.
    pub fn agent_name(&self) -> &str {
        self.setting("agent_name", "VAULT_AGENT_NAME").unwrap_or(UNNAMED_AGENT)
    }

    /// The id of the calling host, as far as it is known. A plugin gives it without changing the name on records.
    pub fn host_name(&self) -> &str {
        self.env("O2B_HOST").unwrap_or_else(|| self.agent_name())
    }

    /// The name of the time zone that the user has configured.
    pub fn timezone(&self) -> Option<&str> {
        self.setting("timezone", "VAULT_TIMEZONE")
    }

    /// The files of this name in the folders of the PATH, in its order.
    pub fn programs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(self.env("PATH").unwrap_or_default());
        let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        folders
            .filter(|folder| folder.is_absolute())
            .map(move |folder| folder.join(&name))
            .filter(|path| path.is_file())
    }

    /// The running o2b. A name on the PATH, or our own link, is preferred, since it outlives the
    /// versioned folder that it points into.
    pub fn own_program(&self) -> PathBuf {
        let mut names = self.programs("o2b").chain([self.dirs.links().join("o2b")]);
        let link = names.find(|path| *path != self.program && files::real(path) == self.program);
        link.unwrap_or_else(|| self.program.clone())
    }

    /// The file of the running o2b, with every link resolved.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// A path as typed, made absolute. A leading `~` is the home folder.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| self.cwd.join(path), |rest| self.dirs.home.join(rest))
    }

    /// A path for people to read, with the home folder as `~`, and forward slashes on every system.
    pub fn display(&self, path: &Path) -> String {
        let shown = path
            .strip_prefix(&self.dirs.home)
            .map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
        shown.slashed()
    }
}

/// Where this device keeps its own files, for all vaults.
#[derive(Debug, Clone)]
pub struct Dirs {
    pub home: PathBuf,
    /// The same, with every link resolved.
    pub real_home: PathBuf,
    pub config_file: PathBuf,
    /// Journals, undo records and the last valid policy files.
    pub state: PathBuf,
    /// What can be derived again.
    pub cache: PathBuf,
}

impl Dirs {
    /// The platform's usual folders. `$OPEN_SECOND_BRAIN_CONFIG` names another config file.
    fn for_user(env: &BTreeMap<String, String>) -> Result<Self> {
        let no_home = |_| Error::new(Code::Io, "cannot find the home folder").help("set HOME");
        let platform = etcetera::choose_base_strategy().map_err(no_home)?;
        // The TypeScript o2b keeps its config in the XDG place on every platform.
        let xdg = etcetera::base_strategy::Xdg::new().map_err(no_home)?;
        let named = env.get("OPEN_SECOND_BRAIN_CONFIG").filter(|path| !path.is_empty());
        let named = named.map(|path| {
            Path::new(path)
                .strip_prefix("~")
                .map_or_else(|_| path.into(), |rest| platform.home_dir().join(rest))
        });
        let config_file =
            named.unwrap_or_else(|| xdg.config_dir().join(APP_FOLDER).join("config.yaml"));
        Ok(Self {
            home: platform.home_dir().to_owned(),
            real_home: files::real(platform.home_dir()),
            config_file: std::path::absolute(&config_file)
                .map_err(Error::io("find", &config_file))?,
            state: platform.state_dir().unwrap_or_else(|| platform.data_dir()).join(APP_FOLDER),
            cache: platform.cache_dir().join(APP_FOLDER),
        })
    }

    /// The folders of a user whose whole world is `home`.
    pub fn within(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            real_home: files::real(home),
            config_file: home.join("config/config.yaml"),
            state: home.join("state"),
            cache: home.join("cache"),
        }
    }

    /// The file that names the user's vaults, and says which is active.
    pub fn profiles_file(&self) -> PathBuf {
        self.config_file.with_file_name("profiles.json")
    }

    /// Where `install-cli` puts its links.
    pub fn links(&self) -> PathBuf {
        self.home.join(".local/bin")
    }

    /// The folder of the machine's overrides.
    pub fn machine_policies(&self) -> PathBuf {
        self.config_file.with_file_name("policies")
    }
}
