"""Stands between the module and torch.export, to keep what an export would lose."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from .decompositions import REPLACEMENTS
from .functions import Application
from .lines import Line, Problem, line_of_frame, refusal
from .operators import RECURRENT
from .packing import MISUSE, Packing
from .trace import HOOKS, is_in_place, name_of
from .trees import tensors_in

DATA_DEPENDENT = "a tensor's value decides a shape, or what Python does next"

# A loop that waits for a tensor to be true would otherwise never end.
_MOST_PROBLEMS = 50
_TO_NUMBERS = {"item", "tolist", "__float__"}


class Rewrite(TorchFunctionMode):
    """Marks each node with its line, and makes every break in the gradient a `detach`."""

    def __init__(self) -> None:
        super().__init__()
        self.problems: list[Problem] = []
        self.packing = Packing()
        self._keeps_gradient = False

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return function(*args, **(kwargs or {}))
        name, frame = name_of(function), sys._getframe(1)
        line = line_of_frame(frame)
        if name == "__bool__":
            # PyTorch's transformers only ask whether a mask is causal to choose a kernel.
            is_hint = frame.f_code.co_name == "_detect_is_causal_mask"
            return not is_hint and self._truth(args[0], line)
        if self.packing.concerns(function, tensors_in((args, kwargs))):
            result = self.packing.apply(function, args, frame.f_locals)
            if result is NotImplemented:
                raise refusal([*self.problems, Problem(MISUSE, line)])
        else:
            result = self._apply(function, name, args, kwargs or {}, line)
        _mark_new_nodes(line)
        return result

    def _apply(self, function: Any, name: str, args: Any, kwargs: Any, line: Line | None) -> Any:
        if name in HOOKS:
            return None
        if name == "data":
            return args[0].detach()
        if name == "__set__" and function.__self__.__name__ == "data":
            args[0].copy_(args[1].detach())
            return None
        if function in RECURRENT and len(args) > 3 and isinstance(args[3], list):
            raise refusal([*self.problems, Problem(MISUSE, line)])
        if function in (torch.autograd.grad, torch.autograd.backward, Tensor.backward):
            raise refusal([*self.problems, Problem("the module takes gradients itself", line)])
        function = RECURRENT.get(function) or REPLACEMENTS.get(function, function)
        if name in _TO_NUMBERS or not (torch.is_grad_enabled() or self._keeps_gradient):
            return _without_gradient(function, name, args, kwargs)
        return function(*args, **kwargs)

    def _truth(self, x: Tensor, line: Line | None) -> bool:
        """A branch on data is a problem, but going on past it shows the module's other ones."""
        try:
            return bool(x)
        except GuardOnDataDependentSymNode:
            self.problems.append(Problem(f"`bool`: {DATA_DEPENDENT}", line))
            if len(self.problems) > _MOST_PROBLEMS:
                raise refusal(self.problems) from None
            return False

    def with_slopes(self, application: Application) -> Tensor:
        """A custom Function's result, plus zeros that have the derivatives of its backward."""
        result, slopes = application.result.detach(), application.slopes()
        self._keeps_gradient = True
        for x, slope in slopes:
            zero = slope.detach() * (x - x.detach())
            result = result + torch.where(zero == 0, zero, 0.0)
        self._keeps_gradient = False
        return result


def _mark_new_nodes(line: Line | None) -> None:
    """An export's own stack traces only have the functions that are called `forward`."""
    mode = get_proxy_mode()
    for node in reversed(mode.tracer.graph.nodes) if mode else ():
        if node.op == "placeholder" or "line" in node.meta.get("custom", {}):
            break
        node.meta["custom"] = {**node.meta.get("custom", {}), "line": line and tuple(line)}


def _without_gradient(function: Any, name: str, args: Any, kwargs: Any) -> Any:
    is_property = getattr(function, "__name__", "") == "__get__"
    if is_property and name not in ("T", "mT"):
        return function(*args)
    detached = tree_map_only(Tensor, Tensor.detach, (args, kwargs))
    result = function(*detached[0], **detached[1])
    return args[0] if is_in_place(name, kwargs) and result is not None else result
