"""Silero VAD, from the files of its makers' package: a chunk of 32 ms at a time."""

from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from ..onnx_job import Job, folded
from ..peers import on_onnx_job
from ..workload import Array, Case, Model, normal, zeros

RATE, CHUNK, CONTEXT = 16000, 512, 64
STATE_SHAPE = 2, 1, 128


def packaged(name: str) -> Path:
    """Importing the package would set PyTorch's number of threads."""
    return Path(str(distribution("silero-vad").locate_file(f"silero_vad/data/{name}")))


def vowels(count: int) -> Array:
    """Chunks of a voice-like sound with pauses, each after the end of the one before."""
    t = np.arange(CONTEXT + count * CHUNK) / RATE
    pitch = 120 + 20 * np.sin(2 * np.pi * t)
    harmonics = np.arange(1, 25)[:, None]
    formants = [500 + 200 * np.sin(11 * t), 1500 + 400 * np.sin(7 * t), 2500]
    gains = sum(1 / (1 + ((harmonics * pitch - centre) / 80) ** 2) for centre in formants)
    voice = (gains * np.sin(harmonics * 2 * np.pi * pitch.cumsum() / RATE) / harmonics).sum(0)
    sound = voice * np.sin(9 * t).clip(0) + normal(len(t), scale=0.003)
    windows = np.lib.stride_tricks.sliding_window_view(sound, CONTEXT + CHUNK)
    return windows[::CHUNK, None].astype(np.float32)


def specialised(path: Path, chunks: Array) -> Job:
    """With the rate and the sizes fixed, as they are for Sluice, and the branches folded away."""
    model = onnx.load(path)
    inputs = {each.name: each for each in model.graph.input}
    for name, shape in ("input", chunks.shape[1:]), ("state", STATE_SHAPE):
        for dimension, size in zip(inputs[name].type.tensor_type.shape.dim, shape, strict=True):
            dimension.dim_value = size
    model.graph.input.remove(inputs["sr"])
    model.graph.initializer.append(numpy_helper.from_array(np.array(RATE), "sr"))
    return Job(folded(model), [zeros(*STATE_SHAPE)], [chunks])


def stream(count: int) -> Case:
    chunks, path = vowels(count), packaged("silero_vad_16k_op15.onnx")
    variants = [
        on_onnx_job(file.name, partial(specialised, file, chunks))
        for file in (path, packaged("silero_vad.onnx"))
    ]
    model = Model(
        str(path),
        defines={"sr": RATE, "batch": 1, "sequence": CONTEXT + CHUNK},
        dims={},
        weights={},
        inputs={"input": chunks},
        result="output",
        stream="T",
        flags=["--state", "state=stateN"],
    )
    return Case(variants, model, to_peer_layout=lambda y: y, steps=count)
