"""Retells the compiler's report in terms of the user's Python."""

import re

from .calls import Call
from .standalone import conditions
from .variant import Variant


def explanation(variant: Variant, call: Call, report: str) -> str:
    notes = [_dimension(variant, dim) for dim in call.sizes]
    notes += [f"other sizes are captured again unless {text}" for text in conditions(variant, call)]
    lines = [_with_python(variant, line) for line in report.splitlines()]
    return "\n".join([*notes, *([""] if notes else []), *lines]) + "\n"


def _dimension(variant: Variant, dim: str) -> str:
    if dim in variant.fixed:
        return f"{dim} is fixed at {variant.guards.fixed[dim]}: {variant.fixed[dim]}"
    if dim not in variant.guards.lengths.starts:
        return f"{dim} is a run-time dimension"
    start = variant.guards.lengths.starts[dim]
    note = f"{dim} is a run-time dimension, from captures at {start} to {start + 2}"
    if line := variant.comparison:
        return f"{note}; an eager run checks each new length, since {line.label} compares numbers"
    return note


def _with_python(variant: Variant, text: str) -> str:
    """Heads a line of the model with the line of Python that it came from."""
    match = re.fullmatch(r"(\S.*?) +# (.+:\d+)", text)
    line = match and variant.translation.lines.get(match[2])
    return f"{line.label}: {line.text}\n  {match[1]}" if match and line else text
