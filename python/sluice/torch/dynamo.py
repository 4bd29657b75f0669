"""The back end "sluice" of torch.compile."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn

from .module import Compiled, compile


class _Graph(nn.Module):
    """A graph of Dynamo's, whose parameters are its own and whose sizes come from its tensors.

    `sources` says where each of the graph's inputs is: ("weight", name), ("tensor", position),
    ("size", position, axis), or ("value", position) or ("float", position) among the plain values.
    """

    def __init__(self, graph: fx.GraphModule, sources: list[tuple[Any, ...]]) -> None:
        super().__init__()
        # The graph is no submodule, since its attributes are only its own bookkeeping.
        self._run: Callable[..., Any] = lambda x, values: graph(
            *(self._find(source, x, values) for source in sources)
        )

    def _find(self, source: tuple[Any, ...], tensors: Sequence[Tensor], values: Any) -> Any:
        kind, place = source[:2]
        if kind == "weight":
            return self._parameters[place]
        if kind == "size":
            return tensors[place].shape[source[2]]
        if kind == "float":
            return torch.tensor(values[place], dtype=torch.float64)
        return (tensors if kind == "tensor" else values)[place]

    def forward(self, x: Sequence[Tensor], values: Sequence[Any]) -> list[Any]:
        results = self._run(x, values)
        return [
            torch.full((), result) if isinstance(result, (int, torch.SymInt)) else result
            for result in results
        ]


class _Caller:
    """Compiles at the first call, when Dynamo has finished tracing and the tensors are real."""

    def __init__(self, graph: fx.GraphModule, inputs: Sequence[Any], options: Any) -> None:
        nodes = graph.graph.find_nodes(op="placeholder")
        examples = [node.meta["example_value"] for node in nodes]
        self._weights = {
            i: nodes[i].name for i, x in enumerate(inputs) if isinstance(x, nn.Parameter)
        }
        self._tensors = [
            i
            for i, x in enumerate(inputs)
            if isinstance(x, Tensor) and i not in self._weights and not _is_float(x)
        ]
        axes = {
            (position, axis): str(size)
            for position, i in enumerate(self._tensors)
            for axis, size in enumerate(examples[i].shape)
            if isinstance(size, torch.SymInt) and str(size).isidentifier()
        }
        self._dims: dict[str, dict[int, str]] = {}
        for (position, axis), dim in axes.items():
            self._dims.setdefault(f"x.{position}", {})[axis] = dim
        self._values: list[int] = []
        places = {dim: place for place, dim in axes.items()}
        self._module = _Graph(graph, [self._source(i, x, places) for i, x in enumerate(examples)])
        results = graph.graph.output_node().args[0]
        self._are_sizes = [_is_size(result) for result in results]
        self._options = options
        self._compiled: Compiled | None = None

    def _source(self, i: int, example: Any, places: Mapping[str, Any]) -> tuple[Any, ...]:
        if i in self._weights:
            return "weight", self._weights[i]
        if i in self._tensors:
            return "tensor", self._tensors.index(i)
        if isinstance(example, torch.SymInt) and str(example) in places:
            return "size", *places[str(example)]
        self._values.append(i)
        return "float" if _is_float(example) else "value", len(self._values) - 1

    def __call__(self, *inputs: Any) -> Any:
        self._module._parameters.update({name: inputs[i] for i, name in self._weights.items()})
        values = [inputs[i].item() if _is_float(inputs[i]) else inputs[i] for i in self._values]
        args = [inputs[i] for i in self._tensors], values
        if not self._compiled:
            self._compiled = compile(self._module, args, dims=self._dims, **self._options)
        pairs = zip(self._compiled(*args), self._are_sizes, strict=True)
        return [result.item() if is_size else result for result, is_size in pairs]


def _is_float(x: Any) -> bool:
    """Dynamo passes a Python float that it expects to vary as a scalar tensor."""
    return isinstance(x, Tensor) and x.dtype == torch.float64 and not x.ndim and not x.requires_grad


def _is_size(result: Any) -> bool:
    value = result.meta.get("example_value") if isinstance(result, fx.Node) else result
    return isinstance(value, (int, torch.SymInt))


def backend(
    graph: fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are the keywords of `sluice.compile`, given to torch.compile under that name."""
    return _Caller(graph, inputs, options or {}).__call__
