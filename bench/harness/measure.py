"""Timing a call, and checking its result against the reference."""

import math
import signal
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from .workload import Array, Call, Variant

SETUP_LIMIT_SECONDS = 120
SAMPLE_SECONDS = 0.002
FEWEST_SAMPLES = 5
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Outcome:
    """A time counts only if there is no failure."""

    seconds: float | None = None
    error: float | None = None
    failure: str = ""


class SetupTimeout(BaseException):
    """Not an Exception, so that a compiler's own handlers let it through."""


def first_array(output: Any) -> Array:
    return np.array(output[0] if isinstance(output, tuple | list) else output, np.float32)


def compare(result: Array, reference: Array) -> Outcome:
    """The error is the largest difference, over the reference's largest magnitude."""
    result, reference = result.squeeze(), reference.squeeze()
    if result.shape != reference.shape:
        return Outcome(failure=f"the result has the shape {result.shape}, not {reference.shape}")
    error = float(np.abs(result - reference).max() / np.abs(reference).max())
    return Outcome(error=error, failure="" if error <= TOLERANCE else "the result disagrees")


def best_time(call: Call, duration: float) -> float:
    """The least seconds per call, from samples long enough for the clock."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    calls = math.ceil(SAMPLE_SECONDS / min(sample(1), sample(1)))
    samples: list[float] = []
    deadline = time.perf_counter() + duration
    while len(samples) < FEWEST_SAMPLES or time.perf_counter() < deadline:
        samples.append(sample(calls))
    return min(samples)


def give_up(_signal: int, _frame: object) -> None:
    raise SetupTimeout(f"not ready in {SETUP_LIMIT_SECONDS} s")


def measure(variant: Variant, reference: Array, duration: float) -> Outcome:
    """The call doesn't outlive this: an idle ONNX Runtime session spins its threads."""
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SETUP_LIMIT_SECONDS)
    try:
        call = variant.build()
        checked = compare(first_array(call()), reference)
    except (Exception, SetupTimeout) as problem:
        return Outcome(failure=" ".join(str(problem).split())[:200] or repr(problem))
    finally:
        signal.alarm(0)
    return checked if checked.failure else Outcome(best_time(call, duration), checked.error)
