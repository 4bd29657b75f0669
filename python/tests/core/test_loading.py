"""Loading, options, descriptions, errors, and the files that a model writes."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice

SQUASH = Path(__file__).parents[3] / "tests/command/data/squash.onnx"
CONFIGURABLE = """
const count = 1
const scale = 1.0
const negates = false
const mode = "plain"
dim N <= 9
entry forward(x: f32[N]) -> (y) {
  y = full([count], sum(x) * scale)
  if negates { y = -y }
  if mode == "offset" { y = y + 100 }
}
"""


def test_defines_take_pythons_values():
    defines = {"count": np.int64(2), "scale": 2.5e-1, "negates": True, "mode": "offset"}
    assert_array_equal(sluice.loads(CONFIGURABLE, defines=defines)([4, 4]), [98, 98])


def test_dims_fix_a_dimension():
    assert sluice.loads(CONFIGURABLE).entry.dimensions == (sluice.DimensionInfo("N", 0, 9),)
    fixed = sluice.loads(CONFIGURABLE, dims={"N": 2}).entry
    assert (fixed.dimensions, fixed.arguments[0].shape) == ((), (2,))


def test_a_model_describes_itself(leaky):
    float32 = np.dtype(np.float32)
    assert leaky.entry.arguments[1] == sluice.TensorInfo("h0", "f32[B, 3]", float32, (None, 3))
    assert [result.name for result in leaky.entries["forward"].results] == ["y", "last"]
    assert leaky.parameters == {"decay": sluice.TensorInfo("decay", "f32[3]", float32, (3,))}
    assert "recur x_t in x" in leaky.source
    assert "forward(x: f32[B, T, 3]" in repr(leaky)
    assert "state bytes" in leaky.explain(stream="T")


def test_both_back_ends_and_the_command_agree(tmp_path):
    source, x = tmp_path / "layer.slc", np.linspace(-1, 1, 8, dtype=np.float32)
    source.write_text(
        "use std.nn (Linear)\nlayer = Linear(8, 8)\n"
        "entry forward(x: f32[8]) -> (y: f32[8]) { y = tanh(layer(x)) }"
    )
    np.save(tmp_path / "x.npy", x)
    flags = ["--random-weights", "--seed", "3", "-i", "x.npy", "-o", "y.npy"]
    subprocess.run(["sluice", "run", source, *flags], cwd=tmp_path, check=True)
    for backend in None, "c":
        model = sluice.load(source, random_weights=True, seed=3, backend=backend)
        assert_array_equal(model(x), np.load(tmp_path / "y.npy"))


@pytest.fixture
def squash():
    if "without ONNX" in subprocess.getoutput(f"sluice explain {SQUASH}"):
        pytest.skip("Sluice was built without ONNX")
    return sluice.load(SQUASH)


def test_a_model_calls_a_network_with_its_weights(squash):
    model = sluice.loads(
        f'use "{SQUASH}" as net\nentry forward(x: f32[3, 2]) -> (y) {{ y = -net(x) }}'
    )
    x = np.arange(6, dtype=np.float32).reshape(3, 2) / 8
    assert model(x) == pytest.approx(-squash(x))
    model.set_weights({"net.w": np.ones(2, np.float32)})
    assert model(x) == pytest.approx(-np.tanh(x).sum())


def test_onnx_loads_from_a_file_and_from_bytes(squash):
    x = np.ones([extent or 2 for extent in squash.entry.arguments[0].shape], np.float32)
    assert "entry forward(" in squash.source
    assert_array_equal(sluice.loads(SQUASH.read_bytes(), "squash.onnx")(x), squash(x))


def test_a_model_writes_c_and_an_executable(tmp_path):
    model = sluice.loads(
        "dim T\ngain = param([])\nentry forward(x: f32[T]) -> (y: f32[T]) { y = gain * x }",
        weights={"gain": 3.0},
    )
    model.emit(tmp_path / "gain", stream="T")
    assert "gain_forward_push(" in (tmp_path / "gain.h").read_text()
    model.build(tmp_path / "gain")
    command = [tmp_path / "gain", "-i", "csv:-", "-o", "-"]
    assert subprocess.check_output(command, input="1\n2\n", text=True).split() == ["3", "6"]


def test_an_error_has_its_place_and_its_source_line():
    with pytest.raises(sluice.InputError) as caught:
        sluice.loads("entry forward(x: f32[2]) -> (y) {\n  y = x + unknown\n}", "wrong.slc")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.file, error.line, error.column) == ("wrong.slc", 2, 11)
        assert "`unknown`" in error.message
        assert "y = x + unknown" in str(error)


def test_a_bad_index_is_an_error_that_names_its_line():
    pick = sluice.loads("entry forward(x: f32[2], i: i64) -> (y: f32) { y = x[i] }")
    with pytest.raises(sluice.InputError, match=r"model\.slc:1"):
        pick([1, 2], 5)
    assert pick([1, 2], 1) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "red"}, "there is no option `colour`"),
        ({"defines": {"absent": 1}}, "absent"),
        ({"entry": "absent"}, "absent"),
        ({"threads": "many"}, "many"),
        ({"weights": 3}, "paths or mappings"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(sluice.Error, match=message):
        sluice.loads(CONFIGURABLE, **options)


def test_a_missing_file_is_an_error_without_a_place(tmp_path):
    with pytest.raises(sluice.InputError, match=r"absent\.slc") as caught:
        sluice.load(tmp_path / "absent.slc")
    assert caught.value.line is None


def test_pytorch_is_needed_only_by_compile():
    script = "import sys; sys.modules['torch'] = None; import sluice; print('ok'); sluice.compile"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "ok\n"
    assert "ImportError: sluice.compile needs torch" in process.stderr
    assert "sluice[torch]" in process.stderr


def test_a_folder_chooses_the_zoos_model_and_gives_its_weights(tmp_path):
    root = Path(__file__).parents[3]
    shutil.copy(root / "tests/reference/qwen2/config.json", tmp_path)
    shutil.copy(root / "tests/reference/qwen2/weights.safetensors", tmp_path / "model.safetensors")
    named = sluice.load(root / "models/attention/qwen2.slc", weights=tmp_path, entry="forward")
    assert_array_equal(sluice.load(tmp_path, entry="forward")([[1, 2, 3]]), named([[1, 2, 3]]))


def test_an_onnx_axis_of_one_broadcasts(squash):
    model = sluice.load(SQUASH.with_name("scaled_sum.onnx"))
    a = np.arange(6, dtype=np.float32).reshape(3, 2)
    for left, right in (a, a), (a, a[:1]), (a[:1], a[1:]), (a[1:], a[:1]):
        assert_array_equal(model(left, b=right), (left + right) * [2, 3])
    _, gradients = model.vjp(np.ones_like(a), a, a[:1])
    assert_array_equal(gradients["b"], [[6, 9]])
    model.set_weights({"w": np.ones(2, np.float32)})
    assert_array_equal(model(a, a[:1]), a + a[:1])
    with pytest.raises(sluice.InputError, match="`b` is f32"):
        model(a, a[:2])
