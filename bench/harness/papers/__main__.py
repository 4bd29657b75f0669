"""Time layers from recent papers on one thread, forward and with the gradient, beside their peers.

Each is written in the first way that came to mind. Exits with 1 if a contestant fails or disagrees.
"""

import argparse
import re

from ..layers import meeting
from ..layers.layer import Row
from ..layers.report import Summary
from .catalog import BATCH, FIRST, SECOND

SETS = {"first": FIRST, "second": SECOND}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/papers", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="first, second, or a regular expression for names")
    options = meeting.parse_arguments(parser)
    meeting.configure()
    outcomes = []
    for name, layers in SETS.items():
        pattern = "" if options.pattern == name else options.pattern
        if rows := [Row(layer, BATCH) for layer in layers if re.search(pattern, layer.name)]:
            outcomes.append(meeting.run(rows, options, Summary(f"the {name} set")))
    if not outcomes:
        parser.error(f"the layers are {', '.join(layer.name for layer in FIRST + SECOND)}")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    raise SystemExit(main())
