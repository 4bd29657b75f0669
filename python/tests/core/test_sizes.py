"""Sizes that the data decides."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

MODEL = """
dim B, N, T
entry stretch(x: f32[B, T], lengths: i64[T]) -> (y, total) {
  frames = arange(size_from(sum(lengths)))
  y = x[:, sum(i64(frames[:, none] >= cumsum(lengths)), 1)]
  total = sum(y)
}
entry twice(x: f32[N]) -> (y) {
  positive = x[x > 0]
  y = positive[positive > mean(positive)]
}
entry squares(x: f32[N]) -> (y) { y = x[x > 0] ** 2 }
"""


def test_bounds_follow_the_data_up_and_down():
    stretch = sluice.loads(MODEL, entry="stretch")
    assert [result.name for result in stretch.entry.results] == ["y", "total"]
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for lengths in [1, 2, 1], [0, 0, 0], [300, 0, 500], [2, 1, 0], [2, 1, 1]:
        y, total = stretch(x, np.array(lengths))
        assert_array_equal(y, np.repeat(x, lengths, axis=1), strict=True)
        assert total == y.sum()


def test_a_size_may_depend_on_another():
    x = np.array([1, -5, 8, 2, 9], np.float32)
    assert_array_equal(sluice.loads(MODEL, entry="twice")(x), [8, 9])


def test_gradients_pass_through_a_selection():
    squares = sluice.loads(MODEL, entry="squares")
    x = np.array([1, -5, 3], np.float32)
    y, gradients = squares.vjp(np.array([1, 10], np.float32), x)
    assert_array_equal(y, [1, 9])
    assert_array_equal(gradients["x"], [2, 0, 60])
    with pytest.raises(sluice.Error, match="cotangent"):
        squares.vjp(np.ones(1, np.float32), x)
