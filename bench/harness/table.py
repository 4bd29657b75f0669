"""The table of results, for the terminal and as Markdown. A cell has a figure for each back end."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import geometric_mean

from .results import COLUMN_NAMES, Row, backends_of
from .workload import Peer

FIGURE_WIDTH = 7


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def unit_of(seconds: float) -> tuple[str, float]:
    return ("ms", 1e3) if seconds >= 2e-4 else ("µs", 1e6) if seconds >= 2e-7 else ("ns", 1e9)


def duration(seconds: float) -> str:
    unit, scale = unit_of(seconds)
    return f"{figure(seconds * scale)} {unit}"


def remark(message: str) -> None:
    print(f"  {message}", file=sys.stderr, flush=True)


def print_markdown_row(columns: Mapping[str, str], cells: Sequence[str]) -> None:
    """Each column has a heading and a format, so that the table also lines up on a terminal."""
    padded = (format(cell, style) for cell, style in zip(cells, columns.values(), strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)


def print_markdown_heading(columns: Mapping[str, str]) -> None:
    print_markdown_row(columns, list(columns))
    print_markdown_row(columns, ["---"] * len(columns))


def headings(backends: Sequence[str]) -> list[str]:
    names = " / ".join(COLUMN_NAMES.get(backend, backend) for backend in backends)
    peers = [peer.value for peer in Peer]
    ratios = ["against", "speed-up", "target", "share of the limit"]
    return ["workload", "unit", *peers, "limit.c", f"Sluice, {names}", *ratios, "error"]


def lines(row: Row, backends: Sequence[str]) -> Iterator[list[str]]:
    """There is a second line if the fastest peer isn't one that the target was set against."""
    times = [*row.peers.values(), *(each.seconds for each in row.sluice.values())]
    unit, scale = unit_of(min(filter(None, times), default=1))

    def time(seconds: float | None) -> str:
        return figure(seconds and seconds * scale)

    def each(cell: Callable[[str], str]) -> str:
        return " / ".join(cell(backend) if backend in row.sluice else "-" for backend in backends)

    def own_time(backend: str) -> str:
        return "failed" if row.sluice[backend].failure else time(row.sluice[backend].seconds)

    def speed_up(peer: Peer, backend: str) -> str:
        return figure(row.over_sluice(row.peers[peer], backend))

    def share(backend: str) -> str:
        ratio = row.over_sluice(max(row.limits.values()), backend)
        return "-" if ratio is None else f"{ratio:.0%}"

    ratios = [[p.value, each(partial(speed_up, p)), f"{t:g}"] for p, t in row.targets().items()]
    binding = max(row.limits, key=row.limits.__getitem__, default=None)
    errors = [outcome.error for outcome in row.sluice.values() if outcome.error is not None]
    start = [row.workload.name, unit, *(time(row.peers.get(peer)) for peer in Peer)]
    start += [time(row.kernel), each(own_time)]
    end = [f"{each(share)} {binding}" if binding else "-", f"{max(errors):.0e}" if errors else "-"]
    yield [*start, *(ratios[0] if ratios else "---"), *end]
    for more in ratios[1:]:
        yield [*[""] * len(start), *more, *[""] * len(end)]


def print_cells(cells: Sequence[str], backends: Sequence[str]) -> None:
    wide = {"against": max(len(peer.value) for peer in Peer), "speed-up": 13, "unit": 4}
    widths = (wide.get(name, max(len(name), FIGURE_WIDTH)) for name in headings(backends)[1:])
    padded = (cell.rjust(width) for cell, width in zip(cells[1:], widths, strict=True))
    print(cells[0].ljust(15), *padded, sep="  ", flush=True)


def print_heading(backends: Sequence[str]) -> None:
    print_cells(headings(backends), backends)


def print_row(row: Row, backends: Sequence[str]) -> None:
    for cells in lines(row, backends):
        print_cells(cells, backends)


def mean_speed_up(rows: Sequence[Row], backend: str) -> str:
    """The geometric mean, over the fastest peer that ran each row."""
    ratios = [row.over_sluice(min(row.peers.values(), default=None), backend) for row in rows]
    timed = [ratio for ratio in ratios if ratio]
    mean = figure(geometric_mean(timed) if timed else None)
    return f"{mean} over {len(timed)} rows with {COLUMN_NAMES.get(backend, backend)}"


def markdown(rows: Sequence[Row]) -> str:
    """Without the errors' column: a sentence gives the largest."""
    backends = backends_of(rows)
    heading = [f"`{name}`" if name == "limit.c" else name for name in headings(backends)[:-1]]
    table = [heading, ["---"] * len(heading)]
    for row in rows:
        table += [[name and f"`{name}`", *rest] for name, *rest, _ in lines(row, backends)]
    error = max((each.error or 0 for row in rows for each in row.sluice.values()), default=0)
    text = "".join(f"| {' | '.join(cells)} |\n" for cells in table)
    means = ", and ".join(mean_speed_up(rows, backend) for backend in backends)
    return (
        f"{text}\nThe geometric mean of the speed-ups over the fastest peer is {means}.\n"
        f"Sluice's results differ by at most {error:.0e} of the largest value.\n"
    )
