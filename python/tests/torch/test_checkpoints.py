"""Checkpoints as PyTorch saves them, against the modules that they came from."""

import argparse
import json
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn.utils import parametrizations

import sluice

NET = """
use std.nn (Conv1d, Linear)
conv, head = Conv1d(2, 3, 4), Linear(3, 2)
entry forward(x: f32[6, 2]) -> (y) { y = head(conv(x)) }
"""
FORMATS = {
    "zip": {},
    "legacy": {"_use_new_zipfile_serialization": False},
    "zip-5": {"pickle_protocol": 5},
    "legacy-4": {"_use_new_zipfile_serialization": False, "pickle_protocol": 4},
}
TYPES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "f32",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.uint16: "i64",
    torch.uint32: "i64",
    torch.uint64: "i64",
    torch.bool: "bool",
    torch.complex64: "c64",
    torch.complex128: "c64",
}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv1d(2, 3, 4), nn.Linear(3, 2)

    def forward(self, x):
        return self.head(self.conv(x.T).T)


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=FORMATS.values(), ids=FORMATS.keys())
def save(request):
    def save(contents, path="weights.pt"):
        torch.save(contents, path, **request.param)
        return path

    return save


def saved(contents):
    torch.save(contents, "weights.pt")
    return "weights.pt"


def prefixed(prefix, module):
    return {prefix + name: tensor for name, tensor in module.state_dict().items()}


def assert_same_network(weights, module):
    x = torch.randn(6, 2)
    y = sluice.loads(NET, weights=weights)(x)
    assert_allclose(y, module(x).detach(), rtol=1e-5, atol=1e-6)


def assert_refused(weights, message):
    with pytest.raises(sluice.Error, match=message):
        sluice.loads(NET, weights=weights)(torch.zeros(6, 2))


def assert_read_back(tensors, path):
    source = "".join(
        f"{name} = buffer({list(tensor.shape)}, 0, {TYPES[tensor.dtype]})\n"
        for name, tensor in tensors.items()
    )
    results = ", ".join(f"{name}_read" for name in tensors)
    source += f"entry forward() -> ({results}) {{ return {', '.join(tensors)} }}"
    read = sluice.loads(source, weights=path)()
    for (name, tensor), array in zip(tensors.items(), read, strict=True):
        assert_array_equal(array, np.reshape(tensor.tolist(), tensor.shape), name)


def test_every_type_is_read_through_strides(save):
    table = torch.arange(12.0).reshape(3, 4)
    tensors = {
        f"t{i}": (table * (1 + 2j) if dtype.is_complex else table).to(dtype).T[1:]
        for i, dtype in enumerate(TYPES)
    }
    assert_read_back(tensors, save(tensors))


def test_views_of_one_storage(save):
    base = torch.randn(2, 3, 4)
    tagged = base[1]
    tagged.note = "an attribute"
    tensors = {
        "whole": base,
        "tied": base,
        "tail": base[1, 1:],
        "permuted": base.permute(2, 0, 1),
        "stepped": base[:, ::2, 1::2],
        "repeated": base[1, :, :1].expand(2, 3, 5),
        "windows": base.flatten().unfold(0, 5, 3),
        "number": base[1, 2, 3],
        "trained": nn.Parameter(base[0].T),
        "tagged": tagged,
    }
    assert_read_back(tensors, save(tensors))


@pytest.mark.filterwarnings("error")
def test_a_training_checkpoint_gives_its_model(save):
    net = Net()
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.randn(6, 2)).sum().backward()
    optimizer.step()
    settings = argparse.Namespace(rate=0.1, device=torch.device("cpu"), tags={"a"}, seed=2**70)
    settings.itself = settings
    contents = {
        "optimizer": optimizer.state_dict(),
        "schedule": torch.optim.lr_scheduler.MultiStepLR(optimizer, [3]).state_dict(),
        "state_dict": prefixed("net.", net),
        "settings": settings,
        "loss": np.float64(0.5),
        "random": np.random.get_state(),
        "version": torch.__version__,
        "criterion": nn.MSELoss(),
        "unreadable": [torch.zeros(0), torch.eye(2).to_sparse(), torch.empty(2, device="meta")],
    }
    assert_same_network(save(contents, "last.ckpt"), net)


def test_shards_in_a_folder(save):
    net = Net()
    Path("folder").mkdir()
    shards = {name: f"pytorch_model-{name[:4]}.bin" for name in net.state_dict()}
    for shard in set(shards.values()):
        save({k: v for k, v in net.state_dict().items() if shards[k] == shard}, f"folder/{shard}")
    Path("folder/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    assert_same_network("folder", net)


def test_what_would_need_running_is_refused(save):
    assert_refused(save(Net()), "whole module.*Net.*state_dict")
    assert_refused(save({"model": Net(), "epoch": 1}), "whole module.*Net.*state_dict")
    assert_refused(save({**Net().state_dict(), "more": MakesFolder()}), r"would run `\w+.mkdir`")
    assert not Path("made").exists()


def test_tensors_that_mean_more_than_their_bytes_are_refused():
    state = Net().state_dict()
    weight = state["head.weight"]
    for tensor, message in [
        (weight.to_sparse(), "not a plain, dense tensor"),
        (weight.to("meta"), "not a plain, dense tensor"),
        (weight.to(torch.float8_e4m3fn), "type that Sluice can't read"),
        (torch.complex(weight, weight).conj().imag, "negated"),
        (weight[0, 0].expand(2**20, 2**20), "far larger than its file"),
    ]:
        assert_refused(saved({**state, "head.weight": tensor}), f"head.weight.*{message}")


def test_checksums_count_unless_they_are_left_out():
    net = Net()
    torch.serialization.set_crc32_options(False)
    try:
        assert_same_network(saved(net.state_dict()), net)
    finally:
        torch.serialization.set_crc32_options(True)
    with Path(saved(net.state_dict())).open("r+b") as file:
        file.seek(file.read().index(net.head.bias.detach().numpy().tobytes()))
        file.write(b"1234")
    assert_refused("weights.pt", "damaged")


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.module.", "model.", "a.module.b."])
def test_a_prefix_is_dropped_from_files_and_from_mappings(prefix):
    net = Net()
    assert_same_network(saved(prefixed(prefix, net)), net)
    assert_same_network(prefixed(prefix, net), net)


def test_a_later_array_without_the_prefix_does_not_hide_the_others():
    model = sluice.loads(NET, weights=prefixed("net.", Net()), random_weights=True)
    model(torch.zeros(6, 2))
    with pytest.raises(sluice.Error, match="prefix"):
        model.set_weights({"head.bias": torch.zeros(2)})


def test_wrappers_within_names():
    net = Net()
    state = prefixed("conv._orig_mod.", net.conv) | prefixed("head.module.", net.head)
    assert_same_network(saved({"model": state}), net)


def test_two_candidates_are_an_error_until_one_is_chosen():
    net, average = Net(), Net()
    for key in "model", "module":
        path = saved({key: net.state_dict(), "ema": average.state_dict()})
        assert_refused(path, "weights both .*choose a part")
        assert_same_network(f"{path}:{key}", net)
        assert_same_network(f"{path}:ema", average)
    assert_refused(prefixed("student.", net) | prefixed("teacher.", average), "lacks")
    assert_refused(prefixed("", net) | prefixed("module.", average), "ambiguous")


@pytest.mark.parametrize("dim", [0, 1, 2, -2, None])
@pytest.mark.parametrize("normalise", [nn.utils.weight_norm, parametrizations.weight_norm])
def test_weight_norm(normalise, dim):
    net = Net()
    with warnings.catch_warnings(action="ignore"):
        normalise(net.conv, dim=dim)
        normalise(net.head, name="bias")
    for parameter in net.parameters():
        nn.init.normal_(parameter)
    assert_same_network(saved(prefixed("module.", net)), net)


def test_weight_norm_under_another_parametrization_is_refused():
    net = Net()
    parametrizations.spectral_norm(parametrizations.weight_norm(net.conv))
    assert_refused(saved(net.state_dict()), "another parametrization")
