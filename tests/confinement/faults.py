"""Reads the log of inject.c."""

import ctypes
import functools
from typing import NamedTuple

from support import CALLER, launcher

# An error from one of these is not something that the kernel can give.
CANNOT_FAIL = {"brk", "exit_group", "getegid", "geteuid", "getgid", "getpid", "getppid", "getuid",
               "set_tid_address", "umask"}

_seccomp = ctypes.CDLL("libseccomp.so.2")
_seccomp.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p


class Call(NamedTuple):
    pid: int
    name: str
    failed: bool


@functools.cache
def _name(number: int) -> str:
    return str(_seccomp.seccomp_syscall_resolve_num_arch(0, number).decode())


def command(inject: object, log: object, stage: str = "none", index: int = 0,
            profile: str = "disconnected", plugin: str = "hostile") -> list[str]:
    """Launches the plugin with one failing call. Root must run this."""
    return [str(inject), str(log), stage, str(index), "setpriv", f"--reuid={CALLER}",
            f"--regid={CALLER}", "--init-groups", *launcher(profile, plugin)]


def read(log: str, stage: str) -> list[Call]:
    rows = [line.split() for line in log.splitlines() if line.startswith(stage + " ")]
    return [Call(int(pid), _name(int(number)), bool(failed)) for _, pid, number, *failed in rows]
