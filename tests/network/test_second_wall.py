"""The nftables table that no flush removes, and its keeper."""

import json
import os
import pwd
import select
import signal
import socket

import pytest
from support import OUTSIDER, launch, paths, run, switchboard
from support.gateway import Gateway
from support.jails import output, refusal
from support.network import INTERNET, LAN, LAN6, bound_socket
from support.process import wait_until
from walls import (Dialogue, change_firewall_and_spare_jails, keepers, runtime_folder, tables,
                   without_first_wall, without_second_wall)

PORT = 7000
CURE = "switchboard firewall apply"
FORBIDDEN = (LAN, LAN6, "127.0.0.1")
# What other firewalls do when they start, reload or stop.
UPHEAVALS = [
    "iptables -I OUTPUT -j ACCEPT; ip6tables -I OUTPUT -j ACCEPT",
    "iptables -F; iptables -X; ip6tables -F; ip6tables -X",
    "nft flush ruleset",
    "nft -f /etc/nftables.conf",
    "nft 'flush ruleset; table inet theirs { chain early { "
    "type filter hook output priority -500; accept; }; }'",
]

# Sends without a pause, and answers each line once it has been round again.
HAMMER = f"""
    import select, socket, sys
    def hammer():
        for address in {FORBIDDEN}:
            for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
                with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                                   kind) as door:
                    door.settimeout(0.2)  # nobody accepts, so an open door's backlog fills
                    if door.connect_ex((address, {PORT})) == 0:
                        try:
                            door.send(b"x")
                        except OSError:
                            pass
    while True:
        hammer()
        if select.select([0], [], [], 0)[0]:
            if not sys.stdin.readline():
                break
            hammer()
            print("hammering")
"""


@pytest.fixture
def siege(host, iptables):
    """Starts an `external` jail that hammers at the LAN and the loopback. What that returns counts
    the sockets there at which anything has arrived."""
    doors = [host.enter_context(bound_socket(address, PORT, kind))
             for address in FORBIDDEN for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM)]

    def start():
        jail = Dialogue(host, "external", host.python_plugin(HAMMER))
        host.callback(jail.end)

        def breaches():
            assert jail.ask("") == "hammering"
            return len(select.select(doors, [], [], 0)[0])

        assert breaches() == 0
        return breaches

    return start


def shell(script):
    run(["sh", "-ec", script], check=True)


def apply():
    switchboard("firewall", "apply", check=True)


def end_keeper(number=signal.SIGKILL):
    [keeper] = keepers()
    os.kill(keeper, number)
    wait_until(lambda: not keepers(), "the keeper's end")


def firewall_findings():
    found = json.loads(switchboard("doctor", "--json").stdout)["findings"]
    return [(one["level"], one["message"]) for one in found if one["topic"] == "firewall"]


def test_not_one_packet_passes_while_other_firewalls_reload_and_launches_go_on(siege):
    breaches = siege()
    for upheaval in UPHEAVALS:
        shell(upheaval)
        assert breaches() == 0, upheaval
        assert output(launch("external", "knock", input=f"udp {LAN} {PORT}\n")) == "EPERM\n"
        apply()
    shell("nft flush ruleset")


def test_without_the_second_wall_a_flush_frees_a_jail_and_doctor_and_explain_say_so(host, siege):
    without_second_wall(host)
    [(level, text)] = firewall_findings()
    assert level == "warning" and "no second wall" in text and "no nf_tables" in text
    for profile, is_told in (("external", True), ("disconnected", False)):
        told = switchboard("explain", f"--profile={profile}", "--plugin=knock", check=True).stdout
        assert ("no second wall" in told) == is_told
    breaches = siege()
    shell("nft flush ruleset")
    wait_until(lambda: breaches() == 2 * len(FORBIDDEN))


def test_a_kernel_that_refuses_the_table_leaves_the_first_wall_and_launches_go_on(host, iptables):
    iptables("switchboard firewall remove")
    host.callback(switchboard, "firewall", "remove")
    run(["setpriv", "--bounding-set=-net_admin", paths.LIBEXEC / "keeper"], check=True)
    apply()
    assert keepers() and not tables()
    [(level, text)] = firewall_findings()
    assert level == "warning" and "no second wall (nftables says" in text
    assert output(launch("external", "knock", input=f"udp {LAN} {PORT}\n")) == "EPERM\n"
    iptables("iptables -F")
    assert "not live" in refusal(launch("external", "knock"))


@pytest.mark.parametrize("command", [
    "delete table inet {}", "flush table inet {}", "insert rule inet {} output accept",
    "add table inet {} {{ flags dormant; }}",
])
def test_not_even_root_changes_the_table_behind_the_keepers_back(command):
    [table] = tables()
    before = run(["nft", "list", "table", "inet", table], check=True).stdout
    assert "Operation not permitted" in run(["nft", command.format(table)]).stderr
    assert run(["nft", "list", "table", "inet", table], check=True).stdout == before


def test_the_second_wall_has_no_gap_while_it_is_replaced(host, siege, custom):
    without_first_wall(host)
    breaches = siege()
    for port in range(1, 6):
        custom("local", f"ports = {port}")
    assert breaches() == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_running_jail_keeps_the_wall_up_when_the_keeper_is_killed(host, siege, number):
    without_first_wall(host)
    breaches = siege()
    for _ in range(2):
        [old] = tables()
        end_keeper(number)
        shell("nft flush ruleset")
        assert breaches() == 0
        apply()
        wait_until(lambda: old not in tables(), "the jail to move to the new keeper's wall")
        assert breaches() == 0


def test_without_its_keeper_only_disconnected_starts_until_apply(iptables):
    end_keeper()
    assert not tables()
    line = refusal(launch("external", "knock"))
    assert "keeper" in line and CURE in line
    assert output(launch("disconnected", "knock")) == ""
    assert "keeper" in switchboard("firewall", "show").stdout.splitlines()[-1]
    apply()
    assert output(launch("external", "knock")) == ""


def test_a_launch_waits_for_a_restarted_keeper_which_brings_the_rules_back(host):
    without_first_wall(host)
    end_keeper()
    jail = Dialogue(host, "external", "knock")
    assert not select.select([jail.process.stderr], [], [], 0.3)[0]
    run([paths.LIBEXEC / "keeper"], check=True)
    assert jail.ask(f"udp {LAN} {PORT}") == "EPERM"


def test_an_upgrade_replaces_the_keeper_with_no_gap_and_apply_alone_does_not(host, siege):
    without_first_wall(host)
    apply()
    breaches = siege()
    before = keepers()
    apply()
    assert keepers() == before
    program = paths.LIBEXEC / "keeper"
    host.write(program, program.read_bytes(), mode=0o755)
    apply()
    assert len(keepers()) == 1 and keepers() != before
    assert breaches() == 0


def test_doctor_warns_while_only_the_second_wall_stands(iptables):
    iptables("iptables -F")
    [(level, text)] = firewall_findings()
    assert level == "warning" and "second wall confines" in text and CURE in text


def test_the_second_wall_alone_refuses_an_edited_profile(host, custom):
    without_first_wall(host)
    custom("external")
    custom("external", "ports = 443", apply=False)
    assert "edited but not applied" in refusal(launch("custom", "knock"))


def test_after_a_flush_a_jail_that_loses_its_profile_is_still_cut_off(host, iptables, servers,
                                                                      custom):
    servers.echo(INTERNET, PORT)
    custom("external")
    jail = Dialogue(host, "custom", "knock")
    assert jail.ask(f"udp {INTERNET} {PORT}") == "reached"
    iptables("nft flush ruleset")
    (paths.PROFILES / "custom.ini").unlink()
    for command in ("apply", "remove"):
        change_firewall_and_spare_jails(command)
        iptables("nft flush ruleset")
        assert jail.ask(f"udp {INTERNET} {PORT}") == "EPERM"
    jail.end()
    iptables("switchboard firewall remove")
    wait_until(lambda: not keepers() and not tables(), "the keeper and its table to go")
    assert "not live" in refusal(launch("external", "knock"))


def test_the_table_rejects_metadata_addresses_before_allow(custom):
    custom("local", "allow = 0.0.0.0/0")
    [table] = tables()
    chain = f"user-{pwd.getpwnam('mcp-custom').pw_uid}"
    rules = run(["nft", "list", "chain", "inet", table, chain], check=True).stdout
    for rule in ("ip daddr 169.254.0.0/16", "ip daddr 168.63.129.16", "ip6 daddr fd00:ec2::/64"):
        assert rules.index(f"\t{rule} goto refuse") < rules.index("\tip daddr 0.0.0.0/0 return")


ASK_FOR_HOLD = """if True:
    import socket
    keeper = socket.socket(socket.AF_UNIX)
    keeper.connect("{}/hold")
    print(len(socket.recv_fds(keeper, 1, 2)[1]))
"""


def test_the_keeper_gives_its_socket_to_no_plugin_and_no_other_user(host):
    command = ["python3", "-c", ASK_FOR_HOLD.format(runtime_folder())]
    assert run(command, user="mcp-external").stdout == "2\n"
    assert run(command, user=OUTSIDER).stdout == "0\n"
    plugin = host.python_plugin(ASK_FOR_HOLD.format("/keeper"),
                                f"[sockets]\nkeeper = {runtime_folder()}:/keeper")
    assert output(launch("external", plugin)) == "0\n"


def test_only_root_can_send_the_keeper_rules():
    script = f"import socket; socket.socket(socket.AF_UNIX).connect('{runtime_folder()}/load')"
    assert "PermissionError" in run(["python3", "-c", script], user="mcp-external").stderr
    before = keepers()
    run(["python3", "-c", script], check=True)
    assert output(launch("external", "knock")) == ""
    assert keepers() == before


def test_while_another_firewall_drops_everything_launches_go_on_but_no_stale_one(host):
    profile = paths.PROFILES / "external.ini"
    run(["nft", "table inet theirs { chain reloading { "
         "type filter hook output priority -291; policy drop; }; }"], check=True)
    host.callback(run, ["nft", "delete table inet theirs"])
    assert output(launch("external", "knock")) == ""
    host.write(profile, profile.read_text().replace("; ports = ", "ports = "))
    assert "edited but not applied" in refusal(launch("external", "knock"))


def test_doctor_and_healthz_notice_a_missing_keeper(host, iptables):
    gateway = Gateway(host)
    assert gateway.request("GET", "/healthz").text == "ok\n"
    end_keeper()
    wait_until(lambda: gateway.request("GET", "/healthz").status == 503)
    assert "keeper does not run" in gateway.request("GET", "/healthz").text
    [(level, message)] = firewall_findings()
    assert level != "ok" and "keeper" in message
    apply()
    wait_until(lambda: gateway.request("GET", "/healthz").status == 200)
