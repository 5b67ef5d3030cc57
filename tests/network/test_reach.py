"""What each profile reaches, tried by a real plugin. Each denial has a control that passes."""

import socket

import pytest
from support import Authority, Dns, Host, Servers, launch, network, run
from support.listener import accepting
from support.network import (CARRIER_NAT, DOCKER, HOST_LAN, HOST_LAN6, HOST_PUBLIC, HOST_PUBLIC6,
                             INTERNET, INTERNET6, LAN, LAN6, LINK_LOCAL, LINK_LOCAL6,
                             OTHER_INTERNET, OTHER_INTERNET6, PRIVATE)
from support.reach import from_host, from_jail
from walls import without_first_wall, without_second_wall

PORT, OTHER_PORT = 7000, 7001
REACHED, DENIED = "reached", "denied"
PROFILES = ["disconnected", "local", "external"]

# Each address, and the one profile that reaches it.
TABLE = {
    INTERNET: "external", INTERNET6: "external", f"::ffff:{INTERNET}": "external",
    "127.0.0.1": "local", "127.0.0.2": "local", "::1": "local", "::ffff:127.0.0.1": "local",
    "0.0.0.0": "local", "::": "local",
    HOST_PUBLIC: "local", HOST_PUBLIC6: "local", f"::ffff:{HOST_PUBLIC}": "local",
    HOST_LAN: "local", HOST_LAN6: "local",
    LAN: "local", LAN6: "local", f"::ffff:{LAN}": "local",
    PRIVATE: "local", DOCKER: "local", CARRIER_NAT: "local",
    LINK_LOCAL: None, LINK_LOCAL6: None, f"::ffff:{LINK_LOCAL}": None,
}
EVERY_TARGET = [(protocol, address, PORT) for address in TABLE for protocol in ("tcp", "udp")]


@pytest.fixture(scope="module", autouse=True)
def echoes(resolver):
    own = ["127.0.0.1", "127.0.0.2", "::1", HOST_PUBLIC, HOST_PUBLIC6, HOST_LAN, HOST_LAN6]
    with Servers(resolver, Authority()) as servers:
        for address in [*own, *network.REMOTE]:
            servers.echo(address, PORT)
            servers.echo(address, OTHER_PORT)
        yield


@pytest.fixture(scope="module", autouse=True, params=["iptables", "nftables"])
def wall(request):
    """Each test meets each wall alone."""
    with Host() as host:
        (without_second_wall if request.param == "iptables" else without_first_wall)(host)
        yield


@pytest.fixture(scope="module")
def outcomes(wall):
    found = {}

    def of(profile):
        if profile not in found:
            results = from_jail(profile, *EVERY_TARGET) if profile else from_host(*EVERY_TARGET)
            found[profile] = dict(zip(EVERY_TARGET, results, strict=True))
        return found[profile]

    return of


def both(address, port=PORT):
    return [("tcp", address, port), ("udp", address, port)]


def check(profile, reached=(), denied=()):
    targets = [*reached, *denied]
    assert from_host(*targets) == [REACHED] * len(targets)
    expected = [REACHED] * len(reached) + [DENIED] * len(denied)
    assert list(zip(targets, from_jail(profile, *targets))) == list(zip(targets, expected))


@pytest.mark.parametrize("address", TABLE)
def test_the_callers_own_traffic_is_untouched(outcomes, address):
    assert [outcomes(None)[target] for target in both(address)] == [REACHED] * 2


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("address", TABLE)
def test_a_profile_reaches_its_row_and_is_denied_the_rest_at_once(outcomes, profile, address):
    expected = REACHED if TABLE[address] == profile else DENIED
    assert [outcomes(profile)[target] for target in both(address)] == [expected] * 2


def test_disconnected_has_a_loopback_of_its_own(host):
    name = host.python_plugin("""
        import socket
        one, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        one.bind(("127.0.0.1", 0))
        other.sendto(b"mine", one.getsockname())
        print(one.recv(16).decode())
    """)
    assert launch("disconnected", name).stdout == "mine\n"


def test_external_cannot_reach_an_address_that_the_host_gains_later(host, servers):
    run(["ip", "address", "add", "203.0.113.77/32", "dev", "eth0"], check=True)
    host.callback(run, ["ip", "address", "delete", "203.0.113.77/32", "dev", "eth0"])
    servers.echo("203.0.113.77", PORT)
    check("external", denied=both("203.0.113.77"))
    check("local", reached=both("203.0.113.77"))


@pytest.mark.parametrize("profile", PROFILES)
def test_no_profile_reaches_the_hosts_abstract_sockets(host, profile):
    listening = socket.socket(socket.AF_UNIX)
    listening.bind("\0switchboard-test")
    listening.listen()
    host.callback(accepting(listening, lambda peer: peer.send(peer.recv(16))).close)
    check(profile, denied=[("abstract", "switchboard-test", 0)])


@pytest.mark.parametrize("profile", ["local", "external"])
@pytest.mark.parametrize("address", ["192.168.77.255", "203.0.113.7", "255.255.255.255",
                                     "239.77.0.1", "ff02::77%eth0", "ff0e::77"])
def test_no_profile_broadcasts_or_multicasts(host, profile, address):
    script = f"""if True:
        import socket
        family, kind, _, _, place = socket.getaddrinfo("{address}", 7002, 0, socket.SOCK_DGRAM)[0]
        door = socket.socket(family, kind)
        door.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        print(door.sendto(b"x", place))
    """
    assert run(["python3", "-c", script], user="app-user").stdout == "1\n"
    assert "PermissionError" in launch(profile, host.python_plugin(script)).stderr


def resolve(host, profile, *options):
    script = f"RES_OPTIONS='{' '.join(options)}' getent ahostsv4 api.example.com"
    return launch(profile, host.shell_plugin(script, profiles=profile)).stdout


@pytest.mark.parametrize("options", [[], ["use-vc"]], ids=["udp", "tcp"])
def test_only_external_resolves_through_a_loopback_resolver(host, dns, options):
    dns.add("api.example.com", INTERNET)
    assert resolve(host, "local", *options) == resolve(host, "disconnected", *options) == ""
    assert dns.queries == []
    assert INTERNET in resolve(host, "external", *options)


def test_local_resolves_with_dns_yes(host, dns, custom):
    dns.add("api.example.com", INTERNET)
    custom("local", "dns = yes")
    assert INTERNET in resolve(host, "custom")


def test_external_gets_only_port_53_of_only_the_configured_resolver(servers):
    servers.echo(network.RESOLVER, PORT)
    servers.echo(LAN, 53)
    check("external", denied=both(network.RESOLVER) + both(LAN, 53))


def test_without_dns_no_resolver_answers_on_any_address(servers, custom):
    for address in (LAN, LAN6, INTERNET):
        servers.echo(address, 53)
        servers.echo(address, 853)
    check("local", denied=both(LAN, 53) + both(LAN6, 53) + both(LAN, 853))
    custom("external", "dns = no")
    check("custom", reached=both(INTERNET), denied=both(INTERNET, 53) + both(INTERNET, 853))


@pytest.mark.parametrize("resolver_address", [LAN6, LINK_LOCAL, LINK_LOCAL6])
def test_external_follows_a_new_resolver_once_applied(host, iptables, resolver_address):
    host.enter_context(Dns(resolver_address)).add("api.example.com", INTERNET)
    assert resolve(host, "external") == ""
    host.write("/etc/resolv.conf", f"# new\nsearch example\nnameserver\t{resolver_address} # it\n")
    iptables("switchboard firewall apply")
    assert INTERNET in resolve(host, "external")


def translate(iptables, address, port, target):
    tool = "ip6tables" if ":" in address else "iptables"
    for protocol in ("tcp", "udp"):
        iptables(f"{tool} -t nat -A OUTPUT -p {protocol} -d {address} --dport {port} "
                 f"-j DNAT --to-destination {target}")


def test_an_address_translated_to_a_container_is_local(iptables):
    translate(iptables, HOST_PUBLIC, 8080, f"{DOCKER}:{PORT}")
    translate(iptables, INTERNET, 8080, f"{DOCKER}:{PORT}")
    translate(iptables, INTERNET6, 8080, f"[{LAN6}]:{PORT}")
    targets = both(HOST_PUBLIC, 8080) + both(INTERNET, 8080) + both(INTERNET6, 8080)
    check("external", denied=targets)
    check("local", reached=targets)


def test_a_local_address_translated_to_the_internet_is_not_local(iptables):
    translate(iptables, LAN, 8080, f"{INTERNET}:{PORT}")
    check("local", denied=both(LAN, 8080))


def test_a_link_local_address_stays_closed_when_translated(iptables):
    translate(iptables, LINK_LOCAL, 8080, f"{DOCKER}:{PORT}")
    check("local", denied=both(LINK_LOCAL, 8080))


def test_allow_and_deny_match_a_published_port_before_translation(iptables, custom):
    translate(iptables, HOST_PUBLIC, 8080, f"{DOCKER}:{PORT}")
    custom("external", f"allow = {HOST_PUBLIC}:8080")
    check("custom", reached=both(HOST_PUBLIC, 8080), denied=both(DOCKER))
    custom("local", f"deny = {HOST_PUBLIC}:8070-8090")
    check("custom", reached=both(DOCKER), denied=both(HOST_PUBLIC, 8080))


def test_a_resolver_behind_translation_works_for_external_alone(host, iptables, servers):
    servers.echo("127.0.0.11", PORT)
    translate(iptables, "127.0.0.11", 53, f"127.0.0.11:{PORT}")
    host.write("/etc/resolv.conf", "nameserver 127.0.0.11\n")
    iptables("switchboard firewall apply")
    check("external", reached=both("127.0.0.11", 53))
    check("local", denied=both("127.0.0.11", 53))


def test_nat64_and_6to4_do_not_lead_external_to_private_addresses(host, servers):
    public, private, tunnel = f"64:ff9b::{INTERNET}", f"64:ff9b::{LAN}", "2002:c0a8:4d0a::1"
    for address in (public, private, tunnel):
        change = [f"{address}/128", "dev", "eth0"]
        run(["ip", "-n", "internet", "address", "add", *change, "nodad"], check=True)
        host.callback(run, ["ip", "-n", "internet", "address", "delete", *change])
        with network.in_namespace():
            servers.echo(address, PORT)
    check("external", reached=both(public), denied=both(private) + both(tunnel))
    check("local", denied=both(public) + both(tunnel))


def test_deny_everything_with_one_allow_leaves_a_single_service(custom):
    custom("local", "deny = 0.0.0.0/0, ::/0", f"allow = {LAN}:{PORT}")
    check("custom", reached=both(LAN),
          denied=both(LAN, OTHER_PORT) + both(LAN6) + both("127.0.0.1") + both(INTERNET))


def test_allow_comes_before_deny_and_ports_but_after_link_local(custom):
    custom("external", f"allow = [{LAN6}]:{OTHER_PORT}, {LINK_LOCAL}, {OTHER_INTERNET}",
           f"deny = {OTHER_INTERNET}, {OTHER_INTERNET6}", f"ports = {PORT}")
    check("custom",
          reached=both(LAN6, OTHER_PORT) + both(OTHER_INTERNET, OTHER_PORT) + both(INTERNET),
          denied=both(LINK_LOCAL) + both(OTHER_INTERNET6) + both(INTERNET, OTHER_PORT) + both(LAN6))


def test_ports_narrow_local_and_open_nothing(custom):
    custom("local", f"ports = 443, {PORT - 10}-{PORT}")
    check("custom", reached=both(LAN) + both(HOST_PUBLIC6),
          denied=both(LAN, OTHER_PORT) + both("::1", OTHER_PORT) + both(INTERNET))


def test_an_empty_list_of_ports_allows_none(custom):
    custom("external", "ports =")
    check("custom", denied=both(INTERNET) + both(INTERNET6))


def test_lan_moves_a_public_range_from_external_to_local(custom):
    site, rest = both(OTHER_INTERNET) + both(OTHER_INTERNET6), both(INTERNET) + both(INTERNET6)
    custom("external", f"lan = {OTHER_INTERNET}/32, {OTHER_INTERNET6}/128")
    check("custom", reached=rest, denied=site)
    custom("local", f"lan = {OTHER_INTERNET}/32, {OTHER_INTERNET6}/128")
    check("custom", reached=site, denied=rest)


def test_permitted_traffic_still_meets_the_hosts_own_rules(iptables):
    iptables(f"iptables -A OUTPUT -p tcp -d {INTERNET} -j REJECT --reject-with tcp-reset")
    assert from_jail("external", *both(INTERNET)) == [DENIED, REACHED]


def test_the_user_of_disconnected_reaches_nothing_even_outside_a_jail():
    assert set(from_host(*EVERY_TARGET, user="mcp-disconnected")) == {DENIED}


SERVER = """
import socket, sys
door = socket.socket(int(sys.argv[1]))
door.listen()
print(door.getsockname()[1], flush=True)
door.accept()[0].send(b"served")
"""


@pytest.mark.parametrize("setting", [None, "untracked", "cookies"])
@pytest.mark.parametrize("family, address", [(socket.AF_INET, "127.0.0.1"),
                                             (socket.AF_INET6, "::1")])
def test_the_rules_alone_keep_a_profile_from_serving_tcp(host, iptables, setting, family, address):
    def is_served(user, timeout):
        server = host.spawn(["python3", "-c", SERVER, str(int(family))], user=user)
        port = int(server.stdout.readline())
        try:
            with socket.create_connection((address, port), timeout=timeout) as connection:
                return connection.recv(16) == b"served"
        except OSError:
            return False

    if setting == "untracked":
        for tool in ("iptables", "ip6tables"):
            iptables(f"{tool} -t raw -A OUTPUT -j CT --notrack")
    if setting == "cookies":
        iptables("sysctl net.ipv4.tcp_syncookies=2")
        host.callback(iptables, "sysctl net.ipv4.tcp_syncookies=1")
    assert is_served("app-user", 30)
    assert not is_served("mcp-local", 0.3)
