"""Lists the files of each program in reading order, with their lines of code.

The files are those that the linker really took, by the program's own debug information, and the
headers that the compiler read for them. The programs come in tiers, each with a budget that
covers the tiers before it too. A file counts once.
"""

import argparse
import re
import signal
import subprocess
import sys
from pathlib import Path

LITERAL_OR_COMMENT = re.compile(r'''"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|/\*.*?\*/|//[^\n]*''', re.S)


def without_comments(text: str) -> str:
    return LITERAL_OR_COMMENT.sub(
        lambda match: "\n" * match[0].count("\n") if match[0][0] == "/" else match[0], text)


def lines_of_code(text: str) -> int:
    return sum(1 for line in without_comments(text).splitlines() if line.strip())


def linked_sources(program: Path, build: Path) -> list[Path]:
    """Leaves out the C library's start-up code, others' sources and what the build generated."""
    units = subprocess.run(["readelf", "--debug-dump=info", "--dwarf-depth=1", program],
                           capture_output=True, text=True, check=True).stdout
    names = map(Path, re.findall(r"DW_AT_name\b.*: (\S+\.c)$", units, re.M))
    sources = [name for name in names if name.is_file()
               and not name.is_absolute() and not name.is_relative_to(build)]
    if not sources:
        sys.exit(f"audit: {program} has no debug information; build it with make")
    return sources


def headers_of(source: Path, build: Path) -> list[Path]:
    dependencies = (build / "objects" / source).with_suffix(".d").read_text()
    return [Path(name) for name in re.findall(r"^(\S+\.h):$", dependencies, re.M)]


def reading_order(sources: list[Path]) -> list[Path]:
    """The file with main, and after each file those that it calls, in the order of the calls."""
    code = {source: without_comments(source.read_text()) for source in sources}
    home = {name: source for source in sources
            for name in re.findall(r"^(?!static)\w[^(\n]*?\b(\w+)\(", code[source], re.M)}
    if "main" not in home:
        return sources
    order = [home["main"]]
    helpers, main_function = code[order[0]].split("\nint main(")
    code[order[0]] = main_function + helpers
    for source in order:
        called = [home[name] for name in re.findall(r"\b(\w+)\(", code[source]) if name in home]
        order += [file for file in dict.fromkeys(called) if file not in order]
    return order + [source for source in sources if source not in order]


def files_of(program: Path, build: Path) -> list[Path]:
    sources = reading_order(linked_sources(program, build))
    headers = [header for source in sources for header in headers_of(source, build)]
    paired = [file for source in sources for file in (source.with_suffix(".h"), source)
              if file == source or file in headers]
    return list(dict.fromkeys(paired + headers))


def report(program: Path, build: Path, seen: dict[Path, int]) -> None:
    """Prints the files that no earlier program had, and adds their sizes to `seen`."""
    sizes = {file: lines_of_code(file.read_text()) for file in files_of(program, build)}
    print(program.relative_to(build))
    for file, size in sizes.items():
        if file not in seen:
            print(f"{size:7}  {file}")
    if shared := sum(size for file, size in sizes.items() if file in seen):
        print(f"{shared:7}  in files listed above")
    print(f"{sum(sizes.values()):7}  in all\n")
    seen.update(sizes)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--tier", action="append", nargs="+", required=True,
                        metavar=("TITLE BUDGET", "PROGRAM"))
    options = parser.parse_args()
    seen: dict[Path, int] = {}
    totals, excesses = [], []
    for title, budget, *programs in options.tier:
        for program in programs:
            report(Path(program), options.build, seen)
        lines = sum(seen.values())
        totals.append(f"{title} has {lines} lines of code in {len(seen)} files, "
                      f"of a budget of {budget}.")
        if lines > int(budget):
            excesses.append(f"audit: over budget of {budget} by {lines - int(budget)}; "
                            "move what needs less trust out of that tier")
    print("\n".join(totals))
    if excesses:
        sys.exit("\n".join(excesses))


if __name__ == "__main__":
    main()
