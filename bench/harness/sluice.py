"""Checks and times a model through the sluice command."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .measure import Outcome, as_floats, compare
from .paths import ROOT
from .results import BACKEND_NAMES, COLUMN_NAMES, NARROW
from .workload import Array, Case


def compiled_backends(command: Path) -> list[str]:
    words = subprocess.check_output([command, "--version"], text=True).split()
    return [backend for backend in BACKEND_NAMES if backend in words]


class Sluice:
    """One case, with its files in `folder`."""

    def __init__(self, command: Path, case: Case, threads: int, folder: Path) -> None:
        self.command, self.case, self.model, self.folder = command, case, case.model, folder
        self.flops = 0.0  # In a timed call.
        self.flags = ["--threads", str(threads), *self.model.flags]
        for name, value in self.model.defines.items():
            self.flags += ["-D", f"{name}={json.dumps(value)}"]
        if self.model.entry:
            self.flags += ["-e", self.model.entry]
        if self.model.checkpoint or self.model.weights:
            weights = self.model.checkpoint or self.save("weights", self.model.weights)
            self.flags += ["-w", str(weights)]

    def save(self, name: str, tensors: Mapping[str, Any]) -> str:
        path = self.folder / f"{name}.npz"
        np.savez(path, **tensors)
        return str(path)

    def call(self, subcommand: str, backend: str, *flags: str) -> str:
        line = [str(self.command), subcommand, self.model.path, "--backend"]
        line += ["llvm", "--target", NARROW] if backend == NARROW else [backend]
        line += [*self.flags, *flags]
        if self.model.stream and backend in COLUMN_NAMES:
            line += ["--stream", self.model.stream, "--chunk", "1"]
        return subprocess.run(line, cwd=ROOT, check=True, capture_output=True, text=True).stdout

    def check(self, backend: str, reference: Array) -> Outcome:
        outputs = self.folder / "outputs.npz"
        flags = ["-i", self.save("inputs", self.model.inputs), "-o", str(outputs)]
        if self.model.cotangents:
            flags += ["--vjp", self.save("cotangents", self.model.cotangents)]
        try:
            self.call("run", backend, *flags)
        except subprocess.CalledProcessError as problem:
            return failed(problem)
        with np.load(outputs) as results:
            result = as_floats(results[self.model.result])
        return compare(self.case.to_peer_layout(result), reference)

    def time(self, backend: str, duration: float, so_far: Outcome) -> Outcome:
        """The outcome, with the lesser of its time and a new one."""
        if so_far.failure or backend not in COLUMN_NAMES:
            return so_far
        model = self.model
        flags = [flag for name, size in model.dims.items() for flag in ("--dim", f"{name}={size}")]
        if not flags:
            cotangents = {f"cotangent.{name}": g for name, g in (model.cotangents or {}).items()}
            flags = ["-i", self.save("timed", {**model.inputs, **cotangents})]
        flags += ["--json", "--seconds", str(duration), *(["--vjp"] if model.cotangents else [])]
        try:
            report = json.loads(self.call("bench", backend, *flags))
        except subprocess.CalledProcessError as problem:
            return failed(problem)
        self.flops, seconds = report["flops"], report["min_seconds"]
        return replace(so_far, seconds=min(seconds, so_far.seconds or seconds))


def failed(problem: subprocess.CalledProcessError) -> Outcome:
    return Outcome(failure=problem.stderr.strip() or str(problem))
