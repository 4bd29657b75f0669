"""A compiled module behaves as the module does."""

import copy
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import recurrences
import torch
from agreement import Lambda, assert_agrees, assert_close, captures, compile_sequence
from torch import Tensor, nn

import sluice
from sluice.torch import backend

SCALE = 2.0
SETTINGS = {"offset": 0.0}


@dataclass
class Config:
    gains: dict[str, float]


@pytest.fixture
def fast() -> Any:
    return compile_sequence(recurrences.MinGRU(8), torch.randn(2, 6, 8))


def test_weights_never_go_stale(fast: Any) -> None:
    module, x = fast.original, torch.randn(2, 9, 8)
    assert list(fast.state_dict()) == list(module.state_dict())
    assert [*map(id, fast.parameters())] == [*map(id, module.parameters())]
    changes = [
        lambda: module.gate.weight.data.mul_(-2),
        lambda: fast.load_state_dict(recurrences.MinGRU(8).state_dict()),
        lambda: setattr(module.gate, "bias", nn.Parameter(torch.randn(8))),
        lambda: setattr(module.candidate.weight, "data", torch.randn(8, 8).T),
    ]
    for change in changes:
        fast(x)
        change()
        assert_agrees(fast, x)
        assert_close(fast.stream("T").push(x), module(x))
    assert captures(fast) == 1


def test_backward_uses_the_weights_of_its_forward(fast: Any) -> None:
    x = torch.randn(2, 9, 8, requires_grad=True)
    (wanted,) = torch.autograd.grad(fast.original(x).sum(), x)
    y = fast(x)
    fast.gate.weight.data.zero_()
    fast(x)
    assert_close(torch.autograd.grad(y.sum(), x)[0], wanted)


def test_autograd_refuses_what_it_should(fast: Any) -> None:
    x = torch.randn(2, 9, 8, requires_grad=True)
    with pytest.raises(RuntimeError, match="no double backward"):
        torch.autograd.grad(fast(x).sum(), x, create_graph=True)
    changed = x.clone()
    y = fast(changed)
    changed.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_no_grad_and_frozen_parameters(fast: Any) -> None:
    x = torch.randn(2, 9, 8)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert not fast(torch.randn(2, 30, 8)).requires_grad
    fast.gate.requires_grad_(False)
    fast(x).sum().backward()
    assert fast.gate.weight.grad is None
    assert fast.candidate.weight.grad is not None
    assert captures(fast) == 1


def test_copies_are_independent(fast: Any) -> None:
    x = torch.randn(2, 9, 8)
    wanted, stream = fast(x), fast.stream("T")
    stream.push(x[:, :4])
    copies = copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))
    streams = stream, copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))
    fast.gate.weight.data.zero_()
    for other in copies:
        assert_close(other(x), wanted)
    for other in streams:
        assert_close(other.push(x[:, 4:]), wanted[:, 4:])
    stream.reset()
    assert_close(stream.push(x), fast.original(x))


def test_adamw_follows_the_loss_curve(fast: Any) -> None:
    def train(module: nn.Module) -> Tensor:
        generator = torch.Generator().manual_seed(1)
        optimizer, losses = torch.optim.AdamW(module.parameters(), 0.02), []
        for step in range(200):
            x = torch.randn(4, 10 + step % 7, 8, generator=generator)
            loss = nn.functional.mse_loss(module(x)[:, 1:], (x[:, 1:] + x[:, :-1]) / 2)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return torch.tensor(losses)

    wanted = train(copy.deepcopy(fast.original))
    assert wanted[-1] < wanted[0] / 3
    torch.testing.assert_close(train(fast), wanted, rtol=1e-4, atol=0)


def test_source_explain_and_emit(fast: Any, tmp_path: Path) -> None:
    x = torch.randn(2, 9, 8)
    model = sluice.loads(fast.source, weights=fast.state_dict())
    assert_close(torch.from_numpy(model(x=x)), fast(x))
    assert fast.source.count("recur ") == 1
    assert "recurrences.py:17: h = (1 - z) * h + z * self.candidate(x[:, t])" in fast.explain()
    fast.emit(tmp_path / "layer", stream="T")
    assert "layer_forward_push" in (tmp_path / "layer.h").read_text()


def test_build_keeps_the_conditions(tmp_path: Path) -> None:
    module = Lambda(lambda self, x: x * (2 if x.shape[0] < 4 else 3))
    sluice.compile(module, (torch.ones(2),), dims={"x": {0: "T"}}).build(tmp_path / "double")

    def run(count: int) -> subprocess.CompletedProcess[str]:
        (tmp_path / "x.csv").write_text("1\n" * count)
        command = ["./double", "-i", "x.csv", "-o", "y.csv"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert run(3).returncode == 0
    assert (tmp_path / "y.csv").read_text().split() == ["2"] * 3
    assert "T <" in run(4).stderr


def test_batch_norm_follows_the_mode() -> None:
    module = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    twin, x = copy.deepcopy(module), torch.randn(6, 4)
    fast = sluice.compile(module, (x,), dims={"input": {0: "B"}})
    for is_training in True, True, False, True:
        x = torch.randn(9, 4)
        assert_close(fast.train(is_training)(x), twin.train(is_training)(x))
        assert fast.training == module.training == is_training
        torch.testing.assert_close(fast.state_dict(), twin.state_dict())
    assert captures(fast) == 2


def test_attributes_and_globals_are_followed(monkeypatch: pytest.MonkeyPatch) -> None:
    outside, x = torch.ones(3), torch.randn(3)
    module = Lambda(
        lambda self, x: x * self.gain * SCALE + self.shift + outside + SETTINGS["offset"],
        gain=1,
        shift=x * 2,
    )
    fast = sluice.compile(module, (x,))
    changes = [
        lambda: setattr(fast, "gain", 3),
        lambda: setattr(module, "shift", torch.randn(3)),
        lambda: monkeypatch.setitem(globals(), "SCALE", 5.0),
        lambda: monkeypatch.setitem(SETTINGS, "offset", 3.0),
        lambda: outside.mul_(7),
    ]
    for change in changes:
        change()
        assert_close(fast(x), module(x))


def test_classes_and_closures_are_followed() -> None:
    offset = 1.0

    class Base(torch.nn.Module):
        temperature = 2.0

    class Scaled(Base):
        def forward(self, x: Tensor) -> Tensor:
            return x / self.temperature + offset

    module, x = Scaled(), torch.randn(3)
    fast = sluice.compile(module, (x,))
    Base.temperature = 4.0
    assert_close(fast(x), module(x))
    offset = 3.0
    assert_close(fast(x), module(x))


def test_items_of_attributes_are_followed() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        return x * self.config.gains["x"] + sum(self.shifts)

    module, x = Lambda(forward, config=Config({"x": 2}), shifts=[torch.ones(3)]), torch.randn(3)
    fast = sluice.compile(module, (x,))
    changes = [
        lambda: module.config.gains.update(x=3),
        lambda: module.shifts.append(torch.randn(3)),
        lambda: module.register_forward_hook(lambda module, x, y: -y),
    ]
    for change in changes:
        change()
        assert_close(fast(x), module(x))


def test_state_that_the_module_assigns() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        self.state = self.cell(x, self.state)
        return self.state[0]

    module = Lambda(forward, cell=nn.LSTMCell(3, 3), state=None)
    twin, xs = copy.deepcopy(module), torch.randn(4, 2, 3)
    fast = sluice.compile(module, (xs[0],))
    assert module.state is None
    for model in fast, twin:
        [model(x) for x in xs][-1].sum().backward()
    assert_close(fast.state[1], twin.state[1])
    assert_close(fast.cell.weight_ih.grad, twin.cell.weight_ih.grad)


def test_argument_that_is_changed_in_place() -> None:
    x = torch.tensor([-1.0, 2.0])
    fast = sluice.compile(nn.ReLU(inplace=True), (x,))
    assert x[0] == -1
    assert fast(x).tolist() == x.tolist() == [0, 2]


class Pair(NamedTuple):
    total: Tensor
    label: str


class Nested(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight

    def forward(self, parts: dict[str, Tensor], *, gain: float = 1.0, bias: Any = None) -> Any:
        y = self.second(self.first(parts["a"])) * gain + (0 if bias is None else bias)
        return {"pair": Pair(y + parts["b"], "sum"), "rest": [y.argmax(-1), None, parts["b"]]}


def test_nested_arguments_and_results_with_tied_weights() -> None:
    parts = {"a": torch.randn(4, 3), "b": torch.randn(4, 3)}
    fast = sluice.compile(Nested(), (parts,), dims={"parts": {0: "B"}, "bias": {0: "B"}})
    assert list(fast.model.parameters) == ["first.weight", "first.bias", "second.bias"]
    assert fast(parts=parts)["pair"].label == "sum"
    assert captures(fast) == 1
    assert_agrees(fast, parts, gain=2.0, bias=torch.randn(4, 3))


def test_threads_share_a_module(fast: Any) -> None:
    twin, before = copy.deepcopy(fast.original), [*fast.parameters()]
    xs = [torch.randn(1 + length % 3, length, 8) for length in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(xs, pool.map(fast, xs), strict=True):
            assert_close(y, twin(x))
    assert [*map(id, fast.parameters())] == [*map(id, before)]
    assert captures(fast) == 1


@pytest.mark.parametrize("dynamic", [None, True])
def test_torch_compile_back_end(dynamic: bool | None) -> None:
    torch.compiler.reset()
    module = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(6), nn.Flatten(1), nn.Tanh())
    twin, compiled = copy.deepcopy(module), torch.compile(module, backend=backend, dynamic=dynamic)
    for batch in 2, 3, 5:
        x = torch.randn(batch, 6, 4)
        found, wanted = compiled(x), twin(x)
        assert type(found.grad_fn).__name__ == "StepBackward"
        assert_close(found, wanted)
        (found.sum() + wanted.sum()).backward()
        assert_close(module[0].weight.grad, twin[0].weight.grad)
    torch.testing.assert_close(module.state_dict(), twin.state_dict())
