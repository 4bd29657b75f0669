"""Breaks in the gradient, custom Functions and random draws."""

from typing import Any

import pytest
import torch
from agreement import Lambda, assert_agrees, assert_close, captures, compile_sequence
from torch import Tensor, nn
from torch.nn import functional

import sluice
from sluice.torch import CaptureError


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return (x > 0).float()

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Tensor:
        return cotangent / (1 + ctx.saved_tensors[0].abs()) ** 2


class ClipGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Tensor:
        return cotangent.clamp(-100, 100)


def test_detach_data_item_and_no_grad() -> None:
    def forward(self: Any, x: Tensor) -> Any:
        with torch.no_grad():
            scale = x.abs().mean()
        return x * x.detach() + x.data.exp() * scale + x * x[0].item(), scale

    assert_agrees(sluice.compile(Lambda(forward), (torch.randn(5),)), torch.randn(5))


def test_special_points_have_pytorchs_gradients() -> None:
    def forward(self: Any, x: Tensor, tokens: Tensor) -> Any:
        return x.max(1)[0], x.norm(dim=1), self.table(tokens)

    example = torch.tensor([[0.0, 0.0], [1.0, 1.0]]), torch.tensor([0, 1, 1])
    module = Lambda(forward, table=nn.Embedding(3, 2, padding_idx=1))
    assert_agrees(sluice.compile(module, example), *example)


def test_surrogate_gradient_in_a_loop() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        potential, spikes = torch.zeros_like(x[:, 0]), []
        for x_t in x.unbind(1):
            potential = 0.9 * potential + x_t
            spikes.append(Spike.apply(potential - 1))
            potential = potential - spikes[-1].detach()
        return torch.stack(spikes, 1)

    fast = sluice.compile(Lambda(forward), (torch.randn(2, 6, 3),), dims={"x": {1: "T"}})
    assert_agrees(fast, torch.randn(2, 40, 3))
    assert captures(fast) == 1


def _hooked(self: Any, x: Tensor) -> Tensor:
    y = 2 * x
    y.register_hook(torch.neg)
    return y


def _changed_in_secret(self: Any, x: Tensor) -> Tensor:
    y = x.clone()
    y.data.mul_(2)
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda self, x: 2 * ClipGradient.apply(x), "the backward of ClipGradient"),
        (_hooked, "a tensor has a hook"),
        (_changed_in_secret, "the gradient of argument 0 differs"),
    ],
)
def test_gradient_that_cannot_be_kept_is_refused(function: Any, reason: str) -> None:
    x = torch.randn(3, requires_grad=True)
    y = sluice.compile(Lambda(function), (x,))(x)
    assert_close(y, 2 * x)
    with pytest.raises(CaptureError, match=reason):
        y.sum().backward()


def test_dropout_in_a_loop() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        return torch.stack([self.dropout(x_t) for x_t in x.unbind(1)], 1)

    before = torch.get_rng_state()
    fast = compile_sequence(Lambda(forward, dropout=nn.Dropout(0.25)), torch.ones(2, 6, 64))
    assert torch.equal(torch.get_rng_state(), before)
    x = torch.ones(4, 100, 64, requires_grad=True)
    y = fast(x)
    assert captures(fast) == 1
    assert y.unique().tolist() == pytest.approx([0, 4 / 3])
    assert float((y == 0).float().mean()) == pytest.approx(0.25, abs=0.01)
    assert len(y.flatten(0, 1).unique(dim=0)) == 400
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(fast(x), y)
    torch.set_rng_state(before)
    assert torch.equal(fast(x), y)
    assert torch.equal(fast.eval()(x), x)


def test_draws_have_their_distributions() -> None:
    def forward(self: Any, x: Tensor) -> Any:
        weights = torch.stack([x, 3 * x], 1)
        rows = x.view(-1, 1, 10, 1)
        return (
            torch.randn_like(x),
            torch.normal(x, 2.0),
            torch.empty_like(x).uniform_(1, 3),
            torch.bernoulli(x / 4),
            torch.randint(2, 5, x.shape),
            torch.multinomial(weights, 1),
            functional.gumbel_softmax(weights.log(), hard=True)[:, 1],
            functional.dropout2d(x.view(100, -1, 2, 1), 0.5),
            functional.scaled_dot_product_attention(rows, rows, rows, dropout_p=0.5),
        )

    x = torch.ones(40_000)
    module = Lambda(forward)
    for found, wanted in zip(sluice.compile(module, (x,))(x), module(x), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        moments = [torch.stack(torch.std_mean(z.float())) for z in (found, wanted)]
        torch.testing.assert_close(*moments, rtol=0, atol=0.05)
