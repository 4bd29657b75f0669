"""PyTorch's complex tensors as the arguments and weights of a loaded model."""

import numpy as np
import pytest
import torch

import sluice

SCALE = "by = param([2], 0, c64)\nentry forward(z: c64[2]) -> (y: c64[2]) { y = by * z }"
Z = torch.tensor([1 + 2j, 3 - 1j])


@pytest.mark.parametrize("z", [Z, Z.conj(), Z.to(torch.complex128), torch.nn.Parameter(Z)])
def test_a_tensor_has_the_values_that_pytorch_shows(z):
    """`conj` only sets a flag, and leaves the memory as it is."""
    model = sluice.loads(SCALE, weights={"by": z})
    np.testing.assert_array_equal(model(z), (z * z).detach().numpy())
