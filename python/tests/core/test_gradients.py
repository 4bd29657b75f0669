"""Model.vjp."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

LOSS = """
dim N
table = param([3])
entry forward(x: f32[N], rows: i64[N]) -> (loss: f32) { loss = sum(x * table[rows]) }
"""


def test_arguments_and_parameters_have_gradients_by_name(leaky, x, h0, y):
    results, gradients = leaky.vjp({"last": np.ones((2, 3))}, x[:, :2], h0=h0)
    decay = np.float32([0.5, 1, 0])
    assert_array_equal(results[0], y[:, :2])
    assert list(gradients) == ["x", "h0", "decay"]
    assert_array_equal(gradients["x"], [[decay, [1, 1, 1]]] * 2)
    assert_array_equal(gradients["h0"], [decay**2] * 2)
    assert_array_equal(gradients["decay"], (y[:, 0] + decay * h0).sum(0))


def test_the_cotangents_of_several_results_add_up(leaky, x, h0):
    cotangents = {"y": np.ones_like(x), "last": np.ones_like(h0)}
    parts = [leaky.vjp({name: value}, x, h0)[1]["x"] for name, value in cotangents.items()]
    assert_array_equal(leaky.vjp(cotangents, x, h0)[1]["x"], sum(parts))


def test_the_only_result_needs_no_name_and_integers_have_no_gradient():
    model = sluice.loads(LOSS, weights={"table": [1.0, 2.0, 3.0]})
    loss, gradients = model.vjp(1, [10, 20], [2, 2])
    assert loss == 90
    assert {name: each.tolist() for name, each in gradients.items()} == {
        "x": [3, 3],
        "table": [0, 0, 30],
    }


@pytest.mark.parametrize("cotangents", [1, {}, {"z": 1}])
def test_cotangents_must_name_results(leaky, x, h0, cotangents):
    with pytest.raises(sluice.UsageError, match="float results of forward"):
        leaky.vjp(cotangents, x, h0)
