"""The gateway's confined programs get everything that this kernel's Landlock can deny."""

import ctypes

import pytest

from support import BUILD, run

CREATE_RULESET, ASK_VERSION = 444, 1
ABI = ctypes.CDLL(None).syscall(CREATE_RULESET, None, 0, ASK_VERSION)


@pytest.mark.parametrize("target, since, allowed", [
    ("abstract", 6, ["none"]),
    ("named", 9, ["none"]),
    ("udp", 10, ["none", "fetcher"]),
])
def test_landlock_stops_a_socket_that_a_helper_already_has(host, target, since, allowed):
    if ABI < since:
        pytest.skip(f"it needs Landlock ABI {since}, and this kernel has {ABI}")
    assert [part for part in ("none", "server", "fetcher") if target in run(
        [BUILD / "tests/gateway/confined", part], cwd=host.folder(), check=True).stdout] == allowed
