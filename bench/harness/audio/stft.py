"""ONNX's STFT: a push of one hop, beside ONNX Runtime's call on one frame."""

import numpy as np
import onnx
from onnx import helper

from .. import peers
from ..measure import as_floats
from ..onnx_graph import Graph
from ..onnx_job import Job, empty_job
from ..workload import Array, normal
from .calls import function
from .contest import Contest, Setup
from .programs import Task, build_stream, emitted_program

POINTS, HOP, SAMPLES = 512, 128, 65536


def stft_model(window: Array | None) -> onnx.ModelProto:
    graph = Graph()
    graph("STFT", "x", HOP, "" if window is None else window, POINTS)
    graph.nodes[-1].output[0] = "y"
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, "T", 1])
    opsets = [helper.make_opsetid("", graph.opset)]
    return helper.make_model(graph.finish([x], ["y"]), opset_imports=opsets, ir_version=10)


def make_contest(has_window: bool, setup: Setup) -> Contest:
    peers.configure(threads=1)
    peers.reset()
    x = normal(SAMPLES)
    window = np.hanning(POINTS + 1)[:-1].astype(np.float32) if has_window else None
    frames = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), POINTS)[::HOP]
    reference = as_floats(np.fft.rfft(frames if window is None else frames * window))

    model, path = stft_model(window), setup.folder / "stft.onnx"
    onnx.save(model, path)
    program = build_stream(setup, path, position_floats=POINTS + 2)
    call = peers.start_onnx_runtime(Job(model, [x[None, :POINTS, None]]))
    empty = peers.start_onnx_runtime(empty_job())
    return Contest(
        emitted_program(program, Task("stft", POINTS, HOP, x, reference), setup),
        [function("ONNX Runtime", call, reference[0], setup, empty)],
    )
