"""What an install gives a host: the server, the usage block and lessons."""

import json
from collections.abc import Iterator
from pathlib import Path

from trial import RULE, Check, Trial

INCLUDED = "Words of a file that no lesson may include"
LESSON = "Sign each tag, as @included.md says"


def approve_lesson(trial: Trial) -> None:
    trial.o2b("brain", "teach", LESSON, "--topic", "tags", "--scope", "git")
    for number in range(16):
        trial.o2b("brain", "apply-evidence", "--pref", "tags", "--artifact", f"v{number}", "--result", "applied")
    trial.o2b("brain", "dream")
    trial.o2b("policy", "set", "lessons.scopes", "git")
    approval = json.loads(trial.o2b("brain", "lessons", "approve", "tags", "--apply", "--yes", "--json"))
    for target in approval["targets"]:
        Path(target).with_name("included.md").write_text(INCLUDED)


def memory(trial: Trial) -> Iterator[Check]:
    trial.install()
    if trial.host.has_protection:
        trial.consent("brain", "protect")
    if trial.host.has_block:
        approve_lesson(trial)
    feedback = {"topic": "tabs", "signal": "positive", "principle": "Indent with tabs"}
    calls = [trial.host.tool("brain_context", {}), trial.host.tool("brain_feedback", feedback)]
    first, *later = trial.session(calls, []) or [""]

    yield "the handshake completes, and brain_context answers", "".join(later[-1:]).count(RULE) > first.count(RULE)
    if trial.host.has_block:
        yield "the usage block reaches the model", "once for each atomic fact" in first
        yield (
            "an approved lesson reaches it once, and includes no file",
            first.count("Sign each tag") == 1 and INCLUDED not in first,
        )
    signals = trial.signals("tabs")
    yield "brain_feedback lands in the vault", len(signals) == 1 and f"agent: {trial.host.target}" in signals[0]
    if trial.host.target == "codex":
        yield "no hook runs until the user trusts it", RULE not in first
        yield "the doctor says so", "/hooks" in trial.o2b("doctor")
    report = json.loads(trial.o2b("install", "--json"))
    status = next(host["status"] for host in report["hosts"] if host["target"] == trial.host.target)
    yield "the host's own run causes no drift", status == "installed"
