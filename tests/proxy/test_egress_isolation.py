"""The proxy is the only way out, keeps the secret to itself, and is confined in turn."""

import errno
import os
import pwd
import signal
import socket
from pathlib import Path

import pytest
from egress_support import API, SECRET, TIMEOUT, WITH_TOKEN, Jail, Recorder, descendants
from support import CALLER, launch, launcher, network, paths, run, wait_until

EGRESS = f"[egress]\nhosts = {API}\n"

SEARCH = """
    import os, sys

    needles = [bytes.fromhex(word) for word in sys.stdin.read().split()]
    for top in set(os.listdir("/")) - {"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"}:
        for folder, below, names in os.walk("/" + top):
            if folder == "/proc":
                below[:] = filter(str.isdigit, below)
                continue
            for path in (os.path.join(folder, name) for name in names):
                try:
                    content = open(path, "rb").read(1 << 20) if os.path.isfile(path) else b""
                except OSError:
                    continue
                for needle in needles:
                    if needle in content:
                        print(needle.decode(), path)
    """


@pytest.mark.parametrize("source", ["secrets file", "pass_env"])
def test_the_secret_is_nowhere_in_the_jails_environment_files_or_proc(host, source):
    name = host.python_plugin(SEARCH,
                              f"state = yes\npass_env = TOKEN\n{EGRESS}{WITH_TOKEN}")
    host.secrets(name, "PLAIN=an-ordinary-secret\n" + f"TOKEN={SECRET}" * (source != "pass_env"))
    needles = (SECRET, "PRIVATE KEY", "an-ordinary-secret")
    done = launch("external", name, env={"TOKEN": SECRET} if source == "pass_env" else {},
                  input=" ".join(needle.encode().hex() for needle in needles), check=True)
    assert {line.split()[0] for line in done.stdout.splitlines()} == {"an-ordinary-secret"}


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                memory.seek(start)
                yield memory.read(end - start)


@pytest.mark.unsanitized("the proxy's memory is too large to read")
def test_only_the_proxy_has_the_secret_in_its_memory(host):
    jail = Jail(host, API, WITH_TOKEN)
    everyone = [jail.launcher.pid, *descendants(jail.launcher.pid)]
    assert [pid for pid in everyone
            if any(SECRET.encode() in block for block in memory_of(pid))] == [jail.proxy]


def test_direct_connections_carry_nothing_out(host, servers):
    jail = Jail(host)
    for address in (network.INTERNET, network.INTERNET6, network.HOST_PUBLIC):
        servers.echo(address, 443)
        socket.create_connection((address, 443)).close()
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with jail.network():
                probe = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
            assert probe.connect_ex((address, 443)) in (errno.ENETUNREACH, errno.EADDRNOTAVAIL)


def test_dns_lookups_carry_nothing_out(host, dns):
    script = f"""
        import socket, sys
        for resolver in sys.stdin.read().split():
            query = b"ID\\1\\0\\0\\1" + bytes(6) + b"\\6stolen\\4test\\0\\0\\20\\0\\1"
            socket.socket(type=socket.SOCK_DGRAM).sendto(query, (resolver, 53))
        print(socket.getaddrinfo("{API}", 443, flags=socket.AI_ADDRCONFIG)[0][4][0])
        """
    dns.add(API, network.INTERNET)
    done = launch("external", host.python_plugin(script, EGRESS),
                  input=f"{network.RESOLVER} 127.0.0.1")
    assert done.stdout.startswith("127.") and not dns.queries
    done = launch("external", host.python_plugin(script), input=network.RESOLVER)
    assert done.stdout.strip() == network.INTERNET and {"stolen.test", API} <= set(dns.queries)


def test_the_jails_own_loopback_stays_its_own(host):
    name = host.python_plugin("""
        import http.server, threading, urllib.request
        server = http.server.HTTPServer(("localhost", 8000), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.handle_request).start()
        print(urllib.request.urlopen("http://localhost:8000/app/main").status)
        """, EGRESS)
    assert launch("external", name).stdout == "200\n"


def test_a_dead_proxy_ends_the_jail_with_a_line_and_an_audit_record(host, servers, syslog):
    servers.https(API, Recorder())
    jail = Jail(host)
    assert jail.get().status == 200
    os.kill(jail.proxy, signal.SIGKILL)
    assert jail.launcher.wait(TIMEOUT) == 137
    assert not Path(f"/proc/{jail.plugin}").exists()
    assert "the proxy ended" in jail.stop()
    syslog.wait_for("exit", f"plugin={jail.name}", "the proxy ended")


@pytest.mark.parametrize("ending", ["end of input", "SIGKILL"])
def test_the_proxy_goes_with_the_jail(host, ending):
    jail = Jail(host)
    if ending == "SIGKILL":
        jail.launcher.kill()
    jail.stop()
    wait_until(lambda: not Path(f"/proc/{jail.proxy}").exists(), "the proxy to end")


def test_the_proxy_still_serves_while_the_plugin_handles_sigterm(host):
    name = host.python_plugin("""
        import signal, socket
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("ready")
        signal.sigwait([signal.SIGTERM])
        print(socket.gethostbyname("farewell.test"))
        """, EGRESS)
    process = host.spawn(launcher("external", name), user=CALLER)
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert process.stdout.read().startswith("127.")


@pytest.mark.unsanitized("the proxy's jail has no memory limit")
def test_the_proxy_has_a_jail_of_its_own(host):
    grant = host.folder()
    jail = Jail(host, API, f"[read]\ndata = {grant}:/data\n{WITH_TOKEN}", plugin="state = yes")
    proc = Path(f"/proc/{jail.proxy}")
    for kind in ("user", "mnt", "pid", "ipc", "uts", "cgroup"):
        assert len({os.readlink(f"/proc/{pid}/ns/{kind}")
                    for pid in ("self", jail.plugin, jail.proxy)}) == 3, kind
    assert os.readlink(proc / "ns/net") == os.readlink("/proc/self/ns/net")
    assert int(jail.proxy_status("Uid")) == pwd.getpwnam("mcp-external").pw_uid
    assert [jail.proxy_status(field) for field in ("Seccomp", "NoNewPrivs", "CapEff")] == [
        "2", "1", "0" * 16]
    assert "unlimited" not in next(line for line in (proc / "limits").open() if "data size" in line)
    assert {"state", "data", "tmp"} <= set(os.listdir(jail.root))
    assert not {"state", "data", "tmp", "var", "opt"} & set(os.listdir(proc / "root"))
    assert sorted(os.listdir(proc / "root/app")) == ["mcp-proxy", "proxy-tls.so"]
    assert sorted(filter(str.isdigit, os.listdir(proc / "root/proc"))) == ["1", "2"]
    assert os.readlink(proc / "fd/0") == os.readlink(proc / "fd/1") == "/dev/null"


def test_the_plugin_holds_none_of_the_proxys_descriptors(host):
    assert sorted(os.listdir(f"/proc/{Jail(host, API, WITH_TOKEN).plugin}/fd")) == ["0", "1", "2"]


def test_the_owner_rules_bind_the_proxy_too(host, servers):
    servers.echo(network.INTERNET, 443)
    jail = Jail(host, network.INTERNET)
    assert jail.status_of(f"{network.INTERNET}:443") == 200
    rule = ["OUTPUT", "-m", "owner", "--uid-owner", "mcp-external", "-p", "tcp", "-j", "REJECT",
            "--reject-with", "tcp-reset"]
    run(["iptables", "-A", *rule], check=True)
    host.callback(run, ["iptables", "-D", *rule], check=True)
    assert jail.status_of(f"{network.INTERNET}:443") == 502


@pytest.mark.parametrize("content, mode, words", [
    (None, 0, "proxy is missing"),
    (b"#!/bin/sh\nexit 3\n", 0o755, "the proxy did not start"),
    (b"#!/bin/sh\n", 0o757, "proxy"),
], ids=["missing", "broken", "writable by others"])
def test_without_a_working_proxy_the_plugin_does_not_run(host, content, mode, words):
    name = host.shell_plugin("echo ran", EGRESS)
    assert launch("external", name).stdout == "ran\n"
    if content is None:
        host.preserve(paths.LIBEXEC / "proxy").unlink()
    else:
        host.write(paths.LIBEXEC / "proxy", content, mode)
    done = launch("external", name)
    assert (done.returncode, done.stdout) == (125, "") and words in done.stderr
    assert ("did not start" in done.stderr) == (mode == 0o755)


def test_openssl_is_loaded_only_once_a_connection_needs_it(host, servers):
    servers.https(API, Recorder())
    jail = Jail(host, API, WITH_TOKEN)
    maps = Path(f"/proc/{jail.proxy}/maps")
    assert "libcrypto" not in maps.read_text()
    assert jail.get().status == 200 and "libcrypto" in maps.read_text()


def test_a_proxy_that_cannot_load_its_tls_says_so_and_ends_the_jail(host, servers):
    servers.https(API, Recorder())
    host.write(paths.LIBEXEC / "proxy-tls.so", "damaged")
    jail = Jail(host, API, WITH_TOKEN)
    with pytest.raises(OSError):
        jail.get()
    assert jail.launcher.wait(TIMEOUT) == 137 and "cannot load its TLS" in jail.stop()
