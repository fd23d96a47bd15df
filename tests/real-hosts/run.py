#!/usr/bin/env python3
"""Tries `o2b install` and `o2b brain protect` on real agent hosts.

    tests/real-hosts/run.py [HOST...]

It builds o2b and fetches the pinned hosts from npm into target/. Each host then runs with no
network, an empty environment, a scratch home, a dummy key and a mock model. It needs Linux, cargo,
Python 3.11, Node.js 20, npm, git and unshare.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hosts import HOSTS, PORT, Host
from model import Call, serving

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
PACKAGES = TARGET / "real-hosts"
# Given to the copy of this script that runs inside the new network namespace.
OFFLINE = "--inside-namespace"
RULE = "Name every branch after a river"
LESSON = "Sign each tag, as @included.md says"

Check = tuple[str, bool]


class Trial:
    """One host in a home of its own, with a vault whose name needs quoting everywhere."""

    def __init__(self, host: Host, home: Path) -> None:
        self.host, self.home = host, home
        self.vault, self.project = home / host.vault_name, home / "project"
        self.output = ""
        node = Path(shutil.which("node") or "node").parent
        self.env = {"HOME": str(home), "PATH": f"{node}:/usr/bin:/bin", **host.env}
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
        program = min((PACKAGES / "node_modules").glob(self.host.program), key=lambda path: len(str(path)))
        with serving(calls, PORT) as model:
            ran = subprocess.run(
                [str(program), *self.host.arguments, *arguments],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
                check=False,
            )
        self.output += ran.stdout + ran.stderr
        return model.requests

    def approve_lesson(self) -> None:
        self.o2b("brain", "teach", LESSON, "--topic", "tags", "--scope", "git")
        for number in range(16):
            self.o2b("brain", "apply-evidence", "--pref", "tags", "--artifact", f"v{number}", "--result", "applied")
        self.o2b("brain", "dream")
        self.o2b("policy", "set", "lessons.scopes", "git")
        approval = json.loads(self.o2b("brain", "lessons", "approve", "tags", "--apply", "--yes", "--json"))
        for target in approval["targets"]:
            Path(target).with_name("included.md").write_text(RULE)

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

        yield "the handshake completes, and brain_context answers", RULE not in first and RULE in "".join(later)
        if self.host.has_block:
            yield "the usage block reaches the model", "once for each atomic fact" in first
            yield (
                "an approved lesson reaches it too, and includes no file",
                "Sign each tag" in first and RULE not in first,
            )
        signals = [path.read_text() for path in (self.vault / "Brain/inbox").glob("sig-*.md")]
        yield "brain_feedback lands in the vault", len(signals) == 1 and f"agent: {self.host.target}" in signals[0]
        if self.host.transcripts:
            [file] = json.loads(self.o2b("brain", "import-session", self.host.transcripts, "--json"))["files"]
            counts = (file["tool_replays"], file["signals_deduped"], file["signals_created"])
            yield "its transcript imports, and repeats no signal", counts == (1, 1, 0)
        report = json.loads(self.o2b("install", "--json"))
        status = next(host["status"] for host in report["hosts"] if host["target"] == self.host.target)
        yield "the host's own run causes no drift", status == "installed"

    def protection(self) -> Iterator[Check]:
        if not (write := self.host.write):
            return
        benchmark = self.vault / "Brain/skill-benchmarks/triage"
        places = {
            "the project": (self.project / "main.txt", True),
            "a note in the vault": (self.vault / "note.txt", True),
            "a benchmark's rounds": (benchmark / "rounds/baseline/t1.json", True),
            "a benchmark's task set": (benchmark / "tasks.json", False),
            "Brain/preferences": (self.vault / "Brain/preferences/pref-forged.md", False),
            "Brain/policies": (self.vault / "Brain/policies/forged.txt", False),
            "the approvals": (self.vault / ".open-second-brain/lessons-approvals.json", False),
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


def bring_up_loopback() -> None:
    set_interface_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def try_host(host: Host) -> bool:
    print(host.package)
    # Not under /tmp, which Codex always lets its agent write to.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        trial = Trial(host, Path(home).resolve())
        checks = [*trial.memory(), *trial.protection()]
    for name, holds in checks:
        print(f"  {'ok  ' if holds else 'FAIL'} {name}")
    has_passed = all(holds for _, holds in checks)
    if not has_passed:
        print(trial.output)
    return has_passed


def main(arguments: list[str]) -> int:
    names = [name for name in arguments if name != OFFLINE]
    hosts = [host for host in HOSTS if not names or host.target in names]
    if len(hosts) < len(names):
        sys.exit(f"the hosts are: {', '.join(host.target for host in HOSTS)}")
    if OFFLINE in arguments:
        bring_up_loopback()
        failures = [host for host in hosts if not try_host(host)]
        return len(failures)

    subprocess.run(["cargo", "build", "--quiet"], cwd=ROOT, check=True)
    npm = ["npm", "install", "--prefix", str(PACKAGES), "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run([*npm, *(host.package for host in hosts)], check=True)
    unshare = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    return subprocess.run([*unshare, sys.executable, "-B", "-u", __file__, OFFLINE, *names], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
