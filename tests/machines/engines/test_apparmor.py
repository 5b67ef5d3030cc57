"""The profile for hosts that restrict user namespaces covers every bwrap that we start.

Debian 12 has AppArmor without that restriction, and its parser does not know the rule that lifts
it. So the profile is loaded without the rule, and the tests ask what each process runs under.
"""

import pytest
from artifacts import Layout, static_server
from guest.packaged import add_plugin, launcher

pytestmark = pytest.mark.timeout(900)

LABEL = "/usr/bin/cat /proc/self/attr/current"
PROFILE = "/root/apparmor"


@pytest.fixture
def load(machine):
    machine.check(
        f"sed '/^abi/d; /userns,/d' /usr/share/mcp-switchboard/apparmor/mcp-switchboard >{PROFILE}")
    yield lambda: machine.check(f"apparmor_parser --replace {PROFILE}")
    machine.run(f"apparmor_parser --remove {PROFILE}")


def test_it_covers_a_launch(machine, load):
    add_plugin(machine, "label", LABEL)
    launch = " ".join(launcher("disconnected", "label"))
    assert machine.check(launch) == "unconfined\n"
    load()
    assert machine.check(launch) == "mcp-switchboard (unconfined)\n"


def test_it_covers_the_unpacking_of_an_image(machine, load, tmp_path):
    Layout(tmp_path / "image").add("1", [static_server()], Entrypoint=["/server"])
    machine.copy(tmp_path, "/srv")
    machine.write("/usr/local/bin/umoci", f'#!/usr/bin/sh\n{LABEL}\nexec /usr/bin/umoci "$@"\n')
    load()
    said = machine.check("""
        chmod 755 /usr/local/bin/umoci; trap 'rm -r /usr/local/bin/umoci /srv/image' EXIT
        switchboard plugin add unpacked --profile=disconnected --image=oci:/srv/image:1 2>&1
        switchboard plugin remove unpacked""")
    assert "| mcp-switchboard-admin (unconfined)\n" in said
