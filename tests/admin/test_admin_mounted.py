"""Policy that a container takes from /config at each start."""

import pytest
from support import paths, switchboard
from support.gateway import CLIENTS, add_client

MANIFEST = paths.MANIFESTS / "echo.ini"
SECRETS = paths.SECRETS / "echo.env"
PINS = paths.POLICY / "tools/echo.json"
PROFILE = paths.PROFILES / "spare.ini"


def files():
    """With the folders' times, which show even a file that was made and removed again."""
    return {path: path.lstat().st_mtime_ns for path in paths.POLICY.rglob("*")}, set(
        paths.PLUGINS.glob("*.so"))


@pytest.mark.parametrize("link, command", [
    (CLIENTS / "chat.ini", "client rotate chat"), (CLIENTS / "chat.ini", "client remove chat"),
    (SECRETS, "secret set echo B"), (SECRETS, "secret remove echo A"),
    (SECRETS, "plugin remove echo"), (MANIFEST, "plugin set echo --state"),
    (MANIFEST, "plugin remove echo"), (PINS, "plugin remove echo"), (PINS, "tools pin echo"),
    (MANIFEST, f"plugin add echo {paths.PLUGINS}/hash.so --profile=local --replace"),
    (PROFILE, "profile remove spare"),
], ids=lambda value: getattr(value, "name", None))
def test_a_change_that_a_restart_would_undo_is_refused(host, link, command):
    host.library("echo", paths.PLUGINS / "hash.so")
    host.manifest("echo", "[plugin]\nprofiles = disconnected\n[tools]\n")
    add_client(host, "chat", "--plugin=hash:disconnected", "--one-user")
    host.write(SECRETS, "A=1\n", mode=0o600)
    host.write(PINS, "{}\n")
    host.write(PROFILE, "[profile]\nuser = mcp-spare\nnetwork = none\n")
    name, text = link.relative_to(paths.POLICY), link.read_text()
    copy = host.write(f"/run/switchboard-config/{name}", text, mode=0o600)
    link.unlink()
    link.symlink_to(copy)
    before = files()
    done = switchboard(*command.split(), input="value")
    assert done.returncode == 1 and f"comes from /config/{name}" in done.stderr
    assert link.is_symlink() and link.read_text() == text and files() == before
