"""Where things are in the repository."""

import os
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
TIMER = BENCH / "harness/timer"
ROOT = BENCH.parent
BUILD = ROOT / "build"
OUTPUT = BUILD / "bench"
CACHE = Path(os.environ.get("SLUICE_BENCH_CACHE") or OUTPUT / "cache").resolve()
