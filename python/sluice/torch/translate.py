"""Exports a module at each capture point, and merges the results into one translation."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

import sluice

from .calls import Sizes
from .export import Assumptions, export, quietly
from .onnx import Graph
from .survey import Survey
from .translation import Setback, Translation
from .unify import MismatchError, unify


def translate(
    surveys: Sequence[Survey], symbolic: Collection[str], starts: Sizes
) -> Translation | Setback:
    translations = []
    for survey in surveys:
        with quietly():
            program, problems = export(survey, symbolic)
            assumptions = Assumptions(program, survey.call, symbolic)
            if assumptions.fixed and not problems:
                return Setback(sorted(assumptions.fixed))
            graph = Graph(program, survey, {*symbolic} - assumptions.fixed, problems)
            translations.append(graph.translate(assumptions.guards))
    return _merge(translations, starts) if starts else translations[0]


def _merge(translations: Sequence[Translation], starts: Sizes) -> Translation | Setback:
    first = translations[0]
    try:
        source = unify([translation.source for translation in translations], starts)
    except MismatchError as error:
        return Setback([], first.lines.get(error.line.rpartition("# ")[2]))
    if not _loads(source) or not all(_have_same_parts(first, other) for other in translations[1:]):
        return Setback([])
    guards: dict[str, bool] = {}
    for translation in translations:
        guards |= {
            text: flag or guards.get(text, False) for text, flag in translation.guards.items()
        }
    return dataclasses.replace(first, source=source, guards=guards)


def _loads(source: str) -> bool:
    """Some numbers, such as a window's size, can't be run-time ones."""
    try:
        sluice.loads(source)
    except sluice.InputError:
        return False
    return True


def _have_same_parts(a: Translation, b: Translation) -> bool:
    lists = [(x.weights, x.changed_arguments, x.changed_state, [*x.constants]) for x in (a, b)]
    pairs = zip(a.constants.values(), b.constants.values(), strict=False)
    return lists[0] == lists[1] and all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)
