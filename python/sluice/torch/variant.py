"""One captured program, which stands in for the module on the calls that its guards allow."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import sluice

from . import trees
from .autograd import Derivative, Step
from .calls import Call, Tracked
from .check import Reference
from .guards import Guards
from .lengths import LengthGuard, departure
from .lines import Problem
from .program import Program
from .state import is_trained
from .survey import Survey
from .trace import Trace
from .translation import Translation

_EXTRA_STEPS = 12


class Variant:
    """`fixed` says why each fixed dimension is so."""

    def __init__(
        self,
        translation: Translation,
        surveys: Sequence[Survey],
        fixed: Mapping[str, Problem],
        lengths: LengthGuard,
        options: Mapping[str, Any],
    ) -> None:
        survey = surveys[0]
        call = survey.call
        self.translation, self.fixed = translation, dict(fixed)
        self.program = Program(translation, type(call.state.module).__name__, options)
        self.guards = Guards(translation, surveys, {d: call.sizes[d] for d in fixed}, lengths)
        self.comparison = survey.code.comparison()
        self.integers = survey.code.integers()
        self._layout, self._tracked = survey.trace.layout, survey.trace.tracked
        self._result_count = len(survey.trace.results)
        trained = [name for name in translation.weights if is_trained(call.state.tensors[name])]
        self._derivative = Derivative(self.program, trained, survey.no_gradient)
        self._flags: dict[Tracked, list[bool]] = {}
        self._owes_gradient_check = False

    def check(self, call: Call) -> None:
        """Compares the results with the module's now, and the gradients at the first backward.

        Random draws differ from PyTorch's, so a program that has any can't be compared.
        """
        if not self.translation.draws:
            self._reference(call).check_results()
            self._check_longer(call)
            self._owes_gradient_check = not self._derivative.objections

    def _check_longer(self, call: Call) -> None:
        """Tests the numbers that were written in terms of lengths, beyond the captured ones."""
        starts = self.guards.lengths.starts
        longer = call.resized({dim: start + _EXTRA_STEPS for dim, start in starts.items()})
        if starts and not departure(longer, starts):
            # A length that the program refuses is captured anew when a call has it.
            with contextlib.suppress(sluice.InputError):
                Reference(self.program, longer, self._tracked).check_results()

    def _reference(self, call: Call) -> Reference:
        return Reference(self.program, self._short(call), self._tracked)

    def _short(self, call: Call) -> Call:
        """The call at the captured lengths, where rounding has had no time to grow."""
        return call.resized(self.guards.lengths.starts)

    def __call__(self, call: Call) -> Any:
        translation, state = self.translation, call.state.tensors
        changed = translation.changed_arguments
        inputs = [x.clone() if name in changed else x for name, x in call.arguments.items()]
        if translation.draws:
            inputs.append(torch.randint(-(2**63), 2**63 - 1, ()))
        results = self._run(call, inputs)
        targets = [call.arguments[name] for name in changed]
        targets += [state[name].detach() for name in translation.changed_state]
        for target, value in zip(targets, results[self._result_count :], strict=True):
            target.copy_(value)
        returned, assigned = trees.join(self._layout, iter(results))
        call.state.assign(assigned)
        return returned

    def _run(self, call: Call, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        weights = self.program.snapshot(call.state.tensors)
        tensors = [*inputs, *(call.state.tensors[name] for name in self._derivative.parameters)]
        if not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            return self.program.forward(weights, inputs)
        if self._owes_gradient_check:
            self._owes_gradient_check = False
            self._derivative.reference = self._reference(call)
        return Step.apply(self._derivative, weights, self._differentiable_results(call), *tensors)

    def _differentiable_results(self, call: Call) -> list[bool]:
        """An eager run shows which results depend on the tensors that require gradients."""
        tracked = call.tracked()
        if tracked not in self._flags:
            trace = Trace(self._short(call), tracked)
            flags = [
                dtype.is_floating_point if trace.has_subgraphs else requires_grad
                for dtype, requires_grad in trace.results.values()
            ]
            changed = self.translation.changed_arguments
            flags += [name in trace.have_gradients for name in changed]
            self._flags[tracked] = flags + [False] * len(self.translation.changed_state)
        return self._flags[tracked]
