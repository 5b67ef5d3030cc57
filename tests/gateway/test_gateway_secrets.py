"""A changed secret replaces the jails of its own plugin, and no others."""

import os
import signal
import time

import pytest
from support import paths, switchboard, wait_until
from support.gateway import Gateway, add_client
from support.jails import family, statuses

SERVER = """
import json, os, sys, uuid
life = uuid.uuid4().hex
for line in sys.stdin:
    request = json.loads(line)
    result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "tools": [],
              "resultType": "complete",
              "content": [{"type": "text", "text": f"{os.environ.get('TOKEN')} {life}"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))
"""
NOTICED_WITHIN = 0.15


def serve(host, **options):
    """A user of each of two plugins."""
    for name in ("ours", "other"):
        host.python_plugin(SERVER, name=name, profiles="disconnected")
        host.secrets(name, "TOKEN=first\nMORE=1\n")
    key = add_client(host, "chat", "--plugin=ours", "--plugin=other", "--user-header=X-User")
    gateway = Gateway(host, **options)
    return gateway, *(gateway.user(name, key, {"X-User": "alice"}) for name in ("ours", "other"))


@pytest.mark.parametrize("user", ["root", "mcp-gateway"])
def test_a_command_replaces_only_the_jails_whose_secret_has_a_new_value(host, user):
    _, ours, other = serve(host, user=user)
    lives = ours.call("life"), other.call("life")
    assert "Nothing changed" in switchboard("secret", "set", "ours", "TOKEN", input="first").stdout
    assert ours.call("life") == lives[0]
    switchboard("secret", "set", "ours", "TOKEN", input="second", check=True)
    assert ours.call("life").startswith("second ")
    switchboard("secret", "remove", "ours", "TOKEN", check=True)
    assert ours.call("life").startswith("None ")
    assert other.call("life") == lives[1]


@pytest.mark.parametrize("way", ["in place", "by rename", "behind a link"])
def test_a_secret_that_an_agent_rotates_takes_effect_if_its_value_is_new(host, way):
    _, ours, other = serve(host)
    path = paths.SECRETS / "ours.env"
    vault = host.folder(mode=0o700)

    def rotate(text):
        if way == "in place":
            path.write_text(text)
        elif way == "by rename":
            host.write(paths.SECRETS / ".next", text, 0o600).rename(path)
        else:
            (vault / "next").symlink_to(host.write(vault / str(hash(text)), text, 0o600))
            (vault / "next").rename(vault / "current")

    if way == "behind a link":
        rotate(path.read_text())
        path.unlink()
        path.symlink_to(vault / "current")
    lives = ours.call("life"), other.call("life")
    rotate("# Renewed.\nMORE='1'\nTOKEN=first\n")
    time.sleep(NOTICED_WITHIN)
    assert ours.call("life") == lives[0]
    rotate("TOKEN=second\nMORE=1\n")
    wait_until(lambda: ours.call("life").startswith("second "), "the new secret")
    assert other.call("life") == lives[1]


def test_the_reader_of_secrets_is_confined_and_ends_with_the_gateway(host):
    gateway, ours, _ = serve(host)
    ours.call("life")
    (pid, reader), = [(pid, fields) for pid, fields in family(gateway.process.pid).items()
                      if "0" in fields["Uid"].split()]
    assert reader["Name"] == "gateway-secret-"
    assert (int(reader["CapPrm"], 16), reader["NoNewPrivs"], reader["Seccomp"]) == (0, "1", "2")
    gateway.stop()
    wait_until(lambda: pid not in statuses(), "the reader to end")


def test_a_reader_that_hangs_stops_no_user_and_its_late_answer_replaces_no_jail(host):
    gateway, ours, other = serve(host)
    lives = ours.call("life"), other.call("life")
    reader, = [pid for pid, fields in family(gateway.process.pid).items()
               if fields["Name"] == "gateway-secret-"]
    os.kill(reader, signal.SIGSTOP)
    try:
        time.sleep(NOTICED_WITHIN)
        assert (ours.call("life"), other.call("life")) == lives
        assert gateway.log.count("take too long to read") == 1
    finally:
        os.kill(reader, signal.SIGCONT)
    time.sleep(NOTICED_WITHIN)
    assert (other.call("life"), ours.call("life")) == lives[::-1]
    (paths.SECRETS / "ours.env").write_text("TOKEN=second\n")
    wait_until(lambda: ours.call("life").startswith("second "), "the new secret")
