"""A diff's lines, coloured, with the changed words marked, and wrapped to a width."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich._wrap import divide_line
from rich.cells import chop_cells
from textual.content import Content

from nexforge.base.line_diff import abridged
from nexforge.display.changed_words import Span, changed_spans
from nexforge.tui.widgets.plain import plain

_COLOURS = {"+": "$success", "-": "$error"}


class DiffLine(NamedTuple):
    text: str  # with its mark
    changed: Sequence[Span] = ()
    number: str = ""
    is_name: bool = False  # of a file

    @property
    def is_changed(self) -> bool:
        return self.text[:1] in _COLOURS and not self.is_name

    def drawn(self, limit: int | None = None) -> Content:
        """Past `limit` characters, what has not changed is left out first."""
        if self.is_name:
            return plain(self.text, "bold")
        colour = _COLOURS.get(self.text[:1], "" if self.number else "$quiet")
        is_too_long = limit is not None and len(self.text) > limit
        parts, end = [], 0
        for start, next_end in self.changed:
            same = self.text[end:start]
            parts.append(plain(abridged(same) if is_too_long else same, colour))
            parts.append(plain(self.text[start:next_end].replace("\t", "→   "), f"{colour} reverse"))
            end = next_end
        rest = self.text[end:]
        parts.append(plain(abridged(rest) if is_too_long and self.changed else rest, colour))
        whole = Content.assemble(*parts)
        return whole[:limit] + plain("…", "$quiet") if limit is not None and len(whole) > limit else whole

    def rows(self, width: int, limit: int | None = None) -> Iterator[Content]:
        """The later rows begin beneath the text, so that each line's mark stands alone."""
        line, number = self.drawn(limit), plain(self.number, "$quiet")
        if self.is_name or len(line) <= 1:
            yield number + line
            return
        mark, text = number + line[:1] + " " * bool(self.number), line[1:]
        for row in text.divide(_breaks_in(text.plain, max(width - len(mark), 4))):
            yield mark + row
            mark = Content(" " * len(mark))


def _breaks_in(text: str, room: int) -> list[int]:
    """Between words where it can. Spaces may be what has changed, so none hangs over the edge."""
    breaks, start = [], 0
    for end in [*divide_line(text, room - 1), len(text)]:
        for piece in chop_cells(text[start:end], room):
            start += len(piece)
            breaks.append(start)
    return breaks[:-1]


def diff_lines(diff: str) -> list[DiffLine]:
    """Each pair of file headers is shrunk to the name."""
    lines = diff.split("\n")
    spans, shown = changed_spans(lines), []
    for at, (before, line, after) in enumerate(zip(["", *lines], lines, [*lines[1:], ""], strict=False)):
        if line.startswith("--- a/") and after.startswith("+++ b/"):
            continue
        if line.startswith("+++ b/") and before.startswith("--- a/"):
            shown.append(DiffLine(line.removeprefix("+++ b/"), is_name=True))
        else:
            shown.append(DiffLine(line, spans.get(at, ())))
    return shown


def numbered_diff(diff: str, limit: int) -> list[DiffLine]:
    """One file's diff without its headers. Each line has its number: the old one if removed, else the new."""
    lines = diff.split("\n")[2 : limit + 3]
    spans = changed_spans(lines)
    shown: list[DiffLine] = []
    old = new = 0
    for at, line in enumerate(lines):
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(hunk[1]), int(hunk[2])
            if shown:
                shown.append(DiffLine("    ⋮"))
        elif (mark := line[:1]) in ("+", "-", " "):
            shown.append(DiffLine(line, spans.get(at, ()), f"{old if mark == '-' else new:>5} "))
            old, new = old + (mark != "+"), new + (mark != "-")
        else:
            shown.append(DiffLine(line))
    return shown
