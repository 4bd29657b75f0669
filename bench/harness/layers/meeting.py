"""Runs the races of some rows, and prints their table."""

import argparse
import gc
import os
from collections.abc import Sequence

import jax
import sluice
import torch

from .. import peers
from ..results import BACKEND_NAMES
from ..table import remark
from . import report
from .layer import Row
from .problem import pose
from .race import Race, race


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options of a race to those that the parser has."""
    add = parser.add_argument
    add("--backend", choices=BACKEND_NAMES, help="llvm by default, if Sluice was built with it")
    add("--rounds", type=int, default=5, help="how often the contestants take turns")
    add("--verbose", action="store_true", help="print every form's time and error")
    given = parser.parse_intermixed_args()
    if given.rounds < 1:
        parser.error("--rounds must be positive")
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


def run(rows: Sequence[Row], options: argparse.Namespace, summary: report.Summary) -> bool:
    """Whether every contestant ran and agreed."""
    ok = True
    report.print_heading()
    for row in rows:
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
    return ok
