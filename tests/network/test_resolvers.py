"""Running jails follow the host to another resolver."""

import os
from pathlib import Path

import pytest
from support import Dns, run, switchboard
from support.network import INTERNET, LAN, LAN6, OTHER_INTERNET, RESOLVER
from support.process import wait_until
from support.reach import from_host, from_jail
from walls import Dialogue, without_second_wall

FILE = Path("/etc/resolv.conf")
# One process all along, so whatever its C library remembers counts.
ASKER = """
    import socket, sys
    for name in sys.stdin:
        try:
            print(socket.gethostbyname(name.strip()))
        except OSError as error:
            print(error)
"""


def relink(link, target):
    os.symlink(target, f"{link}.new")
    os.rename(f"{link}.new", link)


@pytest.fixture
def folder(host, iptables):
    """Holds the file "old", which /etc/resolv.conf leads to by way of the link "middle"."""
    folder = host.folder()
    (folder / "old").write_text(f"nameserver {RESOLVER}\n")
    (folder / "middle").symlink_to("old")
    relink(host.preserve(FILE), folder / "middle")
    return folder


CHANGES = {
    "edit": lambda new: FILE.write_text(new.read_text()),
    "rename": lambda new: new.rename(new.with_name("old")),
    "new link": lambda new: relink(FILE, new),
    "new link further on": lambda new: relink(new.with_name("middle"), new),
}


def move_to(address, folder, change="edit"):
    (folder / "new").write_text(f"nameserver {address}\n")
    CHANGES[change](folder / "new")


@pytest.mark.parametrize("change", CHANGES)
def test_a_running_jail_follows_the_resolver_with_no_command(host, dns, folder, change):
    dns.add("old.example.com", INTERNET)
    host.enter_context(Dns(LAN6)).add("new.example.com", INTERNET)
    jail = Dialogue(host, "external", host.python_plugin(ASKER))
    assert jail.ask("old.example.com") == INTERNET != jail.ask("new.example.com")
    move_to(LAN6, folder, change)
    wait_until(lambda: jail.ask("new.example.com") == INTERNET)


def test_no_look_up_fails_during_the_change(host, dns, folder):
    for resolver in (dns, new := host.enter_context(Dns(LAN))):
        resolver.add("api.example.com", INTERNET)
    jail = Dialogue(host, "external", host.python_plugin(ASKER))
    assert jail.ask("api.example.com") == INTERNET
    move_to(LAN, folder)
    applying = host.spawn(["switchboard", "firewall", "apply"])
    while applying.poll() is None or not new.queries:
        assert jail.ask("api.example.com") == INTERNET


def test_the_former_resolver_is_closed_afterwards(servers, folder):
    servers.echo(LAN, 53)
    for address, outcome in ((LAN, "reached"), (RESOLVER, "denied")):
        move_to(address, folder)
        switchboard("firewall", "apply", check=True)
        assert from_jail("external", ("udp", LAN, 53)) == [outcome]
    assert from_host(("udp", LAN, 53)) == ["reached"]


def test_without_a_keeper_a_running_jail_follows_at_the_next_apply(host, folder):
    without_second_wall(host)
    host.enter_context(Dns(LAN)).add("new.example.com", INTERNET)
    jail = Dialogue(host, "external", host.python_plugin(ASKER))
    assert jail.ask("localhost") == "127.0.0.1"
    move_to(LAN, folder)
    assert jail.ask("new.example.com") != INTERNET
    switchboard("firewall", "apply", check=True)
    assert jail.ask("new.example.com") == INTERNET


def test_a_running_proxy_follows_the_resolver(host, dns, servers, folder):
    for name, address in (("old", INTERNET), ("new", OTHER_INTERNET)):
        servers.https(f"{name}.example.com", lambda exchange: exchange.reply("hello"),
                      address=address)
    host.enter_context(Dns(LAN)).add("new.example.com", *dns.names.pop("new.example.com"))
    plugin = host.shell_plugin("while read -r name; do curl -s https://$name/; echo; done",
                               "[egress]\nhosts = *.example.com", profiles="external")
    jail = Dialogue(host, "external", plugin)
    assert jail.ask("old.example.com") == "hello" != jail.ask("new.example.com")
    move_to(LAN, folder, "new link")
    wait_until(lambda: jail.ask("new.example.com") == "hello")


def test_applying_under_a_strict_umask_leaves_the_resolvers_readable(host, dns, folder):
    dns.add("api.example.com", INTERNET)
    FILE.write_text(f"# edited\nnameserver {RESOLVER}\n")
    run(["sh", "-c", "umask 077; switchboard firewall apply"], check=True)
    assert Dialogue(host, "external", host.python_plugin(ASKER)).ask("api.example.com") == INTERNET
