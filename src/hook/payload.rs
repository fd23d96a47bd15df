//! Reading what a host sends, without ever waiting long for it.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::text::{self, Format};

/// How long a host may be silent, and how long it may take in all.
const PAUSE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// A payload that is missing, late or not JSON is null.
pub fn read() -> Value {
    if io::stdin().is_terminal() {
        return Value::Null;
    }
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut input = io::stdin().lock().take(MAX_BYTES);
        while let Ok(chunk @ [_, ..]) = input.fill_buf() {
            let chunk = chunk.to_vec();
            input.consume(chunk.len());
            // Nobody is listening once the time is up.
            let _ = sender.send(chunk);
        }
    });
    let (started, mut bytes) = (Instant::now(), Vec::new());
    while let Ok(chunk) = chunks.recv_timeout(PAUSE)
        && started.elapsed() < PATIENCE
    {
        bytes.extend(chunk);
    }
    Format::Json.parse(&text::decode_lossy(&bytes)).unwrap_or_default()
}
