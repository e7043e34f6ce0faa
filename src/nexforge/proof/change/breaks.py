"""Breaks: small edits to the changed code that give a wrong result, to see whether a test notices. No I/O."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import one_line
from nexforge.proof.change.wrong_results import wrong_macro_lines, wrong_results
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.syntax import code_by_line, definitions_in, language_of, lines_of_node, nodes_under, tree_of
from nexforge.proof.test_runners import any_pattern

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_FILES = 200
MAX_BREAKS_A_LINE = 6
STRETCH_LINES = 15  # a longer one counts as several
STRETCHES_BEFORE_GOING_DEEPER = 4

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


@dataclass(frozen=True)
class _Stretch:
    """Changed lines that follow each other."""

    is_rarely_tested: bool
    words: set[str]  # in it, in the lines before it and in its file's name
    breaks: list[tuple[float, Break]]  # each with how far down the stretch's own order it comes


def breaks_of(files: Iterable[EditedFile], tests: str) -> list[Break]:
    """The likeliest to be noticed first: near the words of `tests`, which is the text of the new tests."""
    wanted = sorted((file for file in files if not _PROSE.search(file.name)), key=_is_rarely_tested)[:MAX_FILES]
    stretches = [stretch for file in wanted for stretch in _stretches_of(file) if stretch.breaks]
    mentioned = _words(tests)
    counts = Counter(word for stretch in stretches for word in stretch.words & mentioned)
    stretches.sort(key=lambda stretch: -sum(1 / counts[word] for word in stretch.words & mentioned))
    ranked = [
        (stretch.is_rarely_tested, position + STRETCHES_BEFORE_GOING_DEEPER * depth, each)
        for position, stretch in enumerate(stretches)
        for depth, each in stretch.breaks
    ]
    return [each for *_, each in sorted(ranked, key=lambda entry: entry[:2])]


def _is_rarely_tested(file: EditedFile) -> bool:
    return not language_of(file.name) or bool(_RARELY_TESTED.search(file.name))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w{2,}", text))


def _stretches_of(file: EditedFile) -> Iterator[_Stretch]:
    old_lines, lines = file.before.split("\n"), file.after.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    code, old_code = _code_by_line(file.name, file.after), _code_by_line(file.name, file.before)
    changed = []
    for old, new in changed_stretches(old_lines, lines):
        old_words = [word for at in old for word in old_code[at]]
        new_words = [word for at in new for word in code[at]]
        if old_words != new_words:
            changed.append((old, new))
    numbers = {at for _, new in changed for at in new if code[at]}
    by_line: dict[int, list[Break]] = {}
    in_macros: set[int] = set()
    if root := tree_of(file.name, file.after):
        by_line = _wrong_results_by_line(file, root, numbers)
        in_macros = numbers.intersection(_macro_lines(root))
    for at in sorted(in_macros - by_line.keys()):
        by_line[at] = [
            Break(
                file,
                at + 1,
                starts[at],
                starts[at + 1] - 1,
                text,
                f"{one_line(lines[at], 60)} → {one_line(text, 70) or 'dropped'}",
            )
            for text in wrong_macro_lines(lines[at])
        ]
    for old, new in _functions_to_put_back(file, [new for _, new in changed]):
        was = "".join(f"{old_lines[at]}\n" for at in old)
        whole = Break(file, new.start + 1, starts[new.start], starts[new.stop], was, "")
        yield _Stretch(_is_rarely_tested(file), _words(f"{file.name} {was}"), [(1, whole)])
    for old, new in changed:
        for first in range(new.start, max(new.stop, new.start + 1), STRETCH_LINES):
            part = range(first, min(first + STRETCH_LINES, new.stop))
            own = enumerate(by_line[at][:MAX_BREAKS_A_LINE] for at in part if by_line.get(at))
            breaks = [(place / 2 + 2 * rank, each) for place, of_line in own for rank, each in enumerate(of_line)]
            if first == new.start and any(old_code[at] and not _IMPORT.match(old_lines[at]) for at in old):
                was = "".join(f"{old_lines[at]}\n" for at in old)
                breaks.append((0.25, Break(file, first + 1, starts[first], starts[new.stop], was, "")))
            around = " ".join(word for at in range(max(first - STRETCH_LINES, 0), part.stop) for word in code[at])
            yield _Stretch(_is_rarely_tested(file), _words(f"{file.name} {around}"), breaks)


def _functions_to_put_back(file: EditedFile, changed: list[range]) -> Iterator[tuple[range, range]]:
    """The lines, before and now, of each that was changed in several places, which may not stand one by one."""
    before, after = definitions_in(file.name, file.before), definitions_in(file.name, file.after)
    for name in (name for name in after if len(after[name]) == len(before.get(name, ()))):
        for old, new in zip(before[name], after[name], strict=True):
            if sum(stretch.start in new.lines for stretch in changed) > 1:
                yield old.lines, new.lines


def _macro_lines(root: "SgNode") -> Iterator[int]:
    macros = (node for node in nodes_under(root) if node.kind() in ("macro_definition", "preproc_arg"))
    return (at for macro in macros for at in lines_of_node(macro))


def _wrong_results_by_line(file: EditedFile, root: "SgNode", changed: set[int]) -> dict[int, list[Break]]:
    found: defaultdict[int, list[tuple[int, Break]]] = defaultdict(list)
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not any(line in changed for line in lines_of_node(node)):
            continue
        waiting += reversed(node.children())
        for wrong in wrong_results(node, language_of(file.name)):
            line = next((at for at in lines_of_node(wrong.node) if at in changed), None)
            if line is None:
                continue
            span = wrong.node.range()
            before = one_line(wrong.was or wrong.node.text(), 60)
            after = one_line(wrong.shown or wrong.text, 70)
            broken = Break(file, line + 1, span.start.index, span.end.index, wrong.text, f"{before} → {after}")
            found[line].append((wrong.rank, broken))
    by_line = {}
    for line, ranked in found.items():
        ranked.sort(key=lambda pair: pair[0])
        by_line[line] = [broken for _, broken in ranked]
    return by_line


def _code_by_line(name: str, text: str) -> list[list[str]]:
    """In Python a line's indentation is one of its words."""
    code = code_by_line(name, text)
    if language_of(name) != "python":
        return code
    indented = []
    for line, words in zip(text.split("\n"), code, strict=True):
        indentation = line[: -len(line.lstrip())]
        indented.append([indentation, *words] if words else [])
    return indented
