"""Finds the site of a break: the smallest piece of code around it that a switch can choose between two forms of."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text
from nexforge.proof.breaking.breaks import Form, Site
from nexforge.proof.breaking.statements import BLOCKS, is_simple

if TYPE_CHECKING:
    from ast_grep_py import SgNode

SCRIPT_LANGUAGES = ("javascript", "typescript", "tsx")
LANGUAGES_WITH_SWITCHES = ("python", "go", *SCRIPT_LANGUAGES)
MAX_SITE_CHARACTERS = 20_000  # each of its breaks takes a copy of it

# An edit inside one of these can change how it is read, so the whole of it is switched.
_READ_AS_ONE = re.compile(
    r"(?:binary|boolean|comparison|unary|not)_(?:operator|expression)|augmented_assignment\w*"
    r"|(?:concatenated_|template_)?string|regex"
)
_ONLY_CONSTANTS = {"case_pattern", "enum_body", "literal_type", "decorator"}
_GO_DECLARATIONS = {"short_var_declaration", "var_declaration", "const_declaration"}
_GO_JUMP = re.compile(r"\b(?:fallthrough|goto)\b|^\s*(?!default)\w+:\s*$", re.MULTILINE)


def site_of_break(node: "SgNode", language: str, text: str) -> Site | None:
    """`node` is what the break replaces, and `text` is its file's."""
    path = [node, *node.ancestors()]
    if language == "go":
        site = _go_site(path, text)
    elif language == "python":
        site = _python_site(path, text)
    elif language in SCRIPT_LANGUAGES:
        site = _script_site(path)
    else:
        return None
    return site if site and site.end - site.start <= MAX_SITE_CHARACTERS else None


def site_of_trap(statement: "SgNode", has_block: bool, language: str) -> Site | None:
    if language not in LANGUAGES_WITH_SWITCHES:
        return None
    if language == "python" and not is_simple(statement.kind()):
        return None
    return _site(statement, Form.PROBE if has_block else Form.LONE_PROBE)


def _site(node: "SgNode", form: Form) -> Site:
    span = node.range()
    return Site(span.start.index, span.end.index, form)


def _from_whole_expression(path: Sequence["SgNode"]) -> Sequence["SgNode"]:
    while len(path) > 1 and _READ_AS_ONE.fullmatch(path[1].kind()):
        path = path[1:]
    return path


def _python_site(path: Sequence["SgNode"], text: str) -> Site | None:
    kinds = [each.kind() for each in path]
    if "case_pattern" in kinds:
        return None
    outermost_string = max((at for at, kind in enumerate(kinds) if kind == "string"), default=0)
    node = _from_whole_expression(path[outermost_string:])[0]
    if not node.kind().endswith(("_statement", "augmented_assignment")):
        return _site(node, Form.EXPRESSION)
    site = _site(node, Form.STATEMENT)
    line_start = text.rfind("\n", 0, site.start) + 1
    is_alone = not text[line_start : site.start].strip() and not text[site.end : site.end + 9].lstrip().startswith(";")
    return site if is_alone else None


def _script_site(path: Sequence["SgNode"]) -> Site | None:
    if any(each.kind() in _ONLY_CONSTANTS for each in path):
        return None
    node, parent, *outer = _from_whole_expression(path)
    if node.kind().endswith("_statement"):
        return _site(node, Form.STATEMENT)
    start = node.range().start.index
    for each in (parent, *outer):  # a line that began with a bracket would go on from the one before
        if each.kind() == "expression_statement" and each.range().start.index == start:
            return _site(each, Form.STATEMENT)
    if parent.kind() == "jsx_attribute":
        return _site(node, Form.ATTRIBUTE)
    is_a_name = any(each and each.range().start.index == start for each in map(parent.field, ("key", "name")))
    is_tagged = node.kind() == "template_string" and parent.kind() == "call_expression"
    return None if is_a_name or is_tagged else _site(node, Form.EXPRESSION)


def _go_site(path: Sequence["SgNode"], text: str) -> Site | None:
    """Go has no conditional expression, so a whole statement is switched."""
    for at, node in enumerate(path[:-1]):
        if node.kind().endswith(("_statement", "_declaration")) and path[at + 1].kind() in BLOCKS:
            site = _site(node, Form.STATEMENT)
            if node.kind() in _GO_DECLARATIONS:
                site = _scope_of_declaration(node, path[at + 1 :])
            if site.end == site.start or _GO_JUMP.search(text, site.start, site.end):
                return None
            is_the_end = text.startswith("panic(", site.start) and at == 0  # without it a `return` may be missing
            return None if is_the_end else site
    return None


def _scope_of_declaration(declaration: "SgNode", outer: Sequence["SgNode"]) -> Site:
    """All that can use its names. It is empty where a new block would hide a parameter that `:=` assigns to."""
    statements = [each for each in outer[0].children() if each.kind().endswith(("_statement", "_declaration"))]
    start, end = declaration.range().start.index, statements[-1].range().end.index
    names = set(re.findall(r"\w+", field_text(declaration, "left")))
    if len(names) < 2:
        return Site(start, end, Form.STATEMENT)
    owner = next(each for each in outer if each.kind() not in ("block", "statement_list"))
    signature = " ".join(field_text(owner, part) for part in ("receiver", "parameters", "result"))
    if names & set(re.findall(r"\w+", signature)):
        return Site(start, start, Form.STATEMENT)
    return Site(statements[0].range().start.index, end, Form.STATEMENT)
