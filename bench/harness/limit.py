"""Builds and runs the yardsticks, limit.c and peak.c."""

import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .paths import BENCH, BUILD
from .workload import Workload

FLAGS = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]


@dataclass(frozen=True)
class Peak:
    lanes: int
    flops_per_second: float


@cache
def build(name: str) -> Path:
    program = BUILD / "bench" / name
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = os.environ.get("CC", "cc").split()
    subprocess.run([*compiler, *FLAGS, BENCH / f"{name}.c", "-o", program, "-lm"], check=True)
    return program


@cache
def peak(threads: int) -> Peak:
    lanes, rate = subprocess.check_output([build("peak"), str(threads)], text=True).split()
    return Peak(int(lanes), float(rate))


def limit_seconds(workload: Workload) -> float | None:
    if workload.has_kernel:
        return float(subprocess.check_output([build("limit"), workload.name], text=True))
    return workload.flops / peak(workload.threads).flops_per_second if workload.flops else None
