"""Two devices that write at once, and share their vault through git or Syncthing."""

import json
import random
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from device import Acknowledged, Device, Failure, require

ROUNDS = 4
PATIENCE_SECONDS = 120
KEY = "loopback-only"


def pair(o2b: Path, folder: Path) -> list[Device]:
    devices = [Device(o2b, folder / name, folder / name / "vault") for name in ["desk", "laptop"]]
    devices[0].begin()
    return devices


def converge(devices: list[Device], merge: Callable[[], None], dice: random.Random, operations: int) -> str:
    """Each round both write and then dream as a session's start would. In the last, both insist on dreaming."""
    acknowledged = Acknowledged()

    def work(device: Device, number: int, seed: float) -> None:
        own = random.Random(seed)
        for step in range(operations // (10 * ROUNDS)):
            reply = device.write(f"{device.home.name}{number}x{step}", own, acknowledged)
            require(reply["ok"], f"a write failed: {reply}")
        device.shell(device.o2b, *("brain dream" if number == ROUNDS else "hook upkeep").split())

    merge()
    devices[1].run("init")
    devices[0].run("brain feedback --topic topic0 --signal positive --principle topic0")
    devices[0].run("brain dream")
    merge()
    for number in range(1, ROUNDS + 1):
        with ThreadPoolExecutor() as pool:
            list(pool.map(work, devices, [number] * 2, [dice.random(), dice.random()]))
        merge()

    copies = list(devices[0].vault.rglob("*.sync-conflict-*"))
    problems = devices[0].run("brain status")["problems"]
    require(sum(problem["code"] == "conflict-copy" for problem in problems) >= len(copies), "a copy is not reported")
    devices[0].run("brain dream")
    devices[0].run("brain doctor --repair --apply --yes")
    merge()
    for device in devices:
        device.audit(acknowledged)
    require(devices[0].preferences() == devices[1].preferences(), "the devices have different preferences")
    rules = sum(rule["status"] != "retired" for rule in devices[0].preferences())
    writes = len(acknowledged.signals) + len(acknowledged.evidence)
    return f"{writes} writes, {len(copies)} conflict copies, and the same {rules} rules on both"


def through_git(o2b: Path, folder: Path, dice: random.Random, operations: int) -> str:
    devices = pair(o2b, folder)
    devices[0].shell("git", "init", "--bare", folder / "hub")

    def git(device: Device, line: str) -> str:
        return device.shell("git", "-C", device.vault, "-c", "user.name=o2b", "-c", "user.email=", *line.split())

    for device in devices:
        device.shell("git", "init", "--initial-branch=main", device.vault)
        device.shell("git", "-C", device.vault, "remote", "add", "origin", folder / "hub")

    def pull(device: Device) -> None:
        """As docs/vault.md advises. Where one side has retired a rule, git stops, and every file is kept."""
        try:
            git(device, "pull --no-rebase --no-edit -X ours origin main")
        except Failure as failure:
            require("CONFLICT" in str(failure), str(failure))
            git(device, "add --all")
            git(device, "commit --no-edit")

    def merge() -> None:
        for device in [*devices, devices[0]]:
            git(device, "add --all")
            if git(device, "status --porcelain"):
                git(device, "commit --message=sync")
            if git(device, "ls-remote origin"):
                pull(device)
            git(device, "push origin main")

    return converge(devices, merge, dice, operations)


def wait_for(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"Syncthing did not {what}")
        time.sleep(0.3)


def configure(device: Device, number: int, ids: list[str]) -> None:
    """It talks to its twin on loopback, and to nobody else."""
    switches = ["globalAnnounceEnabled", "localAnnounceEnabled", "relaysEnabled", "natEnabled", "crashReportingEnabled"]
    members = "".join(f'<device id="{id}"/>' for id in ids)
    peers = "".join(
        f'<device id="{id}"><address>tcp://127.0.0.1:{22000 + n}</address></device>' for n, id in enumerate(ids)
    )
    (device.home / "syncthing/config.xml").write_text(
        f"""<configuration version="35">
        <folder id="vault" path="{device.vault}" fsWatcherEnabled="false"><maxConflicts>-1</maxConflicts>{members}</folder>
        {peers}
        <gui enabled="true"><address>127.0.0.1:{8400 + number}</address><apikey>{KEY}</apikey></gui>
        <options>
          <listenAddress>tcp://127.0.0.1:{22000 + number}</listenAddress>
          <reconnectionIntervalS>5</reconnectionIntervalS><urAccepted>-1</urAccepted>
          <autoUpgradeIntervalH>0</autoUpgradeIntervalH>{"".join(f"<{name}>false</{name}>" for name in switches)}
        </options>
        </configuration>"""
    )


def ask(number: int, method: str, path: str) -> Any:
    request = urllib.request.Request(f"http://127.0.0.1:{8400 + number}/rest/{path}", None, {"X-API-Key": KEY})
    request.method = method
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "true")
    except OSError:
        return None


def through_syncthing(o2b: Path, folder: Path, dice: random.Random, operations: int) -> str:
    devices = pair(o2b, folder)
    ids = []
    for device in devices:
        device.shell("syncthing", "generate", "--no-default-folder", f"--home={device.home}/syncthing")
        ids.append(device.shell("syncthing", "serve", "--device-id", f"--home={device.home}/syncthing").strip())
    servers = []
    for number, device in enumerate(devices):
        configure(device, number, ids)
        servers.append(
            device.start("syncthing", "serve", "--no-browser", "--no-restart", f"--home={device.home}/syncthing")
        )

    def contents(device: Device) -> dict[Path, bytes]:
        paths = [path for path in device.vault.rglob("*") if path.is_file() and not path.match(".syncthing.*")]
        return {path.relative_to(device.vault): path.read_bytes() for path in paths}

    def is_merged() -> bool:
        is_scanned = all(ask(number, "POST", "db/scan?folder=vault") for number in range(2))
        is_idle = is_scanned and all(ask(n, "GET", "db/status?folder=vault")["state"] == "idle" for n in range(2))
        try:
            return is_idle and contents(devices[0]) == contents(devices[1])
        except FileNotFoundError:
            return False

    try:
        return converge(devices, lambda: wait_for(is_merged, "bring the vaults together"), dice, operations)
    finally:
        for server in servers:
            server.terminate()
            server.communicate()
