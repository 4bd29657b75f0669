"""Streams give what whole calls do, in any pieces."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sluice

LAGGING = """
dim B, T
entry forward(x: f32[B, T]) -> (y: f32[B, T]) { y = x + concat([x, zeros([B, 2])], axis=1)[:, 2:] }
"""
ATTENTION = """
use std.attention (attention, causal_mask)
dim T
entry forward(x: f32[1, T, 4]) -> (y: f32[1, T, 4]) { y = attention(x, x, x, mask=causal_mask(T)) }
"""
SUMMARY = """
dim T
entry forward(x: f32[T], weight: f32) -> (total: f32) { total = weight * sum(x) }
"""


def test_pieces_add_up_to_the_whole(leaky, x, h0, y):
    stream = leaky.stream("T", h0=h0)
    assert_array_equal(stream.query(), h0)
    pieces = [stream.push(x[:, :1]), stream.push(x=x[:, 1:1]), stream.push(x=x[:, 1:])]
    assert_array_equal(np.concatenate([*pieces, stream.flush()], axis=1), y)
    assert_array_equal(stream.query(), y[:, -1])


def test_delayed_positions_come_with_the_flush():
    model, x = sluice.loads(LAGGING), np.arange(12, dtype=np.float32).reshape(2, 6)
    stream = model.stream("T")
    pieces = [stream.push(x[:, :1]), stream.push(x[:, 1:]), stream.flush()]
    assert [piece.shape for piece in pieces] == [(2, 0), (2, 4), (2, 2)]
    assert_array_equal(np.concatenate(pieces, axis=1), model(x))


def test_the_first_push_that_succeeds_settles_the_batch():
    stream = sluice.loads(LAGGING).stream("T")
    with pytest.raises(sluice.UsageError, match="the size of B is unknown"):
        stream.flush()
    with pytest.raises(sluice.InputError):
        stream.push(np.ones((5, 1)), T=2)
    assert stream.push(np.ones((3, 4))).shape == (3, 2)
    with pytest.raises(sluice.InputError, match=r"needs f32\[3, 1\]"):
        stream.push(np.ones((2, 1)))
    stream.reset(B=2)
    assert stream.flush().shape == (2, 0)


def test_a_reset_keeps_a_copy_of_the_arguments_or_takes_others(leaky, x, h0, y):
    stream = leaky.stream("T", h0=h0)
    stream.push(x)
    first_row = h0[:1].copy()
    h0[...] = 0
    stream.reset()
    assert_array_equal(stream.push(x), y)
    stream.reset(h0=first_row)
    assert_array_equal(stream.push(x[:1]), y[:1])


def test_a_query_takes_arguments_of_its_own():
    stream = sluice.loads(SUMMARY).stream("T")
    assert stream.push([1, 2, 3]) is None
    assert [stream.query(weight=2), stream.query(weight=-1)] == [12, -6]
    with pytest.raises(sluice.UsageError, match="needs `weight`"):
        stream.query()


def test_a_push_past_the_capacity_changes_nothing():
    model = sluice.loads(ATTENTION)
    x = np.random.default_rng(0).standard_normal((1, 4, 4), np.float32)
    stream = model.stream("T", capacity=4)
    stream.push(x[:, :3])
    with pytest.raises(sluice.InputError, match="capacity"):
        stream.push(x[:, :2])
    assert_allclose(stream.push(x[:, 3:]), model(x)[:, 3:], atol=1e-6)


def test_misplaced_arguments_are_refused(leaky, x, h0):
    with pytest.raises(sluice.UsageError, match="`x` is streamed"):
        leaky.stream("T", x=x)
    with pytest.raises(sluice.UsageError, match="`h0` isn't streamed"):
        leaky.stream("T", h0=h0).push(x, h0=h0)
    with pytest.raises(sluice.UsageError, match="needs `h0`"):
        leaky.stream("T").push(x)
    with pytest.raises(sluice.InputError, match="no run-time dimension `S`"):
        leaky.stream("S")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_clone_goes_on_independently(leaky, x, h0, y, clone):
    stream = leaky.stream("T", h0=h0)
    stream.push(x[:, :2])
    other = clone(stream)
    stream.push(np.zeros_like(x))
    assert_array_equal(other.push(x[:, 2:]), y[:, 2:])
    unstarted = sluice.loads(LAGGING).stream("T")
    assert [clone(unstarted).push(np.ones((rows, 3))).shape for rows in (1, 2)] == [(1, 1), (2, 1)]


def test_a_pickled_stream_goes_on_in_another_process(leaky, x, h0, y):
    stream = leaky.stream("T", h0=h0)
    stream.push(x[:, :2])
    script = "import pickle, sys; s, x = pickle.load(sys.stdin.buffer); print(s.push(x).tolist())"
    given = pickle.dumps((stream, x[:, 2:]))
    printed = subprocess.check_output([sys.executable, "-c", script], input=given)
    assert printed.decode().strip() == str(y[:, 2:].tolist())
