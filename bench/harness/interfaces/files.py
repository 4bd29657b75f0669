"""Reading a file of each format, beside the reader that Python's users would call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
import scipy.io.wavfile
import torch

from ..contest.setup import Failure, Setup
from ..measure import compare
from ..paths import BENCH
from ..table import duration, figure
from ..workload import Array
from .processes import COMMAND, run

COLUMNS = {"row": "<25", "MB": ">6", "executable": ">10", "peer": "<12", "its time": ">8"}
COLUMNS |= {"speed-up": ">8"}
MODEL = BENCH / "models/total.slc"
CHANNELS, FULL_SCALE = 8, 32768
LENGTHS = 1000, 1_000_000


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    write: Callable[[Path, Array], object]
    peer: str
    read: Callable[[Path], Any]


def write_sound(path: Path, x: Array) -> None:
    scipy.io.wavfile.write(path, 48000, (x * FULL_SCALE).astype(np.int16))


def read_sound(path: Path) -> Any:
    return scipy.io.wavfile.read(path)[1] * np.float32(1 / FULL_SCALE)


FORMATS = [
    Format("npy", "npy", np.save, "NumPy", np.load),
    Format("npz", "npz", lambda p, x: np.savez(p, x=x), "NumPy", lambda p: np.load(p)["x"]),
    Format(
        "npz-deflated",
        "npz",
        lambda path, x: np.savez_compressed(path, x=x),
        "NumPy",
        lambda path: np.load(path)["x"],
    ),
    Format(
        "safetensors",
        "safetensors",
        lambda path, x: safetensors.numpy.save_file({"x": x}, path),
        "safetensors",
        lambda path: safetensors.numpy.load_file(path)["x"],
    ),
    Format(
        "pytorch",
        "pt",
        lambda path, x: torch.save({"x": torch.from_numpy(x)}, path),
        "PyTorch",
        lambda path: torch.load(path)["x"].numpy(),
    ),
    Format(
        "csv",
        "csv",
        partial(np.savetxt, fmt="%.7g", delimiter=","),
        "NumPy",
        partial(np.loadtxt, dtype=np.float32, delimiter=","),
    ),
    Format("wav", "wav", write_sound, "SciPy", read_sound),
]


def run_format(kind: Format, length: int, _threads: int, setup: Setup) -> list[str]:
    """Both sides add up the columns. The executable's time is that of its whole process."""
    samples = np.random.default_rng(0).integers(0, FULL_SCALE, (length, CHANNELS))
    ones = np.ones(length, np.float32)
    with TemporaryDirectory() as folder:
        path, program = Path(folder, f"x.{kind.extension}"), Path(folder, "total")
        kind.write(path, (samples / FULL_SCALE).astype(np.float32))
        run(COMMAND, "build", MODEL, "--target=native", "-o", program)
        own = partial(run, program, "--threads=1", "-i", path, "-o", "y=-")
        totals = np.array(own().replace(",", " ").split(), np.float32)
        if failure := compare(totals, ones @ kind.read(path)).failure:
            raise Failure(failure)
        seconds = setup.race({"own": own, "peer": lambda: ones @ kind.read(path)})
        size = figure(path.stat().st_size / 1e6)
    own_time, peer_time = map(duration, seconds.values())
    return [size, own_time, kind.peer, peer_time, figure(seconds["peer"] / seconds["own"])]
