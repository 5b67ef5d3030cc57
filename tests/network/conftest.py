"""Fixtures for the tests that change the world's firewall."""

from collections.abc import Callable

import pytest
from support import Host, reach, run, switchboard

TABLES = "".join(
    f"*{table}\n{policies}COMMIT\n"
    for table, policies in [
        ("filter", ":INPUT ACCEPT [0:0]\n:FORWARD ACCEPT [0:0]\n:OUTPUT ACCEPT [0:0]\n"),
        ("nat", ""),
        ("raw", ""),
    ])


@pytest.fixture(scope="module", autouse=True)
def knock(module_host: Host) -> None:
    reach.install(module_host, "disconnected, local, external, custom")


def restore_rules() -> None:
    for tool in ("iptables-nft-restore", "ip6tables-nft-restore"):
        run([tool], input=TABLES, check=True)
    switchboard("firewall", "apply", check=True)


@pytest.fixture
def iptables(host: Host) -> Callable[[str], str]:
    """Runs a command line such as "ip6tables -F". Afterwards only our rules are left, and they are
    made once the test's changes to files have been taken back."""
    host.callback(restore_rules)
    return lambda line: run(line.split(), check=True).stdout


@pytest.fixture
def custom(host: Host) -> Callable[..., None]:
    """Writes the profile "custom" with a kind of network and the lines of its [network]."""

    def write(network: str, *lines: str, apply: bool = True) -> None:
        head = ["[profile]", "user = mcp-custom", f"network = {network}", "[network]"]
        host.profile("custom", "\n".join([*head, *lines, ""]), apply=apply)

    return write
