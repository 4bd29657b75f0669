"""Places in the user's Python, and the error that lists them."""

import functools
import linecache
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import torch

_PACKAGES = Path(torch.__file__).parent, Path(__file__).parent.parent
_CALLER = str(Path(__file__).with_name("calls.py"))


class Line(NamedTuple):
    file: str
    number: int

    @property
    def label(self) -> str:
        return f"{Path(self.file).name}:{self.number}"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()


class Problem(NamedTuple):
    what: str
    line: Line | None = None

    def __str__(self) -> str:
        if not self.line:
            return self.what
        place = f"{self.line.file}:{self.line.number}: {self.what}"
        return f"{place}\n    {self.line.text}" if self.line.text else place


class CaptureError(RuntimeError):
    """A module can't be compiled. `problems` has each reason, with its line of Python."""

    def __init__(self, heading: str, problems: Iterable[Problem] = ()) -> None:
        self.problems = list(dict.fromkeys(problems))
        items = ("\n  " + str(problem).replace("\n", "\n  ") for problem in self.problems)
        super().__init__(heading + "".join(items))


def refusal(problems: Iterable[Problem]) -> CaptureError:
    return CaptureError("Sluice can't compile this module:", problems)


def is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


@functools.cache
def is_users(file: str) -> bool:
    """Whether a source file is none of PyTorch's, Sluice's and Python's own."""
    path = Path(file)
    if file.startswith("<frozen") or any(map(path.is_relative_to, _PACKAGES)):
        return False
    return is_installed(file) or not path.is_relative_to(sysconfig.get_path("stdlib"))


def innermost(lines: Iterable[Line]) -> Line | None:
    """The line to blame in a stack that is listed from the inside out, up to the module's call.

    That is the first of the user's, or else the first in one of PyTorch's layers.
    """
    layer = None
    for line in lines:
        if line.file == _CALLER:
            break
        if is_users(line.file):
            return line
        if not layer and _is_layer(line.file):
            layer = line
    return layer


@functools.cache
def _is_layer(file: str) -> bool:
    return Path(file).parent == _PACKAGES[0] / "nn" / "modules"


def _stack(frame: FrameType | None) -> Iterable[Line]:
    while frame:
        yield Line(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back


def line_of_frame(frame: FrameType | None) -> Line | None:
    return innermost(_stack(frame))


def is_importing(frame: FrameType) -> bool:
    """Whether the frame belongs to an import that the module's call set off."""
    for line in _stack(frame):
        if line.file == _CALLER or line.file.startswith("<frozen importlib"):
            return line.file != _CALLER
    return False


def line_of_error(error: BaseException) -> Line | None:
    lines, entry = [], error.__traceback__
    while entry:
        lines.append(Line(entry.tb_frame.f_code.co_filename, entry.tb_lineno))
        entry = entry.tb_next
    was_in_module = any(line.file == _CALLER for line in lines)
    return innermost(reversed(lines)) if was_in_module else None


def summary(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
