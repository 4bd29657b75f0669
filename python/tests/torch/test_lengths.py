"""Which dimensions become run-time ones, and the Python that short captures never see."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from agreement import Lambda, assert_agrees, assert_close, captures, compile_sequence
from torch import Tensor, nn

import sluice
from sluice.torch import CaptureError

Step = Callable[[list[Tensor], Tensor, int, int], Tensor]


def loop(step: Step) -> nn.Module:
    """`step` takes the states so far, the input, its position and the length."""

    def forward(self: Any, x: Tensor) -> Tensor:
        states = [torch.zeros_like(x[:, 0])]
        for t in range(x.shape[1]):
            states.append(step(states, x[:, t], t, x.shape[1]))
        return torch.stack(states[1:], 1)

    return Lambda(forward)


def assert_results_agree(fast: Any, *lengths: int) -> None:
    for length in lengths:
        x = torch.randn(2, length, 3)
        assert_close(fast(x), fast.original(x))


TRAPS: dict[str, tuple[Step, list[int]]] = {
    "one step": (lambda h, x, t, n: x if t == 11 else h[-1] / 2 + x, [11, 13, 9]),
    "period": (lambda h, x, t, n: h[-1] * (0.25 if t % 12 == 11 else 0.5) + x, [13]),
    "one length": (lambda h, x, t, n: h[-1] * (0.25 if n == 10 else 0.5) + x, [24, 10, 11]),
    "length of 1": (lambda h, x, t, n: h[-1] / 2 + x * (2 if n == 1 else 1), [1, 2]),
    "long lengths": (lambda h, x, t, n: h[-1] * (0.25 if n > 8 else 0.5) + x, [40, 9, 8]),
    "capped scalar": (lambda h, x, t, n: h[-1] / 2 + x * min(t, 10), [11, 12]),
    "older state": (lambda h, x, t, n: h[-1 - max(t - 9, 0)] / 2 + x, [10, 12]),
}


@pytest.mark.parametrize("name", TRAPS)
def test_unseen_branch_is_not_generalised(name: str) -> None:
    step, lengths = TRAPS[name]
    fast = sluice.compile(loop(step), (torch.randn(2, 6, 3),), dims={"x": {1: "T"}})
    assert "T is a run-time dimension" in fast.explain()
    assert_results_agree(fast, *lengths)


def test_clamped_slice_is_noticed_without_any_comparison() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        h = x[:, :10].sum(1)
        for x_t in x.unbind(1):
            h = torch.tanh(h + x_t) + h / 2
        return h

    fast = sluice.compile(Lambda(forward), (torch.randn(2, 6, 3),), dims={"x": {1: "T"}})
    assert_results_agree(fast, 9, 10, 11, 30)


def test_standalone_forms_refuse_a_late_branch(tmp_path: Path) -> None:
    fast = compile_sequence(
        loop(lambda h, x, t, n: x if t == 200 else h[-1] + x), torch.ones(2, 6, 3)
    )
    with pytest.raises(CaptureError, match="doesn't hold for every T"):
        fast.stream("T")
    with pytest.raises(CaptureError, match="doesn't hold for every T"):
        fast.emit(tmp_path / "late")


def test_length_in_the_arithmetic() -> None:
    fast = compile_sequence(loop(lambda h, x, t, n: h[-1] + x * (n - t) / n), torch.randn(1, 1, 3))
    assert_agrees(fast, torch.randn(4, 50, 3))
    assert captures(fast) == 1


def test_two_looped_dimensions() -> None:
    def forward(self: Any, x: Tensor, y: Tensor) -> Tensor:
        h, states = torch.zeros_like(x[0]), []
        for x_t in x:
            h = torch.tanh(h + x_t)
        for y_t in y:
            h = torch.sigmoid(h) * y_t
            states.append(h)
        return torch.stack(states)

    example = torch.randn(6, 3), torch.randn(6, 3)
    fast = sluice.compile(Lambda(forward), example, dims={"x": {0: "S"}, "rest": {0: "T"}})
    assert_agrees(fast, torch.randn(21, 3), torch.randn(2, 3))
    assert captures(fast) == 1


def test_irregular_loop_stays_fixed_and_says_why() -> None:
    module = loop(lambda h, x, t, n: h[-1] + x * 0.9**t)
    fast = sluice.compile(module, (torch.randn(2, 6, 3),), dims={"x": {1: "T"}})
    assert re.match(
        r"T is fixed at 6: .*test_lengths.py:\d+: `mul` .*\n.*0\.9\*\*t", fast.explain()
    )
    assert_results_agree(fast, 6, 4)
    with pytest.raises(CaptureError, match="T is fixed at 6"):
        fast.stream("T")
    with pytest.raises(CaptureError, match="unrolls into"):
        fast(torch.randn(2, 5000, 3))


def test_conditions_on_symbolic_sizes() -> None:
    module = Lambda(lambda self, x: x * (2 if x.shape[0] * x.shape[1] > 20 else 3))
    fast = compile_sequence(module, torch.randn(3, 10, 3))
    for shape in (5, 9), (1, 30), (1, 15), (2, 4), (3, 1):
        x = torch.randn(*shape, 3)
        assert_close(fast(x), module(x))
    assert captures(fast) < 5


def test_size_among_the_results() -> None:
    module = Lambda(lambda self, x: (x + 1, x.shape[1]))
    fast = compile_sequence(module, torch.randn(2, 4, 3))
    assert [fast(torch.ones(3, length, 3))[1] for length in (4, 6, 9)] == [4, 6, 9]


def test_size_of_one_that_is_squeezed_away() -> None:
    fast = compile_sequence(Lambda(lambda self, x: x.sum(-1).squeeze()), torch.randn(2, 4, 3))
    for shape in (1, 4), (4, 1), (0, 4):
        x = torch.randn(*shape, 3)
        torch.testing.assert_close(fast(x), fast.original(x))


def test_stream_ends_where_the_conditions_do() -> None:
    fast = compile_sequence(
        Lambda(lambda self, x: x * (2 if x.shape[1] < 9 else 3)), torch.ones(2, 4, 3)
    )
    stream = fast.stream("T")
    assert_close(stream.push(torch.ones(2, 8, 3)), torch.full((2, 8, 3), 2.0))
    with pytest.raises(sluice.InputError, match="at most 8 positions"):
        stream.push(torch.ones(2, 1, 3))


def test_number_of_captures_is_limited(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sluice.torch.module.MOST_VARIANTS", 2)
    fast = sluice.compile(nn.Tanh(), (torch.ones(1),))
    fast(torch.ones(2))
    with pytest.raises(CaptureError, match="captured 2 times, and now an argument has another"):
        fast(torch.ones(3))
