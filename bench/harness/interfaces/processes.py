"""Running other programs, and building those that the timer's loop calls."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..contest.setup import Failure
from ..limit import COMPILER
from ..paths import BUILD, ROOT, TIMER

SLUICE_BUILD = Path(os.environ.get("SLUICE_BUILD") or BUILD).resolve()
COMMAND = SLUICE_BUILD / "sluice"


def run(*words: object, variables: Mapping[str, str] | None = None) -> str:
    environment = variables and {**os.environ, **variables}
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=environment)
    if done.returncode:
        raise Failure(f"{words[0]} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def link_timer(program: Path, subject: str, *words: object) -> Path:
    run(*COMPILER, "-O2", TIMER / "timer.c", TIMER / subject, *words, "-lm", "-o", program)
    return program


def library_program(folder: Path) -> Path:
    libraries = SLUICE_BUILD / "lib"
    linking = f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lsluice"
    return link_timer(folder / "library", "library.c", f"-I{ROOT}", *linking)
