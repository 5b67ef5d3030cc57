"""Turns Codex's configuration into JSON for `switchboard import`, and the new entries back.

Usage: toml_bridge.py read|write

`read` takes the file's bytes in base64. A failure is one line on stderr, which quotes no value.
"""

from __future__ import annotations

import base64
import codecs
import importlib
import json
import re
import sys
from typing import Any


def decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except UnicodeError:
        sys.exit("this is not UTF-8; save the file as UTF-8")


def read() -> None:
    if sys.version_info < (3, 11):
        sys.exit("reading TOML takes Python 3.11 or newer; install that as /usr/bin/python3")
    text = decode(base64.b64decode(sys.stdin.read()))
    if text.lstrip().startswith("`"):
        sys.exit("this is a Markdown code block; remove the lines of backticks around the TOML")
    try:
        document = importlib.import_module("tomllib").loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"\((at [a-z0-9, ]+)\)$", str(error))
        sys.exit(f"this is not TOML {place[1] if place else 'throughout'}; look there for a "
                 "wrong quote, a lone backslash or a key that is given twice")
    json.dump({"mcp_servers": document.get("mcp_servers", {})}, sys.stdout, default=str)


def quote(text: str) -> str:
    plain = re.compile(r'[^"\\]')
    return '"' + "".join(each if " " <= each <= "~" and plain.match(each) else f"\\U{ord(each):08x}"
                         for each in text) + '"'


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else quote(name)


def value(item: Any) -> str:
    if isinstance(item, str):
        return quote(item)
    if isinstance(item, list):
        return "[" + ", ".join(map(value, item)) + "]"
    if isinstance(item, dict):
        return "{ " + ", ".join(f"{key(name)} = {value(item[name])}" for name in item) + " }"
    return json.dumps(item)


def write() -> None:
    print("\n".join(
        f"[{key(outer)}.{key(label)}]\n"
        + "".join(f"{key(name)} = {value(item)}\n" for name, item in entry.items())
        for outer, entries in json.load(sys.stdin).items() for label, entry in entries.items()
    ), end="")


if __name__ == "__main__":
    {"read": read, "write": write}[sys.argv[1]]()
