"""Time one push of a small stream from C and from Python, in nanoseconds of processor time.

Run it from the project's folder, as `PYTHONPATH=build/python python3 bench/push.py`.
"""

import importlib.util
import subprocess
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sluice

BENCH = Path(__file__).resolve().parent
MODEL = BENCH / "models/mingru_stack.slc"
WIDTH, PUSHES, ROUNDS = 64, 2000, 200


def time_in_c() -> float:
    """The program is linked with the library that the package itself has loaded."""
    mapped = Path("/proc/self/maps").read_text().splitlines()
    library = Path(next(line[line.index("/") :] for line in mapped if "/libsluice.so" in line))
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/push"
        flags = [f"-I{BENCH.parent}", str(library), f"-Wl,-rpath,{library.parent}"]
        subprocess.run(["cc", "-O2", BENCH / "push.c", *flags, "-o", program], check=True)
        return float(subprocess.check_output([program, MODEL, str(PUSHES), str(ROUNDS)]))


def time_in_python(model: sluice.Model, statement: str, x: Any) -> float:
    start = np.zeros((1, WIDTH), np.float32)
    names = {"stream": model.stream("T", lower0=start, upper0=start), "x": x}
    repeat = partial(timeit.repeat, statement, timer=time.process_time_ns, globals=names)
    return min(repeat(number=PUSHES, repeat=ROUNDS)) / PUSHES


def main() -> None:
    model = sluice.load(MODEL, random_weights=True, threads=1)
    pieces: dict[str, Any] = {"NumPy": np.ones((1, 1, WIDTH), np.float32)}
    if importlib.util.find_spec("torch"):
        pieces["PyTorch"] = importlib.import_module("torch").ones(1, 1, WIDTH)
    in_c = time_in_c()
    print(f"{'sluice_stream_push':28}{in_c:6.0f}")
    for kind, x in pieces.items():
        for statement in "stream.push(x)", "stream.push(x=x)":
            taken = time_in_python(model, statement, x)
            print(f"{f'{statement}, {kind}':28}{taken:6.0f}{taken - in_c:+7.0f}")


if __name__ == "__main__":
    main()
