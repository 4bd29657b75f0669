"""Time real-time audio workloads on one thread, beside their peers.

Every result is checked against a reference in float64. Exits with 1 if any fails or disagrees.
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

from ..paths import BUILD
from ..results import BACKEND_NAMES
from ..selection import add_row_arguments, chosen_rows
from ..table import duration, figure, print_markdown_heading, print_markdown_row, remark
from .catalog import ROWS, Row
from .contest import Contest, Failure, Setup

COLUMNS = {
    "row": "<21",
    "Sluice": ">9",
    "slowest / median": ">16",
    "error": ">5",
    "fastest peer": "<22",
    "its time": ">9",
    "its error": ">9",
    "speed-up": ">8",
    "target": ">6",
}


def named_program(text: str) -> tuple[str, Path]:
    name, has_name, path = text.partition("=")
    program = Path(path if has_name else text)
    if not program.is_file() or not os.access(program, os.X_OK):
        raise argparse.ArgumentTypeError(f"{program} isn't a program")
    return name if has_name else program.name, program.absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/audio", description=__doc__)
    add = parser.add_argument
    add_row_arguments(parser)
    add(
        "--peer",
        action="append",
        default=[],
        type=named_program,
        metavar="[NAME=]PROGRAM",
        help="a program that follows the protocol in bench/README.md",
    )
    add("--sluice", type=Path, default=BUILD / "sluice", help="the command to time")
    add("--backend", choices=BACKEND_NAMES, default="c")
    add("--seconds", type=float, default=0.1, help="the length of a contestant's turn")
    add("--rounds", type=int, default=5, help="how often the contestants take turns")
    add("--verbose", action="store_true", help="print every peer's time and error")
    given = parser.parse_intermixed_args()
    if given.rounds < 1 or not given.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    if not given.sluice.is_file():
        parser.error(f"there is no {given.sluice}: build it, or give --sluice")
    given.rows = chosen_rows(parser, given.rows, ROWS)
    return given


def print_row(row: Row, contest: Contest) -> None:
    own = contest.sluice.least
    spread = own.slowest / own.median if math.isfinite(own.slowest) else None
    cells = [row.name, duration(own.mean), figure(spread), f"{contest.sluice.error:.0e}"]
    if peers := contest.ranked_peers():
        name, error, seconds = peers[0].name, peers[0].error, peers[0].least.mean
        cells += [name, duration(seconds), f"{error:.0e}", figure(seconds / own.mean)]
    else:
        cells += "----"
    print_markdown_row(COLUMNS, [*cells, f"{row.target:g}"])


def run_row(row: Row, setup: Setup, options: argparse.Namespace) -> bool:
    """Whether every contestant ran, and agrees with the reference."""
    try:
        contest = row.make_contest(setup)
        contest.run(options.rounds)
    except (Failure, OSError) as problem:
        remark(f"{row.name}: {problem}")
        return False
    print_row(row, contest)
    for peer in contest.ranked_peers() if options.verbose else ():
        remark(f"{peer.name}: {duration(peer.least.mean)}, error {peer.error:.0e}")
    for each in contest.disagreeing():
        remark(f"{each.name} disagrees with the reference: the error is {each.error:.0e}")
    return not contest.disagreeing()


def main() -> int:
    options = parse_arguments()
    if options.list:
        print(*(row.name for row in options.rows), sep="\n")
        return 0
    print_markdown_heading(COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        command, programs = options.sluice.absolute(), dict(options.peer)
        setup = Setup(command, options.backend, programs, options.seconds, Path(folder))
        passed = [run_row(row, setup, options) for row in options.rows]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
