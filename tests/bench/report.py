"""Collects the results as Markdown, shows them as they come, and puts them into the manual."""

import re
from collections.abc import Sequence
from pathlib import Path

GENERATED = re.compile(r"(?<=<!-- make bench writes from here -->\n).*(?=<!-- to here -->)", re.S)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f}"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.1f}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.2f}"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [head, ["---"] + ["--:"] * (len(head) - 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []
        self._targets: list[list[str]] = []
        self._sections: list[str] = []

    def section(self, title: str, note: str, head: Sequence[str],
                rows: Sequence[Sequence[str]]) -> None:
        self._sections.append(f"### {title}\n\n{note}\n\n{_table(head, rows)}")
        print(self._sections[-1])

    def at_most(self, promise: str, measured: float, limit: float) -> None:
        met = measured <= limit
        shown = f"{measured:.2f}" if isinstance(measured, float) else str(measured)
        self._targets.append([promise, f"{limit:g}", shown, "met" if met else "**missed**"])
        if not met:
            self.missed.append(f"{promise}: {shown}, above {limit:g}")

    def targets(self) -> str:
        return "### Targets\n\n" + _table(["", "At most", "Measured", ""], self._targets)

    def write(self, template: Path, page: Path, preface: str) -> None:
        text = "\n".join(["", preface, "", self.targets(), *self._sections, ""])
        rewritten, count = GENERATED.subn(lambda _: text, template.read_text())
        if count != 1:
            raise RuntimeError(f"{template} has lost the marks around its generated part")
        page.write_text(rewritten)
