"""Bounds the programs that run without their guards: streams, emitted code and executables."""

import re

from .calls import Call, Sizes
from .lengths import SAMPLES, departure
from .lines import CaptureError, Problem
from .trace import Trace
from .variant import Variant

# A loop is checked at twice the largest integer that could be a threshold, within these bounds.
_HORIZON = 128, 4096
_LONGEST_CHECKED = 8192


def require_free(variant: Variant, dim: str, call: Call) -> None:
    if dim not in call.sizes:
        raise ValueError(f"`dims` names no dimension {dim}")
    if dim in variant.fixed:
        size = variant.guards.fixed[dim]
        raise CaptureError(f"{dim} is fixed at {size}, so it can't stream:", [variant.fixed[dim]])


def require_steady(variant: Variant, call: Call) -> None:
    """Refuses a loop that changes its ways at some later step."""
    starts = variant.guards.lengths.starts
    integers = [*variant.integers]
    if variant.comparison:
        integers += [value for value in call.state.settings.values() if type(value) is int]
    horizon = min(max([_HORIZON[0], *(2 * integer for integer in integers)]), _HORIZON[1])
    small = {dim: min(size, 2) for dim, size in call.sizes.items() if dim not in variant.fixed}
    for dim, start in starts.items():
        if problem := _departure_within(call.resized(small | starts), dim, start, horizon):
            raise CaptureError(f"the program doesn't hold for every {dim}:", [problem])


def _departure_within(call: Call, dim: str, start: int, length: int) -> Problem | None:
    """Checks the longest of the length and its halves that the module itself accepts."""
    while length >= start + SAMPLES:
        long = call.resized({dim: length})
        try:
            tally = Trace(long).tally
        except Exception:
            length //= 2
        else:
            return departure(long, {dim: start}, tally)
    return None


def _broken(variant: Variant, sizes: Sizes) -> list[str]:
    return [c for c in variant.guards.broken_conditions(sizes) if variant.translation.guards[c]]


def longest_stream(variant: Variant, call: Call, dim: str) -> int | None:
    """The most positions for which the export's conditions hold, or None if there is no limit."""
    for length in range(2, max(call.sizes[dim], _LONGEST_CHECKED) + 1):
        if broken := _broken(variant, {**call.sizes, dim: length}):
            if length <= call.sizes[dim]:
                raise CaptureError(f"the program needs `{broken[0]}`, so it can't stream")
            return length - 1
    return None


def with_requirements(variant: Variant, call: Call) -> str:
    """The source, with a `require` for each condition that rules out some size of 2 or more."""
    lines = variant.translation.source.splitlines()
    entry = next(i for i, line in enumerate(lines) if line.startswith("entry "))
    body = next(i for i in range(entry, len(lines)) if lines[i].endswith("{")) + 1
    lines[body:body] = [f"  require {_spelling(text)}" for text in conditions(variant, call)]
    return "\n".join(lines) + "\n"


def conditions(variant: Variant, call: Call) -> list[str]:
    """The export's conditions, less those that only say that a size isn't 0 or 1."""
    samples = [*range(2, 66), *(2**power for power in range(7, 21))]
    points = [{**call.sizes, dim: size} for dim in call.sizes for size in samples]
    return sorted({text for point in points for text in _broken(variant, point)})


def _spelling(condition: str) -> str:
    if re.search(r"math\.|torch\.| or |not ", condition):
        raise CaptureError(f"the program needs `{condition}`; leave its dimensions out of `dims`")
    return condition
