"""The plugin notes.py behind a gateway, with one client that names its users in X-User."""

import hashlib
import json
from pathlib import Path

from support import switchboard, wait_until
from support.gateway import Gateway, add_client

ERAS = ("legacy", "modern")
NOTES = Path(__file__).with_name("notes.py").read_text()
ASKS = {"sampling": {}, "elicitation": {}}


def instance(user, client="chat"):
    return hashlib.sha256(f"{client}\0{user}".encode()).hexdigest()


def jails(*flags):
    return json.loads(switchboard("ps", "--caller=mcp-gateway", "--json", *flags, check=True).stdout)


class Site:
    """Has the plugins `legacy` and `modern`. `manifest` continues their [plugin] sections."""

    def __init__(self, host, settings="", manifest="", flags=(), profile="disconnected", **options):
        self.host = host
        self.profile = profile
        self.gates = host.folder()
        for era in ERAS:
            self.install(era, manifest)
        self.key = add_client(host, "chat", "--plugin=legacy", "--plugin=modern",
                              "--user-header=X-User", *flags)
        self.gateway = Gateway(host, settings, **options)

    def install(self, era, manifest=""):
        text = f"state = yes\n{manifest}\n[env]\nERA = {era}\n[read]\ngates = {self.gates}:/gates"
        self.host.python_plugin(NOTES, text, name=era, profiles=self.profile)

    def user(self, name="alice", plugin="modern", era="modern", capabilities=None, **headers):
        return self.gateway.user(plugin, self.key, {"X-User": name, **headers}, era, capabilities)

    def hold(self, user, gate="gate"):
        """Begins a call that lasts until the gate is opened, and returns once the plugin has it."""
        def count():
            return user.call("seen").count(f'"until": "{gate}"')

        before = count()
        connection = user.begin("wait", until=gate)
        self.host.callback(connection.close)
        wait_until(lambda: count() > before, "the call to arrive")
        return connection

    def open(self, gate="gate"):
        (self.gates / gate).touch()
