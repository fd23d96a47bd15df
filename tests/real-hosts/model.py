"""A model API on loopback that makes scripted tool calls, in each host's dialect."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Json = dict[str, Any]
FAREWELL = "That is all."
# The prompt of a session that delegates, and the task of its subagent.
DELEGATION, TASK = "Have a helper look at the lighthouse", "Inspect the lamp and report"


@dataclass
class Call:
    name: str
    arguments: Json = field(default_factory=dict)
    namespace: str | None = None
    # In place of arguments, for a tool that takes plain text.
    text: str | None = None


@dataclass
class Model:
    """Makes one call in each turn, then says goodbye."""

    calls: list[Call]
    requests: list[str] = field(default_factory=list)
    # The model that a subagent speaks to.
    helper: "Model | None" = None

    def answer(self, path: str, body: str) -> str:
        if self.helper and TASK in body and DELEGATION not in body:
            return self.helper.answer(path, body)
        request = json.loads(body)
        # Hosts also ask for titles and summaries, and offer no tools when they do.
        is_turn = bool(request.get("tools"))
        if is_turn:
            self.requests.append(json.dumps(request, ensure_ascii=False))
        call = self.calls.pop(0) if is_turn and self.calls else None
        dialect = next(speak for ending, speak in DIALECTS.items() if ending in path)
        return "".join(event(data) for data in dialect(f"turn{uuid4().hex}", call))


def event(data: Json | str) -> str:
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def anthropic(turn: str, call: Call | None) -> Iterator[Json | str]:
    usage = {"input_tokens": 9, "output_tokens": 9}
    yield {"type": "message_start", "message": {"id": turn, "role": "assistant", "content": [], "usage": usage}}
    start: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": FAREWELL}
    if call:
        start = {"type": "tool_use", "id": turn, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    for stage, more in [("start", {"content_block": start}), ("delta", {"delta": delta}), ("stop", {})]:
        yield {"type": f"content_block_{stage}", "index": 0, **more}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses(turn: str, call: Call | None) -> Iterator[Json | str]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": FAREWELL}]}
    if call and call.text:
        item = {"type": "custom_tool_call", "call_id": turn, "name": call.name, "input": call.text}
    elif call:
        item = {"type": "function_call", "call_id": turn, "name": call.name, "namespace": call.namespace}
        item["arguments"] = json.dumps(call.arguments)
    yield {"type": "response.created", "response": {"id": turn}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": turn}}


def chat(turn: str, call: Call | None) -> Iterator[Json | str]:
    delta: Json = {"role": "assistant", "content": FAREWELL}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta = {
            "role": "assistant",
            "tool_calls": [{"index": 0, "id": turn, "type": "function", "function": function}],
        }
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    yield {"id": turn, "object": "chat.completion.chunk", "created": 0, "model": "mock", "choices": [choice]}
    yield "[DONE]"


def gemini(_turn: str, call: Call | None) -> Iterator[Json | str]:
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": FAREWELL}
    yield {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}


DIALECTS = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, "": gemini}


@contextmanager
def serving(calls: list[Call], port: int, helper: Model | None = None) -> Iterator[Model]:
    model = Model(list(calls), helper=helper)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            is_count = "count" in self.path.lower()
            reply = ("{}" if is_count else model.answer(self.path, body)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json" if is_count else "text/event-stream")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, format: str, *args: Any) -> None:
            """The hosts' own output is enough."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
