"""Builds and runs the yardsticks, limit.c, peak.c and bandwidth.c."""

import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .paths import BENCH, OUTPUT

COMPILER = os.environ.get("CC", "cc").split()
FLAGS = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]


@dataclass(frozen=True)
class Peak:
    lanes: int
    flops_per_second: float


@cache
def build(name: str) -> Path:
    program = OUTPUT / name
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([*COMPILER, *FLAGS, BENCH / f"{name}.c", "-o", program, "-lm"], check=True)
    return program


def peak(threads: int) -> Peak:
    lanes, rate = subprocess.check_output([build("peak"), str(threads)], text=True).split()
    return Peak(int(lanes), float(rate))


def integer_peak(threads: int) -> float:
    """Multiply-adds of bytes per second."""
    _, operations = subprocess.check_output([build("peak"), str(threads), "int8"]).split()
    return float(operations) / 2


def bandwidth(threads: int) -> float:
    return float(subprocess.check_output([build("bandwidth"), str(threads)]))


def cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().rstrip("K\n")) * 1024 for size in sizes), default=0)


def limits(flops: float, traffic: int, threads: int) -> dict[str, float]:
    """The least seconds that each resource allows. Bytes that the cache holds aren't a limit."""
    seconds = {"FMA": flops / peak(threads).flops_per_second}
    if traffic >= cache_bytes():
        seconds["memory"] = traffic / bandwidth(threads)
    return seconds


def kernel_seconds(name: str) -> float:
    return float(subprocess.check_output([build("limit"), name], text=True))
