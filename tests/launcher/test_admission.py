"""The supervisor's word, without which neither plugin nor proxy starts."""

import pytest
from support import CALLER, launcher, paths, run, switchboard, wait_until
from support.jails import refusal, statuses


def remove_firewall(host):
    host.callback(switchboard, "firewall", "apply")
    switchboard("firewall", "remove", check=True)


# This holds the supervisor back before it looks at the firewall, while the builder goes on.
LATE_SUPERVISOR = ["strace", "-u", CALLER, "-e", "inject=pidfd_open:delay_enter=1s"]


@pytest.mark.parametrize("manifest, jails, warning", [
    ("", 1, ""), ("[tools]\npin = yes", 2, "has no pins yet"),
    ("[egress]\nhosts = a.test\n[credentials]\nUNSET = a.test", 2, "without its credential"),
], ids=["plain", "with a guard", "with a proxy"])
def test_no_jail_is_entered_before_the_firewall_is_confirmed(host, tmp_path, manifest, jails,
                                                             warning):
    name = host.shell_plugin("true", manifest)
    log = tmp_path / "log"

    def traced():
        done = run([*LATE_SUPERVISOR, "-f", "-o", log, *launcher("external", name)])
        return done, log.read_text().count('execve("/usr/bin/bwrap"')

    done, entered = traced()
    assert (done.returncode, entered) == (0, jails) and warning in done.stderr
    remove_firewall(host)
    done, entered = traced()
    assert "firewall" in refusal(done) and entered == 0


def test_supervisor_and_builder_read_the_same_profile_though_it_is_edited(host):
    name = host.shell_plugin("echo ran")
    remove_firewall(host)
    profile = host.preserve(paths.PROFILES / "external.ini")
    started = host.spawn([*LATE_SUPERVISOR, "-o", "/dev/null", *launcher("external", name)])
    wait_until(lambda: any(each["Name"] == "builder" for each in statuses().values()), "builder")
    profile.write_text("[profile]\nuser = mcp-external\nnetwork = none\n")
    output, errors = started.communicate(timeout=60)
    assert (started.returncode, output) == (125, "") and "firewall rules" in errors
