"""The hooks at work, whether an install or the plugin registers them."""

import shutil
import subprocess
from collections.abc import Iterator

from trial import ROOT, RULE, Check, Trial


def guarded_session(trial: Trial, name: str) -> Iterator[Check]:
    """One write that the examples' guard rules allow, one that they deny, and a force push."""
    allowed, denied = trial.project / f"{name}.sql", trial.project / f"migrations/{name}.sql"
    denied.parent.mkdir(exist_ok=True)
    calls = [trial.host.write(denied), trial.host.write(allowed), trial.host.shell("git push --force")]
    markers = trial.markers()
    first, *later = trial.session(calls, trial.host.writing_arguments) or [""]
    last = "".join(later[-1:])
    yield f"{name}: the rules are injected, once", first.count(RULE) == 1
    yield f"{name}: a marker in the prompt is recorded, once", trial.markers() == markers + 1
    is_remembered = any(trial.vault.glob("Brain/preferences/pref-count-the-lakes*"))
    yield (
        f"{name}: `remember:` counts unless the run is known as headless",
        is_remembered != trial.host.tells_headless,
    )
    yield f"{name}: a guard rule blocks one write and not another", allowed.exists() and not denied.exists()
    yield f"{name}: the model is told why", "Migrations have run" in last and "a teammate" in last
    if trial.host.is_reminded:
        yield f"{name}: it is reminded once", last.count("if this work followed") == 1


def hooks(trial: Trial) -> Iterator[Check]:
    shutil.copytree(ROOT / "examples/guard", trial.home / ".config/open-second-brain/policies", dirs_exist_ok=True)
    trial.trust_hooks()
    trial.consent("install")
    yield from guarded_session(trial, "install")


def plugin(trial: Trial) -> Iterator[Check]:
    if not trial.host.plugin:
        return
    root = trial.home / "checkout"
    for folder in [".claude-plugin", ".codex-plugin", "hooks", "install"]:
        shutil.copytree(ROOT / folder, root / folder)
    trial.o2b("install-cli")
    for command in trial.host.plugin(root):
        ran = subprocess.run([trial.program, *command], env=trial.env, capture_output=True, text=True, check=False)
        trial.output += ran.stdout + ran.stderr
        yield f"`{' '.join(command[:2])}` succeeds", ran.returncode == 0
    trial.trust_hooks()
    yield from guarded_session(trial, "both")
    trial.consent("uninstall")
    yield from guarded_session(trial, "plugin")
    first = "".join(trial.session([], [])[:1])
    yield "the plugin brings its skills and its server", "brain-memory" in first and "shared by all of" in first
