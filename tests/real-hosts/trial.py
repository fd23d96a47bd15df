"""One host in a scratch home, and the ways to run it and o2b there."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hosts import PORT, PROMPT, Host
from model import Call, Json, Model, serving

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
PACKAGES = TARGET / "real-hosts"
RULE = "Name every branch after a river"
SESSION_SECONDS = 180

Check = tuple[str, bool]


class Trial:
    """One host in a home of its own, with a vault whose name needs quoting everywhere."""

    def __init__(self, host: Host, home: Path) -> None:
        self.host, self.home = host, home
        self.vault, self.project = home / host.vault_name, home / "project"
        self.output = ""
        self.sessions = 0
        self.hangs = 0
        self.program = str(min((PACKAGES / host.registry.value).glob(host.program), key=lambda path: len(str(path))))
        node = Path(shutil.which("node") or "node").parent
        self.env = {"HOME": str(home), "PATH": f"{node}:{home}/.local/bin:/usr/bin:/bin", **host.env}
        self.project.mkdir(exist_ok=True)
        subprocess.run(["git", "init", "--quiet"], cwd=self.project, env=self.env, check=True)
        for name, text in host.settings([self.vault, home / ".config"]).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    def o2b(self, *arguments: str, folder: Path | None = None) -> str:
        command = [str(TARGET / "debug/o2b"), *arguments]
        return subprocess.run(
            command, cwd=folder or self.home, env=self.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def consent(self, *command: str) -> None:
        self.o2b(*command, "--target", self.host.target, "--apply", "--yes")

    def install(self) -> None:
        self.o2b("init", "--vault", str(self.vault))
        self.o2b("brain", "teach", RULE)
        self.consent("install")

    def session(
        self,
        calls: list[Call],
        arguments: list[str],
        prompt: str = PROMPT,
        helper: Model | None = None,
        start: list[str] | None = None,
    ) -> list[str]:
        """Runs the host in the project, and returns what it sent to the model. `start` leads up to the prompt."""
        leading = [word.format(session=self.sessions) for word in start or self.host.arguments]
        with (
            serving(calls, PORT, helper) as model,
            subprocess.Popen(
                [self.program, *leading, prompt, *arguments],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                process_group=0,
            ) as running,
        ):
            try:
                self.output += running.communicate(timeout=SESSION_SECONDS)[0]
            except subprocess.TimeoutExpired as expired:
                self.output += (expired.output or b"").decode(errors="replace")
                self.hangs += 1
            finally:
                # The program is often a launcher, whose child would outlive it.
                if running.returncode is None:
                    os.killpg(running.pid, signal.SIGKILL)
        self.sessions += 1
        return model.requests

    @contextmanager
    def gateway(self) -> Iterator[list[str] | None]:
        """Runs the host's server, if it has one, and gives the `start` of a session through it."""
        if not self.host.gateway:
            yield None
            return
        arguments, start = self.host.gateway
        command, quiet = [self.program, *arguments], subprocess.DEVNULL
        with subprocess.Popen(
            command,
            cwd=self.home,
            env=self.env,
            stdin=quiet,
            stdout=subprocess.PIPE,
            stderr=quiet,
            text=True,
            process_group=0,
        ) as server:
            try:
                assert server.stdout
                next(line for line in server.stdout if line.rstrip().endswith("ready"))
                yield start
            finally:
                os.killpg(server.pid, signal.SIGTERM)

    def listed_hooks(self) -> Json:
        """What Codex shows under /hooks."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "trial", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        command = [self.program, "app-server"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
            assert server.stdin and server.stdout
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            listing = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
        return dict(listing["result"]["data"][0])

    def trust_hooks(self) -> None:
        """What a user of Codex does under /hooks."""
        if self.host.target != "codex":
            return
        hooks = self.listed_hooks()["hooks"]
        with (self.home / ".codex/config.toml").open("a") as config:
            for hook in hooks:
                if hook["trustStatus"] != "trusted":
                    names = ["trusted_hash", "trusted_content_hash"]
                    rows = [f'{name} = "{value}"' for name, value in zip(names, hook["currentHash"].split("/"))]
                    print(f"[hooks.state.{json.dumps(hook['key'])}]", *rows, sep="\n", file=config)

    def signals(self, topic: str) -> list[str]:
        return [path.read_text() for path in self.vault.glob(f"Brain/inbox/**/sig-*{topic}*.md")]

    def turns(self) -> list[Json]:
        """The turns of the sessions that have been imported."""
        logs = self.vault.glob("Brain/log/continuity/**/*.jsonl")
        # An import may be writing the last row.
        records = [json.loads(row) for log in logs for row in log.read_text().split("\n")[:-1]]
        return [record["payload"] for record in records if record["kind"] == "session_turn"]

    def markers(self) -> int:
        return len(self.signals("rivers"))
