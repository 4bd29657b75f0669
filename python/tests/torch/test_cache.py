"""Translations on disk."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from agreement import Lambda, assert_close

import sluice

SCRIPT = """
import sys, torch, sluice

class Decay(torch.nn.Module):
    def forward(self, x):
        h = x[0]
        for x_t in x:
            h = RATE * h + x_t + torch.tensor([float(i) for i in range(30)])
        return h

RATE = 0.5
fast = sluice.compile(Decay(), (torch.ones(6, 30),), dims={"x": {0: "T"}})
print(fast(torch.ones(20, 30))[3].item(), "onnxscript" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("SLUICE_CACHE", str(tmp_path))
    return tmp_path / "captured"


def test_new_process_exports_nothing(folder: Path, tmp_path: Path) -> None:
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, str(tmp_path / "script.py")]
    first, second = (subprocess.check_output(command, text=True).split() for _ in range(2))
    assert float(first[0]) == pytest.approx(8, abs=1e-4)
    assert (first[1], second) == ("True", [first[0], "False"])


def test_changed_module_gets_new_code(folder: Path) -> None:
    def make(rate: float, limit: int, table: torch.Tensor) -> Any:
        return Lambda(lambda self, x: x * (rate if x.shape[0] < limit else 1) + table)

    x, ones = torch.ones(8, 3), torch.ones(3)
    for module in make(2, 5, ones), make(3, 5, ones), make(3, 9, ones), make(3, 9, 2 * ones):
        fast = sluice.compile(module, (x[:4],), dims={"x": {0: "B"}}, check=False)
        assert_close(fast(x[:4]), module(x[:4]))
        assert_close(fast(x), module(x))


def test_damaged_entry_is_replaced(folder: Path) -> None:
    x = torch.randn(3)
    sluice.compile(torch.nn.Tanh(), (x,))
    (entry,) = folder.iterdir()
    data = entry.read_bytes()
    for damaged in data[:-20], data.replace(b"Tanh(", b"Sinh("), b"":
        entry.write_bytes(damaged)
        assert_close(sluice.compile(torch.nn.Tanh(), (x,), check=False)(x), x.tanh())
        assert entry.read_bytes() != damaged


def test_size_is_bounded(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SLUICE_CACHE_SIZE", "1")
    folder.mkdir(0o700)
    (folder / "old").write_bytes(bytes(1 << 17))
    os.utime(folder / "old", (0, 0))
    sluice.compile(torch.nn.Tanh(), (torch.ones(3),))
    assert [len(path.name) for path in folder.iterdir()] == [64]


def test_open_folder_is_ignored(folder: Path) -> None:
    folder.mkdir()
    folder.chmod(0o777)
    sluice.compile(torch.nn.Tanh(), (torch.ones(3),))
    assert not list(folder.iterdir())
