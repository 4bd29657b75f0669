"""Contestants that are whole calls: a framework's function, and a model under `sluice bench`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..measure import Outcome, best_times, first_array
from ..sluice import Sluice
from ..workload import Array, Call, Case, Model
from .contest import Contestant, Failure, Setup, Timing, error_of


def function(
    name: str, call: Call, reference: Array, setup: Setup, empty: Call | None = None
) -> Contestant:
    """The time of an `empty` call is taken off, for a peer that a program would call from C."""

    def time() -> Timing:
        own, *overhead = best_times([call, empty] if empty else [call], setup.seconds)
        return Timing(own - sum(overhead))

    return Contestant(name, error_of(first_array(call()), reference), time, time())


def command(model: Model, references: Mapping[str, Array], setup: Setup) -> Contestant:
    """Its error is the largest among the named results."""

    def sluice(result: str) -> Sluice:
        case = Case([], replace(model, result=result), to_peer_layout=lambda y: y)
        return Sluice(setup.command, case, 1, setup.folder)

    timed = sluice(model.result)

    def time() -> Timing:
        outcome = timed.time(setup.backend, setup.seconds, Outcome())
        if outcome.seconds is None:
            raise Failure(outcome.failure)
        return Timing(outcome.seconds)

    errors = []
    for result, reference in references.items():
        outcome = sluice(result).check(setup.backend, reference)
        if outcome.error is None:
            raise Failure(outcome.failure)
        errors.append(outcome.error)
    return Contestant("Sluice", float(np.max(errors)), time, time())
