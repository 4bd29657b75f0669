"""The table of results."""

from collections.abc import Mapping

from .measure import Outcome
from .workload import Peer, Workload

HEADINGS = [
    "workload",
    *(peer.value for peer in Peer),
    "limit.c",
    "back end",
    "Sluice",
    "peer/Sluice",
    "target",
    "Sluice/limit",
    "error",
]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.2f} us"


def ratio(dividend: float | None, divisor: float | None) -> str:
    return f"{dividend / divisor:.2f}x" if dividend and divisor else "-"


def print_cells(name: str, *cells: str) -> None:
    widths = (max(len(heading), 9) for heading in HEADINGS[1:])
    padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    print(name.ljust(15), *padded, sep="  ", flush=True)


def print_heading() -> None:
    print_cells(*HEADINGS)


def print_row(
    workload: Workload,
    peers: Mapping[Peer, float],
    limit: float | None,
    backend: str,
    sluice: Outcome,
) -> None:
    print_cells(
        workload.name,
        *(duration(peers.get(peer)) for peer in Peer),
        duration(limit),
        backend,
        "failed" if sluice.failure else duration(sluice.seconds),
        ratio(min(peers.values(), default=None), sluice.seconds),
        f"{workload.target:g}x",
        ratio(sluice.seconds, limit),
        "-" if sluice.error is None else f"{sluice.error:.0e}",
    )
