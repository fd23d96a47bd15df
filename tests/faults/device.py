"""One machine's o2b, in a home of its own, and the audit of what it acknowledged."""

import json
import random
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TOPICS = 12


class Failure(Exception):
    """Something that o2b promises does not hold."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


@dataclass
class Acknowledged:
    """The writes that exited 0, each known by a word of its own."""

    signals: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    principles: set[str] = field(default_factory=set)


@dataclass
class Device:
    o2b: Path
    home: Path
    vault: Path

    def __post_init__(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)

    def start(self, *words: str | Path) -> subprocess.Popen[str]:
        """Any program, with nothing of the caller's environment."""
        env = {"HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin"}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            words, env=env, cwd=self.home, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
        )

    def shell(self, *words: str | Path) -> str:
        process = self.start(*words)
        output, errors = process.communicate()
        require(process.returncode == 0, f"{words} failed: {output}{errors}")
        return output

    def attempt(self, line: str) -> Any:
        return json.loads(self.start(self.o2b, *line.split(), "--json", "--vault", self.vault).communicate()[0])

    def run(self, line: str) -> Any:
        reply = self.attempt(line)
        require(reply["ok"], f"`{line}` failed: {reply}")
        return reply

    def begin(self) -> None:
        self.run("init")
        self.run("brain teach Share --topic shared")

    def write(self, word: str, dice: random.Random, acknowledged: Acknowledged) -> Any:
        """Tries to record one signal or one piece of evidence."""
        if dice.random() < 0.5:
            topic, kept = f"topic{dice.randrange(TOPICS)}", acknowledged.signals
            said = f"{topic}{dice.choice('abc')}"
            reply = self.attempt(f"brain feedback --topic {topic} --signal positive --principle {said} --raw {word}")
            if reply["ok"]:
                acknowledged.principles.add(said)
        else:
            kept = acknowledged.evidence
            reply = self.attempt(f"brain apply-evidence --pref shared --result applied --artifact {word}")
        if reply["ok"]:
            kept.append(word)
        return reply

    def preferences(self) -> Any:
        return self.run("brain list --all")["preferences"]

    def audit(self, acknowledged: Acknowledged) -> None:
        """Each acknowledged write is there once, no other is, and nothing needs repair."""
        self.run("brain dream")
        self.run("doctor --strict")
        signals = [path.read_text() for path in (self.vault / "Brain/inbox").rglob("sig-*.md")]
        said = Counter(text.split()[-1] for text in signals if "## Raw" in text)
        require(said == Counter(acknowledged.signals), "the signals are not those that were acknowledged")
        live = Counter(rule["principle"] for rule in self.preferences() if rule["status"] != "retired")
        amiss = [said for said in acknowledged.principles if live[said] != 1]
        require(not amiss, f"these wordings have no rule, or two: {amiss}")
        story = self.run("brain why shared")
        applied = Counter(report["artifact"] for report in story["evidence"])
        require(applied == Counter(acknowledged.evidence), "the evidence is not what was acknowledged")
        require(story["preference"]["applied_count"] == applied.total(), "the rule has miscounted its evidence")
        require(not list(self.vault.rglob(".o2b-*.tmp")), "a staged file was left behind")
