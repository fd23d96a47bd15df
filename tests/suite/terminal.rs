//! Running `o2b` on a real pseudo-terminal, as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

pub struct Terminal {
    keyboard: File,
    child: Child,
    seen: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let keyboard =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let name = pty::ptsname(&keyboard, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let side = || rustix::fs::open(name.as_c_str(), flags, Mode::empty()).unwrap();
        let child = command
            .env("NO_COLOR", "1")
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap();
        Self { keyboard: keyboard.into(), child, seen: Vec::new() }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.seen).replace("\r\n", "\n")
    }

    /// False once the program has ended.
    fn read(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let count = self.keyboard.read(&mut buffer).unwrap_or(0);
        self.seen.extend(&buffer[..count]);
        count > 0
    }

    /// Everything that is shown up to the question.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        self.until("Proceed? [y/N] ")
    }

    /// Types `keys`, and returns what is shown from then until the screen ends in `ending`.
    #[track_caller]
    pub fn press(&mut self, keys: &str, ending: &str) -> String {
        self.seen.clear();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.until(ending)
    }

    #[track_caller]
    pub fn until(&mut self, ending: &str) -> String {
        while !self.screen().ends_with(ending) {
            assert!(self.read(), "there was no prompt in:\n{}", self.screen());
        }
        self.screen()
    }

    /// Types `keys`, and returns the exit code and the whole screen.
    pub fn answer(mut self, keys: &str) -> (Option<i32>, String) {
        // Any further question meets the end of the input, and cannot hang the test.
        self.keyboard.write_all(format!("{keys}\u{4}\u{4}\u{4}").as_bytes()).unwrap();
        while self.read() {}
        (self.child.wait().unwrap().code(), self.screen())
    }
}
