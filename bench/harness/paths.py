"""Where things are in the repository."""

from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
BUILD = ROOT / "build"
OUTPUT = BUILD / "bench"
