"""Helpers for tests, which run as root in the throwaway world.

    from support import Session, launch, launcher

    def test_a_plugin_is_not_root(host):
        name = host.shell_plugin("id -un")
        assert launch("disconnected", name).stdout == "mcp-disconnected\\n"

conftest.py has the fixtures: host, module_host, servers, dns, authority and syslog. No user but
root can read the checkout or pytest's tmp_path: use host.folder() and host.copy() for the others.
"""

from . import network, paths
from .certificates import Authority
from .dns import Dns
from .guide import fenced_blocks, follow_guide
from .host import Host, compile_c
from .mcp import Session, official_client, python_with_mcp
from .network import in_namespace
from .paths import BUILD, ROOT
from .process import CALLER, OUTSIDER, launch, launcher, run, spawn, switchboard, wait_until
from .servers import Exchange, Servers
from .syslog import Syslog

__all__ = [
    "BUILD", "CALLER", "OUTSIDER", "ROOT", "Authority", "Dns", "Exchange", "Host", "Servers",
    "Session", "Syslog", "compile_c", "fenced_blocks", "follow_guide", "in_namespace", "launch",
    "launcher", "network", "official_client", "paths", "python_with_mcp", "run", "spawn",
    "switchboard", "wait_until",
]
