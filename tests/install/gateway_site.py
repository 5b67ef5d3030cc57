"""A gateway in service, as release 0.2.0 sets one up: clients, pins, users' state and a record."""

import base64
import hmac
import json
import shutil
import time
from pathlib import Path

from support import ROOT, Host, switchboard
from support.gateway import Gateway, User, add_client

PLUGIN = "journal"
ISSUER = "https://login.example.com"
AUDIENCE = "https://plugins.example.com"
JWT_SECRET = "0123456789abcdef" * 4
# Each user as a client and a name. The same name at another client is another user.
USERS = [("chat", "alice"), ("chat", "Bø"), ("single", ""), ("oauth", "alice"), ("webui", "alice")]


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def token(subject: str, secret: str) -> str:
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": subject, "exp": time.time() + 600}
    text = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
    return f"{text}.{encode(hmac.digest(secret.encode(), text.encode(), 'sha256'))}"


class GatewaySite:
    """Made by the commands of the release that is installed. Each user writes one entry."""

    def __init__(self, host: Host, work: Path) -> None:
        host.write(work / PLUGIN / "main.py", (ROOT / "tests/support/diary.py").read_text())
        switchboard("plugin", "add", PLUGIN, work / PLUGIN, "--profile=disconnected", "--state",
                    "--tools=pin=yes", "--", "/usr/bin/python3", "/app/main.py", check=True)
        switchboard("tools", "pin", PLUGIN, check=True)
        secret = host.write(work / "jwt-secret", JWT_SECRET, mode=0o640)
        shutil.chown(secret, group="mcp-gateway")
        jwt = [f"--jwt-keys={secret}", f"--jwt-issuer={ISSUER}", f"--jwt-audience={AUDIENCE}"]
        clients = {"chat": ["--user-header=X-User"], "single": [], "oauth": jwt,
                   "webui": [*jwt, "--jwt-header=X-User-Jwt"]}
        self.keys = {name: add_client(host, name, f"--plugin={PLUGIN}", *flags)
                     for name, flags in clients.items()}
        with Host() as running:
            gateway = Gateway(running)
            for client, name in USERS:
                self.user(gateway, client, name).call("write", entry=f"{name}@{client}")
        self.log = switchboard("log", check=True).stdout
        self.json_log = switchboard("log", "--json", check=True).stdout

    def user(self, gateway: Gateway, client: str, name: str, forged: bool = False) -> User:
        """With `forged`, the user has a wrong key or a token with a wrong signature."""
        jwt = token(name, "x" * 64 if forged else JWT_SECRET)
        if client == "oauth":
            return gateway.user(PLUGIN, jwt)
        if client == "webui":
            return gateway.user(PLUGIN, self.keys[client], {"X-User-Jwt": jwt})
        key = self.keys[client] + ("x" if forged else "")
        return gateway.user(PLUGIN, key, {"X-User": name.encode().decode("latin-1") or None})
