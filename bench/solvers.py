"""The OptNet layer beside qpth, and the lasso beside scikit-learn, in float32 on two threads.

qpth pins an old NumPy, which it doesn't need, so add these to the Python of bench/run like this:

    build/bench/venv/bin/python -m pip install cvxpy scikit-learn
    build/bench/venv/bin/python -m pip install --no-deps qpth
    build/bench/venv/bin/python bench/solvers.py [optnet] [lasso]

Each error is against the peer's own solution in float64, at a tight tolerance.
"""

import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from qpth.qp import QPFunction
from sklearn.linear_model import Lasso

from harness.measure import best_times, compare
from harness.paths import BUILD
from harness.sluice import Sluice
from harness.workload import Array, Call, Case, Model, normal

THREADS, SECONDS = 2, 0.2


def report(name: str, peers: Sequence[Call], model: Model, reference: Array) -> None:
    times = best_times(peers, SECONDS * len(peers))
    seconds, fastest = min(zip(times, peers, strict=True), key=lambda pair: pair[0])
    with tempfile.TemporaryDirectory() as folder:
        sluice = Sluice(BUILD / "sluice", Case([], model, lambda x: x), THREADS, Path(folder))
        ours = sluice.time("llvm", SECONDS, sluice.check("llvm", reference))
    if ours.seconds is None:
        raise SystemExit(f"{name}: {ours.failure}")
    error = compare(np.asarray(fastest(), np.float32), reference).error
    print(
        f"{name:32} {seconds * 1e3:8.2f} ms {error:8.0e} {ours.seconds * 1e3:8.2f} ms "
        f"{ours.error:8.0e} {seconds / ours.seconds:7.1f}x",
        flush=True,
    )


def qpth(tensors: Sequence[torch.Tensor], cotangent: Array | None, **options: float) -> Any:
    leaves = [each.detach().requires_grad_(cotangent is not None) for each in tensors]
    z = QPFunction(verbose=-1, check_Q_spd=False, **options)(*leaves)
    if cotangent is not None:
        z.backward(torch.tensor(cotangent))
    return z.detach()


def optnet(batch: int, n: int, m: int, k: int, differentiates: bool) -> None:
    np.random.seed(0)
    root, inside = normal(batch, n, n, scale=n**-0.5), normal(batch, n, 1)
    G, A = normal(batch, m, n), normal(batch, k, n)
    inputs = {
        "Q": root @ root.swapaxes(1, 2) + np.eye(n, dtype=np.float32) / 10,
        "p": normal(batch, n),
        "G": G,
        "h": (G @ inside)[..., 0] + np.abs(normal(batch, m)),
        "A": A,
        "b": (A @ inside)[..., 0],
    }
    tensors = [torch.tensor(each) for each in inputs.values()]
    reference = qpth([each.double() for each in tensors], None, maxIter=30).numpy()
    cotangent = normal(batch, n) if differentiates else None
    cotangents = None if cotangent is None else {"z": cotangent}
    path = "models/structured/optnet.slc"
    model = Model(path, {}, {}, {}, inputs, "z", cotangents=cotangents, entry="solve")
    # Its default tolerance is out of float32's reach, and would only cost it iterations.
    peers = [partial(qpth, tensors, cotangent, eps=1e-3)]
    report(f"QP {batch} x {n} x {m}+{k}{', gradient' * differentiates}", peers, model, reference)


def scikit_learn(x: Any, y: Any, **options: Any) -> Any:
    return Lasso(**options).fit(x, y).coef_


def lasso(n: int, d: int, relevant: int, alpha: float) -> None:
    """Neighbouring columns have a correlation of 1/2."""
    np.random.seed(0)
    x = normal(n, d + 1, scale=0.5**0.5)
    x = x[:, 1:] + x[:, :-1]
    y = x[:, np.random.permutation(d)[:relevant]] @ normal(relevant) + normal(n, scale=0.5)
    reference = scikit_learn(x.astype(float), y.astype(float), alpha=alpha, tol=1e-12)
    peers = [
        partial(scikit_learn, layout(x), y, alpha=alpha, precompute=gram)
        for layout in (np.ascontiguousarray, np.asfortranarray)
        for gram in ((False, True) if d <= n else (False,))
    ]
    inputs = {"x": x, "y": y}
    model = Model("models/structured/lasso.slc", {"alpha": alpha}, {}, {}, inputs, "w")
    report(f"lasso {n} x {d}, {np.count_nonzero(reference)} kept", peers, model, reference)


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(THREADS)
    print(f"{'':32} {'peer':>11} {'error':>8} {'Sluice':>11} {'error':>8} {'ratio':>8}")
    names = sys.argv[1:] or ["optnet", "lasso"]
    if "optnet" in names:
        optnet(128, 10, 10, 2, differentiates=False)
        optnet(128, 64, 64, 8, differentiates=True)
    if "lasso" in names:
        lasso(2000, 500, 30, alpha=0.05)
        lasso(500, 5000, 30, alpha=0.1)
        lasso(2000, 500, 300, alpha=0.02)


if __name__ == "__main__":
    main()
