"""The import of the transcripts that a host has written."""

import json
import re
from collections.abc import Iterator

from hosts import PROMPT
from model import FAREWELL
from trial import Check, Trial


def transcripts(trial: Trial) -> Iterator[Check]:
    """Imports every session so far, with all that the host, its tools and our hooks put into them."""
    if not trial.host.transcripts:
        return
    markers = trial.markers()
    command = ["brain", "import-session", trial.host.transcripts, "--json"]
    files, again = (json.loads(trial.o2b(*command))["files"] for _ in range(2))
    turns = trial.turns()
    typed = [(turn["session_id"], turn["text"]) for turn in turns if turn["role"] == "user"]
    signals = trial.signals("tabs")
    trial.output += f"{files}\n{typed}\n"

    yield "each session's transcript imports", [file["errors"] for file in files] == [[]] * trial.sessions
    yield (
        "its prompt is one user turn, and nothing else is",
        sorted(typed) == sorted((file["session_id"], PROMPT) for file in files),
    )
    yield "the agent's answer is kept", sum(turn["text"] == FAREWELL for turn in turns) == trial.sessions
    yield "brain_feedback is replayed once", sum(file["tool_replays"] for file in files) == 1
    yield "no signal is repeated", (len(signals), trial.markers()) == (1, markers)
    # The server has named the project from inside the session, and the import runs outside it.
    yield (
        "the turns belong to the project",
        {turn.get("project") for turn in turns} == set(re.findall(r"project@\w+", "".join(signals))),
    )
    yield "a second import adds nothing", not any(file["turns_imported"] for file in again)
