"""Choosing a benchmark's rows by regular expressions."""

import argparse
import re
from collections.abc import Sequence
from typing import Protocol, TypeVar


class Named(Protocol):
    @property
    def name(self) -> str: ...


Row = TypeVar("Row", bound=Named)


def add_row_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rows", nargs="*", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--list", action="store_true", help="print the rows' names")


def chosen_rows(
    parser: argparse.ArgumentParser, patterns: Sequence[str], rows: Sequence[Row]
) -> list[Row]:
    """Without patterns, all of them."""
    for text in patterns:
        try:
            if not any(re.search(text, row.name) for row in rows):
                parser.error(f"no row matches {text!r}; --list shows them")
        except re.error as problem:
            parser.error(f"{text!r}: {problem}")
    return [row for row in rows if any(re.search(text, row.name) for text in patterns or [""])]
