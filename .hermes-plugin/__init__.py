"""o2b's plugin for Hermes: the rules, capture and the guard. It only runs `o2b hook`, where every judgment is made."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

TIMEOUT_SECONDS = 10
# What the hooks read of an event's arguments. The rest has the whole conversation.
PASSED_ON = ["user_message", "assistant_response", "is_first_turn", "platform", "sender_id"]

Json = dict[str, Any]


class Context(Protocol):
    def register_hook(self, name: str, handler: Callable[..., object]) -> None: ...


def settings() -> Json:
    """How to run o2b. `o2b install` writes that beside its copy; a checkout goes by the PATH."""
    written = Path(__file__).with_name("settings.json")
    if written.exists():
        return dict(json.loads(written.read_bytes())["hook"])
    folders = [*os.get_exec_path(), *(os.path.expanduser(f"~/{name}/bin") for name in [".local", ".cargo"])]
    command = shutil.which("o2b", path=os.pathsep.join(folders)) or "o2b"
    return {"command": command, "options": ["--host", "hermes"], "env": {}}


def hook(name: str, event: Json) -> Json:
    """The reply of one hook. Without o2b, it is empty."""
    try:
        how = settings()
        payload = {
            "session_id": event.get("session_id"),
            "cwd": os.environ.get("TERMINAL_CWD") or os.getcwd(),
            "tool_name": event.get("tool_name"),
            "tool_input": event.get("args"),
            "extra": {key: event.get(key) for key in PASSED_ON},
        }
        ran = subprocess.run(
            [how["command"], "hook", name, *how["options"]],
            input=json.dumps(payload, default=str).encode(),
            env={**os.environ, **how["env"]},
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
        return dict(json.loads(ran.stdout or "{}"))
    except (OSError, ValueError, KeyError, subprocess.SubprocessError):
        return {}


def before_prompt(**event: Any) -> Json | None:
    replies = [hook(name, event) for name in ["active-inject", "session-capture", "recall-inject"]]
    context = "\n".join(reply["context"] for reply in replies if "context" in reply)
    return {"context": context} if context else None


def before_tool(**event: Any) -> Json | None:
    reason = hook("pretool-host-backup", event).get("reason")
    return {"action": "block", "message": reason} if reason else None


def after_tool(**event: Any) -> str | None:
    reminder = None if event.get("status") == "error" else hook("post-write-reminder", event).get("context")
    return f"{event['result']}\n\n{reminder}" if reminder else None


def register(context: Context) -> None:
    context.register_hook("pre_llm_call", before_prompt)
    context.register_hook("pre_tool_call", before_tool)
    context.register_hook("transform_tool_result", after_tool)
    context.register_hook("post_llm_call", lambda **event: hook("turn-end", event))
