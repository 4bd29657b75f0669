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


def _pool(pool_2d: Callable[..., Tensor], reduce: Callable[[Tensor], Tensor], *names: str) -> Any:
    """An export of pooling in one dimension would fix the length. `names` end its arguments."""
    order = "kernel_size", "stride", "padding", *names

    def pool(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        given = dict(zip(order, args, strict=False)) | kwargs
        settings = {k: v[0] if isinstance(v, Sequence) else v for k, v in given.items() if v != ()}
        size, is_plain = settings["kernel_size"], not settings.get("padding")
        is_plain &= settings.get("dilation", 1) == 1
        if isinstance(size, torch.SymInt) and is_plain and size == x.shape[-1]:
            return reduce(x)
        for name, neutral in {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1}.items():
            if (value := settings.pop(name, None)) is not None:
                settings[name] = neutral, value
        return pool_2d(x.unsqueeze(-2), **settings).squeeze(-2)

    return pool


def _adaptive(pool: Callable[..., Tensor], axes: int, is_max: bool) -> Callable[..., Any]:
    """Pools one axis at a time. ONNX has no adaptive maximum, and an export fixes the extents."""

    def adaptive(x: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        sizes = output_size if isinstance(output_size, Sequence) else [output_size] * axes
        if return_indices or not (is_max or all(size == 1 for size in sizes)):
            return pool(x, output_size, *([return_indices] if is_max else []))
        for axis, size in zip(range(-1, -axes - 1, -1), reversed(sizes), strict=True):
            extent = x.shape[axis]
            size = size or extent
            edges = [(i * extent // size, -(-(i + 1) * extent // size)) for i in range(size)]
            parts = [x.narrow(axis, start, end - start) for start, end in edges]
            x = torch.cat(
                [p.max(axis, True)[0] if is_max else p.mean(axis, True) for p in parts], axis
            )
        return x

    return adaptive


def _median(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """Of an even count, it is the lower middle element."""
    middle = (x.shape[dim] - 1) // 2
    parts = [part.narrow(dim, middle, 1) for part in x.sort(dim)]
    return tuple(part if keepdim else part.squeeze(dim) for part in parts)


# These are replaced before the export sees them.
REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    torch.cdist: _distances,
    functional.adaptive_avg_pool1d: _adaptive(functional.adaptive_avg_pool1d, 1, is_max=False),
    functional.adaptive_max_pool1d: _adaptive(functional.adaptive_max_pool1d, 1, is_max=True),
    functional.adaptive_max_pool2d: _adaptive(functional.adaptive_max_pool2d, 2, is_max=True),
    functional.embedding_bag: _bag,
    functional.max_pool1d: _pool(
        functional.max_pool2d, lambda x: x.max(-1, keepdim=True)[0], "dilation", "ceil_mode"
    ),
    functional.avg_pool1d: _pool(
        functional.avg_pool2d, lambda x: x.mean(-1, keepdim=True), "ceil_mode", "count_include_pad"
    ),
}

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.embedding.default: _embedding,
    aten.max.dim: _extreme(torch.argmax),
    aten.min.dim: _extreme(torch.argmin),
    aten.linalg_vector_norm.default: _norm,
    aten.median.dim: _median,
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
