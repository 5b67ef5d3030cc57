"""Runs the cmocka programs in $(BUILD)/tests/unit, and reports each of their tests as one."""

import re

import pytest
from support import ROOT, paths, run

RESULT = re.compile(r"^(ok|not ok) \d+ (-|# SKIP) (\S+)", re.MULTILINE)


def outcomes(program):
    done = run([program], cwd=ROOT, env={"CMOCKA_MESSAGE_OUTPUT": "TAP"}, timeout=240)
    output = done.stdout + done.stderr
    found = [
        (name, "skipped" if mark != "-" else verdict)
        for verdict, mark, name in RESULT.findall(done.stdout)
    ]
    # A crash, or a leak found at exit, belongs to no single test.
    explained = any(verdict == "not ok" for _, verdict in found)
    if not found or (done.returncode != 0 and not explained):
        found.append(("runs_to_a_clean_end", "not ok"))
    return [pytest.param(verdict, output, id=f"{program.name}:{name}") for name, verdict in found]


def pytest_generate_tests(metafunc):
    files = sorted((paths.BUILD / "tests/unit").glob("*"))
    programs = [path for path in files if path.is_file() and path.stat().st_mode & 0o100]
    metafunc.parametrize("verdict, output", [row for path in programs for row in outcomes(path)])


def test_cmocka(verdict, output):
    if verdict == "skipped":
        pytest.skip("the C test skipped itself")
    if verdict != "ok":
        pytest.fail(output, pytrace=False)
