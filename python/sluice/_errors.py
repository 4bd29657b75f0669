"""The exceptions, which stand for the kinds of error that sluice.h has."""

import inspect
import warnings


class Error(Exception):
    """Anything that Sluice refuses or fails to do.

    `report` has the message, the source line with a caret, and any C compiler's output. `file`,
    `line` and `column` are None unless the error is at a place in a model.
    """

    def __init__(
        self,
        message: str,
        report: str | None = None,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.report = report or message
        self.file = file
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return self.report


class InputError(Error, ValueError):
    """The model, its weights or its data are at fault."""


class UsageError(Error, TypeError):
    """The options or the call are at fault."""


class InternalError(Error, RuntimeError):
    """Sluice or the C compiler failed, or memory ran out."""


class WeightsWarning(UserWarning):
    """Some of the weights that were given are unused."""


def warn_of_weights(message: str) -> None:
    """The warning points at the innermost line that is outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("sluice."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WeightsWarning, stacklevel=level)


def from_library(
    kind: int, message: str, report: str, file: str | None, line: int, column: int
) -> Error:
    """The exception for the fields of a sluice_error."""
    exception = {1: InputError, 2: UsageError, 3: InternalError}[kind]
    report = report.removeprefix("sluice: error: ").rstrip()
    if file is None:
        return exception(message, report)
    return exception(message, report, file, line, column)
