"""Traces what an exporter or the importer can't translate back to its line of Python."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.onnx._internal.exporter import _dispatching

from .export import registry
from .lines import Line, Problem, innermost, summary
from .rewrite import DATA_DEPENDENT

aten = torch.ops.aten
_DATA_SHAPED = {"NonZero", "Unique", "Compress"}


def line_of(node: fx.Node) -> Line | None:
    if marked := node.meta.get("custom", {}).get("line"):
        return Line(*marked)
    frames = re.findall(r'File "([^<].*?)", line (\d+)', node.meta.get("stack_trace") or "")
    return innermost(Line(file, int(number)) for file, number in reversed(frames))


def problem_at(node: fx.Node, reason: str) -> Problem:
    name = getattr(node.target, "_opname", None) or getattr(node.target, "__name__", node.target)
    return Problem(f"`{name}`{reason}", line_of(node))


def graph_modules(program: ExportedProgram) -> list[fx.GraphModule]:
    return [part for part in program.graph_module.modules() if isinstance(part, fx.GraphModule)]


def untranslated(program: ExportedProgram) -> Iterator[Problem]:
    """Lists the operators without a translation to ONNX, and stands a dummy in for each.

    That lets the importer go on to find the operators that it lacks in turn.
    """
    for module in graph_modules(program):
        for node in module.graph.nodes:
            is_operator = isinstance(node.target, torch._ops.OperatorBase)
            if is_operator and not _dispatching.dispatch(node, registry())[0]:
                yield problem_at(node, " isn't supported")
                if isinstance(node.meta.get("val"), torch.Tensor) and node.all_input_nodes:
                    node.target, node.args = aten.alias.default, (node.all_input_nodes[0],)
                    node.kwargs = {}


def conversion_problem(program: ExportedProgram, error: BaseException) -> Problem:
    named = re.search(r"node %(\w+)", str(error))
    while error.__cause__:
        error = error.__cause__
    for node in program.graph.nodes:
        if named and node.name == named[1]:
            return problem_at(node, f" has no translation for these arguments: {summary(error)}")
    return Problem(f"the translation to ONNX failed: {summary(error)}")


def importer_problems(message: str, nodes: Sequence[Any], has_dummies: bool) -> list[Problem]:
    """`message` is the importer's error for ONNX nodes that were named @0, @1 and so on."""
    if has_dummies and not re.search(r"nodes? (isn't|aren't) supported", message):
        # Any other complaint may be about the dummies.
        return []
    problems = []
    for number, reason in re.findall(r"@(\d+)` \(.*?, opset \d+\)(.*)", message):
        node = nodes[int(number)]
        if node.op_type in _DATA_SHAPED:
            reason = f": {DATA_DEPENDENT}"
        reason = re.sub(r"; -D .*", "", reason) or f" isn't supported: it needs {node.op_type}"
        origin = node.meta.get("node")
        problems.append(problem_at(origin, reason) if origin else Problem(node.op_type + reason))
    return problems or [Problem(message)]
