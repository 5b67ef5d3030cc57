"""Servers on the world's host or in its "internet". The address decides which."""

import socket
import socketserver
import ssl
import subprocess
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from typing import Any, cast

from . import network, process
from .certificates import Authority
from .dns import Dns
from .listener import Listener, accepting

Handler = Callable[["Exchange"], None]


class Exchange(BaseHTTPRequestHandler):
    """One HTTP request, with `command`, `path`, `headers` and `body`.

    A handler calls `reply`, or writes whatever it likes to `wfile`.
    """

    protocol_version = "HTTP/1.1"
    body = b""

    def __init__(self, connection: socket.socket, handler: Handler) -> None:
        self._handler = handler
        super().__init__(connection, connection.getpeername(), cast(socketserver.BaseServer, None))

    def reply(self, body: str | bytes = b"", status: int = 200,
              headers: Mapping[str, str] | None = None) -> None:
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def _serve(self) -> None:
        self.body = self._read_body()
        self._handler(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def _echo_stream(connection: socket.socket) -> None:
    while data := connection.recv(65536):
        connection.sendall(data)


def _echo_datagram(bound: socket.socket) -> None:
    bound.sendto(*bound.recvfrom(65536))


class Servers(ExitStack):
    """The `servers` fixture. Each server is ready when the call that starts it returns.

        servers.https("api.example.com", lambda exchange: exchange.reply("hello"))
    """

    def __init__(self, dns: Dns, authority: Authority) -> None:
        super().__init__()
        self.dns = dns
        self.authority = authority

    def tcp(self, address: str, port: int, serve: Callable[[socket.socket], None]) -> int:
        """Gives each connection to `serve`. Returns the port, which may have been given as 0."""
        listener = accepting(network.bound_socket(address, port), serve)
        self.callback(listener.close)
        return int(listener.socket.getsockname()[1])

    def echo(self, address: str, port: int) -> None:
        """Sends back what it gets, over both TCP and UDP."""
        self.tcp(address, port, _echo_stream)
        datagrams = network.bound_socket(address, port, socket.SOCK_DGRAM)
        self.callback(Listener(datagrams, _echo_datagram).close)

    def http(self, name: str, handler: Handler, *, address: str = network.INTERNET,
             port: int = 80) -> int:
        """Serves plain HTTP, and points the name at the address. Returns the port."""

        def serve(connection: socket.socket) -> None:
            Exchange(connection, handler)

        self.dns.add(name, address)
        return self.tcp(address, port, serve)

    def https(self, name: str, handler: Handler, *, address: str = network.INTERNET,
              port: int = 443, context: ssl.SSLContext | None = None) -> int:
        """The same over TLS, with a trusted certificate for the name unless `context` is given."""
        chosen = context or self.authority.context(name)

        def serve(connection: socket.socket) -> None:
            with chosen.wrap_socket(connection, server_side=True) as secured:
                Exchange(secured, handler)

        self.dns.add(name, address)
        return self.tcp(address, port, serve)

    def program(self, command: process.Command, **options: Any) -> subprocess.Popen[Any]:
        """Starts a program in the "internet", as `spawn` would. Wait for it to be ready."""
        with network.in_namespace():
            started = process.spawn(command, **options)
        self.callback(process.stop, started)
        return started
