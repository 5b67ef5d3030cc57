"""The chat server's pages of the manual, followed as they are written."""

import hashlib
import re
import shutil

import pytest
from support import (CALLER, ROOT, compile_c, fenced_blocks, follow_guide, launcher, paths,
                     python_with_mcp, run)
from support.two_users import between_two_users

GUIDE = "docs/chat-server.md"
REFERENCE = "docs/libchatshim.md"
DIGEST = hashlib.sha256(b"abc").hexdigest()
LIBRARY = paths.PREFIX / "lib/libchatshim.so"


def test_the_guide_works_command_by_command(host):
    host.manifest("visits", "")
    host.callback(run, ["usermod", "--append", "--groups", "mcp-callers", CALLER], check=True)
    run(["gpasswd", "--delete", CALLER, "mcp-callers"], check=True)
    output = follow_guide(GUIDE, cwd=host.folder()).stdout
    for promised in fenced_blocks(GUIDE, "text"):
        assert promised in output
    assert f'"text": "{DIGEST}"' in output
    assert between_two_users(host, "visits") == "apart"


def test_the_node_snippet_works(host):
    folder = host.folder()
    (folder / "node_modules").symlink_to(paths.NODE_MODULES)
    script = host.write(folder / "chat.mjs", fenced_blocks(GUIDE, "js")[0])
    assert run(["node", script], user=CALLER, check=True).stdout == DIGEST + "\n"


def test_the_python_snippet_works():
    script = fenced_blocks(GUIDE, "python")[0]
    done = run([python_with_mcp(), "-c", script], user=CALLER, check=True)
    assert done.stdout == DIGEST + "\n"


def test_systemd_accepts_the_unit_and_knows_the_one_it_is_ordered_after(host):
    unit = fenced_blocks(GUIDE, "ini")[0]
    assert list((ROOT / "iptables").glob(re.search(r"After=(.*)", unit)[1] + "*"))
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    done = run(["systemd-analyze", "verify", host.write(host.folder() / "chat.service", unit)])
    assert done.returncode == 0 and "chat.service" not in done.stderr


def test_no_new_privileges_stops_the_launcher_as_the_guide_warns():
    done = run(["setpriv", "--no-new-privs", *launcher("disconnected", "hash")], user=CALLER)
    assert done.returncode == 125 and "NoNewPrivileges" in done.stderr


def test_instances_share_a_shared_write_grant(host):
    shared = host.folder(owner="mcp-disconnected")
    plugin = host.shell_plugin("echo >>/shared/log; wc -l </shared/log",
                               f"state = yes\n[write]\nall = {shared}:/shared\nall.shared = yes",
                               profiles="disconnected")
    counts = [run(launcher("disconnected", plugin, f"--instance={name}"), user=CALLER).stdout
              for name in ("alice", "bob")]
    assert counts == ["1\n", "2\n"]


@pytest.mark.parametrize("section, lines", [
    ("In an event loop", ["tools/call: answered", "tools/list: answered"]),
    ("The warm pool", ["tools/list: answered"]),
])
def test_the_references_programs_work(host, section, lines):
    flags = run(["pkg-config", "--cflags", "--libs", "chatshim"], check=True).stdout.split()
    program = compile_c(fenced_blocks(REFERENCE, "c", section)[0], host.folder() / "example",
                        ["-Wall", "-Werror", *flags], shared=False)
    assert sorted(run([program], user=CALLER, check=True).stdout.splitlines()) == lines


def test_the_library_has_a_soname_and_exports_just_what_the_manual_documents():
    symbols = run(["nm", "--dynamic", "--defined-only", LIBRARY], check=True).stdout
    exported = set(re.findall(r" [^A] (\w+)", symbols))
    header = (paths.PREFIX / "include/chatshim.h").read_text()
    types = {"chatshim_handler", "chatshim_starter"}
    assert exported == set(re.findall(r"\b(chatshim_\w+)\(", header)) - types
    manual = (ROOT / REFERENCE).read_text()
    assert [name for name in exported if name not in manual] == []
    assert "soname: [libchatshim.so.0]" in run(["readelf", "--dynamic", LIBRARY]).stdout
