"""The layers. Each maps x: f32[B, T, 256] to the same shape, with its projections."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import onnxruntime as ort
import sluice
import torch
from torch import Tensor

from ..inductor import compiled
from ..layers.layer import Form, Layer
from ..paths import ROOT
from ..workload import Peer
from . import attention, blocks, loops, matrix_states
from .libraries import Jax, Library, Torch, Weights

Definition = Callable[[Library, Weights, Any], Any]
WIDTH, BATCH = 256, 4


def draw(path: str, batch: int, length: int) -> dict[str, Tensor]:
    tensors = {"x": torch.randn(batch, length, WIDTH)}
    for name, parameter in sluice.load(ROOT / path).parameters.items():
        drawn = torch.randn(parameter.shape)
        tensors[name] = drawn * (drawn.shape[-1] ** -0.5 if name.endswith(".weight") else 0.5)
    return tensors


def applied(definition: Definition, library: Library) -> Callable[..., Any]:
    return lambda x, **weights: definition(library, Weights(weights), x)


class Exported(torch.nn.Module):
    """A form for ONNX Runtime, which its first call exports, with the weights as constants."""

    def __init__(self, definition: Definition) -> None:
        super().__init__()
        self.function = applied(definition, Torch())
        self.session: Any = None

    def forward(self, x: Tensor) -> Any:
        return self.function(x, **self.weights)

    def run(self, x: Tensor, **weights: Tensor) -> Any:
        if not self.session:
            self.weights, file, options = weights, io.BytesIO(), ort.SessionOptions()
            torch._C._jit_set_onnx_log_output_stream("stderr")  # A refusal prints its graph.
            with torch.inference_mode(False):
                torch.onnx.export(self, (x,), file, input_names=["x"], dynamo=False)
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            self.session = ort.InferenceSession(file.getvalue(), options)
        return self.session.run(None, {"x": x.numpy()})[0]


def forms_of(definition: Definition) -> list[Form]:
    """torch.compile and the exporter would unroll a loop over every step."""
    name, on_torch = definition.__name__, applied(definition, Torch())
    forms = [Form(Peer.TORCH, name, on_torch), Form(Peer.JAX, name, applied(definition, Jax()))]
    if definition.__module__ != loops.__name__:
        forms.append(Form(Peer.COMPILE, name, compiled(on_torch)))
        forms.append(Form(Peer.ONNX, name, Exported(definition).run, with_gradient=False))
    return forms


def layer(*definitions: Definition) -> Layer:
    """The first definition has the model's name, and in float64 is the reference."""
    name = definitions[0].__name__
    path = f"bench/models/papers/{name}.slc"
    return Layer(
        name,
        path,
        partial(draw, path),
        applied(definitions[0], Torch()),
        lambda: [form for definition in definitions for form in forms_of(definition)],
        batches=(BATCH,),
    )


FIRST = [
    *map(layer, [matrix_states.retnet, matrix_states.hgrn2, matrix_states.rwkv6]),
    *map(layer, [matrix_states.kda, matrix_states.gsa, matrix_states.based]),
    *map(layer, [attention.differential, attention.forgetting, attention.sigmoid_attention]),
    *map(layer, [attention.stick_breaking, attention.latent_attention, attention.cope]),
    *map(layer, [loops.longhorn, loops.lem, loops.cfc, loops.linoss, loops.rwkv4]),
    layer(loops.mega, loops.mega_by_spectra),
    *map(layer, [blocks.convnext2, blocks.fastkan]),
]
SECOND = [
    *map(layer, [matrix_states.deltaproduct, matrix_states.comba]),
    *map(layer, [attention.selective_attention, attention.softpick]),
    *map(layer, [attention.tensor_product, attention.capped_window]),
    *map(layer, [loops.gateloop, loops.unicornn, blocks.canon, blocks.hyper_connections]),
]
