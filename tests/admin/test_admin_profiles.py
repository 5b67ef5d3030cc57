"""profile add, profile list and profile remove."""

import pwd

import pytest

from admin_support import WAITING, listing, refusal, snapshot, start_jail
from support import CALLER, launch, paths, run, switchboard


def rules():
    saved = run(["iptables-save"], check=True).stdout
    return [line for line in saved.splitlines() if line.startswith("-A")]


@pytest.fixture
def name(host):
    host.callback(run, ["userdel", "mcp-ledger"])
    host.callback(switchboard, "firewall", "apply")
    host.preserve(paths.PROFILES / "ledger.ini")
    return "ledger"


def test_a_new_profile_has_its_user_rules_and_limits_at_once(host, name):
    before = rules()
    switchboard("profile", "add", name, "--network=local", "--deny=0.0.0.0/0", "--deny", "::/0",
                "--allow=10.1.2.3:5432", "--limit=open_files=77", umask=0o077, check=True)
    plugin = host.shell_plugin("echo $(id -un) $(ulimit -n)", profiles=name)
    assert launch(name, plugin).stdout == "mcp-ledger 77\n"
    assert any("10.1.2.3" in rule for rule in rules())
    assert {"name": name, "path": f"{paths.PROFILES}/{name}.ini", "network": "local",
            "user": "mcp-ledger", "uid": pwd.getpwnam("mcp-ledger").pw_uid, "dns": False,
            "error": None} in listing("profile", "list", user=CALLER)

    assert plugin in refusal("profile", "remove", name)
    (paths.MANIFESTS / f"{plugin}.ini").unlink()
    switchboard("profile", "remove", name, check=True)
    assert rules() == before and launch(name, "hash").returncode == 125


@pytest.mark.parametrize("flag, cause", [
    ("--allow=10.1.2.300", "allow"), ("--ports=99999", "ports"), ("--dns=maybe", "dns"),
    ("--user=root", "root"), ("--user=nobody", "nobody"), ("--user=mcp-local", "local"),
    (f"--user={CALLER}", "ordinary account"), ("--user=" + "x" * 40, "too long"),
    ("--user=a\nnetwork = external", "line break"),
])
def test_a_profile_that_is_refused_leaves_nothing(name, flag, cause):
    before = snapshot(), rules(), pwd.getpwall()
    assert cause in refusal("profile", "add", name, "--network=local", flag)
    assert (snapshot(), rules(), pwd.getpwall()) == before


def test_an_existing_profile_is_never_overwritten():
    assert "exists" in refusal("profile", "add", "local", "--network=external")


def test_a_change_that_the_firewall_does_not_take_is_undone(host, name):
    switchboard("profile", "add", name, "--network=local", check=True)
    host.write(paths.PROFILES / "broken.ini", "[profile]\n")
    before = snapshot(), rules()
    assert "broken.ini" in refusal("profile", "remove", name)
    assert (snapshot(), rules()) == before
    assert "broken.ini" in switchboard("profile", "list", check=True).stdout
    switchboard("profile", "remove", "broken", check=True)


def test_a_profile_is_removed_with_its_jails_and_all_their_rules(host, name):
    switchboard("profile", "add", name, "--network=local", check=True)
    plugin = host.shell_plugin(WAITING, profiles=name)
    jail = start_jail(host, plugin, profile=name)
    assert plugin in refusal("profile", "remove", name) and jail.poll() is None
    (paths.MANIFESTS / f"{plugin}.ini").unlink()
    assert f"(PID {jail.pid})" in switchboard("profile", "remove", name, check=True).stdout
    assert jail.poll() is not None
    assert switchboard("firewall", "show").stdout.endswith("Status: live\n")
