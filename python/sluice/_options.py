"""Turns keyword arguments into the flags that sluice.h takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from sluice._errors import UsageError

StrPath: TypeAlias = str | os.PathLike[str]
Weights: TypeAlias = StrPath | Mapping[str, Any] | Sequence[StrPath | Mapping[str, Any]]
Flags: TypeAlias = tuple[tuple[str, str | None], ...]

_FLAG_NAMES = {"defines": "define", "dims": "dim"}
_PATH_FLAGS = ("config", "include", "link", "tokenizer")


def absolute(path: StrPath) -> str:
    """Files are read again for each form, by when the working folder may be another."""
    return str(Path(path).absolute())


def flags_of(options: Mapping[str, Any]) -> Flags:
    """True is a switch, False and None are nothing, and a list or a mapping repeats its flag."""
    return tuple(
        flag
        for keyword, value in options.items()
        for flag in _flags(_FLAG_NAMES.get(keyword, keyword.replace("_", "-")), value)
    )


def _flags(name: str, value: Any) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, Mapping):
        yield from ((name, f"{key}={_literal(item)}") for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from (flag for item in value for flag in _flags(name, item))
    elif value is True:
        yield name, None
    elif value is not None and value is not False:
        is_path = name in _PATH_FLAGS and Path(value).exists()
        yield name, absolute(value) if is_path else str(value)


def _literal(value: Any) -> str:
    """The value as the language spells it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def split_weights(weights: Weights | None) -> tuple[Flags, dict[str, Any]]:
    """The flags for the weights that are in files, and the arrays by name."""
    files: list[str] = []
    arrays: dict[str, Any] = {}
    for source in weights if isinstance(weights, list | tuple) else [weights]:
        if isinstance(source, str | os.PathLike):
            files.append(absolute(source))
        elif isinstance(source, Mapping):
            for name, value in source.items():
                if isinstance(value, str | os.PathLike):
                    files.append(f"{name}={absolute(value)}")
                else:
                    arrays[name] = value
        elif source is not None:
            kind = type(source).__name__
            raise UsageError(f"weights are paths or mappings from names to arrays, not {kind}")
    return tuple(("weights", file) for file in files), arrays
