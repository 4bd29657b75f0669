"""The rows of encoders, against ONNX Runtime."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..measure import first_array
from ..table import duration, figure, remark
from ..workload import Array, Call
from . import onnx_runtime
from .cache import cached_number
from .contest import Setup, integer_peak, with_share
from .exports import Encoder

COLUMNS = {
    "row": "<18",
    "Sluice": ">8",
    "ONNX Runtime": ">12",
    "its form": "<9",
    "speed-up": ">8",
    "target": ">6",
    "error": ">6",
    "its error": ">9",
    "Sluice in float": ">15",
    "G multiply-adds/s": ">17",
}
TARGET, PUBLISHED_TARGET = 1.3, 1.2


def terms(node: Any, weight_shape: list[int]) -> int:
    """How many products each element of the node's result sums."""
    if node.op_type == "Conv":
        return math.prod(weight_shape[1:])
    is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
    return weight_shape[-1 if is_transposed else -2]


def count_multiply_adds(encoder: Encoder) -> float:
    """Of the products with a weight. A run gives the sizes of their results."""
    import onnx

    model = onnx.load(encoder.file())
    shapes = {weight.name: list(weight.dims) for weight in model.graph.initializer}
    products = {
        node.output[0]: terms(node, shapes[node.input[1]])
        for node in model.graph.node
        if node.op_type in ("MatMul", "Gemm", "Conv") and node.input[1] in shapes
    }
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in products)
    results = onnx_runtime.session(model.SerializeToString(), 1).run(None, encoder.inputs())
    return float(sum(y.size * n for y, n in zip(results, products.values(), strict=True)))


def relative_error(call: Call, reference: Array) -> float:
    return float(np.linalg.norm(first_array(call()) - reference) / np.linalg.norm(reference))


def run(encoder: Encoder, is_published: bool, threads: int, setup: Setup) -> list[str]:
    inputs = encoder.inputs()
    if is_published:
        path, mode, target = encoder.published_file(), None, PUBLISHED_TARGET
        forms = {"published": path}
    else:
        path, mode, target = encoder.file(), "w8a8", TARGET
        forms = onnx_runtime.int8_forms(encoder)
    calls = {form: onnx_runtime.start(file, inputs, threads) for form, file in forms.items()}
    calls["Sluice"] = partial(setup.load(path, mode, threads=threads), **inputs)
    if setup.with_float:
        calls["float"] = partial(setup.load(encoder.file(), None, threads=threads), **inputs)

    reference = first_array(onnx_runtime.start(encoder.file(), inputs, threads)())
    errors = {name: relative_error(call, reference) for name, call in calls.items()}
    seconds = setup.race(calls)
    for name in calls if setup.verbose else ():
        remark(f"{name}: {duration(seconds[name])}, error {errors[name]:.2e}")

    work = cached_number(f"{encoder.name}.multiply-adds", partial(count_multiply_adds, encoder))
    own, peer = seconds["Sluice"], min(forms, key=seconds.__getitem__)
    return [
        duration(own),
        duration(seconds[peer]),
        peer,
        figure(seconds[peer] / own),
        f"{target:g}",
        f"{errors['Sluice']:.2%}",
        f"{errors[peer]:.2%}",
        duration(seconds["float"]) if setup.with_float else "-",
        with_share(work / own, integer_peak(threads)),
    ]
