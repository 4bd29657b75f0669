"""What a layer is: one function of named tensors, as each peer writes it and as Sluice does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..workload import Peer


@dataclass(frozen=True)
class Form:
    """One peer's implementation. It takes the tensors by name, and returns the result."""

    peer: Peer
    name: str
    function: Callable[..., Any]
    with_gradient: bool = True  # A form whose gradient is far behind the others' only runs forward.


@dataclass(frozen=True)
class Layer:
    """Tensors are batch-major, and have the names of the model's arguments and parameters."""

    name: str
    path: str  # Of Sluice's model, from the repository's root.
    draw: Callable[[int, int], Mapping[str, Tensor]]  # Takes the batch and the length.
    loop: Callable[..., Tensor]  # The definition, which gives the reference in float64.
    forms: Callable[[], Sequence[Form]]  # Called only once torch.compile has been configured.
    tokens: int = 2048  # The batch times the length.
    batches: tuple[int, ...] = (1, 8)  # Those that run by default.
    in_summary: bool = True  # Whether it counts in the geometric mean.
    only_gradient: bool = False
    entry: str = "forward"


@dataclass(frozen=True)
class Row:
    layer: Layer
    batch: int

    @property
    def name(self) -> str:
        return f"{self.layer.name}@{self.batch}"

    @property
    def length(self) -> int:
        return self.layer.tokens // self.batch
