"""Amplifier models, whose weights go to Sluice by name and to the peers as a .nam file."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..paths import BENCH
from ..workload import Array, normal, zeros
from .contest import Contest, Setup
from .programs import Task, build_stream, emitted_program, peer_programs

SAMPLES = 16384  # Four times the longest history, so that work which comes periodically shows.
SAMPLE_RATE = 48000

Signal = NDArray[np.float64]  # By time and channel.


@dataclass(frozen=True)
class Amplifier:
    model: str
    defines: Mapping[str, int]
    weights: Mapping[str, Array]
    architecture: str
    config: Mapping[str, Any]
    nam_weights: Sequence[Array]
    reference: Signal


class Weights(dict[str, Array]):
    """Each layer draws its weights as it is applied, which is also their order in a .nam file."""

    def draw(self, name: str, *shape: int, scale: float) -> Array:
        self[name] = normal(*shape, scale=scale)
        return self[name]

    def add_bias(self, name: str, y: Signal) -> Signal:
        return y + self.draw(f"{name}.bias", y.shape[1], scale=0.1)

    def linear(self, name: str, x: Signal, outputs: int, bias: bool = True) -> Signal:
        y = x @ self.draw(f"{name}.weight", outputs, x.shape[1], scale=(3 * x.shape[1]) ** -0.5).T
        return self.add_bias(name, y) if bias else y

    def conv(self, name: str, x: Signal, outputs: int, taps: int, dilation: int = 1) -> Signal:
        scale = (3 * x.shape[1] * taps) ** -0.5
        weight = self.draw(f"{name}.weight", outputs, x.shape[1], taps, scale=scale)
        padded = np.pad(x, [((taps - 1) * dilation, 0), (0, 0)])
        terms = [padded[k * dilation :][: len(x)] @ weight[:, :, k].T for k in range(taps)]
        return self.add_bias(name, np.sum(terms, 0))

    def scaled(self, x: Signal) -> Signal:
        self["scale"] = np.array(0.02, np.float32)
        return x * self["scale"]


def layer_array(
    weights: Weights,
    prefix: str,
    config: Mapping[str, Any],
    activation: Callable[[Signal], Signal],
    signals: tuple[Signal, Signal, Signal],
) -> tuple[Signal, Signal]:
    """From its input, the condition and the sum of skips, to its output and the new sum."""
    h, x, skip = signals
    channels = config["channels"]
    h = weights.linear(f"{prefix}rechannel", h, channels, bias=False)
    for i, shape in enumerate(zip(config["kernel_sizes"], config["dilations"], strict=True)):
        layer = f"{prefix}layers.{i}"
        z = weights.conv(f"{layer}.conv", h, channels, *shape)
        z = activation(z + weights.linear(f"{layer}.mixin", x, channels, bias=False))
        h, skip = h + weights.linear(f"{layer}.out", z, channels), skip + z
    return h, skip


def wavenet(
    model: str, defines: Mapping[str, int], arrays: Sequence[Any], weights: Weights, head: Signal
) -> Amplifier:
    y = weights.scaled(head)
    config = {"layers": arrays, "head": None, "head_scale": float(weights["scale"])}
    return Amplifier(model, defines, weights, "WaveNet", config, list(weights.values()), y)


def wavenet_a1(x: Signal) -> Amplifier:
    weights, arrays, h, skip = Weights(), [], x, np.zeros_like(x)
    for i, (channels, heads, bias) in enumerate([(16, 8, False), (8, 1, True)]):
        config = {"input_size": h.shape[1], "condition_size": 1, "channels": channels}
        arrays.append(
            config
            | {"kernel_sizes": [3] * 10, "dilations": [2**k for k in range(10)]}
            | {"activation": "Tanh", "gated": False, "head_size": heads, "head_bias": bias}
        )
        h, skip = layer_array(weights, f"arrays.{i}.", arrays[i], np.tanh, (h, x, skip))
        skip = weights.linear(f"arrays.{i}.head", skip, heads, bias)
    return wavenet("wavenet_a1", {}, arrays, weights, skip)


def wavenet_a2(channels: int, x: Signal) -> Amplifier:
    run = [1, 3, 7, 17, 41, 101, 239]
    config = {
        "input_size": 1,
        "condition_size": 1,
        "channels": channels,
        "bottleneck": channels,
        "kernel_sizes": [6] * 14 + [15, 15] + [6] * 7,
        "dilations": [*run, *run, 1, 13, *run],
        "activation": [{"type": "LeakyReLU", "negative_slope": 0.01}] * 23,
        "layer1x1": {"active": True, "groups": 1},
        "head": {"out_channels": 1, "kernel_size": 16, "bias": True},
    }
    weights, signals = Weights(), (x, x, np.zeros_like(x))
    _, skip = layer_array(weights, "", config, lambda z: np.maximum(z, 0.01 * z), signals)
    head = weights.conv("head", skip, 1, 16)
    return wavenet("wavenet_a2", {"channels": channels}, [config], weights, head)


def lstm(units: int, x: Signal) -> Amplifier:
    weights = Weights()
    from_input = weights.linear("input", x, 4 * units)
    recurrent = weights.draw("recurrent.weight", 4 * units, units, scale=(3 * units) ** -0.5)
    states, cell = np.zeros((len(x) + 1, units)), np.zeros(units)
    for t, given in enumerate(from_input):
        gates = (given + recurrent @ states[t]).reshape(4, units)
        i, f, _, o = 1 / (1 + np.exp(-gates))
        cell = f * cell + i * np.tanh(gates[2])
        states[t + 1] = o * np.tanh(cell)
    y = weights.linear("head", states[1:], 1)
    # The zeros are the first hidden state and the first cell.
    flat = [np.hstack([weights["input.weight"], recurrent]), weights["input.bias"], zeros(2, units)]
    flat += [weights["head.weight"], weights["head.bias"]]
    config = {"input_size": 1, "hidden_size": units, "num_layers": 1}
    return Amplifier("lstm", {"units": units}, weights, "LSTM", config, flat, y)


AMPLIFIERS: dict[str, Callable[[Signal], Amplifier]] = {
    "wavenet-a1": wavenet_a1,
    **{f"wavenet-a2-{channels}": partial(wavenet_a2, channels) for channels in (8, 3)},
    **{f"lstm-{units}": partial(lstm, units) for units in (3, 16, 40)},
}


def save_nam(amplifier: Amplifier, path: Path) -> None:
    weights = np.concatenate([each.ravel() for each in amplifier.nam_weights]).tolist()
    file = {"version": "0.7.0", "architecture": amplifier.architecture, "config": amplifier.config}
    path.write_text(json.dumps(file | {"weights": weights, "sample_rate": SAMPLE_RATE}))


@cache
def prepare(name: str, setup: Setup) -> tuple[Path, Path, Array, Array]:
    """Sluice's program, the peers' file, the input and the reference, which all blocks share."""
    np.random.seed(0)
    x = normal(SAMPLES, 1, scale=0.3)
    amplifier = AMPLIFIERS[name](x.astype(np.float64))
    nam, checkpoint = setup.folder / f"{name}.nam", setup.folder / f"{name}.npz"
    save_nam(amplifier, nam)
    np.savez(checkpoint, allow_pickle=False, **amplifier.weights)
    defines = [f"--define={key}={value}" for key, value in amplifier.defines.items()]
    model = BENCH / f"models/audio/{amplifier.model}.slc"
    program = build_stream(setup, model, "-w", checkpoint, *defines)
    return program, nam, x, amplifier.reference.astype(np.float32)


def make_contest(name: str, block: int, setup: Setup) -> Contest:
    program, nam, x, reference = prepare(name, setup)
    task = Task("nam", nam, block, x, reference)
    return Contest(emitted_program(program, task, setup), peer_programs(task, setup))
