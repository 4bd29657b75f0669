"""Time quantised models beside ONNX Runtime and llama.cpp, and compare their errors.

Exits with 1 if a row can't be run.
"""

import argparse
from collections.abc import Iterator
from functools import partial

from ..contest.exports import ENCODERS, MINILM
from ..contest.rows import THREADS, Row, on_each_count, parse_arguments, run_rows
from ..contest.setup import Setup, bandwidth, integer_peak
from . import encoders, language_model


def all_rows() -> Iterator[Row]:
    for encoder in ENCODERS:
        run = partial(encoders.run, encoder, False)
        yield from on_each_count(encoder.name, encoders.COLUMNS, run)
    run = partial(encoders.run, MINILM, True)
    yield from on_each_count("minilm-published", encoders.COLUMNS, run)
    for subject in language_model.SMOLLM2, language_model.QWEN:
        for name, pairing in language_model.pairings(subject).items():
            run = partial(language_model.run_speed, pairing)
            yield from on_each_count(f"{subject.name}-{name}", language_model.SPEED_COLUMNS, run)
    for name, pairing in language_model.pairings(language_model.SMOLLM2).items():
        run = partial(language_model.run_perplexity, pairing)
        yield Row(f"perplexity-{name}", max(THREADS), language_model.PERPLEXITY_COLUMNS, run)


def option(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise argparse.ArgumentTypeError(f"{text!r} isn't of the form NAME=VALUE")
    return name.replace("-", "_"), value


def own_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/quantized", description=__doc__)
    add = parser.add_argument
    add("--quantize", metavar="MODE", help="Sluice's mode, in place of each row's own")
    add(
        "--option",
        action="append",
        default=[],
        type=option,
        metavar="NAME=VALUE",
        help="another of Sluice's flags, for the models that it quantises",
    )
    add("--no-float", action="store_true", help="don't time Sluice's encoders in float")
    add("--verbose", action="store_true", help="print the figures of every form of a peer")
    return parser


def limits(threads: int) -> str:
    peak, rate = integer_peak(threads) / 1e9, bandwidth(threads) / 1e9
    return f"Peak: {peak:.0f} G multiply-adds of bytes/s, {rate:.1f} GB/s."


def main() -> int:
    given = parse_arguments(own_flags(), all_rows())
    setup = Setup(
        mode=given.quantize,
        options=dict(given.option),
        backend=given.backend,
        with_float=not given.no_float,
        rounds=given.rounds,
        seconds=given.seconds,
        verbose=given.verbose,
    )
    return run_rows(given, setup, limits)


if __name__ == "__main__":
    raise SystemExit(main())
