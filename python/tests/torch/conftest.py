"""These tests need PyTorch, and are left out without it."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("onnxscript") else ["test_*.py"]
sys.path.append(str(Path(__file__).parents[3] / "examples/pytorch"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    """The tests leave the user's cache alone."""
    os.environ["SLUICE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _one_thread_and_one_seed() -> None:
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
