"""Adapters: a function in some peer's terms, and its NumPy arguments, become a Variant.

An argument for PyTorch or JAX may also be a list or dictionary of arrays.
"""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime as ort
import torch

from .onnx_job import Job, empty_job
from .paths import CACHE
from .workload import Array, Call, Peer, Variant


def configure_inductor() -> None:
    """Before torch.compile is first used."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "inductor"))


def configure(threads: int) -> None:
    """Once for a process, whose affinity mask must have that many CPUs: JAX goes by the mask."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_compilation_cache_dir", str(CACHE / "jax"))


def reset() -> None:
    """Before each workload, so that none depends on those before it."""
    np.random.seed(0)
    torch.manual_seed(0)
    torch.compiler.reset()


def torch_gradients(function: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """From function(*args) to (cotangent, *args) -> the gradient of each argument."""

    def gradients(cotangent: torch.Tensor, *args: torch.Tensor) -> Any:
        with torch.enable_grad():
            leaves = [a.requires_grad_() for a in args]
            return torch.autograd.grad(function(*leaves), leaves, cotangent)

    return gradients


def jax_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda cotangent, *args: jax.vjp(function, *args)[1](cotangent)


def on_torch(peer: Peer, name: str, function: Callable[..., Any], *args: Any) -> Variant:
    return Variant(peer, name, lambda: partial(function, *jax.tree.map(torch.tensor, args)))


@dataclass(frozen=True)
class JaxVariant(Variant):
    function: Callable[..., Any]
    args: Sequence[Any]


def on_jax(name: str, function: Callable[..., Any], *args: Any) -> Variant:
    def build() -> Call:
        return partial(jax.jit(function), *jax.tree.map(jnp.asarray, args))

    return JaxVariant(Peer.JAX, name, build, function, args)


@dataclass(frozen=True)
class OnnxVariant(Variant):
    make_job: Callable[[], Job]


def start_onnx_runtime(job: Job) -> Call:
    """Every input and output is bound beforehand."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = ort.InferenceSession(
        job.model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    inputs, outputs = session.get_inputs(), session.get_outputs()
    feeds = {each.name: array for each, array in zip(inputs, job.first_inputs(), strict=True)}
    result, steps = job.lay_out([y.shape for y in session.run(None, feeds)])
    bindings = [session.io_binding() for _ in steps]
    for binding, (read, written) in zip(bindings, steps, strict=True):
        for each, x in zip(inputs, read, strict=True):
            binding.bind_input(each.name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        for each, y in zip(outputs, written, strict=True):
            binding.bind_output(each.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def call(_buffers: object = steps) -> Array:
        for binding in bindings:
            session.run_with_iobinding(binding)
        return result

    return call


def on_onnx_job(name: str, make_job: Callable[[], Job]) -> Variant:
    return OnnxVariant(
        Peer.ONNX,
        name,
        lambda: start_onnx_runtime(make_job()),
        make_job,
        build_empty=lambda: start_onnx_runtime(empty_job()),
    )


def on_onnx(name: str, function: Callable[..., Sequence[str]], *args: Any) -> Variant:
    """Run function(graph, *input names) -> output names."""
    return on_onnx_job(name, partial(Job.of, function, args))
