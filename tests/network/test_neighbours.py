"""`external` does not reach a neighbour on one of the host's links, even at a public address."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import Authority, Dns, Host, Servers, in_namespace, launch, paths, run, switchboard
from support.network import INTERNET, INTERNET6
from support.process import wait_until
from support.reach import from_host, from_jail
from walls import Dialogue, keepers, without_first_wall, without_second_wall

PORT = 7000
NEIGHBOUR, NEIGHBOUR6 = "198.51.100.10", "2001:db8:5::10"
BOTH = [NEIGHBOUR, NEIGHBOUR6]
GATEWAYS = ["203.0.113.1", "2001:db8::1"]
NAT64 = f"64:ff9b::{NEIGHBOUR}"
ADDRESSES = ["address add 198.51.100.2/24 dev eth0", "address add 2001:db8:5::2/64 dev eth0 nodad"]
# Packets for these networks still go to the gateway, so only the list of ranges can stop them.
UNROUTED = [f"{change} noprefixroute" for change in ADDRESSES]


def ip(host, *changes, namespace=()):
    for change in changes:
        run(["ip", *namespace, *change.split()], check=True)
        host.callback(run, ["ip", *namespace, *change.replace(" add ", " delete ").split()])


def apply():
    switchboard("firewall", "apply", check=True)


@pytest.fixture(scope="module", autouse=True)
def echoes(resolver):
    """The other namespace has the addresses all along. Until a test puts them on the host's link,
    they lie behind the gateway, and are part of the internet."""
    with Host() as host, Servers(resolver, Authority()) as servers:
        ip(host, f"address add {NEIGHBOUR}/24 dev eth0",
           f"address add {NEIGHBOUR6}/64 dev eth0 nodad", f"address add {NAT64}/128 dev eth0 nodad",
           namespace=["-n", "internet"])
        with in_namespace():
            for address in [*BOTH, *GATEWAYS, NAT64, INTERNET, INTERNET6]:
                servers.echo(address, PORT)
        yield


@pytest.fixture(autouse=True)
def settled(host):
    host.callback(apply)


@pytest.fixture(params=[without_second_wall, without_first_wall], ids=["iptables", "nftables"])
def wall(request, host, settled):
    request.param(host)


def check(profile, reached=(), denied=()):
    targets = [(protocol, address, PORT) for address in [*reached, *denied]
               for protocol in ("tcp", "udp")]
    assert set(from_host(*targets)) == {"reached"}
    expected = ["reached"] * 2 * len(reached) + ["denied"] * 2 * len(denied)
    assert list(zip(targets, from_jail(profile, *targets))) == list(zip(targets, expected))


def outcomes(jail):
    return {jail.ask(f"udp {address} {PORT}") for address in BOTH}


def running_jail(host):
    """It reaches both addresses. A former neighbour may stay closed for a second."""
    jail = Dialogue(host, "external", "knock")
    wait_until(lambda: outcomes(jail) == {"reached"})
    return jail


def test_only_lan_or_allow_opens_the_link_while_its_gateway_routes(host, wall, custom):
    ip(host, *ADDRESSES)
    custom("local", "lan = 198.51.100.0/24, 2001:db8:5::/64")
    check("external", reached=[INTERNET, INTERNET6],
          denied=[*BOTH, *GATEWAYS, NAT64, f"::ffff:{NEIGHBOUR}"])
    check("local", denied=BOTH)
    check("custom", reached=BOTH)
    custom("external", f"allow = {NEIGHBOUR6}")
    check("custom", reached=[NEIGHBOUR6], denied=[NEIGHBOUR])


def test_a_resolver_on_the_link_still_answers(host, wall):
    ip(host, *ADDRESSES)
    with in_namespace():
        host.enter_context(Dns(NEIGHBOUR6)).add("api.example.com", INTERNET)
    host.write("/etc/resolv.conf", f"nameserver {NEIGHBOUR6}\n")
    apply()
    assert INTERNET in launch("external", host.shell_plugin("getent hosts api.example.com")).stdout


@pytest.mark.parametrize("changes", [
    ADDRESSES,
    UNROUTED,
    [f"address add 192.0.2.2 peer {NEIGHBOUR} dev eth0", "route add 2001:db8:5::/64 dev eth0"],
    [f"route add {address} dev eth0 table 77" for address in BOTH],
    [f"route add 192.0.2.0/24 via {NEIGHBOUR} dev eth0 onlink",
     f"route add 2001:db8:9::/48 via {NEIGHBOUR6} dev eth0 onlink"],
], ids=["address", "address-alone", "peer-and-route", "other-table", "onlink-gateway"])
def test_a_running_jail_loses_a_new_link_and_regains_it_with_no_command(host, changes):
    jail = running_jail(host)
    with Host() as meanwhile:
        ip(meanwhile, *changes)
        wait_until(lambda: outcomes(jail) == {"EPERM"})
        assert jail.ask(f"udp {INTERNET6} {PORT}") == "reached"
    wait_until(lambda: outcomes(jail) == {"reached"})


def test_the_first_wall_follows_with_no_command_too(host):
    ip(host, *ADDRESSES)
    wait_until(lambda: "2001:db8:5::/64" in run(["ip6tables", "-S"]).stdout)
    shown = switchboard("firewall", "show").stdout
    assert "-d 198.51.100.0/24 -j" in shown and shown.endswith("# Status: live\n")


def test_an_invalid_profile_does_not_keep_a_new_link_open(host):
    jail = running_jail(host)
    host.write(paths.PROFILES / "broken.ini", "[profile]\nnetwork = everywhere\n")
    ip(host, *UNROUTED)
    wait_until(lambda: outcomes(jail) == {"EPERM"})


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=["slow", "killed"])
def test_a_new_link_is_closed_even_if_the_keeper_cannot_follow(host, number):
    jail = running_jail(host)
    [keeper] = keepers()
    os.kill(keeper, number)
    if number == signal.SIGSTOP:
        host.callback(os.kill, keeper, signal.SIGCONT)
    ip(host, *ADDRESSES)
    assert outcomes(jail) == {"EPERM"}
    assert {jail.ask(f"tcp {address} {PORT}") for address in (INTERNET, INTERNET6)} == {"reached"}


@pytest.mark.parametrize("route", [
    "192.0.0.0/5 dev eth0", "198.51.100.0/24 via inet6 2001:db8::1",
    "198.51.100.0/24 nexthop via inet6 2001:db8::1 nexthop via inet6 fd00:77::10"])
def test_an_unusual_route_still_leads_to_the_internet(host, route):
    jail = running_jail(host)
    ip(host, f"route add {route}")
    wait_until(lambda: outcomes(jail) == {"reached"})


def test_a_host_whose_rules_cannot_follow_refuses_external_until_apply(host):
    without_second_wall(host)
    ip(host, *ADDRESSES)
    done = launch("external", "knock")
    assert done.returncode == 125
    assert "links have changed" in done.stderr and "switchboard firewall apply" in done.stderr
    assert "198.51.100.0/24" in switchboard("doctor").stdout
    assert launch("local", "knock").returncode == 0
    apply()
    check("external", reached=[INTERNET], denied=BOTH)


def explained():
    done = switchboard("explain", "--profile=external", "--plugin=knock", "--json", check=True)
    return json.loads(done.stdout)["network"]["neighbours"]


def test_ways_to_the_internet_and_private_networks_are_not_listed(host):
    before = explained()
    run(["ip", "link", "add", "vpn", "up", "arp", "off", "type", "veth", "peer", "far"], check=True)
    host.callback(run, ["ip", "link", "delete", "vpn"])
    run(["ip", "link", "set", "far", "up"], check=True)
    ip(host, "route add default dev eth0 table 77", "route add 2000::/3 dev eth0 table 77",
       "route add 198.51.100.0/24 via 203.0.113.1", "route add 2001:db8:5::/48 dev vpn",
       "route add unreachable 192.0.2.0/24", "address add 172.30.0.1/16 dev eth0",
       "address add 2001:db8:8::2/128 dev eth0 nodad")
    assert explained() == before
    ip(host, "address add 2001:db8:6::2/64 dev vpn nodad")
    assert set(explained()) - set(before) == {"2001:db8:6::/64"}
    page = switchboard("explain", "--profile=external", "--plugin=knock").stdout
    assert "2001:db8:6::/64" in page


def test_doctor_knows_that_a_neighbour_is_not_the_internet(host):
    def complains():
        said = switchboard("doctor", env={"SWITCHBOARD_LOCAL_ADDRESSES": NEIGHBOUR}).stdout
        return f"{NEIGHBOUR} is local" in said

    assert complains()
    ip(host, *ADDRESSES)
    assert not complains()


def test_rules_that_were_loaded_without_neighbours_start_no_external_jail(host):
    """An older release's rules have the same hash of the profile, but leave no such note."""
    plugin = host.shell_plugin("true")
    assert launch("external", plugin).returncode == 0
    note, = Path("/run/mcp-switchboard-firewall").glob("*/neighbours")
    note.unlink()
    refused = launch("external", plugin)
    assert refused.returncode == 125 and "firewall apply" in refused.stderr
    assert launch("local", plugin).returncode == 0
