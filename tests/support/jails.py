"""Looks at launches from outside: how they were refused, and which processes they have."""

import pwd
from pathlib import Path

from .process import Result


def refusal(done: Result, code: int = 125) -> str:
    """Checks that a launch failed with one line and no output, and returns the line."""
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    assert done.stderr.startswith("launcher: ") and done.stderr.count("\n") == 1, done.stderr
    return str(done.stderr)


def output(done: Result) -> str:
    """Checks that a launch succeeded in silence, and returns what the plugin printed."""
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return str(done.stdout)


def statuses() -> dict[int, dict[str, str]]:
    """The fields of /proc/PID/status for each process in the world that is not a zombie."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        try:
            lines = path.read_text().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            continue
        fields = {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}
        if fields and fields["State"][0] not in "ZX":
            found[int(path.parent.name)] = fields
    return found


def family(pid: int) -> dict[int, dict[str, str]]:
    """The statuses of a process and all its descendants, but for a builder on its way out."""
    everyone = statuses()
    members = [pid]
    for member in members:
        members += [child for child, fields in everyone.items() if fields["PPid"] == str(member)]
    return {member: everyone[member] for member in members
            if everyone[member]["Name"] != "builder"}


def processes_of(user: str) -> list[int]:
    """The processes that hold any of that user's UIDs."""
    uid = str(pwd.getpwnam(user).pw_uid)
    return [pid for pid, fields in statuses().items() if uid in fields["Uid"].split()]
