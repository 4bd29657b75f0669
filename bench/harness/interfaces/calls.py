"""A job through emitted C, the C library, Python, an executable and the command."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sluice

from ..contest.setup import Failure, Setup
from ..measure import compare
from ..table import duration, figure
from ..workload import Array
from .jobs import Job, flags, settings
from .processes import COMMAND, library_program, link_timer, run

INTERFACES = "emitted C", "sluice.h", "Python", "executable", "command"
COLUMNS = {"row": "<22", **dict.fromkeys(INTERFACES, ">16")}
# A difference in the last bit of an activation may round it to another integer.
QUANTISED_TOLERANCE = 2e-2


@dataclass(frozen=True)
class Way:
    """`turn` gives the least seconds that the job's whole input took."""

    result: Array
    turn: Callable[[], float]


def timed_program(program: Path, setting: str, job: Job, setup: Setup) -> Way:
    given, written = program.with_suffix(".in"), program.with_suffix(".out")
    job.input().tofile(given)
    call = partial(run, program, job.form, setting, job.block)

    def turn() -> float:
        return float(call(setup.seconds, given, written).split()[0]) * job.length / job.block

    call(0, given, written)
    return Way(np.fromfile(written, np.float32).reshape(job.length, -1), turn)


def emitted(job: Job, setup: Setup, folder: Path) -> Way:
    options = flags(job.options | job.form_options)
    run(COMMAND, "emit", job.model.path, *options, "--target=native", "-o", folder / "model")
    macros = [f"-D{side}_FLOATS={job.model.width}" for side in ("INPUT", "RESULT")]
    macros += ["-DGRADIENT"] if job.form == "gradient" else []
    subject = "pushes.c" if job.form == "stream" else "calls.c"
    program = link_timer(folder / "emitted", subject, *macros, f"-I{folder}", folder / "model.c")
    return timed_program(program, "", job, setup)


def library(job: Job, setup: Setup, folder: Path) -> Way:
    options = settings(job.options | job.form_options | {"backend": setup.backend})
    setting = "\n".join([str(job.model.path), *options])
    return timed_program(library_program(folder), setting, job, setup)


def python(job: Job, setup: Setup, _folder: Path) -> Way:
    model, x = sluice.load(job.model.path, backend=setup.backend, **job.options), job.input()
    if job.form != "stream":
        call = partial(model, x) if job.form == "whole" else lambda: model.vjp(x, x)[1]["x"]
        return Way(np.array(call()), partial(setup.turn, call))
    stream, pieces = model.stream("T"), np.split(x, job.length // job.block)

    def push_all() -> None:
        for piece in pieces:
            stream.push(piece)

    result = np.concatenate([stream.push(piece) for piece in pieces])
    return Way(result, partial(setup.turn, push_all))


def process(words: list[object], job: Job, setup: Setup, folder: Path) -> Way:
    """From start to finish, with an input and a result in .npy files."""
    given, written = folder / "x.npy", folder / f"{time.monotonic_ns()}.npy"
    np.save(given, job.input())
    by_form: dict[str, list[object]] = {
        "whole": ["-o", written],
        "gradient": ["--vjp", f"y={given}", "-o", f"grad.x={written}"],
        "stream": ["--stream=T", f"--chunk={job.block}", "-o", written],
    }
    call = partial(run, *words, *by_form[job.form], "-i", given)
    call()
    return Way(np.load(written), partial(setup.turn, call))


def executable(job: Job, setup: Setup, folder: Path) -> Way:
    options = flags(job.options | job.form_options | {"backend": setup.backend})
    run(COMMAND, "build", job.model.path, *options, "--target=native", "-o", folder / "built")
    return process([folder / "built", "--threads=1"], job, setup, folder)


def command(job: Job, setup: Setup, folder: Path) -> Way:
    options = flags(job.options | {"backend": setup.backend})
    return process([COMMAND, "run", job.model.path, *options], job, setup, folder)


def check_agreement(job: Job, ways: list[Way]) -> None:
    for name, way in zip(INTERFACES, ways, strict=True):
        outcome = compare(way.result, ways[0].result)
        rounded = job.quantize and outcome.error and outcome.error < QUANTISED_TOLERANCE
        if outcome.failure and not rounded:
            raise Failure(f"{name}: {outcome.failure}")


def run_job(job: Job, _threads: int, setup: Setup) -> list[str]:
    with TemporaryDirectory() as folder:
        makers = emitted, library, python, executable, command
        ways = [make(job, setup, Path(folder)) for make in makers]
        check_agreement(job, ways)
        rounds = [[way.turn() for way in ways] for _ in range(setup.rounds)]
    first, *others = map(min, zip(*rounds, strict=True))
    return [duration(first), *(f"{duration(each)}, {figure(each / first)}" for each in others)]
