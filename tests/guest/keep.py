"""Keeps the Debian 12 guest up until it is interrupted, and test runs use it rather than boot.

    sudo tests/world/enter --bare env PYTHONPATH=tests python3 -m guest.keep
"""

import signal
import socket

from guest.booted import emulator
from support import BUILD

FOLDER = BUILD / "tests/guest/kept"


def is_up() -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(FOLDER / "commands")) == 0


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with emulator("debian12", FOLDER):
        signal.pause()
