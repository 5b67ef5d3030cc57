"""Looks at running jails, and at what ended ones have left, from outside and as root."""

import contextlib
import os
import pwd
import re
from collections.abc import Iterable
from pathlib import Path

# Where a launch could leave a file.
WRITABLE = ("/run", "/tmp", "/dev/shm", "/var/lib/mcp-switchboard", "/var/tmp")


def _read(path: str | Path) -> str:
    """Empty if the process has gone meanwhile."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(path).read_text()
    return ""


def _tasks(pid: int) -> list[str]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [f"/proc/{pid}/task/{task}" for task in os.listdir(f"/proc/{pid}/task")]
    return []


def _statuses() -> dict[int, str]:
    return {int(name): _read(f"/proc/{name}/status") for name in os.listdir("/proc")
            if name.isdigit()}


def _field(text: str, name: str) -> list[int]:
    found = re.search(rf"^{name}:([\s\d]*)", text, re.MULTILINE)
    return [int(word) for word in found[1].split()] if found else []


def _family() -> dict[int, list[int]]:
    family: dict[int, list[int]] = {}
    for pid, status in _statuses().items():
        for parent in _field(status, "PPid"):
            family.setdefault(parent, []).append(pid)
    return family


def children(pid: int) -> list[int]:
    return _family().get(pid, [])


def descendants(pid: int) -> list[int]:
    family = _family()
    found = list(family.get(pid, []))
    for each in found:
        found += family.get(each, [])
    return found


def jail_processes() -> list[int]:
    """The processes that have a shipped profile's user as any of their user IDs."""
    users = {pwd.getpwnam(f"mcp-{name}").pw_uid for name in ("disconnected", "local", "external")}
    return [pid for pid, status in _statuses().items() if users & set(_field(status, "Uid"))]


def memory(pids: Iterable[int]) -> int:
    """Their proportional set size, in bytes."""
    return 1024 * sum(sum(_field(_read(f"/proc/{pid}/smaps_rollup"), "Pss")) for pid in pids)


def used_memory() -> int:
    """All of the machine's memory that is neither free nor a cached file, in bytes.

    MemAvailable would hide the kernel's inodes and dentries, which a jail's mounts hold fast. It
    also leaves out the free pages that each processor keeps at hand, at times hundreds of MB.
    """
    sizes = _read("/proc/meminfo")
    total, *unused = (_field(sizes, re.escape(name))[0]
                      for name in ("MemTotal", "MemFree", "Active(file)", "Inactive(file)"))
    at_hand = sum(map(int, re.findall(r"^ +count: +(\d+)", _read("/proc/zoneinfo"), re.MULTILINE)))
    return 1024 * (total - sum(unused)) - at_hand * os.sysconf("SC_PAGE_SIZE")


def activity(pids: Iterable[int]) -> tuple[bool, int]:
    """Whether any of their threads is awake, and how often they have been switched out."""
    statuses = [_read(f"{task}/status") for pid in pids for task in _tasks(pid)]
    return (any("\nState:\tS" not in status for status in statuses),
            sum(sum(_field(status, f"{kind}_ctxt_switches")) for status in statuses
                for kind in ("voluntary", "nonvoluntary")))


def pin(pids: Iterable[int], processors: set[int]) -> None:
    for pid in pids:
        for task in _tasks(pid):
            os.sched_setaffinity(int(Path(task).name), processors)


def traces() -> set[str]:
    """Every mount, jailed process and file that a launch could have left."""
    found = {f"mount {line.split()[4]}" for line in _read("/proc/self/mountinfo").splitlines()}
    found |= {f"process {pid}" for pid in jail_processes()}
    for top in WRITABLE:
        for folder, folders, files in os.walk(top):
            if folder == "/run":
                folders.remove("world")
            found |= {f"file {folder}/{name}" for name in folders + files}
    return found
