"""A model that takes its sequences a piece at a time."""

import threading
from collections.abc import Mapping
from typing import Any

from sluice import _native
from sluice._arrays import TYPE_NAMES, convert
from sluice._errors import UsageError
from sluice._forms import Form, Forms


class Stream:
    """The state of one stream, from `Model.stream`. It can be copied and pickled.

    Results are an array, a tuple of several, or None if the entry has none of that kind. Threads
    that share a stream take turns.
    """

    def __init__(self, forms: Forms, form: Form, capacity: int, fixed: Mapping[str, Any]) -> None:
        self._forms = forms
        self._form = form
        self._capacity = capacity
        self._fixed: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}
        # There is no state until the sizes of all the other dimensions are known.
        self._state: _native.Stream | None = None
        self._lock = threading.RLock()
        self.reset(**fixed)

    def push(self, /, *pieces: Any, **named: Any) -> Any:
        """Takes the next positions of the streamed arguments, and gives those that are ready."""
        if state := self._state:
            return state.push(*pieces, **named)
        with self._lock:
            return self._first_push(pieces, named)

    def flush(self) -> Any:
        """Gives the positions that were delayed, and ends the stream until it is reset."""
        return self._started().flush()

    def query(self, /, **fixed: Any) -> Any:
        """Gives the results that aren't streamed. Arguments given here are for this query only."""
        return self._started().query(**self._fixed | fixed)

    def reset(self, /, **fixed: Any) -> None:
        """Starts again. The arguments and dimensions that aren't given stay as they were given."""
        with self._lock:
            fixed = self._fixed | {name: self._own(name, value) for name, value in fixed.items()}
            sizes = self._function().infer_from_reset(**fixed)
            sizes.pop(str(self._form.stream), None)
            if sizes.items() <= self._sizes.items():
                sizes = self._sizes
            is_known = len(sizes) == len(self._forms.entries[self._form.entry].dimensions) - 1
            self._state = self._start(sizes, fixed) if is_known else None
            self._fixed, self._sizes = fixed, sizes

    def copy(self) -> "Stream":
        """A stream that goes on independently from the same state."""
        with self._lock:
            copy = object.__new__(Stream)
            vars(copy).update(vars(self), _lock=threading.RLock())
            copy._state = self._state and self._state.copy()
            return copy

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Stream":
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return vars(self) | {"_lock": None, "_state": self._state and self._state.state()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _lock=threading.RLock())
        if saved["_state"] is not None:
            self._state = self._function().open_stream(self._capacity, **self._sizes)
            self._state.restore(saved["_state"])

    def _function(self) -> _native.Function:
        return self._forms.function(self._form)

    def _own(self, name: str, value: Any) -> Any:
        """An argument is copied, since a later reset or query reads it again."""
        if getattr(value, "is_cuda", False):
            value = value.cpu()
        for argument in self._forms.entries[self._form.entry].arguments:
            if argument.name == name:
                return convert(value, name, TYPE_NAMES.index(argument.type.partition("[")[0]))
        return value

    def _start(self, sizes: dict[str, int], fixed: dict[str, Any]) -> _native.Stream:
        """The memory of the last state is used again if it fits."""
        function, state = self._function(), self._state
        if not (state and sizes == self._sizes and state.belongs_to(function)):
            state = function.open_stream(self._capacity, **sizes)
        state.reset(**fixed)
        return state

    def _first_push(self, pieces: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """A push that is refused settles no size. Another thread may have come first."""
        state, sizes = self._state, self._sizes
        if not state:
            sizes = self._function().infer_from_push(*pieces, **sizes | named)
            sizes.pop(str(self._form.stream), None)
            state = self._start(sizes, self._fixed)
        results = state.push(*pieces, **named)
        self._state, self._sizes = state, sizes
        return results

    def _started(self) -> _native.Stream:
        if state := self._state:
            return state
        dimensions = self._forms.entries[self._form.entry].dimensions
        unknown = {info.name for info in dimensions} - {self._form.stream, *self._sizes}
        raise UsageError(f"nothing has been pushed, so the size of {min(unknown)} is unknown")
