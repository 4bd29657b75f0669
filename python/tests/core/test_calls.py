"""Calls on whole sequences, and the memory of their results."""

import pickle
import resource
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

SEVERAL = """
dim N
scale = param([], 2.0)
entry up(x: f32[N]) -> (y: f32[N]) { y = scale * x }
entry fill() -> (y: f32[N]) { y = full([N], scale) }
"""


@pytest.fixture
def up():
    return sluice.loads(SEVERAL, entry="up", weights={"scale": 2.0}, threads=1)


def test_arguments_go_by_position_or_by_name(leaky, x, h0, y):
    for results in leaky(x, h0), leaky(x, h0=h0), leaky(h0=h0, x=x):
        assert isinstance(results, tuple)
        assert_array_equal(results[0], y, strict=True)
        assert_array_equal(results[1], y[:, -1], strict=True)


def test_a_sequence_may_be_empty(leaky, x, h0):
    y, last = leaky(x[:, :0], h0)
    assert y.shape == (2, 0, 3)
    assert_array_equal(last, h0)


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        (1, [], "`h0` is missing, in a call of forward"),
        (3, [], "3 arguments are given instead of 2"),
        (2, ["h0"], "`h0` is given twice"),
        (2, ["h1"], "there is no argument `h1`"),
        (2, ["T"], "the size of T can't be"),
    ],
)
def test_a_wrong_call_is_refused(leaky, h0, positional, named, message):
    with pytest.raises(sluice.UsageError, match=message):
        leaky(*[h0] * positional, **dict.fromkeys(named, h0))


def test_a_wrong_shape_is_refused_by_name(leaky, x, h0):
    with pytest.raises(sluice.InputError, match=r"`h0` is f32\[1, 3\].* needs f32\[2, 3\]"):
        leaky(x, h0[:1])
    with pytest.raises(sluice.InputError, match="`x` has rank 2"):
        leaky(x[0], h0)


def test_entries_are_chosen_by_name_and_share_their_weights():
    model = sluice.loads(SEVERAL, weights={"scale": 2.0})
    with pytest.raises(sluice.UsageError, match="`up`, `fill`"):
        model([1])
    with pytest.raises(sluice.UsageError, match="no entry `down`"):
        model["down"]
    assert_array_equal(model["up"]([1, 2]), [2, 4])
    model["fill"].set_weights({"scale": 3.0})
    assert_array_equal(model["up"]([1, 2]), [3, 6])


def test_a_dimension_that_no_argument_has_is_given_by_name():
    fill = sluice.loads(SEVERAL, entry="fill", weights={"scale": 7.0})
    assert_array_equal(fill(N=3), [7, 7, 7])
    with pytest.raises(sluice.UsageError, match="determine N"):
        fill()


def test_a_model_survives_pickling(leaky, x, h0, y):
    assert_array_equal(pickle.loads(pickle.dumps(leaky))(x, h0)[0], y)


def test_results_are_aligned_and_writable(up):
    for length in 1, 5, 1000, 2_000_000:
        result = up(np.ones(length, np.float32))
        assert result.ctypes.data % 64 == 0
        assert result.flags.writeable


def test_memory_that_any_view_holds_is_not_used_again(up):
    views = [up(np.full(1000, value, np.float32))[10:20] for value in range(4)]
    assert [view.tolist() for view in views] == [[2 * value] * 10 for value in range(4)]


def test_large_results_take_no_page_faults_after_the_first_two(up):
    x = np.ones(10_000_000, np.float32)
    for _ in range(2):
        result = up(x)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        result = up(x)
    # A fresh result would take 20 faults even with huge pages.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 20
    assert result[-1] == 2


def test_a_result_outlives_its_model():
    model = sluice.loads(SEVERAL, entry="up", weights={"scale": 2.0})
    result, watched = model([1, 2]), weakref.ref(model)
    del model
    assert watched() is None
    assert_array_equal(result, [2, 4])


def test_calls_keep_no_reference_to_their_arguments(leaky, x, h0):
    before = sys.getrefcount(x)
    leaky(x, h0)
    with pytest.raises(sluice.InputError):
        leaky(x, "h0")
    assert sys.getrefcount(x) == before
