"""UDP that a plugin on the host's network did not ask for, and the host's supply of ports."""

import json
import socket
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

import pytest
from support import launch, run, switchboard
from support.jails import output
from support.network import HOST_PUBLIC, INTERNET, bound_socket
from walls import Dialogue, tables, without_second_wall

PORT = 7002
FEW_PORTS = range(40000, 43000)

BINDER = """if True:
    import socket
    for family in (socket.AF_INET, socket.AF_INET6):
        for port in (7002, 0):
            try:
                socket.socket(family, socket.SOCK_DGRAM).bind(("", port))
                print("bound")
            except PermissionError:
                print("denied")
"""

# For each line "PROCESSES PORTS", that many new processes take that many ports each, and keep them.
HOG = """
    import os, signal, socket, sys
    for line in sys.stdin:
        processes, ports = map(int, line.split())
        for _ in range(processes):
            done, tell = os.pipe()
            if os.fork() == 0:
                doors = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(ports)]
                for door in doors:
                    door.connect_ex(("203.0.113.10", 7))
                os.close(tell)
                signal.pause()
            os.close(tell)
            os.read(done, 1)
        print("taken")
"""


def explained(profile, plugin="knock"):
    done = switchboard("explain", f"--profile={profile}", f"--plugin={plugin}", "--json",
                       check=True)
    return json.loads(done.stdout)


def caveats(*arguments):
    return " ".join(caveat for caveat in explained(*arguments)["caveats"] if "UDP" in caveat)


@pytest.fixture
def few_ports(host):
    setting = Path("/proc/sys/net/ipv4/ip_local_port_range")
    host.callback(setting.write_text, setting.read_text())
    setting.write_text(f"{FEW_PORTS[0]} {FEW_PORTS[-1]}")


def has_free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as door:
        return door.connect_ex(("127.0.0.1", 7)) == 0


@pytest.mark.parametrize("profile", ["local", "external"])
def test_on_the_hosts_network_a_plugin_cannot_choose_a_udp_port(host, profile):
    if explained(profile)["layers"]["landlock_abi"] < 10:
        pytest.skip("this kernel's Landlock does not cover UDP")
    plugin = host.python_plugin(BINDER)
    assert output(launch(profile, plugin)).split() == ["denied", "bound"] * 2
    assert output(launch("disconnected", plugin)).split() == ["bound"] * 4
    assert run(["python3", "-c", BINDER], user=f"mcp-{profile}").stdout.split() == ["bound"] * 4


EAR = """
    import select, socket, sys
    door = socket.socket(type=socket.SOCK_DGRAM)
    door.bind(("", 0))
    input()
    print(door.getsockname()[1])
    input()
    print("heard" if select.select([door], [], [], 0.3)[0] else "silence")
"""


@pytest.mark.parametrize("manifest, outcome", [("", "heard"), ("[egress]\nhosts = *", "silence")])
def test_without_cgroups_explain_says_that_udp_arrives_and_its_cure_works(host, manifest, outcome):
    plugin = host.python_plugin(EAR, manifest, profiles="local")
    told = caveats("local", plugin)
    assert ("any sender" in told and "[egress]" in told) == (outcome == "heard")
    jail = Dialogue(host, "local", plugin)
    with bound_socket(INTERNET, PORT, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"x", (HOST_PUBLIC, int(jail.ask(""))))
    assert jail.ask("") == outcome


def test_the_rule_on_udp_names_the_jails_cgroup_and_a_new_one_is_noticed(host, iptables):
    """Plain folders stand in for cgroups, so this loads the rule and a guest tries it."""
    iptables("mount -t tmpfs none /sys/fs/cgroup")
    host.callback(iptables, "umount /sys/fs/cgroup")
    Path("/sys/fs/cgroup/cgroup.controllers").touch()
    for _ in range(2):
        iptables("switchboard firewall apply")
        assert 'cgroupv2 level 1 "mcp-switchboard" drop' in iptables(
            f"nft list chain inet {tables()[0]} input")
        assert iptables("switchboard firewall show").endswith("# Status: live\n")
        iptables("rmdir /sys/fs/cgroup/mcp-switchboard")
        iptables("mkdir /sys/fs/cgroup/mcp-switchboard")
        assert "second wall is not that of the profiles" in iptables("switchboard firewall show")


def test_a_udp_port_hog_is_killed_while_a_neighbour_answers(host, few_ports, syslog):
    plugin = host.python_plugin(HOG)
    neighbour, hog = (Dialogue(host, "external", plugin) for _ in range(2))
    assert neighbour.ask("1 900") == "taken"
    hog.ask("4 1000")
    assert hog.process.wait() == 137
    assert has_free_port()
    assert neighbour.ask("1 1") == "taken"
    syslog.wait_for("killed the jail", "UDP sockets")
    neighbour.end()
    assert "is killed if it holds over 1024" in caveats("external")


def test_while_the_host_has_ports_to_spare_no_jail_is_killed(host):
    hog = Dialogue(host, "external", host.python_plugin(HOG))
    assert hog.ask("2 1000") == "taken"
    with suppress(TimeoutExpired):
        hog.process.wait(0.5)
    hog.end()


def test_without_a_keeper_a_hog_takes_every_port_as_explain_says_but_launches_go_on(
        host, few_ports):
    without_second_wall(host)
    assert "can take all of the host's UDP ports" in caveats("external")
    hog = Dialogue(host, "external", host.python_plugin(HOG))
    assert hog.ask("4 1000") == "taken"
    assert not has_free_port()
    assert output(launch("external", "knock")) == ""
    hog.end()
