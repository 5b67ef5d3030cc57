"""Looks for anything of one user's in another's jail. The tests of the guides end with this."""

import secrets

from .host import Host
from .process import CALLER, run, switchboard

# /usr and /app are read-only, and too large to search.
_SEARCHED = r"find / \( -path /usr -o -path /app -o -path /proc -o -path /sys \) -prune -o"
_LEAVE_MARKS = _SEARCHED + """ -type d -writable -print 2>/dev/null |
    while read -r folder; do echo "$1" 2>/dev/null >"$folder/mark-$1" && echo "$folder"; done
echo ready; read -r end
"""
_FIND_MARKS = _SEARCHED + """ -name "mark-*" -print 2>/dev/null
cat /proc/[0-9]*/cmdline && env
"""


def _in_jail(plugin: str, profile: str, instance: str, script: str, *words: str) -> list[str]:
    return ["switchboard", "shell", plugin, f"--profile={profile}", f"--caller={CALLER}",
            f"--instance={instance}", "--", "/bin/sh", "-c", script, "sh", *words]


def between_two_users(host: Host, plugin: str, profile: str = "disconnected") -> str:
    """Alice leaves a mark wherever her jail can write, and Bob searches his while hers still runs.

    The outcome is "apart", "leaks", or "refused" if the plugin starts for nobody until the
    administrator has said whether its users share a folder.
    """
    mark = secrets.token_hex(8)
    for instance in ("alice", "bob"):
        host.callback(switchboard, "state", "remove", plugin, f"--instance={instance}")
    alice = host.spawn(_in_jail(plugin, profile, "alice", _LEAVE_MARKS, mark))
    assert alice.stdout and alice.stderr
    marked = []
    for line in alice.stdout:
        if line == "ready\n":
            break
        marked.append(line.strip())
    else:
        refusal = alice.stderr.read()
        assert "per-instance" in refusal and "shared" in refusal, refusal
        return "refused"
    assert "/tmp" in marked
    seen = run(_in_jail(plugin, profile, "bob", _FIND_MARKS), check=True).stdout
    alice.communicate("\n")
    return "leaks" if mark in seen else "apart"
