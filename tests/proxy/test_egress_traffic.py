"""Streams, kept connections and large bodies pass; slow, huge and malformed requests do not."""

import hashlib
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from egress_support import API, TIMEOUT, WITH_TOKEN, Jail, Recorder, read_all, read_until
from support import network, wait_until
from support.sanitizers import IS_SANITIZED

MIB = 1 << 20
HEAD = f"POST http://{API}/ HTTP/1.1\r\nHost: {API}\r\n"


@pytest.fixture(params=["", WITH_TOKEN], ids=["tunnelled", "intercepted"])
def jail(host, request):
    return Jail(host, API, request.param)


@pytest.fixture(scope="module")
def plain(module_host):
    return Jail(module_host, f"{API}:80, {API}:7")


def test_each_event_of_a_stream_arrives_before_the_next_is_sent(jail, servers):
    has_arrived = threading.Semaphore(0)

    def stream(exchange):
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        for number in range(3):
            exchange.wfile.write(b"data: %d\n\n" % number)
            has_arrived.acquire(timeout=2 * TIMEOUT)
        exchange.close_connection = True

    servers.https(API, stream)
    response = jail.get(headers=jail.bearer())
    for number in range(3):
        assert response.read(9) == b"data: %d\n\n" % number
        has_arrived.release()
    assert response.read() == b""


def test_one_connection_serves_many_requests_of_every_kind(jail, servers):
    peers = set()

    def answer(exchange):
        peers.add(exchange.client_address)
        status = int(exchange.path[1:])
        exchange.reply(exchange.body or b"text" * (status == 200), status)

    servers.https(API, answer)
    client = jail.https()
    for method, status, body, expected in [
        ("GET", 200, None, b"text"), ("HEAD", 200, None, b""), ("POST", 201, b"sized", b"sized"),
        ("DELETE", 204, None, b""), ("PUT", 200, iter([b"chun", b"ked"]), b"chunked"),
        ("GET", 304, None, b""), ("GET", 200, None, b"text"),
    ]:
        client.request(method, f"/{status}", body)
        response = client.getresponse()
        assert (response.status, response.read()) == (status, expected)
    assert len(peers) == 1


def test_a_url_beyond_ascii_goes_out_percent_encoded(plain, servers):
    seen = Recorder()
    servers.http(API, seen)
    assert plain.ask(f"GET http://{API}/é?q=Zürich HTTP/1.0\r\nA: ü\r\n\r\n").endswith(b"hello")
    assert seen[0].path == "/%C3%A9?q=Z%C3%BCrich"
    assert seen[0].headers["A"].encode("latin-1").decode() == "ü"


@pytest.mark.parametrize("answer", [
    "HTTP/1.1 200\r\nEmpty:\r\nName: é\r\nContent-Length: 5 \r\n\r\nhello",
    "HTTP/1.1 103 \r\n\r\nHTTP/1.0 200 OK\r\n\r\nhello",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n05;a=b\r\nhello\r\n0\r\n\r\n",
], ids=["bare head", "interim", "chunk extension"])
def test_an_unusual_but_valid_response_passes(plain, servers, answer):
    def reply(exchange):
        exchange.wfile.write(answer.encode())
        exchange.close_connection = True

    servers.http(API, reply)
    received = plain.ask(f"GET http://{API}/ HTTP/1.0\r\n\r\n")
    assert received.startswith(b"HTTP/1.1 200 ") and received.endswith(b"\r\n\r\nhello")


def test_large_bodies_pass_both_ways_in_bounded_memory(jail, servers):
    body = random.Random(1).randbytes(MIB) * 48
    servers.https(API, lambda exchange: exchange.reply(exchange.body))
    client = jail.https()
    client.request("POST", "/", body, jail.bearer())
    assert hashlib.sha1(client.getresponse().read()).digest() == hashlib.sha1(body).digest()
    if IS_SANITIZED:
        pytest.skip("under a sanitizer, the proxy takes more memory")
    assert int(jail.proxy_status("VmHWM")) * 1024 < 16 * MIB


def test_a_client_that_expects_100_continue_gets_it(jail, servers):
    servers.https(API, lambda exchange: exchange.reply(exchange.body))
    connection = jail.tls()
    connection.sendall(f"PUT / HTTP/1.1\r\nHost: {API}\r\nExpect: 100-continue\r\n"
                       "Content-Length: 4\r\n\r\n".encode())
    assert read_until(connection).startswith(b"HTTP/1.1 100 ")
    connection.sendall(b"body")
    assert read_until(connection, b"\r\n\r\nbody").startswith(b"HTTP/1.1 200 ")


def test_the_server_is_let_go_when_the_client_leaves_a_silent_stream(jail, servers):
    servers.https(API, lambda exchange: exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n"))
    idle = jail.proxy_sockets()
    connection = jail.tls()
    connection.sendall(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
    read_until(connection)
    assert jail.proxy_sockets() == idle + 2
    connection.close()
    wait_until(lambda: jail.proxy_sockets() == idle, "the proxy to close both connections")


def test_the_client_keeps_its_connection_when_the_server_does_not(host, servers):
    servers.https(API, lambda exchange: exchange.reply("hello", headers={"Connection": "close"}))
    client = Jail(host, API, WITH_TOKEN).https()
    for _ in range(3):
        client.request("GET", "/")
        assert client.getresponse().read() == b"hello"


def test_many_tunnels_at_once_keep_their_bytes_apart(plain, servers, dns):
    servers.echo(network.INTERNET, 7)
    dns.add(API, network.INTERNET)
    connections = [plain.tunnel(f"{API}:7") for _ in range(12)]
    bodies = [b"x" + random.Random(seed).randbytes(4 * MIB) for seed in range(12)]

    def send(connection, body):
        connection.sendall(body)
        connection.shutdown(socket.SHUT_WR)

    # Read one by one, so that the others back up and use up the pipes.
    with ThreadPoolExecutor(len(bodies)) as pool:
        pool.map(send, connections, bodies)
        assert all(read_all(connection) == body for connection, body in zip(connections, bodies))


def test_bytes_sent_along_with_connect_and_after_urgent_data_arrive(plain, servers, dns):
    servers.echo(network.INTERNET, 7)
    dns.add(API, network.INTERNET)
    connection = plain.dial()
    connection.sendall(f"CONNECT {API}:7 HTTP/1.1\r\n\r\nearly".encode())
    read_until(connection, b"\r\n\r\nearly")
    connection.send(b"!", socket.MSG_OOB)
    connection.sendall(b"late")
    read_until(connection, b"late")


def test_an_answer_that_comes_before_the_whole_body_is_delivered(plain, servers, dns):
    def refuse(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        read_all(connection)

    servers.tcp(network.INTERNET, 80, refuse)
    dns.add(API, network.INTERNET)
    assert plain.ask(f"{HEAD}Content-Length: 999\r\n\r\nstart").startswith(b"HTTP/1.1 413 ")


REFUSED = {
    "no HTTP": ("\x16\x03\x01 junk\r\n\r\n", 400),
    "HTTP/0.9": (f"GET http://{API}/\r\n\r\n", 400),
    "HTTP/2": ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
    "no URL": (f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n", 400),
    "other scheme": (f"GET ftp://{API}/ HTTP/1.1\r\nHost: {API}\r\n\r\n", 400),
    "no port": (f"CONNECT {API} HTTP/1.1\r\n\r\n", 400),
    "port that wraps": (f"CONNECT {API}:65616 HTTP/1.1\r\n\r\n", 400),
    "escape in name": ("CONNECT a\x1b[2Jb:443 HTTP/1.1\r\n\r\n", 400),
    "two framings": (f"{HEAD}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    "two lengths": (f"{HEAD}Content-Length: 0\r\nContent-Length: 5\r\n\r\nhello", 400),
    "signed length": (f"{HEAD}Content-Length: +5\r\n\r\nhello", 400),
    "empty coding": (f"{HEAD}Transfer-Encoding:\r\nContent-Length: 0\r\n\r\n", 400),
    "other coding": (f"{HEAD}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400),
    "blank before colon": (f"{HEAD}Content-Length : 5\r\n\r\nhello", 400),
    "bare CR": (f"{HEAD}A:\rxTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "bare LF": (f"{HEAD}A: b\nHost: evil.test\r\n\r\n", 400),
    "NUL": (f"{HEAD}A: b\0c\r\n\r\n", 400),
    "nameless header": (f"{HEAD}: b\r\n\r\n", 400),
    "long header": (f"{HEAD}A: {'b' * MIB}\r\n\r\n", 431),
    "long URL": (f"GET http://{API}/{'a' * 40000}", 431),
    "many headers": (HEAD + "A: b\r\n" * 200 + "\r\n", 431),
    "endless blank lines": ("\r\n" * 40000, 431),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_malformed_or_oversized_request_is_refused_and_goes_nowhere(plain, dns, kind):
    request, status = REFUSED[kind]
    assert plain.ask(request).startswith(f"HTTP/1.1 {status} ".encode())
    assert not dns.queries


def test_a_malformed_chunk_never_reaches_the_server(plain, servers, dns):
    received = []
    servers.tcp(network.INTERNET, 80, lambda connection: received.append(read_all(connection)))
    dns.add(API, network.INTERNET)
    answer = plain.ask(f"{HEAD}Transfer-Encoding: chunked\r\n\r\n1\r\naXX0\r\n\r\nGET /hidden")
    assert answer.startswith(b"HTTP/1.1 400 ")
    assert wait_until(lambda: received)[0].endswith(b"chunked\r\n\r\n")


def test_slow_requests_are_refused_and_hold_no_one_up(plain, servers):
    servers.http(API, Recorder())
    silent, dripping = plain.dial(), plain.dial()
    dripping.sendall(f"{HEAD}A: ".encode())
    assert plain.ask(f"GET http://{API}/ HTTP/1.0\r\n\r\n").endswith(b"hello")
    dripping.settimeout(0.2)

    def drip():
        dripping.sendall(b"b")
        try:
            return dripping.recv(99)
        except TimeoutError:
            return b""

    assert wait_until(drip, "a refusal").startswith(b"HTTP/1.1 408 ")
    assert read_all(silent).startswith(b"HTTP/1.1 408 ")


def test_connections_beyond_the_limit_are_refused_and_the_proxy_recovers(host, servers, dns):
    servers.echo(network.INTERNET, 443)
    jail = Jail(host, network.INTERNET)
    idle = jail.proxy_sockets()
    held = [jail.tunnel(f"{network.INTERNET}:443") for _ in range(256)]
    assert read_all(jail.dial()).startswith(b"HTTP/1.1 503 ")
    for connection in held:
        connection.close()
    wait_until(lambda: jail.proxy_sockets() == idle, "the tunnels to close")
    assert jail.status_of(f"{network.INTERNET}:443") == 200
    assert "already has 256 open" in jail.stop()
