"""Breaks: small edits to the changed code that give a wrong result, to see whether a test notices. No I/O."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.goal.proof.change.wrong_results import wrong_results
from nexforge.goal.proof.ecosystems import any_pattern
from nexforge.goal.proof.edited_tests import EditedFile
from nexforge.goal.proof.syntax import code_by_line, language_of, tree_of
from nexforge.line_diff import changed_stretches
from nexforge.text import one_line

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_FILES = 200
MAX_BREAKS_A_LINE = 6

_IMPORT = any_pattern(lambda patterns: patterns.import_line, r"\s*(?:{}\b|#include|export .* from |$)")
_PROSE = re.compile(
    r"\.(?:md|mdx|rst|adoc|lock|sum)$|(?:^|/)(?:docs?/.*\.txt|CHANGE|NEWS|HISTORY|AUTHORS|LICENSE|README|\.git)", re.I
)
_RARELY_TESTED = re.compile(r"(?:^|/)(?:examples?|docs?|bench(?:es|marks?)?|scripts|fuzz(?:ing)?)/|\.d\.ts$")


@dataclass(frozen=True)
class Break:
    """One edit of one file's present text."""

    file: EditedFile
    line: int
    start: int
    end: int
    replacement: str
    description: str  # empty for one that puts old lines back, which a refactoring's tests need not notice

    @property
    def text(self) -> str:
        """The true lines follow as a comment, so a test that only searches the source does not notice."""
        text = self.file.after
        true_lines = text[text.rfind("\n", 0, self.start) + 1 : max(text.find("\n", self.end), self.end)]
        return with_comment(self.file.name, text[: self.start] + self.replacement + text[self.end :], true_lines)


def with_comment(name: str, text: str, comment: str) -> str:
    if not language_of(name):
        return text
    if language_of(name) == "python":
        return "\n".join([text, *(f"# {line}" for line in comment.splitlines()), ""])
    return f"{text}\n/* {re.sub(r'/[*]|[*]/', ' ', comment)} */\n"


def breaks_of(files: Iterable[EditedFile], mentioned: str) -> list[Break]:
    """Each stretch of changed lines gets a break before any gets a second. `mentioned` is the text of the new tests."""

    def unlikeliness(file: EditedFile) -> tuple[bool, bool, bool]:
        stem = file.name.rpartition("/")[2].partition(".")[0]
        return not language_of(file.name), bool(_RARELY_TESTED.search(file.name)), stem not in mentioned

    wanted = sorted((file for file in files if not _PROSE.search(file.name)), key=unlikeliness)[:MAX_FILES]
    ranked = [(unlikeliness(file)[:2], rank, each) for file in wanted for rank, each in _ranked_breaks(file)]
    return [each for *_, each in sorted(ranked, key=lambda entry: entry[:2])]


def _ranked_breaks(file: EditedFile) -> Iterator[tuple[tuple[float, float], Break]]:
    """Each with its place among those of its line, and its line's place in its stretch."""
    old_lines, lines = file.before.split("\n"), file.after.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    root = tree_of(file.name, file.after)
    code, old_code = _code_by_line(file.name, file.after), _code_by_line(file.name, file.before)
    stretch_of: dict[int, int] = {}
    for old, new in changed_stretches(old_lines, lines):
        if [word for at in old for word in old_code[at]] == [word for at in new for word in code[at]]:
            continue  # only comments or the layout
        stretch_of |= {at: new.start for at in new if code[at]}
        if any(old_code[at] and not _IMPORT.match(old_lines[at]) for at in old):
            was = "".join(f"{old_lines[at]}\n" for at in old)
            yield (0, 0.5), Break(file, new.start + 1, starts[new.start], starts[new.stop], was, "")
    by_line = _wrong_results_by_line(file, root, stretch_of) if root else {}
    for _, stretch in itertools.groupby(sorted(by_line), stretch_of.get):
        for place, line in enumerate(stretch):
            yield from (((rank, place), each) for rank, each in enumerate(by_line[line][:MAX_BREAKS_A_LINE]))


def _wrong_results_by_line(file: EditedFile, root: "SgNode", changed: dict[int, int]) -> dict[int, list[Break]]:
    found: defaultdict[int, list[tuple[int, Break]]] = defaultdict(list)
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not any(line in changed for line in _lines_of(node)):
            continue
        waiting += reversed(node.children())
        for wrong in wrong_results(node, language_of(file.name)):
            if (line := next((at for at in _lines_of(wrong.node) if at in changed), None)) is not None:
                span = wrong.node.range()
                described = (
                    f"{one_line(wrong.was or wrong.node.text(), 60)} → {one_line(wrong.shown or wrong.text, 70)}"
                )
                found[line].append(
                    (wrong.rank, Break(file, line + 1, span.start.index, span.end.index, wrong.text, described))
                )
    return {line: [each for _, each in sorted(ranked, key=lambda pair: pair[0])] for line, ranked in found.items()}


def _lines_of(node: "SgNode") -> range:
    span = node.range()
    return range(span.start.line, span.end.line + 1)


def _code_by_line(name: str, text: str) -> list[list[str]]:
    """In Python a line's indentation is one of its words."""
    code = code_by_line(name, text)
    if language_of(name) != "python":
        return code
    lines = zip(text.split("\n"), code, strict=True)
    return [[line[: -len(line.lstrip())], *words] if words else [] for line, words in lines]
