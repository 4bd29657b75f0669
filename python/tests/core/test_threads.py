"""Models and streams that several threads share."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

import sluice

COUNTER = """
dim B, T
entry forward(x: f32[B, T]) -> (y: f32[B, T]) { y = cumsum(x, axis=1) }
"""


def test_threads_compile_and_call_one_model(leaky, x, h0, y):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda scale: leaky(scale * x, scale * h0)[0], range(400)))
    for scale, result in enumerate(results):
        assert_array_equal(result, scale * y)


def test_threads_take_turns_on_one_stream():
    stream = sluice.loads(COUNTER).stream("T")
    lengths = [1 + index % 50 for index in range(1000)]
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda length: stream.push(np.ones((1, length))), lengths))
    assert_array_equal(np.sort(np.concatenate(pieces, axis=1)[0]), 1 + np.arange(sum(lengths)))


def test_a_call_sees_the_old_weights_or_the_new(leaky, x, h0, y):
    def work(index):
        if index % 10 == 9:
            leaky.set_weights({"decay": [0.5, 1, 0] if index % 20 == 9 else [0.0, 0, 0]})
        return leaky(x, h0)[0].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert all(result in (x.tolist(), y.tolist()) for result in pool.map(work, range(400)))


def test_other_threads_run_during_a_call():
    """With so long an interval, a thread that waits for the GIL gets it only if it is released."""
    model, x = sluice.loads(COUNTER, threads=1), np.ones((1, 100_000), np.float32)
    stream = model.stream("T")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        assert lets_another_thread_run(lambda: model(x))
        assert lets_another_thread_run(lambda: stream.push(x))
    finally:
        sys.setswitchinterval(interval)


def lets_another_thread_run(call):
    call()
    may_start, has_run = threading.Event(), []
    threading.Thread(target=lambda: has_run.append(may_start.wait())).start()
    may_start.set()
    return any(call() is not None and has_run for _ in range(10_000))
