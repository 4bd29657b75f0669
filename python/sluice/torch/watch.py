"""Watches which of the user's Python runs, to notice changes to it and branches in it."""

import contextlib
import dis
import gc
import hashlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CellType, CodeType, FrameType, FunctionType, SimpleNamespace
from typing import Any

from torch import Tensor

from . import trees
from .lines import Line, is_importing, is_installed, is_users

# Lengths up to this are always checked one by one, so comparisons with them are harmless.
_SMALL = 3
_WATCHED = (*trees.PLAIN, Tensor)
_MOST_FIELDS = 256


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return isinstance(value, trees.PLAIN)


class _Cells(Mapping[str, Any]):
    """A closure's variables, as they are whenever one is looked up."""

    def __init__(self, function: FunctionType) -> None:
        cells: tuple[CellType, ...] = function.__closure__ or ()
        self._cells = dict(zip(function.__code__.co_freevars, cells, strict=True))

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:
            return None

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


class Code:
    """`variables` has the plain values and tensors that the code reads from outside the module.

    Those are in globals, closures and classes, and in the fields of such variables, as
    `args.temperature` is.
    """

    def __init__(self) -> None:
        self.seen: set[CodeType] = set()
        self.variables: list[tuple[Mapping[str, Any], str, Any]] = []
        self._users: dict[CodeType, str] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            # A profiler that is written in C can only be restarted by its own method.
            getattr(previous, "enable", lambda: sys.setprofile(previous))()
        self._watch_closures()

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if event != "call" or code in self.seen:
            return
        if is_users(code.co_filename) and is_importing(frame):
            return
        self.seen.add(code)
        if is_users(code.co_filename):
            table = frame.f_globals
            named = [(name, table[name]) for name in _globals_of(code) if name in table]
            self._watch(table, named)
            if not is_installed(code.co_filename):
                self._watch_fields([value for _, value in named])
                self._watch_classes(code, [*(x for _, x in named), *frame.f_locals.values()])
            values = [*named, *frame.f_locals.items()]
            self._users[code] = repr([item for item in values if _is_plain(item[1])])

    def _watch_fields(self, values: list[Any]) -> None:
        for fields in map(_fields, values):
            self._watch(fields, [(k, x) for k, x in fields.items() if isinstance(x, trees.PLAIN)])

    def _watch_classes(self, code: CodeType, values: list[Any]) -> None:
        """Watches the attributes that the code names, in the values' classes."""
        kinds = (x if isinstance(x, type) else type(x) for x in values)
        for table in map(vars, {base: None for kind in kinds for base in kind.__mro__}):
            names = [name for name in code.co_names if name in table and name[:2] != "__"]
            self._watch(table, [(name, table[name]) for name in names])

    def _watch_closures(self) -> None:
        """A frame doesn't know its function, so the collector finds those that outlive the run."""
        codes = [
            code
            for code in self._users
            if {*code.co_freevars} - {"__class__"} and not is_installed(code.co_filename)
        ]
        for function in gc.get_referrers(*codes) if codes else []:
            if isinstance(function, FunctionType):
                cells = _Cells(function)
                self._watch(cells, [*cells.items()])
                self._watch_fields([*cells.values()])

    def _watch(self, table: Mapping[str, Any], items: list[tuple[str, Any]]) -> None:
        self.variables += [(table, name, x) for name, x in items if isinstance(x, _WATCHED)]

    def fingerprint(self) -> list[str]:
        files = sorted({code.co_filename for code in self._users})
        functions = [_listing(code) + values for code, values in self._users.items()]
        plain = [repr((name, x)) for _, name, x in self.variables if isinstance(x, trees.PLAIN)]
        return [*map(_file_hash, files), *sorted(functions), *sorted(plain)]

    def comparison(self) -> Line | None:
        """A line that could single out one length, as `T == 20`, `T % 8` and `min(T, 9)` do."""
        for code in self._users:
            number, previous = code.co_firstlineno, None
            lines = dict(dis.findlinestarts(code))
            for instruction in dis.get_instructions(code):
                number = lines.get(instruction.offset) or number
                if _compares(instruction, previous):
                    return Line(code.co_filename, number)
                previous = instruction
        return None

    def integers(self) -> list[int]:
        values = [value for code in self._users for value in code.co_consts]
        values += [value for _, _, value in self.variables]
        return [value for value in values if type(value) is int]


def _fields(value: Any) -> dict[str, Any]:
    """The items of what could be a table of settings."""
    is_record = trees.is_record(value) or isinstance(value, SimpleNamespace)
    fields = vars(value) if is_record else value
    return fields if type(fields) is dict and len(fields) <= _MOST_FIELDS else {}


def _globals_of(code: CodeType) -> list[str]:
    instructions = dis.get_instructions(code)
    return sorted({item.argval for item in instructions if item.opname == "LOAD_GLOBAL"})


def _compares(instruction: dis.Instruction, previous: dis.Instruction | None) -> bool:
    if instruction.opname == "COMPARE_OP":
        is_constant = previous is not None and previous.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        bound = previous.argval if previous and is_constant else _SMALL + 1
        return isinstance(bound, (int, float)) and bound > _SMALL
    if instruction.opname == "BINARY_OP":
        return instruction.argrepr.rstrip("=") in ("%", "//", "&", ">>")
    if instruction.opname == "LOAD_GLOBAL":
        return instruction.argval in ("min", "max", "divmod", "round", "int")
    return instruction.opname.endswith(("CONTAINS_OP", "_MODULO", "_FLOOR_DIVIDE"))


def _listing(code: CodeType) -> str:
    """The code as it was loaded, which its file may no longer match."""
    constants = [
        _listing(item) if isinstance(item, CodeType) else _stable(item) for item in code.co_consts
    ]
    return repr((code.co_filename, code.co_firstlineno, code.co_code, code.co_names, constants))


def _stable(constant: Any) -> Any:
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _file_hash(file: str) -> str:
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return file
