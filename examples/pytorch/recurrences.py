"""Recurrent layers as their papers define them, each a plain loop over time."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class MinGRU(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.candidate = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        h, states = torch.zeros_like(x[:, 0]), []
        for t in range(x.shape[1]):
            z = torch.sigmoid(self.gate(x[:, t]))
            h = (1 - z) * h + z * self.candidate(x[:, t])
            states.append(h)
        return torch.stack(states, 1)


class GRU(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(width, width)

    def forward(self, x: Tensor) -> Tensor:
        h, states = None, []
        for x_t in x.unbind(1):
            h = self.cell(x_t, h)
            states.append(h)
        return torch.stack(states, 1)


class SelectiveScan(nn.Module):
    def __init__(self, channels: int, states: int) -> None:
        super().__init__()
        self.a = nn.Parameter(-2 * torch.rand(channels, states))
        self.d = nn.Parameter(torch.ones(channels))

    def forward(self, u: Tensor, delta: Tensor, b: Tensor, c: Tensor) -> Tensor:
        h, ys = u.new_zeros(u.shape[0], *self.a.shape), []
        for t in range(u.shape[1]):
            step = delta[:, t, :, None]
            h = torch.exp(step * self.a) * h + step * u[:, t, :, None] * b[:, t, None, :]
            ys.append(torch.einsum("bdn,bn->bd", h, c[:, t]))
        return torch.stack(ys, 1) + self.d * u


class GLA(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Tensor:
        batch, length, heads, size = q.shape
        state, out = q.new_zeros(batch, heads, size, v.shape[-1]), torch.zeros_like(v)
        for t in range(length):
            state = g[:, t].exp()[..., None] * state + k[:, t, ..., None] * v[:, t, :, None]
            out[:, t] = torch.einsum("bhk,bhkv->bhv", q[:, t], state)
        return out


class GatedDeltaNet(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor) -> Tensor:
        batch, length, heads, size = q.shape
        state, ys = q.new_zeros(batch, heads, size, v.shape[-1]), []
        for t in range(length):
            state = state * g[:, t].exp()[..., None, None]
            u = beta[:, t, :, None] * (v[:, t] - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
            state = state + k[:, t, ..., None] * u[:, :, None]
            ys.append((q[:, t, :, None] @ state).squeeze(-2))
        return torch.stack(ys, 1)


def arguments(
    module: nn.Module, batch: int, length: int, head: tuple[int, int, int] = (1, 64, 64)
) -> dict[str, Tensor]:
    """Random arguments for a layer. `head` is (heads, key size, value size)."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(batch, length, *shape)

    if isinstance(module, (MinGRU, GRU)):
        return {"x": normal(next(module.parameters()).shape[1])}
    if isinstance(module, SelectiveScan):
        channels, states = module.a.shape
        delta = functional.softplus(normal(channels) - 2)
        return {"u": normal(channels), "delta": delta, "b": normal(states), "c": normal(states)}
    heads, keys, values = head
    q, k = (functional.normalize(normal(heads, keys), dim=-1) for _ in range(2))
    shared = {"q": q, "k": k, "v": normal(heads, values)}
    if isinstance(module, GLA):
        return {**shared, "g": functional.logsigmoid(normal(heads, keys) + 3)}
    return {
        **shared,
        "beta": normal(heads).sigmoid(),
        "g": functional.logsigmoid(normal(heads) + 3),
    }
