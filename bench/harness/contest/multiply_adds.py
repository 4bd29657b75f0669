"""Counts the multiply-adds of an ONNX model's products, on its inputs."""

import math
from typing import Any

from .cache import cached_number
from .exports import Export
from .sessions import session

PRODUCTS = "MatMul", "Gemm", "Conv", "ConvTranspose"


def of_node(node: Any, left: list[int], right: list[int], result: list[int]) -> int:
    """From the shapes of the node's operands and of its result."""
    if node.op_type == "Conv":
        return math.prod(result + right[1:])
    if node.op_type == "ConvTranspose":
        return math.prod(left + right[1:])
    is_transposed = any(each.name == "transA" and each.i for each in node.attribute)
    return math.prod(result) * left[0 if is_transposed else -1]


def count(export: Export, weights_only: bool) -> float:
    """One run gives the shapes, which may depend on the data."""
    import onnx

    model = onnx.load(export.file())
    graph = model.graph
    weights = {weight.name for weight in graph.initializer}
    nodes = [node for node in graph.node if node.op_type in PRODUCTS]
    nodes = [node for node in nodes if node.input[1] in weights or not weights_only]
    wires = [[*node.input[:2], node.output[0]] for node in nodes]
    names = sorted({name for three in wires for name in three})
    graph.node.extend(onnx.helper.make_node("Shape", [name], [f"{name}.shape"]) for name in names)
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=f"{name}.shape") for name in names)
    results = session(model.SerializeToString(), 1).run(None, export.inputs())
    shapes = {name: shape.tolist() for name, shape in zip(names, results, strict=True)}
    pairs = zip(nodes, wires, strict=True)
    return float(sum(of_node(node, *(shapes[name] for name in three)) for node, three in pairs))


def of_weights(export: Export) -> float:
    """Leaves out attention's own products."""
    return cached_number(f"{export.name}.multiply-adds", lambda: count(export, True))


def of_all(export: Export) -> float:
    return cached_number(f"{export.name}.all-multiply-adds", lambda: count(export, False))
