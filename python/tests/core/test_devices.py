"""Models on a GPU: through OpenCL on the CPU, and through the stand-in for CUDA."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import LEAKY

import sluice

MOCK = Path(sluice.__file__).parents[2] / "tests" / "gpu" / "mock"

# The stand-in's memory is the host's, so PyTorch's CPU tensors can play those of CUDA.
IN_PLACE = """
import sys, types, sluice

model = sluice.loads(sys.argv[1], weights={"decay": [0.5, 1, 0]}, device="cuda")
model([[[0, 0, 0]]], [[0, 0, 0]])  # This loads the stand-in before PyTorch brings the real NVRTC.
import torch

torch.Tensor.is_cuda = True
torch.cuda.current_stream = lambda device: types.SimpleNamespace(cuda_stream=0)
x, h0 = torch.ones(1, 2, 3), torch.full((1, 3), 8.0)
y, last = model(x, h0)
pushed = model.stream("T", h0=[[8, 8, 8]]).push(x)
assert type(y) is type(pushed) is torch.Tensor and torch.equal(y, pushed)
print(y.tolist(), last.tolist())
try:
    model(x.double(), h0)
except sluice.InputError as error:
    print(error.message)
"""


@pytest.mark.skipif(not list(Path("/etc/OpenCL/vendors").glob("*.icd")), reason="no OpenCL")
def test_arrays_are_copied_to_the_device_and_back(x, h0, y, monkeypatch, tmp_path):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    model = sluice.loads(LEAKY, weights={"decay": [0.5, 1, 0]}, device="opencl")
    np.testing.assert_array_equal(model(x, h0)[0], y)
    stream = model.stream("T", h0=h0)
    stream.push(x[:, :2])
    np.testing.assert_array_equal(stream.copy().push(x[:, 2:]), y[:, 2:])
    model.set_weights({"decay": [0, 0, 0]})
    np.testing.assert_array_equal(model(x, h0)[0], x)


@pytest.mark.skipif(not MOCK.is_dir(), reason="not in a build tree")
def test_cuda_tensors_are_used_in_place(tmp_path):
    pytest.importorskip("torch")
    log = tmp_path / "log"
    mock = {"LD_LIBRARY_PATH": str(MOCK), "MOCK_CUDA_OWNS": "1", "MOCK_CUDA_LOG": str(log)}
    command = [sys.executable, "-c", IN_PLACE, LEAKY]
    printed = subprocess.check_output(command, env=os.environ | mock, text=True).splitlines()
    assert printed == [
        "[[[5.0, 9.0, 1.0], [3.5, 10.0, 1.0]]] [[3.5, 10.0, 1.0]]",
        "`x` is torch.float64, but must be f32",
    ]
    assert "download" not in log.read_text()
