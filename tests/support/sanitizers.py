"""The pytest plugin that fails a test, or else the run, on a sanitizer's report from any process.

tests/sanitizers/reports.c writes the reports. A test that cannot hold under ASan is marked
`@pytest.mark.unsanitized("why")`, and a sanitized run skips it.
"""

import mmap
import re
import struct
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import paths
from .process import run

IS_SANITIZED = (paths.WORLD / "sanitized").exists()
REPORTS = Path("/run/sanitizer-reports")
COUNT = struct.Struct("Q")
WRITTEN, SEEN, TEXT = 0, 8, 16  # the offsets in struct reports
BARE_FRAME = re.compile(r"(?<=  )\((/\S+)\+(0x[0-9a-f]+)\)$", re.MULTILINE)


def _locate(frame: re.Match[str]) -> str:
    """A process that may open no file cannot read its own symbols."""
    found = run(["addr2line", "--pretty-print", "--functions", "--exe", frame[1], frame[2]])
    return f"{found.stdout.strip()} {frame[0]}"


def new_reports() -> str:
    """What the sanitizers have printed since the last call."""
    with REPORTS.open("r+b") as file, mmap.mmap(file.fileno(), 0) as shared:
        start = end = COUNT.unpack_from(shared, SEEN)[0]
        while (written := COUNT.unpack_from(shared, WRITTEN)[0]) != end:
            end = written
            time.sleep(0.2)  # for the rest of a report that is under way
        COUNT.pack_into(shared, SEEN, end)
        text = shared[TEXT + start:TEXT + end].decode(errors="replace")
    if end > start and not text:
        return f"{REPORTS} is too full for one more report"
    return BARE_FRAME.sub(_locate, text)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if IS_SANITIZED and (mark := item.get_closest_marker("unsanitized")):
            item.add_marker(pytest.mark.skip(reason=f"under a sanitizer, {mark.args[0]}"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    if reports := new_reports():
        failure = report.longreprtext if report.failed else ""
        report.outcome = "failed"
        report.longrepr = f"A sanitizer has reported:\n{reports}\n{failure}"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    if reports := new_reports():
        print(f"\nAfter the last test, a sanitizer has reported:\n{reports}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
