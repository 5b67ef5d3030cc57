"""The proxy finds a name where the host does, and `hosts = *` reaches all that the profile does."""

import socket
from pathlib import Path

import pytest
from egress_support import API, SECRET, WITH_TOKEN, Jail, Recorder, read_all
from support import compile_c, launch, network

# Like libnss-mdns, it asks a daemon through Avahi's socket.
NAME_SERVICE = r"""
    #include <netdb.h>
    #include <nss.h>
    #include <sys/un.h>
    #include <unistd.h>

    enum nss_status _nss_asking_gethostbyname4_r(const char *name, struct gaih_addrtuple **found,
                                                 char *room, size_t size, int *error,
                                                 int *host_error, int *seconds)
    {
        static struct gaih_addrtuple answer = {.family = AF_INET};
        struct sockaddr_un daemon = {AF_UNIX, "/run/avahi-daemon/socket"};
        int link = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(link, (void *)&daemon, sizeof daemon) != 0 || read(link, answer.addr, 4) != 4)
            return NSS_STATUS_UNAVAIL;
        *found = &answer;
        return NSS_STATUS_SUCCESS;
    }
    """


@pytest.fixture
def where(servers):
    """Says at which address the proxy finds a name."""
    for address in (network.INTERNET, network.OTHER_INTERNET, network.INTERNET6):
        servers.tcp(address, 443, lambda peer: peer.sendall(peer.getsockname()[0].encode()))
    return lambda jail, name: read_all(jail.tunnel(f"{name}:443")).decode()


@pytest.mark.parametrize("order, found", [("files dns", network.OTHER_INTERNET),
                                          ("dns files", network.INTERNET)])
def test_sources_of_names_count_in_the_hosts_order(host, dns, where, order, found):
    dns.add(API, network.INTERNET)
    host.write("/etc/hosts", f"{network.OTHER_INTERNET} {API}\n")
    host.write("/etc/nsswitch.conf", f"passwd: files\ngroup: files\nhosts: {order}\n")
    assert where(Jail(host), API) == found


def test_a_hosts_file_counts_at_once_if_edited_and_from_the_next_launch_if_replaced(host, where):
    hosts = host.write("/etc/hosts", f"{network.INTERNET} one.test\n")
    jail = Jail(host, "*")
    assert where(jail, "one.test") == network.INTERNET
    hosts.write_text(f"{network.OTHER_INTERNET} two.test\n")
    assert where(jail, "two.test") == network.OTHER_INTERNET
    host.write("/etc/hosts.new", f"{network.INTERNET} three.test\n").rename(hosts)
    assert where(Jail(host, "*"), "three.test") == network.INTERNET


@pytest.mark.parametrize("preference, found", [
    ("", network.INTERNET6), ("precedence ::ffff:0:0/96 100\n", network.INTERNET),
], ids=["default", "IPv4 first"])
def test_the_hosts_preference_among_addresses_counts(host, dns, where, preference, found):
    dns.add(API, network.INTERNET, network.INTERNET6)
    host.write("/etc/gai.conf", "label ::/0 1\n" + preference)
    assert where(Jail(host), API) == found


def test_a_short_name_is_sought_in_the_domain_of_the_hosts_name(host, dns, where):
    dns.add("wiki.corp.example", network.INTERNET)
    assert Jail(host, "wiki").status_of("wiki:443") == 502
    host.callback(socket.sethostname, socket.gethostname())
    socket.sethostname("web1.corp.example")
    assert where(Jail(host, "wiki"), "wiki") == network.INTERNET


def test_a_module_of_the_name_service_can_ask_avahi(host, where):
    compile_c(NAME_SERVICE, host.preserve("/usr/lib/libnss_asking.so.2"))
    host.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files asking\n")
    daemon = host.enter_context(socket.socket(socket.AF_UNIX))
    daemon.bind(str(host.folder("/run/avahi-daemon") / "socket"))
    Path(daemon.getsockname()).chmod(0o666)
    daemon.listen()
    daemon.settimeout(10)
    connection = Jail(host, "printer.local").dial()
    connection.sendall(b"CONNECT printer.local:443 HTTP/1.1\r\n\r\n")
    daemon.accept()[0].sendall(socket.inet_aton(network.INTERNET))
    assert read_all(connection).endswith(network.INTERNET.encode())
    assert not Path(f"/proc/{Jail(host, profile='local').proxy}/root/run/avahi-daemon").exists()


def test_any_host_includes_addresses_that_a_client_dials_itself(host, servers, where):
    servers.echo(network.LAN, 443)
    socket.create_connection((network.LAN, 443)).close()
    jail = Jail(host, "*")
    for address in (network.INTERNET, network.INTERNET6):
        assert read_all(jail.dial(address, 443)).decode() == address
    inward = jail.dial(network.LAN, 443)
    inward.sendall(b"ping")
    assert read_all(inward).startswith(b"HTTP/1.1 403 ")
    assert f"it is at {network.LAN}:443, which profile 'external' does not reach" in jail.stop()


def test_with_any_host_a_plugin_has_its_own_loopback_and_unix_sockets(host, servers):
    servers.http(API, Recorder())
    servers.echo("127.0.0.1", 9222)
    name = host.python_plugin(f"""
        import socket, urllib.request
        for family, address in [(socket.AF_INET, ("127.0.0.1", 9222)),
                                (socket.AF_INET6, ("::1", 9222)),
                                (socket.AF_UNIX, "/tmp/socket"), (socket.AF_UNIX, "\\0abstract")]:
            server, client = socket.socket(family), socket.socket(family)
            server.bind(address)
            server.listen()
            client.connect(address)
            server.accept()[0].sendall(b"own")
            print(client.recv(3).decode())
        print(urllib.request.urlopen("http://{API}/").read().decode())
        """, "[egress]\nhosts = *")
    done = launch("external", name)
    assert done.stdout.split() == ["own"] * 4 + ["hello"], done.stderr


def test_with_any_host_a_credential_still_goes_to_its_own_alone(host, servers):
    seen = Recorder()
    servers.https(API, seen)
    servers.https("evil.test", seen, address=network.OTHER_INTERNET)
    jail = Jail(host, "*", WITH_TOKEN)
    for name in (API, "evil.test"):
        assert jail.get(headers=jail.bearer(), name=name).status == 200
    assert [each.headers["Authorization"][7:] for each in seen] == [SECRET, jail.token]
    done = launch("external", host.shell_plugin("", "[egress]\nhosts = *\n[credentials]\nT = *"))
    assert done.returncode == 125 and "name the hosts that need it" in done.stderr
