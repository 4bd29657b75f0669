"""Builds the workloads as shared libraries, which then need neither Sluice nor a compiler."""

import os
import subprocess
from pathlib import Path

from ..paths import BENCH, BUILD, ROOT
from .workloads import Workload

RUNTIME = "libsluice_device.so"


def prefix_of(workload: Workload, precision: str) -> str:
    return f"{workload.name}_{precision}".replace("-", "_")


def build_runtime(folder: Path) -> None:
    sources = sorted((ROOT / "runtime" / "device").glob("*.c"))
    flags = ["-O2", "-shared", "-fPIC", "-pthread", "-o", str(folder / RUNTIME)]
    subprocess.run([os.environ.get("CC", "cc"), *flags, *sources, "-ldl"], check=True)


def build_workload(folder: Path, workload: Workload, precision: str) -> None:
    """The code is the same for CUDA and OpenCL, and its sizes are given at run time."""
    sluice = Path(os.environ.get("SLUICE_BUILD", BUILD)) / "sluice"
    flags = [f"--define={name}={value}" for name, value in workload.defines.items()]
    flags += ["--vjp"] * workload.with_gradient + ["--tf32"] * (precision == "tf32")
    model = BENCH / "models" / f"{workload.layer}.slc"
    output = folder / f"lib{prefix_of(workload, precision)}.so"
    command = [sluice, "build", model, "--device=cuda", "--shared", *flags, "-o", output]
    subprocess.run(list(map(str, command)), check=True)
