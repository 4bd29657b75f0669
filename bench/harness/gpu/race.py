"""Checks and times one workload, for Sluice and for each of its peers."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

from ..layers import peer_calls
from ..layers.layer import Form
from ..layers.problem import Problem, floats, reference
from ..measure import TOLERANCE
from ..table import figure, print_markdown_heading, print_markdown_row, remark
from .forms import layer_of
from .library import Device, Library
from .programs import prefix_of
from .workloads import Workload

QUEUED_SECONDS, MOST_QUEUED = 0.2, 20
SAMPLES = 7

COLUMNS = {
    "workload": "<20",
    "products": "<8",
    "fastest peer": "<34",
    "its ms": ">8",
    "Sluice, ms": ">10",
    "speed-up": ">8",
    "error": ">5",
}


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    error: float


def median_seconds(call: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """Calls are queued in batches, so that one wait isn't charged to each."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / count

    warm = min(batch(1) for _ in range(3))
    count = max(1, min(MOST_QUEUED, int(QUEUED_SECONDS / warm)))
    return statistics.median(batch(count) for _ in range(SAMPLES))


def run_sluice(path: Path, device_name: str, workload: Workload, problem: Problem) -> Result:
    tensors = {name: tensor.numpy(force=True) for name, tensor in problem.tensors.items()}
    results = [np.zeros(expected.shape, np.float32) for expected in problem.expected]
    for name in "y", "o", "h":
        tensors |= {name: results[0], f"cotangent.{name}": problem.cotangent}
    gradients = zip(floats(problem.tensors), results[1:], strict=False)
    tensors |= {f"grad.{name}": gradient for name, gradient in gradients}
    entry = "forward_vjp" if workload.with_gradient else "forward"
    with closing(Device(path.parent, device_name)) as device:
        call = Library(device, path, entry, (workload.batch, workload.length), tensors)
        seconds = median_seconds(call, lambda _: device.wait())
        return Result("Sluice", seconds, problem.error(list(map(device.fetch, results))))


def wait_for_peer(results: Any) -> None:
    jax.block_until_ready(results)
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def run_peer(form: Form, workload: Workload, problem: Problem) -> Result | None:
    """A form that can't run here, or that disagrees with the reference, is named and left out."""
    name = f"{form.peer.value}, {form.name}"
    try:
        call = peer_calls.peer_call(form, problem, workload.with_gradient)
        result = Result(name, median_seconds(call, wait_for_peer), problem.error(call()))
    except Exception as error:
        remark(f"{name}: {' '.join(str(error).split())[:100]}")
        return None
    remark(f"{name}: {result.seconds * 1e3:.3f} ms, error {result.error:.0e}")
    return result if result.error <= peer_calls.TOLERANCE else None


def run_peers(workload: Workload, precision: str, problem: Problem) -> list[Result]:
    torch.compiler.reset()
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    jax.config.update("jax_default_matmul_precision", "high" if precision == "tf32" else "highest")
    forms = layer_of(workload).forms()
    wanted = (form for form in forms if form.with_gradient or not workload.with_gradient)
    return [result for form in wanted if (result := run_peer(form, workload, problem))]


def print_row(workload: Workload, precision: str, own: Result, peers: list[Result]) -> None:
    rival = min(peers, key=lambda peer: peer.seconds, default=None)
    against = [rival.name, f"{rival.seconds * 1e3:.3f}"] if rival else ["-", "-"]
    speed_up = figure(rival.seconds / own.seconds if rival else None)
    cells = [*against, f"{own.seconds * 1e3:.3f}", speed_up, f"{own.error:.0e}"]
    print_markdown_row(COLUMNS, [workload.name, precision, *cells])


def race(folder: Path, device: str, workload: Workload, with_peers: bool) -> bool:
    """Whether Sluice agrees with the loop in float64."""
    torch.manual_seed(0)
    layer = layer_of(workload)
    tensors = layer.draw(workload.batch, workload.length)
    cotangent, *expected = reference(layer, tensors, workload.with_gradient)
    problem, agrees = Problem(tensors, cotangent, expected), True
    for precision in workload.precisions:
        torch.cuda.empty_cache()
        path = folder / f"lib{prefix_of(workload, precision)}.so"
        own = run_sluice(path, device, workload, problem)
        peers = run_peers(workload, precision, problem) if with_peers else []
        print_row(workload, precision, own, peers)
        agrees &= own.error <= (TOLERANCE if precision == "f32" else peer_calls.TOLERANCE)
    return agrees


def race_all(folder: Path, device: str, workloads: list[Workload], with_peers: bool) -> bool:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    print_markdown_heading(COLUMNS)
    outcomes = [race(folder, device, workload, with_peers) for workload in workloads]
    return all(outcomes)
