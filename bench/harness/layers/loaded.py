"""A layer as Sluice's model in the peers' own process, where they take turns call by call."""

import re
from collections.abc import Mapping

import sluice
from torch import Tensor

from ..paths import ROOT
from .layer import Layer, Row


def load(layer: Layer, backend: str | None, tensors: Mapping[str, Tensor]) -> sluice.Model:
    """The code is for one thread and run-time sizes, and relies on no weight's value."""
    model = sluice.load(
        ROOT / layer.path, entry=layer.entry, backend=backend, threads=1, variable_weights=True
    )
    model.set_weights({name: tensors[name] for name in model.parameters})
    return model


def workspace_bytes(model: sluice.Model, row: Row, with_gradient: bool) -> int:
    report = model.explain(dims={"B": row.batch, "T": row.length}, vjp=with_gradient)
    return int(re.findall(r"^  workspace bytes .*?(\d+)$", report, re.MULTILINE)[-1])
