"""The real FFT and its inverse. A spectrum has each real part beside its imaginary one."""

from functools import partial

import numpy as np
import scipy.fft
import torch

from .. import peers
from ..measure import as_floats
from ..workload import Model, normal
from .calls import command, function
from .contest import Contest, Setup
from .programs import Task, peer_programs


def make_contest(job: str, points: int, frames: int, setup: Setup) -> Contest:
    peers.configure(threads=1)
    peers.reset()
    signal = normal(frames, points)
    x = signal if job == "rfft" else np.fft.rfft(signal)
    wide = x.astype(np.promote_types(x.dtype, np.float64))
    reference = as_floats(getattr(np.fft, job)(wide))
    calls = {
        "NumPy": partial(getattr(np.fft, job), x),
        "SciPy": partial(getattr(scipy.fft, job), x),
        "PyTorch": partial(getattr(torch.fft, job), torch.tensor(x)),
    }
    rivals = [function(name, call, reference, setup) for name, call in calls.items()]
    rivals += peer_programs(Task(job, points, frames, as_floats(x), reference), setup)
    path = "bench/models/audio/transforms.slc"
    model = Model(path, {"points": points}, {}, {}, {"x": x}, "y", entry=job)
    return Contest(command(model, {"y": reference}, setup), rivals)
