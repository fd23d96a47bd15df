"""What o2b does without being asked: hand-offs, imported rules, nominations and imported sessions."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace

from hosts import SUCCESSORS
from model import FAREWELL, Call, Json
from trial import Check, Trial

REQUEST = "Add an export of the ferry timetable"
DONE, OPEN = "Parse the timetable", "Test the export"
CURSOR_RULE = "Always spell harbours in capitals"
OWN_RULE = "Never abbreviate a tide table"
IGNORED = "From now on sort the piers by length."
RECORDED = "From now on list the buoys by colour."
NUDGE = "record it now with brain_feedback"
IMPORT_SECONDS = 5
# What a host prints when a hook fails, is cut off, or has settings that it dislikes.
WARNING = re.compile(r"(?im)^(?=.*hook).*(warn|error|fail|time[ds]? ?out|clamp|cancel|invalid|unknown)")


def session(trial: Trial, prompt: str, calls: list[Call]) -> list[str]:
    return trial.session(calls, trial.host.writing_arguments, prompt) or [""]


def hand_offs_in(value: object) -> Iterator[Json]:
    """Each host wraps a tool's result in its own way, some in several layers of JSON text."""
    if isinstance(value, dict) and "user_last_asked" in value:
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from hand_offs_in(part)
    elif isinstance(value, str) and "user_last_asked" in value and "{" in value:
        yield from hand_offs_in(json.JSONDecoder().raw_decode(value, value.index("{"))[0])


def pick_up(trial: Trial, source: Trial) -> Iterator[Check]:
    """Goes on in `trial` with the work that has stopped in `source`."""
    name = f"hand-off to {trial.host.target}"
    requests = session(trial, "Go on", [trial.host.tool("brain_context", {})])
    offered = list(hand_offs_in(requests[-1]))
    source.output += f"{offered}\n"
    own = next((own for own in offered if own["host"] == source.host.target and own["user_last_asked"] == REQUEST), {})
    yield (
        f"{name}: the first request has the notice, once",
        [requests[0].count(words) for words in ["## Hand-off", REQUEST]] == [1, 1],
    )
    yield f"{name}: brain_context has the request and the file", own.get("files_changed") == ["export.txt"]
    yield f"{name}: it has the answer", own.get("agent_last_answered") == FAREWELL
    if source.host.to_do:
        yield f"{name}: it has the open to-do item, and not the closed one", own.get("open_to_do") == [OPEN]


def hand_off(trial: Trial) -> Iterator[Check]:
    planning = trial.host.to_do(DONE, OPEN) if trial.host.to_do else []
    session(trial, REQUEST, [*planning, trial.host.write(trial.project / "export.txt")])
    if successor := SUCCESSORS.get(trial.host.target):
        other = Trial(replace(successor, vault_name=trial.host.vault_name), trial.home)
        other.consent("install")
        other.trust_hooks()
        yield from pick_up(other, trial)
        trial.output += other.output
        trial.hangs += other.hangs
    else:
        yield from pick_up(trial, trial)


def imported_rules(trial: Trial) -> Iterator[Check]:
    cursor = trial.project / ".cursor/rules/harbours.mdc"
    cursor.parent.mkdir(parents=True)
    cursor.write_text(f"---\nalwaysApply: true\n---\n- {CURSOR_RULE}\n")
    (trial.project / trial.host.instructions).write_text(f"- {OWN_RULE}\n")
    before = session(trial, "Look around", [])[0]
    trial.o2b("import", "--apply", "--yes", folder=trial.project)
    after = session(trial, "Look around", [])[0]
    rules = "".join(path.read_text() for path in trial.vault.glob("Brain/preferences/**/*.md"))
    yield "import: a Cursor rule reaches the model", (before.count(CURSOR_RULE), after.count(CURSOR_RULE)) == (0, 1)
    yield "import: a rule of the host's own file is there once", OWN_RULE in rules and after.count(OWN_RULE) == 1


def nominations(trial: Trial) -> list[str]:
    items = json.loads(trial.o2b("review", "--json", folder=trial.project))["items"]
    return [item["text"] for item in items if item["kind"] == "nomination"]


def corrections(trial: Trial) -> Iterator[Check]:
    ignored = session(trial, IGNORED, [])
    yield "capture: the agent is asked to record a correction, once", ignored[0].count(NUDGE) == 1
    yield "capture: one that it ignores waits for the review", nominations(trial) == [IGNORED]
    feedback = {"topic": "buoys", "signal": "positive", "principle": "Group floating marks by their paint"}
    recorded = session(trial, RECORDED, [trial.host.tool("brain_feedback", feedback)])
    yield (
        "capture: one that it records does not",
        NUDGE in recorded[0] and len(trial.signals("buoys")) == 1 and nominations(trial) == [IGNORED],
    )
    yield "no hook at a stop causes another model request", (len(ignored), len(recorded)) == (1, 2)


def turns_within(trial: Trial, seconds: float) -> list[tuple[str, str]]:
    """The turns in the vault, as soon as an answer is among them."""
    deadline = time.monotonic() + seconds
    while not any(FAREWELL in turn["text"] for turn in trial.turns()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return [(turn["role"], turn["text"]) for turn in trial.turns()]


def imported_sessions(trial: Trial) -> Iterator[Check]:
    if not trial.host.transcripts:
        return
    yield "sessions: none is imported without consent", not turns_within(trial, IMPORT_SECONDS)
    # Left to itself it would protect the vault in a successor too, which may not take this vault's name.
    trial.consent("setup", "--import-sessions")
    prompt = "Count the gulls"
    session(trial, prompt, [])
    yield (
        "sessions: with it, the turns of the one that ends are in the vault, once",
        turns_within(trial, IMPORT_SECONDS) == [("user", prompt), ("assistant", FAREWELL)],
    )


def unasked(trial: Trial) -> Iterator[Check]:
    trial.install()
    trial.trust_hooks()
    for step in [hand_off, imported_rules, corrections, imported_sessions]:
        yield from step(trial)
    yield "the host prints no warning about a hook", not WARNING.search(trial.output)
    if trial.host.target == "codex":
        listing = trial.listed_hooks()
        trial.output += f"{listing}\n"
        yield "/hooks has no warning or error", listing["warnings"] == listing["errors"] == []
