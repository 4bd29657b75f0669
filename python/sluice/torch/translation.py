"""A captured program, in the form that the cache keeps."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from .lines import Line


@dataclasses.dataclass
class Translation:
    """The entry takes the call's tensors and then a key, if `draws`.

    It gives the call's results, and then the next value of each tensor that the module changes in
    place: those of `changed_arguments` and those of `changed_state`.

    `guards` are Python conditions on the dimensions. Those marked False only say that some extent
    isn't 1, which emitted code and streams take as any other extent.
    """

    source: str
    weights: list[str]
    constants: dict[str, NDArray[np.generic]]
    changed_arguments: list[str]
    changed_state: list[str]
    draws: bool
    guards: dict[str, bool]
    lines: dict[str, Line]


@dataclasses.dataclass
class Setback:
    """Either the export fixed the dimensions `fixed`, or the lengths gave different programs."""

    fixed: list[str]
    line: Line | None = None
