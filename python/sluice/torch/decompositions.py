"""Operations in terms of simpler ones, where ONNX lacks them or would change their gradient."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten


def _embedding(weight: Tensor, indices: Tensor, padding_idx: int = -1, *_: Any) -> Any:
    """The row of padding gets no gradient."""
    if padding_idx < 0:
        return NotImplemented
    rows = aten.embedding(weight, indices)
    return torch.where((indices == padding_idx).unsqueeze(-1), rows.detach(), rows)


def _extreme(find: Callable[..., Tensor]) -> Callable[..., Any]:
    """Of equal elements, the first gets the whole gradient."""

    def extreme(x: Tensor, dim: int, keepdim: bool = False) -> Any:
        if not x.ndim:
            return NotImplemented
        indices = find(x, dim, keepdim=True)
        results = x.gather(dim, indices), indices
        return results if keepdim else tuple(result.squeeze(dim) for result in results)

    return extreme


def _root(total: Tensor, power: float) -> Tensor:
    """A norm's gradient at zero is zero, where a root's is infinite."""
    return torch.where(total == 0, 0.0, total.sqrt() if power == 2 else total ** (1 / power))


def _norm(
    x: Tensor, power: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    if x.is_complex() or dtype not in (None, x.dtype) or not 1 < power < math.inf:
        return NotImplemented
    return _root((x * x if power == 2 else x.abs() ** power).sum(dim, keepdim), power)


def _distances(x1: Tensor, x2: Tensor, p: float = 2, *_: Any, **__: Any) -> Tensor:
    return torch.linalg.vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


def _roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    if not dims:
        return _roll(x.flatten(), shifts, [0]).view(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        extent = x.shape[dim]
        cut = -shift if shift <= 0 else extent - shift
        if isinstance(extent, int) or not 0 <= cut <= extent:
            cut = cut % extent
        x = torch.cat([x.narrow(dim, cut, extent - cut), x.narrow(dim, 0, cut)], dim)
    return x


def _bag(
    indices: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
    **_: Any,
) -> Tensor:
    if offsets is None:
        offsets, include_last_offset = torch.arange(indices.shape[0]) * indices.shape[1], False
    rows = weight[indices.flatten()]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    bags = (torch.arange(rows.shape[0])[:, None] >= offsets).sum(1) - 1
    count = offsets.shape[0] - include_last_offset
    if padding_idx is not None:
        bags = torch.where(indices.flatten() == padding_idx % len(weight), count, bags)
    # The last bag collects the rows that belong to none.
    sizes = torch.zeros(count + 1).index_add(0, bags, torch.ones_like(rows[:, 0]))[:-1, None]
    zeros, positions = rows.new_zeros(count + 1, rows.shape[1]), bags[:, None].expand_as(rows)
    if mode == "max":
        # A maximum that is scattered has no derivative, so it only finds the first such row.
        values, last = rows.detach(), rows.shape[0] - 1
        largest = (zeros - math.inf).scatter_reduce(0, positions, values, "amax")
        order = torch.where(values == largest[bags], torch.arange(last + 1)[:, None], last)
        firsts = (zeros.long() + last).scatter_reduce(0, positions, order, "amin")
        return torch.where(sizes > 0, rows.gather(0, firsts[:-1]), 0.0)
    sums = zeros.index_add(0, bags, rows)[:-1]
    return sums / sizes.clamp(min=1) if mode == "mean" else sums


def _pool(pool: Callable[..., Tensor], reduce: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    """A window of a whole run-time axis is a reduction."""

    def pool_or_reduce(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        size = args[0] if args else kwargs["kernel_size"]
        is_plain = len(args) < 2 and not kwargs.get("padding") and kwargs.get("dilation", 1) == 1
        if isinstance(size, torch.SymInt) and is_plain and size == x.shape[-1]:
            return reduce(x)
        return pool(x, *args, **kwargs)

    return pool_or_reduce


# These are replaced before the export sees them.
REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    torch.cdist: _distances,
    functional.embedding_bag: _bag,
    functional.max_pool1d: _pool(functional.max_pool1d, lambda x: x.max(-1, keepdim=True)[0]),
    functional.avg_pool1d: _pool(functional.avg_pool1d, lambda x: x.mean(-1, keepdim=True)),
}

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.embedding.default: _embedding,
    aten.max.dim: _extreme(torch.argmax),
    aten.min.dim: _extreme(torch.argmin),
    aten.linalg_vector_norm.default: _norm,
    aten.roll.default: _roll,
    aten.grid_sampler.default: lambda *args: aten.grid_sampler_2d(*args),
    **torch._decomp.get_decompositions(
        [
            aten._native_batch_norm_legit_functional,
            aten._native_batch_norm_legit.no_stats,
            aten.grid_sampler_2d,
        ]
    ),
}
