"""Writes all the breaks of a file into it at once, each behind a switch that is off.

A switch is a call of `on(number)`. It says whether that break is on, and notes that its site was reached. So one build
serves every break, and one run shows which tests reach which. The switches' own code is in `test_results/reporters/`.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nexforge.base.syntax_trees import language_of, tree_of
from nexforge.proof.breaking.breaks import Break, Form, Site
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.test_results.orders import REPORTERS

GO_SWITCHES_FILE = "nexforge_switches.go"

_PYTHON_HEAD = (
    "__import__('sys').path.append({folder!a}); from nexforge_switches import on as _nexforge_on;"
    " __import__('sys').path.pop()\n"
)
# A function is known in all of its file, wherever it stands. Jest hands `process` on to its sandboxes.
_SCRIPT_TAIL = "\n;function {on}(number) {{ return globalThis.process.nexforgeOn(number, globalThis); }}\n"


@dataclass
class SwitchedFile:
    """A file's text with its switches, and what has to lie beside it."""

    text: str
    beside: dict[str, str] = field(default_factory=dict)
    copies: list[tuple[range, Break]] = field(default_factory=list)  # the lines of each broken copy, in Go

    def breaks_on_line(self, number: int) -> list[Break]:
        return [each for lines, each in self.copies if number in lines]


@dataclass(frozen=True, order=True)
class _Insertion:
    """Text that goes into the file. At one place, what closes comes first, and then the outer before the inner."""

    at: int
    order: tuple[int, ...]
    text: str = field(compare=False)
    copy_of: Break | None = field(default=None, compare=False)


def switched(file: EditedFile, numbers: Mapping[Break, int]) -> SwitchedFile:
    """`numbers` has this file's breaks and traps that have a site."""
    language = language_of(file.name)
    on = _name_of_switch(file.name, language)
    by_site: dict[Site, list[Break]] = {}
    for each in numbers:
        assert each.site
        by_site.setdefault(each.site, []).append(each)
    insertions = list(_head_and_tail(file, language, on))
    for site, breaks in by_site.items():
        calls = {each: f"{on}({numbers[each]})" for each in breaks}
        openings, closing = (_in_python if language == "python" else _in_braces)(file.after, site, calls)
        for position, (text, copy_of) in enumerate(openings):
            insertions.append(_Insertion(site.start, (1, -site.end, site.form, position), text, copy_of))
        insertions.append(_Insertion(site.end, (0, -site.start, -site.form), closing))
    result = _with_insertions(file.after, sorted(insertions))
    if language == "go":
        result.beside = _go_switches(file)
    return result


def _name_of_switch(file_name: str, language: str) -> str:
    if language == "python":
        return "_nexforge_on"
    if language == "go":
        return "nexforgeOn"
    return f"nexforgeOn_{hashlib.sha256(ascii(file_name).encode()).hexdigest()[:8]}"  # scripts may share their names


_Openings = list[tuple[str, Break | None]]


def _in_python(text: str, site: Site, calls: Mapping[Break, str]) -> tuple[_Openings, str]:
    if site.form is Form.PROBE:
        return [(f"{call}; ", None) for call in calls.values()], ""
    if site.form is Form.EXPRESSION:
        choices = "".join(f"({each.broken_site}) if {call} else " for each, call in calls.items())
        return [(f"({choices}(", None)], "))"
    indentation = text[text.rfind("\n", 0, site.start) + 1 : site.start]
    branches = "".join(f"if {call}: {each.broken_site}\n{indentation}el" for each, call in calls.items())
    return [(f"{branches}se: ", None)], ""


def _in_braces(_: str, site: Site, calls: Mapping[Break, str]) -> tuple[_Openings, str]:
    if site.form is Form.STATEMENT:
        openings: _Openings = []
        for each, call in calls.items():
            openings += [(f"if ({call}) {{\n", None), (each.broken_site, each), ("\n} else ", None)]
        return [*openings, ("{ ", None)], " }"
    probes = "".join(f"{call}; " for call in calls.values())
    if site.form is Form.PROBE:
        return [(probes, None)], ""
    if site.form is Form.LONE_PROBE:
        return [(f"{{ {probes}", None)], " }"
    choices = "".join(f"{call} ? ({each.broken_site}) : " for each, call in calls.items())
    if site.form is Form.ATTRIBUTE:
        return [(f"{{{choices}(", None)], ")}"
    return [(f" ({choices}(", None)], "))"


def _head_and_tail(file: EditedFile, language: str, on: str) -> Iterator[_Insertion]:
    first, last = (-1,), (2,)
    if language == "python":
        yield _Insertion(_start_of_python_code(file), first, _PYTHON_HEAD.format(folder=str(REPORTERS / "python")))
    elif language != "go":
        head = re.match(r"\ufeff?(?:#!.*\n)?", file.after)
        yield _Insertion(head.end() if head else 0, first, "// @ts-nocheck\n")
        yield _Insertion(len(file.after), last, _SCRIPT_TAIL.format(on=on))


def _start_of_python_code(file: EditedFile) -> int:
    """Only a docstring and imports from `__future__` may stand before it."""
    root = tree_of(file.name, file.after)
    has_docstring = False
    for node in root.children() if root else ():
        if node.kind() in ("comment", "future_import_statement"):
            continue
        if has_docstring or [each.kind() for each in node.children()] != ["string"]:
            return node.range().start.index
        has_docstring = True
    return len(file.after)


def _go_switches(file: EditedFile) -> dict[str, str]:
    root = tree_of(file.name, file.after)
    clause = root.find(kind="package_clause") if root else None
    code = (REPORTERS / "switches.go").read_text("utf-8")
    name = posixpath.join(posixpath.dirname(file.name), GO_SWITCHES_FILE)
    return {name: code.replace("package switches", clause.text(), 1)} if clause else {}


def _with_insertions(text: str, insertions: list[_Insertion]) -> SwitchedFile:
    parts, copies = [], []
    position, line = 0, 1
    for each in insertions:
        line += text.count("\n", position, each.at)
        last_line = line + each.text.count("\n")
        if each.copy_of:
            copies.append((range(line, last_line + 1), each.copy_of))
        parts += [text[position : each.at], each.text]
        position, line = each.at, last_line
    parts.append(text[position:])
    return SwitchedFile("".join(parts), copies=copies)
