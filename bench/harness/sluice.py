"""Checks and times a model through the sluice command."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .measure import Outcome, compare
from .paths import ROOT
from .workload import Array, Case, Model

UNTIMED_BACKENDS = {"interp"}


def save(path: Path, tensors: Mapping[str, Any]) -> str:
    np.savez(path, **tensors)
    return str(path)


@dataclass(frozen=True)
class Sluice:
    command: Path
    backend: str | None  # None is the command's default.
    threads: int

    def call(self, subcommand: str, model: Model, *flags: str) -> str:
        line = [str(self.command), subcommand, model.path, "--threads", str(self.threads), *flags]
        for name, value in model.defines.items():
            line += ["-D", f"{name}={json.dumps(value)}"]
        if model.entry:
            line += ["-e", model.entry]
        if self.backend:
            line += ["--backend", self.backend]
        if model.stream and self.backend not in UNTIMED_BACKENDS:
            line += ["--stream", model.stream, "--chunk", "1"]
        return subprocess.run(line, cwd=ROOT, check=True, capture_output=True, text=True).stdout

    def run(self, model: Model, weights: str, folder: Path) -> Array:
        inputs, outputs = save(folder / "inputs.npz", model.inputs), folder / "outputs.npz"
        vjp = (
            ["--vjp", save(folder / "cotangents.npz", model.cotangents)] if model.cotangents else []
        )
        self.call("run", model, "-w", weights, "-i", inputs, "-o", str(outputs), *vjp)
        with np.load(outputs) as results:
            return np.asarray(results[model.result], np.float32)

    def time(self, model: Model, weights: str, folder: Path) -> float:
        dims = [flag for name, size in model.dims.items() for flag in ("--dim", f"{name}={size}")]
        if not dims:
            cotangents = {f"cotangent.{name}": g for name, g in (model.cotangents or {}).items()}
            dims = ["-i", save(folder / "timed.npz", {**model.inputs, **cotangents})]
        vjp = ["--vjp"] if model.cotangents else []
        report = self.call("bench", model, "-w", weights, "--json", *dims, *vjp)
        return float(json.loads(report)["min_seconds"])

    def measure(self, case: Case, reference: Array) -> Outcome:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            weights = save(folder / "weights.npz", case.model.weights)
            try:
                result = self.run(case.model, weights, folder)
                checked = compare(case.to_peer_layout(result), reference)
                if checked.failure or self.backend in UNTIMED_BACKENDS:
                    return checked
                return replace(checked, seconds=self.time(case.model, weights, folder))
            except subprocess.CalledProcessError as problem:
                return Outcome(failure=problem.stderr.strip() or str(problem))
