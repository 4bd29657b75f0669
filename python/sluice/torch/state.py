"""What a module holds besides its code: parameters, buffers and other attributes."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from itertools import chain, filterfalse
from operator import is_
from typing import Any, NamedTuple

from torch import Tensor, nn

from . import trees
from .trees import Layout, Leaves, Opaque

# A capture lends a module other tensors for a moment, and nothing may read the module meanwhile.
LOCK = threading.RLock()

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
# A recurrent layer rebuilds its two lists from its parameters whenever those are replaced.
_IGNORED = {*vars(nn.Module()), "_flat_weights", "_flat_weight_refs", "_flat_weights_names"}
_IGNORED.remove("training")

# These bound the work that each call spends on an attribute such as a vocabulary.
_DEEPEST, _LONGEST = 3, 64


class Place(NamedTuple):
    """An attribute that holds tensors, or that the module could change in place."""

    table: dict[str, Any]
    key: str
    layout: Layout
    names: tuple[str, ...]


class State:
    """A module's attributes as they are now.

    `tensors` has each tensor once, under its first name. `settings` has everything else, and two
    states with equal settings differ only in their tensors.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.tensors: Leaves = {}
        self.settings: dict[str, Any] = {}
        self.places: dict[str, Place] = {}
        self._first_names: dict[int, str] = {}
        self._records: dict[int, tuple[Layout, tuple[str, ...]]] = {}
        self._tables: list[dict[Any, Any]] = []
        self._lists: list[list[Any]] = []
        self._modules = list(module.named_modules())
        for path, part in self._modules:
            self._read_module(f"{path}." if path else "", part)
        self._contents = self._list_contents()

    def _list_contents(self) -> list[Any]:
        values = chain.from_iterable(map(dict.values, self._tables))
        return [*values, *chain.from_iterable(self._lists)]

    def is_current(self) -> bool:
        """Whether every attribute is still the same object. A new State takes far longer."""
        contents = self._list_contents()
        return len(contents) == len(self._contents) and all(map(is_, contents, self._contents))

    def _watch(self, value: Any, depth: int) -> None:
        """Notes the containers within an attribute, whose items could be replaced."""
        is_long = isinstance(value, (tuple, list, dict)) and len(value) > _LONGEST
        parts = trees.parts_of(value) if depth and not is_long else None
        if isinstance(value, list) and parts is not None:
            self._lists.append(value)
        elif parts is not None:
            self._tables.append(parts)
        for item in (parts or {}).values():
            self._watch(item, depth - 1)

    def _read_module(self, prefix: str, part: nn.Module) -> None:
        attributes = vars(part)
        self._tables += [attributes, part._parameters, part._buffers, part._modules]
        self._tables += [attributes[kind] for kind in _HOOKS]
        hooks = [Opaque(hook) for kind in _HOOKS for hook in attributes[kind].values()]
        self.settings[prefix] = type(part), hooks, [*map(Opaque, part._modules.values())]
        for table in part._parameters, part._buffers:
            for key, tensor in table.items():
                name = prefix + key
                self.settings[name] = None if tensor is None else (self._add(name, tensor),)
                if tensor is not None:
                    self.places[name] = Place(table, key, trees.TENSOR, self.settings[name])
        for key in filterfalse(_IGNORED.__contains__, attributes):
            if isinstance(attributes[key], trees.PLAIN):
                self.settings[prefix + key] = attributes[key]
            else:
                self._read_place(prefix + key, attributes, key)

    def _read_place(self, name: str, table: dict[str, Any], key: str) -> None:
        value = table[key]
        if id(value) not in self._records:
            self._watch(value, _DEEPEST)
            leaves: Leaves = {}
            layout = trees.split(value, name, leaves, _DEEPEST, _LONGEST)
            self._records[id(value)] = layout, tuple(map(self._add, leaves, leaves.values()))
        layout, names = self.settings[name] = self._records[id(value)]
        if names or type(value) in (list, dict):
            self.places[name] = Place(table, key, layout, names)

    def _add(self, name: str, tensor: Tensor) -> str:
        first = self._first_names.setdefault(id(tensor), name)
        self.tensors[first] = tensor
        return first

    @contextlib.contextmanager
    def lent(self, tensors: Mapping[str, Tensor]) -> Iterator[dict[str, Any]]:
        """Gives the module other tensors, and afterwards undoes that and all that it assigned.

        The dictionary then has those assignments, by the attributes' paths.
        """
        assigned: dict[str, Any] = {}
        with LOCK:
            tables = [
                (f"{path}." if path else "", table, dict(table))
                for path, part in self._modules
                for table in (part._parameters, part._buffers, vars(part))
            ]
            try:
                for table, key, layout, names in self.places.values():
                    table[key] = trees.join(layout, (tensors[name] for name in names))
                yield assigned
                for prefix, table, before in tables:
                    for key in sorted(table.keys() - _IGNORED):
                        if self._differs(prefix + key, table[key], before.get(key, self), tensors):
                            assigned[prefix + key] = table[key]
            finally:
                for _, table, before in tables:
                    table.clear()
                    table.update(before)

    def _differs(self, name: str, value: Any, before: Any, lent: Mapping[str, Tensor]) -> bool:
        if name not in self.places:
            is_plain = isinstance(value, trees.PLAIN) and type(value) is type(before)
            return value is not before and not (is_plain and value == before)
        place = self.places[name]
        leaves: Leaves = {}
        if trees.split(value, name, leaves, _DEEPEST, _LONGEST) != place.layout:
            return True
        return any(a is not lent[b] for a, b in zip(leaves.values(), place.names, strict=True))

    def assign(self, assigned: Mapping[str, Any]) -> None:
        for name, value in assigned.items():
            path, _, key = name.rpartition(".")
            setattr(self.module.get_submodule(path), key, value)


def is_trained(tensor: Tensor) -> bool:
    """Whether the model declares the tensor as a parameter, which has a gradient."""
    return tensor.requires_grad or (isinstance(tensor, nn.Parameter) and tensor.is_floating_point())
