"""relu(z / power - tau) ** power, adding up to 1: sparsemax for the power 1, and 1.5-entmax for 2.

The peers' numbers of Newton steps and of top scores suit these inputs, and aren't general. A
variant for which they are too few disagrees with the sort, and doesn't count.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import entmax
import jax
import jax.numpy as jnp
import torch
from torch import Tensor

from ..inductor import compiled
from ..onnx_graph import Graph
from ..peers import on_jax, on_onnx, on_torch
from ..workload import Case, Model, Peer, normal

TOP = 64
STEPS = ((7, 3), (7, 8))  # The fewest that converge, by power: for sparse rows, and for full ones.


def torch_sort(power: int, z: Tensor) -> Tensor:
    z = (z - z.amax(-1, keepdim=True)) / power
    ordered, k = z.sort(descending=True).values, torch.arange(1, z.shape[-1] + 1)
    mean = ordered.cumsum(-1) / k
    if power == 1:
        tau = mean - 1 / k
    else:
        tau = mean - (1 / k - (ordered**2).cumsum(-1) / k + mean**2).relu().sqrt()
    support = (tau <= ordered).sum(-1, keepdim=True)
    return (z - tau.gather(-1, support - 1)).relu() ** power


def newton(xp: Any, power: int, steps: int, select: Callable[[Any], Any], z: Any) -> Any:
    z = z / power if power > 1 else z
    kept = select(z)
    tau = xp.amax(kept, -1)[:, None] - 1
    for _ in range(steps):
        p = xp.clip(kept - tau, min=0)
        # The clip stands for p > 0: XLA runs it faster than a comparison.
        slope = xp.clip(p * 1e30, max=1) if power == 1 else 2 * p
        tau = tau + (((p**power).sum(-1) - 1) / slope.sum(-1))[:, None]
    return xp.clip(z - tau, min=0) ** power


def onnx_newton(power: int, steps: int, takes_top: bool, g: Graph, z: str) -> list[str]:
    z = g("Mul", z, 0.5) if power > 1 else z
    kept = g.multi(2, "TopK", z, [TOP], sorted=0)[0] if takes_top else z
    tau = g("Sub", g("ReduceMax", kept, [1]), 1.0)
    for _ in range(steps):
        p = g("Relu", g("Sub", kept, tau))
        mass, slope = (p, g("Sign", p)) if power == 1 else (g("Mul", p, p), p)
        excess = g("Sub", g("ReduceSum", mass, [1]), 1.0)
        tau = g.fma(g("Div", excess, g("ReduceSum", slope, [1])), 1 / power, tau)
    p = g("Relu", g("Sub", z, tau))
    return [p if power == 1 else g("Mul", p, p)]


def mapping(power: int, rows: int, width: int, is_full: bool = False) -> Case:
    """With `is_full`, the scores are so close that 98% of them are in the support."""
    z = normal(rows, width, scale=0.45 * power * width ** (-1 / power) if is_full else 1)
    package = (entmax.sparsemax, entmax.entmax15)[power - 1]
    steps = STEPS[power - 1][is_full]
    on_all = partial(newton, power=power, steps=steps, select=lambda v: v)
    variants = [
        on_torch(Peer.TORCH, "sort", partial(torch_sort, power), z),
        on_torch(Peer.TORCH, "entmax package", package, z),
        on_torch(Peer.COMPILE, "Newton", compiled(lambda v: on_all(torch, z=v)), z),
        on_jax("Newton", lambda v: on_all(jnp, z=v), z),
        on_onnx("Newton", partial(onnx_newton, power, steps, False), z),
    ]
    if not is_full:
        torch_top = partial(newton, torch, power, steps, lambda v: v.topk(TOP, sorted=False).values)
        jax_top = partial(newton, jnp, power, steps, lambda v: jax.lax.top_k(v, TOP)[0])
        variants += [
            on_torch(Peer.TORCH, f"entmax package, k={TOP}", partial(package, k=TOP), z),
            on_torch(Peer.TORCH, "top-k, Newton", torch_top, z),
            on_jax("top-k, Newton", jax_top, z),
            on_onnx("TopK, Newton", partial(onnx_newton, power, steps, True), z),
        ]
    model = Model(
        ("models/sparse/sparsemax.slc", "models/sparse/entmax.slc")[power - 1],
        defines={},
        dims={},
        weights={},
        inputs={"z": z},
        result="p",
        entry=("forward", "entmax15")[power - 1],
    )
    return Case(variants, model, to_peer_layout=lambda p: p)
