"""Time Sluice beside its peers, in float32 and on the same CPUs, and check that the results agree.

Times are minima, and a peer's is that of its fastest implementation. Each row is saved under
build/bench, where table.md and chart.svg show all the rows so far. Exits with 1 if Sluice fails or
disagrees.
"""

import argparse
import multiprocessing
import os
from pathlib import Path

from . import chart, results, table
from .limit import peak
from .paths import BUILD, OUTPUT
from .peers import configure_inductor
from .race import Options, race_all
from .sluice import compiled_backends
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


def report() -> None:
    rows = results.load(WORKLOADS.values())
    if not rows:
        raise SystemExit("bench/run: no row has been saved yet")
    results.write(OUTPUT / "table.md", table.markdown(rows))
    results.write(OUTPUT / "chart.svg", chart.svg(rows))
    print(f"\nThe {len(rows)} saved rows are in table.md and chart.svg, under {OUTPUT}")


def parse_arguments() -> tuple[list[Workload], Options]:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("workload", nargs="*", type=workloads_named, help=f"{', '.join(WORKLOADS)}; or a family")
    backend = "c, llvm, avx2 (LLVM held to that target), or interp (checked, not timed)"
    add("--backend", nargs="+", action="extend", help=backend)
    names = ",".join(peer.name.lower() for peer in Peer)
    add("--peers", type=peers_named, default=list(Peer), help=f"of {names}; or none")
    add("--seconds", type=float, default=0.7, help="how long to time each implementation")
    add("--rounds", type=int, default=1, help="how often the fastest peer and Sluice take turns")
    add("--report", action="store_true", help="time nothing, and write the table and the chart")
    add("--sluice", type=Path, default=BUILD / "sluice", help="the command to time")
    add("--verbose", action="store_true", help="print every variant's time")
    given = parser.parse_intermixed_args()
    if given.rounds < 1 or given.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    if given.report:
        report()
        parser.exit()
    if not given.sluice.is_file():
        parser.error(f"{given.sluice} is missing: run `cmake -B build && cmake --build build`")
    chosen = [each for family in given.workload for each in family] or WORKLOADS.values()
    command = given.sluice.resolve()
    backends = given.backend or compiled_backends(command)
    options = Options(command, backends, given.peers, given.seconds, given.rounds, given.verbose)
    return list(dict.fromkeys(chosen)), options


def main() -> int:
    workloads, options = parse_arguments()
    cpus = sorted(os.sched_getaffinity(0))
    most_threads = max(each.threads for each in workloads)
    if len(cpus) < most_threads:
        raise SystemExit(f"bench/run: these workloads need {most_threads} CPUs")
    configure_inductor()
    os.sched_setaffinity(0, cpus[:most_threads])
    machine = peak(most_threads)
    print(
        f"Multiply-add peak: {machine.flops_per_second / 1e9:.0f} GFLOP/s "
        f"(threads: {most_threads}, lanes: {machine.lanes})\n"
    )
    table.print_heading(options.backends)

    # JAX sizes its thread pool once, on first use, so each number of threads gets a process.
    ok = True
    for threads in dict.fromkeys(each.threads for each in workloads):
        os.sched_setaffinity(0, cpus[:threads])
        names = [each.name for each in workloads if each.threads == threads]
        context = multiprocessing.get_context("fork")
        child = context.Process(target=race_all, args=(names, threads, options))
        child.start()
        child.join()
        ok = ok and child.exitcode == 0
    if options.saves and results.load(workloads):
        report()
    return 0 if ok else 1


if __name__ == "__main__":
    raise SystemExit(main())
