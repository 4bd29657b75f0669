import os

import numpy as np
import pytest

import sluice

LEAKY = """
dim B, T
decay = param([3])

entry forward(x: f32[B, T, 3], h0: f32[B, 3]) -> (y: f32[B, T, 3], last: f32[B, 3]) {
  y, last = recur x_t in x over T from h = h0 with final { next decay * h + x_t }
}
"""


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The tests share their compiled code, and leave the user's cache alone."""
    os.environ["SLUICE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def leaky():
    """A decaying sum. Its decays are powers of two, so small integers give exact results."""
    return sluice.loads(LEAKY, weights={"decay": np.array([0.5, 1, 0], np.float32)})


@pytest.fixture
def x():
    return np.arange(30, dtype=np.float32).reshape(2, 5, 3)


@pytest.fixture
def h0():
    return np.full((2, 3), 8, np.float32)


@pytest.fixture
def y(x, h0):
    """What `leaky` makes of `x` and `h0`."""
    states = [h0]
    for step in x.transpose(1, 0, 2):
        states.append(np.float32([0.5, 1, 0]) * states[-1] + step)
    return np.stack(states[1:], axis=1)
