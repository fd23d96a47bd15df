"""How each real host is installed, pointed at the mock model, and run once."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from model import TASK, Call, Json

PORT, GATEWAY_PORT = 18431, 18432
PROMPT = 'remember: Count the lakes\n@osb feedback positive topic=rivers principle="Name them in full"'
URL = f"http://127.0.0.1:{PORT}"
SERVER = "open-second-brain"


class Registry(Enum):
    """Each has the folder that its packages are installed into."""

    NPM = "node_modules"
    PYPI = "python"


@dataclass(kw_only=True)
class Host:
    target: str
    package: str
    # The program, as a pattern under its registry's folder. npm's install scripts are not run.
    program: str
    # The prompt follows them.
    arguments: list[str]
    env: dict[str, str]
    tool: Callable[[str, Json], Call]
    # Its settings before o2b comes, by path under the home folder, given the folders to open to it.
    settings: Callable[[list[Path]], dict[str, str]] = lambda _: {}
    registry: Registry = Registry.NPM
    has_block: bool = True
    # Whether it takes context after a tool call.
    is_reminded: bool = True
    # Whether it takes context before one.
    hears_before_tool: bool = True
    # Whether its hooks can tell that nobody typed the prompt.
    tells_headless: bool = True
    # The folder of its transcripts, under the home folder, if o2b imports them.
    transcripts: str | None = None
    vault_name: str = """my $notes [it's] "(1)" x"""
    # How its agent writes a file with a file tool.
    write: Callable[[Path], Call]
    # How it replaces one line of a file by another.
    edit: Callable[[Path, str, str], Call]
    read: Callable[[Path], Call]
    # What its protection is tried with, where that stops more than file tools.
    protected_write: Callable[[Path], Call] | None = None
    shell: Callable[[str], Call]
    # How it lists one item that is done and one that is open, if o2b reads its transcripts.
    to_do: Callable[[str, str], list[Call]] | None = None
    # A file of instructions that it reads in a project.
    instructions: str = "AGENTS.md"
    # The commands that install the plugin, given its folder.
    plugin: Callable[[Path], list[list[str]]] | None = None
    writing_arguments: list[str] = field(default_factory=list)
    has_protection: bool = True
    # The calls that each give `TASK` to a kind of subagent, and wait for it.
    subagents: list[list[Call]] = field(default_factory=list)
    # The arguments that start a server which its subagents need, and those that lead up to a prompt for that server.
    gateway: tuple[list[str], list[str]] | None = None
    # Whether it has an event by which a subagent gets the rules.
    instructs_subagents: bool = True
    # In place of `arguments`, to resume its last session.
    resuming: list[str] | None = None
    # What it needs to run `brain_tools`, where no hook of ours can allow that.
    on_demand_arguments: list[str] = field(default_factory=list)


def prefixed(prefix: str) -> Callable[[str, Json], Call]:
    return lambda name, arguments: Call(prefix + name, arguments)


def patch(change: str) -> Call:
    return Call("apply_patch", text=f"*** Begin Patch\n{change}\n*** End Patch\n")


def items(key: str, done: str, pending: str) -> list[Json]:
    return [{key: done, "status": "completed"}, {key: pending, "status": "pending"}]


def claude_to_do(done: str, pending: str) -> list[Call]:
    created = [Call("TaskCreate", {"subject": text, "description": "As agreed"}) for text in [done, pending]]
    loading = Call("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"})
    return [loading, *created, Call("TaskUpdate", {"taskId": "1", "status": "completed"})]


def codex_settings(opened: list[Path]) -> dict[str, str]:
    config = f"""\
model = "gpt-5.5"
model_provider = "mock"
sandbox_mode = "workspace-write"
sandbox_workspace_write.writable_roots = {json.dumps([str(folder) for folder in opened])}
model_providers.mock = {{ name = "mock", base_url = "{URL}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
features.plugins = false
analytics.enabled = false
tools.update_plan.enabled = true
"""
    return {".codex/config.toml": config}


def opencode_settings(_opened: list[Path]) -> dict[str, str]:
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{URL}/v1"}, "models": {"mock": {}}}
    # It asks about every tool but its own, so ours run only if install has allowed them.
    permission = {"*": "ask", **dict.fromkeys(["bash", "edit", "read", "task"], "allow")}
    config = {"model": "mock/mock", "provider": {"mock": provider}, "permission": permission}
    # With a plugin, it waits for the network unless this package seems to be installed.
    needed = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
    return {
        ".config/opencode/opencode.json": json.dumps(config, indent=2),
        ".config/opencode/package.json": json.dumps(needed),
        ".config/opencode/package-lock.json": json.dumps({"packages": {"": needed}}),
        ".config/opencode/node_modules/.keep": "",
    }


def provider() -> Json:
    """As both Pi and OpenClaw describe one."""
    model = {"id": "mock", "name": "mock", "contextWindow": 200000}
    return {"mock": {"baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [model]}}


def openclaw_settings(_opened: list[Path]) -> dict[str, str]:
    defaults = {"model": {"primary": "mock/mock"}, "workspace": "~/project", "skipBootstrap": True}
    config: Json = {"models": {"providers": provider()}, "agents": {"defaults": defaults}}
    config["gateway"] = {"port": GATEWAY_PORT, "auth": {"mode": "token", "token": "dummy"}}
    return {".openclaw/openclaw.json": json.dumps(config, indent=2)}


def replacing(path: Path, old: str, new: str) -> Call:
    return Call("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})


def hermes_settings(_opened: list[Path]) -> dict[str, str]:
    model = f"model:\n  provider: custom\n  default: mock\n  base_url: {URL}/v1\n  api_key: dummy\n"
    return {".hermes/config.yaml": model + "  context_length: 200000\n"}


HOSTS = [
    Host(
        target="claude-code",
        package="@anthropic-ai/claude-code@2.1.358",
        program="@anthropic-ai/claude-code-*/claude",
        arguments=["-p"],
        env={
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
        },
        tool=prefixed(f"mcp__{SERVER}__"),
        write=lambda path: Call("Write", {"file_path": str(path), "content": "x"}),
        edit=lambda path, old, new: Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new}),
        read=lambda path: Call("Read", {"file_path": str(path)}),
        shell=lambda line: Call("Bash", {"command": line}),
        writing_arguments=["--allowedTools", "Write", "Edit", "Bash"],
        plugin=lambda root: [
            ["plugin", "validate", str(root / ".claude-plugin/plugin.json")],
            ["plugin", "validate", str(root)],
            ["plugin", "marketplace", "add", str(root)],
            ["plugin", "install", f"{SERVER}@{SERVER}"],
        ],
        transcripts=".claude/projects",
        to_do=claude_to_do,
        instructions="CLAUDE.md",
        subagents=[
            [
                Call(
                    "Agent",
                    {"description": "Inspect", "prompt": TASK, "subagent_type": kind, "run_in_background": False},
                )
            ]
            for kind in ["general-purpose", "Explore"]
        ],
        resuming=["--continue", "-p"],
    ),
    Host(
        target="codex",
        package="@openai/codex@0.177.4",
        program=".bin/codex",
        arguments=["exec"],
        env={"MOCK_KEY": "dummy"},
        tool=lambda name, arguments: Call(name, arguments, namespace="mcp__" + SERVER.replace("-", "_")),
        settings=codex_settings,
        transcripts=".codex/sessions",
        subagents=[
            [
                Call("spawn_agent", {"message": TASK}, namespace="multi_agent_v1"),
                Call("exec_command", {"cmd": "sleep 5"}),
            ]
        ],
        resuming=["exec", "resume", "--last"],
        to_do=lambda done, pending: [Call("update_plan", {"plan": items("step", done, pending)})],
        vault_name="""my $notes it's "(1)" \\x""",
        write=lambda path: patch(f"*** Add File: {path}\n+x"),
        edit=lambda path, old, new: patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}"),
        # It has no tool for reading.
        read=lambda path: Call("exec_command", {"cmd": f"cat {shlex.quote(str(path))}"}),
        shell=lambda line: Call("exec_command", {"cmd": line}),
        plugin=lambda root: [
            ["features", "enable", "plugins"],
            ["plugin", "marketplace", "add", str(root)],
            ["plugin", "add", f"{SERVER}@{SERVER}"],
        ],
        protected_write=lambda path: Call("exec_command", {"cmd": f"echo x > {shlex.quote(str(path))}"}),
    ),
    Host(
        target="gemini-cli",
        package="@google/gemini-cli@0.72.0",
        program=".bin/gemini",
        arguments=["--model", "gemini-2.5-pro", "--prompt"],
        env={"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        tool=prefixed(f"mcp_{SERVER}_"),
        write=lambda path: Call("write_file", {"file_path": str(path), "content": "x"}),
        edit=lambda path, old, new: Call(
            "replace", {"file_path": str(path), "instruction": "Change it", "old_string": old, "new_string": new}
        ),
        read=lambda path: Call("read_file", {"file_path": str(path)}),
        shell=lambda line: Call("run_shell_command", {"command": line}),
        transcripts=".gemini/tmp",
        to_do=lambda done, pending: [Call("write_todos", {"todos": items("description", done, pending)})],
        instructions="GEMINI.md",
        subagents=[[Call("invoke_agent", {"agent_name": "generalist", "prompt": TASK})]],
        instructs_subagents=False,
        on_demand_arguments=["--approval-mode", "yolo"],
        hears_before_tool=False,
        # Its file tools refuse a path with a double quote.
        vault_name="my $notes [it's] (1) x",
        writing_arguments=["--approval-mode", "yolo", "--include-directories", ".."],
        settings=lambda _: {
            ".gemini/settings.json": '{ "security": { "auth": { "selectedType": "gemini-api-key" } } }'
        },
    ),
    Host(
        target="opencode",
        package="opencode-ai@1.19.5",
        program="opencode-linux-*/bin/opencode",
        arguments=["run"],
        env={"OPENCODE_DISABLE_MODELS_FETCH": "1"},
        tool=prefixed(f"{SERVER}_"),
        settings=opencode_settings,
        write=lambda path: Call("write", {"filePath": str(path), "content": "x"}),
        edit=lambda path, old, new: Call("edit", {"filePath": str(path), "oldString": old, "newString": new}),
        read=lambda path: Call("read", {"filePath": str(path)}),
        shell=lambda line: Call("bash", {"command": line, "description": "Run it"}),
        subagents=[[Call("task", {"description": "Inspect", "prompt": TASK, "subagent_type": "general"})]],
        on_demand_arguments=["--auto"],
        resuming=["run", "--continue"],
        hears_before_tool=False,
        has_protection=False,
    ),
    Host(
        target="copilot-cli",
        package="@github/copilot@1.0.102",
        program=".bin/copilot",
        arguments=["--prompt"],
        env={"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_MODEL": "mock"},
        tool=prefixed(f"{SERVER}-"),
        write=lambda path: Call("create", {"path": str(path), "file_text": "x"}),
        edit=lambda path, old, new: Call("edit", {"path": str(path), "old_str": old, "new_str": new}),
        read=lambda path: Call("view", {"path": str(path)}),
        shell=lambda line: Call("bash", {"command": line, "description": "Run it"}),
        writing_arguments=["--allow-all-tools", "--allow-all-paths"],
        transcripts=".copilot/session-state",
        subagents=[
            [
                Call(
                    "task",
                    {"name": "helper", "description": "Inspect", "prompt": TASK, "agent_type": "general-purpose"},
                )
            ]
        ],
        resuming=["--continue", "--prompt"],
        has_block=False,
        tells_headless=False,
    ),
    Host(
        target="hermes",
        package="hermes-agent[mcp]==0.19.0",
        registry=Registry.PYPI,
        program="bin/hermes",
        arguments=["chat", "--quiet", "--accept-hooks", "--query"],
        env={},
        tool=prefixed(f"mcp__{SERVER.replace('-', '_')}__"),
        settings=hermes_settings,
        # It refuses to write a .json file that does not parse.
        write=lambda path: Call("write_file", {"path": str(path), "content": "{}"}),
        edit=lambda path, old, new: Call("patch", {"path": str(path), "old_string": old, "new_string": new}),
        read=lambda path: Call("read_file", {"path": str(path)}),
        shell=lambda line: Call("terminal", {"command": line}),
        has_block=False,
        subagents=[[Call("delegate_task", {"goal": TASK}), Call("terminal", {"command": "sleep 5"})]],
        hears_before_tool=False,
        tells_headless=False,
    ),
    Host(
        target="pi",
        package="@earendil-works/pi-coding-agent@1.11.0",
        program=".bin/pi",
        arguments=["--model", "mock/mock", "--print"],
        resuming=["--model", "mock/mock", "--continue", "--print"],
        env={"PI_OFFLINE": "1"},
        tool=prefixed(f"mcp__{SERVER.replace('-', '_')}__"),
        settings=lambda _: {".pi/agent/models.json": json.dumps({"providers": provider()})},
        write=lambda path: Call("write", {"path": str(path), "content": "x"}),
        edit=replacing,
        read=lambda path: Call("read", {"path": str(path)}),
        shell=lambda line: Call("bash", {"command": line}),
        hears_before_tool=False,
        has_protection=False,
    ),
    Host(
        target="openclaw",
        package="openclaw@2026.9.6",
        program=".bin/openclaw",
        arguments=["agent", "--local", "--session-id", "trial-{session}", "--message"],
        env={},
        tool=lambda name, arguments: Call("tool_call", {"id": f"{SERVER}__{name}", "args": arguments}),
        settings=openclaw_settings,
        write=lambda path: Call("write", {"path": str(path), "content": "x"}),
        edit=replacing,
        read=lambda path: Call("read", {"path": str(path)}),
        shell=lambda line: Call("exec", {"command": line}),
        subagents=[
            [Call("tool_call", {"id": "sessions_spawn", "args": {"task": TASK}}), Call("exec", {"command": "sleep 9"})]
        ],
        gateway=(
            ["gateway", "run", "--allow-unconfigured", "--bind", "loopback"],
            ["agent", "--session-id", "trial-{session}", "--message"],
        ),
        has_block=False,
        is_reminded=False,
        hears_before_tool=False,
        tells_headless=False,
        has_protection=False,
    ),
]

# The host that takes up another's work. The rest take up their own.
SUCCESSORS = {"claude-code": next(host for host in HOSTS if host.target == "codex")}
