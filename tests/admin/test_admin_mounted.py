"""Policy that a container takes from /config at each start."""

import pytest
from support import paths, switchboard
from support.gateway import CLIENTS, add_client


@pytest.mark.parametrize("command", [
    "client rotate chat", "client remove chat", "secret set echo B", "secret remove echo A",
    "plugin set echo --state", "plugin remove echo", "secret: plugin remove echo"])
def test_a_change_that_a_restart_would_undo_is_refused(host, command):
    host.shell_plugin("cat", name="echo")
    add_client(host, "chat", "--plugin=hash:disconnected")
    secrets = host.write(paths.SECRETS / "echo.env", "A=1\n", mode=0o600)
    link = {"secret": secrets, "client": CLIENTS / "chat.ini",
            "plugin": paths.MANIFESTS / "echo.ini"}[command.split()[0].rstrip(":")]
    name, text = link.relative_to(paths.POLICY), link.read_text()
    copy = host.write(f"/run/switchboard-config/{name}", text, mode=0o600)
    link.unlink()
    link.symlink_to(copy)
    done = switchboard(*command.split(":")[-1].split(), input="value")
    assert done.returncode == 1 and f"comes from /config/{name}" in done.stderr
    assert link.is_symlink() and link.read_text() == text
