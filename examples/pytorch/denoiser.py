"""A small denoiser in PyTorch. Run as a script, it trains and writes the files beside it."""

import math

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn


class Denoiser(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, width, 4)
        self.cell = nn.GRUCell(width, width)
        self.head = nn.Linear(width, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:  # [B, T, 1]
        past = nn.functional.pad(x.transpose(1, 2), (3, 0))
        h, states = None, []
        for u in self.conv(past).tanh().unbind(2):
            h = self.cell(u, h)
            states.append(h)
        return self.head(torch.stack(states, 1))


def tones(count: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Sine waves of random pitch and phase, with noise and without."""
    pitch, phase = torch.rand(2, count, 1, 1)
    clean = torch.sin((0.2 + 0.2 * pitch) * torch.arange(length)[:, None] + math.tau * phase)
    return clean + 0.3 * torch.randn_like(clean), clean


def main() -> None:
    torch.manual_seed(0)
    model = Denoiser()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(150):
        noisy, clean = tones(32, 32)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(noisy), clean).backward()
        optimizer.step()
    save_file(model.state_dict(), "denoiser.safetensors")

    noisy, _ = tones(1, 50)
    np.savetxt("noisy.csv", noisy[0].numpy(), "%.9g")
    np.savetxt("expected.csv", model(noisy)[0].detach().numpy(), "%.9g")


if __name__ == "__main__":
    main()
