"""Runs each workload on the peers, the yardstick and Sluice, one after another."""

import gc
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import peers, table
from .limit import limit_seconds
from .measure import best_time, first_array, measure
from .sluice import Sluice
from .workload import Array, Case, Peer, Workload
from .workloads import WORKLOADS


@dataclass(frozen=True)
class Options:
    command: Path
    backends: Sequence[str | None]
    peers: Sequence[Peer]
    seconds: float
    verbose: bool


def remark(message: str) -> None:
    print(f"  {message}", file=sys.stderr, flush=True)


def time_peers(case: Case, reference: Array, options: Options) -> dict[Peer, float]:
    """Each peer's fastest variant that agrees with the reference."""
    best: dict[Peer, float] = {}
    for variant in case.variants:
        if variant.peer not in options.peers:
            continue
        outcome = measure(variant, reference, options.seconds)
        if options.verbose or outcome.failure:
            result = outcome.failure or table.duration(outcome.seconds)
            remark(f"{variant.peer.value}, {variant.name}: {result}")
        if outcome.seconds is not None:
            best[variant.peer] = min(outcome.seconds, best.get(variant.peer, outcome.seconds))
    # A program that steps a model would call ONNX Runtime from C.
    if case.model.stream and Peer.ONNX in best:
        best[Peer.ONNX] -= best_time(peers.empty_onnx_call(), options.seconds)
    return best


def race(workload: Workload, options: Options) -> bool:
    """Returns whether Sluice ran, and agreed, with every back end."""
    peers.reset()
    case = workload.make_case()
    reference = first_array(case.variants[0].build()())
    peer_times = time_peers(case, reference, options)
    limit = limit_seconds(workload)
    ok = True
    for backend in options.backends:
        outcome = Sluice(options.command, backend, workload.threads).measure(case, reference)
        table.print_row(workload, peer_times, limit, backend or "default", outcome)
        if outcome.failure:
            remark(outcome.failure)
            ok = False
    return ok


def race_all(names: Sequence[str], threads: int, options: Options) -> None:
    """The whole life of a process, whose exit status says whether all went well."""
    peers.configure(threads)
    gc.freeze()
    results = [race(WORKLOADS[name], options) for name in names]
    sys.exit(0 if all(results) else 1)
