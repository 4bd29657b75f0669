"""Time Sluice beside its peers, in float32 and on the same CPUs, and check that the results agree.

Times are minima. A peer's is that of its fastest implementation, with one call from Python, except
that ONNX Runtime's step times are less that call. Exits with 1 if Sluice fails or disagrees.
"""

import argparse
import multiprocessing
import os
from pathlib import Path

from . import table
from .limit import peak
from .paths import BUILD
from .race import Options, race_all
from .workload import Peer, Workload
from .workloads import WORKLOADS


def workloads_named(prefix: str) -> list[Workload]:
    matches = [each for name, each in WORKLOADS.items() if f"{name}-".startswith(f"{prefix}-")]
    if not matches:
        raise argparse.ArgumentTypeError(f"{prefix!r} is not one of {', '.join(WORKLOADS)}")
    return matches


def peers_named(names: str) -> list[Peer]:
    try:
        return [] if names == "none" else [Peer[name.upper()] for name in names.split(",")]
    except KeyError as unknown:
        raise argparse.ArgumentTypeError(f"unknown peer {str(unknown).lower()}") from None


def parse_arguments() -> tuple[list[Workload], Options]:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("workload", nargs="*", type=workloads_named, help=f"{', '.join(WORKLOADS)}; or a family")
    add("--backend", nargs="+", action="extend", help="c, llvm, or interp (checked, not timed)")
    add("--peers", type=peers_named, default=list(Peer), help="of torch,compile,jax,onnx; or none")
    add("--seconds", type=float, default=0.7, help="how long to time each of the peers' variants")
    add("--sluice", type=Path, default=BUILD / "sluice", help="the command to time")
    add("--verbose", action="store_true", help="print every variant's time")
    given = parser.parse_intermixed_args()
    if not given.sluice.is_file():
        parser.error(f"{given.sluice} is missing: run `cmake -B build && cmake --build build`")
    chosen = [each for family in given.workload for each in family] or WORKLOADS.values()
    backends = given.backend or [None]
    options = Options(given.sluice.resolve(), backends, given.peers, given.seconds, given.verbose)
    return list(dict.fromkeys(chosen)), options


def main() -> int:
    workloads, options = parse_arguments()
    cpus = sorted(os.sched_getaffinity(0))
    most_threads = max(each.threads for each in workloads)
    if len(cpus) < most_threads:
        raise SystemExit(f"bench/run: these workloads need {most_threads} CPUs")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.sched_setaffinity(0, cpus[:most_threads])
    machine = peak(most_threads)
    print(
        f"Multiply-add peak: {machine.flops_per_second / 1e9:.0f} GFLOP/s "
        f"(threads: {most_threads}, lanes: {machine.lanes})\n"
    )
    table.print_heading()

    # JAX sizes its thread pool once, so each number of threads gets a process.
    ok = True
    for threads in dict.fromkeys(each.threads for each in workloads):
        os.sched_setaffinity(0, cpus[:threads])
        names = [each.name for each in workloads if each.threads == threads]
        context = multiprocessing.get_context("spawn")
        child = context.Process(target=race_all, args=(names, threads, options))
        child.start()
        child.join()
        ok = ok and child.exitcode == 0
    return 0 if ok else 1


if __name__ == "__main__":
    raise SystemExit(main())
