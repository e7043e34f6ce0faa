"""The difference between two texts, line by line, in bounded time."""

import difflib
import itertools
import operator
from collections.abc import Iterator

from nexforge.base.text import lines_of

CONTEXT_LINES = 2
HUGE_LINE, KEPT_AROUND_A_CHANGE = 1000, 40  # characters
MAX_COMPARED_PAIRS = 20_000**2  # of lines, between the first and the last that differ. Each takes one bit of memory


class _QuickMatcher(difflib.SequenceMatcher[str]):
    """A matcher on rapidfuzz. difflib's own takes minutes when every other line of a long file has changed."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        from rapidfuzz.distance import Indel

        return [difflib.Match(*block) for block in Indel.editops(self._old, self._new).as_matching_blocks()]


def unified_diff(name: str, before: str, after: str) -> str:
    old, new = lines_of(before), lines_of(after)
    head = f"--- a/{name}\n+++ b/{name}\n"
    if old == new:
        return f"{head}(no line differs in its text)"
    at_start = _shared_start(old, new)
    shared = at_start + _shared_start(old[at_start:][::-1], new[at_start:][::-1])
    if (len(old) - shared) * (len(new) - shared) > MAX_COMPARED_PAIRS:
        return f"{head}(too long to compare: {len(old):,} lines before, {len(new):,} after)"
    return head + "\n".join(_hunks(old, new))


def changed_stretches(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    """Each as the positions of its lines before and after. Past the limit, all between the shared ends is one."""
    at_start = _shared_start(old, new)
    at_end = _shared_start(old[at_start:][::-1], new[at_start:][::-1])
    between = range(at_start, len(old) - at_end), range(at_start, len(new) - at_end)
    if len(between[0]) * len(between[1]) > MAX_COMPARED_PAIRS:
        return [between]
    edits = _QuickMatcher(old, new).get_opcodes()
    return [(range(*ends[:2]), range(*ends[2:])) for kind, *ends in edits if kind != "equal"]


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, old, new)))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _QuickMatcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            if kind == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    """As a unified diff writes it: an empty one is named by the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1},{end - start}" if end > start else f"{start},0"


def with_huge_lines_abridged(diff: str) -> str:
    """For a person. Where one huge line replaces another, most of the start and the end that they share is left out."""
    lines = diff.split("\n")
    for at in range(len(lines) - 1):
        old, new = lines[at : at + 2]
        if not (old[:1] + new[:1] == "-+" and min(len(old), len(new)) > HUGE_LINE):
            continue
        from rapidfuzz.distance import Postfix, Prefix

        start = 1 + Prefix.similarity(old[1:], new[1:])
        end = Postfix.similarity(old[start:], new[start:])
        for place, line in ((at, old), (at + 1, new)):
            stop = len(line) - end
            lines[place] = line[0] + abridged(line[1:start]) + line[start:stop] + abridged(line[stop:])
    return "\n".join(lines)


def abridged(same: str) -> str:
    """A stretch of a line that has not changed."""
    if len(same) <= 2 * KEPT_AROUND_A_CHANGE + 3:
        return same
    return f"{same[:KEPT_AROUND_A_CHANGE]} … {same[-KEPT_AROUND_A_CHANGE:]}"
