"""An edit whose search text differs from the file only in the white space at the ends of its lines."""

from fractions import Fraction
from itertools import islice, pairwise


def places_apart_from_indentation(lines: list[str], search: list[str]) -> list[int]:
    """The first two lines, counted from 0, at which the search's lines stand."""
    bare, wanted = [line.strip() for line in lines], [line.strip() for line in search]
    starts = (at for at, line in enumerate(bare) if line == wanted[0] and bare[at : at + len(wanted)] == wanted)
    return list(islice(starts, 2))


def reindented(replacement: list[str], search: list[str], found: list[str]) -> list[str] | None:
    """The replacement, indented as the file's `found` lines are. None where that would be a guess."""
    pairs = {(_indent(typed), _indent(real)) for typed, real in zip(search, found, strict=True) if typed.strip()}
    known = dict(pairs)
    ordered = sorted((len(typed), len(real)) for typed, real in pairs)
    keeps_nesting = all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(ordered))
    if not keeps_nesting:
        return None
    lines = []
    for line in replacement:
        indent = known.get(_indent(line)) if line.strip() else ""
        if indent is None and (indent := _new_level(_indent(line), known)) is None:
            return None
        lines.append(indent + line.lstrip(" \t"))
    return lines


def _new_level(typed: str, known: dict[str, str]) -> str | None:
    """For a depth that the search does not have. The known ones must lie on one straight line."""
    typed_with, real_with = set(typed + "".join(known)), set("".join(known.values()))
    if len(typed_with) > 1 or len(real_with) > 1:
        return None
    points = sorted((len(each), len(real)) for each, real in known.items())
    (first, first_real), (last, last_real) = points[0], points[-1]
    if last > first:
        scale = Fraction(last_real - first_real, last - first)
    elif not real_with or typed_with <= real_with:
        scale = Fraction(1)
    elif first:
        scale = Fraction(first_real, first)
    else:
        return None
    if any(first_real + scale * (width - first) != real for width, real in points):
        return None
    width = first_real + scale * (len(typed) - first)
    if width < 0 or width.denominator != 1:
        return None
    return "".join(real_with or typed_with) * int(width)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
