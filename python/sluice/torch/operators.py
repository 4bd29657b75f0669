"""PyTorch's operations that go straight to Sluice's library, mostly models/std/onnx/torch.slc."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.onnx.ops import symbolic, symbolic_multi_out

aten = torch.ops.aten
DOMAIN = "sluice"
DRAWS = "DrawUniform", "DrawNormal"


def _float_type(inputs: Sequence[Tensor | None]) -> torch.dtype:
    """A result has the float type of the first input that has one."""
    floats = (x.dtype for x in inputs if x is not None and x.is_floating_point())
    return next(floats, torch.float32)


def _call(name: str, inputs: Sequence[Tensor | None], shape: Sequence[int], **settings: Any) -> Any:
    return symbolic(
        f"{DOMAIN}::{name}", inputs, settings, dtype=_float_type(inputs), shape=shape, version=1
    )


def _call_several(
    name: str, inputs: Sequence[Tensor | None], shapes: list[Any], **settings: Any
) -> list[Tensor]:
    dtypes = [_float_type(inputs)] * len(shapes)
    name = f"{DOMAIN}::{name}"
    return [*symbolic_multi_out(name, inputs, settings, dtypes=dtypes, shapes=shapes, version=1)]


def require(x: Tensor, condition: Tensor, message: str) -> Tensor:
    """`x`, in a call that fails unless the condition holds everywhere."""
    inputs, settings = [x, condition], {"message": message}
    return symbolic(f"{DOMAIN}::Ensure", inputs, settings, dtype=x.dtype, shape=x.shape, version=1)


def _elementwise(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: _call(name, [x], x.shape)


def _along(name: str) -> Callable[..., Any]:
    """A running operation on floats, along one axis."""

    def along(x: Tensor, dim: int, dtype: Any = None) -> Any:
        is_supported = x.ndim and x.dtype == (dtype or x.dtype) == torch.float32
        return _call(name, [x], x.shape, axis=dim) if is_supported else NotImplemented

    return along


def _product(x: Tensor, dim: int, keepdim: bool = False, dtype: Any = None) -> Tensor:
    x = x.to(dtype or (x.dtype if x.is_floating_point() else torch.int64))
    shape = x.sum(dim, keepdim).shape
    inputs, settings = [x, torch.full([1], dim)], {"keepdims": int(keepdim)}
    return symbolic("ReduceProd", inputs, settings, dtype=x.dtype, shape=shape)


def _solve(a: Tensor, b: Tensor, left: bool = True) -> Tensor:
    if not left:
        return _solve(a.mT, b.mT).mT
    if b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1]):
        return _solve(a, b[..., None])[..., 0]
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)
    return _call("Solve", [a, b], b.shape)


def _cholesky(a: Tensor, upper: bool = False) -> Tensor:
    lower = _call("Cholesky", [a], a.shape)
    return lower.mT if upper else lower


# Random numbers. Each draw gets the call's key and its own ordinal once the graph is complete.


def _uniform(shape: Sequence[int], *_: Any, **__: Any) -> Tensor:
    return _call("DrawUniform", [torch.zeros(shape)], shape)


def _normal(shape: Sequence[int], *_: Any, **__: Any) -> Tensor:
    return _call("DrawNormal", [torch.zeros(shape)], shape)


def _gains(shape: Sequence[int], rate: float) -> Tensor:
    return (_uniform(shape) >= rate).float() * (1 / (1 - rate) if rate < 1 else 0.0)


def _dropout(x: Tensor, rate: float, train: bool) -> Tensor:
    return x * _gains(x.shape, rate) if train and rate else x.clone()


def _dropout_and_mask(x: Tensor, rate: float, train: bool | None) -> tuple[Tensor, Tensor]:
    gains = torch.ones_like(x) if train is False else _gains(x.shape, rate)
    return x * gains, gains > 0


def _feature_dropout(x: Tensor, rate: float, train: bool) -> Tensor:
    return x * _gains([*x.shape[:2], *[1] * (x.ndim - 2)], rate) if train and rate else x.clone()


def _bernoulli(x: Tensor, p: Tensor | float | None = None, **_: Any) -> Tensor:
    return (_uniform(x.shape) < (x if p is None else p)).to(x.dtype)


def _normal_around(mean: Any, std: Any = 1.0, size: Any = None, **_: Any) -> Tensor:
    shapes = [x.shape for x in (mean, std) if isinstance(x, Tensor)]
    return (mean + std * _normal(torch.broadcast_shapes(*shapes) if shapes else size)).detach()


def _integers(low: int, high: int, shape: Sequence[int], dtype: Any = None, **_: Any) -> Any:
    if high - low > 2**16:
        return NotImplemented
    return (low + (_uniform(shape) * (high - low)).long()).to(dtype or torch.int64)


def _exponential(x: Tensor, rate: float = 1.0, **_: Any) -> Tensor:
    return -torch.log(_uniform(x.shape).clamp(min=2.0**-25)) / rate


def _multinomial(weights: Tensor, count: int, replacement: bool = False, **_: Any) -> Any:
    if count != 1:
        return NotImplemented
    return (weights / _exponential(weights)).argmax(-1, keepdim=True)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if query.ndim == 2:
        batch = query[None], key[None], value[None]
        return _attention(*batch, attn_mask, dropout_p, is_causal, scale)[0]
    rows = query.shape[:-1]
    gains = _gains([*rows, key.shape[-2]], dropout_p) if dropout_p else None
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else float(scale)
    inputs, shape = [query, key, value, attn_mask, gains], [*rows, value.shape[-1]]
    return _call("ScaledAttention", inputs, shape, is_causal=int(is_causal), scale=scale)


def _cell(mode: str) -> Callable[..., Any]:
    def cell(
        x: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Any = None, b_hh: Any = None
    ) -> Any:
        state = list(hx) if mode == "lstm" else [hx]
        inputs = [x, state[0], w_ih, w_hh, state[1] if mode == "lstm" else None, b_ih, b_hh]
        state = _call_several("RecurrentCell", inputs, [part.shape for part in state], mode=mode)
        return tuple(state) if mode == "lstm" else state[0]

    return cell


def _direction(
    x: Tensor, state: list[Tensor], weights: list[Any], lengths: Tensor | None, **settings: Any
) -> list[Tensor]:
    w_ih, w_hh, *rest = weights
    biases = [weight for weight in rest if weight.ndim == 1] or [None, None]
    w_hr = next((weight for weight in rest if weight.ndim == 2), None)
    inputs = [
        x,
        state[0],
        w_ih,
        w_hh,
        state[1] if len(state) == 2 else None,
        *biases,
        w_hr,
        lengths,
    ]
    shapes = [[*x.shape[:2], state[0].shape[-1]], *(part.shape for part in state)]
    return _call_several("RecurrentLayer", inputs, shapes, **settings)


def _layers(mode: str) -> Callable[..., Any]:
    def layers(
        x: Tensor, hx: Any, weights: list[Tensor], *settings: Any, lengths: Any = None
    ) -> Any:
        _, count, dropout, train, is_bidirectional, batch_first = settings
        starts = list(hx) if mode == "lstm" else [hx]
        directions = 1 + is_bidirectional
        each = len(weights) // (count * directions)
        results: list[list[Tensor]] = []
        for layer in range(count):
            x = _dropout(x, dropout, train) if layer else x
            for i in range(layer * directions, (layer + 1) * directions):
                state, own = [start[i] for start in starts], weights[i * each : (i + 1) * each]
                way = {"mode": mode, "axis": int(batch_first), "backwards": i % directions}
                results.append(_direction(x, state, own, lengths, **way))
            x = torch.cat([result[0] for result in results[-directions:]], -1)
        return x, *(torch.stack(parts) for parts in list(zip(*results, strict=True))[1:])

    return layers


_MODES = "lstm", "gru", "rnn_tanh", "rnn_relu"

# These are replaced before the export sees them, since it would fix their lengths.
RECURRENT = {getattr(torch, mode): _layers(mode) for mode in _MODES} | {
    getattr(torch, f"{mode}_cell"): _cell(mode) for mode in _MODES
}

TO_LIBRARY: dict[Any, Callable[..., Any]] = {
    aten.scaled_dot_product_attention.default: _attention,
    aten.expm1.default: _elementwise("Expm1"),
    aten.log1p.default: _elementwise("Log1p"),
    aten.lgamma.default: _elementwise("LogGamma"),
    aten.digamma.default: _elementwise("Digamma"),
    aten.linalg_solve.default: _solve,
    aten.linalg_inv.default: lambda a: _solve(a, torch.eye(a.shape[-1]).expand_as(a)),
    aten.linalg_cholesky.default: _cholesky,
    aten.cumprod.default: _along("RunningProduct"),
    aten.logcumsumexp.default: _along("RunningLogSumExp"),
    aten.prod.dim_int: _product,
    aten.dropout.default: _dropout,
    aten.native_dropout.default: _dropout_and_mask,
    aten.feature_dropout.default: _feature_dropout,
    aten.rand.default: _uniform,
    aten.randn.default: _normal,
    aten.rand_like.default: lambda x, **_: _uniform(x.shape),
    aten.randn_like.default: lambda x, **_: _normal(x.shape),
    aten.uniform.default: lambda x, low=0.0, high=1.0, **_: low + (high - low) * _uniform(x.shape),
    aten.normal_functional.default: lambda x, mean=0.0, std=1.0, **_: mean + std * _normal(x.shape),
    aten.normal.Tensor_Tensor: _normal_around,
    aten.normal.Tensor_float: _normal_around,
    aten.normal.float_Tensor: _normal_around,
    aten.normal.float_float: _normal_around,
    aten.bernoulli.default: _bernoulli,
    aten.bernoulli.p: _bernoulli,
    aten.bernoulli.Tensor: _bernoulli,
    aten.randint.default: lambda high, shape, **settings: _integers(0, high, shape, **settings),
    aten.randint.low: _integers,
    aten.exponential.default: _exponential,
    aten.multinomial.default: _multinomial,
}
