"""What can't be compiled is refused, with its lines."""

import random
from typing import Any

import pytest
import torch
from agreement import Lambda
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import sluice
from sluice.torch import CaptureError


def test_one_error_lists_every_operator_with_its_line() -> None:
    def forward(self: Any, x: Tensor) -> Any:
        if x.sum() > 0:
            x = x + 1
        exponential = torch.linalg.matrix_exp(x)
        return exponential, torch.special.zeta(x, x)

    with pytest.raises(CaptureError) as caught:
        sluice.compile(Lambda(forward), (torch.ones(3, 3),))
    found = [(p.what.split("`")[1], p.line and p.line.text) for p in caught.value.problems]
    assert found == [
        ("bool", "if x.sum() > 0:"),
        ("linalg_matrix_exp", "exponential = torch.linalg.matrix_exp(x)"),
        ("zeta", "return exponential, torch.special.zeta(x, x)"),
    ]
    assert f"{__file__}:{forward.__code__.co_firstlineno + 1}: `bool`" in str(caught.value)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda self, x: x * random.random(), "draws from `random`"),
        (lambda self, x: x * self.weight.data.mul_(2), "`mul_` changes a parameter"),
        (lambda self, x: x[: int(x.sum())], "a tensor's value decides"),
        (lambda self, x: x.double(), "a result is torch.float64"),
        (lambda self, x: pack_padded_sequence(x[:, None], [2]).data.sum(), "a packed sequence"),
        (lambda self, x: pack_padded_sequence(x[:, None], [3]), "a packed sequence"),
        (lambda self, x: None, "returns no tensor"),
    ],
)
def test_refusal(function: Any, reason: str) -> None:
    module = Lambda(function, weight=nn.Parameter(torch.ones(3)))
    with pytest.raises(CaptureError, match=reason):
        sluice.compile(module, (torch.ones(3),))
    assert module.weight.tolist() == [1, 1, 1]


def test_module_that_exports_as_another_function() -> None:
    module = Lambda(lambda self, x: x + torch.compiler.is_exporting())
    with pytest.raises(CaptureError, match="doesn't match PyTorch"):
        sluice.compile(module, (torch.ones(3),))
    assert sluice.compile(module, (torch.ones(3),), check=False)(torch.ones(3))[0] == 2


def test_bad_calls_raise_pytorchs_errors() -> None:
    fast = sluice.compile(nn.Embedding(4, 2), (torch.tensor([1, 2]),), dims={"input": {0: "T"}})
    with pytest.raises(IndexError):
        fast(torch.tensor([1, 4]))
    with pytest.raises(RuntimeError, match="indices"):
        fast(torch.ones(2))


def test_padding_to_the_longest_length() -> None:
    module = Lambda(lambda self, x, lengths: pad_packed_sequence(pack_padded_sequence(x, lengths)))
    x, lengths = torch.randn(4, 2), torch.tensor([4, 2])
    fast = sluice.compile(module, (x, lengths))
    torch.testing.assert_close(fast(x, lengths), module(x, lengths))
    with pytest.raises(sluice.InputError, match="needs a total_length"):
        fast(x, lengths - 1)


def test_bad_arguments_of_compile() -> None:
    x = torch.ones(2, 3)
    with pytest.raises(TypeError, match="a tuple"):
        sluice.compile(nn.Tanh(), x)
    with pytest.raises(ValueError, match="the tensor arguments are input"):
        sluice.compile(nn.Tanh(), (x,), dims={"x": {0: "B"}})
    with pytest.raises(ValueError, match="axis 2 of `input`"):
        sluice.compile(nn.Tanh(), (x,), dims={"input": {2: "B"}})
    with pytest.raises(ValueError, match="B is 2, but axis 1 of `input` has 3"):
        sluice.compile(nn.Tanh(), (x,), dims={"input": {0: "B", 1: "B"}})
    with pytest.raises(CaptureError, match=r"`input` is torch\.float16"):
        sluice.compile(nn.Tanh(), (x.half(),))
