"""The supervisor's word, without which neither plugin nor proxy starts."""

from support import CALLER, launch, launcher, paths, switchboard, wait_until
from support.jails import refusal, statuses


def remove_firewall(host):
    host.callback(switchboard, "firewall", "apply")
    switchboard("firewall", "remove", check=True)


def test_no_proxy_starts_before_the_firewall_is_confirmed(host):
    name = host.shell_plugin("true", "[egress]\nhosts = a.test\n[credentials]\nUNSET = a.test")
    assert "without its credential" in launch("external", name).stderr
    remove_firewall(host)
    assert "firewall" in refusal(launch("external", name))


def test_supervisor_and_builder_read_the_same_profile_though_it_is_edited(host):
    name = host.shell_plugin("echo ran")
    remove_firewall(host)
    profile = host.preserve(paths.PROFILES / "external.ini")
    # This holds the supervisor back before its reading, while the builder goes on to become bwrap.
    delay = ["strace", "-o", "/dev/null", "-u", CALLER, "-e", "inject=signalfd4:delay_enter=2s"]
    started = host.spawn([*delay, *launcher("external", name)])
    wait_until(lambda: any(each["Name"] == "bwrap" for each in statuses().values()), "bwrap")
    profile.write_text("[profile]\nuser = mcp-external\nnetwork = none\n")
    output, errors = started.communicate(timeout=60)
    assert (started.returncode, output) == (125, "") and "firewall rules" in errors
