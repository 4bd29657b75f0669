"""Time recurrent layers on one thread, forward and with the gradient, beside their peers.

Sluice runs each layer's plain loop, and PyTorch, torch.compile and JAX run its fastest forms. All
are checked against the loop in float64. Exits with 1 if any of them fails or disagrees.
"""

import argparse
import gc
import os

import jax
import sluice
import torch

from .. import peers
from ..results import BACKEND_NAMES
from ..table import remark
from . import report
from .catalog import LAYERS
from .layer import Row
from .problem import pose
from .race import Race, race
from .torch_forms import COMPILED_CHUNK


def rows_named(text: str) -> list[Row]:
    name, has_batch, batch = text.partition("@")
    if name not in LAYERS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(LAYERS)}")
    layer = LAYERS[name]
    if not has_batch:
        return [Row(layer, size) for size in layer.batches]
    # The peers' chunked forms need a length that is a whole number of chunks.
    chunks = layer.tokens // COMPILED_CHUNK
    if not batch.isdecimal() or int(batch) == 0 or chunks % int(batch):
        raise argparse.ArgumentTypeError(
            f"the batch of {name} must divide {chunks}, unlike {batch!r}"
        )
    return [Row(layer, int(batch))]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/layers", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=rows_named, metavar="LAYER[@BATCH]", help=", ".join(LAYERS))
    add("--backend", choices=BACKEND_NAMES, help="llvm by default, if Sluice was built with it")
    add("--rounds", type=int, default=5, help="how often the contestants take turns")
    add("--verbose", action="store_true", help="print every form's time and error")
    given = parser.parse_intermixed_args()
    if given.rounds < 1:
        parser.error("--rounds must be positive")
    given.rows = [row for rows in given.rows or map(rows_named, LAYERS) for row in rows]
    return given


def configure() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    peers.configure_inductor()
    peers.configure(threads=1)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Sluice and JAX flush denormals by themselves, and decays make many of them.
    torch.set_flush_denormal(True)


def review(finished: Race, verbose: bool) -> bool:
    """Whether every contestant agrees with the reference. Any that doesn't is named."""
    contestants = finished.sluice, *finished.peers
    for each in contestants:
        if not each.agrees:
            remark(f"{each.name} disagrees with the reference: the error is {each.error:.0e}")
        elif verbose:
            remark(f"{each.name}: {report.milliseconds(each)} ms, error {each.error:.0e}")
    return all(each.agrees for each in contestants)


def main() -> int:
    options = parse_arguments()
    configure()
    summary, ok = report.Summary(), True
    report.print_heading()
    for row in options.rows:
        problem = pose(row)
        for with_gradient in [True] if row.layer.only_gradient else [False, True]:
            peers.reset()
            try:
                finished = race(row, options.backend, problem, with_gradient, options.rounds)
            except sluice.Error as error:
                remark(f"{row.name}: {error}")
                ok = False
                continue
            report.print_race(finished)
            summary.add(finished)
            ok = review(finished, options.verbose) and ok
        gc.collect()
    summary.print()
    return 0 if ok else 1


if __name__ == "__main__":
    raise SystemExit(main())
