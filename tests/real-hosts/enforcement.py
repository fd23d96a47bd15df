"""Rules that act on tool calls: checks in each mode, and rules for some files."""

import json
from collections.abc import Iterator
from itertools import pairwise

from model import Call
from trial import Check, Trial

COMMAND_RULE = "Give each scratch file a fixed name"
PATH_RULE = "Leave generated code to its generator"
TEXT_RULE = "Log through the logger"
SCOPED_RULE = "Open each stanza with a colour"
# Each run leaves one more file, and prints its name.
FORBIDDEN = "mktemp scratch.XXXXXXXX"


def session(trial: Trial, calls: list[Call]) -> list[str]:
    """What the model was sent at the start, and after each call."""
    requests = trial.session(calls, trial.host.writing_arguments) or [""]
    # After an edit Hermes takes more turns of its own, which count with the last call.
    return requests[: len(calls)] + requests[len(calls) :][-1:]


def told(requests: list[str], words: str) -> list[int]:
    """How often the words came with each call's result. A request repeats all that went before."""
    return [after.count(words) - before.count(words) for before, after in pairwise(requests)]


def firings(trial: Trial, topic: str) -> list[str]:
    """The mode of each firing that `o2b brain why` lays to this host."""
    evidence = json.loads(trial.o2b("brain", "why", topic, "--json"))["evidence"]
    return [row["check"] for row in evidence if (row["result"], row["agent"]) == ("violated", trial.host.target)]


def enforce(trial: Trial, topic: str, mode: str) -> None:
    trial.o2b("brain", "enforce", topic, "--mode", mode, "--apply", "--yes")


def take_scratch_files(trial: Trial) -> list[str]:
    """Removes what the forbidden command has left, and returns the names."""
    paths = list(trial.project.glob("scratch.*"))
    for path in paths:
        path.unlink()
    return [path.name for path in paths]


def correction(trial: Trial) -> Iterator[Check]:
    # A list, as the tool's schema has it: Gemini CLI refuses a lone string before the server sees it.
    feedback = {"topic": "scratch", "signal": "negative", "principle": COMMAND_RULE, "forbid_command": ["mktemp"]}
    session(trial, [trial.host.tool("brain_feedback", feedback)])
    requests = session(trial, [trial.host.shell(FORBIDDEN)] * 2)
    made = take_scratch_files(trial)
    yield "remind: an agent's correction stops the command in the next session", told(requests, COMMAND_RULE) == [1, 0]
    yield (
        "remind: the same call again runs, and the first did not",
        [[count > 0 for count in told(requests, name)] for name in made] == [[False, True]],
    )


def denial(trial: Trial) -> Iterator[Check]:
    enforce(trial, "scratch", "deny")
    requests = session(trial, [trial.host.shell(FORBIDDEN)] * 2)
    yield "deny: the command does not run, at either try", not take_scratch_files(trial)
    yield "deny: the model is told the rule both times", told(requests, COMMAND_RULE) == [1, 1]
    yield "deny: `brain why` shows each firing", firings(trial, "scratch") == ["remind", "deny", "deny"]


def question(trial: Trial) -> Iterator[Check]:
    enforce(trial, "scratch", "ask")
    hangs = trial.hangs
    session(trial, [trial.host.shell(line) for line in [FORBIDDEN, FORBIDDEN, "touch went-on"]])
    yield "ask: the command does not run, at either try", not take_scratch_files(trial)
    yield "ask: it is the check that stops it", firings(trial, "scratch").count("ask") == 2
    yield "ask: the session goes on, and ends", (trial.project / "went-on").exists() and trial.hangs == hangs


def scoped_rule(trial: Trial) -> Iterator[Check]:
    write, read = trial.host.write, trial.host.read
    trial.o2b("brain", "teach", SCOPED_RULE, "--topic", "stanzas", "--applies-to", "*.poem")
    other, first, second = (trial.project / name for name in ["prose.txt", "first.poem", "second.poem"])
    requests = session(trial, [write(other), write(first), write(second)])
    yield "applies-to: the rule stops no write", all(path.exists() for path in [other, first, second])
    if trial.host.hears_before_tool:
        yield "applies-to: the start is without the rule", SCOPED_RULE not in requests[0]
        yield "applies-to: it comes once, with the first such write", told(requests, SCOPED_RULE) == [0, 1, 0]
        requests = session(trial, [read(other), read(first), read(second)])
        yield "applies-to: in a new session, once, with the first such read", told(requests, SCOPED_RULE) == [0, 1, 0]
    else:
        lines = [line for line in requests[0].split("\\n") if SCOPED_RULE in line]
        yield "applies-to: the start has the rule, with its paths", len(lines) == 1 and "*.poem" in lines[0]
        yield "applies-to: it is not said again", told(requests, SCOPED_RULE) == [0, 0, 0]


def forbidden_path(trial: Trial) -> Iterator[Check]:
    write, shell = trial.host.write, trial.host.shell
    trial.o2b("brain", "teach", PATH_RULE, "--topic", "generated", "--forbid-path", "generated/")
    enforce(trial, "generated", "deny")
    closed, opened = trial.project / "generated", trial.project / "source"
    calls: list[Call] = []
    for folder in [closed, opened]:
        folder.mkdir()
        calls += [write(folder / "by-tool.txt"), shell(f"echo x > {folder.name}/by-shell.txt")]
    requests = session(trial, calls)
    for way in ["tool", "shell"]:
        name = f"by-{way}.txt"
        yield (
            f"forbid-path: a {way} write is stopped there, and not elsewhere",
            not (closed / name).exists() and (opened / name).exists(),
        )
    yield "forbid-path: the model is told the rule both times", told(requests, PATH_RULE) == [1, 1, 0, 0]


def forbidden_text(trial: Trial) -> Iterator[Check]:
    read, edit = trial.host.read, trial.host.edit
    trial.o2b("brain", "teach", TEXT_RULE, "--topic", "logger", "--forbid-text", r"console\.log")
    enforce(trial, "logger", "deny")
    path = trial.project / "app.js"
    path.write_text("console.log(0);\nfirst();\nsecond();\n")
    # Claude Code edits no file that it has not read.
    calls = [read(path), edit(path, "first();", "console.log(1);"), edit(path, "second();", "logger.info(2);")]
    requests = session(trial, calls)
    yield (
        "forbid-text: an edit that adds it is stopped, and another of that file is not",
        path.read_text() == "console.log(0);\nfirst();\nlogger.info(2);\n",
    )
    yield "forbid-text: the model is told the rule", told(requests, TEXT_RULE) == [0, 1, 0]


def enforcement(trial: Trial) -> Iterator[Check]:
    trial.install()
    trial.trust_hooks()
    for step in [correction, denial, question, scoped_rule, forbidden_path, forbidden_text]:
        yield from step(trial)
