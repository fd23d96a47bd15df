//! Where this device keeps its own files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Code, Error, Result};

const APP: &str = "open-second-brain";

#[derive(Debug, Clone)]
pub struct Dirs {
    pub home: PathBuf,
    pub config_file: PathBuf,
    /// Journals, undo records and the last valid policy files.
    pub state: PathBuf,
    /// What can be derived again.
    pub cache: PathBuf,
}

impl Dirs {
    pub fn of_user(env: &BTreeMap<String, String>) -> Result<Self> {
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
        let config_file = named.unwrap_or_else(|| xdg.config_dir().join(APP).join("config.yaml"));
        Ok(Self {
            home: platform.home_dir().to_owned(),
            config_file: std::path::absolute(&config_file)
                .map_err(Error::io("find", &config_file))?,
            state: platform.state_dir().unwrap_or_else(|| platform.data_dir()).join(APP),
            cache: platform.cache_dir().join(APP),
        })
    }

    /// The folders of a user whose whole world is `home`.
    pub fn within(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            config_file: home.join("config/config.yaml"),
            state: home.join("state"),
            cache: home.join("cache"),
        }
    }

    pub fn profiles_file(&self) -> PathBuf {
        self.config_file.with_file_name("profiles.json")
    }

    /// Where `install-cli` puts its links.
    pub fn links(&self) -> PathBuf {
        self.home.join(".local/bin")
    }

    pub fn machine_policies(&self) -> PathBuf {
        self.config_file.with_file_name("policies")
    }
}
