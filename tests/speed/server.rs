//! A running MCP server, whose calls are timed one by one.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Result;
use crate::installation::{HANDSHAKE, Installation};

pub struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
    /// The names of the tools that it lists.
    pub tools: Vec<String>,
}

impl Server {
    pub fn start(ours: &Installation) -> Result<Self> {
        let mut process = ours.o2b("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(process.stdout.take().ok_or("no pipe")?);
        let mut server = Self { process, replies, tools: Vec::new() };
        server.exchange(HANDSHAKE)?;
        let listed: Value = serde_json::from_str(&server.exchange("")?)?;
        let tools = listed["result"]["tools"].as_array().into_iter().flatten();
        server.tools = tools.filter_map(|tool| Some(tool["name"].as_str()?.to_owned())).collect();
        Ok(server)
    }

    fn exchange(&mut self, request: &str) -> Result<String> {
        self.process.stdin.as_mut().ok_or("no pipe")?.write_all(request.as_bytes())?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        Ok(reply)
    }

    /// How long one call takes. Fails if the tool refuses it.
    pub fn time(&mut self, tool: &str, arguments: &Value) -> Result<Duration> {
        let call = json!({ "jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let started = Instant::now();
        let reply = self.exchange(&format!("{call}\n"))?;
        let taken = started.elapsed();
        let result = serde_json::from_str::<Value>(&reply)?["result"].take();
        if result.is_null() || result["isError"] == true {
            return Err(format!("{tool}: {reply:.300}").into());
        }
        Ok(taken)
    }

    /// The memory that it holds once it has had a moment to give some back.
    pub fn megabytes(&self) -> Result<u64> {
        std::thread::sleep(Duration::from_millis(100));
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let row = status.lines().find_map(|row| row.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
        Ok(row.trim_end_matches("kB").trim().parse::<u64>()? * 1024 / 1_000_000)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
