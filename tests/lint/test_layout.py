"""`make lint-layout`, on small trees of its own."""

import pytest
from support import ROOT, run


def lint(tree, source, line):
    for name, text in {"lib/policy/name.h": "", "tests/lint/build.mk": None, "Makefile": None,
                       "tests/lint/layout.py": None, source: f"{line}\n"}.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text((ROOT / name).read_text() if text is None else text)
    return run(["make", "--silent", "lint-layout"], cwd=tree)


@pytest.mark.parametrize("line, allowed, refused", [
    ('#include "lib/policy/name.h"', "lib/plan/a.c", "lib/base/a.c"),
    ('#include "../policy/name.h"', "lib/wire/a.h", "lib/os/a.h"),
    ("  #  include <lib/policy/name.h>", "jail/guard/a.c", "lib/mcp/a.c"),
    ("#include <jansson.h>", "lib/mcp/a.c", "lib/base/a.c"),
    ("#include <openssl/ssl.h>", "jail/proxy/a.c", "jail/builder/a.c"),
    ('#include "iptables/probe.h"', "jail/supervisor/a.c", "jail/proxy/a.c"),
    ('#include "iptables/rules.h"', "admin/commands/a.c", "jail/supervisor/a.c"),
    ('#include "lib/policy/name.h"', "chatserver-shim/programs/pool-check.c",
     "chatserver-shim/a.c"),
    ('#include "chatserver-shim/session.h"', "chatserver-shim/a.c", "gateway/a.c"),
])
def test_a_folder_includes_only_what_its_row_allows(tmp_path, line, allowed, refused):
    assert lint(tmp_path, allowed, line).returncode == 0
    done = lint(tmp_path, refused, line)
    assert done.returncode != 0 and f"{refused}:1: may not include" in done.stderr


def test_a_folder_of_sources_needs_a_row(tmp_path):
    assert lint(tmp_path, "lib/base/a.c", "#include <sys/stat.h>").returncode == 0
    done = lint(tmp_path, "extras/a.c", "#include <sys/stat.h>")
    assert done.returncode != 0 and "extras/a.c: its folder is not in the layout" in done.stderr
