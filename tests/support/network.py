"""The addresses that tests/world/network.sh sets up, and the way into the other namespace."""

import ctypes
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

RESOLVER = "127.0.0.53"

# The world's own host.
HOST_PUBLIC, HOST_PUBLIC6 = "203.0.113.2", "2001:db8::2"
HOST_LAN, HOST_LAN6 = "192.168.77.2", "fd00:77::2"

# All of these belong to the namespace "internet".
INTERNET, INTERNET6 = "203.0.113.10", "2001:db8::10"
OTHER_INTERNET, OTHER_INTERNET6 = "203.0.113.11", "2001:db8::11"
LAN, LAN6 = "192.168.77.10", "fd00:77::10"
PRIVATE = "10.77.0.10"
DOCKER = "172.17.0.2"
CARRIER_NAT = "100.64.77.10"
LINK_LOCAL, LINK_LOCAL6 = "169.254.77.10", "fe80::77:10%eth0"

REMOTE = (INTERNET, INTERNET6, OTHER_INTERNET, OTHER_INTERNET6, LAN, LAN6, PRIVATE, DOCKER,
          CARRIER_NAT, LINK_LOCAL, LINK_LOCAL6)

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _join(descriptor: int) -> None:
    if _libc.setns(descriptor, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def in_namespace(name: str | None = "internet") -> Iterator[None]:
    """Sockets and processes made in this block belong to that network namespace, and stay there."""
    if name is None:
        yield
        return
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{name}") as away:
        _join(away.fileno())
        try:
            yield
        finally:
            _join(home.fileno())


def bound_socket(address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
    """A socket bound in whichever namespace has the address. A stream socket also listens."""
    with in_namespace("internet" if address in REMOTE else None):
        family, _, _, _, place = socket.getaddrinfo(address, port, flags=socket.AI_NUMERICHOST)[0]
        bound = socket.socket(family, kind)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(place)
    if kind == socket.SOCK_STREAM:
        bound.listen(128)
    return bound
