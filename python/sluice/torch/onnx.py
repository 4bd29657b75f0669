"""Takes an exported graph through ONNX to Sluice's language."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
from torch.onnx._internal.exporter import _core, _fx_passes

import sluice

from .blame import (
    conversion_problem,
    graph_modules,
    importer_problems,
    line_of,
    problem_at,
    untranslated,
)
from .export import registry
from .lines import Line, Problem, refusal
from .operators import DOMAIN, DRAWS
from .stacks import stack_writes
from .state import is_trained
from .survey import Survey, check_state
from .translation import Translation

aten = torch.ops.aten

# The importer writes a constant of up to this many elements into the text.
_LITERAL_LIMIT = 24


def _tidy(program: ExportedProgram) -> None:
    _fx_passes.remove_assertion_nodes(program.graph_module)
    _fx_passes.insert_type_promotion_nodes(program.graph_module)
    for module in graph_modules(program):
        stack_writes(module.graph)


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _result_names(paths: Iterable[str]) -> list[str]:
    """Names for paths in the pair of what the module returns and what it assigns."""
    names = []
    for path in paths:
        side, _, rest = path.partition(".")
        stem = f"new_{rest}" if side == "1" else rest if rest[:1].isalpha() else f"y{rest}"
        names.append(stem)
    return names


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


class Graph:
    """The ONNX form of one export, with the user's names."""

    def __init__(
        self, program: ExportedProgram, survey: Survey, dims: Collection[str], known: list[Problem]
    ) -> None:
        self._call = survey.call
        self._taken = {*self._call.state.tensors, *self._call.sizes}
        self._lines: dict[str, Line] = {}
        self._constants: dict[str, Any] = {}
        self._buffers: dict[tuple[Any, ...], Any] = {}
        changed = self._expose_changes(program)
        self._model = _convert(program, known)
        self._name_internals()
        self._weights = self._declare_inputs(dims)
        self._store_constants()
        self._draws = self._key_draws()
        self._changed = changed
        self._name_outputs(
            [*_result_names(survey.trace.results), *(f"new_{n}" for part in changed for n in part)]
        )
        self._known = known

    def _expose_changes(self, program: ExportedProgram) -> tuple[list[str], list[str]]:
        """Makes the next values of changed inputs the last outputs.

        It gives the names of those inputs: the arguments, and the module's tensors.
        """
        signature, output = program.graph_signature, program.graph.output_node()
        positions = {name: position for position, name in enumerate(signature.user_inputs)}
        pairs = list(zip(signature.output_specs, output.args[0], strict=True))
        results = [node for spec, node in pairs if spec.kind is OutputKind.USER_OUTPUT]
        changes = {positions[s.target]: node for s, node in pairs if s.target in positions}
        output.args = ((*results, *(changes[position] for position in sorted(changes))),)
        arguments = [name for i, name in enumerate(self._call.arguments) if i in changes]
        state = enumerate(self._call.state.tensors, len(self._call.arguments))
        return arguments, [name for i, name in state if i in changes]

    def _nodes(self) -> Iterator[Any]:
        for graph in self._model.graph, *self._model.functions.values():
            yield from ir.traversal.RecursiveGraphIterator(graph)

    def _name_internals(self) -> None:
        """Names each node after its Python line, and keeps its values off the user's names."""
        for node in self._nodes():
            origin = node.meta.get("node")
            for attribute in node.attributes.values():
                for inner in attribute.value if attribute.type is ir.AttributeType.GRAPH else ():
                    inner.meta.setdefault("node", origin)
            line = origin and line_of(origin)
            node.name = line.label if line else ""
            if line:
                self._lines.setdefault(line.label, line)
            if origin and origin.target is aten.detach.default:
                node.domain, node.op_type = DOMAIN, "Detach"
            for value in node.outputs:
                value.name = f"onnx::{value.name}" if value.name else value.name
        for graph in self._model.graph, *self._model.functions.values():
            graph.opset_imports.update({"": registry().opset_version, DOMAIN: 1})

    def _declare_inputs(self, dims: Collection[str]) -> list[str]:
        call, graph = self._call, self._model.graph
        values = list(graph.inputs)
        for value, (name, x) in zip(values, call.arguments.items(), strict=False):
            value.name = _unique(_identifier(name), self._taken)
            axes = {axis: dim for axis, dim in call.axes[name].items() if dim in dims}
            value.shape = ir.Shape([axes.get(axis, size) for axis, size in enumerate(x.shape)])
        weights = []
        state = zip(values[len(call.arguments) :], call.state.tensors.items(), strict=True)
        for value, (name, x) in state:
            if value.uses() or value.is_graph_output():
                value.name = name
                value.doc_string = "sluice.param" if is_trained(x) else "sluice.buffer"
                weights.append(name)
            else:
                graph.inputs.remove(value)
        check_state(call, weights)
        return weights

    def _store_constants(self) -> None:
        """Makes small constants part of the text, and large ones buffers."""
        graph = self._model.graph
        for value in list(graph.initializers.values()):
            del graph.initializers[value.name]
            node = ir.node("Constant", [], {"value": ir.tensor(value.const_value.numpy())})
            node.outputs[0].name = f"onnx::{value.name}"
            graph.insert_before(graph[0], node) if len(graph) else graph.append(node)
            value.replace_all_uses_with(node.outputs[0], replace_graph_outputs=True)
        for node in [node for node in graph if node.op_type == "Constant"]:
            tensor = ir.convenience.get_const_tensor(node.outputs[0])
            array = tensor.numpy()
            if array.size > _LITERAL_LIMIT and (array != array.flat[0]).any():
                node.op_type = "Cast"
                node.attributes.clear()
                node.attributes["to"] = ir.AttrInt64("to", int(tensor.dtype))
                node.resize_inputs(1)
                node.replace_input_with(0, self._buffer(array))

    def _buffer(self, array: Any) -> Any:
        """Equal constants share a buffer, so that each step of a loop reads the same one."""
        if array.dtype not in (np.int64, np.float64, np.bool_):
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        contents = array.dtype, array.shape, array.tobytes()
        if contents not in self._buffers:
            name = _unique(f"constant_{len(self._constants)}", self._taken)
            value = ir.val(name, ir.DataType.from_numpy(array.dtype), array.shape)
            value.doc_string = "sluice.buffer"
            self._model.graph.inputs.append(value)
            self._constants[name], self._buffers[contents] = array, value
        return self._buffers[contents]

    def _key_draws(self) -> bool:
        """Gives each draw the entry's key, and its ordinal. That is affine in a loop's step."""
        graph = self._model.graph
        draws = [node for node in self._nodes() if node.op_type in DRAWS]
        if inner := [node for node in draws if node.graph is not graph]:
            reason = " draws random numbers inside `scan`, `cond` or `while_loop`"
            raise refusal(problem_at(node.meta["node"], reason) for node in inner)
        key = ir.val(_unique("key", self._taken), ir.DataType.INT64, [])
        graph.inputs.extend([key] if draws else [])
        for number, draw in enumerate(draws):
            ordinal = ir.node("Constant", [], {"value": ir.tensor(np.array(number, np.int64))})
            ordinal.outputs[0].name = f"onnx::ordinal_{number}"
            graph.insert_before(draw, ordinal)
            draw.resize_inputs(3)
            draw.replace_input_with(1, key)
            draw.replace_input_with(2, ordinal.outputs[0])
        return bool(draws)

    def _name_outputs(self, names: list[str]) -> None:
        graph = self._model.graph
        if not names:
            raise refusal([Problem("the module returns no tensor")])
        for position, name in enumerate(names):
            node = ir.node("Identity", [graph.outputs[position]])
            node.outputs[0].name = _unique(_identifier(name), self._taken)
            graph.append(node)
            graph.outputs[position] = node.outputs[0]

    def _import(self) -> str:
        data = ir.to_proto(self._model).SerializeToString()
        name = f"{type(self._call.state.module).__name__}.onnx"
        return sluice.loads(data, name=name, roll=True).source

    def _objections(self) -> list[Problem]:
        """Imports the graph again with numbered nodes, to trace each complaint to its operator."""
        nodes = list(self._nodes())
        for number, node in enumerate(nodes):
            node.name = f"@{number}"
        try:
            self._import()
        except sluice.Error as error:
            message = str(error)
        return importer_problems(message, nodes, has_dummies=bool(self._known))

    def translate(self, guards: dict[str, bool]) -> Translation:
        try:
            source = self._import()
        except sluice.Error as error:
            raise refusal([*self._known, *self._objections()]) from error
        if self._known:
            raise refusal(self._known)
        arguments, state = self._changed
        return Translation(
            source,
            self._weights,
            self._constants,
            arguments,
            state,
            self._draws,
            guards,
            self._lines,
        )


def _convert(program: ExportedProgram, problems: list[Problem]) -> Any:
    try:
        _tidy(program)
        problems += untranslated(program)
        outputs = program.graph.output_node().args[0]
        specs = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(n.name), None) for n in outputs]
        program.graph_signature.output_specs[:] = specs
        return _core._exported_program_to_onnx_program(program, registry=registry()).model
    except Exception as error:
        raise refusal(problems or [conversion_problem(program, error)]) from error
