"""A change's diff as the review page shows it: rows of coloured words, each with its verdict."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import is_binary, visible
from nexforge.proof.line_verdicts import LineVerdict
from nexforge.proof.source_text import source_text
from nexforge.snapshots.store import Difference, Version
from nexforge.snapshots.taking import Snapshots

CONTEXT_LINES = 3
MAX_FILES, MAX_ROWS = 1000, 30_000
MAX_ROW_CHARACTERS = 500
MAX_COLOURED_CHARACTERS, MAX_SHOWN_BYTES = 300_000, 2_000_000

_COLOURS = {Comment: "comment", String: "string", Number: "number", Keyword: "keyword", Name.Function: "name"}

Words = list[tuple[str, str]]  # each with the name of its colour


@dataclass(frozen=True)
class Row:
    """One line of a diff. A `gap` stands for lines that are left out."""

    kind: Literal["same", "added", "removed", "gap"]
    number: int = 0
    words: Words = field(default_factory=list)
    verdict: LineVerdict | None = None


@dataclass
class FileDiff:
    """One changed file. It has no rows if it is no text, or there is no room for it."""

    name: str
    verdicts: Sequence[LineVerdict]
    rows: list[Row] = field(default_factory=list)

    def count(self, *kinds: str) -> int:
        return sum(row.kind in kinds for row in self.rows)

    @property
    def gaps(self) -> int:
        return sum(each.verdict in ("unnoticed", "not_run") for each in self.verdicts)


def file_diffs(snapshots: Snapshots, changes: Iterable[Difference], verdicts: Iterable[LineVerdict]) -> list[FileDiff]:
    """Those with the most gaps come first, and then the others that were judged. Blocking."""
    by_file: dict[str, list[LineVerdict]] = {}
    for each in verdicts:
        by_file.setdefault(each.file, []).append(each)
    files = []
    for change in changes:
        name = snapshots.mask(change.name.encode(errors="replace").decode())
        files.append((FileDiff(name, by_file.get(name, [])), change))
    files.sort(key=lambda pair: (-pair[0].gaps, not pair[0].verdicts, pair[0].name))
    room = MAX_ROWS
    for file, change in files[:MAX_FILES]:
        before, after = _text_of(snapshots, change.before), _text_of(snapshots, change.after)
        if before is not None and after is not None and room > 0:
            rows = list(_rows(file, before, after))
            file.rows = rows if len(rows) <= room else []
            room -= len(file.rows)
    return [file for file, _ in files]


def _text_of(snapshots: Snapshots, version: Version | None) -> str | None:
    data = snapshots.content(version) if version else b""
    if data is None or is_binary(data) or len(data) > MAX_SHOWN_BYTES:
        return None
    return snapshots.mask(source_text(data).removeprefix("\ufeff"))


def _rows(file: FileDiff, before: str, after: str) -> Iterator[Row]:
    old_lines, new_lines = _lines_of(before), _lines_of(after)
    old_words, new_words = _coloured(file.name, old_lines), _coloured(file.name, new_lines)
    verdicts: Mapping[tuple[bool, int], LineVerdict] = {(each.removed, each.line): each for each in file.verdicts}

    def same(lines: range) -> Iterator[Row]:
        return (Row("same", at + 1, new_words[at], verdicts.get((False, at + 1))) for at in lines)

    shown = 0
    stretches = changed_stretches(old_lines, new_lines)
    next_starts = [*(new.start for _, new in stretches[1:]), len(new_lines)]
    for (old, new), next_start in zip(stretches, next_starts, strict=False):
        first = max(new.start - CONTEXT_LINES, shown)
        if first > shown:
            yield Row("gap")
        yield from same(range(first, new.start))
        yield from (Row("removed", at + 1, old_words[at], verdicts.get((True, at + 1))) for at in old)
        yield from (Row("added", at + 1, new_words[at], verdicts.get((False, at + 1))) for at in new)
        shown = min(new.stop + CONTEXT_LINES, next_start)
        yield from same(range(new.stop, shown))


def _lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _coloured(name: str, lines: Sequence[str]) -> list[Words]:
    shortened = [_shortened(visible(line.removesuffix("\r")).replace("\r", "␍")) for line in lines]
    text = "\n".join(shortened)
    coloured: list[Words] = [[]]
    with contextlib.suppress(ClassNotFound):
        lexer = get_lexer_for_filename(name, stripnl=False)
        for kind, piece in lexer.get_tokens(text) if len(text) <= MAX_COLOURED_CHARACTERS else ():
            colour = next((_COLOURS[family] for family in kind.split() if family in _COLOURS), "")
            first, *others = piece.split("\n")
            coloured[-1].append((colour, first))
            coloured += [[(colour, other)] for other in others]
    return coloured if len(coloured) > len(lines) else [[("", line)] for line in shortened]


def _shortened(line: str) -> str:
    return line if len(line) <= MAX_ROW_CHARACTERS else f"{line[:MAX_ROW_CHARACTERS]} …"
