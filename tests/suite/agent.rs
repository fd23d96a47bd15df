//! An agent's end of an MCP connection to the real server.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub struct Agent {
    server: Child,
    replies: BufReader<ChildStdout>,
    /// The folders that the host has open, if it tells servers of them.
    roots: Option<Value>,
}

impl Agent {
    /// Starts the server in `folder`, and says nothing yet.
    pub fn connect(sandbox: &Sandbox, folder: &Path, flags: &str) -> Self {
        let mut server = sandbox
            .command(&format!("mcp {flags}"))
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { replies: BufReader::new(server.stdout.take().unwrap()), server, roots: None }
    }

    pub fn new(sandbox: &Sandbox, folder: &Path) -> Self {
        let mut agent = Self::connect(sandbox, folder, "");
        agent.initialize();
        agent
    }

    /// The first call must come before `initialize`.
    pub fn open_roots(&mut self, folders: &[&Path]) {
        let roots =
            folders.iter().map(|folder| json!({ "uri": format!("file://{}", folder.display()) }));
        if self.roots.replace(roots.collect()).is_some() {
            self.send(json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" }));
        }
    }

    pub fn initialize(&mut self) -> Value {
        let capabilities = match self.roots {
            Some(_) => json!({ "roots": { "listChanged": true } }),
            None => json!({}),
        };
        let client = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": { "name": "test", "version": "1" } });
        let reply = self.request("initialize", client);
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        reply
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The whole reply, with its `result` or `error`.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        loop {
            let mut line = String::new();
            self.replies.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message["method"] != "roots/list" {
                return message;
            }
            self.send(
                json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "roots": self.roots } }),
            );
        }
    }

    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut reply = self.try_call(tool, arguments);
        assert_eq!(reply["result"]["isError"], false, "{reply:#}");
        reply["result"]["structuredContent"].take()
    }

    /// The whole reply to a call that fails, in either way.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.try_call(tool, arguments);
        assert!(reply["error"].is_object() || reply["result"]["isError"] == true, "{reply:#}");
        reply.to_string()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn feedback(&mut self, times: usize, topic: &str, sign: &str, principle: &str) -> Value {
        let arguments = json!({ "topic": topic, "signal": sign, "principle": principle });
        (0..times).map(|_| self.call("brain_feedback", arguments.clone())).last().unwrap()
    }

    /// One correction, with any `judgment` such as `same_as`.
    #[track_caller]
    pub fn say(&mut self, topic: &str, principle: &str, mut judgment: Value) -> Value {
        judgment["topic"] = topic.into();
        judgment["principle"] = principle.into();
        judgment["signal"] = "positive".into();
        self.call("brain_feedback", judgment)
    }

    /// The id of the rule that one correction makes.
    #[track_caller]
    pub fn rule(&mut self, topic: &str, principle: &str) -> String {
        self.say(topic, principle, json!({}))["preference_id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn report(&mut self, id: &str, result: &str) {
        self.call(
            "brain_apply_evidence",
            json!({ "pref_id": id, "artifact": "src/lib.rs", "result": result }),
        );
    }

    #[track_caller]
    pub fn remember(&mut self, topic: &str, principle: &str) -> Value {
        self.call("brain_feedback", json!({ "topic": topic, "signal": "positive", "principle": principle, "force_confirmed": true }))
    }

    #[track_caller]
    pub fn read(&mut self, uri: &str) -> String {
        let reply = self.request("resources/read", json!({ "uri": uri }));
        reply["result"]["contents"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply:#}"))
            .to_owned()
    }

    /// Closes stdin, as a host does, and returns the exit status.
    pub fn hang_up(&mut self) -> Option<i32> {
        drop(self.server.stdin.take());
        self.server.wait().unwrap().code()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.hang_up();
    }
}
