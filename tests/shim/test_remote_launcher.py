"""docs/remote.md, with the world's host as the plugin host and the chat server outside it."""

import hashlib
import pwd

import pytest
from bench.probes import jail_processes
from support import (BUILD, OUTSIDER, Session, follow_guide, in_namespace, network, run,
                     wait_until)
from support.two_users import between_two_users

PAGE = "docs/remote.md"
SSH = ["ssh", "-T", "-i", "hash", "-o", "BatchMode=yes", "-o", "UserKnownHostsFile=known_hosts"]
ACCOUNT = "mcp-remote@plugins.example.com"


def start_sshd(host):
    unpacked = BUILD / "tests/shim/openssh"
    if "sshd" not in [entry.pw_name for entry in pwd.getpwall()]:
        host.user("sshd")
    host.folder("/run/sshd")
    key = host.preserve("/etc/ssh/ssh_host_ed25519_key")
    host.preserve(f"{key}.pub")
    key.unlink(missing_ok=True)
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    libraries = next(unpacked.rglob("libwrap.so.0")).parent
    host.spawn([unpacked / "usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", key,
                "-o", f"ListenAddress={network.HOST_LAN}", "-o", "PidFile=none"],
               env={"LD_LIBRARY_PATH": str(libraries)})
    wait_until(lambda: run(["ss", "-Hltn", "sport = 22"]).stdout, "sshd to listen")


@pytest.fixture(scope="module")
def chat_server(module_host):
    """The options that run a command as the chat server, which is no caller of the launcher."""
    with module_host.preserve("/etc/hosts").open("a") as hosts:
        print(network.HOST_LAN, "plugins.example.com", file=hosts)
    start_sshd(module_host)
    folder = module_host.folder(owner=OUTSIDER)
    module_host.preserve("/var/lib/mcp-remote")
    module_host.callback(run, ["userdel", "--force", "mcp-remote"])
    follow_guide(PAGE, "On the chat server: make a key", cwd=folder, user=OUTSIDER)
    follow_guide(PAGE, "On the plugin host: force the command", cwd=folder)
    return {"cwd": folder, "user": OUTSIDER}


def test_the_guide_reaches_a_plugin_on_another_host(host, chat_server):
    with in_namespace():
        done = follow_guide(PAGE, "On the chat server: call", **chat_server)
    assert done.stdout == hashlib.sha256(b"abc").hexdigest() + "\n"
    assert between_two_users(host, "hash") == "apart"


@pytest.mark.parametrize("words", ["", "id -a", "a --profile=external", '"; id; "', "$(id)"])
def test_the_clients_command_is_only_ever_an_instance_name(chat_server, words):
    with in_namespace():
        done = run(["chatserver-shim", "list", "--", *SSH, ACCOUNT, words], **chat_server)
    assert (done.returncode, done.stdout) == (125, "")
    assert "instance" in done.stderr and "uid=" not in done.stderr


def test_the_remote_jail_ends_with_the_connection(chat_server):
    with in_namespace(), Session([*SSH, ACCOUNT, "alice"], **chat_server) as session:
        session.initialize()
        assert jail_processes()
    wait_until(lambda: not jail_processes(), "the jail to go")
