"""Checks that each folder of C sources includes only what the layout allows it.

    tests/lint/layout.py FILE...
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A name that ends in a slash stands for all below it. A file may include what its own top folder
# holds, the C library, and what any row that covers it names.
MAY_INCLUDE = {
    "base/": "bsd/",
    "os/": "base/ bsd/",
    "policy/": "base/ bsd/ iniparser/",
    "policy/client_hashes.c": "sha2.h",
    "plan/": "base/ policy/ bsd/ sha2.h",
    "wire/": "base/ policy/ bsd/",
    "launcher/": "base/ policy/ plan/ wire/ iptables/probe.h bsd/ sha2.h sys/capability.h",
    "launcher/builder/authority.c": "nettle/",
    "loader/": "base/ wire/ bsd/ sha2.h",
    "loader/filter/": "seccomp.h",
    "iptables/": "base/ os/ policy/ bsd/ sha2.h",
    "iptables/keeper/": "nftables/",
    "mcp/": "base/ jansson.h",
    "proxy/": "base/ policy/ wire/ bsd/ llhttp.h openssl/",
    "guard/": "base/ policy/ wire/ mcp/ bsd/ sha2.h jansson.h",
    "chatserver-shim/": "base/ mcp/ jansson.h",
    "chatserver-shim/programs/pool-check.c": "policy/",
    "gateway/": "base/ policy/ mcp/ chatserver-shim/chatshim.h bsd/ jansson.h seccomp.h",
    "gateway/fetcher/": "curl/",
    "gateway/server/": "microhttpd.h jose/",
    "plugins/": "base/ mcp/ jansson.h",
    "plugins/examples/": "mcp-plugin.h curl/ postgresql/ sha2.h",
    "admin/": "base/ os/ policy/ plan/ wire/ iptables/ mcp/ chatserver-shim/chatshim.h "
              "bsd/ sha2.h jansson.h seccomp.h",
    "admin/author/backtrace.c": "elfutils/",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]?([^">\s]+)')


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def system_headers() -> set[str]:
    """Those of the C library, the kernel and the compiler."""
    packaged = output("dpkg-query", "--listfiles", "libc6-dev", "linux-libc-dev")
    compilers = os.listdir(output("gcc", "-print-file-name=include"))
    return {*re.findall(r"^/usr/include/(?:\w+-linux-\w+/)?(.+\.h)$", packaged, re.M), *compilers}


def covers(name: str, path: str) -> bool:
    return path.startswith(name) if name.endswith("/") else path == name


def included(source: Path) -> Iterator[tuple[int, str]]:
    """Each header's line, and its name from the top of the tree, however the source spells it."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            beside = source.parent / match[1]
            is_beside = '"' in match[0] and beside.is_file()
            yield number, os.path.normpath(beside if is_beside else match[1])


def faults(source: Path, system: set[str]) -> Iterator[str]:
    folder = f"{source.parts[0]}/"
    if folder not in MAY_INCLUDE:
        yield f"{source}: its folder is not in the layout; give it a row in tests/lint/layout.py"
        return
    allowed = [name for row, names in MAY_INCLUDE.items() if covers(row, str(source))
               for name in names.split()]
    for number, header in included(source):
        if header not in system and not any(covers(name, header) for name in [folder, *allowed]):
            yield f"{source}:{number}: may not include {header}, only {', '.join(allowed)}"


def main() -> None:
    system = system_headers()
    if found := [fault for name in sys.argv[1:] for fault in faults(Path(name), system)]:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
