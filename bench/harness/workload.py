"""What a workload is: one computation, as each peer writes it and as Sluice does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Call = Callable[[], Any]  # Returns an array, or a sequence whose first item is checked.


class Peer(Enum):
    TORCH = "PyTorch"
    COMPILE = "torch.compile"
    JAX = "JAX"
    ONNX = "ONNX Runtime"
    IREE = "IREE"
    CGEN = "emx-onnx-cgen"


FRAMEWORKS = Peer.TORCH, Peer.COMPILE, Peer.JAX, Peer.ONNX
LEAD = 1.2  # The target wherever no other was set.


@dataclass(frozen=True)
class Variant:
    """One peer's implementation; `build` prepares the call to time. Its tensors are time-major."""

    peer: Peer
    name: str
    build: Callable[[], Call]
    # A call that computes nothing, for a peer that a program would step from C and not from Python.
    build_empty: Callable[[], Call] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Model:
    """Sluice's implementation, with the peers' weights and inputs. Its tensors are batch-major."""

    path: str  # From the repository's root.
    defines: Mapping[str, float]
    dims: Mapping[str, int]  # Without any, it is timed on `inputs` rather than on random ones.
    weights: Mapping[str, Array]
    inputs: Mapping[str, NDArray[Any]]
    result: str  # The one that the peers compute.
    stream: str | None = None  # A dimension to push along, one position at a time.
    cotangents: Mapping[str, Array] | None = None  # Of results; the gradients are then timed too.
    entry: str | None = None  # If it isn't the default one.
    flags: Sequence[str] = ()
    checkpoint: Path | None = None  # A file or folder that has the weights already.


@dataclass(frozen=True)
class Case:
    """The first variant's result is the reference for all the others and for the model."""

    variants: Sequence[Variant]
    model: Model
    to_peer_layout: Callable[[Array], Array] = field(default=lambda result: result.swapaxes(0, 1))
    steps: int = 1  # Of a stream, in each of the peers' calls.


@dataclass(frozen=True)
class Workload:
    name: str
    make_case: Callable[[], Case]
    target: float  # For the fastest rival's time divided by Sluice's.
    rivals: tuple[Peer, ...] = FRAMEWORKS  # The peers that the target was set against.
    threads: int = 2
    has_kernel: bool = False  # In limit.c.


def normal(*shape: int, scale: float = 1.0) -> Array:
    return (np.random.standard_normal(shape) * scale).astype(np.float32)


def weight(inputs: int, outputs: int) -> Array:
    return normal(inputs, outputs, scale=inputs**-0.5)


def zeros(*shape: int) -> Array:
    return np.zeros(shape, np.float32)
