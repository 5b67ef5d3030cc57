"""SWITCHBOARD_TEMPORARY_MOUNT, with which the image keeps users' data off its own file system."""

from admin_support import add_script, findings, mount
from support import paths


def errors(temporary):
    return findings("doctor", "error", env={"SWITCHBOARD_TEMPORARY_MOUNT": str(temporary)})


def test_a_write_grant_that_would_go_with_the_container_is_an_error_until_it_has_a_volume(host):
    root = host.folder()
    mount(host, root, "-t", "tmpfs", "-o", "mode=755", "none")
    notes, manual = (host.folder(root / name, owner="mcp-disconnected")
                     for name in ("notes", "manual"))
    add_script(host, "notes", "true", "--state", f"--write={notes}", f"--per-instance={notes}",
               f"--read={manual}")
    [error] = errors(root)
    assert f"what notes saves in {notes} would be lost" in error

    mount(host, notes, "--bind", host.folder(owner="mcp-disconnected"))
    assert errors(root) == []


def test_state_that_would_go_with_the_container_is_an_error(host):
    assert errors(paths.VARIABLE) == []
    add_script(host, "diary", "true", "--state")
    [error] = errors(paths.VARIABLE)
    assert f"what diary saves in {paths.VARIABLE} would be lost" in error
