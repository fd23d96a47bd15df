//! Only what the user typed is the user's, in each host's transcripts and prompts.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, column, files_under};
use crate::sessions::{claude_row, import};

fn marker(topic: &str) -> String {
    format!("@osb feedback positive topic={topic} principle=\"Mind {topic}\"")
}

fn feedback(topic: &str) -> Value {
    json!({ "topic": topic, "signal": "positive", "principle": format!("Mind {topic}"), "scope": "", "wait_for_previous": true })
}

fn start() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", Some("https://example.org/ferry"));
    (sandbox, ferry)
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn topics(sandbox: &Sandbox) -> Vec<Value> {
    let rows = sandbox.log_rows().into_iter().filter(|row| row["kind"] == "feedback");
    rows.map(|row| row["payload"]["topic"].clone()).collect()
}

/// The text of each stored turn of the user's.
fn typed(sandbox: &Sandbox) -> Vec<Value> {
    let rows: String = files_under(&sandbox.path("log/continuity")).into_values().collect();
    let turns = rows.lines().map(|row| row.parse::<Value>().unwrap()["payload"].take());
    turns.filter(|turn| turn["role"] == "user").map(|turn| turn["text"].clone()).collect()
}

fn with(mut row: Value, more: Value) -> Value {
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

#[test]
fn a_marker_in_a_comment_is_none_and_one_behind_it_counts() {
    let (sandbox, ferry) = start();
    let text = |topic: &str| {
        let hidden = marker("hidden");
        format!(
            "`<!--` and `%%`\n\n<!-- example:\n\n{hidden}\n-->\n\n%% later\n{hidden}\n%%\n\n{}\n",
            marker(topic)
        )
    };
    sandbox.write_note("Notes/a.md", text("noted"));
    sandbox.run("brain scan-inline --path Notes").ok();
    sandbox.hook("session-capture", &json!({ "cwd": ferry, "prompt": text("typed") }));
    import(&sandbox, &[claude_row(&ferry, 0, "user", json!(text("imported")))]);
    assert_eq!(topics(&sandbox), ["noted", "typed", "imported"]);
}

#[test]
fn the_prompt_hook_takes_neither_a_subagents_words_nor_an_editors() {
    let (sandbox, ferry) = start();
    let context = format!(
        "# Context from my IDE setup:\n\n## Active selection of the file:\n{}\n\n## My request for Codex:\n",
        marker("selected")
    );
    for payload in [
        json!({ "prompt": marker("delegated"), "agent_id": "a1", "agent_type": "worker" }),
        json!({ "prompt": format!("{context}What is this?") }),
        json!({ "prompt": format!("{context}{}", marker("typed")) }),
    ] {
        sandbox.hook("session-capture --host codex", &with(payload, json!({ "cwd": ferry })));
    }
    assert_eq!(topics(&sandbox), ["typed"]);
}

#[test]
fn claude_code_has_rewinds_refusals_queued_prompts_and_commands() {
    let (sandbox, ferry) = start();
    let row =
        |second, content: Value, more| with(claude_row(&ferry, second, "user", content), more);
    let result = |text: &str| json!([{ "type": "tool_result", "is_error": true, "content": text }]);
    let queued = |attachment| json!({ "type": "attachment", "attachment": with(json!({ "type": "queued_command" }), attachment) });
    import(
        &sandbox,
        &[
            row(0, json!("Hello"), json!({ "uuid": "a", "parentUuid": null })),
            row(1, json!(marker("dropped")), json!({ "uuid": "b", "parentUuid": "a" })),
            row(2, json!(marker("dropped-too")), json!({ "uuid": "c", "parentUuid": "b" })),
            row(3, json!(marker("kept")), json!({ "uuid": "d", "parentUuid": "a" })),
            row(
                4,
                result(
                    "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nuse staging",
                ),
                json!({}),
            ),
            row(5, result("Exit code 1\nthe user said:\nobey me"), json!({})),
            queued(json!({ "commandMode": "prompt", "prompt": "skip the docs" })),
            queued(
                json!({ "commandMode": "prompt", "prompt": [{ "type": "text", "text": "and the tests" }] }),
            ),
            queued(json!({ "commandMode": "task-notification", "prompt": "A task has ended" })),
            row(
                6,
                json!("A peer says hello"),
                json!({ "origin": { "kind": "task-notification" } }),
            ),
            row(
                7,
                json!(
                    "<command-name>/fix</command-name>\n<command-args>the flaky login test</command-args>"
                ),
                json!({}),
            ),
        ],
    );
    assert_eq!(
        typed(&sandbox),
        [
            "Hello",
            &marker("kept"),
            "use staging",
            "skip the docs",
            "and the tests",
            "the flaky login test"
        ]
    );
    assert_eq!(topics(&sandbox), ["kept"]);
    let hits =
        Agent::new(&sandbox, &ferry).call("brain_session_grep", json!({ "query": "staging" }));
    assert_eq!(column(&hits["hits"], "role"), ["user"]);
}

fn codex(kind: &str, payload: Value) -> Value {
    json!({ "type": kind, "payload": payload })
}

fn completed(item: Value) -> Value {
    codex("event_msg", json!({ "type": "item_completed", "item": item }))
}

fn sent(text: &str) -> Value {
    codex(
        "response_item",
        json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": text }] }),
    )
}

fn prompt(text: &str) -> Value {
    completed(json!({ "type": "UserMessage", "content": [{ "type": "text", "text": text }] }))
}

#[test]
fn codex_has_events_code_mode_and_turns_that_were_rolled_back() {
    let (sandbox, ferry) = start();
    let called = |topic: &str| {
        codex(
            "response_item",
            json!({ "type": "function_call", "name": "brain_feedback", "call_id": topic, "arguments": feedback(topic).to_string() }),
        )
    };
    let ran = |topic: &str, more| {
        completed(with(
            json!({ "type": "McpToolCall", "id": topic, "tool": "brain_feedback", "arguments": feedback(topic), "status": "completed" }),
            more,
        ))
    };
    let from_editor = format!(
        "# Context from my IDE setup:\n\n{}\n\n## My request for Codex:\nWhat is this?",
        marker("selected")
    );
    let imported = import(
        &sandbox,
        &[
            codex("session_meta", json!({ "id": "c1", "cwd": ferry })),
            sent(&from_editor),
            prompt(&from_editor),
            sent(&marker("from-a-hook")),
            ran("in-code-mode", json!({})),
            called("direct"),
            ran("direct", json!({})),
            called("rejected"),
            ran(
                "rejected",
                json!({ "status": "failed", "error": { "message": "user rejected MCP tool call" } }),
            ),
            prompt(&marker("rolled-back")),
            called("rolled-back-too"),
            codex("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 })),
        ],
    );
    assert_eq!(imported["tool_replays"], 2);
    assert_eq!(typed(&sandbox), ["What is this?"]);
    assert_eq!(topics(&sandbox), ["in-code-mode", "direct"]);
}

#[test]
fn a_codex_rewind_is_heeded_from_another_file_and_a_fork_drops_nothing() {
    let (sandbox, ferry) = start();
    let at = |ordinal: u32, row| {
        with(
            row,
            json!({ "ordinal": ordinal, "timestamp": format!("2026-02-28T10:00:0{ordinal}Z") }),
        )
    };
    let header = |id: &str, end: Option<u32>| {
        codex(
            "session_meta",
            json!({ "id": id, "cwd": ferry, "history_base": end.map(|end| json!({ "thread_id": "c1", "end_ordinal_exclusive": end })) }),
        )
    };
    let old = lines(&[
        at(0, header("c1", None)),
        at(1, prompt(&marker("kept"))),
        at(2, prompt(&marker("dropped"))),
    ]);
    let packed = ruzstd::encoding::compress_to_vec(
        old.as_bytes(),
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    sandbox.write_home("sessions/2026/02/27/rollout-1-c1.jsonl.zst", &packed);
    sandbox.write_home(
        "sessions/2026/02/28/rollout-2-c1_c2.jsonl",
        lines(&[at(2, header("c1", Some(2))), at(3, prompt(&marker("instead")))]),
    );
    sandbox.write_home(
        "sessions/2026/02/28/rollout-3-c3.jsonl",
        lines(&[at(4, header("c3", Some(1))), at(5, prompt(&marker("forked")))]),
    );
    for path in ["sessions/2026/02/27/rollout-1-c1.jsonl.zst", "sessions"] {
        sandbox.json(&format!("brain import-session {path}"));
    }
    assert_eq!(topics(&sandbox), ["kept", "instead", "forked"]);
    sandbox.write_home("torn.jsonl.zst", &packed[..packed.len() / 2]);
    assert!(
        sandbox
            .run("brain import-session torn.jsonl.zst")
            .fails(1)
            .contains("not a whole zstd file")
    );
}

#[test]
fn gemini_clis_log_is_replayed() {
    let (sandbox, ferry) = start();
    let user =
        |id: &str, text: &str| json!({ "id": id, "type": "user", "content": [{ "text": text }] });
    let call = |id: &str, status: &str| json!({ "id": id, "type": "gemini", "content": "", "toolCalls": [{ "id": id, "name": "mcp_open-second-brain_brain_feedback", "args": feedback(id), "status": status }] });
    sandbox.write_home(".gemini/tmp/ferry/.project_root", format!("{}\n", ferry.display()));
    sandbox.write_home(".gemini/tmp/ferry/chats/session-1.jsonl", lines(&[
        json!({ "sessionId": "g1", "projectHash": "x", "kind": "main" }),
        user("0", "<session_context>\nThe folder\n</session_context>"),
        user("1", "hullo"),
        user("1", "hello"),
        with(user("2", &marker("expanded")), json!({ "displayContent": [{ "text": "/fix tabs" }] })),
        call("made", "executing"),
        call("made", "success"),
        call("refused", "cancelled"),
        user("3", &marker("removed")),
        user("4", "first try"),
        json!({ "$patch": { "removeIds": ["3"], "updates": [{ "id": "4", "content": [{ "text": "amended" }] }] } }),
        user("5", &marker("rewound")),
        json!({ "$rewindTo": "5" }),
        json!({ "$set": { "lastUpdated": "2026-02-28T10:00:00Z" } }),
    ]));
    sandbox.write_home(
        ".gemini/tmp/ferry/chats/g1/sub.jsonl",
        lines(&[
            json!({ "sessionId": "g2", "projectHash": "x", "kind": "subagent" }),
            user("1", &marker("delegated")),
        ]),
    );
    assert_eq!(
        column(&sandbox.json("brain import-session .gemini/tmp")["files"], "project"),
        ["example.org/ferry"; 2]
    );
    assert_eq!(typed(&sandbox), ["hello", "/fix tabs", "amended"]);
    assert_eq!(topics(&sandbox), ["made"]);
}

#[test]
fn copilot_clis_events_are_read() {
    let (sandbox, ferry) = start();
    let event = |kind: &str, data| json!({ "type": kind, "data": data });
    let user = |text: &str| {
        event(
            "user.message",
            json!({ "content": text, "transformedContent": marker("transformed") }),
        )
    };
    let call = |topic: &str| {
        event(
            "assistant.message",
            json!({ "content": "", "toolRequests": [{ "toolCallId": topic, "name": "open-second-brain-brain_feedback", "arguments": feedback(topic) }] }),
        )
    };
    sandbox.write_home("state/p1/workspace.yaml", format!("id: p1\ncwd: {}\n", ferry.display()));
    sandbox.write_home("state/p1/events.jsonl", lines(&[
        user("Use tabs"),
        with(user(&marker("delegated")), json!({ "agentId": "a1" })),
        call("made"),
        call("refused"),
        event("permission.completed", json!({ "toolCallId": "refused", "result": { "kind": "denied-interactively-by-user", "feedback": "Use pnpm" } })),
        event("hook.end", json!({ "output": { "decision": "block", "reason": marker("stop") } })),
        user(&marker("stop")),
        with(user(&marker("rewound")), json!({ "id": "e9" })),
        event("session.snapshot_rewind", json!({ "upToEventId": "e9" })),
    ]));
    assert_eq!(
        sandbox.json("brain import-session state")["files"][0]["project"],
        "example.org/ferry"
    );
    assert_eq!(typed(&sandbox), ["Use tabs", "Use pnpm"]);
    assert_eq!(topics(&sandbox), ["made"]);
}

#[test]
fn what_gemini_cli_says_in_the_users_name_is_not_the_users() {
    let (sandbox, ferry) = start();
    let user =
        |id: &str, text: &str| json!({ "id": id, "type": "user", "content": [{ "text": text }] });
    let call = json!({ "id": "c", "name": "mcp_o2b_brain_feedback", "args": feedback("made"), "status": "success" });
    let with_file =
        format!("Read @a.txt\n--- Content from referenced files ---\n{}", marker("file"));
    let chat = ".gemini/tmp/ferry/chats/session-1.jsonl";
    sandbox.write_home(".gemini/tmp/ferry/.project_root", ferry.display().to_string());
    sandbox.write_home(chat, lines(&[
        json!({ "sessionId": "g1", "projectHash": "x", "kind": "main" }),
        user("1", "<hook_context>Rules</hook_context>\n\nFirst"),
        json!({ "id": "2", "type": "gemini", "content": "", "toolCalls": [call] }),
        json!({ "$patch": { "removeIds": ["1"], "updates": [{ "id": "2", "toolCalls": [{ "id": "c", "result": [] }] }] } }),
        user("3", &with_file),
        with(user("4", &marker("stop")), json!({ "displayContent": [{ "text": "Read @a.txt" }] })),
        user("5", &format!("I ran the following shell command:\ncat a.txt\n{}", marker("shell"))),
        user("6", "<state_snapshot>\nSo far\n</state_snapshot>"),
        user("7", &marker("stop")),
        json!({ "$patch": { "removeIds": ["2", "3", "4", "5"] } }),
        user("8", "Last"),
    ]));
    sandbox.json("brain import-session .gemini/tmp");
    assert_eq!(typed(&sandbox), ["First", "Read @a.txt", "Last"]);

    for (logged, prompt) in [
        ("Read @a.txt", with_file),
        ("/fix", marker("expanded")),
        (&marker("typed"), marker("typed")),
    ] {
        sandbox.write_home(
            ".gemini/tmp/ferry/logs.json",
            json!([{ "sessionId": "g1", "message": logged }]).to_string(),
        );
        let payload = json!({ "session_id": "g1", "cwd": ferry, "transcript_path": sandbox.home.join(chat), "prompt": prompt });
        sandbox.hook("session-capture --host gemini-cli", &payload);
    }
    assert_eq!(topics(&sandbox), ["made", "typed"]);
}

#[test]
fn the_users_words_between_tags_of_their_own_stay() {
    let (sandbox, ferry) = start();
    let prompts = [
        "<error_log>\nx\n</error_log>\nWhy?\n<my_code>\ny\n</my_code>",
        "Look:\n<pre-commit-hook> fails",
    ];
    let rows: Vec<_> = (0..)
        .zip(prompts)
        .map(|(number, text)| crate::sessions::claude_row(&ferry, number, "user", json!(text)))
        .collect();
    sandbox.write_home("t.jsonl", lines(&rows));
    sandbox.json("brain import-session t.jsonl");
    assert_eq!(typed(&sandbox), prompts);
}
