"""The time from a model's source to its first result, or to a file."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..contest.setup import Setup
from ..measure import sample
from ..table import duration
from .jobs import Job, flags
from .processes import COMMAND, run

WAYS = "emit", "build", "run", "run, cached", "Python", "Python, cached"
COLUMNS = {"row": "<27", **{way: f">{max(8, len(way))}" for way in WAYS}}
FIRST_CALL = """
import numpy, sluice
model, x = sluice.load({path!r}, **{options!r}), numpy.load({given!r})
model.vjp(x, x) if {gradient} else model(x)
"""


def run_job(job: Job, _threads: int, setup: Setup) -> list[str]:
    """Each is a new process, which runs once: it takes too long for noise to matter much."""
    options = job.options | {"backend": setup.backend}
    with TemporaryDirectory() as name:
        folder, path, gradient = Path(name), str(job.model.path), job.form == "gradient"
        given = str(folder / "x.npy")
        np.save(given, job.input())
        written = [path, *flags(job.options | job.form_options), "-o", folder / "model"]
        cotangent = ["--vjp", f"y={given}"] if gradient else []
        script = FIRST_CALL.format(path=path, options=options, given=given, gradient=gradient)
        command = COMMAND, "run", path, *flags(options), "-i", given, *cotangent
        lines = [
            ("off", (COMMAND, "emit", *written)),
            ("off", (COMMAND, "build", *written, *flags({"backend": setup.backend}))),
            *[(str(folder / "command"), command)] * 2,
            *[(str(folder / "python"), (sys.executable, "-c", script))] * 2,
        ]
        calls = [partial(run, *words, variables={"SLUICE_CACHE": cache}) for cache, words in lines]
        return [duration(sample(call, 1)) for call in calls]
