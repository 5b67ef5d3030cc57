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


def outcomes_in(folder):
    files = sorted(folder.glob("*"))
    programs = [path for path in files if path.is_file() and path.stat().st_mode & 0o100]
    if not programs:
        return [pytest.param("not ok", f"{folder} holds no program", id="there_are_unit_tests")]
    return [row for path in programs for row in outcomes(path)]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_cmocka:
        metafunc.parametrize("verdict, output", outcomes_in(paths.BUILD / "tests/unit"))


def test_an_empty_folder_of_unit_tests_fails_the_run(tmp_path):
    [row] = outcomes_in(tmp_path)
    with pytest.raises(pytest.fail.Exception, match="holds no program"):
        test_cmocka(*row.values)


def test_cmocka(verdict, output):
    if verdict == "skipped":
        pytest.skip("the C test skipped itself")
    if verdict != "ok":
        pytest.fail(output, pytrace=False)
