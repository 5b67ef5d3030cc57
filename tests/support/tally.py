"""The pytest plugins with which tests/run shares work between worlds and adds up the results."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pytest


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


class Sharer:
    """Runs only the files that this world is the first to claim."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _claimed(self, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        for path, tests in itertools.groupby(items, lambda item: item.path):
            try:
                (self._folder / f"claim.{path.name}").mkdir()
            except FileExistsError:
                continue
            yield from tests

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        ordered = sorted(session.items, key=lambda item: item.path)
        for item, following in itertools.pairwise(itertools.chain(self._claimed(ordered), [None])):
            assert item
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return True
