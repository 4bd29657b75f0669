"""Decides what becomes of each dimension, and captures a call accordingly.

A dimension is symbolic if torch.export can keep it so. It is looped if Python loops over it, and
captures at several lengths roll up into the same program. Otherwise it is fixed.
"""

import contextlib
import gc
from collections.abc import Iterator, Mapping
from typing import Any

from . import cache
from .calls import Call, Sizes
from .lengths import SAMPLES, LengthGuard, departure, is_looped
from .lines import Problem, refusal
from .survey import Survey
from .trace import Trace
from .translation import Setback, Translation
from .unify import capture_points
from .variant import Variant

# Rolling needs four like steps, and the first step often differs. The longer starts get past
# conditions on the first few steps or on short lengths.
_STARTS = 5, 9, 17, 33
_LONGEST_START = 64
_MOST_MISMATCHES = 2
# An export takes about a minute for this many operations.
_MOST_OPERATIONS = 10_000


def capture(call: Call, fixed: Mapping[str, Problem], options: Mapping[str, Any]) -> Variant:
    """`fixed` has the dimensions that must be fixed, each with the reason."""
    plan = _Plan(call, fixed, options)
    while not (variant := plan.attempt()):
        continue
    return variant


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """An export makes so many objects that collecting garbage would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Plan:
    """Each attempt that fails makes a symbolic dimension looped, or fixes one."""

    def __init__(
        self, call: Call, fixed: Mapping[str, Problem], options: Mapping[str, Any]
    ) -> None:
        self.call, self.options = call, options
        self.fixed = {d: Problem("its size is 0") for d, size in call.sizes.items() if not size}
        self.fixed |= fixed
        free = [dim for dim in call.sizes if dim not in self.fixed]
        self.looped = [dim for dim in free if is_looped(call, dim)]
        self.symbolic = [dim for dim in free if dim not in self.looped]

    def attempt(self) -> Variant | None:
        if not self.looped:
            outcome = self._capture({})
            return self._add_loops(outcome.fixed) if isinstance(outcome, Setback) else outcome
        tally, reasons, mismatches = Trace(self.call).tally, [], 0
        for starts in self._candidates():
            if reason := departure(self.call, starts, tally) or self._next_departure(starts):
                reasons.append(reason)
                continue
            outcome = self._capture(starts)
            if not isinstance(outcome, Setback):
                return outcome
            if outcome.fixed:
                return self._add_loops(outcome.fixed)
            what = "captures at several lengths don't roll up into the same program"
            reasons.insert(0, Problem(what, outcome.line))
            if (mismatches := mismatches + 1) == _MOST_MISMATCHES:
                break
        self.fixed[self.looped.pop()] = reasons[0]
        return None

    def _next_departure(self, starts: Sizes) -> Problem | None:
        """A call at one of the captured lengths fits them trivially, so the next one is tried."""
        if all(0 <= self.call.sizes[dim] - start < SAMPLES for dim, start in starts.items()):
            beyond = {dim: start + SAMPLES for dim, start in starts.items()}
            return departure(self.call.resized(beyond), starts)
        return None

    def _add_loops(self, dims: list[str]) -> Variant | None:
        self.looped += dims
        self.symbolic = [dim for dim in self.symbolic if dim not in dims]
        return None

    def _candidates(self) -> Iterator[Sizes]:
        """Lengths to capture from. Those of different dimensions are kept apart."""
        lengths = {dim: self.call.sizes[dim] for dim in self.looped}
        for start in _STARTS:
            if start <= max(*lengths.values(), _STARTS[1]):
                yield {dim: start + 3 * position for position, dim in enumerate(self.looped)}
        if all(_STARTS[0] < length <= _LONGEST_START for length in lengths.values()):
            yield lengths

    def _capture(self, starts: Sizes) -> Variant | Setback:
        # An export takes a size of 1 for a constant, so those dimensions are captured at 2.
        short = self.call.resized(starts)
        ones = {dim: 2 for dim in self.symbolic if short.sizes[dim] == 1}
        if ones and (reason := departure(short, ones)):
            self.fixed |= dict.fromkeys(ones, reason)
            self.symbolic = [dim for dim in self.symbolic if dim not in ones]
            ones = {}
        points = capture_points(starts) if starts else [{}]
        surveys = [Survey(short.resized({**ones, **point})) for point in points]
        outcome = self._translate(surveys, starts)
        if isinstance(outcome, Setback):
            return outcome
        lengths = LengthGuard(starts, any(survey.code.comparison() for survey in surveys))
        lengths.accept(self.call)
        return Variant(outcome, surveys, self.fixed, lengths, self.options)

    def _translate(self, surveys: list[Survey], starts: Sizes) -> Translation | Setback:
        # A trace doesn't see inside `scan`, `cond` or `vmap`, so it is no key for them.
        is_cached = not any(survey.trace.has_subgraphs for survey in surveys)
        key = repr(([survey.fingerprint() for survey in surveys], self.symbolic, starts))
        if is_cached and (found := cache.find(key)):
            return found
        self._check_size(surveys[-1])
        with _without_collections():
            # PyTorch's exporters take seconds to import, and a cached translation needs none.
            from .translate import translate

            outcome = translate(surveys, self.symbolic, starts)
        if is_cached:
            cache.keep(key, outcome)
        return outcome

    def _check_size(self, survey: Survey) -> None:
        count = survey.trace.counts.total()
        if count > _MOST_OPERATIONS:
            what = f"it unrolls into {count} operations, and the limit is {_MOST_OPERATIONS}"
            reasons = [Problem(f"{d} is fixed: {p.what}", p.line) for d, p in self.fixed.items()]
            raise refusal([Problem(what), *(reasons or [Problem("name its length in `dims`")])])
