"""The rows of a command's tables, the flags that choose and time them, and running them."""

import argparse
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

import sluice

from ..results import BACKEND_NAMES
from ..selection import add_row_arguments, chosen_rows
from ..table import print_markdown_heading, print_markdown_row, remark
from .setup import Failure, Setup

THREADS = 1, 2


@dataclass(frozen=True)
class Row:
    name: str
    threads: int
    columns: Mapping[str, str]
    run: Callable[[int, Setup], list[str]]


def on_each_count(
    name: str, columns: Mapping[str, str], run: Callable[[int, Setup], list[str]]
) -> list[Row]:
    return [Row(f"{name}@{threads}", threads, columns, run) for threads in THREADS]


def parse_arguments(parser: argparse.ArgumentParser, rows: Iterable[Row]) -> argparse.Namespace:
    """Adds the shared flags to the command's own. The result's `rows` are the chosen ones."""
    add = parser.add_argument
    add_row_arguments(parser)
    add("--backend", choices=BACKEND_NAMES)
    add("--seconds", type=float, default=0.3, help="the least length of a contestant's turn")
    add("--rounds", type=int, default=3, help="how often the contestants take turns")
    given = parser.parse_intermixed_args()
    if given.rounds < 1 or not given.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    given.rows = chosen_rows(parser, given.rows, list(rows))
    return given


def run_row(row: Row, setup: Setup) -> bool:
    try:
        if len(os.sched_getaffinity(0)) < row.threads:
            raise Failure(f"it needs {row.threads} CPUs")
        print_markdown_row(row.columns, [row.name, *row.run(row.threads, setup)])
    except (Failure, OSError, sluice.Error) as problem:
        remark(f"{row.name}: {textwrap.shorten(str(problem), 400)}")
        return False
    return True


def run_rows(given: argparse.Namespace, setup: Setup, limits: Callable[[int], str]) -> int:
    """Gives the exit status. `limits` says what the machine can do on a number of threads."""
    if given.list:
        print(*(row.name for row in given.rows), sep="\n")
        return 0
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: max(THREADS)])
    for threads in sorted({row.threads for row in given.rows}):
        print(f"Threads: {threads}. {limits(threads)}")
    passed = []
    for columns, rows in groupby(given.rows, lambda row: row.columns):
        print()
        print_markdown_heading(columns)
        passed += [run_row(row, setup) for row in rows]
    return 0 if all(passed) else 1
