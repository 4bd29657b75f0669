"""Time quantised models beside ONNX Runtime and llama.cpp, and compare their errors.

Exits with 1 if a row can't be run.
"""

import argparse
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import sluice

from ..results import BACKEND_NAMES
from ..selection import add_row_arguments, chosen_rows
from ..table import print_markdown_heading, print_markdown_row, remark
from . import encoders, language_model
from .contest import Failure, Setup, bandwidth, integer_peak
from .exports import ENCODERS, MINILM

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


def all_rows() -> Iterator[Row]:
    for encoder in ENCODERS:
        run = partial(encoders.run, encoder, False)
        yield from on_each_count(encoder.name, encoders.COLUMNS, run)
    run = partial(encoders.run, MINILM, True)
    yield from on_each_count("minilm-published", encoders.COLUMNS, run)
    for name, pairing in language_model.PAIRINGS.items():
        run = partial(language_model.run_speed, pairing)
        yield from on_each_count(f"smollm2-{name}", language_model.SPEED_COLUMNS, run)
    for name, pairing in language_model.PAIRINGS.items():
        run = partial(language_model.run_perplexity, pairing)
        yield Row(f"perplexity-{name}", max(THREADS), language_model.PERPLEXITY_COLUMNS, run)


def option(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise argparse.ArgumentTypeError(f"{text!r} isn't of the form NAME=VALUE")
    return name.replace("-", "_"), value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/quantized", description=__doc__)
    add = parser.add_argument
    add_row_arguments(parser)
    add("--quantize", metavar="MODE", help="Sluice's mode, in place of each row's own")
    add(
        "--option",
        action="append",
        default=[],
        type=option,
        metavar="NAME=VALUE",
        help="another of Sluice's flags, for the models that it quantises",
    )
    add("--backend", choices=BACKEND_NAMES)
    add("--no-float", action="store_true", help="don't time Sluice's encoders in float")
    add("--seconds", type=float, default=0.3, help="the least length of a contestant's turn")
    add("--rounds", type=int, default=3, help="how often the contestants take turns")
    add("--verbose", action="store_true", help="print the figures of every form of a peer")
    given = parser.parse_intermixed_args()
    if given.rounds < 1 or not given.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    given.rows = chosen_rows(parser, given.rows, list(all_rows()))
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


def print_limits(rows: list[Row]) -> None:
    for threads in sorted({row.threads for row in rows}):
        peak, rate = integer_peak(threads) / 1e9, bandwidth(threads) / 1e9
        print(f"Threads: {threads}. Peak: {peak:.0f} G multiply-adds of bytes/s, {rate:.1f} GB/s.")


def main() -> int:
    given = parse_arguments()
    if given.list:
        print(*(row.name for row in given.rows), sep="\n")
        return 0
    setup = Setup(
        mode=given.quantize,
        options=dict(given.option),
        backend=given.backend,
        with_float=not given.no_float,
        rounds=given.rounds,
        seconds=given.seconds,
        verbose=given.verbose,
    )
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: max(THREADS)])
    print_limits(given.rows)
    passed = []
    for columns, rows in groupby(given.rows, lambda row: row.columns):
        print()
        print_markdown_heading(columns)
        passed += [run_row(row, setup) for row in rows]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
