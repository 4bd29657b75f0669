"""Results whose shapes the data decides."""

import torch
from torch import nn
from torch.testing import assert_close

import sluice


class Selecting(nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        return 2 * y[y[:, 0] > 0]


def test_a_mask_selects_rows_and_passes_their_gradients():
    torch.manual_seed(0)
    module = Selecting(3, 3)
    fast = sluice.compile(module, (torch.randn(9, 3),), dims={"x": {0: "T"}})
    for length in 5, 40, 12:
        x = torch.randn(length, 3)
        results = fast(x), module(x)
        assert_close(*results)
        assert_close(*(torch.autograd.grad(y.square().sum(), module.weight) for y in results))
