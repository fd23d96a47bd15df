"""A vault on a real file system that is full, or read-only. It needs a mount namespace of its own."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from device import Acknowledged, Device, require

PAGE = 4096
LANES = ["brain dream", "install --target codex --apply --yes", "uninstall --target codex --apply --yes"]


@contextmanager
def small_disk(o2b: Path, folder: Path) -> Iterator[Device]:
    """The home is on it too, and with that the journal."""
    outside = Device(o2b, folder, folder)
    outside.shell("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder)
    try:
        device = Device(o2b, folder / "home", folder / "home/vault")
        device.begin()
        yield device
    finally:
        outside.shell("umount", "--lazy", "--recursive", folder)


def fill(ballast: Path, pages_left: int) -> None:
    with ballast.open("wb", buffering=0) as file:
        file.write(bytes(32 << 20))
        file.truncate(max(0, file.tell() - pages_left * PAGE))


def full_disk(o2b: Path, folder: Path, dice: random.Random, operations: int) -> str:
    acknowledged, refusals, rounds = Acknowledged(), 0, operations // 10
    with small_disk(o2b, folder) as device:
        for number in range(rounds):
            fill(folder / "ballast", dice.randrange(dice.choice([4, 30])))
            replies = [device.write(f"word{number}", dice, acknowledged), device.attempt(dice.choice(LANES))]
            for reply in (reply for reply in replies if not reply["ok"]):
                require("No space left" in reply["error"], f"the cause is not named: {reply}")
                refusals += 1
            (folder / "ballast").unlink()
            device.run("doctor --strict")
        device.audit(acknowledged)
    require(0 < refusals < 2 * rounds, "the disk was always full, or never")
    return f"{2 * rounds} commands, of which {refusals} ran out of space"


def read_only(o2b: Path, folder: Path, dice: random.Random, operations: int) -> str:
    acknowledged, refusals, rounds = Acknowledged(), 0, operations // 20
    with small_disk(o2b, folder) as device:
        inner = ["", "Brain/inbox", "Brain/inbox/processed", "Brain/log", "Brain/preferences", ".open-second-brain"]
        places = [device.vault / name for name in inner] + [device.home / ".local/state"]
        for number in range(rounds):
            place = dice.choice(places)
            device.shell("mount", "--bind", "-o", "ro", place, place)
            replies = [device.write(f"word{number}", dice, acknowledged), device.attempt(dice.choice(LANES))]
            refusals += sum(not reply["ok"] for reply in replies)
            device.run("brain list")
            device.run("search share")
            device.shell("umount", place)
            device.run("doctor --strict")
        device.audit(acknowledged)
    require(refusals > 0, "nothing was refused")
    return f"{2 * rounds} commands, of which {refusals} were refused"
