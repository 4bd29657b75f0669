"""Loading a model, and all that is done with one."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from sluice import _native
from sluice._arrays import Array
from sluice._descriptions import EntryInfo, TensorInfo, read_entry
from sluice._errors import InputError, UsageError
from sluice._forms import Form, Forms
from sluice._options import StrPath, Weights, absolute, flags_of, split_weights
from sluice._stream import Stream


class Model:
    """A model from `load` or `loads`. Each form of it is compiled when it is first used.

    Any number of threads may use a model at once, and they run without the GIL.
    """

    def __init__(self, forms: Forms, chosen: str | None = None) -> None:
        self._forms = forms
        self._chosen = chosen
        default = next(iter(forms.entries)) if len(forms.entries) == 1 else "forward"
        self._whole = Form(chosen or default) if (chosen or default) in forms.entries else None
        self._gradient_names: dict[Form, list[str]] = {}

    def __repr__(self) -> str:
        entries = [self.entry] if self._whole else self.entries.values()
        return f"<sluice.Model {'; '.join(entry.signature for entry in entries)}>"

    def __getitem__(self, entry: str) -> "Model":
        """The same model, with the same weights, for another of its entries."""
        if entry not in self.entries:
            raise UsageError(f"the model has no entry `{entry}`; it has {self._entry_names()}")
        return Model(self._forms, entry)

    def _entry_names(self) -> str:
        return ", ".join(f"`{name}`" for name in self.entries) or "none"

    @property
    def entries(self) -> Mapping[str, EntryInfo]:
        return MappingProxyType(self._forms.entries)

    @property
    def entry(self) -> EntryInfo:
        """The entry that is called: the one that was chosen, `forward`, or the only one."""
        if not self._whole:
            raise UsageError(f"choose an entry with model[NAME]: there are {self._entry_names()}")
        return self._forms.entries[self._whole.entry]

    @property
    def parameters(self) -> Mapping[str, TensorInfo]:
        return MappingProxyType(self._forms.parameters)

    @property
    def source(self) -> str:
        """The model's text. For an ONNX model, that is its translation into the language."""
        return self._forms.native.source()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """Runs the entry on whole sequences, and gives an array or a tuple of several.

        A dimension that the arguments don't determine is given by name too.
        """
        form = self._whole or Form(self.entry.name)
        try:
            return self._forms.function(form).call(*arguments, **named)
        except InputError:
            if not self._forms.is_onnx:
                raise
        return self._call_fitted(form, arguments, named)

    def _call_fitted(self, form: Form, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        names = [argument.name for argument in self.entry.arguments]
        given = dict(zip(names, arguments, strict=False)) | named
        shapes = {name: _shape_of(given[name]) for name in names if name in given}
        return self._forms.use_fitted(
            lambda forms: forms.function(form).call(*arguments, **named), shapes
        )

    def vjp(
        self, cotangents: Any, /, *arguments: Any, **named: Any
    ) -> tuple[Any, dict[str, Array]]:
        """Gives what a call does, and the gradient of each float argument and parameter by name.

        `cotangents` maps the names of results to arrays of their shapes. For an entry with one
        float result, it may be just that array: 1 for a loss.
        """
        entry = self.entry
        cotangents = _name_cotangents(entry, cotangents)
        form = Form(entry.name, cotangents=tuple(sorted(cotangents)))
        function = self._forms.function(form)
        if len(arguments) > len(entry.arguments):
            raise UsageError(f"too many arguments are given, in a call of {entry.signature}")
        named |= {f"cotangent.{name}": value for name, value in cotangents.items()}
        try:
            outputs = function.call(*arguments, **named)
        except InputError:
            if not self._forms.is_onnx:
                raise
            outputs = self._call_fitted(form, arguments, named)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        count = len(entry.results)
        gradients = dict(
            zip(self._names_of_gradients(form, function), outputs[count:], strict=True)
        )
        return outputs[0] if count == 1 else outputs[:count], gradients

    def _names_of_gradients(self, form: Form, function: _native.Function) -> list[str]:
        if form not in self._gradient_names:
            gradients = read_entry(function.describe()).results[len(self.entry.results) :]
            self._gradient_names[form] = [info.name.removeprefix("grad.") for info in gradients]
        return self._gradient_names[form]

    def stream(self, dimension: str, /, *, capacity: int = 0, **fixed: Any) -> Stream:
        """Starts a stream along the dimension, given the arguments that don't have it.

        `capacity` is the most positions that the stream will take, which only a state that grows
        needs. The other dimensions are inferred from `fixed` and the first push, or given by name.
        """
        return Stream(self._forms, Form(self.entry.name, dimension), capacity, fixed)

    def set_weights(self, weights: Mapping[str, Any] | None = None) -> None:
        """Replaces these weights, and reads the others again. Streams must be reset afterwards."""
        if weights is not None and not isinstance(weights, Mapping):
            raise UsageError("set_weights takes a mapping from names to arrays")
        self._forms.set_weights(weights or {})

    def explain(self, **options: Any) -> str:
        """What the compiler does to each line, and what the model costs."""
        return self._forms.native.explain(self._options(options))

    def emit(self, path: StrPath, **options: Any) -> None:
        """Writes what `sluice emit -o PATH` does: by default C source and its header."""
        self._forms.native.emit(self._options(options), os.fsencode(path))

    def build(self, path: StrPath, **options: Any) -> None:
        """Makes what `sluice build -o PATH` does: by default a standalone executable."""
        self._forms.native.build(self._options(options), os.fsencode(path))

    def _options(self, options: Mapping[str, Any]) -> _native.Options:
        return self._forms.options(self._forms.entry_flags(self._chosen) + flags_of(options))


def _shape_of(value: Any) -> list[int]:
    """A value that is no array has been refused for that, so its shape doesn't matter."""
    try:
        return list(np.shape(value))
    except ValueError:
        return []


def _name_cotangents(entry: EntryInfo, cotangents: Any) -> Mapping[str, Any]:
    floats = [result.name for result in entry.results if result.dtype.kind in "fc"]
    if not isinstance(cotangents, Mapping):
        cotangents = {floats[0]: cotangents} if len(floats) == 1 else {}
    if not cotangents or not cotangents.keys() <= set(floats):
        raise UsageError(f"cotangents must be named after float results of {entry.signature}")
    return cotangents


def load(
    path: StrPath,
    *,
    weights: Weights | None = None,
    defines: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    entry: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Loads and checks a .slc file, an .onnx file, a Hugging Face folder or a file of tensor IR.

    `weights` is a path, a mapping from names to arrays or paths, or a list of those. Arrays aren't
    copied until a form is compiled, so call `set_weights` after changing one in place. `defines`
    overrides constants, and `dims` fixes dimensions. Any other flag of the command is a keyword
    too, as in `random_weights=True`.
    """
    options |= {"defines": defines, "dims": dims, "entry": entry, "threads": threads}
    return _load(absolute(path), None, weights, options)


def loads(
    text: str | bytes,
    name: StrPath = "model.slc",
    *,
    weights: Weights | None = None,
    defines: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    entry: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Like `load`, from memory.

    `name` is for messages, and imports are looked for beside it. It ends in .onnx for ONNX.
    """
    options |= {"defines": defines, "dims": dims, "entry": entry, "threads": threads}
    return _load(name, text.encode() if isinstance(text, str) else bytes(text), weights, options)


def _load(
    path: StrPath, text: bytes | None, weights: Weights | None, options: Mapping[str, Any]
) -> Model:
    files, arrays = split_weights(weights)
    return Model(Forms(os.fsencode(path), text, files + flags_of(options), arrays))
