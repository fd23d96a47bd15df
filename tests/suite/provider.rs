//! A decision model's provider or a model hub on loopback, which answers by a script and keeps what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Sent {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub at: Instant,
}

#[derive(Clone)]
pub enum Scripted {
    /// A status, any more headers, and a body.
    Http(u16, String, String),
    File(Vec<u8>),
    /// No reply, until the client gives up.
    Stall,
}

impl From<Value> for Scripted {
    fn from(body: Value) -> Self {
        Self::Http(200, String::new(), body.to_string())
    }
}

pub fn status(code: u16, header: &str) -> Scripted {
    Scripted::Http(code, header.to_owned(), "{}".to_owned())
}

#[derive(Default)]
struct State {
    /// The last one is repeated.
    script: Vec<Scripted>,
    sent: Vec<Sent>,
}

pub struct Provider {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Provider {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = provider.state.clone();
        thread::spawn(move || {
            listener.incoming().for_each(|stream| serve(stream.unwrap(), &state))
        });
        provider
    }

    /// Forgets what was sent so far.
    pub fn will_answer(&self, script: impl IntoIterator<Item = Scripted>) {
        *self.state.lock().unwrap() =
            State { script: script.into_iter().collect(), sent: Vec::new() };
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.state.lock().unwrap().sent.clone()
    }
}

fn serve(stream: TcpStream, state: &Mutex<State>) {
    let mut reader = BufReader::new(&stream);
    let mut head = String::new();
    while reader.read_line(&mut head).is_ok_and(|read| read > 2) {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    let _ = reader.read_exact(&mut body);
    let reply = {
        let State { script, sent } = &mut *state.lock().unwrap();
        sent.push(Sent {
            head,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            at: Instant::now(),
        });
        if script.len() > 1 { script.remove(0) } else { script[0].clone() }
    };
    // The client may have hung up, as it does on a reply that is too large.
    let _ = match reply {
        Scripted::Stall => reader.read(&mut [0]).map(drop),
        Scripted::File(bytes) => write!(
            &stream,
            "HTTP/1.1 200 X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
            bytes.len()
        )
        .and_then(|()| (&stream).write_all(&bytes)),
        Scripted::Http(code, header, body) => {
            let header = if header.is_empty() { header } else { format!("{header}\r\n") };
            write!(
                &stream,
                "HTTP/1.1 {code} X\r\nconnection: close\r\n{header}content-length: {}\r\n\r\n{body}",
                body.len()
            )
        }
    };
}

/// A good reply of `adapter` with these items, for 1,000 tokens in and 100 out.
pub fn reply(adapter: &str, items: &Value) -> Value {
    match adapter {
        "converse" => {
            let mut reply: Value =
                serde_json::from_str(include_str!("../real-models/converse-reply.json")).unwrap();
            reply["output"]["message"]["content"][1]["text"] = items.to_string().into();
            reply
        }
        "llm-emulation" => json!({
            "choices": [{ "finish_reason": "stop", "message": { "content": format!("```json\n{items}\n```") } }],
            "usage": { "prompt_tokens": 1000, "completion_tokens": 100 },
        }),
        "vercel-evaluate" => {
            let text =
                items.to_string().replace("\"noul\":", "\"type\":\"boolean\",\"probability\":");
            json!({ "answers": serde_json::from_str::<Value>(&text).unwrap(), "usage": { "inputTokens": 1000, "outputTokens": 100 } })
        }
        _ => json!({ "answers": items, "usage": { "input_tokens": 1000, "output_tokens": 100 } }),
    }
}
