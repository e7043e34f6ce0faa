"""Which words of a diff's lines have changed."""

import itertools
import re
from collections.abc import Sequence

Span = tuple[int, int]  # characters of a line

MAX_COMPARED_WORDS = 10_000  # on each side of one change, between the first and the last that differ
LEAST_KEPT_SHARE = 0.3  # of the shorter side. With less the lines are new ones, and marks would only be noise
_WORD = re.compile(r"[A-Za-z0-9_]+|[^\S\n]+|(?s:.)")


def changed_spans(lines: Sequence[str]) -> dict[int, list[Span]]:
    """By the line's place. Each run of removed lines is compared with the added lines that follow it."""
    spans: dict[int, list[Span]] = {}
    runs = [(mark, list(places)) for mark, places in itertools.groupby(range(len(lines)), lambda at: lines[at][:1])]
    for (mark, removed), (next_mark, added) in itertools.pairwise(runs):
        if (mark, next_mark) != ("-", "+"):
            continue
        old, new = (_WORD.findall("\n".join(lines[at][1:] for at in places)) for places in (removed, added))
        kept_old, kept_new = _kept(old, new)
        if _size([old[at] for at in kept_old]) >= LEAST_KEPT_SHARE * min(_size(old), _size(new)):
            spans |= zip(removed, _spans_by_line(old, kept_old), strict=True)
            spans |= zip(added, _spans_by_line(new, kept_new), strict=True)
    return spans


def _size(words: Sequence[str]) -> int:
    return sum(len(word.strip()) for word in words)


def _kept(old: list[str], new: list[str]) -> tuple[set[int], set[int]]:
    """The places of the words that both sides have."""
    from rapidfuzz.distance import Indel, Postfix, Prefix

    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    blocks = [(0, 0, start), (len(old) - end, len(new) - end, end)]
    if max(len(old), len(new)) - start - end <= MAX_COMPARED_WORDS:
        edits = Indel.editops(old[start : len(old) - end], new[start : len(new) - end])
        blocks += [(start + each.a, start + each.b, each.size) for each in edits.as_matching_blocks()]
    kept_old = {at + step for at, _, size in blocks for step in range(size)}
    kept_new = {at + step for _, at, size in blocks for step in range(size)}
    return kept_old, kept_new


def _spans_by_line(words: list[str], kept: set[int]) -> list[list[Span]]:
    """Two changes with one character between them are one."""
    lines: list[list[Span]] = [[]]
    column = 1  # after the line's mark
    for at, word in enumerate(words):
        if word == "\n":
            lines.append([])
            column = 1
            continue
        if at not in kept:
            spans = lines[-1]
            start = spans.pop()[0] if spans and column - spans[-1][1] <= 1 else column
            spans.append((start, column + len(word)))
        column += len(word)
    return lines
