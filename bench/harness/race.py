"""Runs each workload on the peers, the yardsticks and Sluice, one after another."""

import gc
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import limit, peers, results, table
from .compilers import with_compilers
from .measure import Runner, first_array, prepare
from .results import COLUMN_NAMES, Row
from .sluice import Sluice
from .table import remark
from .workload import Array, Case, Peer, Workload
from .workloads import WORKLOADS


@dataclass(frozen=True)
class Options:
    command: Path
    backends: Sequence[str]
    peers: Sequence[Peer]
    seconds: float
    rounds: int
    verbose: bool

    @property
    def saves(self) -> bool:
        return bool(self.peers) and all(backend in COLUMN_NAMES for backend in self.backends)


def fastest_variants(case: Case, reference: Array, options: Options) -> dict[Peer, Runner]:
    """Of each peer, among those that agree with the reference."""
    best: dict[Peer, Runner] = {}
    for variant in with_compilers(case.variants):
        if variant.peer not in options.peers:
            continue
        label = f"{variant.peer.value}, {variant.name}"
        runner = prepare(variant, case, reference)
        if isinstance(runner, str):
            # The compilers are offered every variant, and are expected to decline many.
            if options.verbose or variant.peer not in (Peer.IREE, Peer.CGEN):
                remark(f"{label}: {runner}")
            continue
        runner.time(options.seconds)
        if options.verbose:
            less = "".join(f", without {table.duration(s)} for the call" for s in runner.least[1:])
            remark(f"{label}: {table.duration(runner.seconds)}{less}")
        if variant.peer not in best or runner.seconds < best[variant.peer].seconds:
            best[variant.peer] = runner
    return best


def traffic(case: Case, reference: Array) -> int:
    """The bytes of a timed call's weights, inputs and checked result."""
    weights = sum(array.nbytes for array in case.model.weights.values())
    inputs = sum(array.nbytes for array in case.model.inputs.values())
    return weights + (inputs + reference.nbytes) // case.steps


def time_yardsticks(row: Row, flops: float, size: int) -> None:
    workload = row.workload
    for name, seconds in limit.limits(flops, size, workload.threads).items():
        row.limits[name] = min(seconds, row.limits.get(name, seconds))
    if workload.has_kernel:
        seconds = limit.kernel_seconds(workload.name)
        row.kernel = min(seconds, row.kernel or seconds)


def race(workload: Workload, options: Options, folder: Path) -> Row:
    peers.reset()
    case = workload.make_case()
    reference = first_array(case.variants[0].build()())
    sluice = Sluice(options.command, case, workload.threads, folder)
    row = Row(workload, sluice={name: sluice.check(name, reference) for name in options.backends})
    runners = fastest_variants(case, reference, options)
    for turn in range(options.rounds):
        for peer in contenders(row) if turn else ():
            runners[peer].time(options.seconds)
        row.peers = {peer: runner.seconds for peer, runner in runners.items()}
        for backend, so_far in row.sluice.items():
            row.sluice[backend] = sluice.time(backend, options.seconds, so_far)
        if sluice.flops:
            time_yardsticks(row, sluice.flops, traffic(case, reference))
    return row


def contenders(row: Row) -> list[Peer]:
    """The peers that set a speed-up, and those so close behind that noise may have decided."""
    bars = [row.peers[peer] for peer in row.targets()]
    return [peer for peer, own in row.peers.items() if any(1 <= own / bar <= 1.3 for bar in bars)]


def race_all(names: Sequence[str], threads: int, options: Options) -> None:
    """The whole life of a process, whose exit status says whether all went well."""
    peers.configure(threads)
    gc.freeze()
    ok = True
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            row = race(WORKLOADS[name], options, Path(folder))
        table.print_row(row, options.backends)
        if options.saves:
            results.save(row)
        for backend, outcome in row.sluice.items():
            if outcome.failure:
                remark(f"{backend}: {outcome.failure}")
                ok = False
        gc.collect()
    sys.exit(0 if ok else 1)
