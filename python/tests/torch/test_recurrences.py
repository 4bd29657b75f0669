"""Plain loops, captured at a short length, at other lengths."""

from collections.abc import Callable

import pytest
import recurrences
import torch
from agreement import assert_agrees, assert_close, captures
from torch import nn

import sluice

LAYERS: dict[str, tuple[Callable[[], nn.Module], str]] = {
    "mingru": (lambda: recurrences.MinGRU(16), "scan"),
    "gru": (lambda: recurrences.GRU(16), "hoist"),
    "selective_scan": (lambda: recurrences.SelectiveScan(16, 8), "scan"),
    "gla": (recurrences.GLA, "chunks"),
    "gated_deltanet": (recurrences.GatedDeltaNet, "chunks"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_loop_holds_at_any_length(name: str) -> None:
    make, rewrite = LAYERS[name]
    module = make()
    example = recurrences.arguments(module, 3, 8)
    fast = sluice.compile(module, (), example, dims={x: {0: "B", 1: "T"} for x in example})
    assert f" {rewrite}: " in fast.explain()
    for batch, length in (2, 1), (1, 37), (1, 2048):
        arguments = recurrences.arguments(module, batch, length)
        assert_agrees(fast, **arguments)
        stream = fast.stream("T")
        pieces = zip(*(x.split(13, 1) for x in arguments.values()), strict=True)
        with torch.no_grad():
            assert_close(
                torch.cat([stream.push(*piece) for piece in pieces], 1), module(**arguments)
            )
    assert captures(fast) == 1
