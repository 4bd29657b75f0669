"""An ONNX model with its inputs, for whichever peer runs it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import helper

from .onnx_graph import Graph
from .workload import Array, zeros

Tensors = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Job:
    """With `sequences`, the model is a step: (*items, *state) -> (result, *next state)."""

    model: onnx.ModelProto
    args: Tensors  # Or the first state.
    sequences: Tensors = ()

    @classmethod
    def of(
        cls, function: Callable[..., Sequence[str]], args: Tensors, sequences: Tensors = ()
    ) -> "Job":
        """From function(graph, *input names) -> output names."""
        inputs = [
            helper.make_tensor_value_info(
                f"x{i}", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for i, array in enumerate([*(items[0] for items in sequences), *args])
        ]
        graph = Graph()
        outputs = function(graph, *(each.name for each in inputs))
        opsets = [helper.make_opsetid("", graph.opset)]
        proto = graph.finish(inputs, outputs)
        return cls(helper.make_model(proto, opset_imports=opsets, ir_version=10), args, sequences)

    def first_inputs(self) -> Tensors:
        return [*(items[0] for items in self.sequences), *self.args]

    def lay_out(self, shapes: Sequence[Sequence[int]]) -> tuple[Array, list[tuple[Tensors, ...]]]:
        """From the outputs' shapes: the result's memory, and each call's inputs and outputs."""
        count = len(self.sequences[0]) if self.sequences else 1
        result = zeros(count, *shapes[0])
        alternating = [[zeros(*shape) for shape in shapes[1:]] for _ in range(2)]
        state: Tensors = [np.ascontiguousarray(array) for array in self.args]
        steps: list[tuple[Tensors, ...]] = []
        for t in range(count):
            items = [np.ascontiguousarray(items[t]) for items in self.sequences]
            steps.append(([*items, *state], [result[t], *alternating[t % 2]]))
            state = alternating[t % 2]
        return result, steps


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """An exported model without its arithmetic on shapes and constants, in standard operators."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        options.log_severity_level = 3
        ort.InferenceSession(model.SerializeToString(), options)
        return onnx.load(options.optimized_model_filepath)


def empty_job() -> Job:
    return Job.of(lambda graph, x: [graph("Identity", x)], [zeros(1, 1)])
