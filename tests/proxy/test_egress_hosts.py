"""Which hosts a plugin with [egress] reaches, and what is said when it is denied one."""

import json
import os
import socket
import ssl

import pytest
from dnslib import DNSRecord
from egress_support import API, OTHER, TIMEOUT, Jail, Recorder, read_all, read_until
from support import CALLER, launch, network, paths, switchboard


@pytest.mark.parametrize("hosts, permitted, denied", [
    (API, [f"{API}:443", "API.Example.COM:443", f"{API}.:443"],
     [f"{API}:8443", f"x.{API}:443", "example.com:443", f"{API}.evil.test:443",
      f"{network.INTERNET}:443"]),
    ("*.Example.ORG:8443", ["a.example.org:8443", "a.b.example.org:8443"],
     ["a.example.org:443", "example.org:8443", "badexample.org:8443"]),
    (f"{network.INTERNET}, [{network.INTERNET6}]:8443",
     [f"{network.INTERNET}:443", f"[::ffff:{network.INTERNET}]:443", "[2001:DB8:0::10]:8443"],
     [f"{API}:443", f"{network.INTERNET}:8443", f"[{network.INTERNET6}]:443"]),
    ("*", [f"{API}:443", "any.test:443", f"{network.INTERNET}:443", f"[{network.INTERNET6}]:443"],
     [f"{API}:8443", f"{network.LAN}:443", "127.0.0.1:443"]),
    ("*:8443", [f"{API}:8443"], [f"{API}:443", f"{API}:80"]),
    ("", [], [f"{API}:443", f"{network.INTERNET}:443"]),
], ids=["exact name", "suffix", "addresses", "any host", "any host on a port", "empty list"])
def test_only_listed_hosts_and_ports_are_reached(host, servers, dns, hosts, permitted, denied):
    for address in (network.INTERNET, network.INTERNET6):
        servers.echo(address, 443)
        servers.echo(address, 8443)
    for authority in permitted + denied:
        dns.add(authority.rsplit(":", 1)[0].rstrip("."), network.INTERNET)
    jail = Jail(host, hosts)
    for authority in permitted:
        with jail.tunnel(authority) as connection:
            connection.sendall(b"ping")
            assert connection.recv(4) == b"ping"
    assert [jail.status_of(authority) for authority in denied] == [403] * len(denied)


def test_an_unlisted_name_is_never_looked_up(host, servers, dns):
    servers.echo(network.INTERNET, 443)
    dns.add(API, network.INTERNET)
    jail = Jail(host)
    assert jail.status_of("stolen-data.evil.test:443") == 403
    assert jail.status_of(f"{API}:443") == 200
    assert set(dns.queries) == {API}


@pytest.mark.parametrize("spelling",
                         ["0xcb.0.113.10", "3405803786", "203.0.28938", "0313.0.113.10"])
def test_an_address_in_disguise_is_refused(host, spelling):
    assert Jail(host, network.INTERNET).status_of(f"{spelling}:443") == 400


def test_a_listed_name_at_a_forbidden_address_is_denied(host, servers, dns):
    private = [network.LAN, network.LAN6, network.DOCKER, network.CARRIER_NAT, network.HOST_PUBLIC,
               network.HOST_PUBLIC6, "127.0.0.1"]
    outward = Jail(host, "*.example.com:8443")
    inward = Jail(host, "*.example.com:8443", profile=host.profile("with-dns", """
        [profile]
        user = mcp-with-dns
        network = local
        [network]
        dns = yes
        """).stem)
    for number, address in enumerate(private):
        servers.echo(address, 8443)
        dns.add(f"n{number}.example.com", address)
        assert outward.status_of(f"n{number}.example.com:8443") == 403, address
        assert inward.status_of(f"n{number}.example.com:8443") == 200, address
    assert f"it is at {network.LAN}:8443, which profile 'external' does not reach" in outward.stop()


def test_of_several_addresses_a_permitted_one_that_answers_is_used(host, servers, dns):
    for address in (network.LAN, network.INTERNET):
        servers.tcp(address, 443, lambda peer: peer.sendall(peer.getsockname()[0].encode()))
    dns.add(API, network.LAN, network.INTERNET6, network.OTHER_INTERNET, network.INTERNET)
    assert read_all(Jail(host).tunnel(f"{API}:443")).decode() == network.INTERNET


def test_a_profile_without_network_keeps_the_proxy_off_the_hosts_too(host):
    jail = Jail(host, profile="disconnected")
    assert jail.status_of(f"{API}:443") == 403
    assert os.readlink(f"/proc/{jail.proxy}/ns/net") != os.readlink("/proc/self/ns/net")
    assert jail.status_of("unlisted.test:443") == 403
    assert jail.stop().count("profile 'disconnected' has no network; use another profile") == 2


def test_a_host_that_cannot_be_reached_gives_502_and_the_cause(host, dns):
    dns.add(API, network.INTERNET)
    jail = Jail(host, f"{API}, {OTHER}")
    assert [jail.status_of(f"{name}:443") for name in (API, OTHER)] == [502, 502]
    said = jail.stop()
    assert f"cannot connect to {API}:443: Connection refused" in said
    assert f"cannot look up {OTHER}:443" in said


def test_plain_http_is_checked_request_by_request(host, servers):
    seen = Recorder()
    servers.http(API, seen)
    servers.http(OTHER, seen, address=network.OTHER_INTERNET)
    answer = Jail(host, f"{API}:80").ask(
        f"GET http://{API}?a=1 HTTP/1.1\r\nHost: {API}\r\nProxy-Authorization: x\r\n\r\n"
        f"GET http://{OTHER}/ HTTP/1.1\r\nHost: {OTHER}\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 200 OK") and b"helloHTTP/1.1 403 Forbidden" in answer
    assert [(each.path, each.headers.items()) for each in seen] == [("/?a=1", [("Host", API)])]


def test_a_listed_host_cannot_be_used_to_ask_for_its_neighbour(host, servers, authority):
    seen = Recorder()
    servers.http(API, seen)
    servers.https(API, seen, context=authority.context(API, OTHER))
    jail = Jail(host, f"{API}, {API}:80")
    assert b" 403 " in jail.ask(f"GET http://{API}/ HTTP/1.1\r\nHost: {OTHER}\r\n\r\n")
    with jail.tunnel(f"{API}:80") as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nHost: {OTHER}\r\n\r\n".encode())
        assert b" 403 " in read_until(connection)
    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        jail.trust().wrap_socket(jail.tunnel(f"{API}:443"), server_hostname=OTHER)
    assert not seen
    assert jail.get().read() == b"hello"
    assert f"denied {OTHER}:443: it was named inside a connection to {API}:443" in jail.stop()


def test_a_greeting_in_several_records_is_read_whole(host, servers, dns):
    servers.echo(network.INTERNET, 443)
    dns.add(API, network.INTERNET)
    jail = Jail(host)

    def greet(name):
        written = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            jail.trust().wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
        records = b"".join(b"\x16\x03\x01\x00\x01" + bytes([byte]) for byte in written.read()[5:])
        connection = jail.tunnel(f"{API}:443")
        connection.sendall(records)
        connection.shutdown(socket.SHUT_WR)
        return records, read_all(connection)

    sent, echoed = greet(API)
    assert echoed == sent
    assert greet(OTHER)[1] == b"\x15\x03\x03\x00\x02\x02\x31"


def test_listed_addresses_and_localhost_need_no_proxy_variable(host, servers):
    addresses = [network.LAN, network.LAN6, "127.0.0.1"]
    jail = Jail(host, f"{network.LAN}:5432, [{network.LAN6}]:5432, localhost:5432", profile="local")
    for address in addresses:
        servers.tcp(address, 5432, lambda peer: peer.sendall(peer.getsockname()[0].encode()))
        assert read_all(jail.dial(address, 5432)).decode() == address


def test_a_name_keeps_its_address_and_a_forgotten_one_is_no_other_names(host, servers, dns):
    servers.echo(network.INTERNET, 443)
    dns.add(API, network.INTERNET)
    jail = Jail(host)
    with jail.network():
        resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.settimeout(TIMEOUT)

    def look_up(name):
        resolver.sendto(DNSRecord.question(name).pack(), ("127.0.0.1", 53))
        return socket.inet_ntoa(resolver.recv(512)[-4:])

    def answer_at(address):
        connection = jail.dial(address, 443)
        connection.sendall(b"ping")
        return connection.recv(12)

    first = look_up(API)
    assert look_up(API.upper()) == first and answer_at(first) == b"ping"
    assert len({first, *(look_up(f"n{number}.test") for number in range(4095))}) == 4096
    assert answer_at(first) == b"ping"
    look_up("one-too-many.test")
    second = look_up(API)
    assert (answer_at(first), answer_at(second)) == (b"HTTP/1.1 403", b"ping")


def test_the_proxy_moves_aside_when_its_port_is_listed(host, servers, dns):
    servers.echo(network.INTERNET, 3128)
    dns.add(API, network.INTERNET)
    assert Jail(host, f"{API}:3128").status_of(f"{API}:3128") == 200


def test_a_denial_is_one_line_on_stderr_and_one_in_the_audit_log(host, syslog):
    jail = Jail(host)
    assert [jail.status_of(f"{OTHER}:8443") for _ in range(3)] == [403] * 3
    assert jail.stop() == (
        f"launcher: {jail.name}: denied {OTHER}:8443: to allow it, add {OTHER}:8443 "
        f"to 'hosts' under [egress] in {paths.MANIFESTS}/{jail.name}.ini\n")
    syslog.wait_for("denied", f"caller={CALLER}", f"plugin={jail.name}", f"unlisted {OTHER}:8443")
    assert sum(OTHER in message for message in syslog.messages) == 1


def test_a_plugin_cannot_flood_the_logs(host, syslog):
    jail = Jail(host)
    for number in range(200):
        assert jail.status_of(f"n{number}.evil.test:443") == 403
    record = paths.VARIABLE / "denied" / jail.name
    assert len(record.read_text().splitlines()) == 64
    lines = jail.stop().splitlines()
    assert len(lines) == 65 and "further denials" in lines[-1]
    assert sum(": denied " in message for message in syslog.messages) <= 65


def test_the_list_of_denials_starts_afresh_when_it_is_full(host):
    name = host.shell_plugin(f"curl -s https://{OTHER}", f"[egress]\nhosts = {API}")
    record = paths.VARIABLE / "denied" / name
    record.write_text("1 external unlisted old.test:443\n" * 9000)
    launch("external", name)
    assert record.read_text().split()[1:] == ["external", "unlisted", f"{OTHER}:443"]


def test_switchboard_lists_the_denied_hosts(host, dns):
    dns.add(API, network.LAN)
    jail, quiet = Jail(host), Jail(host)
    jail.status_of(f"{API}:443")
    jail.status_of(f"{OTHER}:443")
    with (paths.VARIABLE / "denied" / jail.name).open("a") as record:
        record.write(f"torn \x1b[2J line\n1700000000 external unlisted {OTHER}:443\n")
    rows = json.loads(switchboard("denied", jail.name, "--json", check=True).stdout)
    assert {(row["plugin"], row["host"], row["port"], row["reason"], row["launches"])
            for row in rows} == {(jail.name, API, 443, "forbidden", 1),
                                 (jail.name, OTHER, 443, "unlisted", 2)}
    assert all(row["last"] > "2024" for row in rows)
    assert OTHER in switchboard("denied", check=True).stdout
    assert json.loads(switchboard("denied", quiet.name, "--json", check=True).stdout) == []


@pytest.mark.parametrize("arguments, user, code, words", [
    (["../secrets"], "root", 1, "not a valid"),
    (["no-such-plugin"], "root", 1, "no manifest"),
    (["a", "b"], "root", 2, ""),
    ([], CALLER, 1, "sudo"),
])
def test_the_list_of_denials_explains_a_mistake(arguments, user, code, words):
    done = switchboard("denied", *arguments, user=user)
    assert (done.returncode, done.stdout) == (code, "") and words in done.stderr


def test_the_record_has_each_host_that_was_reached_or_denied_once(host, servers):
    servers.https(API, Recorder())
    jail = Jail(host)
    for _ in range(2):
        assert jail.get("/private-path").status == 200 and jail.status_of(f"{OTHER}:443") == 403
    jail.stop()
    printed = switchboard("log", jail.name, "--json", check=True).stdout
    lines = [json.loads(line) for line in printed.splitlines()]
    assert [(line["event"], line["host"], line.get("reason")) for line in lines if "host" in line] \
        == [("contacted", f"{API}:443", None), ("denied", f"{OTHER}:443", "unlisted")]
    assert "private-path" not in printed
