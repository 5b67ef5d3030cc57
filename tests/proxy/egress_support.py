"""A running plugin with [egress], in whose network a test may act as the plugin would."""

import http.client
import os
import socket
import ssl
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support import CALLER, Exchange, Host, in_namespace, launcher

API = "api.example.com"
OTHER = "other.example.com"
SECRET = "sk-live/4f9a+Zq81_real-secret-value-0123456789=="
WITH_TOKEN = f"[credentials]\nTOKEN = {API}\n"
TIMEOUT = 30


def descendants(pid: int) -> Iterator[int]:
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield int(child)
        yield from descendants(int(child))


def read_all(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_until(connection: socket.socket, ending: bytes = b"\r\n\r\n") -> bytes:
    received = b""
    while not received.endswith(ending):
        byte = connection.recv(1)
        assert byte, f"the connection ended after {received!r}"
        received += byte
    return received


class Recorder(list[Exchange]):
    """A handler that answers "hello" and keeps the requests."""

    def __call__(self, exchange: Exchange) -> None:
        self.append(exchange)
        exchange.reply("hello")


class Jail:
    """`manifest` follows the `hosts` line, and `plugin` continues the [plugin] section."""

    def __init__(self, host: Host, hosts: str = API, manifest: str = "", *, plugin: str = "",
                 secrets: str = f"TOKEN={SECRET}\n", profile: str = "external",
                 env: Mapping[str, str] | None = None) -> None:
        self.name = host.shell_plugin("env; echo; exec cat", profiles=profile,
                                      manifest=f"{plugin}\n[egress]\nhosts = {hosts}\n{manifest}")
        host.secrets(self.name, secrets)
        self.launcher: subprocess.Popen[Any] = host.spawn(launcher(profile, self.name), user=CALLER,
                                                          env=env)
        assert self.launcher.stdout
        self.environment: dict[str, str] = {}
        while line := self.launcher.stdout.readline().rstrip("\n"):
            self.environment.update([line.split("=", 1)])
        assert self.environment, self.stop()
        print("has cat started?", file=self.launcher.stdin, flush=True)
        self.launcher.stdout.readline()
        named = {Path(f"/proc/{pid}/cmdline").read_bytes(): pid
                 for pid in descendants(self.launcher.pid)}
        self.proxy = named[b"/app/mcp-proxy\0"]
        self.plugin = named[b"cat\0"]
        self.token = self.environment.get("TOKEN", "")
        self.root = Path(f"/proc/{self.plugin}/root")
        host.preserve(f"/run/netns/{self.name}").symlink_to(f"/proc/{self.plugin}/ns/net")

    def stop(self) -> str:
        """Ends the plugin, and returns all that the caller saw on stderr."""
        return str(self.launcher.communicate(timeout=TIMEOUT)[1])

    @contextmanager
    def network(self) -> Iterator[None]:
        with in_namespace(self.name):
            yield

    def dial(self, address: str = "127.0.0.1", port: int = 0) -> socket.socket:
        """A connection from inside the jail, by default to the proxy's port."""
        port = port or int(self.environment["https_proxy"].rsplit(":", 1)[1])
        with self.network():
            return socket.create_connection((address, port), TIMEOUT)

    def ask(self, request: str | bytes) -> bytes:
        """Sends bytes to the proxy's port, and returns all that comes back."""
        with self.dial() as connection:
            connection.sendall(request.encode() if isinstance(request, str) else request)
            return read_all(connection)

    def try_connect(self, authority: str) -> tuple[int, socket.socket]:
        connection = self.dial()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
        return int(read_until(connection).split()[1]), connection

    def status_of(self, authority: str) -> int:
        status, connection = self.try_connect(authority)
        connection.close()
        return status

    def tunnel(self, authority: str) -> socket.socket:
        status, connection = self.try_connect(authority)
        assert status == 200, read_all(connection)
        return connection

    def trust(self) -> ssl.SSLContext:
        """What the jail trusts, as strictly as Python 3.13 does."""
        text = (self.root / self.environment["SSL_CERT_FILE"].lstrip("/")).read_text()
        marker = "-----BEGIN CERTIFICATE-----"
        # The tests' authority and the launch's come last, and parsing the others takes long.
        context = ssl.create_default_context(cadata=marker + marker.join(text.split(marker)[-4:]))
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def tls(self, name: str = API, port: int = 443) -> ssl.SSLSocket:
        return self.trust().wrap_socket(self.tunnel(f"{name}:{port}"), server_hostname=name)

    def https(self, name: str = API, port: int = 443) -> http.client.HTTPConnection:
        client = http.client.HTTPSConnection(name, port, context=ssl.SSLContext(
            ssl.PROTOCOL_TLS_CLIENT))
        client.sock = self.tls(name, port)
        client.auto_open = 0
        return client

    def get(self, path: str = "/", headers: Mapping[str, str] | None = None,
            name: str = API) -> http.client.HTTPResponse:
        client = self.https(name)
        client.request("GET", path, headers=headers or {})
        return client.getresponse()

    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def proxy_status(self, field: str) -> str:
        lines = Path(f"/proc/{self.proxy}/status").read_text().splitlines()
        return next(line for line in lines if line.startswith(f"{field}:")).split()[1]

    def proxy_sockets(self) -> int:
        """Leaves out the one netlink socket on which the proxy hears of the host's links."""
        def counts(entry: Path) -> bool:
            try:
                return os.getxattr(entry, "system.sockprotoname") != b"NETLINK\0"
            except OSError:
                return False

        return sum(map(counts, Path(f"/proc/{self.proxy}/fd").iterdir()))
