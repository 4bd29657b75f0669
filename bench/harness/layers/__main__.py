"""Time recurrent layers on one thread, forward and with the gradient, beside their peers.

Sluice runs each layer's plain loop, and PyTorch, torch.compile and JAX run its fastest forms. All
are checked against the loop in float64. Exits with 1 if any of them fails or disagrees.
"""

import argparse

from . import meeting
from .catalog import LAYERS
from .layer import Row
from .report import Summary
from .torch_forms import COMPILED_CHUNK


def rows_named(text: str) -> list[Row]:
    name, has_batch, batch = text.partition("@")
    if name not in LAYERS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(LAYERS)}")
    layer = LAYERS[name]
    if not has_batch:
        return [Row(layer, size) for size in layer.batches]
    # The peers' chunked forms need a length that is a whole number of chunks.
    chunks = layer.tokens // COMPILED_CHUNK
    if not batch.isdecimal() or int(batch) == 0 or chunks % int(batch):
        raise argparse.ArgumentTypeError(
            f"the batch of {name} must divide {chunks}, unlike {batch!r}"
        )
    return [Row(layer, int(batch))]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/layers", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=rows_named, metavar="LAYER[@BATCH]", help=", ".join(LAYERS))
    options = meeting.parse_arguments(parser)
    rows = [row for rows in options.rows or map(rows_named, LAYERS) for row in rows]
    meeting.configure()
    return 0 if meeting.run(rows, options, Summary("the matrix-state layers")) else 1


if __name__ == "__main__":
    raise SystemExit(main())
