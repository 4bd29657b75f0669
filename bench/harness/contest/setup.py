"""What all rows share: the settings, Sluice's models, the machine's limits, and taking turns."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import sluice

from .. import limit
from ..measure import SPIN_SECONDS, sample
from ..table import figure
from ..workload import Call

integer_peak = cache(limit.integer_peak)
bandwidth = cache(limit.bandwidth)


@cache
def float_peak(threads: int) -> float:
    """Multiply-adds per second."""
    return limit.peak(threads).flops_per_second / 2


class Failure(Exception):
    """A row can't be run, for the reason in the message."""


@dataclass(frozen=True)
class Setup:
    backend: str | None
    rounds: int
    seconds: float
    # The rest is for quantised models.
    mode: str | None = None  # In place of each row's own.
    options: Mapping[str, str] = field(default_factory=dict)
    with_float: bool = False
    verbose: bool = False

    def load(self, path: Path, mode: str | None, **keywords: Any) -> sluice.Model:
        """Without a mode, the model runs as its file has it."""
        if mode:
            keywords |= {"quantize": self.mode or mode, **self.options}
        return sluice.load(path, backend=self.backend, **keywords)

    def turn(self, call: Call) -> float:
        """The least seconds of a call. Then the contestant's threads get time to fall asleep."""
        least, end = math.inf, time.perf_counter() + self.seconds
        while least == math.inf or time.perf_counter() < end:
            least = min(least, sample(call, 1))
        time.sleep(SPIN_SECONDS)
        return least

    def race(self, calls: Mapping[str, Call]) -> dict[str, float]:
        rounds = [[self.turn(call) for call in calls.values()] for _ in range(self.rounds)]
        return dict(zip(calls, map(min, zip(*rounds, strict=True)), strict=True))


def with_share(rate: float, most: float) -> str:
    """In thousands of millions, and as a share of the machine's limit."""
    return f"{figure(rate / 1e9)} ({rate / most:.0%})"
