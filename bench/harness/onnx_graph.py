"""ONNX graphs written by hand, because the exporters unroll recurrences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .workload import Array


def unshaped(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)


class Graph:
    """A graph under construction. Arguments that are not names become constants."""

    def __init__(self, prefix: str = "v") -> None:
        self.prefix = prefix
        self.opset = 18
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, op: str, *args: Any, **attributes: Any) -> str:
        return self.multi(1, op, *args, **attributes)[0]

    def multi(self, count: int, op: str, *args: Any, **attributes: Any) -> list[str]:
        names = [f"{self.prefix}{len(self.nodes)}_{i}" for i in range(count)]
        inputs = [a if isinstance(a, str) else self.constant(a) for a in args]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}c{len(self.constants)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def rows(self, x: str, start: int, stop: int = 2**31, step: int = 1) -> str:
        return self("Slice", x, [start], [stop], [0], [step])

    def fma(self, a: Any, b: Any, c: Any) -> str:
        return self("Add", self("Mul", a, b), c)

    def scan(self, step: Callable[..., Any], state: Array, *sequences: str) -> str:
        """Stack the outputs of step(graph, state, *items): a new state, or that and an output."""
        body = Graph(f"{self.prefix}{len(self.nodes)}s")
        names = [f"{body.prefix}in{i}" for i in range(len(sequences) + 1)]
        new = step(body, *names)
        outputs = [new, body("Identity", new)] if isinstance(new, str) else new
        proto = body.finish([unshaped(name) for name in names], outputs)
        _, stacked = self.multi(
            2, "Scan", state, *sequences, body=proto, num_scan_inputs=len(sequences)
        )
        return stacked

    def finish(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[str]
    ) -> onnx.GraphProto:
        results = [unshaped(name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, inputs, results, self.constants)
