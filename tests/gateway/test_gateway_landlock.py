"""The gateway's confined programs get everything that this kernel's Landlock can deny."""

import ctypes

import pytest

from support import BUILD, compile_c, run

CREATE_RULESET, ASK_VERSION = 444, 1
ABI = ctypes.CDLL(None).syscall(CREATE_RULESET, None, 0, ASK_VERSION)
# Has a program use no more of Landlock than Debian 12's kernel offers.
AS_IF_ABI_2 = f"""
#include <dlfcn.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {{
    if (number == {CREATE_RULESET} && a == 0)
        return 2;
    return ((__typeof__(syscall) *)dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}}
"""


@pytest.mark.parametrize("target, since, allowed", [
    ("abstract", 6, ["none"]),
    ("named", 9, ["none"]),
    ("udp", 10, ["none", "fetcher"]),
])
def test_landlock_stops_a_socket_that_a_helper_already_has(host, target, since, allowed):
    if ABI < since:
        pytest.skip(f"it needs Landlock ABI {since}, and this kernel has {ABI}")
    assert [part for part in ("none", "server", "fetcher") if target in run(
        [BUILD / "tests/gateway/confined", part], cwd=host.folder(), check=True).stdout] == allowed


def test_no_helper_can_empty_a_file_where_landlock_does_not_cover_truncation(host):
    older = {"LD_PRELOAD": str(compile_c(AS_IF_ABI_2, host.folder() / "older.so"))}

    def empties_a_file(part):
        kept = host.write(host.folder() / "kept", "text")
        run([BUILD / "tests/gateway/confined", part], cwd=kept.parent, env=older, check=True)
        return kept.read_text() == ""

    parts = ("none", "server", "fetcher", "parser", "unwinder", "interpreter")
    assert list(filter(empties_a_file, parts)) == ["none"]
