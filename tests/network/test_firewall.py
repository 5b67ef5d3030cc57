"""`switchboard firewall`, and how launches confirm its rules."""

import ipaddress
import pwd
import shlex

import pytest
from support import CALLER, follow_guide, in_namespace, launch, paths, run, switchboard
from support.network import INTERNET, INTERNET6, LAN, LAN6
from support.reach import from_host, from_jail
from walls import change_firewall_and_spare_jails, without_second_wall

TOOLS = ["iptables", "ip6tables"]
NETWORKED = ["local", "external"]
CURE = "switchboard firewall apply"


def live_rules():
    return [run([tool, "-S"], check=True).stdout for tool in TOOLS]


def status():
    return switchboard("firewall", "show", check=True).stdout.splitlines()[-1]


def assert_runs(profile):
    done = launch(profile, "knock")
    assert (done.returncode, done.stderr) == (0, "")


def assert_refused(profile, *words):
    done = launch(profile, "knock")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1), done.stderr
    for word in ("firewall", *words):
        assert word in done.stderr


def test_apply_is_idempotent():
    # An earlier test's jail may have outlived its profile, and left a chain for this apply to take.
    switchboard("firewall", "apply", check=True)
    before = live_rules()
    switchboard("firewall", "apply", check=True)
    assert live_rules() == before
    assert status() == "# Status: live"


def test_our_rules_never_accept():
    assert "-j ACCEPT" not in "".join(live_rules())


def test_apply_and_remove_touch_no_one_elses_rules(iptables):
    iptables("switchboard firewall remove")
    for tool in TOOLS:
        iptables(f"{tool} -N THEIRS")
        iptables(f"{tool} -A THEIRS -p tcp --dport 25 -j DROP")
        iptables(f"{tool} -A OUTPUT -j THEIRS")
        iptables(f"{tool} -P FORWARD DROP")
    theirs = live_rules()
    iptables("switchboard firewall apply")
    rest = [[line for line in text.splitlines() if "MCP-" not in line] for text in live_rules()]
    assert rest == [text.splitlines() for text in theirs]
    for _ in range(2):
        iptables("switchboard firewall remove")
        assert live_rules() == theirs


@pytest.mark.parametrize("damage", [
    "switchboard firewall remove", "iptables -F", "ip6tables -F", "iptables -F MCP-SWITCHBOARD",
    "iptables -I OUTPUT -j ACCEPT", "ip6tables -I OUTPUT -o lo -j ACCEPT",
])
def test_without_live_rules_only_disconnected_runs_until_apply_mends_them(
        iptables, host, damage):
    if "remove" not in damage:
        without_second_wall(host)
    iptables(damage)
    for profile in NETWORKED:
        assert_refused(profile, CURE)
    assert_runs("disconnected")
    assert CURE in status()
    iptables("switchboard firewall apply")
    for profile in NETWORKED:
        assert_runs(profile)
    assert status().startswith(("# Status: live", "# Status: the firewall has no second wall"))


def test_a_host_that_drops_the_probe_by_itself_does_not_pass_for_confined(iptables, host):
    without_second_wall(host)
    iptables("iptables -F")
    iptables("iptables -A OUTPUT -p udp -j DROP")
    assert_refused("external", "cannot confirm")
    assert_runs("disconnected")


@pytest.mark.parametrize("damage, finding", [
    ("iptables -I OUTPUT -p tcp -j ACCEPT", "comes before ours"),
    ("iptables -D {chain} -d 10.0.0.0/8 -j MCP-SWITCHBOARD-REJECT", "lacks the rule"),
    ("ip6tables -I {chain} 9 -d fd00::/8 -j RETURN", "unexpected rule"),
])
def test_show_finds_damage_that_a_launch_cannot_see(iptables, damage, finding):
    before = live_rules()
    iptables(damage.format(chain=f"MCP-SWITCHBOARD-{pwd.getpwnam('mcp-external').pw_uid}"))
    assert finding in status()
    iptables("switchboard firewall apply")
    assert status() == "# Status: live"
    assert live_rules()[1] == before[1]


@pytest.mark.parametrize("before, after", [
    (["external"], ["local"]), (["external"], ["none"]), (["none"], ["external"]),
    (["external"], ["external", "ports = 443"]), (["local"], ["local", "dns = yes"]),
    (["local", "allow = 10.0.0.1:1"], ["local", "allow = 10.0.0.1:2"]),
    (["local", "allow = 10.0.0.1"], ["local", "deny = 10.0.0.1"]),
    (["local"], ["local", "lan = 2001:db8:5::/48"]),
], ids=str)
def test_a_profile_that_was_edited_but_not_applied_is_refused(custom, before, after):
    custom(*before)
    custom(*after, apply=False)
    assert_refused("custom", "edited but not applied", CURE)
    switchboard("firewall", "apply", check=True)
    assert_runs("custom")


def test_comments_and_limits_need_no_apply(custom):
    custom("external")
    custom("external", "; a remark", "[limits]", "tasks = 64", apply=False)
    assert_runs("custom")


@pytest.mark.parametrize("network", ["none", "local", "external"])
def test_a_second_profile_cannot_borrow_the_rules_of_the_first(host, network):
    before = live_rules()
    host.profile("custom", f"[profile]\nuser = mcp-local\nnetwork = {network}\n", apply=False)
    assert_refused("custom")
    done = switchboard("firewall", "apply")
    assert done.returncode == 1
    assert "'custom'" in done.stderr and "local.ini" in done.stderr
    assert live_rules() == before


def test_two_names_for_one_uid_are_refused(host):
    uid = str(pwd.getpwnam("mcp-local").pw_uid)
    host.profile("custom", "[profile]\nuser = alias\nnetwork = external\n", apply=False)
    run(["useradd", "--system", "--non-unique", "--uid", uid, "alias"], check=True)
    host.callback(run, ["userdel", "--force", "alias"])
    assert "also the user" in switchboard("firewall", "apply").stderr


def test_a_changed_resolver_gives_a_warning_with_the_cure(iptables, host):
    without_second_wall(host)  # whose keeper would apply the change
    host.write("/etc/resolv.conf", f"nameserver {LAN}\n")
    done = launch("external", "knock")
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert "resolvers" in done.stderr and CURE in done.stderr
    assert_runs("local")


def test_a_plugin_can_put_nothing_of_its_own_into_the_probe(host):
    name = host.python_plugin("""
        import socket
        for text in ("mcp-switchboard-live", "mcp-switchboard-live!", "!mcp-switchboard-live",
                     "MCP-switchboard-live"):
            try:
                print(socket.socket(type=socket.SOCK_DGRAM).sendto(text.encode(), ("127.0.0.1", 9)))
            except PermissionError:
                print("dropped")
    """)
    assert launch("external", name).stdout.split() == ["20", "dropped", "dropped", "dropped"]


def test_apply_creates_a_missing_user_as_a_system_account_with_no_shell_or_home(host):
    host.callback(run, ["userdel", "mcp-fresh"])
    host.profile("custom", "[profile]\nuser = mcp-fresh\nnetwork = external\n")
    account = pwd.getpwnam("mcp-fresh")
    assert account.pw_uid < 1000
    assert (account.pw_shell, account.pw_dir) == ("/usr/sbin/nologin", "/nonexistent")
    assert_runs("custom")


@pytest.mark.parametrize("text, complaint", [
    ("user = root\nnetwork = external", "root"),
    ("user = --help\nnetwork = external", "cannot create the user"),
    ("user = 12345\nnetwork = external", "cannot create the user"),
    ("user = mcp-never\nnetwork = everywhere", "custom.ini:3"),
    ("user = mcp-never\nnetwork = local\n[network]\nallow = example.com", "custom.ini:5"),
])
def test_an_invalid_profile_changes_nothing(host, text, complaint):
    before = live_rules(), pwd.getpwall()
    host.profile("custom", f"[profile]\n{text}\n", apply=False)
    done = switchboard("firewall", "apply")
    assert done.returncode == 1 and complaint in done.stderr
    assert (live_rules(), pwd.getpwall()) == before


def test_concurrent_applies_leave_one_copy_of_the_rules(host, iptables):
    before = live_rules()
    iptables("switchboard firewall remove")
    applies = [host.spawn(["switchboard", "firewall", "apply"]) for _ in range(6)]
    assert [process.wait() for process in applies] == [0] * 6
    assert live_rules() == before


def test_a_running_jail_stays_confined_during_applies(host, servers):
    servers.echo(LAN, 7000)
    loop = "for _ in 1 2 3 4 5 6 7 8; do switchboard firewall apply; done"
    jail = host.spawn([paths.LAUNCHER, "--profile=external", "--plugin=knock"], user=CALLER)
    assert from_host(("udp", LAN, 7000)) == ["reached"]
    applying = None
    while not applying or applying.poll() is None:
        print(f"udp {LAN} 7000", file=jail.stdin, flush=True)
        assert jail.stdout.readline() == "EPERM\n"
        applying = applying or host.spawn(["sh", "-ec", loop])
    assert applying.returncode == 0


@pytest.mark.parametrize("command", ["apply", "remove"])
def test_a_jail_that_loses_its_rules_is_cut_off_rather_than_let_loose(
        iptables, host, servers, custom, command):
    servers.echo(INTERNET, 7000)
    custom("external")
    chain = f"MCP-SWITCHBOARD-{pwd.getpwnam('mcp-custom').pw_uid}"
    jail = host.spawn([paths.LAUNCHER, "--profile=custom", "--plugin=knock"], user=CALLER)
    print(f"udp {INTERNET} 7000", file=jail.stdin, flush=True)
    assert jail.stdout.readline() == "reached\n"

    (paths.PROFILES / "custom.ini").unlink()
    change_firewall_and_spare_jails(command)
    assert jail.communicate(f"udp {INTERNET} 7000\n")[0] == "EPERM\n"
    iptables(f"switchboard firewall {command}")
    assert chain not in "".join(live_rules())


@pytest.mark.parametrize("command", ["apply", "remove"])
def test_only_root_changes_the_firewall(command):
    done = switchboard("firewall", command, user=CALLER)
    assert done.returncode == 1 and "root" in done.stderr


def test_a_stray_argument_is_refused():
    assert switchboard("firewall", "remove", "external").returncode == 2
    assert status() == "# Status: live"


def test_what_show_prints_loads_as_the_very_rules_that_are_live(iptables):
    before = live_rules()
    shown = switchboard("firewall", "show", user=CALLER, check=True).stdout.split("# IPv6\n")
    iptables("switchboard firewall remove")
    for tool, text in zip(TOOLS, shown, strict=True):
        run([f"{tool}-restore"], input=text, check=True)
    assert live_rules() == before


def first_verdict(chain, address):
    """Reads the live rules, and sends nothing: the first that covers all ports of the address."""
    tool = TOOLS[address.version == 6]
    for rule in run([tool, "-S", chain], check=True).stdout.splitlines()[1:]:
        words = shlex.split(rule)[2:]
        if words[0] == "-j" or (words[::2] == ["-d", "-j"]
                                and address in ipaddress.ip_network(words[1])):
            return words[-1]


@pytest.mark.parametrize("network", NETWORKED)
def test_the_rules_reject_metadata_addresses_even_when_allow_covers_them(custom, network):
    custom(network, "allow = 0.0.0.0/0, ::/0")
    chain = f"MCP-SWITCHBOARD-{pwd.getpwnam('mcp-custom').pw_uid}"
    for text in ["169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192",
                 "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe",
                 "fd00:a9fe:a9fe::1", "fd00:42::42", "fd00:100::100:200",
                 "64:ff9b::169.254.169.254", "64:ff9b::168.63.129.16"]:
        assert first_verdict(chain, ipaddress.ip_address(text)) == "MCP-SWITCHBOARD-REJECT", text
    for text in (LAN, LAN6):
        assert first_verdict(chain, ipaddress.ip_address(text)) == "RETURN"


def test_after_ufw_a_profile_is_confined(iptables, host, servers):
    targets = [("tcp", address, 7000) for address in (INTERNET, INTERNET6, LAN, LAN6)]
    for _, address, port in targets:
        servers.echo(address, port)
    confined = ["reached", "reached", "denied", "denied"]
    host.preserve("/etc/ufw")
    # Its kernel settings would outlast the test, and loading modules would change the real host.
    host.write("/etc/ufw/sysctl.conf", "")
    run(["sed", "-i", "s/^IPT_MODULES=.*/IPT_MODULES=/", host.preserve("/etc/default/ufw")])
    host.callback(run, ["ufw", "disable"])

    for command in ("ufw --force enable", "ufw reload"):
        iptables(command)
        assert "ufw-before-output" in live_rules()[0]
        assert from_host(*targets) == ["reached"] * 4
        assert from_jail("external", *targets) == confined
        iptables("switchboard firewall apply")
        assert from_jail("external", *targets) == confined


@pytest.fixture
def without_ipv6(host):
    """Puts the test on a host of its own that has IPv6 switched off."""
    run(["ip", "netns", "add", "old"], check=True)
    host.callback(run, ["ip", "netns", "delete", "old"])
    with in_namespace("old"):
        run(["sysctl", "net.ipv6.conf.all.disable_ipv6=1", "net.ipv6.conf.default.disable_ipv6=1"],
            check=True)
        run(["ip", "link", "set", "lo", "up"], check=True)
        yield
        switchboard("firewall", "remove")


def test_a_host_without_ipv6_needs_no_rules_for_it(host, without_ipv6):
    for tool in ("ip6tables-save", "ip6tables-restore"):
        host.write(f"/usr/sbin/{tool}", "#!/bin/sh\nexit 1\n", mode=0o755)
    switchboard("firewall", "apply", check=True)
    assert status() == "# Status: live"
    assert_runs("external")

    run(["sysctl", "net.ipv6.conf.lo.disable_ipv6=0"], check=True)
    assert switchboard("firewall", "apply").returncode == 1
    assert "ip6tables-save" in status()


def test_ipv6_that_is_switched_on_needs_one_of_the_walls(host, without_ipv6):
    switchboard("firewall", "apply", check=True)
    run(["ip6tables", "-F"], check=True)
    run(["sysctl", "net.ipv6.conf.lo.disable_ipv6=0"], check=True)
    assert_runs("external")
    without_second_wall(host)
    run(["ip6tables", "-F"], check=True)
    assert_refused("external", "IPv6")


def test_ipv6_that_cannot_be_probed_is_not_taken_for_absent(without_ipv6):
    switchboard("firewall", "apply", check=True)
    run(["ip6tables", "-F"], check=True)
    run(["ip", "link", "add", "one", "type", "veth", "peer", "name", "two"], check=True)
    run(["sysctl", "net.ipv6.conf.one.disable_ipv6=0"], check=True)
    run(["ip", "address", "add", "2001:db8:7::1/64", "dev", "one", "nodad"], check=True)
    assert_refused("external", "IPv6")


def test_the_legacy_back_end_works_too(host, without_ipv6):
    for tool in ("iptables-save", "iptables-restore", "ip6tables-save", "ip6tables-restore"):
        script = f'#!/bin/sh\nexec xtables-legacy-multi {tool} "$@"\n'
        host.write(f"/usr/sbin/{tool}", script, mode=0o755)
    for _ in range(2):
        switchboard("firewall", "apply", check=True)
    assert "MCP-SWITCHBOARD" in run(["iptables-legacy", "-S"]).stdout
    assert status() == "# Status: live"
    assert_runs("external")
    switchboard("firewall", "remove", check=True)
    assert_refused("external")


def test_the_manuals_new_profile_works(host):
    host.callback(switchboard, "firewall", "apply")
    host.preserve(paths.PROFILES / "ledger.ini")
    assert "sha256" in follow_guide("docs/profiles.md", cwd=host.folder()).stdout
