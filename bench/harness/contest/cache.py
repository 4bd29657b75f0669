"""Files that are made once and kept."""

from collections.abc import Callable
from pathlib import Path

from ..paths import CACHE
from ..table import remark


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A file gets its name only when it is whole, so an interrupted run leaves nothing wrong."""
    path = CACHE / name
    if not path.exists():
        remark(f"making {path}")
        unfinished = path.with_name(f"unfinished.{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write(unfinished)
        unfinished.rename(path)
    return path


def cached_number(name: str, compute: Callable[[], float]) -> float:
    return float(cached(name, lambda path: path.write_text(f"{compute()!r}\n")).read_text())
