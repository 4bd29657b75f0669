"""Time the same work through each of Sluice's interfaces, then compiling, then reading files.

Exits with 1 if a row can't be run, or if the interfaces' results disagree.
"""

import argparse
from functools import partial

from ..contest.rows import Row, parse_arguments, run_rows
from ..contest.setup import Setup
from . import calls, compiling, files
from .jobs import LAYER, NETWORK, SHORT, jobs_of


def all_rows() -> list[Row]:
    jobs = jobs_of(LAYER) + jobs_of(NETWORK)
    rows = [Row(job.name, 1, calls.COLUMNS, partial(calls.run_job, job)) for job in jobs]
    rows += [
        Row(f"compile-{job.name}", 1, compiling.COLUMNS, partial(compiling.run_job, job))
        for job in jobs
        if job.length == SHORT
    ]
    return rows + [
        Row(f"read-{kind.name}@{length}", 1, files.COLUMNS, partial(files.run_format, kind, length))
        for kind in files.FORMATS
        for length in files.LENGTHS
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/interfaces", description=__doc__)
    given = parse_arguments(parser, all_rows())
    legend = "A figure after a time is its ratio to emitted C's."
    return run_rows(given, Setup(given.backend, given.rounds, given.seconds), lambda _: legend)


if __name__ == "__main__":
    raise SystemExit(main())
