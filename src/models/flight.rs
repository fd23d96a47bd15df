//! The calls that are under way, so that the cost gate counts them before they are logged.
//!
//! Each is a file in the state folder that holds the most that it may cost. Its process keeps it
//! locked, so one that a crash has left is known by its free lock. Processes take turns at the gate.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::policy::Spending;
use crate::env::{VaultDirs, files};

const POLL: Duration = Duration::from_millis(5);

/// One process's turn at the gate. It ends when this is dropped.
pub struct Turn {
    folder: PathBuf,
    _lock: File,
}

/// A call that has passed the gate, and is not logged yet.
pub struct Flight {
    _file: tempfile::NamedTempFile,
    /// Kept by a call that has to go alone.
    _turn: Option<Turn>,
}

impl Turn {
    /// Waits for the turn, until `deadline` at most.
    pub fn take(vault: &VaultDirs, deadline: Instant) -> io::Result<Self> {
        let folder = vault.state.join("model-calls");
        files::create_private_folder(&folder)?;
        let lock = File::create(folder.join(".lock"))?;
        while lock.try_lock().is_err() {
            if Instant::now() + POLL >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
            thread::sleep(POLL);
        }
        Ok(Self { folder, _lock: lock })
    }

    /// What the calls under way may come to.
    pub fn under_way(&self) -> Spending {
        let mut spending = Spending::default();
        for path in files::children(&self.folder) {
            let is_over = File::open(&path).map_or(true, |file| file.try_lock().is_ok());
            if is_over {
                let _ = fs::remove_file(&path);
                continue;
            }
            match fs::read_to_string(&path).ok().and_then(|most| most.parse::<f64>().ok()) {
                Some(most) => spending.usd += most,
                None => spending.unpriced_calls += 1,
            }
        }
        spending
    }

    /// Starts a call that may cost `most`, if that is known. With `is_alone`, others wait for its end.
    pub fn depart(self, most: Option<f64>, is_alone: bool) -> io::Result<Flight> {
        let mut file = tempfile::Builder::new().prefix("call").tempfile_in(&self.folder)?;
        file.as_file().lock_shared()?;
        write!(file, "{}", most.map(|most| most.to_string()).unwrap_or_default())?;
        Ok(Flight { _file: file, _turn: is_alone.then_some(self) })
    }
}
