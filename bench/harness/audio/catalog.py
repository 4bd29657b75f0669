"""The rows, with the speed-up that the project aims for in each."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from .amplifiers import AMPLIFIERS
from .contest import Contest, Setup


@dataclass(frozen=True)
class Row:
    name: str
    target: float
    module: str  # Imported when it is needed, since the frameworks take seconds to load.
    arguments: tuple[object, ...]

    def make_contest(self, setup: Setup) -> Contest:
        module = import_module(f".{self.module}", __package__)
        contest: Contest = module.make_contest(*self.arguments, setup)
        return contest


def rows() -> Iterator[Row]:
    for name in AMPLIFIERS:
        for block in 1, 32, 64, 128, 512:
            target = 1.3 if name.startswith("lstm") else 1.5 if block == 1 else 2
            yield Row(f"{name}@{block}", target, "amplifiers", (name, block))
    for job in "rfft", "irfft":
        for frames, target in (1, 1), (256, 2):
            for points in 256, 512, 1024, 2048, 4096:
                yield Row(f"{job}-{points}@{frames}", target, "transforms", (job, points, frames))
    yield Row("stft-hann", 1, "stft", (True,))
    yield Row("stft-no-window", 1, "stft", (False,))
    for name in "fir", "hyena":
        yield Row(name, 1.5, "convolutions", (name, False))
        yield Row(f"{name}-gradient", 1.5, "convolutions", (name, True))


ROWS = list(rows())
