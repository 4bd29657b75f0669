"""The speed-ups as an SVG chart: bars from 1 on a logarithmic axis, and a mark at each target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from .results import COLUMN_NAMES, Row, backends_of
from .table import figure
from .workload import Peer

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 860, 240, 150, 56, 28
LINE, BAR = 24, 6
COLOURS = {"c": "#2b6cb0", "llvm": "#dd8a2e", "avx2": "#5a9e6f"}
INK, FAINT, GRID = "#222", "#666", "#ddd"


@dataclass(frozen=True)
class Axis:
    low: int  # These are powers of two.
    high: int

    def __call__(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def legend(backends: Sequence[str]) -> Iterator[str]:
    yield text(10, 20, "Sluice's speed-up over each peer that has a target")
    for i, backend in enumerate(backends):
        yield box(LEFT + 130 * i, 34, 16, BAR, COLOURS[backend])
        yield text(LEFT + 130 * i + 22, 42, COLUMN_NAMES[backend])
    yield box(LEFT + 130 * len(backends), 30, 2, 16, INK)
    yield text(LEFT + 130 * len(backends) + 8, 42, "target")


def grid(axis: Axis, height: int) -> Iterator[str]:
    for power in range(axis.low, axis.high + 1):
        ratio = 2.0**power
        yield box(axis(ratio) - 0.5, TOP, 1, height, GRID if power else FAINT)
        yield text(axis(ratio), TOP + height + 16, f"{ratio:g}x", "middle", FAINT)


def bars(axis: Axis, y: int, row: Row, peer: Peer, backends: Sequence[str]) -> Iterator[str]:
    baseline = y + LINE / 2 + 4
    yield text(10, baseline, row.workload.name)
    yield text(LEFT - 10, baseline, peer.value, "end", FAINT)
    ratios = [row.over_sluice(row.peers[peer], backend) for backend in backends]
    top = y + (LINE - BAR * len(backends)) / 2
    for i, (backend, ratio) in enumerate(zip(backends, ratios, strict=True)):
        if ratio:
            start, end = sorted([axis(1), axis(ratio)])
            yield box(start, top + BAR * i, max(end - start, 1), BAR - 1, COLOURS[backend])
    yield box(axis(row.targets()[peer]) - 1, y + 2, 2, LINE - 4, INK)
    yield text(WIDTH - 10, baseline, " / ".join(map(figure, ratios)), "end")


def svg(rows: Sequence[Row]) -> str:
    backends = backends_of(rows)
    pairs = [(row, peer) for row in rows for peer in row.targets()]
    ratios = [1, 2, *(row.targets()[peer] for row, peer in pairs)]
    ratios += [row.over_sluice(row.peers[p], name) or 1 for row, p in pairs for name in backends]
    axis = Axis(math.floor(math.log2(min(ratios))), math.ceil(math.log2(max(ratios))))
    height = TOP + LINE * len(pairs) + BOTTOM
    shapes = [box(0, 0, WIDTH, height, "#fff"), *legend(backends), *grid(axis, LINE * len(pairs))]
    for i, (row, peer) in enumerate(pairs):
        shapes += bars(axis, TOP + LINE * i, row, peer, backends)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])
