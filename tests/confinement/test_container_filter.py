"""deploy/seccomp.json, the filter around a container, against the one around each plugin."""

import json
import re

from support import ROOT


def test_a_container_allows_exactly_what_a_plugin_may_call_beside_the_making_of_jails():
    table = (ROOT / "loader/filter/table.c").read_text().split("filter_table[] = {")[1]
    rows = re.findall(r"\b(ALLOW|ABSENT|KILL|ROW|SET_ID\w*)\(.*?CALLS\((.*?)\)", table, re.DOTALL)
    # A macro outside the table has clone.
    plugins = {"clone"}.union(*(re.findall(r'"(\w+)"', calls) for kind, calls in rows
                                if kind not in ("ABSENT", "KILL")))
    _making_jails, *rules = json.loads((ROOT / "deploy/seccomp.json").read_text())["syscalls"]
    assert {name for rule in rules for name in rule["names"]} == plugins
