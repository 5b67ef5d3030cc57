"""The gateway's unit, set up by the README's two commands."""

import hashlib
import json

import pytest
from guest.jail import CGROUPS
from guest.packaged import add_plugin

pytestmark = pytest.mark.timeout(1200)

UNIT = "mcp-switchboard-gateway"
CALL = """
const [key, user] = process.argv.slice(2);
const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
};
const headers = {
    "Authorization": `Bearer ${key}`, "X-OpenWebUI-User-Id": user,
    "Content-Type": "application/json", "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "sha256",
};
require("node:http").request("http://127.0.0.1:8700/mcp/hash", { method: "POST", headers },
    (response) => response.pipe(process.stdout),
).end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call",
                       params: { name: "sha256", arguments: { text: user }, _meta } }));
"""


def jails(machine):
    return machine.run(f"grep -l 'populated 1' {CGROUPS}/*-hash/cgroup.events").stdout.split()


def assert_answers(machine, key, user):
    machine.wait_for("ss -Htln 'sport = 8700' | grep -q .")
    reply = machine.check(f"node /root/call.js {key} {user}")
    assert hashlib.sha256(user.encode()).hexdigest() in reply, reply


@pytest.fixture
def key(machine):
    add_plugin(machine, "hash", limits="cgroup = required")
    machine.write("/root/call.js", CALL)
    yield json.loads(machine.check("switchboard client add webui --plugin=hash:external "
                                   "--user-header=X-OpenWebUI-User-Id --json"))["key"]
    machine.check(f"""
        systemctl disable --now {UNIT}; switchboard client remove webui
        rm /etc/mcp-switchboard/plugins/hash.ini""")


def test_the_unit_serves_a_jail_for_each_user_from_boot_and_leaves_none(machine, key):
    assert machine.run(f"systemctl is-enabled {UNIT}").stdout == "disabled\n"
    machine.check(f"systemctl enable --now {UNIT}")
    for user in "ann", "bob", "ann":
        assert_answers(machine, key, user)
    assert len(jails(machine)) == 2
    assert "content" not in machine.check("node /root/call.js wrong ann")

    machine.reboot()
    assert_answers(machine, key, "ann")
    machine.check("switchboard doctor >&2")
    machine.check(f"systemctl stop {UNIT}")
    assert jails(machine) == []
    assert machine.check(f"systemctl show -P Result {UNIT}") == "success\n"
