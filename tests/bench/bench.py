"""Measures softhca beside TCP over loopback, on two cores, and prints a table in Markdown.

Each round runs every trial once, so a figure and its baseline alternate. The table has the medians.
The rows are the ROWS of each file rows*.py in this folder.
"""

import argparse
import importlib
import re
import signal
import statistics
import sys
import unittest
from pathlib import Path
from typing import Optional

from harness.case import BUILD
from row import Figure, Figures, Row, Trial
from trials import Trials

HEADINGS = "Row", "Median", "Range", "Baseline", "Ratio", "Target", "Met"
HEADINGS_OF_OTHER = "Other build", "This to other", "Verdict"
TOLERATED_LOSS = 0.1


class Results:
    """The figures of one build: for each trial, those of each round."""

    def __init__(self, build: Path) -> None:
        self.build = build
        self.rounds: dict[Trial, list[Figures]] = {}
        self.failed: set[Trial] = set()
        self.skipped: set[Trial] = set()

    def measure(self, trial: Trial) -> None:
        """A trial that has failed is not tried again: an older build may lack what it needs."""
        if trial in self.failed | self.skipped:
            return
        try:
            self.rounds.setdefault(trial, []).append(Trials.measure(self.build, trial))
        except AssertionError as error:
            print(f"a trial of {self.build} failed: {error}", file=sys.stderr)
            self.failed.add(trial)
        except unittest.SkipTest as reason:
            print(f"a trial is not run: {reason}", file=sys.stderr)
            self.skipped.add(trial)

    def has(self, trial: Trial) -> bool:
        return bool(self.rounds.get(trial)) and trial not in self.failed

    def values(self, figure: Figure) -> list[float]:
        return [figures[figure.name] for figures in self.rounds[figure.trial]]

    def median(self, figure: Figure) -> float:
        return statistics.median(self.values(figure))


def all_rows() -> list[Row]:
    return [row for path in sorted(Path(__file__).parent.glob("rows*.py"))
            for row in importlib.import_module(path.stem).ROWS]


def build_folder(text: str) -> Path:
    if not Path(text, "bin/softhca").is_file():
        raise argparse.ArgumentTypeError(f"{text} is no build folder: it has no bin/softhca")
    return Path(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN",
                        help="the rows whose names match one of these regular expressions; "
                             "by default those of docs/performance.md")
    parser.add_argument("--all", action="store_true", help="every row")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="how many (9)")
    parser.add_argument("--against", type=build_folder, metavar="FOLDER",
                        help="also measure the softhca of this build folder, in turns")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    arguments = parser.parse_args()
    try:
        patterns = [re.compile(pattern) for pattern in arguments.patterns]
    except re.error as error:
        parser.error(f"{error.pattern!r} is no regular expression: {error}")

    def is_wanted(row: Row) -> bool:
        if patterns:
            return any(pattern.search(row.name) for pattern in patterns)
        return arguments.all or row.headline

    arguments.rows = list(filter(is_wanted, all_rows()))
    if not arguments.rows:
        parser.error("no row matches; --all --list names them")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def measure(rows: list[Row], rounds: int, own: Results, other: Optional[Results]) -> None:
    """The builds take turns at going first, so that neither always finds the machine warm."""
    trials = dict.fromkeys(trial for row in rows for trial in row.trials)
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for trial in trials:
            builds = [own, other] if other and trial.is_compared else [own]
            for results in builds if number % 2 else reversed(builds):
                results.measure(trial)


def show(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def ratio(value: float, baseline: float) -> float:
    return value / baseline if baseline else 1 if not value else float("inf")


def yes_or_no(is_met: bool) -> str:
    return "yes" if is_met else "NO"


def verdict(row: Row, value: float) -> tuple[str, str]:
    times = "x" if row.baseline else row.unit
    if row.least is not None and row.most is not None:
        return f"{row.least} to {row.most} {times}", yes_or_no(row.least <= value <= row.most)
    if row.least is not None:
        return f">= {row.least} {times}", yes_or_no(value >= row.least)
    if row.most is not None:
        return f"<= {row.most} {times}", yes_or_no(value <= row.most)
    return "", ""


def cells(row: Row, own: Results) -> tuple[str, ...]:
    if not all(map(own.has, row.trials)):
        state = "failed" if own.failed & set(row.trials) else "not run"
        return row.name, state, "", "", "", "", "NO"
    values, median = own.values(row.figure), own.median(row.figure)
    spread = row.name, f"{show(median)} {row.unit}", f"{show(min(values))} to {show(max(values))}"
    if not row.baseline:
        return *spread, "", "", *verdict(row, median)
    baseline = own.median(row.baseline)
    times = ratio(median, baseline)
    return *spread, show(baseline), f"{times:.2f}", *verdict(row, times)


def cells_of_other(row: Row, own: Results, other: Results) -> tuple[str, str, str]:
    if not other.has(row.figure.trial) or not own.has(row.figure.trial):
        return "failed" if row.figure.trial in other.failed else "", "", ""
    median = other.median(row.figure)
    times = ratio(own.median(row.figure), median)
    loss = 1 - times if row.more_is_better else times - 1
    words = "WORSE" if loss > TOLERATED_LOSS else "better" if loss < -TOLERATED_LOSS else "alike"
    if row.most_of_other is not None:
        words += f"; <= {row.most_of_other} x: {yes_or_no(times <= row.most_of_other)}"
    return show(median), f"{times:.2f}", words


def print_table(headings: tuple[str, ...], lines: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *lines)]
    for line in headings, ["-" * width for width in widths], *lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def main() -> int:
    arguments = parse_arguments()
    rows = arguments.rows
    if arguments.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    own = Results(BUILD)
    other = Results(arguments.against) if arguments.against else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        measure(rows, arguments.rounds, own, other)
    except KeyboardInterrupt:
        print("interrupted: the table has the rounds so far", file=sys.stderr)
    if other:
        print_table(HEADINGS + HEADINGS_OF_OTHER,
                    [cells(row, own) + cells_of_other(row, own, other) for row in rows])
    else:
        print_table(HEADINGS, [cells(row, own) for row in rows])
    return 1 if own.failed else 0


if __name__ == "__main__":
    sys.exit(main())
