"""The rows of encoders, against ONNX Runtime."""

from functools import partial

import numpy as np

from ..contest import multiply_adds, sessions
from ..contest.exports import Export
from ..contest.setup import Setup, integer_peak, with_share
from ..measure import first_array
from ..table import duration, figure, remark
from ..workload import Array, Call
from . import onnx_runtime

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


def relative_error(call: Call, reference: Array) -> float:
    return float(np.linalg.norm(first_array(call()) - reference) / np.linalg.norm(reference))


def run(encoder: Export, is_published: bool, threads: int, setup: Setup) -> list[str]:
    inputs = encoder.inputs()
    if is_published:
        path, mode, target = encoder.published_file(), None, PUBLISHED_TARGET
        forms = {"published": path}
    else:
        path, mode, target = encoder.file(), "w8a8", TARGET
        forms = onnx_runtime.int8_forms(encoder)
    calls = {form: sessions.start(file, inputs, threads) for form, file in forms.items()}
    calls["Sluice"] = partial(setup.load(path, mode, threads=threads), **inputs)
    if setup.with_float:
        calls["float"] = partial(setup.load(encoder.file(), None, threads=threads), **inputs)

    reference = first_array(sessions.start(encoder.file(), inputs, threads)())
    errors = {name: relative_error(call, reference) for name, call in calls.items()}
    seconds = setup.race(calls)
    for name in calls if setup.verbose else ():
        remark(f"{name}: {duration(seconds[name])}, error {errors[name]:.2e}")

    work = multiply_adds.of_weights(encoder)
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
