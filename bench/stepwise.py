"""A training step of Sluice's minGRU against a GRU that PyTorch runs step by step.

This is the comparison of "Were RNNs All We Needed?", on the CPU. Run it with the Python of
bench/run: build/bench/venv/bin/python bench/stepwise.py
"""

import json
import subprocess
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent.parent
BATCH, WIDTH, THREADS, RUNS = 8, 256, 2, 3


def stepwise_gru_seconds(length: int) -> float:
    cell = torch.nn.GRUCell(WIDTH, WIDTH)
    x = torch.randn(length, BATCH, WIDTH, requires_grad=True)
    cotangent = torch.randn_like(x)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        states = [torch.zeros(BATCH, WIDTH)]
        for x_t in x.unbind():
            states.append(cell(x_t, states[-1]))
        torch.autograd.grad(torch.stack(states[1:]), [x, *cell.parameters()], cotangent)
        times.append(time.perf_counter() - start)
    return min(times)


def mingru_seconds(length: int) -> float:
    command = ["build/sluice", "bench", "models/recurrent/mingru.slc", "--vjp", "--json"]
    command += ["-D", "positive=true", "--threads", str(THREADS)]
    command += ["--dim", f"B={BATCH}", "--dim", f"T={length}"]
    report = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    return float(json.loads(report)["min_seconds"])


def main() -> None:
    torch.set_num_threads(THREADS)
    for length in (512, 4096):
        theirs, ours = stepwise_gru_seconds(length), mingru_seconds(length)
        print(f"T = {length}: {theirs * 1e3:.0f} ms / {ours * 1e3:.1f} ms = {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
