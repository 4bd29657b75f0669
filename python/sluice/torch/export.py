"""Exports one call as a graph without side effects, and reads what the graph assumes of sizes."""

import contextlib
import functools
import io
import logging
import warnings
from collections.abc import Callable, Collection, Iterator
from traceback import FrameSummary
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.onnx._internal.exporter import _decomp, _registration
from torch.utils._sympy.printers import PythonPrinter

from . import functions
from .calls import Call
from .decompositions import DECOMPOSITIONS
from .lines import CaptureError, Problem, is_users, line_of_error, refusal, summary
from .operators import TO_LIBRARY
from .packing import MISUSE, unchecked_layers
from .rewrite import DATA_DEPENDENT, Rewrite
from .survey import Survey
from .trees import Layout


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hides the exporters' progress reports, and the partial graphs that they print on failure."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


@functools.cache
def registry() -> Any:
    """PyTorch's translations to ONNX. Its public exporter would rebuild them for every graph."""
    return _registration.ONNXRegistry.from_torchlib()


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    translated = set(_decomp.get_onnx_implemented_overloads(registry()))
    usual = _decomp.create_onnx_friendly_decomposition_table(translated)
    return {**usual, **DECOMPOSITIONS, **TO_LIBRARY}


class _Flat(nn.Module):
    """The call as a function of its arguments and then of the module's tensors."""

    def __init__(self, survey: Survey, rewrite: Rewrite) -> None:
        super().__init__()
        self.run = functools.partial(_run, survey, rewrite)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return self.run(tensors)


def _run(survey: Survey, rewrite: Rewrite, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    call = survey.call
    arguments = dict(zip(call.arguments, tensors, strict=False))
    state = dict(zip(call.state.tensors, tensors[len(arguments) :], strict=True))
    with rewrite, unchecked_layers(), functions.intercepted(survey.functions, rewrite.with_slopes):
        layout, results = call.run(arguments, state)
    if any(map(rewrite.packing.holds, results.values())):
        raise refusal([Problem(MISUSE)])
    if _settled(layout) != survey.trace.layout and not rewrite.problems:
        raise refusal([Problem("the results have another structure when the module is exported")])
    return tuple(results.values())


def _settled(layout: Layout) -> Layout:
    """Makes a size among the results a plain number, which fixes its dimensions."""
    if layout.items is not None:
        return layout._replace(items=tuple(map(_settled, layout.items)))
    kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(layout.kind)
    return Layout(kind, kind(layout.detail)) if kind else layout


def export(survey: Survey, dims: Collection[str]) -> tuple[ExportedProgram, list[Problem]]:
    """The graph, with `dims` symbolic where they can be, and the problems that didn't stop it."""
    call, rewrite = survey.call, Rewrite()
    shapes = [{a: Dim.AUTO for a, d in call.axes[name].items() if d in dims} for name in call.axes]
    shapes += [{} for _ in call.state.tensors]
    try:
        with torch.inference_mode(False), torch.enable_grad():
            arguments, state = call.copies()
            tensors = tuple(x.contiguous() for x in (*arguments.values(), *state.values()))
            flat = _Flat(survey, rewrite)
            program = torch.export.export(flat, tensors, None, dynamic_shapes=(tuple(shapes),))
            return program.run_decompositions(dict(_decompositions())), rewrite.problems
    except CaptureError:
        raise
    except Exception as error:
        is_data = isinstance(error, GuardOnDataDependentSymNode)
        what = DATA_DEPENDENT if is_data else f"torch.export failed: {summary(error)}"
        raise refusal([*rewrite.problems, Problem(what, line_of_error(error))]) from error


class Assumptions:
    """`fixed` has the dimensions that became constants, and `guards` is as in a Translation."""

    def __init__(self, program: ExportedProgram, call: Call, dims: Collection[str]) -> None:
        self.guards: dict[str, bool] = {}
        self.fixed: set[str] = set()
        self._names: dict[Any, str] = {}
        names = program.graph_signature.user_inputs
        inputs = [node for node in program.graph.find_nodes(op="placeholder") if node.name in names]
        sizes = [
            (dim, node.meta["val"].shape[axis])
            for node, axes in zip(inputs, call.axes.values(), strict=False)
            for axis, dim in axes.items()
            if dim in dims
        ]
        self.fixed = {d for d, size in sizes if isinstance(size, int) or size.node.expr.is_number}
        symbolic = [(dim, size.node) for dim, size in sizes if dim not in self.fixed]
        if symbolic and not self.fixed:
            self._read(symbolic)

    def _read(self, sizes: list[tuple[str, Any]]) -> None:
        environment = sizes[0][1].shape_env
        for dim, size in sizes:
            if size.expr.is_Symbol:
                self._names.setdefault(size.expr, dim)
        self.fixed = {dim for dim, size in sizes if size.expr.free_symbols - self._names.keys()}
        if self.fixed:
            return
        guards = [f"{d} == {self._text(s.expr)}" for d, s in sizes if self._names.get(s.expr) != d]
        for symbol, dim in self._names.items():
            bounds = environment.var_to_range[symbol]
            guards.append(f"{dim} >= {bounds.lower}")
            guards += [f"{dim} <= {bounds.upper}"] if bounds.upper < 2**31 else []
        self.guards = dict.fromkeys(guards, True)
        for guard in [*environment.guards, *environment.deferred_runtime_asserts.get(None, [])]:
            condition = environment.replace(guard.expr)
            if condition.free_symbols and condition.free_symbols <= self._names.keys():
                self._add(condition, guard)

    def _add(self, condition: Any, guard: Any) -> None:
        """Operators test for special sizes to find their strides, and whether they broadcast."""
        place = getattr(getattr(guard, "sloc", None), "framework_loc", None)
        is_branch = not isinstance(place, FrameSummary) or is_users(place.filename)
        is_essential = is_branch or getattr(condition, "rel_op", "") != "!="
        text = self._text(condition)
        if text != "True" and (is_essential or 1 in condition.args):
            self.guards[text] = is_essential or self.guards.get(text, False)

    def _text(self, expression: Any) -> str:
        named = {symbol: type(symbol)(dim, integer=True) for symbol, dim in self._names.items()}
        return str(PythonPrinter().doprint(expression.xreplace(named)))
