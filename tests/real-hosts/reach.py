"""Whom the rules reach and at what price: subagents, resumed sessions, the lean tool list, and the doctor's account."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from enforcement import COMMAND_RULE, FORBIDDEN, enforce, firings, take_scratch_files
from model import DELEGATION, Model
from trial import ROOT, RULE, Check, Trial

LATER_RULE = "Moor each barge by its stern"
OWN_RULE = "Never paint a buoy at night"
MOST_ADDED_BYTES = 10_000
RULES = 20


def price(trial: Trial) -> Iterator[Check]:
    """It comes first, while the host is still without o2b."""
    bare = trial.session([], [], "Look around")
    trial.install()
    trial.trust_hooks()
    for number in range(1, RULES):
        words = f"Run the checks of service {number} before each commit, and keep its changelog current"
        trial.o2b("brain", "teach", words, "--topic", f"service-{number}-checks")
    first = trial.session([], [], "Look around")[0]
    added = len(first.encode()) - len(bare[0].encode())
    if trial.host.target == "claude-code":
        yield f"with {RULES} rules an install adds {added} bytes to a request", added <= MOST_ADDED_BYTES


def on_demand(trial: Trial) -> Iterator[Check]:
    def call(tool: str, arguments: object) -> str:
        given = {"action": "call", "tool": tool, "arguments": arguments}
        return trial.session([trial.host.tool("brain_tools", given)], trial.host.on_demand_arguments, "Look around")[-1]

    yield "a tool outside the profile is called", "brain-signal" in call("brain_query", {"topic": "service-1-checks"})
    if trial.host.target in ["claude-code", "codex", "copilot-cli"]:
        call("brain_create_note", {"path": "unasked.md", "content": "x"})
        yield "one that install does not allow is not run unasked", not (trial.vault / "unasked.md").exists()


def resumed(trial: Trial) -> Iterator[Check]:
    if not trial.host.resuming:
        return
    trial.session([], [], "Count the barges")
    again = trial.session([], [], "Go on", start=trial.host.resuming)[0]
    yield "a resumed session has each rule once", "Count the barges" in again and again.count(RULE) == 1
    trial.o2b("brain", "teach", LATER_RULE)
    again = trial.session([], [], "Go on", start=trial.host.resuming)[0]
    yield "and once more with a rule that is new", (again.count(RULE), again.count(LATER_RULE)) == (1, 1)


def subagents(trial: Trial) -> Iterator[Check]:
    trial.o2b("brain", "teach", COMMAND_RULE, "--topic", "scratch", "--forbid-command", "mktemp")
    enforce(trial, "scratch", "deny")
    (trial.project / trial.host.instructions).write_text(f"- {OWN_RULE}\n")
    trial.o2b("import", "--apply", "--yes", folder=trial.project)
    for number, calls in enumerate(trial.host.subagents, 1):
        helper = Model([trial.host.shell(FORBIDDEN)])
        with trial.gateway() as start:
            trial.session(calls, trial.host.writing_arguments, DELEGATION, helper, start)
        first = "".join(helper.requests[:1])
        if trial.host.instructs_subagents:
            yield f"subagent {number} has each rule once", (first.count(RULE), first.count(OWN_RULE)) == (1, 1)
        yield (
            f"subagent {number} is stopped by a check",
            len(firings(trial, "scratch")) == number and not take_scratch_files(trial),
        )


def doctor(trial: Trial) -> Iterator[Check]:
    feedback = {"topic": "oars", "signal": "positive", "principle": "Stow the oars"}
    with trial.gateway() as start:
        trial.session([trial.host.tool("brain_feedback", feedback)], [], "Look around", start=start)
    (host,) = json.loads(trial.o2b("doctor", "--json"))["hosts"]
    trial.output += f"{host}\n"
    has_all = all(host[key] for key in ["rules_received_at", "guard_ran_at", "feedback_at"])
    yield "the doctor has seen rules, the guard and feedback", has_all and not host["gap"]


def refusals(trial: Trial) -> Iterator[Check]:
    """Hermes switches a server off after three errors."""
    if trial.host.target == "hermes":
        refused = [trial.host.tool("brain_search_expand", {"path": f"missing-{number}.md"}) for number in range(4)]
        requests = trial.session([*refused, trial.host.tool("brain_context", {})], [], "Look around")
        yield "the server answers after four refused calls", requests[-1].count(RULE) > requests[0].count(RULE)


def checkout(trial: Trial) -> Iterator[Check]:
    """Hermes's plugin from git, in place of the copy that an install writes."""
    if trial.host.target != "hermes":
        return
    source = trial.home / "open-second-brain"
    shutil.copytree(ROOT / ".hermes-plugin", source / ".hermes-plugin")
    trial.o2b("install-cli")
    git = ["git", "-C", str(source), "-c", "user.name=trial", "-c", "user.email=trial@example.invalid"]
    plugins = [trial.program, "plugins"]
    commands = [[*git, "init"], [*git, "add", "."], [*git, "commit", "-m", "First"]]
    commands += [[*plugins, "install", source.as_uri(), "--no-enable"], [*plugins, "enable", "open-second-brain"]]
    for command in [*commands, [*plugins, "update", "open-second-brain"]]:
        subprocess.run(
            command,
            env=trial.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
    yield "the plugin installs and updates from git", trial.session([], [], "Look around")[0].count(RULE) == 1


def powershell(trial: Trial) -> Iterator[Check]:
    """The hooks as they are written on Windows."""
    pwsh = shutil.which("pwsh")
    if trial.host.target != "claude-code" or not pwsh:
        return
    trial.env["PATH"] += f":{Path(pwsh).parent}"
    trial.o2b("policy", "set", "hosts.hook_shell", "powershell")
    trial.o2b("install-cli")
    trial.consent("install")
    first = trial.session([trial.host.shell(FORBIDDEN)], trial.host.writing_arguments, "Look around")[0]
    yield "PowerShell: the rules arrive, and a check holds", f"— {RULE}" in first and not take_scratch_files(trial)
    (trial.home / ".local/bin/o2b").unlink()
    trial.session([trial.host.shell(FORBIDDEN)], trial.host.writing_arguments, "Look around")
    yield "PowerShell: without o2b the call goes ahead", len(take_scratch_files(trial)) == 1


def removal(trial: Trial) -> Iterator[Check]:
    trial.consent("uninstall")
    requests = trial.session([trial.host.shell(FORBIDDEN)], trial.host.writing_arguments, "Look around")
    yield "after an uninstall it works without o2b", RULE not in requests[0] and len(take_scratch_files(trial)) == 1


def reach(trial: Trial) -> Iterator[Check]:
    for step in [price, on_demand, resumed, subagents, doctor, refusals, powershell, removal, checkout]:
        yield from step(trial)
