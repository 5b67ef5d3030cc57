"""`state = yes` and --instance."""

import pwd
import shutil

from support import CALLER, launch, launcher, paths, run
from support.jails import output, refusal

COUNT = 'echo >>"$HOME/launches"; wc -l </state/launches'


def folder_of(name, profile="local", instance="_default"):
    return paths.STATE / str(pwd.getpwnam(CALLER).pw_uid) / name / profile / instance


def test_state_lasts_and_is_apart_for_each_caller_plugin_profile_and_instance(host):
    name, other = (host.shell_plugin(COUNT, "state = yes") for _ in range(2))
    second = host.user("second", ["mcp-callers"])
    launches = [
        (CALLER, "local", name), (second, "local", name), ("root", "local", name),
        (CALLER, "external", name), (CALLER, "local", other),
        (CALLER, "local", name, "--instance=ann"), (CALLER, "local", name, "--instance=Ann"),
        (CALLER, "local", name, "--instance=default"),
    ]
    for count in ("1\n", "2\n"):
        assert {output(launch(*rest, user=user)) for user, *rest in launches} == {count}


def test_without_state_nothing_lasts(host):
    name = host.shell_plugin('ls -A "$HOME"; touch "$HOME/x"; test ! -e /state', "state = no")
    assert [output(launch("local", name, "--instance=a")) for _ in range(2)] == ["", ""]


def test_no_one_reaches_state_on_the_host_even_if_the_plugin_opens_it_up(host):
    name = host.shell_plugin("echo token >/state/token; chmod -R 777 /state", "state = yes")
    output(launch("local", name))
    token = folder_of(name) / "token"
    assert token.read_text() == "token\n"
    for user in (CALLER, "mcp-local"):
        assert "Permission denied" in run(["cat", token], user=user).stderr


def test_a_plugin_cannot_lock_itself_out_for_good(host):
    name = host.shell_plugin(f"{COUNT}; chmod 0 /state", "state = yes")
    assert [output(launch("local", name)) for _ in range(2)] == ["1\n", "2\n"]


def test_many_first_launches_at_once_all_succeed(host):
    name = host.shell_plugin("echo >>/state/launches", "state = yes")
    started = [host.spawn(launcher("local", name), user=CALLER) for _ in range(16)]
    assert [each.wait(60) for each in started] == [0] * 16
    assert (folder_of(name) / "launches").read_text() == "\n" * 16


def test_state_of_an_earlier_account_is_kept_and_gets_its_cure(host):
    name = host.shell_plugin(COUNT, "state = yes")
    output(launch("local", name))
    for path in (folder_of(name), folder_of(name) / "launches"):
        shutil.chown(path, 4242)
    run(["sh", "-c", refusal(launch("local", name)).split("; run: ")[1]], check=True)
    assert output(launch("local", name)) == "2\n"


def test_a_refused_launch_makes_no_state(host):
    name = host.shell_plugin(COUNT, "state = yes", profiles="local")
    refusal(launch("external", name))
    assert list(paths.STATE.glob(f"*/{name}")) == []
