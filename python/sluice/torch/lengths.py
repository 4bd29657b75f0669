"""Decides whether a program that was captured at short lengths holds at another.

Short captures never see a branch such as `if t == 20`, so an eager run has to show that the module
does at that length what the captures predict.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Mapping

from .calls import Call, Sizes
from .lines import Problem, line_of_error, summary
from .trace import Tally, Trace

# Three consecutive sizes determine a quadratic.
SAMPLES = 3


def _weight(sample: int, offset: int) -> int:
    """Lagrange's coefficient of the value at `sample`, for the value at `offset`."""
    others = [other for other in range(SAMPLES) if other != sample]
    return math.prod(offset - k for k in others) // math.prod(sample - k for k in others)


def departure(call: Call, starts: Mapping[str, int], found: Tally | None = None) -> Problem | None:
    """Where the call differs from what the three sizes from each of `starts` predict, if at all.

    `found` is the call's own tally, if that is at hand.
    """
    expected: Tally = Counter()
    magnitude: Tally = Counter()
    try:
        for point in itertools.product(range(SAMPLES), repeat=len(starts)):
            steps = dict(zip(starts, point, strict=True))
            weight = math.prod(_weight(k, call.sizes[d] - starts[d]) for d, k in steps.items())
            sample = Trace(call.resized({d: starts[d] + k for d, k in steps.items()}))
            for key, total in sample.tally.items():
                expected[key] += weight * total
                magnitude[key] += abs(weight * total)
        found = found or Trace(call).tally
    except Exception as error:
        return Problem(f"the module fails at another size: {summary(error)}", line_of_error(error))
    for key in [*found, *expected]:
        # A float such as 0.1 * t is only affine in t to within its last bit.
        slack = magnitude[key] >> 50 if key[-1] is float else 0
        if abs(found[key] - expected[key]) > slack:
            line, operation = key[0]
            return Problem(f"`{operation}` doesn't follow the pattern of shorter lengths", line)
    return None


def is_looped(call: Call, dim: str) -> bool:
    """Whether the module performs more operations for each further position of the dimension."""
    short = {other: min(size, 5) for other, size in call.sizes.items()}
    for sizes in {**short, dim: 5}, call.sizes:
        # The module may fail at sizes that it wasn't written for.
        with contextlib.suppress(Exception):
            calls = [call.resized({**sizes, dim: sizes[dim] + k}) for k in range(SAMPLES)]
            first, second, third = (Trace(sample).counts.total() for sample in calls)
            return first < second < third
    return False


class LengthGuard:
    """Remembers which sizes of the looped dimensions have been checked.

    If the module's code compares integers, any one length may be special, so each is checked.
    Otherwise a length vouches for the shorter ones, and checks at least double in length.
    """

    def __init__(self, starts: Sizes, checks_each: bool) -> None:
        self.starts = starts
        self.checks_each = checks_each
        self._longest = {dim: start + SAMPLES - 1 for dim, start in starts.items()}
        self._verdicts: dict[tuple[int, ...], Problem | None] = {}

    def accept(self, call: Call) -> None:
        """Notes a call that `departure` has already passed."""
        self._verdicts[tuple(call.sizes.values())] = None
        if all(call.sizes[dim] >= longest for dim, longest in self._longest.items()):
            self._longest = {dim: call.sizes[dim] for dim in self._longest}

    def objection(self, call: Call) -> Problem | None:
        is_long = all(call.sizes[dim] >= start for dim, start in self.starts.items())
        if is_long and not self.checks_each and self._covers(call):
            return None
        sizes = tuple(call.sizes.values())
        if sizes not in self._verdicts:
            self._verdicts[sizes] = departure(call, self.starts)
        return self._verdicts[sizes]

    def _covers(self, call: Call) -> bool:
        lengths = {
            dim: longest if call.sizes[dim] <= longest else max(call.sizes[dim], 2 * longest)
            for dim, longest in self._longest.items()
        }
        if lengths == self._longest:
            return True
        if departure(call.resized(lengths), self.starts):
            self.checks_each = True
            return False
        self._longest = lengths
        return True
