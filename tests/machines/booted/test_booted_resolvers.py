"""A running jail follows the host to another resolver, with no command from the administrator."""

import time

import pytest
from guest.jail import Jail
from guest.packaged import add_script, launcher
from support import network, wait_until

pytestmark = pytest.mark.timeout(900)

# Each resolver has its own answer for every name.
FIRST, FIRST_ANSWER = network.LAN, network.INTERNET
SECOND, SECOND_ANSWER = network.PRIVATE, network.OTHER_INTERNET

AS_FILE = f"echo nameserver {FIRST} >/etc/resolv.new; mv /etc/resolv.new /etc/resolv.conf"
AS_LINK = f"echo nameserver {FIRST} >/run/dns/first; ln -sf /run/dns/first /etc/resolv.conf"
CHANGES = {
    "an edit": (AS_FILE, "echo nameserver {} >/etc/resolv.conf"),
    "a rename": (AS_FILE,
                 "echo nameserver {} >/etc/resolv.new; mv /etc/resolv.new /etc/resolv.conf"),
    "a new link": (AS_FILE,
                   "echo nameserver {0} >/run/dns/{0}; ln -sf /run/dns/{0} /etc/resolv.conf"),
    "a link that is repointed": (
        AS_LINK, "echo nameserver {0} >/run/dns/{0}; ln -sf /run/dns/{0} /etc/resolv.conf"),
    "an edit behind a link": (AS_LINK, "echo nameserver {} >/run/dns/first"),
    "a rename behind a link": (
        AS_LINK, "echo nameserver {} >/run/dns/new; mv /run/dns/new /run/dns/first"),
}


@pytest.fixture(scope="module")
def jail(machine):
    """One jail lives through all the changes."""
    add_script(machine, "asker", """
        while read -r name; do
            set -- $(RES_OPTIONS='timeout:2 attempts:1' getent ahostsv4 "$name") lost; echo "$1"
        done""")
    machine.check("mkdir -p /run/dns")
    with Jail(machine, command=launcher("external", "asker")) as asker:
        yield asker
    machine.check(f"{AS_FILE}; switchboard firewall apply")


def await_answer(jail, answer):
    def answered():
        time.sleep(1)
        return jail.ask("api.example.com") == answer

    wait_until(answered, f"the jail to be told {answer}", timeout=90)


@pytest.mark.parametrize("change", CHANGES)
def test_a_running_jail_keeps_its_dns_through(machine, jail, change):
    beginning, move_to = CHANGES[change]
    machine.check(beginning)
    await_answer(jail, FIRST_ANSWER)
    for resolver, answer in [(SECOND, SECOND_ANSWER), (FIRST, FIRST_ANSWER)]:
        machine.check(move_to.format(resolver))
        await_answer(jail, answer)


def test_a_running_jail_follows_the_host_to_systemd_resolved(machine, jail):
    machine.write("/etc/systemd/resolved.conf.d/lan.conf", f"[Resolve]\nDNS={SECOND}\n")
    await_answer(jail, FIRST_ANSWER)
    try:
        machine.check("""
            systemctl start systemd-resolved
            ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf""")
        await_answer(jail, SECOND_ANSWER)
    finally:
        machine.check(f"{AS_FILE}; systemctl stop systemd-resolved")


def test_the_resolver_that_the_host_has_left_is_closed_again(machine, jail):
    add_script(machine, "sender", """
        while read -r address; do echo 2>/dev/null >/dev/udp/$address/53; echo $?; done
    """, "/bin/bash")
    await_answer(jail, FIRST_ANSWER)
    with Jail(machine, command=launcher("external", "sender")) as sender:
        assert (sender.ask(FIRST), sender.ask(SECOND)) == ("0", "1")
        machine.check(f"echo nameserver {SECOND} >/etc/resolv.conf")
        await_answer(jail, SECOND_ANSWER)
        wait_until(lambda: (sender.ask(FIRST), sender.ask(SECOND)) == ("1", "0"), timeout=90)
