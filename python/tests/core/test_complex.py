"""Complex arguments, results and weights, from arrays and from NumPy's files."""

import numpy as np
import pytest

import sluice

TURN = """
dim T
by = param([2, 3], 0, c64)
entry forward(z: c64[T, 2, 3]) -> (h: c64[T, 2, 3]) {
  h = recur z_t in z over T from h = 0 { next by * h + z_t }
}
"""
BY = np.array([[1j, -1, 0.5], [1 + 1j, 0, -0.5j]], np.complex64)
Z = (np.arange(24) - 1j * (np.arange(24) % 5)).reshape(4, 2, 3).astype(np.complex64)


def turned(z):
    states = [z[0]]
    for step in z[1:]:
        states.append(BY * states[-1] + step)
    return np.stack(states)


@pytest.fixture(scope="module")
def turn():
    return sluice.loads(TURN, weights={"by": BY})


def test_the_description_has_no_axis_for_the_parts(turn):
    (z,) = turn.entries["forward"].arguments
    assert (z.type, z.dtype, z.shape) == ("c64[T, 2, 3]", np.complex64, (None, 2, 3))
    assert turn.parameters["by"].shape == (2, 3)


@pytest.mark.parametrize(
    "z", [Z, Z.astype(np.complex128), Z[::-1], Z.tolist(), Z.real, Z.real.astype(np.int64)]
)
def test_any_numbers_become_complex64(turn, z):
    h = turn(z)
    assert h.dtype == np.complex64
    np.testing.assert_array_equal(h, turned(np.asarray(z)))


def test_overflow_is_refused(turn):
    with pytest.raises(sluice.Error, match="`z` is complex128, with values that complex64 can't"):
        turn(np.full(Z.shape, 1e300j))


def test_a_stream_gives_the_same(turn):
    stream = turn.stream("T")
    pieces = [stream.push(z=Z[:1]), stream.push(z=Z[1:])]
    np.testing.assert_array_equal(np.concatenate(pieces), turned(Z))


def test_gradients_are_complex(turn):
    _, gradients = turn.vjp(Z[2:], z=Z[:2])
    np.testing.assert_array_equal(gradients["z"], [Z[2] + BY.conj() * Z[3], Z[3]])
    np.testing.assert_array_equal(gradients["by"], Z[0].conj() * Z[3])


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_weights_load_as_numpy_saves_them(tmp_path, dtype, order):
    np.savez(tmp_path / "weights.npz", by=BY.astype(dtype, order=order))
    model = sluice.loads(TURN, weights=tmp_path / "weights.npz")
    np.testing.assert_array_equal(model(Z), turned(Z))
