//! Reading what a host sends, without ever waiting long for it.

use std::io::{self, BufRead, IsTerminal, Read};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::platform;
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
    let (mut input, started, mut bytes) =
        (io::stdin().lock().take(MAX_BYTES), Instant::now(), Vec::new());
    while started.elapsed() < PATIENCE
        && platform::stdin_is_ready(PAUSE)
        && let Ok(chunk @ [_, ..]) = input.fill_buf()
    {
        let length = chunk.len();
        bytes.extend(chunk);
        input.consume(length);
    }
    Format::Json.parse(&text::decode_lossy(&bytes)).unwrap_or_default()
}
