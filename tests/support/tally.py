"""The pytest plugins with which tests/run shares work between worlds and adds up the results."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from _pytest.terminal import TerminalReporter


class Counter:
    """Counts each test once, by its worst phase."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._outcomes: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed or self._outcomes.get(report.nodeid, "passed") == "passed":
            self._outcomes[report.nodeid] = report.outcome

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._outcomes[report.nodeid] = report.outcome

    def pytest_sessionfinish(self) -> None:
        outcomes = list(self._outcomes.values())
        counts = [str(outcomes.count(kind)) for kind in ("passed", "failed", "skipped")]
        self._path.write_text(" ".join(counts) + "\n")


def _lot(item: pytest.Item) -> tuple[int, str]:
    """Orders the lots, longest first. A file without the mark `lot` is one of its own."""
    mark = item.get_closest_marker("lot")
    return (-mark.kwargs["minutes"], mark.args[0]) if mark else (0, str(item.path))


def _processor_seconds() -> float:
    """Those of all that runs or has run in this world."""
    ticks = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, status.read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Sharer:
    """Runs only the lots that this world is the first to claim, and tells what each file cost."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._costs: dict[str, tuple[float, float]] = {}

    def _claimed(self, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        for (_, name), tests in itertools.groupby(items, _lot):
            try:
                (self._folder / f"claim.{Path(name).name}").mkdir()
            except FileExistsError:
                continue
            yield from tests

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        ordered = sorted(session.items, key=lambda item: (_lot(item), item.path))
        began, used = time.monotonic(), _processor_seconds()
        for item, following in itertools.pairwise(itertools.chain(self._claimed(ordered), [None])):
            assert item
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if not following or following.path != item.path:
                now, total = time.monotonic(), _processor_seconds()
                self._costs[item.nodeid.split("::")[0]] = (now - began, total - used)
                began, used = now, total
        return True

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        terminalreporter.section("slowest files: seconds, and processor-seconds")
        for name in sorted(self._costs, key=self._costs.__getitem__, reverse=True)[:20]:
            seconds, used = self._costs[name]
            terminalreporter.line(f"{seconds:5.0f} {used:5.0f}  {name}")
