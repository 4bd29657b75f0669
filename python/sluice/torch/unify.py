"""Merges the texts of captures at several lengths into one, with those lengths as dimensions.

x: f32[B, 5, 8]      x: f32[B, 6, 8]      x: f32[B, 7, 8]      ->      x: f32[B, T, 8]
"""

import re
from collections.abc import Sequence
from fractions import Fraction

from .calls import Sizes

# Comments, strings, fields and names are tokens of their own, so that their digits aren't numbers.
_TOKEN = re.compile(r'#.*|"(?:\\.|[^"\\])*"|\.?[A-Za-z_]\w*|\d+(?:\.\d+)?(?:e[-+]?\d+)?|\s+|.')


class MismatchError(Exception):
    """The captures aren't one program. `line` is the first line of the first text that differs."""

    def __init__(self, line: str) -> None:
        super().__init__(line)
        self.line = line


def capture_points(starts: Sizes) -> list[Sizes]:
    """The starts, a step along each dimension, and one more point to test the result at."""
    steps = [{**starts, dim: start + 1} for dim, start in starts.items()]
    return [starts, *steps, {dim: start + 2 for dim, start in starts.items()}]


def unify(texts: Sequence[str], starts: Sizes) -> str:
    """`texts` are the programs at each of the capture points."""
    texts = [_rename(text, starts) for text in texts]
    lines = [
        _unify_line(versions, starts)
        for versions in zip(*([*text.splitlines(), ""] for text in texts), strict=False)
    ]
    first = next(i for i, line in enumerate(lines) if line and not line.startswith(("#", "use ")))
    declaration = "dim " + ", ".join(f"{dim} >= 1" for dim in starts)
    lines.insert(first + lines[first].startswith("dim "), declaration)
    return "\n".join(lines)


def _rename(text: str, starts: Sizes) -> str:
    """Moves the text's own variables out of the way of the new dimensions."""
    tokens = _TOKEN.findall(text)
    return "".join(f"{token}_" if token in starts else token for token in tokens)


def _unify_line(versions: Sequence[str], starts: Sizes) -> str:
    tokens = [_TOKEN.findall(version) for version in versions]
    if len(set(map(len, tokens))) > 1:
        raise MismatchError(versions[0])
    merged = []
    for position, column in enumerate(zip(*tokens, strict=True)):
        text = column[0] if len(set(column)) == 1 else _formula(column, starts)
        if text is None:
            raise MismatchError(versions[0])
        is_sum = text != column[0] and not re.fullmatch(r"\w+(\(.*\))?", text)
        merged.append(f"({text})" if is_sum and not _stands_alone(tokens[0], position) else text)
    return "".join(merged)


def _stands_alone(tokens: list[str], position: int) -> bool:
    before, after = "".join(tokens[:position]).rstrip(), "".join(tokens[position + 1 :]).lstrip()
    is_opened = before.endswith(("[", "(", ",", ":", "=", " over"))
    return is_opened and (not after or after.startswith(("]", ")", ",", ":", "#", "from ", "{")))


def _formula(column: Sequence[str], starts: Sizes) -> str | None:
    """The affine function of the dimensions that has these values, if its terms are whole."""
    if not all(token[0].isdigit() for token in column):
        return None
    first, *steps, last = map(Fraction, column)
    slopes = {dim: step - first for dim, step in zip(starts, steps, strict=True)}
    offset = first - sum(slope * starts[dim] for dim, slope in slopes.items())
    is_whole = all(number.denominator == 1 for number in (offset, *slopes.values()))
    if not is_whole or last != first + 2 * sum(slopes.values()):
        return None
    terms = [
        (slope, dim if abs(slope) == 1 else f"{abs(slope)} * {dim}")
        for dim, slope in slopes.items()
    ]
    terms.append((offset, str(abs(offset))))
    text = " ".join(f"{'+' if sign > 0 else '-'} {term}" for sign, term in terms if sign)
    text = text.removeprefix("+ ")
    return text if all(token.isdigit() for token in column) else f"f32({text})"
