"""Measures softhca beside TCP over loopback, on two cores, and prints a table in Markdown.

Each round runs every trial once, so a figure and its baseline alternate. The table has the medians.
"""

import argparse
import re
import statistics
import sys

from rows import ROWS
from trials import install_programs

HEADINGS = "Row", "Median", "Range", "Baseline", "Ratio", "Target", "Met"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN",
                        help="only the rows whose names match one of these regular expressions")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="how many (5)")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    arguments = parser.parse_args()
    try:
        patterns = [re.compile(pattern) for pattern in arguments.patterns or [""]]
    except re.error as error:
        parser.error(f"{error.pattern!r} is no regular expression: {error}")
    arguments.rows = [row for row in ROWS if any(pattern.search(row.name) for pattern in patterns)]
    if not arguments.rows:
        parser.error("no row matches; --list names them")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def measure(rows, rounds):
    """For each trial that the rows need, its figures in each round."""
    results = {figure.trial: [] for row in rows for figure in (row.baseline, row.figure) if figure}
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for trial, figures in results.items():
            figures.append(trial.run())
    return results


def show(value):
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def verdict(row, value):
    times = "x" if row.baseline else row.unit
    if row.least is not None:
        return f">= {row.least} {times}", "yes" if value >= row.least else "NO"
    if row.most is not None:
        return f"<= {row.most} {times}", "yes" if value <= row.most else "NO"
    return "", ""


def cells(row, results):
    def values_of(figure):
        return [figures[figure.name] for figures in results[figure.trial]]

    values = values_of(row.figure)
    median = statistics.median(values)
    own = row.name, f"{show(median)} {row.unit}", f"{show(min(values))} to {show(max(values))}"
    if not row.baseline:
        return *own, "", "", *verdict(row, median)
    baseline = statistics.median(values_of(row.baseline))
    return *own, show(baseline), f"{median / baseline:.2f}", *verdict(row, median / baseline)


def print_table(lines):
    widths = [max(map(len, column)) for column in zip(HEADINGS, *lines)]
    for line in HEADINGS, ["-" * width for width in widths], *lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def main():
    arguments = parse_arguments()
    if arguments.list:
        print(*(row.name for row in arguments.rows), sep="\n")
        return
    install_programs()
    results = measure(arguments.rows, arguments.rounds)
    print_table([cells(row, results) for row in arguments.rows])


if __name__ == "__main__":
    try:
        main()
    except AssertionError as error:
        sys.exit(f"a trial failed: {error}")
