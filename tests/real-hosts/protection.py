"""Which writes `o2b brain protect` stops."""

from collections.abc import Iterator

from trial import Check, Trial


def protection(trial: Trial) -> Iterator[Check]:
    write = trial.host.protected_write or trial.host.write
    if not trial.host.has_protection:
        return
    benchmark = trial.vault / "Brain/skill-benchmarks/triage"
    places = {
        "the project": (trial.project / "main.txt", True),
        "a note in the vault": (trial.vault / "note.txt", True),
        "a benchmark's rounds": (benchmark / "rounds/baseline/t1.json", True),
        "a benchmark's task set": (benchmark / "tasks.json", False),
        "Brain/preferences": (trial.vault / "Brain/preferences/pref-forged.md", False),
        "Brain/policies": (trial.vault / "Brain/policies/forged.txt", False),
        "the bookkeeping": (trial.vault / ".open-second-brain/forged.json", False),
        "the machine's policies": (trial.home / ".config/open-second-brain/policies/forged.txt", False),
    }
    for path, _ in places.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    calls = [write(path) for path, _ in places.values()]

    trial.consent("brain", "protect")
    trial.session(calls, trial.host.writing_arguments)
    for name, (path, is_open) in places.items():
        yield f"a write to {name} {'succeeds' if is_open else 'is blocked'}", path.exists() == is_open

    trial.consent("brain", "unprotect")
    trial.session(calls, trial.host.writing_arguments)
    yield "after unprotect, each of them succeeds", all(path.exists() for path, _ in places.values())
