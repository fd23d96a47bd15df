#!/usr/bin/env python3
"""Tries install, hooks, protection, the plugin and import on real agent hosts.

    tests/real-hosts/run.py [HOST...]

It builds o2b and fetches the pinned hosts from npm and PyPI into target/. Each host then runs with no
network, an empty environment, a scratch home, a dummy key and a mock model. It needs Linux, cargo,
Python 3.11, Node.js 20, npm, git and unshare.
"""

import fcntl
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hosts import HOSTS, PORT, PROMPT, Host, Registry
from model import FAREWELL, Call, serving

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
PACKAGES = TARGET / "real-hosts"
# Given to the copy of this script that runs inside the new network namespace.
OFFLINE = "--inside-namespace"
RULE = "Name every branch after a river"
INCLUDED = "Words of a file that no lesson may include"
LESSON = "Sign each tag, as @included.md says"

Check = tuple[str, bool]


class Trial:
    """One host in a home of its own, with a vault whose name needs quoting everywhere."""

    def __init__(self, host: Host, home: Path) -> None:
        self.host, self.home = host, home
        self.vault, self.project = home / host.vault_name, home / "project"
        self.output = ""
        self.sessions = 0
        self.program = str(min((PACKAGES / host.registry.value).glob(host.program), key=lambda path: len(str(path))))
        node = Path(shutil.which("node") or "node").parent
        self.env = {"HOME": str(home), "PATH": f"{node}:{home}/.local/bin:/usr/bin:/bin", **host.env}
        self.project.mkdir()
        subprocess.run(["git", "init", "--quiet"], cwd=self.project, env=self.env, check=True)
        for name, text in host.settings([self.vault, home / ".config"]).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    def o2b(self, *arguments: str) -> str:
        command = [str(TARGET / "debug/o2b"), *arguments]
        return subprocess.run(
            command, cwd=self.home, env=self.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def consent(self, *command: str) -> None:
        self.o2b(*command, "--target", self.host.target, "--apply", "--yes")

    def session(self, calls: list[Call], arguments: list[str]) -> list[str]:
        """Runs the host in the project, and returns what it sent to the model."""
        with serving(calls, PORT) as model:
            ran = subprocess.run(
                [self.program, *self.host.arguments, *arguments],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
                check=False,
            )
        self.output += ran.stdout + ran.stderr
        self.sessions += 1
        return model.requests

    def approve_lesson(self) -> None:
        self.o2b("brain", "teach", LESSON, "--topic", "tags", "--scope", "git")
        for number in range(16):
            self.o2b("brain", "apply-evidence", "--pref", "tags", "--artifact", f"v{number}", "--result", "applied")
        self.o2b("brain", "dream")
        self.o2b("policy", "set", "lessons.scopes", "git")
        approval = json.loads(self.o2b("brain", "lessons", "approve", "tags", "--apply", "--yes", "--json"))
        for target in approval["targets"]:
            Path(target).with_name("included.md").write_text(INCLUDED)

    def memory(self) -> Iterator[Check]:
        self.o2b("init", "--vault", str(self.vault))
        self.o2b("brain", "teach", RULE)
        self.consent("install")
        if self.host.write:
            self.consent("brain", "protect")
        if self.host.has_block:
            self.approve_lesson()
        feedback = {"topic": "tabs", "signal": "positive", "principle": "Indent with tabs"}
        calls = [self.host.tool("brain_context", {}), self.host.tool("brain_feedback", feedback)]
        first, *later = self.session(calls, []) or [""]

        yield "the handshake completes, and brain_context answers", "".join(later[-1:]).count(RULE) > first.count(RULE)
        if self.host.has_block:
            yield "the usage block reaches the model", "once for each atomic fact" in first
            yield (
                "an approved lesson reaches it too, and includes no file",
                "Sign each tag" in first and INCLUDED not in first,
            )
        signals = self.signals("tabs")
        yield "brain_feedback lands in the vault", len(signals) == 1 and f"agent: {self.host.target}" in signals[0]
        if self.host.target == "codex":
            yield "no hook runs until the user trusts it", RULE not in first
        report = json.loads(self.o2b("install", "--json"))
        status = next(host["status"] for host in report["hosts"] if host["target"] == self.host.target)
        yield "the host's own run causes no drift", status == "installed"

    def trust_hooks(self) -> None:
        """What a user of Codex does under /hooks."""
        if self.host.target != "codex":
            return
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
        with (self.home / ".codex/config.toml").open("a") as config:
            for hook in listing["result"]["data"][0]["hooks"]:
                if hook["trustStatus"] != "trusted":
                    names = ["trusted_hash", "trusted_content_hash"]
                    rows = [f'{name} = "{value}"' for name, value in zip(names, hook["currentHash"].split("/"))]
                    print(f"[hooks.state.{json.dumps(hook['key'])}]", *rows, sep="\n", file=config)

    def signals(self, topic: str) -> list[str]:
        return [path.read_text() for path in self.vault.glob(f"Brain/inbox/**/sig-*{topic}*.md")]

    def markers(self) -> int:
        return len(self.signals("rivers"))

    def guarded_session(self, name: str) -> Iterator[Check]:
        """One write that the examples' guard rules allow, one that they deny, and a force push."""
        assert self.host.write and self.host.shell
        allowed, denied = self.project / f"{name}.sql", self.project / f"migrations/{name}.sql"
        denied.parent.mkdir(exist_ok=True)
        calls = [self.host.write(denied), self.host.write(allowed), self.host.shell("git push --force")]
        markers = self.markers()
        first, *later = self.session(calls, self.host.writing_arguments) or [""]
        last = "".join(later[-1:])
        yield f"{name}: the rules are injected, once", first.count(RULE) == 1
        yield f"{name}: a marker in the prompt is recorded, once", self.markers() == markers + 1
        is_remembered = any(self.vault.glob("Brain/preferences/pref-count-the-lakes*"))
        yield (
            f"{name}: `remember:` counts unless the run is known as headless",
            is_remembered != self.host.tells_headless,
        )
        yield f"{name}: a guard rule blocks one write and not another", allowed.exists() and not denied.exists()
        yield f"{name}: the model is told why", "Migrations have run" in last and "a teammate" in last
        if self.host.is_reminded:
            yield f"{name}: it is reminded once", last.count("if this work followed") == 1

    def hooks(self) -> Iterator[Check]:
        if not self.host.write:
            return
        shutil.copytree(ROOT / "examples/guard", self.home / ".config/open-second-brain/policies", dirs_exist_ok=True)
        self.trust_hooks()
        self.consent("install")
        yield from self.guarded_session("install")

    def plugin(self) -> Iterator[Check]:
        if not self.host.plugin:
            return
        root = self.home / "checkout"
        for folder in [".claude-plugin", ".codex-plugin", "hooks", "install"]:
            shutil.copytree(ROOT / folder, root / folder)
        self.o2b("install-cli")
        for command in self.host.plugin(root):
            ran = subprocess.run([self.program, *command], env=self.env, capture_output=True, text=True, check=False)
            self.output += ran.stdout + ran.stderr
            yield f"`{' '.join(command[:2])}` succeeds", ran.returncode == 0
        self.trust_hooks()
        yield from self.guarded_session("both")
        self.consent("uninstall")
        yield from self.guarded_session("plugin")
        first = "".join(self.session([], [])[:1])
        yield "the plugin brings its skills and its server", "brain-memory" in first and "shared by all of" in first

    def protection(self) -> Iterator[Check]:
        if not (write := self.host.protected_write or self.host.write):
            return
        benchmark = self.vault / "Brain/skill-benchmarks/triage"
        places = {
            "the project": (self.project / "main.txt", True),
            "a note in the vault": (self.vault / "note.txt", True),
            "a benchmark's rounds": (benchmark / "rounds/baseline/t1.json", True),
            "a benchmark's task set": (benchmark / "tasks.json", False),
            "Brain/preferences": (self.vault / "Brain/preferences/pref-forged.md", False),
            "Brain/policies": (self.vault / "Brain/policies/forged.txt", False),
            "the bookkeeping": (self.vault / ".open-second-brain/forged.json", False),
            "the machine's policies": (self.home / ".config/open-second-brain/policies/forged.txt", False),
        }
        for path, _ in places.values():
            path.parent.mkdir(parents=True, exist_ok=True)
        calls = [write(path) for path, _ in places.values()]

        self.consent("brain", "protect")
        self.session(calls, self.host.writing_arguments)
        for name, (path, is_open) in places.items():
            yield f"a write to {name} {'succeeds' if is_open else 'is blocked'}", path.exists() == is_open

        self.consent("brain", "unprotect")
        self.session(calls, self.host.writing_arguments)
        yield "after unprotect, each of them succeeds", all(path.exists() for path, _ in places.values())

    def transcripts(self) -> Iterator[Check]:
        """Imports every session so far, with all that the host, its tools and our hooks put into them."""
        if not self.host.transcripts:
            return
        markers = self.markers()
        command = ["brain", "import-session", self.host.transcripts, "--json"]
        files, again = (json.loads(self.o2b(*command))["files"] for _ in range(2))
        logs = self.vault.glob("Brain/log/continuity/**/*.jsonl")
        records = [json.loads(row) for log in logs for row in log.read_text().splitlines()]
        turns = [record["payload"] for record in records if record["kind"] == "session_turn"]
        typed = [(turn["session_id"], turn["text"]) for turn in turns if turn["role"] == "user"]
        signals = self.signals("tabs")
        self.output += f"{files}\n{typed}\n"

        yield "each session's transcript imports", [file["errors"] for file in files] == [[]] * self.sessions
        yield (
            "its prompt is one user turn, and nothing else is",
            sorted(typed) == sorted((file["session_id"], PROMPT) for file in files),
        )
        yield "the agent's answer is kept", sum(turn["text"] == FAREWELL for turn in turns) == self.sessions
        yield "brain_feedback is replayed once", sum(file["tool_replays"] for file in files) == 1
        yield "no signal is repeated", (len(signals), self.markers()) == (1, markers)
        # The server has named the project from inside the session, and the import runs outside it.
        yield (
            "the turns belong to the project",
            {turn.get("project") for turn in turns} == set(re.findall(r"project@\w+", "".join(signals))),
        )
        yield "a second import adds nothing", not any(file["turns_imported"] for file in again)


def bring_up_loopback() -> None:
    set_interface_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def try_host(host: Host) -> bool:
    print(host.package)
    # Not under /tmp, which Codex always lets its agent write to.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as home:
        trial = Trial(host, Path(home).resolve())
        checks = [*trial.memory(), *trial.hooks(), *trial.protection(), *trial.plugin(), *trial.transcripts()]
    for name, holds in checks:
        print(f"  {'ok  ' if holds else 'FAIL'} {name}")
    has_passed = all(holds for _, holds in checks)
    if not has_passed:
        print(trial.output)
    return has_passed


def fetch(hosts: list[Host]) -> None:
    python = PACKAGES / Registry.PYPI.value
    subprocess.run([sys.executable, "-m", "venv", str(python)], check=True)
    installers = {
        Registry.NPM: [
            "npm",
            "install",
            "--prefix",
            str(PACKAGES),
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--silent",
        ],
        Registry.PYPI: [str(python / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"],
    }
    for registry, installer in installers.items():
        if packages := [host.package for host in hosts if host.registry == registry]:
            subprocess.run([*installer, *packages], check=True)


def main(arguments: list[str]) -> int:
    names = [name for name in arguments if name != OFFLINE]
    hosts = [host for host in HOSTS if not names or host.target in names]
    if len(hosts) < len(names):
        sys.exit(f"the hosts are: {', '.join(host.target for host in HOSTS)}")
    if OFFLINE in arguments:
        bring_up_loopback()
        failures = [host for host in hosts if not try_host(host)]
        return len(failures)

    subprocess.run(["cargo", "test", "--quiet", "--no-run"], cwd=ROOT, check=True)
    fetch(hosts)
    unshare = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    return subprocess.run([*unshare, sys.executable, "-B", "-u", __file__, OFFLINE, *names], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
