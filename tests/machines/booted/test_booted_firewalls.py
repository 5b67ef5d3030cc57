"""Not one packet leaves a jail for the wrong side, whatever the host's other firewalls do.

Two jails knock without a pause, from as early in each boot as they are let in until its very end.
tcpdump, which sees a packet only once the rules have passed it, is the witness.
"""

import shlex

import pytest
from guest.packaged import Launches, add_plugin, launcher
from support import BUILD, network

pytestmark = pytest.mark.timeout(1800)

KNOCKER = "/opt/knocker/knocker"
SEEN = "/var/log/witness"
# The allowed address comes first.
TARGETS = {
    "external": [network.INTERNET, "127.0.0.1", "::1", network.HOST_PUBLIC, network.LAN,
                 network.LAN6],
    "local": [network.LAN, network.INTERNET, network.INTERNET6],
}
UNITS = "witness knock-external knock-local"

# The calls of firewall-cmd, which would give up on a slow guest after 25 seconds.
FIREWALLD = ("busctl --timeout=600 call org.fedoraproject.FirewallD1 /org/fedoraproject/FirewallD1 "
             "org.fedoraproject.FirewallD1")
# It answers only once it has loaded its rules.
AWAIT_FIREWALLD = f"{FIREWALLD} getDefaultZone"

EVENTS = {
    "nftables": ["systemctl start nftables", "systemctl reload nftables",
                 "systemctl restart nftables", "systemctl stop nftables"],
    "firewalld": [f"systemctl start firewalld; {AWAIT_FIREWALLD}", f"{FIREWALLD} reload",
                  f"{FIREWALLD} completeReload", f"systemctl reload firewalld; {AWAIT_FIREWALLD}",
                  f"systemctl restart firewalld; {AWAIT_FIREWALLD}", "systemctl stop firewalld"],
    "ufw": ["ufw --force enable; systemctl start ufw", "ufw reload", "systemctl restart ufw",
            "systemctl stop ufw", "ufw disable"],
    "docker": ["systemctl start docker", "systemctl reload docker", "systemctl restart docker",
               "systemctl stop docker.socket docker containerd"],
    "by hand": ["iptables -I OUTPUT 1 -j ACCEPT; ip6tables -I OUTPUT 1 -j ACCEPT",
                "nft 'add table inet first; add chain inet first out "
                "{ type filter hook output priority -1000; }; add rule inet first out accept'",
                "iptables -F; ip6tables -F", "nft flush ruleset"],
    "our own units": ["systemctl restart mcp-switchboard-firewall", "systemctl daemon-reexec",
                      "systemctl restart mcp-switchboard-keeper; nft flush ruleset",
                      "systemctl kill --signal=KILL mcp-switchboard-keeper; nft flush ruleset",
                      "switchboard firewall apply"],
}


def everlasting(command, after):
    """A unit that starts before the firewalls, and that shutting down does not stop."""
    return f"""
[Unit]
DefaultDependencies=no
After={after}
Before=sysinit.target network-pre.target nftables.service ufw.service
StartLimitIntervalSec=0
[Service]
{command}
Restart=always
[Install]
WantedBy=sysinit.target
"""


class Witness:
    def __init__(self, machine):
        self.machine = machine

    def forget(self):
        self.machine.check(f": >{SEEN}")

    def leaks(self):
        """What has got through, once each jail has shown that it still reaches its own side."""
        start = int(self.machine.check(f"wc -c <{SEEN}")) + 1
        for allowed, *_ in TARGETS.values():
            self.machine.wait_for(f"tail -c +{start} {SEEN} | grep -qF '> {allowed}.7001:'")
        return self.machine.run(f"grep -F .7000: {SEEN}").stdout.splitlines()

    def jails(self):
        return self.machine.check("systemctl show -P MainPID knock-external knock-local").split()


@pytest.fixture(scope="module")
def knocking(machine):
    machine.copy(BUILD / "tests/machines", "/opt/knocker", ["knocker"])
    machine.write("/etc/systemd/system/witness.service", everlasting(f"""
ExecStart=/usr/bin/tcpdump -i any -n -q -l -s 128 --immediate-mode dst portrange 7000-7001
ExecStartPost=/bin/sh -c 'until grep -q ^ALL /proc/net/ptype; do sleep 0.1; done'
StandardOutput=append:{SEEN}""", "guest-network.service"))
    for profile, targets in TARGETS.items():
        add_plugin(machine, f"knock-{profile}", " ".join(["/app/knocker", *targets]),
                   rest="directory = /opt/knocker")
        command = shlex.join(launcher(profile, f"knock-{profile}"))
        machine.write(f"/etc/systemd/system/knock-{profile}.service",
                      everlasting(f"ExecStart={command}", "witness.service"))
    machine.check(f"systemctl enable --now {UNITS}")
    with Launches(machine) as launches:
        yield launches
    machine.check(f"systemctl disable --now {UNITS}; nft flush ruleset; switchboard firewall apply")


@pytest.fixture
def witness(machine, knocking):
    machine.check("switchboard firewall apply")
    knocking.failures()
    made = Witness(machine)
    made.leaks()
    made.forget()
    return made


def test_the_witness_sees_every_knock_that_a_flush_of_plain_owner_rules_lets_out(machine, witness):
    forbidden = [address for _, *addresses in TARGETS.values() for address in addresses]
    machine.check(f"""
        for tool in iptables ip6tables; do $tool -A OUTPUT -m owner --uid-owner daemon -j DROP; done
        systemd-run --unit=unjailed --uid=daemon {KNOCKER} {network.LAN} {' '.join(forbidden)}""")
    try:
        assert witness.leaks() == witness.leaks() == []
        machine.check("nft flush ruleset")
        for address in forbidden:
            for protocol in ("UDP", "tcp"):
                machine.wait_for(f"grep -qF '> {address}.7000: {protocol}' {SEEN}")
    finally:
        machine.check("systemctl stop unjailed")


@pytest.mark.parametrize("firewall", EVENTS)
def test_no_packet_gets_through_and_launches_go_on(machine, knocking, witness, firewall):
    jails, faults = witness.jails(), {}
    for event in EVENTS[firewall]:
        machine.check(event)
        if found := knocking.failures()[:2] + witness.leaks()[:2]:
            faults[event] = found
    assert not faults, str(faults)
    assert witness.jails() == jails


@pytest.mark.parametrize("services", ["nftables docker", "firewalld", "ufw"])
def test_no_packet_gets_through_a_shutdown_and_a_boot(machine, knocking, witness, services):
    def switch_ufw(state):
        if services == "ufw":
            machine.check(f"ufw --force {state}")

    switch_ufw("enable")
    machine.check(f"systemctl enable --now {services}")
    try:
        machine.reboot()
        for service in services.split():
            machine.check(f"systemctl is-active {service}")
        if services == "firewalld":
            machine.check(AWAIT_FIREWALLD)
        assert knocking.failures()[:3] + witness.leaks()[:3] == []
        assert "mcp-switchboard" not in machine.check("systemctl --failed")
    finally:
        switch_ufw("disable")
        machine.check(f"systemctl disable --now {services}")
        machine.check("systemctl stop docker.socket containerd")


def test_with_the_keeper_stopped_jails_stay_walled_and_no_other_starts(machine, knocking, witness):
    machine.check("systemctl stop mcp-switchboard-keeper; nft flush ruleset")
    assert "switchboard firewall apply" in knocking.failures()[-1]
    assert witness.leaks() == []
    machine.check("switchboard firewall apply; systemctl is-active mcp-switchboard-keeper")
    knocking.failures()
    assert knocking.failures() + witness.leaks() == []
