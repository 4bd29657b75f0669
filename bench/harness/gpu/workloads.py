"""The workloads' models and sizes. Building them needs none of the peers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Workload:
    name: str
    layer: str  # The name of its model under bench/models, without the suffix.
    batch: int
    length: int
    with_gradient: bool = False
    defines: Mapping[str, int] = field(default_factory=dict)
    has_products: bool = True  # Then it also runs with TF32.

    @property
    def precisions(self) -> tuple[str, ...]:
        return ("f32", "tf32") if self.has_products else ("f32",)

    def shrunk(self) -> "Workload":
        """Small enough for OpenCL on a CPU."""
        return replace(self, batch=min(self.batch, 2), length=max(64, self.length // 64))


MATRIX_LAYERS = "deltanet", "gated_deltanet", "gla", "mamba2", "mlstm"

WORKLOADS = [
    Workload("mingru-train", "layers/mingru", 64, 512, with_gradient=True),
    Workload("mingru-train-long", "layers/mingru", 64, 4096, with_gradient=True),
    Workload("mingru-seq", "layers/mingru", 64, 512),
    Workload("mingru-narrow", "layers/mingru", 1, 65536, defines={"width": 16}),
    Workload("mamba-scan", "selective_scan", 8, 2048, False, {"channels": 1536}, False),
    *(
        Workload(name + suffix, f"layers/{name}", 8, 2048, with_gradient, has_products=False)
        for name in MATRIX_LAYERS
        for suffix, with_gradient in [("", False), ("-train", True)]
    ),
]
