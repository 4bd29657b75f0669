"""A loaded source with its weights, and the forms of it that have been compiled so far."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from sluice import _native
from sluice._descriptions import read_entry, read_tensor
from sluice._errors import Error, InputError, warn_of_weights
from sluice._options import Flags, flags_of

Result = TypeVar("Result")

# Each of these holds its own copy of the weights.
_MOST_FITTED = 8


class Form(NamedTuple):
    """An entry: whole, streamed along a dimension, or with cotangents for some results."""

    entry: str
    stream: str | None = None
    cotangents: tuple[str, ...] = ()


class Forms:
    """What the entries of a model share. `text` is None for a model in a file."""

    def __init__(
        self, path: bytes, text: bytes | None, flags: Flags, arrays: dict[str, Any]
    ) -> None:
        self.native = _native.load(path, text, _native.options(flags, tuple(arrays.items())))
        entries, parameters = self.native.describe()
        self.entries = {entry.name: entry for entry in map(read_entry, entries)}
        self.parameters = {tensor.name: tensor for tensor in map(read_tensor, parameters)}
        self._origin = (path, text, flags)
        self.is_onnx = path.lower().endswith(b".onnx")
        # A name never leaves this mapping, so every use of the library overrides all the arrays
        # that an earlier use pointed it to.
        self._arrays = arrays
        self._compiled: dict[Form, _native.Function] = {}
        self._fitted: tuple[Forms, ...] = ()  # Narrower forms of an ONNX model, the newest first.
        self._notes: set[str] = set()
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Forms, (*self._origin, self._arrays)

    def options(self, flags: Flags, arrays: Mapping[str, Any] | None = None) -> _native.Options:
        """The flags, with the current weights and then these arrays."""
        return _native.options(flags, tuple({**self._arrays, **(arrays or {})}.items()))

    def entry_flags(self, entry: str | None) -> Flags:
        return (("entry", entry),) if entry and len(self.entries) > 1 else ()

    def function(self, form: Form) -> _native.Function:
        """The form's code, which is compiled when it is first asked for."""
        if function := self._compiled.get(form):
            return function
        with self._lock:
            if form not in self._compiled:
                self._compiled[form] = self._compile(form, (), self._arrays)
                self._pass_on_note(self._compiled[form].note())
            return self._compiled[form]

    def _compile(self, form: Form, flags: Flags, arrays: Mapping[str, Any]) -> _native.Function:
        flags += self.entry_flags(form.entry)
        if form.stream is not None:
            flags += (("stream", form.stream),)
        if form.cotangents:
            flags += (("vjp", None), *(("cotangent", name) for name in form.cotangents))
        name = f"{form.entry}_vjp" if form.cotangents else form.entry
        return self.native.compile(self.options(flags, arrays), name)

    def use_fitted(self, use: Callable[["Forms"], Result], shapes: Mapping[str, Any]) -> Result:
        """Repeats a refused call with a form that is fitted to its shapes, as `run` would."""
        for forms in self._fitted:
            with suppress(InputError):
                return use(forms)
        return use(self._fit(shapes))

    def _fit(self, shapes: Mapping[str, Any]) -> "Forms":
        """This gives a form that has refused the call if no other would do better."""
        path, text, flags = self._origin
        with self._lock:
            forms = Forms(path, text, flags + flags_of({"shape": shapes}), self._arrays)
            for old in self, *self._fitted:
                if old.native.source() == forms.native.source():
                    return old
            self._fitted = (forms, *self._fitted)[:_MOST_FITTED]
        return forms

    def _pass_on_note(self, note: str | None) -> None:
        """One entry of several leaves the others' weights unused, which is no mistake."""
        if note and note not in self._notes and len(self.entries) == 1:
            self._notes.add(note)
            warn_of_weights(note)

    def set_weights(self, arrays: Mapping[str, Any]) -> None:
        """Gives every form the new weights, or none of them."""
        with self._lock:
            options = self.options((), arrays)
            self._check_names(arrays)
            changed = {}
            try:
                for form, function in self._compiled.items():
                    changed[form] = self._with_weights(form, function, options, arrays)
            except Error:
                for form in changed:
                    self._compiled[form].set_weights(self.options(()))
                raise
            self._compiled = changed
            self._fitted = ()
            self._arrays = {**self._arrays, **arrays}

    def _check_names(self, arrays: Mapping[str, Any]) -> None:
        """Before anything is compiled, the library has yet to note the unused weights itself."""
        unknown = arrays.keys() - self.parameters.keys() - self._arrays.keys()
        if unknown and self._compiled:
            names = ", ".join(f"`{name}`" for name in sorted(unknown))
            warn_of_weights(f"no parameter is named {names}")

    def _with_weights(
        self,
        form: Form,
        function: _native.Function,
        options: _native.Options,
        arrays: Mapping[str, Any],
    ) -> _native.Function:
        """Code that was specialised to the old weights, as by pruning, is compiled again."""
        try:
            function.set_weights(options)
        except Error:
            return self._compile(form, (("variable-weights", None),), arrays)
        return function
