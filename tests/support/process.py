"""Runs commands, as root or as another user."""

import os
import pwd
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import paths

CALLER = "app-user"  # a member of mcp-callers
OUTSIDER = "outsider"  # an ordinary user who is not
TIMEOUT = 60.0

Command = Sequence[str | Path]
Environment = Mapping[str, str] | None
Result = subprocess.CompletedProcess[Any]
T = TypeVar("T")


def _options(user: str, env: Environment, given: dict[str, Any]) -> dict[str, Any]:
    account = pwd.getpwnam(user)
    basics = {"PATH": os.environ["PATH"], "HOME": account.pw_dir, "USER": user, "LANG": "C.UTF-8"}
    options: dict[str, Any] = {"env": {**basics, **(env or {})}, "cwd": "/"}
    if user != "root":
        groups = os.getgrouplist(user, account.pw_gid)
        options.update(user=account.pw_uid, group=account.pw_gid, extra_groups=groups)
    if given.get("text", True):
        options.update(encoding="utf-8", errors="backslashreplace")
    return {**options, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **given}


def run(command: Command, *, user: str = "root", env: Environment = None, check: bool = False,
        timeout: float = TIMEOUT, **options: Any) -> Result:
    """Runs a command to its end, in / and with a small environment to which `env` adds.

    Output is captured as text, or as bytes with text=False. Standard input is an empty pipe unless
    `input` or `stdin` is given. With `check`, a failure shows the command's output. Other options
    go to subprocess.run.
    """
    if "stdin" not in options:
        options.setdefault("input", "" if options.get("text", True) else b"")
    done = subprocess.run(command, timeout=timeout, **_options(user, env, options))
    if check and done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def spawn(command: Command, *, user: str = "root", env: Environment = None,
          **options: Any) -> subprocess.Popen[Any]:
    """Starts a command as `run` would, with three pipes. Host.spawn also ends it after the test."""
    options.setdefault("stdin", subprocess.PIPE)
    return subprocess.Popen(command, **_options(user, env, options))


def stop(process: subprocess.Popen[Any]) -> None:
    """Kills a process if it still runs, reaps it and closes its pipes."""
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout, process.stderr):
        try:
            if pipe:
                pipe.close()
        except BrokenPipeError:
            pass


def launcher(profile: str, plugin: str, *flags: str) -> list[str]:
    """The launcher's command line."""
    return [str(paths.LAUNCHER), f"--profile={profile}", f"--plugin={plugin}", *flags]


def launch(profile: str, plugin: str, *flags: str, user: str = CALLER, **options: Any) -> Result:
    """Runs a plugin to its end, as app-user by default. The options are those of `run`."""
    return run(launcher(profile, plugin, *flags), user=user, **options)


def switchboard(*arguments: str | Path, **options: Any) -> Result:
    """Runs the installed `switchboard`, as root by default. The options are those of `run`."""
    return run(["switchboard", *arguments], **options)


def wait_until(condition: Callable[[], T], what: str = "a condition", timeout: float = 30) -> T:
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what}")
        time.sleep(0.01)
    return value
