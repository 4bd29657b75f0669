"""Checks libdenoiser.so against the PyTorch module whose checkpoint it was built with."""

import numpy as np
import torch
from compiled import CompiledDenoiser
from denoiser import Denoiser, tones
from safetensors.torch import load_file

module = Denoiser()
module.load_state_dict(load_file("denoiser.safetensors"))
compiled = CompiledDenoiser("libdenoiser.so")

torch.manual_seed(1)
for count, length in (1, 1), (3, 37), (8, 1000):
    noisy, _ = tones(count, length)
    with torch.no_grad():
        wanted = module(noisy).numpy()
    got = compiled(noisy.numpy())
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5)
    print(f"B={count} T={length}: the largest difference is {np.abs(got - wanted).max():.1e}")
