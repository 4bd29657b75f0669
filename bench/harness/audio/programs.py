"""Contestants that are programs: the peers that the user names, and Sluice's emitted code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..limit import COMPILER
from ..paths import CACHE, TIMER
from ..workload import Array
from .contest import Contestant, Failure, Setup, Timing, error_of, run

SOURCES = [TIMER / name for name in ("timer.c", "pushes.c", "timer.h")]
DECLINED = 3


@dataclass(frozen=True)
class Task:
    """What every program of a row is asked, and what it should answer."""

    job: str
    setting: object
    block: int
    given: Array
    reference: Array


def enter(name: str, program: Path, task: Task, setup: Setup) -> Contestant | None:
    """Has the program's first turn, unless it declines the task."""
    given, written = setup.folder / "input.f32", setup.folder / "output.f32"
    task.given.tofile(given)
    written.write_bytes(b"")
    words = program, task.job, task.setting, task.block, setup.seconds, given, written

    def timing(printed: str) -> Timing:
        try:
            mean, *spread = map(float, printed.split())
            return Timing(mean, *spread)
        except (TypeError, ValueError):
            raise Failure(f"{program} printed {printed!r}, and not its times") from None

    first = run(*words, allowed=(0, DECLINED))
    if first.returncode == DECLINED:
        return None
    error = error_of(np.fromfile(written, np.float32), task.reference)
    return Contestant(name, error, lambda: timing(run(*words).stdout), timing(first.stdout))


def peer_programs(task: Task, setup: Setup) -> list[Contestant]:
    entered = (enter(name, program, task, setup) for name, program in setup.programs.items())
    return [contestant for contestant in entered if contestant]


def emitted_program(program: Path, task: Task, setup: Setup) -> Contestant:
    contestant = enter("Sluice", program, task, setup)
    assert contestant
    return contestant


def build_stream(setup: Setup, model: Path, *flags: object, position_floats: int = 1) -> Path:
    """The model's pushes, linked with the timer. Code that was built before is in the cache."""
    folder = setup.folder / "emitted"
    folder.mkdir(exist_ok=True)
    kind, code = ("c", folder / "model.c") if setup.backend == "c" else ("obj", folder / "model.o")
    options = ["--stream", "T", "--target", "native", "--to", kind, *flags]
    run(setup.command, "emit", model, *options, "-o", folder / "model")
    line = [*COMPILER, "-O2", "-DINPUT_FLOATS=1", f"-DRESULT_FLOATS={position_floats}"]
    key = hashlib.sha256(repr(line).encode())
    for source in *SOURCES, *sorted(folder.iterdir()):
        key.update(source.read_bytes())
    program = CACHE / "audio" / key.hexdigest()
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        draft = program.with_suffix(".draft")
        run(*line, f"-I{folder}", *SOURCES[:2], code, "-lm", "-o", draft)
        draft.replace(program)
    for source in folder.iterdir():
        source.unlink()
    return program
