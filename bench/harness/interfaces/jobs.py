"""What a row asks of every interface, and the files that it gives them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..paths import BENCH
from ..workload import Array

Form = Literal["whole", "gradient", "stream"]


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    width: int
    long: int  # The positions of its large input.


LAYER = Model("layer", BENCH / "models/small_layer.slc", 64, 65536)
NETWORK = Model("network", BENCH / "models/network.slc", 256, 2048)
SHORT = 16


@dataclass(frozen=True)
class Job:
    """A call takes `block` of the input's `length` positions. Only a stream makes several."""

    model: Model
    form: Form
    length: int
    block: int
    quantize: str | None = None

    @property
    def name(self) -> str:
        return f"{self.model.name}-{self.quantize or self.form}@{self.block}"

    @property
    def options(self) -> dict[str, Any]:
        """Those that decide the code, as keywords of the Python package."""
        return {"random_weights": True, "quantize": self.quantize, "threads": 1}

    @property
    def form_options(self) -> dict[str, Any]:
        """What `emit`, `build` and the C library need beside those."""
        return {"vjp": self.form == "gradient", "stream": self.form == "stream" and "T"}

    def input(self) -> Array:
        shape = self.length, self.model.width
        return np.random.default_rng(0).standard_normal(shape, np.float32)


def settings(options: dict[str, Any]) -> list[str]:
    """Python's keywords, as the flags' NAME or NAME=VALUE."""
    named = {name.replace("_", "-"): value for name, value in options.items() if value}
    return [name if value is True else f"{name}={value}" for name, value in named.items()]


def flags(options: dict[str, Any]) -> list[str]:
    return [f"--{setting}" for setting in settings(options)]


def jobs_of(model: Model) -> list[Job]:
    lengths = SHORT, model.long
    return [
        *(Job(model, "whole", length, length) for length in lengths),
        *(Job(model, "gradient", length, length) for length in lengths),
        *(Job(model, "whole", length, length, "w8a8") for length in lengths),
        *(Job(model, "stream", model.long, block) for block in (1, 32, 512)),
    ]
