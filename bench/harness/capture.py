"""Time the plain loops of examples/pytorch under sluice.compile, beside their .slc forms.

Calls run on one thread and take turns, and a time is the least processor time of one. Compile times
are of new processes, after PyTorch's import. Exits with 1 if a pair of results disagrees.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import sluice
import torch

from .paths import ROOT

LOOPS = runpy.run_path(str(ROOT / "examples/pytorch/recurrences.py"))
TOKENS, BATCHES = 2048, (1, 8)


class Layer(NamedTuple):
    make: Callable[[], torch.nn.Module]
    model: str
    head: tuple[int, int, int] = (0, 0, 0)


LAYERS = {
    "mingru": Layer(lambda: LOOPS["MinGRU"](256), "layers/mingru"),
    "gru": Layer(lambda: LOOPS["GRU"](256), "layers/gru"),
    "selective_scan": Layer(lambda: LOOPS["SelectiveScan"](512, 16), "selective_scan"),
    "gla": Layer(LOOPS["GLA"], "layers/gla", (4, 64, 128)),
    "gated_deltanet": Layer(LOOPS["GatedDeltaNet"], "layers/gated_deltanet", (4, 128, 128)),
}


def compiled(layer: Layer) -> Any:
    module = layer.make()
    example = LOOPS["arguments"](module, 2, 8, layer.head)
    dims = {name: {0: "B", 1: "T"} for name in example}
    return sluice.compile(module, (), example, dims=dims, threads=1)


def seconds(function: Callable[[], Any]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def compile_times(name: str) -> list[float]:
    """With an empty cache, and then with a full one."""
    command = [sys.executable, "-m", "harness.capture", "--compile-only", name]
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "SLUICE_CACHE": folder}
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


def call_times(layer: Layer, fast: Any, batch: int, rounds: int) -> list[float]:
    """The module and the .slc form forward, their gradient entries, and a step through autograd."""
    path = ROOT / f"bench/models/{layer.model}.slc"
    captured, written = fast.model, sluice.load(path, weights=fast.state_dict(), threads=1)
    tensors = list(LOOPS["arguments"](fast.original, batch, TOKENS // batch, layer.head).values())
    arrays = [x.numpy() for x in tensors]
    y = fast(*(x.requires_grad_() for x in tensors)).detach()
    torch.testing.assert_close(y, torch.from_numpy(written(*arrays)), rtol=1e-4, atol=1e-4)
    calls: list[Callable[[], Any]] = [
        torch.no_grad()(lambda: fast(*tensors)),
        lambda: written(*arrays),
        lambda: captured.vjp(y, *arrays),
        lambda: written.vjp(y, *arrays),
        lambda: torch.autograd.grad(fast(*tensors), [*tensors, *fast.parameters()], y),
    ]
    # Each call runs twice in a row, so that none finds the caches colder than another does.
    times = [[min(seconds(call), seconds(call)) for call in calls] for _ in range(rounds)]
    return [1e3 * min(column) for column in zip(*times, strict=True)]


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")


def print_calls(names: list[str], rounds: int) -> None:
    pair = "captured, ms", ".slc, ms", "ratio"
    forward, gradient = (f"{kind}: {pair[0]}" for kind in ("forward", "gradient"))
    print_row("layer", "batch", forward, *pair[1:], gradient, *pair[1:], "through autograd, ms")
    print_row(*["---"] * 9)
    for name in names:
        fast = compiled(LAYERS[name])
        for batch in BATCHES:
            a, b, c, d, step = call_times(LAYERS[name], fast, batch, rounds)
            print_row(f"`{name}`", batch, a, b, a / b, c, d, c / d, step)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/capture", description=__doc__)
    parser.add_argument("layers", nargs="*", metavar="LAYER", help=", ".join(LAYERS))
    parser.add_argument("--rounds", type=int, default=10, help="how often the calls take turns")
    parser.add_argument("--compile-times", action="store_true", help="time compiling instead")
    parser.add_argument("--compile-only", choices=LAYERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 1 or not {*options.layers} <= LAYERS.keys():
        parser.error(f"--rounds must be positive, and the layers are {', '.join(LAYERS)}")
    names = options.layers or list(LAYERS)
    torch.set_num_threads(1)
    if options.compile_only:
        print(seconds(lambda: compiled(LAYERS[options.compile_only])))
    elif options.compile_times:
        print_row("layer", "first, s", "from the cache, s")
        print_row(*["---"] * 3)
        for name in names:
            print_row(f"`{name}`", *compile_times(name))
    else:
        print_calls(names, options.rounds)


if __name__ == "__main__":
    main()
