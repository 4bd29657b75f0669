"""Time published models in float32 beside ONNX Runtime, and compare their results.

Exits with 1 if a row can't be run, or if the results disagree.
"""

import argparse
from functools import partial

from ..contest import multiply_adds, sessions
from ..contest.exports import ENCODERS, SPEECH_MODELS, Export
from ..contest.rows import on_each_count, parse_arguments, run_rows
from ..contest.setup import Failure, Setup, float_peak, with_share
from ..measure import compare, first_array
from ..table import duration, figure

COLUMNS = {
    "row": "<18",
    "Sluice": ">8",
    "ONNX Runtime": ">12",
    "speed-up": ">8",
    "difference": ">10",
    "G multiply-adds/s": ">17",
}


def run(export: Export, threads: int, setup: Setup) -> list[str]:
    path, inputs = export.file(), export.inputs()
    work = multiply_adds.of_all(export)
    own = partial(setup.load(path, None, threads=threads), **inputs)
    peer = sessions.start(path, inputs, threads)
    outcome = compare(first_array(own()), first_array(peer()))
    if outcome.failure:
        raise Failure(outcome.failure + (f" by {outcome.error:.1e}" if outcome.error else ""))
    seconds = setup.race({"own": own, "peer": peer})
    return [
        duration(seconds["own"]),
        duration(seconds["peer"]),
        figure(seconds["peer"] / seconds["own"]),
        f"{outcome.error:.1e}",
        with_share(work / seconds["own"], float_peak(threads)),
    ]


def limits(threads: int) -> str:
    return f"Peak: {float_peak(threads) / 1e9:.0f} G multiply-adds of floats/s."


def main() -> int:
    rows = [
        row
        for export in ENCODERS + SPEECH_MODELS
        for row in on_each_count(export.name, COLUMNS, partial(run, export))
    ]
    parser = argparse.ArgumentParser(prog="bench/published", description=__doc__)
    given = parse_arguments(parser, rows)
    return run_rows(given, Setup(given.backend, given.rounds, given.seconds), limits)


if __name__ == "__main__":
    raise SystemExit(main())
