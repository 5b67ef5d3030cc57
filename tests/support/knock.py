"""A plugin that tries to get an echo from each target on its input, and says how that went.

Each line in is "tcp|udp|abstract ADDRESS PORT". Each line out is "reached", "timeout", or the name
of the error.
"""

import errno
import socket
import sys

TIMEOUT = 10


def knock(protocol: str, address: str, port: str) -> str:
    kind = socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM
    family, place = socket.AF_UNIX, "\0" + address
    if protocol != "abstract":
        found = socket.getaddrinfo(address, int(port), flags=socket.AI_NUMERICHOST)[0]
        family, place = found[0], found[4]  # type: ignore[assignment]
    with socket.socket(family, kind) as door:
        door.settimeout(TIMEOUT)
        if protocol == "udp":
            door.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        door.connect(place)
        door.send(b"knock")
        return "reached" if door.recv(16) == b"knock" else "garbled"


if __name__ == "__main__":
    for line in sys.stdin:
        try:
            print(knock(*line.split()), flush=True)
        except TimeoutError:
            print("timeout", flush=True)
        except socket.gaierror:
            print("ENODEV", flush=True)  # the interface of a link-local address is not there
        except OSError as error:
            print(errno.errorcode.get(error.errno, error), flush=True)
