"""ONNX's ways to compute the scans of scans.py."""

from collections.abc import Sequence

from .onnx_graph import Graph
from .workload import zeros


def onnx_loop(g: Graph, a: str, b: str, shape: Sequence[int]) -> str:
    return g.scan(lambda body, h, a_t, b_t: body.fma(a_t, h, b_t), zeros(*shape[1:]), a, b)


def onnx_pairwise(g: Graph, a: str, b: str, shape: Sequence[int]) -> str:
    if shape[0] == 1:
        return b
    a0, a1, b0, b1 = (g.rows(x, start, step=2) for x in (a, b) for start in (0, 1))
    odd = onnx_pairwise(g, g("Mul", a0, a1), g.fma(a1, b0, b1), [shape[0] // 2, *shape[1:]])
    even = g.fma(a0, g("Concat", zeros(1, *shape[1:]), g.rows(odd, 0, -1), axis=0), b0)
    return g("Reshape", g("Concat", even, odd, axis=1), list(shape))


ONNX_SCANS = {"Scan": onnx_loop, "associative": onnx_pairwise}
