"""One call of a module, as a function from tensors to tensors."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from . import trees
from .state import LOCK, State, is_trained
from .trees import Layout, Leaves

Dims = Mapping[str, Mapping[int, str]]
Sizes = dict[str, int]
# The names of the arguments, and of the module's tensors, that require gradients.
Tracked = tuple[tuple[str, ...], tuple[str, ...]]


@dataclasses.dataclass(frozen=True)
class Call:
    """`axes` has, for each tensor argument, the name of each axis that `dims` mentions."""

    state: State
    layout: Layout
    arguments: Leaves
    axes: dict[str, dict[int, str]]
    sizes: Sizes

    def resized(self, sizes: Mapping[str, int]) -> "Call":
        """The call with its arguments cut short or repeated, which keeps their values valid."""
        arguments = dict(self.arguments)
        for name, axes in self.axes.items():
            for axis, dim in axes.items():
                if sizes.get(dim, self.sizes[dim]) != self.sizes[dim]:
                    positions = torch.arange(sizes[dim]) % self.sizes[dim]
                    arguments[name] = arguments[name].detach().index_select(axis, positions)
        return dataclasses.replace(self, arguments=arguments, sizes={**self.sizes, **sizes})

    def shapes(self) -> list[tuple[torch.dtype, list[int | str]]]:
        """The arguments' types, with names in place of the dimensions' sizes."""
        return [
            (x.dtype, [self.axes[name].get(axis, size) for axis, size in enumerate(x.shape)])
            for name, x in self.arguments.items()
        ]

    def copies(self, tracked: Tracked = ((), ())) -> tuple[Leaves, Leaves]:
        """Arguments and state for a trial run. Only the parameters share the originals' memory."""

        def copy(x: Tensor, is_tracked: bool) -> Tensor:
            leaf = x.detach().requires_grad_(is_tracked)
            return leaf if isinstance(x, nn.Parameter) else leaf.clone()

        arguments = {name: copy(x, name in tracked[0]) for name, x in self.arguments.items()}
        return arguments, {n: copy(x, n in tracked[1]) for n, x in self.state.tensors.items()}

    def differentiable(self) -> Tracked:
        arguments = tuple(name for name, x in self.arguments.items() if x.is_floating_point())
        return arguments, tuple(name for name, x in self.state.tensors.items() if is_trained(x))

    def tracked(self) -> Tracked:
        arguments = tuple(name for name, x in self.arguments.items() if x.requires_grad)
        return arguments, tuple(name for name, x in self.state.tensors.items() if x.requires_grad)

    def run(self, arguments: Leaves, state: Leaves) -> tuple[Layout, Leaves]:
        """Runs the module on other tensors, and leaves it as it was.

        The result is a pair: what the module returned, and the attributes that it assigned.
        """
        given = trees.join(self.layout, iter(arguments.values()))
        with self.state.lent(state) as assigned:
            returned = self.state.module(*given[0], **given[1])
        results: Leaves = {}
        layout = trees.split((returned, assigned), "", results, depth=12)
        after: Leaves = {}
        was_changed = trees.split(given, "", after, depth=10) != self.layout
        if was_changed or [*map(id, after.values())] != [*map(id, arguments.values())]:
            raise ChangedArgumentError("the module changes a list or an object among its arguments")
        return layout, results


class ChangedArgumentError(Exception):
    pass


class Binder:
    """Makes calls of one module, with the names of its `forward`."""

    def __init__(self, module: nn.Module, dims: Dims) -> None:
        self.module = module
        self.dims = {name: dict(axes) for name, axes in dims.items()}
        self.signature = inspect.signature(module.forward)
        # Calls with nothing but positional tensors are the commonest, and are only analysed once.
        self._plain_calls: dict[tuple[int, ...], tuple[Layout, dict[str, dict[int, str]]]] = {}
        with LOCK:
            self._state = State(module)

    def __reduce__(self) -> tuple[Any, ...]:
        return Binder, (self.module, self.dims)

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        ranks = tuple([x.ndim for x in args if isinstance(x, Tensor)])
        is_plain = len(ranks) == len(args) and not kwargs
        if is_plain and ranks in self._plain_calls:
            layout, axes = self._plain_calls[ranks]
            arguments = dict(zip(axes, args, strict=True))
        else:
            layout, arguments = self._split(args, kwargs)
            axes = {name: self._axes(name, x) for name, x in arguments.items()}
            if is_plain:
                self._plain_calls[ranks] = layout, axes
        with LOCK:
            if not self._state.is_current():
                self._state = State(self.module)
            return Call(self._state, layout, arguments, axes, _sizes(arguments, axes))

    def _split(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Layout, Leaves]:
        bound = self.signature.bind(*args, **kwargs)
        by_path: Leaves = {}
        layout = trees.split((bound.args, bound.kwargs), "", by_path, depth=10)
        return layout, {self._name(path): x for path, x in by_path.items()}

    def _name(self, path: str) -> str:
        """Turns a path in the pair (args, kwargs) into one that starts with an argument's name."""
        side, first, *rest = path.split(".")
        if side == "0":
            for position, formal in enumerate(self.signature.parameters.values()):
                if formal.kind is formal.VAR_POSITIONAL:
                    return ".".join([formal.name, str(int(first) - position), *rest])
                if position == int(first):
                    return ".".join([formal.name, *rest])
        return ".".join([first, *rest])

    def _axes(self, name: str, x: Tensor) -> dict[int, str]:
        axes = self.dims.get(name) or self.dims.get(name.partition(".")[0], {})
        for axis in axes:
            if not -x.ndim <= axis < x.ndim:
                raise ValueError(f"dims names axis {axis} of `{name}`, of shape {list(x.shape)}")
        return {axis % x.ndim: dim for axis, dim in axes.items()}

    def check_dims(self, example: Call) -> None:
        known = {*self.signature.parameters, *example.arguments}
        known |= {name.partition(".")[0] for name in example.arguments}
        for name, axes in self.dims.items():
            if name not in known:
                tensors = ", ".join(example.arguments)
                raise ValueError(f"dims names `{name}`, but the tensor arguments are {tensors}")
            for dim in axes.values():
                if not (isinstance(dim, str) and dim.isascii() and dim.isidentifier()):
                    raise ValueError(f'a dimension has a name such as "T", not {dim!r}')


def _sizes(arguments: Leaves, axes: dict[str, dict[int, str]]) -> Sizes:
    sizes: Sizes = {}
    for name, x in arguments.items():
        for axis, dim in axes[name].items():
            if sizes.setdefault(dim, x.shape[axis]) != x.shape[axis]:
                found = f"axis {axis} of `{name}` has {x.shape[axis]}"
                raise ValueError(f"the dimension {dim} is {sizes[dim]}, but {found}")
    return sizes
