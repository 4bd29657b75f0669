"""Which arguments are used where they lie, which are converted, and which are refused."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


def identity(element):
    signature = f"(x: {element}[R, C]) -> (y: {element}[R, C])"
    return sluice.loads(f"dim R, C\nentry forward{signature} {{ y = x }}")


def misaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


class Foreign:
    """A tensor of a library that speaks only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OnGpu:
    def __dlpack__(self, **options):
        raise BufferError("this needs a stream")

    def __dlpack_device__(self):
        return 2, 0


EQUIVALENTS = {
    "strided": np.repeat(VALUES, 2, axis=1)[:, ::2],
    "reversed": VALUES[::-1].copy()[::-1],
    "column-major": np.asfortranarray(VALUES),
    "misaligned": misaligned(VALUES),
    "big-endian": VALUES.astype(">f4"),
    "read-only": np.frombuffer(VALUES.tobytes(), np.float32).reshape(2, 3),
    "float64": VALUES.astype(np.float64),
    "float16": VALUES.astype(np.float16),
    "int64": VALUES.astype(np.int64),
    "list": VALUES.tolist(),
    "memoryview": memoryview(VALUES),
    "dlpack": Foreign(VALUES),
    "strided dlpack": Foreign(np.asfortranarray(VALUES)),
    "float64 dlpack": Foreign(VALUES.astype(np.float64)),
}


@pytest.mark.parametrize("kind", EQUIVALENTS)
def test_any_layout_gives_the_same_floats(kind):
    assert_array_equal(identity("f32")(EQUIVALENTS[kind]), VALUES, strict=True)


@pytest.mark.parametrize(
    ("element", "given", "expected"),
    [
        ("i32", np.int64([[-(2**31), 2**31 - 1]]), np.int32),
        ("i64", np.int32([[-5, 7]]), np.int64),
        ("i64", np.uint64([[2**63 - 1]]), np.int64),
        ("i64", [[]], np.int64),
        ("bool", np.array([[True, False]]), np.bool_),
        ("bool", np.int64([[0, 1]]), np.bool_),
        ("f32", np.float64([[np.inf, np.nan]]), np.float32),
        ("f64", np.float64([[0.1, 1e300]]), np.float64),
        ("f64", np.float32([[0.1]]), np.float64),
        ("f16", np.float16([[65504, 6e-8]]), np.float16),
        ("f16", [[0.1]], np.float16),
        ("i8", np.int8([[-128, 127]]), np.int8),
        ("u8", np.uint8([[0, 255]]), np.uint8),
        ("u8", [[200]], np.uint8),
        ("i16", np.int16([[-32768, 32767]]), np.int16),
        ("i16", np.uint8([[255]]), np.int16),
    ],
)
def test_values_that_fit_are_converted(element, given, expected):
    assert_array_equal(identity(element)(given), np.array(given, expected), strict=True)


@pytest.mark.parametrize(
    ("element", "given", "message"),
    [
        ("i32", np.int64([[2**31]]), "values that int32 can't hold"),
        ("i32", np.uint32([[2**31]]), "values that int32 can't hold"),
        ("i64", np.uint64([[2**63]]), "values that int64 can't hold"),
        ("i64", VALUES, "is float32, but must be i64"),
        ("bool", [[2]], "values that bool can't hold"),
        ("f32", [[1e300]], "values that float32 can't hold"),
        ("f32", [[2**24 + 1]], "values that float32 can't hold"),
        ("i8", np.uint8([[128]]), "values that int8 can't hold"),
        ("u8", np.int8([[-1]]), "values that uint8 can't hold"),
        ("f16", [[1e5]], "values that float16 can't hold"),
        ("bf16", [[257]], "values that bfloat16 can't hold"),
        ("f32", [[1j]], "is complex128, but must be f32"),
        ("f32", None, "numbers, not NoneType"),
        ("f32", [[1], [2, 3]], "can't be read as an array"),
        ("f32", np.zeros([1] * 17, np.float32), "more than 16 axes"),
        ("f32", OnGpu(), "must be on the CPU"),
    ],
)
def test_other_values_are_refused_by_name(element, given, message):
    with pytest.raises(sluice.Error, match=f"`x` .*{message}"):
        identity(element)(given)


def test_bfloat16_is_rounded_to_even_and_passed_on():
    model = identity("bf16")
    result = model(np.float32([[257, 259, -np.inf, np.nan]]))
    assert isinstance(result, sluice.BFloat16Array)
    assert_array_equal(result.bits[0, :3], [0x4380, 0x4382, 0xFF80])
    for array in np.asarray(result), np.asarray(model(result)), identity("f32")(result):
        assert_array_equal(array, np.float32([[256, 260, -np.inf, np.nan]]), strict=True)


def test_streams_keep_their_types():
    stream = sluice.loads("""
        dim T
        entry forward(x: u8[T]) -> (total: f64[T], half: bf16[T]) {
          return cumsum(f64(x) + 2.0 ** -40), bf16(x) / 2
        }
    """).stream("T")
    stream.push(np.uint8([200]))
    total, half = stream.push(np.uint8([100, 1]))
    assert_array_equal(total, np.float64([300 + 2 * 2**-40, 301 + 3 * 2**-40]), strict=True)
    assert_array_equal(np.asarray(half), [50, 0.5])


def bytes_traced(call):
    """NumPy tells tracemalloc of its arrays, and Sluice doesn't of its results."""
    call()
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_only_strided_arguments_are_copied(wrap):
    model, large = identity("f32"), np.ones((500, 500), np.float32)
    assert bytes_traced(lambda: model(wrap(large))) < large.nbytes / 100
    assert bytes_traced(lambda: model(wrap(large.T))) >= large.nbytes


def test_pytorch_tensors_are_taken():
    torch = pytest.importorskip("torch")
    model, tensor = identity("f32"), torch.tensor(VALUES)
    column_major = tensor.T.contiguous().T
    offset = torch.cat([tensor, tensor])[2:]
    leaves = [each.clone().requires_grad_() for each in (tensor, column_major)]
    for given in tensor, column_major, offset, tensor.double(), tensor.bfloat16(), *leaves:
        assert_array_equal(model(given), VALUES, strict=True)
    large = torch.ones(500, 500)
    assert bytes_traced(lambda: model(large)) < large.nbytes / 100
    with pytest.raises(sluice.InputError, match="`x` is on meta"):
        model(tensor.to("meta"))
    with pytest.raises(sluice.InputError, match="`x` can't be read"):
        model(tensor.to_sparse())


@pytest.mark.parametrize(
    ("element", "name"),
    [("f64", "float64"), ("f16", "float16"), ("bf16", "bfloat16"), ("i8", "int8"), ("u8", "uint8")],
)
def test_pytorch_tensors_keep_their_type_without_a_copy(element, name):
    torch = pytest.importorskip("torch")
    model = identity(element)
    tensor = (torch.arange(250_000).reshape(500, 500) % 101).to(getattr(torch, name))
    torch.testing.assert_close(torch.from_dlpack(model(tensor)), tensor, rtol=0, atol=0)
    torch.testing.assert_close(torch.from_dlpack(model(tensor.T)), tensor.T, rtol=0, atol=0)
    assert bytes_traced(lambda: model(tensor)) < tensor.nbytes / 50
