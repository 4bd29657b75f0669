"""Check and time Sluice on a GPU, beside PyTorch, JAX and flash-linear-attention.

Exits with 1 if Sluice fails, or disagrees with the layer's loop in float64.
"""

import argparse
import os
import re
from pathlib import Path

from ..paths import OUTPUT
from ..table import remark
from . import programs
from .workloads import WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/gpu", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression for the workloads' names")
    add("--device", default="cuda", help="cuda or opencl, with an optional number")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--build", type=Path, metavar="FOLDER", help="only build the programs, into this folder")
    only("--built", type=Path, metavar="FOLDER", help="run the programs that were built there")
    add("--small", action="store_true", help="shrink the inputs, for OpenCL on a CPU")
    add("--no-peers", action="store_true", help="check and time Sluice alone")
    given = parser.parse_args()
    given.workloads = [each for each in WORKLOADS if re.search(given.pattern, each.name)]
    if not given.workloads:
        parser.error(f"the workloads are {', '.join(each.name for each in WORKLOADS)}")
    return given


def build(folder: Path, workloads: list[Workload]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    programs.build_runtime(folder)
    for workload in workloads:
        for precision in workload.precisions:
            programs.build_workload(folder, workload, precision)


def main() -> int:
    options = parse_arguments()
    folder = (options.built or options.build or OUTPUT / "gpu").resolve()
    if not options.built:
        build(folder, options.workloads)
    if options.build:
        return 0

    # JAX would otherwise take most of the device's memory. Only a race needs the peers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from .library import DeviceError
    from .race import race_all

    workloads = [each.shrunk() if options.small else each for each in options.workloads]
    try:
        return 0 if race_all(folder, options.device, workloads, not options.no_peers) else 1
    except DeviceError as error:
        remark(str(error))
        return 1


if __name__ == "__main__":
    raise SystemExit(main())
