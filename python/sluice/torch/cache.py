"""Keeps translations on disk, since an export takes seconds. Any failure here is only a miss."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import io
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sluice import _native

from .lines import Line
from .translation import Setback, Translation

# Translations may take this share of the limit that compiled code has.
_SHARE = 8
_DIGEST_BYTES = 32


@functools.cache
def _versions() -> str:
    package = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    library = _native.version, Path(_native.__file__).stat().st_mtime_ns
    tools = sys.version, torch.__version__, importlib.metadata.version("onnxscript")
    return repr((library, tools, hashlib.sha256(b"".join(package)).hexdigest()))


def _folder() -> Path | None:
    """The cache's folder, unless it is off or someone else could write to it."""
    root = os.environ.get("SLUICE_CACHE")
    if root == "off":
        return None
    root = root or str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice")
    folder = Path(root) / "captured"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    return folder if status.st_uid == os.geteuid() and not status.st_mode & 0o077 else None


def _name(key: str) -> str:
    return hashlib.sha256((_versions() + key).encode()).hexdigest()


def _digest(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()


def find(key: str) -> Translation | Setback | None:
    with contextlib.suppress(OSError, RuntimeError):
        if folder := _folder():
            path = folder / _name(key)
            stored = path.read_bytes()
            if stored[:_DIGEST_BYTES] == _digest(path.name, stored[_DIGEST_BYTES:]):
                os.utime(path)
                return _decode(stored[_DIGEST_BYTES:])
    return None


def keep(key: str, entry: Translation | Setback) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        if folder := _folder():
            name, data = _name(key), _encode(entry)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(_digest(name, data) + data)
            Path(file.name).replace(folder / name)
            _evict(folder)


def _evict(folder: Path) -> None:
    size = os.environ.get("SLUICE_CACHE_SIZE", "")
    room = ((int(size) if size.isdecimal() else 512) << 20) // _SHARE
    entries = [(path.stat(), path) for path in folder.iterdir()]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _encode(entry: Translation | Setback) -> bytes:
    fields: dict[str, Any] = dataclasses.asdict(entry)
    arrays = fields.pop("constants", {})
    buffer = io.BytesIO()
    np.savez(buffer, fields=np.frombuffer(json.dumps(fields).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def _decode(data: bytes) -> Translation | Setback:
    arrays = dict(np.load(io.BytesIO(data)))
    fields = json.loads(arrays.pop("fields").tobytes())
    if "source" not in fields:
        return Setback(fields["fixed"], fields["line"] and Line(*fields["line"]))
    fields["lines"] = {label: Line(*line) for label, line in fields["lines"].items()}
    return Translation(constants=arrays, **fields)
