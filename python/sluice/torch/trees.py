"""Splits nested Python values into their tensors and a hashable layout, and joins them again."""

import enum
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree

PLAIN = (type(None), bool, int, float, str, bytes, torch.dtype, torch.device, enum.Enum, range)
Leaves = dict[str, Tensor]


class Opaque:
    """A value that is compared by its identity."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Opaque):
            return False
        return self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return getattr(self.value, "__qualname__", type(self.value).__qualname__)


class Layout(NamedTuple):
    """`detail` is a leaf's value or a container's keys, and `items` is None for a leaf."""

    kind: type
    detail: Any = None
    items: tuple["Layout", ...] | None = None


TENSOR = Layout(Tensor)


def is_record(value: object) -> bool:
    """Whether an object is no more than its attributes, as a dataclass is."""
    kind = type(value)
    is_simple = kind.__new__ is object.__new__ and not callable(value)
    return is_simple and hasattr(value, "__dict__") and not getattr(kind, "__slots__", ())


def parts_of(value: Any) -> dict[Any, Any] | None:
    """A container's items by their keys, or None for any other value."""
    if isinstance(value, tuple) or type(value) is list:
        return dict(enumerate(value))
    if type(value) is dict or (isinstance(value, dict) and type(value) in _pytree.SUPPORTED_NODES):
        return value
    return vars(value) if is_record(value) else None


def split(value: Any, name: str, leaves: Leaves, depth: int = 8, most: int | None = None) -> Layout:
    """Adds the value's tensors to `leaves`, under paths such as `name.0.key`.

    Containers below `depth` or with more than `most` items are opaque.
    """
    if isinstance(value, Tensor):
        leaves[name] = value
        return TENSOR
    if isinstance(value, (*PLAIN, numbers.Number, torch.SymInt, torch.SymFloat, torch.SymBool)):
        return Layout(type(value), value)
    is_long = most is not None and isinstance(value, (tuple, list, dict)) and len(value) > most
    parts = None if is_long or not depth else parts_of(value)
    if parts is None:
        return Layout(Opaque, Opaque(value))
    prefix = f"{name}." if name else ""
    items = (split(item, f"{prefix}{key}", leaves, depth - 1, most) for key, item in parts.items())
    return Layout(type(value), tuple(parts), tuple(items))


def join(layout: Layout, tensors: Iterator[Any]) -> Any:
    """The value that `split` gave this layout for, with the next tensors in place of its own."""
    kind: Any = layout.kind
    if layout.items is None:
        if kind is Tensor:
            return next(tensors)
        return layout.detail.value if kind is Opaque else layout.detail
    items = [join(item, tensors) for item in layout.items]
    if issubclass(kind, (tuple, list)):
        return kind(*items) if hasattr(kind, "_make") else kind(items)
    parts = dict(zip(layout.detail, items, strict=True))
    if issubclass(kind, dict):
        return kind(**parts) if hasattr(kind, "__dataclass_fields__") else _mapping(kind, parts)
    record = object.__new__(kind)
    vars(record).update(parts)
    return record


def _mapping(kind: Any, parts: dict[Any, Any]) -> Any:
    mapping = kind()
    mapping.update(parts)
    return mapping


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(value) if isinstance(leaf, Tensor)]
