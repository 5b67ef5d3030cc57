"""The world and its helpers do what the other tests rely on."""

import socket
import ssl
import urllib.request

import pytest
from support import (CALLER, OUTSIDER, ROOT, Session, network, official_client, paths,
                     python_with_mcp, run)

EVERYTHING = ["node", paths.NODE_MODULES / "@modelcontextprotocol/server-everything/dist/index.js"]


@pytest.mark.parametrize("prefix", [[], ["-netns", "internet"]])
def test_the_veth_pair_is_the_only_link(prefix):
    links = run(["ip", *prefix, "-brief", "link", "show", "up"], check=True).stdout.splitlines()
    assert [link.split()[0].split("@")[0] for link in links] == ["lo", "eth0"]


def test_only_root_reads_the_checkout():
    assert run(["cat", ROOT / "Makefile"], user=CALLER).returncode != 0


def test_only_the_caller_is_in_the_group():
    assert "mcp-callers" in run(["id"], user=CALLER).stdout
    assert "mcp-callers" not in run(["id"], user=OUTSIDER).stdout


@pytest.mark.parametrize("address", network.REMOTE)
def test_every_remote_address_answers(servers, address):
    servers.echo(address, 7)
    with socket.create_connection((address, 7), timeout=30) as connection:
        connection.sendall(b"x")
        assert connection.recv(1) == b"x"


def test_an_https_server_is_found_by_name_and_trusted(servers, dns):
    servers.https("api.example.com", lambda exchange: exchange.reply(exchange.body.upper()))
    context = ssl.create_default_context()
    with urllib.request.urlopen("https://api.example.com/", b"hello", context=context) as reply:
        assert reply.read() == b"HELLO"
    assert "api.example.com" in dns.queries


def test_the_log_is_captured(syslog):
    run(["logger", "from the caller"], user=CALLER, check=True)
    assert syslog.wait_for("from the caller")


def test_changes_to_the_host_are_taken_back(host):
    kept = host.write("/srv/kept", "before")
    with type(host)() as inner:
        inner.write(kept, "after", mode=0o600)
        made = inner.write("/srv/new/deep/file", "")
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("before", 0o644)
    assert not made.parents[1].exists()


def test_a_raw_session_speaks_to_a_reference_server():
    with Session(EVERYTHING) as session:
        session.initialize()
        assert "é" in session.call("echo", {"message": "é"})["content"][0]["text"]


@pytest.mark.parametrize("era", ["legacy", "auto"])
def test_the_official_clients_speak_to_a_reference_server(era):
    [listed] = official_client(era, EVERYTHING, [["listTools"]])
    assert "echo" in [tool["name"] for tool in listed["tools"]]


def test_every_user_may_import_pythons_mcp_package():
    run([python_with_mcp(), "-c", "import mcp"], user=OUTSIDER, check=True)
