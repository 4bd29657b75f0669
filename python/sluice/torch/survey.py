"""What one watched eager run tells about a call, without the cost of an export."""

import hashlib
import pickle
import random

import numpy as np
import torch

from . import functions
from .calls import Call, ChangedArgumentError
from .lines import Problem, refusal
from .state import is_trained
from .trace import Trace
from .watch import Code

TYPES = torch.float32, torch.int32, torch.int64, torch.bool


class Survey:
    """The module's own errors pass through. `no_gradient` has the reasons to refuse a backward."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.code = Code()
        for name, x in call.arguments.items():
            _check_tensor(f"the argument `{name}`", x)
        for name, x in call.state.tensors.items():
            _check_memory(f"`{name}`", x)
        with self.code.watching():
            self.trace = _trace(call)
            verdicts = {f: functions.objection(f, call) for f in self._functions()}
        self.functions = [function for function, problem in verdicts.items() if not problem]
        self.no_gradient = [problem for problem in verdicts.values() if problem]
        self.no_gradient += [Problem("a tensor has a hook", line) for line in self.trace.hooks]
        if any(x.requires_grad for x in self.trace.constants) and not self.trace.has_subgraphs:
            what = "a tensor that requires a gradient is neither an argument nor in the module"
            self.no_gradient.append(Problem(what))
        for dtype, _ in self.trace.results.values():
            _check_tensor("a result", torch.empty(0, dtype=dtype))

    def _functions(self) -> list[functions.Function]:
        return functions.functions_in(self.code.seen)

    def fingerprint(self) -> str:
        """A hash of everything that the export of this call depends on."""
        call = self.call
        state = [(n, x.dtype, x.shape, is_trained(x)) for n, x in call.state.tensors.items()]
        parts = [call.layout, list(call.arguments), call.shapes(), call.sizes, call.state.settings]
        parts += [state, self.trace.order, self.code.fingerprint()]
        return hashlib.sha256(repr([*parts, self.functions]).encode()).hexdigest()


def _check_tensor(what: str, x: torch.Tensor) -> None:
    if x.dtype not in TYPES:
        raise refusal([Problem(f"{what} is {x.dtype}; Sluice has float32, int32, int64 and bool")])
    _check_memory(what, x)


def _check_memory(what: str, x: torch.Tensor) -> None:
    if x.device.type != "cpu" or x.layout is not torch.strided or x.is_nested:
        raise refusal([Problem(f"{what} isn't a dense tensor on the CPU")])


def check_state(call: Call, names: list[str]) -> None:
    for name in names:
        _check_tensor(f"`{name}`", call.state.tensors[name])


def _tracked_trace(call: Call) -> Trace:
    """Some operands can't have a gradient, such as running statistics that are arguments."""
    arguments, state = call.differentiable()
    try:
        return Trace(call, (arguments, state))
    except RuntimeError:
        return Trace(call, ((), state))


def _trace(call: Call) -> Trace:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        trace = _tracked_trace(call)
        if random.getstate() != python or pickle.dumps(np.random.get_state()) != pickle.dumps(
            numpy
        ):
            what = "the module draws from `random` or `numpy.random`; draw from PyTorch instead"
            raise refusal([Problem(what)])
        return trace
    except ChangedArgumentError as error:
        raise refusal([Problem(str(error))]) from None
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
