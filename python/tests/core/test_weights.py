"""Where weights come from, and replacing them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

AFFINE = """
a = param([2])
b = param([2])
entry forward(x: f32[2]) -> (y: f32[2]) { y = a * x + b }
entry offset() -> (y: f32[2]) { y = b }
"""
GATED = """
use std.nn (Linear)
dim T
first, second = Linear(16, 4, bias=false), Linear(4, 16, bias=false)
gate = param([4])
entry forward(x: f32[T, 16]) -> (y: f32[T, 16]) { y = second(first(x) * where(gate > 0, gate, 0)) }
"""


def test_files_and_arrays_mix_and_outlast_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "affine.slc").write_text(AFFINE)
    np.savez("both.npz", a=np.float32([1, 2]), b=np.float32([10, 20]))
    np.save("one.npy", np.float32([30, 40]))
    sources = ["both.npz", ["both.npz", {"b": "one.npy"}], [{"b": [5.0, 6.0]}, "both.npz"]]
    models = [sluice.load("affine.slc", weights=weights) for weights in sources]
    monkeypatch.chdir("/")
    assert [model([1, 1]).tolist() for model in models] == [[11, 22], [31, 42], [6, 8]]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
def test_weights_may_be_strided_floats_of_any_width(dtype):
    table = np.array([[1, 3], [2, 4]], dtype)
    model = sluice.loads(AFFINE, weights={"a": table[:, 0], "b": table[1]})
    assert_array_equal(model([1, 1]), [3, 6])


def test_new_weights_reach_every_form(leaky, x, h0):
    def by_every_form():
        stream.reset()
        return leaky(x, h0)[0], stream.push(x), leaky.vjp({"last": h0}, x, h0)[0][0]

    stream = leaky.stream("T", h0=h0)
    by_every_form()
    leaky.set_weights({"decay": np.zeros(3)})
    with pytest.raises(sluice.UsageError, match="state"):
        stream.push(x)
    for y in by_every_form():
        assert_array_equal(y, x)


def test_arrays_are_read_again_only_on_request():
    a = np.float32([1, 1])
    model = sluice.loads(AFFINE, weights={"a": a, "b": np.zeros(2)})
    model([1, 1])
    a *= 5
    assert_array_equal(model([1, 1]), [1, 1])
    model.set_weights()
    assert_array_equal(model([1, 1]), [5, 5])


def test_weights_that_one_form_refuses_reach_none():
    model = sluice.loads(AFFINE, weights={"a": np.ones(2), "b": np.zeros(2)})
    model["offset"](), model([1, 1])
    with pytest.raises(sluice.InputError, match="`a`"):
        model.set_weights({"a": np.ones(3), "b": np.ones(2)})
    assert [model["offset"]().tolist(), model([1, 1]).tolist()] == [[0, 0], [1, 1]]


def test_opening_a_pruned_gate_compiles_again():
    matrices = {"first.weight": np.ones((4, 16)), "second.weight": np.ones((16, 4))}
    model, x = sluice.loads(GATED, weights={**matrices, "gate": [1.0, 0, 0, 1]}), np.ones((1, 16))
    stream = model.stream("T")
    assert "prune:" in model.explain()
    assert model(x)[0, 0] == stream.push(x)[0, 0] == 32
    model.set_weights({"gate": np.ones(4)})
    stream.reset()
    assert model(x)[0, 0] == stream.push(x)[0, 0] == 64


def test_a_missing_weight_is_an_error_until_it_is_set():
    model = sluice.loads(AFFINE, weights={"a": np.ones(2)})
    with pytest.raises(sluice.InputError, match="`b`"):
        model([1, 1])
    model.set_weights({"b": np.ones(2)})
    assert_array_equal(model([1, 1]), [2, 2])


def test_unused_weights_get_a_warning_at_the_callers_line():
    model = sluice.loads(AFFINE, entry="offset", weights={"b": np.ones(2), "c": np.ones(2)})
    with pytest.warns(sluice.WeightsWarning, match="`c`") as caught:
        model()
    assert caught[0].filename == __file__
    with pytest.warns(sluice.WeightsWarning, match="`d`"):
        model.set_weights({"d": np.ones(2)})
