"""Adapters: a function in some peer's terms, and its NumPy arguments, become a Variant."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime as ort
import torch
from onnx import helper

from .onnx_graph import Graph
from .workload import Array, Call, Peer, Variant, zeros


def configure(threads: int) -> None:
    """Once for a process, whose affinity mask must have that many CPUs: JAX goes by the mask."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def reset() -> None:
    """Before each workload, so that none depends on those before it."""
    np.random.seed(0)
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, fullgraph=True, dynamic=False)


def torch_gradients(function: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """From function(*args) to (cotangent, *args) -> the gradient of each argument."""

    def gradients(cotangent: torch.Tensor, *args: torch.Tensor) -> Any:
        with torch.enable_grad():
            leaves = [a.requires_grad_() for a in args]
            return torch.autograd.grad(function(*leaves), leaves, cotangent)

    return gradients


def jax_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda cotangent, *args: jax.vjp(function, *args)[1](cotangent)


def on_torch(peer: Peer, name: str, function: Callable[..., Any], *args: Array) -> Variant:
    return Variant(peer, name, lambda: partial(function, *map(torch.tensor, args)))


def on_jax(name: str, function: Callable[..., Any], *args: Array) -> Variant:
    def build() -> Call:
        arrays = [jnp.asarray(a) for a in args]
        jitted = jax.jit(function)
        return lambda: jitted(*arrays)

    return Variant(Peer.JAX, name, build)


def on_onnx(name: str, function: Callable[..., Sequence[str]], *args: Array) -> Variant:
    """Run function(graph, *input names) -> output names, with inputs and outputs bound."""

    def build() -> Call:
        graph = Graph()
        feeds = {f"x{i}": a for i, a in enumerate(args)}
        names = list(function(graph, *feeds))
        model = helper.make_model(
            graph.finish({key: a.shape for key, a in feeds.items()}, names),
            opset_imports=[helper.make_opsetid("", 18)],
            ir_version=10,
        )
        options = ort.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        session = ort.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        outputs = [np.zeros_like(y) for y in session.run(names, feeds)]
        binding = session.io_binding()
        for key, array in feeds.items():
            binding.bind_cpu_input(key, array)
        for key, array in zip(names, outputs, strict=True):
            binding.bind_output(key, "cpu", 0, np.float32, array.shape, array.ctypes.data)

        def call() -> list[Array]:
            session.run_with_iobinding(binding)
            return outputs

        return call

    return Variant(Peer.ONNX, name, build)


def empty_onnx_call() -> Call:
    """What calling ONNX Runtime from Python costs, whatever the model."""
    return on_onnx("Identity", lambda graph, x: [graph("Identity", x)], zeros(1, 1)).build()
