"""Where things are in the world."""

import os
from pathlib import Path

WORLD = Path("/run/world")
CACHE = WORLD / "cache"  # ~/.cache/mcp-switchboard, read-only
ROOT = Path(__file__).resolve().parents[2]
BUILD_NAME = os.environ.get("BUILD", "build")  # as make knows it
BUILD = ROOT / BUILD_NAME

PREFIX = Path("/usr/local")
LAUNCHER = PREFIX / "bin/launcher"
LIBEXEC_ROOT = PREFIX / "libexec/mcp-switchboard"
LIBEXEC = LIBEXEC_ROOT / (BUILD / "lib/base/build_id.h").read_text().split('"')[1]
DATA = PREFIX / "share/mcp-switchboard"

POLICY = Path("/etc/mcp-switchboard")
PROFILES = POLICY / "profiles"
MANIFESTS = POLICY / "plugins"
SECRETS = POLICY / "secrets"
PLUGINS = Path("/opt/plugins")
VARIABLE = Path("/var/lib/mcp-switchboard")
STATE = VARIABLE / "state"

# Root's, read-only and open to all users, so a manifest may name them.
NODE = Path("/opt/test-node")
NODE_MODULES = NODE / "node_modules"
PYTHON = Path("/opt/test-python")
