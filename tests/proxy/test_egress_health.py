"""A sick host, or a client that has left, costs the other connections nothing."""

import socket
import threading
from contextlib import ExitStack

import pytest
from egress_support import API, OTHER, Jail, descendants, read_all, read_until
from support import network, wait_until

LOOKUP_PLACES = 24


@pytest.fixture
def silent_port():
    """Makes an address drop every attempt to connect, by filling a listener's queue."""
    with ExitStack() as stack:
        def silence(address, port=443):
            listener = stack.enter_context(network.bound_socket(address, port))
            listener.listen(0)
            stack.enter_context(socket.create_connection((address, port)))

        yield silence


@pytest.fixture
def sick_dns(host, dns):
    """Questions about *.sick.test get no answer, and a look-up waits for that for minutes."""
    answer = dns._answer

    def answer_the_healthy(packet):
        reply = answer(packet)
        return b"ID" + reply[2:] if b"\4sick\4test" in packet else reply

    dns._answer = answer_the_healthy
    host.write("/etc/resolv.conf",
               f"nameserver {network.RESOLVER}\noptions timeout:30 attempts:5\n")
    dns.add(API, network.INTERNET)


def begin_connect(jail, authority):
    connection = jail.dial()
    connection.sendall(f"CONNECT {authority} HTTP/1.1\r\n\r\n".encode())
    return connection


def lookups_of(jail):
    return len(list(descendants(jail.proxy)))


def test_addresses_are_tried_side_by_side(host, servers, dns, silent_port):
    """Each dead address is still being tried when the live one is reached."""
    dead = [network.INTERNET6, network.OTHER_INTERNET6, network.OTHER_INTERNET]
    for address in dead:
        silent_port(address)
    dns.add(API, *dead)
    jail = Jail(host)
    idle = jail.proxy_sockets()
    with begin_connect(jail, f"{API}:443"):
        wait_until(lambda: jail.proxy_sockets() == idle + 1 + len(dead), "three attempts at once")
    wait_until(lambda: jail.proxy_sockets() == idle, "the abandoned attempts to end")
    servers.tcp(network.INTERNET, 443, lambda peer: peer.sendall(b"alive"))
    dns.add(API, *dead, network.INTERNET)
    with jail.tunnel(f"{API}:443") as connection:
        assert read_all(connection) == b"alive"
        assert jail.proxy_sockets() == idle + 2
    assert jail.stop() == ""


def test_a_name_that_hangs_takes_one_place_however_many_wait(host, servers, dns, sick_dns):
    servers.echo(network.INTERNET, 443)
    jail = Jail(host, "*")
    waiting = [begin_connect(jail, "one.sick.test:443") for _ in range(2 * LOOKUP_PLACES)]
    assert jail.status_of(f"{API}:443") == 200
    assert lookups_of(jail) == 1
    for connection in waiting:
        connection.close()
    wait_until(lambda: lookups_of(jail) == 0, "the abandoned look-up to end")


def test_abandoned_lookups_give_way_at_once(host, servers, sick_dns):
    servers.echo(network.INTERNET, 443)
    jail = Jail(host, "*")
    waiting = [begin_connect(jail, f"n{number}.sick.test:443") for number in range(60)]
    wait_until(lambda: lookups_of(jail) == LOOKUP_PLACES, "every place to be taken")
    # Their kernel still answers for these, so only the need for a place can end them.
    for connection in waiting:
        connection.shutdown(socket.SHUT_WR)
    assert jail.status_of(f"{API}:443") == 200


def test_abandoned_tunnels_give_way_at_once_and_then_end(host, servers, dns):
    is_over = threading.Event()
    servers.tcp(network.OTHER_INTERNET, 443, lambda peer: is_over.wait())
    servers.callback(is_over.set)
    servers.echo(network.INTERNET, 443)
    jail = Jail(host, "*")
    idle = jail.proxy_sockets()
    held = [jail.tunnel(f"{network.OTHER_INTERNET}:443") for _ in range(256)]
    assert read_all(jail.dial()).startswith(b"HTTP/1.1 503 ")
    held[7].shutdown(socket.SHUT_WR)
    assert jail.status_of(f"{network.INTERNET}:443") == 200
    with pytest.raises(ConnectionResetError):
        held[7].recv(1)
    for connection in held:
        connection.close()
    wait_until(lambda: jail.proxy_sockets() == idle, "the abandoned tunnels to end")


def test_a_client_that_has_only_finished_sending_gets_a_late_answer(host, servers, dns):
    may_answer = threading.Event()
    servers.tcp(network.INTERNET, 443, lambda peer: may_answer.wait() and peer.sendall(b"late"))
    servers.callback(may_answer.set)
    dns.add(OTHER, network.INTERNET)
    jail = Jail(host, OTHER)
    idle = jail.proxy_sockets()
    patient = begin_connect(jail, f"{OTHER}:443")
    patient.shutdown(socket.SHUT_WR)
    assert b" 200 " in read_until(patient)
    jail.tunnel(f"{OTHER}:443").close()
    wait_until(lambda: jail.proxy_sockets() == idle + 2, "the tunnel of the one that left to end")
    may_answer.set()
    assert read_all(patient) == b"late"
