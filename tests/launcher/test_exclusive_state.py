"""Who may use a state folder beside a running jail. test_one_version.py has the plain case."""

import fcntl
import os

from support import CALLER, launch, launcher, paths, switchboard
from support.jails import output


def start(host, name, user=CALLER):
    jail = host.spawn(launcher("external", name), user=user)
    assert jail.stdout.readline() == "up\n"
    return jail


def test_jails_overlap_only_while_all_of_them_may(host):
    names = [host.shell_plugin("echo up; cat", "state = yes") for _ in range(2)]
    switchboard("plugin", "set", names[0], "--no-exclusive", check=True)
    holders = [start(host, name) for name in names]
    assert output(launch("external", names[0])) == "up\n"
    switchboard("plugin", "set", names[0], "--exclusive", check=True)
    switchboard("plugin", "set", names[1], "--no-exclusive", check=True)
    for holder, late in zip(holders, [host.spawn(launcher("external", name), user=CALLER)
                                      for name in names]):
        assert f"PID {holder.pid}," in late.communicate()[1] and late.returncode == 125
    assert "not both" in switchboard("plugin", "set", names[0], "--exclusive",
                                     "--no-exclusive").stderr


def test_a_server_can_lock_its_own_folder(host):
    name = host.shell_plugin("flock --nonblock /state echo locked", "state = yes")
    assert output(launch("external", name)) == "locked\n"


def test_the_administrators_launches_name_the_holder_too(host):
    name = host.shell_plugin("echo up; cat", "state = yes", profiles="external")
    holder, roots = start(host, name), start(host, name, user="root")
    output(launch("external", name, "--instance=older"))
    [older] = paths.STATE.glob(f"*/{name}/external/older")
    folder = os.open(older, os.O_RDONLY)
    host.callback(os.close, folder)
    fcntl.flock(folder, fcntl.LOCK_EX)  # as the supervisor of 0.2.0 does
    shell = ["shell", name, f"--caller={CALLER}"]
    cases = [([*shell, "--", "true"], f"PID {holder.pid},"),
             (["login", name, f"--caller={CALLER}", "--port=3334"], f"PID {holder.pid},"),
             (["tools", "list", name], f"PID {roots.pid},"),
             ([*shell, "--instance=older", "--", "true"], "another jail is using")]
    started = [host.spawn(["switchboard", *words]) for words, _ in cases]
    switchboard(*shell, "--instance=other", "--", "true", check=True)
    for process, (_, words) in zip(started, cases):
        assert words in process.communicate()[1] and process.returncode != 0
