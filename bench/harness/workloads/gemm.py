"""A matrix product with constant weights."""

from functools import partial

import jax.numpy as jnp
import torch

from ..inductor import compiled
from ..peers import on_jax, on_onnx, on_torch
from ..workload import Case, Model, Peer, normal, weight


def product(m: int, k: int, n: int) -> Case:
    x, w = normal(m, k), weight(k, n)
    variants = [
        on_torch(Peer.TORCH, "mm", partial(torch.mm, out=torch.empty(m, n)), x, w),
        on_torch(Peer.COMPILE, "mm", compiled(lambda left, right: left @ right), x, w),
        on_jax("matmul", jnp.matmul, x, w),
        on_onnx("MatMul, prepacked", lambda g, name: [g("MatMul", name, w)], x),
    ]
    model = Model(
        "bench/models/gemm.slc",
        defines={"input_size": k, "output_size": n},
        dims={"M": m},
        weights={"linear.weight": w.T},
        inputs={"x": x},
        result="y",
    )
    return Case(variants, model, to_peer_layout=lambda y: y)
