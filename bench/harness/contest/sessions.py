"""Sessions of ONNX Runtime, at its highest level of optimisation."""

from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime as ort
from numpy.typing import NDArray

from ..workload import Call

Inputs = dict[str, NDArray[Any]]


def session(model: Path | bytes, threads: int) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def start(path: Path, inputs: Inputs, threads: int) -> Call:
    return partial(session(path, threads).run, None, inputs)
