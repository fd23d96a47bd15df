//! Starting a registered server as a host would, to see that it answers.
//!
//! A [`Launch`] is the command line and the environment that a host's server entry names.
//! [`Launch::handshake`] runs it, speaks a few lines of MCP to it, and stops it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::env::{Context, platform};
use crate::text::line;

/// How a host starts its o2b server.
#[derive(Debug, Default)]
pub struct Launch {
    argv: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Launch {
    /// Reads a host's server `entry` by the `template` that describes it. For example, the command
    /// is wherever the template has `${command}`.
    pub fn from_entry(template: &Value, entry: &Value) -> Self {
        let part = |name: &str| {
            value_at(template, entry, &format!("${{{name}}}")).cloned().unwrap_or_default()
        };
        let command = part("command").as_str().map(str::to_owned);
        let [argv, args] = ["argv", "args"]
            .map(|name| serde_json::from_value::<Vec<String>>(part(name)).unwrap_or_default());
        Self {
            argv: command.into_iter().chain(argv).chain(args).collect(),
            env: serde_json::from_value(part("env")).unwrap_or_default(),
        }
    }

    /// The program, if the entry names it by a path at which there is none.
    pub fn missing_program(&self) -> Option<&Path> {
        self.argv.first().map(Path::new).filter(|path| path.is_absolute() && !path.exists())
    }

    /// Starts the server, and returns how many tools it lists, or why it is of no use.
    ///
    /// The server gets no more of the environment than the strictest host passes on.
    pub fn handshake(&self, context: &Context, patience: Duration) -> Result<usize, String> {
        let (program, args) = self.argv.split_first().ok_or("the entry names no command")?;
        let passed = platform::BASIC_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, context.env(name)?)));
        let mut server = Command::new(program)
            .args(args)
            .env_clear()
            .envs(passed)
            .envs(&self.env)
            // A check is no session of the host, and writes nothing to the vault.
            .env("VAULT_AGENT_NAME", "o2b-check")
            .env("OPEN_SECOND_BRAIN_BACKGROUND_UPKEEP", "off")
            .current_dir(&context.cwd)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|cause| format!("cannot start {program}: {cause}"))?;
        let tools = converse(&mut server, Instant::now() + patience);
        // The server may have ended already.
        let _ = server.kill().and_then(|()| server.wait());
        tools
    }
}

/// What `entry` holds at the place where `template` holds `placeholder`.
fn value_at<'v>(template: &Value, entry: &'v Value, placeholder: &str) -> Option<&'v Value> {
    match template {
        Value::Object(keys) => {
            keys.iter().find_map(|(key, inner)| value_at(inner, entry.get(key)?, placeholder))
        }
        text => (text == placeholder).then_some(entry),
    }
}

/// Initialises the server, lists its tools and calls one, all before `deadline`.
fn converse(server: &mut Child, deadline: Instant) -> Result<usize, String> {
    let (mut input, output) =
        server.stdin.take().zip(server.stdout.take()).expect("both are piped");
    // A pipe cannot be read with a timeout, but a channel can.
    let (sender, replies) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).try_for_each(|row| sender.send(row))
    });

    let mut call = |method: &str, params: Value| {
        let ended = || format!("the server ended before it answered {method}");
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        if method.starts_with("notifications/") {
            return writeln!(input, "{message}").map(|()| Value::Null).map_err(|_| ended());
        }
        message["id"] = method.into();
        writeln!(input, "{message}").map_err(|_| ended())?;
        loop {
            let row = replies
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                .map_err(|cause| match cause {
                    mpsc::RecvTimeoutError::Timeout => {
                        format!("the server did not answer {method} in time")
                    }
                    mpsc::RecvTimeoutError::Disconnected => ended(),
                })?;
            let mut reply: Value =
                serde_json::from_str(&row).map_err(|_| "the server's output is not JSON-RPC")?;
            if reply["id"] == method {
                let refusal = reply["error"]["message"]
                    .as_str()
                    .or(reply["result"]["structuredContent"]["error"].as_str());
                return match refusal {
                    Some(cause) => Err(format!("{method} failed: {}", line::shorten(cause, 200))),
                    None => Ok(reply["result"].take()),
                };
            }
        }
    };
    let client = json!({ "name": "o2b install --check", "version": env!("CARGO_PKG_VERSION") });
    call(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    )?;
    call("notifications/initialized", json!({}))?;
    let tools = call("tools/list", json!({}))?["tools"].as_array().map_or(0, Vec::len);
    // A server starts without a vault, so only a call shows that it has one.
    call("tools/call", json!({ "name": "brain_context", "arguments": {} }))?;
    Ok(tools)
}
