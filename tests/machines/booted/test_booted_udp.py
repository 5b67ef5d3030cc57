"""UDP that a plugin did not ask for, and the host's supply of ports, on Linux 6.1 with cgroups."""

import shlex

import pytest
from guest.jail import AS_CALLER, Jail
from guest.packaged import add_plugin, add_script, launcher
from support import network, paths

pytestmark = pytest.mark.timeout(900)

PYTHON = "/usr/bin/python3 -ISu"
# Each sender, and the address of this host to which it writes.
SENDERS = {network.INTERNET: network.HOST_PUBLIC, network.INTERNET6: network.HOST_PUBLIC6,
           network.LAN: network.HOST_LAN, network.LAN6: network.HOST_LAN6}

EAR = """
    import select, socket, sys
    ear = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    ear.bind(("", int(input())))
    print(ear.getsockname()[1])
    for line in sys.stdin:
        for address in line.split():
            ear.sendto(b"?", (address if ":" in address else "::ffff:" + address, 7003))
        heard = set()
        while select.select([ear], [], [], 0.5)[0]:
            heard.add(ear.recv(99).decode())
        print("heard", *sorted(heard))
"""

HOG = """
    import os, signal, socket, sys
    for line in sys.stdin:
        for _ in range(int(line)):
            done, tell = os.pipe()
            if os.fork() == 0:
                doors = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(1000)]
                for door in doors:
                    door.connect_ex(("203.0.113.10", 7))
                os.close(tell)
                signal.pause()
            os.close(tell)
            os.read(done, 1)
        print("taken")
"""


def send_from_every_side(machine, port):
    machine.check(f"ip netns exec internet {PYTHON} -c " + shlex.quote(f"""if True:
        import socket
        for source, target in {SENDERS}.items():
            family = socket.AF_INET6 if ":" in source else socket.AF_INET
            with socket.socket(family, socket.SOCK_DGRAM) as mouth:
                mouth.bind((source, 7003))
                mouth.sendto(source.encode(), (target, {port}))
        """) + "; sleep 1")


def heard(jail):
    return set(jail.ask("").split()[1:])


@pytest.mark.parametrize("profile, port, asked", [
    ("local", 7002, [network.LAN, network.LAN6]),
    ("external", 7004, [network.INTERNET, network.INTERNET6]),
    ("external", 0, [network.INTERNET]),
])
def test_only_replies_reach_a_plugins_udp_port(machine, profile, port, asked):
    add_script(machine, "ear", EAR, PYTHON)
    unjailed = [*AS_CALLER, *PYTHON.split(), paths.PLUGINS / "ear/main"]
    with Jail(machine, command=unjailed) as control:
        send_from_every_side(machine, control.ask("0"))
        assert heard(control) == set(SENDERS)
    with Jail(machine, command=launcher(profile, "ear")) as jail:
        bound = jail.ask(str(port))
        send_from_every_side(machine, bound)
        assert heard(jail) == set()
        jail.ask(" ".join(asked))
        send_from_every_side(machine, bound)
        assert heard(jail) == set(asked)
    explained = machine.check(f"switchboard explain --profile={profile} --plugin=ear")
    assert "any sender" not in explained


def test_a_udp_port_hog_is_killed_and_the_hosts_dns_and_launches_go_on(machine):
    add_script(machine, "hog", HOG, PYTHON, "cpu = none")
    add_plugin(machine, "asker", "/usr/bin/getent hosts api.example.com")
    with Jail(machine, command=launcher("external", "hog")) as neighbour:
        assert neighbour.ask("1") == "taken"
        hog = Jail(machine, command=launcher("external", "hog"))
        hog.say("30")
        machine.wait_for(f"[ ! -d /proc/{hog.pid} ]", 400)
        assert hog.close()[0] == 137
        assert network.INTERNET in machine.check("getent hosts api.example.com")
        assert network.INTERNET in machine.check(shlex.join(launcher("external", "asker")))
        assert neighbour.ask("0") == "taken"
