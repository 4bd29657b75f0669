"""Turns a chain of writes such as `out[:, t] = h` into one stack, which can be rolled.

Without side effects, each write makes a new tensor from the one before:

    a = select_scatter(zeros, h0, 1, 0)
    b = select_scatter(a, f(select(a, 1, 0)), 1, 1)      ->      b = stack([h0, f(h0)], 1)
"""

from typing import Any, NamedTuple

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

aten = torch.ops.aten


class Rows(NamedTuple):
    """A tensor that is `base` with some positions of an axis replaced."""

    base: fx.Node
    axis: int
    written: dict[int, fx.Node]


def stack_writes(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        # The results of a subgraph must be distinct values, which a clone may be there to ensure.
        is_kept = node.target is aten.clone.default and any(u.op == "output" for u in node.users)
        if not is_kept and (source := _unchanged_operand(node)):
            node.replace_all_uses_with(source)
    graph.eliminate_dead_code()
    chains: dict[fx.Node, Rows] = {}
    for node in list(graph.nodes):
        _follow(node, chains)
    graph.eliminate_dead_code()
    for node, rows in reversed(chains.items()):
        is_last = any(user not in chains for user in node.users)
        extent = _value(rows.base).shape[rows.axis]
        if is_last and isinstance(extent, int) and 2 * len(rows.written) > extent > 1:
            parts = [_row(node, rows, position) for position in range(extent)]
            node.replace_all_uses_with(_insert(node, aten.stack.default, parts, rows.axis))
    graph.eliminate_dead_code()


def _value(node: Any) -> Any:
    return node.meta["val"]


def _unchanged_operand(node: fx.Node) -> Any:
    """The operand that a copy, a whole slice or a write of everything merely passes on."""
    if node.target in (aten.copy.default, aten.slice_scatter.default):
        operand = node.args[1]
    elif node.target in (aten.slice.Tensor, aten.clone.default, aten.alias.default):
        operand = node.args[0]
    else:
        return None
    before, after = _value(operand), _value(node)
    if before.dtype != after.dtype or before.ndim != after.ndim:
        return None
    return operand if statically_known_true(sym_eq(before.shape, after.shape)) else None


def _insert(before: fx.Node, target: Any, *args: Any) -> fx.Node:
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, args)
    with _value(before).fake_mode:
        node.meta = {**before.meta, "val": target(*fx.node.map_arg(args, _value))}
    return node


def _row(before: fx.Node, rows: Rows, position: int) -> fx.Node:
    written = rows.written.get(position)
    return written or _insert(before, aten.select.int, rows.base, rows.axis, position)


def _one_position(node: fx.Node) -> tuple[int, int] | None:
    """The axis and the position, if the node reads or writes exactly one that is known."""
    is_write = node.target in (aten.select_scatter.default, aten.slice_scatter.default)
    if not is_write and node.target not in (aten.select.int, aten.slice.Tensor):
        return None
    bounds: Any = node.args[1 + is_write :]
    if len(bounds) < 2 or not all(isinstance(bound, int) for bound in bounds):
        return None
    whole, part = _value(node.args[0]), _value(node.args[1] if is_write else node)
    axis = bounds[0] % whole.ndim
    is_one = part.ndim < whole.ndim or statically_known_true(part.shape[axis] == 1)
    extent = whole.shape[axis]
    is_known = isinstance(extent, int) and -extent <= bounds[1] < extent
    return (axis, bounds[1] % extent) if is_one and is_known and part.dtype == whole.dtype else None


def _follow(node: fx.Node, chains: dict[fx.Node, Rows]) -> None:
    """Adds a write to its chain, or makes a read of a chain take what was written."""
    if not (place := _one_position(node)):
        return
    axis, position = place
    source: Any = node.args[0]
    rows = chains.get(source)
    if rows and rows.axis != axis:
        rows = None
    if node.target in (aten.select_scatter.default, aten.slice_scatter.default):
        row: Any = node.args[1]
        if node.target is aten.slice_scatter.default:
            row = _insert(node, aten.select.int, row, axis, 0)
        rows = rows or Rows(source, axis, {})
        chains[node] = rows._replace(written={**rows.written, position: row})
    elif rows:
        row = _row(node, rows, position)
        if node.target is aten.slice.Tensor:
            row = _insert(node, aten.unsqueeze.default, row, axis)
        node.replace_all_uses_with(row)
