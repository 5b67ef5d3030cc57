"""explain."""

import json
import socket

import pytest

from admin_support import findings, listing, refusal
from support import CALLER, launch, paths, switchboard


def explain(name, profile="disconnected", **options):
    return listing("explain", f"--profile={profile}", f"--plugin={name}", **options)


def make_socket(host, path, mode=0o777):
    """Only the name is needed: nothing listens, and nothing connects."""
    host.folder(path.parent)
    with socket.socket(socket.AF_UNIX) as unused:
        unused.bind(str(path))
    path.chmod(mode)
    return path


def test_what_is_explained_is_what_the_plugin_finds(host):
    readable, writable = host.folder(), host.folder(owner="mcp-local")
    host.folder(readable / ".ssh")
    name = host.python_plugin("""
        import json, os, resource
        print(json.dumps({
            "uid": os.getuid(), "top": os.listdir("/"), "environment": dict(os.environ),
            "etc": os.listdir("/etc"), "files": resource.getrlimit(resource.RLIMIT_NOFILE)[0]}))
        """, f"""
        state = yes
        [env]
        colour = blue
        [read]
        rates = {readable}:/rates
        [write]
        out = {writable}:/out
        [limits]
        open_files = 123
        lifetime = 2h
        """)
    plan, found = explain(name, "local"), json.loads(launch("local", name, check=True).stdout)
    mounts = {mount["inside"]: mount for mount in plan["mounts"]}
    assert plan["user"]["uid"] == found["uid"]
    assert {path.split("/")[1] for path in mounts} - {""} == set(found["top"])
    assert {path.split("/")[2] for path in mounts if path[:5] == "/etc/"} == set(found["etc"])
    assert {entry["name"]: entry["value"] for entry in plan["variables"]} == found["environment"]
    assert (plan["limits"]["open_files"], plan["limits"]["lifetime"]) == (found["files"], 7200)
    assert mounts["/out"] == {"inside": "/out", "kind": "bind", "access": "write",
                              "source": str(writable), "grant": "out"}
    assert (mounts["/rates"]["access"], mounts["/rates/.ssh"]["kind"]) == ("read", "hidden")

    text = switchboard("explain", "--profile=local", f"--plugin={name}", check=True).stdout
    for fact in ["mcp-local", "COLOUR=blue", str(writable), "512M", "2h00m", "192.168.0.0/16",
                 "seccomp", "Landlock", *mounts, *plan["caveats"]]:
        assert fact in text


def test_only_a_profile_with_no_network_gets_a_namespace_in_place_of_rules():
    none, external = explain("hash"), explain("hash", "external")
    assert "network" in none["layers"]["namespaces"] and none["network"]["rules"] == []
    assert "network" not in external["layers"]["namespaces"] and external["layers"]["firewall"]
    assert external["network"]["rules"][0]["ports"] == "53"
    assert not none["layers"]["cgroup"] and "cgroup" in none["caveats"][-1]


def test_hosts_and_credentials_are_shown_and_no_secret_value_is(host):
    name = host.shell_plugin("true", """
        pass_env = OWN
        [egress]
        hosts = API.example.com, *.example.org:8443, [2001:db8::1]:444
        [credentials]
        TOKEN = api.example.com
        TOKEN.via = query:key
        OWN = *.example.org:8443
        """, profiles="external")
    host.secrets(name, "TOKEN=s3cret-1\nPLAIN=s3cret-2\n")
    plan = explain(name, "external", env={"OWN": "s3cret-3"})
    assert plan["egress"] == {
        "hosts": ["api.example.com:443", "*.example.org:8443", "[2001:db8::1]:444"],
        "credentials": [
            {"name": "TOKEN", "hosts": ["api.example.com:443"], "via": "query:key"},
            {"name": "OWN", "hosts": ["*.example.org:8443"], "via": "header:Authorization"}]}
    assert {"name": "PLAIN", "origin": "secret", "value": None} in plan["variables"]
    text = switchboard("explain", f"--plugin={name}", env={"OWN": "s3cret-3"}, check=True).stdout
    assert "TOKEN goes to api.example.com:443, in query:key" in text and "PLAIN" in text
    assert "s3cret" not in text + json.dumps(plan) and plan["warnings"] == []
    assert explain(name, "external", user=CALLER)["egress"] == plan["egress"]


def test_refusals_are_the_launchers_own(host):
    stale = host.shell_plugin("true")
    host.write(paths.PROFILES / "external.ini",
               "[profile]\nuser = mcp-external\nnetwork = external\n[network]\nports = 443\n")
    badly_kept = host.shell_plugin("true")
    host.secrets(badly_kept, "A=1\n").chmod(0o644)
    for profile, name in [
        ("nowhere", "hash"), ("local", "nothing"), ("local", "weather"), ("external", stale),
        ("local", badly_kept),
        ("local", host.shell_plugin("true", "stat = yes")),
        ("local", host.shell_plugin("true", f"[read]\nroots = {host.folder(mode=0o750)}")),
        ("local", host.shell_plugin("true", f"[write]\nfixed = {host.folder()}:/usr")),
    ]:
        cause = refusal("explain", f"--profile={profile}", f"--plugin={name}").split(": ", 1)[1]
        assert launch(profile, name).stderr == f"launcher: {name}: {cause}"


def test_a_required_cgroup_that_the_host_lacks_is_a_refusal(host):
    name = host.shell_plugin("true", "[limits]\ncgroup = required")
    assert launch("local", name).returncode == 125
    assert "cgroup = auto" in refusal("explain", "--profile=local", f"--plugin={name}")


@pytest.mark.parametrize("section, granted, path, service", [
    ("sockets", "docker.sock", "docker.sock", "Docker"),
    ("sockets", "", "containerd.sock", "containerd"),
    ("read", "", "run/systemd/private", "systemd"),
    ("read", "", "dbus/system_bus_socket", "D-Bus"),
])
def test_a_socket_that_amounts_to_root_draws_a_warning(host, section, granted, path, service):
    folder = host.folder()
    make_socket(host, folder / path)
    name = host.shell_plugin("true", f"[{section}]\nrisky = {folder / granted}:/run/x")
    [warning] = explain(name)["warnings"]
    assert f"{folder / path}, the socket of {service}, which amounts to root" in warning
    assert warning in switchboard("explain", "--profile=local", f"--plugin={name}").stdout
    assert warning in findings("check", "warning")


def test_the_warning_follows_links_and_comes_with_a_refusal_too(host):
    folder = host.folder()
    (folder / "harmless").symlink_to(make_socket(host, folder / "docker.sock", mode=0o660))
    name = host.shell_plugin("true", f"[sockets]\nrisky = {folder}/harmless")
    done = switchboard("explain", "--profile=local", f"--plugin={name}")
    assert done.returncode == 1 and "amounts to root" in done.stderr and "setfacl" in done.stderr


def test_an_ordinary_socket_or_a_file_with_such_a_name_draws_none(host):
    folder = make_socket(host, host.folder() / ".s.PGSQL.5432").parent
    host.write(folder / "docker.sock", "")
    assert explain(host.shell_plugin("true", f"[sockets]\ndatabase = {folder}"))["warnings"] == []


def test_without_root_it_says_what_it_could_not_see():
    assert explain("hash")["notes"] == []
    assert "sudo" in explain("hash", user=CALLER)["notes"][0]


def test_the_sites_proxy_and_a_placeholders_prefix_are_shown(host):
    host.profile("site", """
        [profile]
        user = mcp-site
        network = external
        [network]
        proxy = http://192.168.77.10:3128
        no_proxy = *.corp.example""")
    name = host.shell_plugin("true", "[egress]\nhosts = a.test\n[credentials]\nKEY = a.test\n"
                                     "KEY.prefix = sk_test_", profiles="site")
    page = switchboard("explain", f"--plugin={name}", check=True).stdout
    assert "proxy http://192.168.77.10:3128, but for *.corp.example" in page
    assert "begins with sk_test_" in page
