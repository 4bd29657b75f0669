"""Timing a call, and checking its result against the reference."""

import itertools
import math
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .workload import Array, Call, Case, Variant

SETUP_LIMIT_SECONDS = 180
SAMPLE_SECONDS = 0.002  # In a shorter one, changing over between calls would show.
FEWEST_SAMPLES = 5
PATIENCE_SECONDS = 3  # A slow call gets fewer samples than that.
SPIN_SECONDS = 0.1  # A peer's threads wait this long for more work before they sleep.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Outcome:
    """A time counts only if there is no failure."""

    seconds: float | None = None
    error: float | None = None
    failure: str = ""


class SetupTimeout(BaseException):
    """Not an Exception, so that a compiler's own handlers let it through."""


def as_floats(values: Any) -> Array:
    """A copy, in which a complex number is its real part and then its imaginary one."""
    array = np.asarray(values)
    if np.iscomplexobj(array):
        return np.array(array, np.complex64, order="C").view(np.float32)
    return np.array(array, np.float32)


def first_array(output: Any) -> Array:
    return as_floats(output[0] if isinstance(output, tuple | list) else output)


def compare(result: Array, reference: Array) -> Outcome:
    """The error is the largest difference, over the reference's largest magnitude."""
    result, reference = result.squeeze(), reference.squeeze()
    if result.shape != reference.shape:
        return Outcome(failure=f"the result has the shape {result.shape}, not {reference.shape}")
    error = float(np.abs(result - reference).max() / np.abs(reference).max())
    return Outcome(error=error, failure="" if error <= TOLERANCE else "the result disagrees")


def sample(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def best_times(calls: Sequence[Call], duration: float) -> list[float]:
    """The least seconds of each call. They take turns, so that all meet the same conditions."""
    start = time.perf_counter()
    least = [min(sample(call, 1), sample(call, 1)) for call in calls]
    counts = [math.ceil(SAMPLE_SECONDS / seconds) for seconds in least]
    for turn in itertools.count():
        allowed = duration if turn >= FEWEST_SAMPLES else max(duration, PATIENCE_SECONDS)
        if time.perf_counter() - start > allowed:
            break
        least = [min(s, sample(call, n)) for s, call, n in zip(least, calls, counts, strict=True)]
    return least


class Runner:
    """A variant that is ready to be timed, as often as wanted."""

    def __init__(self, variant: Variant, case: Case) -> None:
        self.peer = variant.peer
        self.steps = case.steps
        self.calls = [variant.build()]
        if case.model.stream and variant.build_empty:
            self.calls.append(variant.build_empty())
        self.least = [math.inf] * len(self.calls)

    def time(self, duration: float) -> None:
        latest = best_times(self.calls, duration)
        self.least = [min(pair) for pair in zip(self.least, latest, strict=True)]
        time.sleep(SPIN_SECONDS)

    @property
    def seconds(self) -> float:
        """Of one step, less an empty call. Each is a minimum, which their difference mustn't be."""
        return self.least[0] / self.steps - sum(self.least[1:])


def give_up(_signal: int, _frame: object) -> None:
    raise SetupTimeout(f"not ready in {SETUP_LIMIT_SECONDS} s")


def prepare(variant: Variant, case: Case, reference: Array) -> Runner | str:
    """A runner whose result agrees, or the reason why there is none."""
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SETUP_LIMIT_SECONDS)
    try:
        runner = Runner(variant, case)
        return compare(first_array(runner.calls[0]()), reference).failure or runner
    except (Exception, SetupTimeout) as problem:
        return " ".join(str(problem).split())[:200] or repr(problem)
    finally:
        signal.alarm(0)
