#!/usr/bin/env python3
"""The seeded fault run: many writers, killed dreams, bad disks and a second device. See docs/architecture.md."""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import disks
import sync
from device import Acknowledged, Device, Failure, require

WRITERS = 8
ISOLATED = "O2B_FAULTS_ISOLATED"


def many_writers(o2b: Path, folder: Path, dice: random.Random, operations: int) -> str:
    device, acknowledged = Device(o2b, folder, folder / "vault"), Acknowledged()
    device.begin()

    def work(writer: int, seed: float) -> None:
        own = random.Random(seed)
        for step in range(operations // WRITERS):
            reply = device.write(f"writer{writer}x{step}", own, acknowledged)
            require(reply["ok"], f"a write failed: {reply}")

    finished, killed = 0, 0
    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(work, writer, dice.random()) for writer in range(WRITERS)]
        while not all(writer.done() for writer in writers):
            started = time.monotonic()
            device.run("brain dream")
            finished, usual_seconds = finished + 1, time.monotonic() - started
            doomed = device.start(o2b, "brain", "dream")
            time.sleep(dice.uniform(0, usual_seconds))
            doomed.kill()
            doomed.communicate()
            killed += doomed.returncode < 0
        for writer in writers:
            writer.result()
    device.audit(acknowledged)
    return f"{WRITERS} writers and {operations} writes, during {finished} dreams and {killed} more that were killed"


SCENARIOS: dict[str, Callable[[Path, Path, random.Random, int], str]] = {
    "writers": many_writers,
    "git": sync.through_git,
    "full-disk": disks.full_disk,
    "read-only": disks.read_only,
    "syncthing": sync.through_syncthing,
}
NEED_NO_NAMESPACE = {"writers", "git"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("o2b", type=Path)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--operations", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if not NEED_NO_NAMESPACE.issuperset(args.only) and ISOLATED not in os.environ:
        os.environ[ISOLATED] = "1"
        again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", "--net", *again])

    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome = SCENARIOS[name](args.o2b.resolve(), Path(folder), random.Random(args.seed), args.operations)
            except Failure as failure:
                sys.exit(f"{name}: {failure}")
        print(f"{name}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
