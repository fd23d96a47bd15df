#!/usr/bin/env python3
"""Tries install, hooks, checks, protection, the plugin, import, capture, hand-offs and subagents on real agent hosts.

    tests/real-hosts/run.py [HOST...]

It builds o2b and fetches the pinned hosts from npm and PyPI into target/. Each host then runs with no
network, an empty environment, a scratch home, a dummy key and a mock model. It needs Linux, cargo,
Python 3.11, Node.js 24, npm, git and unshare.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from enforcement import enforcement
from hooks import hooks, plugin
from hosts import HOSTS, SUCCESSORS, Host, Registry
from memory import memory
from protection import protection
from reach import reach
from transcripts import transcripts
from trial import PACKAGES, ROOT, Check, Trial
from unasked import unasked

# Given to the copy of this script that runs inside the new network namespace.
OFFLINE = "--inside-namespace"

Step = Callable[[Trial], Iterator[Check]]
# The steps of one list share a home, and each builds on those before it.
TRIALS: list[list[Step]] = [[memory, hooks, protection, plugin, transcripts], [enforcement], [unasked], [reach]]


def bring_up_loopback() -> None:
    set_interface_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def try_steps(host: Host, steps: list[Step]) -> bool:
    checks: list[Check] = []
    # Not under /tmp, which Codex always lets its agent write to.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as home:
        trial = Trial(host, Path(home).resolve())
        try:
            for step in steps:
                checks.extend(step(trial))
        except subprocess.CalledProcessError as error:
            checks.append((f"the steps run to their end: {error}", False))
    if trial.sessions:
        checks.append(("no session hangs", not trial.hangs))
    for name, holds in checks:
        print(f"  {'ok  ' if holds else 'FAIL'} {name}")
    has_passed = all(holds for _, holds in checks)
    if not has_passed:
        print(trial.output)
    return has_passed


def try_host(host: Host) -> bool:
    print(host.package)
    results = [try_steps(host, steps) for steps in TRIALS]
    return all(results)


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
    fetch(hosts + [SUCCESSORS[host.target] for host in hosts if host.target in SUCCESSORS])
    unshare = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    return subprocess.run([*unshare, sys.executable, "-B", "-u", __file__, OFFLINE, *names], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
