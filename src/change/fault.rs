//! Failing on purpose, so that tests can stop a real commit at each of its steps.
//!
//! In a debug build, `O2B_FAULT=crash:7` ends the process before its seventh write, as `kill -9`
//! would, `error:7` makes that write fail, and `panic:7` panics there. A release build ignores the
//! variable.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::env::Context;

#[derive(Debug, Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Kind {
    Crash,
    Error,
    Panic,
}

/// Counts a writer's writes, and fails the one that `O2B_FAULT` names.
#[derive(Debug, Default)]
pub struct Faults {
    planned: Option<(Kind, usize)>,
    writes: AtomicUsize,
}

impl Faults {
    /// The fault that the environment asks for. A value that does not parse asks for none.
    pub fn from_env(context: &Context) -> Self {
        let asked = context.env("O2B_FAULT").filter(|_| cfg!(debug_assertions));
        let planned = asked.and_then(|asked| {
            let (kind, at) = asked.split_once(':')?;
            Some((kind.parse().ok()?, at.parse().ok()?))
        });
        Self { planned, writes: AtomicUsize::new(0) }
    }

    /// Runs one write, unless it is the one that is to fail.
    pub fn guard<T>(&self, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let number = self.writes.fetch_add(1, Ordering::Relaxed) + 1;
        match self.planned.filter(|(_, at)| *at == number) {
            Some((Kind::Crash, _)) => std::process::exit(137),
            Some((Kind::Error, _)) => Err(io::ErrorKind::StorageFull.into()),
            Some((Kind::Panic, _)) => panic!("O2B_FAULT asks for it"),
            None => write(),
        }
    }
}
