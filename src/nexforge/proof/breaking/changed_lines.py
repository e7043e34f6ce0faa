"""Reads one changed file: the lines that do something, with their breaks, and the old code that can be put back."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from nexforge.base.line_diff import changed_stretches
from nexforge.base.syntax_trees import language_of, lines_of_node, tree_of
from nexforge.base.text import one_line
from nexforge.events import ChangedFunction
from nexforge.proof.breaking import ruby, statements
from nexforge.proof.breaking.breaks import Break, ChangedLine
from nexforge.proof.breaking.file_kinds import MAX_LINE_CHARACTERS, is_generated, is_prose, is_prose_or_settings
from nexforge.proof.breaking.functions import FUNCTION_KINDS, function_name, group_name
from nexforge.proof.breaking.sites import site_of_break, site_of_trap
from nexforge.proof.breaking.wrong_results import is_declarative, wrong_macro_lines, wrong_results
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.syntax import code_by_line, definitions_in
from nexforge.proof.test_runners import any_pattern

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_BREAKS_A_LINE = 4
MAX_DEPTH = 150  # of the syntax tree

_IMPORT = any_pattern(lambda patterns: patterns.import_line, r"\s*(?:{}\b|#include|export .* from |$)")
_HAS_A_HEAD = re.compile(r"(?:except|catch|else|finally|case)_clause|(?:with|try)_statement|decorated_definition")

_Stretch = tuple[range, range]  # lines before and now, counted from 0


@dataclass
class ChangedCode:
    """What one file's change amounts to."""

    has_code: bool = False  # more than prose, comments or settings has changed
    is_left_out: bool = False  # some of that code cannot be judged: it is generated, or its language has no breaks
    lines: list[ChangedLine] = field(default_factory=list)
    put_backs: list[Break] = field(default_factory=list)  # they serve only to try a witness


def changed_code(file: EditedFile) -> ChangedCode:
    if is_prose(file.name):
        return ChangedCode()
    is_settings = is_prose_or_settings(file.name)
    if is_generated(file):
        return ChangedCode(has_code=not is_settings, is_left_out=not is_settings)
    old_code, code = _code_by_line(file.name, file.before), _code_by_line(file.name, file.after)
    lines = file.after.split("\n")
    stretches = [
        (old, new)
        for old, new in changed_stretches(file.before.split("\n"), lines)
        if _words_in(old_code, old) != _words_in(code, new)
    ]
    found = ChangedCode(has_code=bool(stretches) and not is_settings, put_backs=_put_backs(file, stretches, old_code))
    changed = {at for _, new in stretches for at in new if code[at]}
    by_hand = {at for at in changed if len(lines[at]) <= MAX_LINE_CHARACTERS}
    root = tree_of(file.name, file.after)
    if root and by_hand and not file.name.endswith(".d.ts"):
        found.lines = _LineFinder(file, by_hand).lines_under(root, is_worth_testing=not is_settings)
    found.is_left_out = found.has_code and (not root or by_hand != changed)
    return found


@dataclass(frozen=True)
class _Surroundings:
    """What lies around a node."""

    is_worth_testing: bool
    parent_kind: str = ""
    depth: int = 0
    group: str = ""
    function: ChangedFunction | None = None
    trap_of_function: Break | None = None
    trap: Break | None = None  # of the innermost statement, within the innermost function


class _LineFinder:
    """One walk through the parts of a file's syntax tree that have changed."""

    def __init__(self, file: EditedFile, changed: set[int]) -> None:
        self._file, self._language = file, language_of(file.name)
        self._blocks = statements.blocks_of(self._language)
        self._changed = {at: at for at in changed}  # each line that is broken, with the changed line that it stands for
        self._lines: dict[int, ChangedLine] = {}
        self._ranks: dict[Break, int] = {}

    def lines_under(self, root: "SgNode", is_worth_testing: bool) -> list[ChangedLine]:
        waiting = [(root, _Surroundings(is_worth_testing))]
        while waiting:
            node, around = waiting.pop()
            if node.is_named() and around.depth < MAX_DEPTH and self._first_changed_line(node) is not None:
                waiting += self._visit(node, around)
        for line in self._lines.values():
            line.breaks = sorted(line.breaks, key=self._ranks.__getitem__)[:MAX_BREAKS_A_LINE]
        return [self._lines[at] for at in sorted(self._lines)]

    def _visit(self, node: "SgNode", around: _Surroundings) -> list[tuple["SgNode", _Surroundings]]:
        """Returns what is to be visited next, with the first of it last."""
        kind, start = node.kind(), node.range().start.index
        if is_declarative(kind) or (self._language == "ruby" and ruby.is_declaration(node)):
            return []
        if not statements.is_worth_testing(node, kind, self._file.after[start : start + 100]):
            around = replace(around, is_worth_testing=False)
        if kind in FUNCTION_KINDS or _HAS_A_HEAD.fullmatch(kind):
            self._let_body_stand_for_head(node)
        if kind in FUNCTION_KINDS:
            around = self._inside_function(node, around)
        elif statements.does_something(node, kind, around.parent_kind, self._language):
            around = replace(around, trap=self._trap_before(node, around.parent_kind in self._blocks))
            if not (statements.is_compound(kind) or _holds_a_function(node)):
                self._line_of(node, around)
        elif kind in ("macro_definition", "preproc_arg"):
            self._add_breaks_of_macro(node, around)
        self._add_breaks(node, kind, around)
        group = group_name(node, kind) or around.group
        inside = replace(around, parent_kind=kind, depth=around.depth + 1, group=group)
        return [(child, inside) for child in reversed(node.children())]

    def _first_changed_line(self, node: "SgNode") -> int | None:
        return next((self._changed[at] for at in lines_of_node(node) if at in self._changed), None)

    def _line_of(self, node: "SgNode", around: _Surroundings) -> ChangedLine | None:
        """Of a line that has several statements, the innermost one tells the function."""
        at = self._first_changed_line(node)
        if at is None:
            return None
        line = self._lines.get(at)
        if not line:
            line = ChangedLine(self._file, at + 1, None, is_worth_testing=around.is_worth_testing)
            self._lines[at] = line
        if around.function and not line.function:
            line.function, line.trap_of_function, line.trap = around.function, around.trap_of_function, None
        if not line.trap and line.function == around.function:
            line.trap = around.trap
        return line

    def _inside_function(self, node: "SgNode", around: _Surroundings) -> _Surroundings:
        name = function_name(node, around.group, is_in_function=bool(around.function))
        if not name:
            return replace(around, trap=None)
        function = ChangedFunction(self._file.name, node.range().start.line + 1, name)
        first = self._first_statement_in(node)
        trap = self._trap_before(first, has_block=True) if first else None
        return replace(around, group="", function=function, trap_of_function=trap, trap=None)

    def _let_body_stand_for_head(self, node: "SgNode") -> None:
        """A signature or an `except` has nothing to break. If it alone has changed, its first statement is judged."""
        first = self._first_statement_in(node.field("definition") or node)
        if not first:
            return
        head = range(node.range().start.line, first.range().start.line)
        body = range(head.stop, lines_of_node(node).stop)
        changed_in_head = [self._changed[at] for at in head if at in self._changed]
        if changed_in_head and not any(at in self._changed for at in body):
            self._changed[body.start] = changed_in_head[0]

    def _first_statement_in(self, node: "SgNode") -> "SgNode | None":
        block = next((each for each in node.children() if each.kind() in self._blocks), None)
        if not block:
            return None
        for child in block.children():
            if statements.does_something(child, child.kind(), block.kind(), self._language):
                return child
        return self._first_statement_in(block)  # Go has a list inside each block

    def _trap_before(self, statement: "SgNode", has_block: bool) -> Break:
        start = statement.range().start
        replaced, text = statements.with_trap(statement, has_block, self._language)
        site = site_of_trap(statement, has_block, self._language)
        return Break(self._file, start.line + 1, start.index, start.index + replaced, text, site=site)

    def _add_breaks(self, node: "SgNode", kind: str, around: _Surroundings) -> None:
        for wrong in wrong_results(node, kind, self._language, is_in_function=bool(around.function)):
            if not (line := self._line_of(wrong.node, around)):
                continue
            span = wrong.node.range()
            description = f"{one_line(wrong.was or wrong.node.text(), 60)} → {one_line(wrong.shown or wrong.text, 70)}"
            site = site_of_break(wrong.node, self._language, self._file.after)
            each = Break(self._file, line.number, span.start.index, span.end.index, wrong.text, description, site)
            line.breaks.append(each)
            self._ranks[each] = wrong.rank

    def _add_breaks_of_macro(self, macro: "SgNode", around: _Surroundings) -> None:
        texts, starts = _lines_with_starts(self._file.after)
        for at in self._changed.keys() & lines_of_node(macro):
            for text in wrong_macro_lines(texts[at]):
                description = f"{one_line(texts[at], 60)} → {one_line(text, 70) or 'dropped'}"
                each = Break(self._file, at + 1, starts[at], starts[at + 1] - 1, text, description)
                self._lines.setdefault(at, ChangedLine(self._file, at + 1, around.function)).breaks.append(each)
                self._ranks[each] = 0


def _holds_a_function(statement: "SgNode") -> bool:
    """As `const f = () => {` does, which runs whether or not `f` ever does."""
    parts = (part for child in statement.children() for part in child.children())
    return any(part.kind() in FUNCTION_KINDS for part in parts)


def _put_backs(file: EditedFile, stretches: list[_Stretch], old_code: list[list[str]]) -> list[Break]:
    old_lines = file.before.split("\n")
    _, starts = _lines_with_starts(file.after)
    with_old_code = [
        (old, new) for old, new in stretches if any(old_code[at] and not _IMPORT.match(old_lines[at]) for at in old)
    ]
    breaks = []
    for old, new in [*with_old_code, *_rearranged_functions(file, stretches)]:
        was = "".join(f"{old_lines[at]}\n" for at in old)
        breaks.append(Break(file, new.start + 1, starts[new.start], starts[new.stop], was))
    return breaks


def _rearranged_functions(file: EditedFile, stretches: list[_Stretch]) -> Iterator[_Stretch]:
    """Each that was changed in several places, which may not stand one by one."""
    if len(stretches) < 2:
        return
    before, after = definitions_in(file.name, file.before), definitions_in(file.name, file.after)
    for name in (name for name in after if len(after[name]) == len(before.get(name, ()))):
        for old, new in zip(before[name], after[name], strict=True):
            if sum(now.start in new.lines for _, now in stretches) > 1:
                yield old.lines, new.lines


def _lines_with_starts(text: str) -> tuple[list[str], list[int]]:
    lines = text.split("\n")
    return lines, [0, *itertools.accumulate(len(line) + 1 for line in lines)]


def _words_in(code: list[list[str]], lines: range) -> list[str]:
    return [word for at in lines for word in code[at]]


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
