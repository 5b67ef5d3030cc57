"""A gateway in service, as release 0.2.0 sets one up: clients, pins, users' state and a record."""

import shutil
from pathlib import Path

from gateway.gateway_tokens import AUDIENCE, ISSUER, SECRET, key_set, token
from support import ROOT, Host, switchboard
from support.gateway import Gateway, User, add_client

PLUGIN = "journal"
# Each user as a client and a name. The same name at another client is another user.
USERS = [("chat", "alice"), ("chat", "Bø"), ("single", ""), ("oauth", "alice"), ("webui", "alice")]


class GatewaySite:
    """Made by the commands of the release that is installed. Each user writes one entry."""

    def __init__(self, host: Host, work: Path) -> None:
        host.write(work / PLUGIN / "main.py", (ROOT / "tests/support/diary.py").read_text())
        switchboard("plugin", "add", PLUGIN, work / PLUGIN, "--profile=disconnected", "--state",
                    "--tools=pin=yes", "--", "/usr/bin/python3", "/app/main.py", check=True)
        switchboard("tools", "pin", PLUGIN, check=True)
        secret = host.write(work / "jwt-secret", SECRET, mode=0o640)
        shutil.chown(secret, group="mcp-gateway")
        keys = host.write(work / "keys.json", key_set("RS256"))
        jwt = [f"--jwt-issuer={ISSUER}", f"--jwt-audience={AUDIENCE}"]
        clients: dict[str, list[str]] = {
            "chat": ["--user-header=X-User"], "single": [],
            "oauth": [*jwt, f"--jwt-keys={keys}"],
            "webui": [*jwt, f"--jwt-keys={secret}", "--jwt-header=X-User-Jwt"]}
        self.keys = {name: add_client(host, name, f"--plugin={PLUGIN}", *flags)
                     for name, flags in clients.items()}
        with Host() as running:
            gateway = Gateway(running)
            for client, name in USERS:
                self.user(gateway, client, name).call("write", entry=f"{name}@{client}")
        self.log = switchboard("log", check=True).stdout
        self.json_log = switchboard("log", "--json", check=True).stdout

    def user(self, gateway: Gateway, client: str, name: str, forged: bool = False) -> User:
        """With `forged`, the user has a wrong key or a token signed with one."""
        if client == "oauth":
            return gateway.user(PLUGIN, token("ES256" if forged else "RS256", sub=name))
        if client == "webui":
            jwt = token("HS256", "x" * 64 if forged else SECRET, sub=name)
            return gateway.user(PLUGIN, self.keys[client], {"X-User-Jwt": jwt})
        key = self.keys[client] + ("x" if forged else "")
        return gateway.user(PLUGIN, key, {"X-User": name.encode().decode("latin-1") or None})
