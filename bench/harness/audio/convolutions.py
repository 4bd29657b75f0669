"""Long causal convolutions. Sluice gets the definition, and PyTorch the product of spectra."""

from collections.abc import Callable
from functools import partial

import scipy.fft
import torch
from torch import Tensor

from .. import peers
from ..workload import Array, Call, Model, normal
from .calls import command, function
from .contest import Contest, Setup

TAPS = 2048
SHAPES = {"fir": (1, 48000), "hyena": (128, 2048)}  # Each has its channels and its length.


def apply_spectrum(points: int, spectrum: Tensor, u: Tensor, g: Tensor | None = None) -> Tensor:
    y = torch.fft.irfft(torch.fft.rfft(u, points) * spectrum, points)[..., : u.shape[-1]]
    return y if g is None else g * y


def convolve(points: int, h: Tensor, *signals: Tensor) -> Tensor:
    return apply_spectrum(points, torch.fft.rfft(h, points), *signals)


def forms(points: int, tensors: list[Tensor], cotangent: Tensor | None) -> dict[str, Call]:
    whole: Callable[..., Tensor] = partial(convolve, points)
    if cotangent is not None:
        return {f"PyTorch, {points}": partial(peers.torch_gradients(whole), cotangent, *tensors)}
    h, *signals = tensors
    kept = partial(apply_spectrum, points, torch.fft.rfft(h, points), *signals)
    return {f"PyTorch, {points}": partial(whole, *tensors), f"PyTorch, {points}, kept": kept}


def for_sluice(name: str, array: Array) -> Array:
    """PyTorch has time last. Sluice's signals have the channels last, and a batch of one."""
    return array if name == "h" else array.T[None].copy()


def make_contest(name: str, with_gradient: bool, setup: Setup) -> Contest:
    peers.configure(threads=1)
    peers.reset()
    channels, length = SHAPES[name]
    arrays = {"h": normal(channels, TAPS, scale=0.02), "u": normal(channels, length)}
    if name == "hyena":
        arrays["g"] = normal(channels, length)
    cotangent = normal(channels, length)
    least = length + TAPS - 1
    sizes = sorted({scipy.fft.next_fast_len(least, real=True), 1 << (least - 1).bit_length()})

    def calls(points: int, dtype: torch.dtype) -> dict[str, Call]:
        tensors = [torch.tensor(array, dtype=dtype) for array in arrays.values()]
        return forms(
            points, tensors, torch.tensor(cotangent, dtype=dtype) if with_gradient else None
        )

    exact = next(iter(calls(sizes[0], torch.float64).values()))()
    results = dict(zip(arrays, exact, strict=True)) if with_gradient else {"y": exact}
    wanted = {key: value.float().numpy() for key, value in results.items()}
    first = next(iter(wanted.values()))
    rivals = [
        function(label, call, first, setup)
        for points in sizes
        for label, call in calls(points, torch.float32).items()
    ]

    path = f"bench/models/audio/{name}.slc"
    inputs = {key: for_sluice(key, array) for key, array in arrays.items()}
    if with_gradient:
        cotangents = {"y": for_sluice("y", cotangent)}
        model = Model(path, {}, {}, {}, inputs, "y", cotangents=cotangents, entry="convolve")
    else:
        model = Model(path, {}, {}, {"filter": inputs.pop("h")}, inputs, "y")
    prefix = "grad." if with_gradient else ""
    references = {prefix + key: for_sluice(key, array) for key, array in wanted.items()}
    return Contest(command(model, references, setup), rivals)
