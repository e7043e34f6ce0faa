"""The place in a source file where a test is defined, and each line's code."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text, lines_of_node, nodes_under, tree_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FUNCTIONS = {"function_definition", "function_declaration", "function_item", "method_declaration", "method"}
_TABLES = {"var_spec", "const_spec", "const_item", "static_item"}  # of cases, where a file is built as a whole
_GROUPS = {"class_definition", "class_declaration", "mod_item", "class", "module"}
_TEST_CALL, _GROUP_CALL = (re.compile(rf"(?:{names})\b") for names in ("it|test|specify", "describe|suite|context"))
_LINE_COMMENT = re.compile(r"\s*(?:#|//|--|;|<!--|$)")
_ASSERTION = re.compile(
    r"assert|expect|should|raises|refute|must_|wont_|\brequire\.|\bt\.(?!Run|Parallel|Helper|Log|test|log)\w+\(", re.I
)


@dataclass(frozen=True)
class Definition:
    """A function, a table or a titled test, with its decorators."""

    name: str
    groups: tuple[str, ...]  # the classes, modules or suites around it
    text: str
    lines: range  # counted from 0

    @property
    def assertions(self) -> int:
        return len(_ASSERTION.findall(self.text))


@functools.lru_cache(maxsize=256)
def definitions_in(name: str, text: str) -> dict[str, list[Definition]]:
    found: dict[str, list[Definition]] = {}
    root = tree_of(name, text)
    if not root:
        return found
    waiting: list[tuple[SgNode, tuple[str, ...]]] = [(root, ())]
    while waiting:
        node, groups = waiting.pop()
        if title := _name_of(node):
            parent = node.parent()
            whole = parent if parent and parent.kind() == "decorated_definition" else node
            found.setdefault(title, []).append(
                Definition(title, groups, _with_indentation(whole), lines_of_node(whole))
            )
        else:
            group = field_text(node, "name") if node.kind() in _GROUPS else _title_of(node, _GROUP_CALL)
            if group:
                groups = (*groups, group)
            waiting += [(child, groups) for child in reversed(node.children())]
    return found


def definition_of(test_id: str, definitions: dict[str, list[Definition]]) -> Definition | None:
    """The one that the last possible part of the id names, in the most groups that the id names too."""
    parts = [*re.split(r"::|[./#\\]", re.split(r"[\[(]", test_id)[0]), *test_id.split(" > ")]
    same_name: Sequence[Definition] = next((definitions[part] for part in reversed(parts) if part in definitions), ())
    return max(same_name, key=lambda each: sum(group in parts for group in each.groups), default=None)


def _name_of(node: "SgNode") -> str:
    if node.kind() not in _FUNCTIONS | _TABLES:
        return _title_of(node, _TEST_CALL)
    # In C the name is inside the declarator, and in `TEST(Suite, Name)` it is the macro's last argument.
    declared = re.match(r"TEST\w*\(.*?(\w+)\s*\)|\W*(\w+)", field_text(node, "declarator"))
    return field_text(node, "name") or (declared[1] or declared[2] if declared else "")


def _title_of(node: "SgNode", callee: re.Pattern[str]) -> str:
    is_rubys = node.kind() == "call" and node.field("block")
    if not (node.kind() == "call_expression" or is_rubys):
        return ""
    called = field_text(node, "method" if is_rubys else "function")
    found = callee.match(called) and re.match(r"""\(?\s*(['"`])((?:\\.|(?!\1).)*)\1""", field_text(node, "arguments"))
    title = re.sub(r"\\(.)", r"\1", found[2]) if found else ""
    if is_rubys and title and called == "test":  # the method that Rails makes of it
        return "test_" + re.sub(r"\s+", "_", title)
    return title


def _with_indentation(node: "SgNode") -> str:
    first, *others = node.text().split("\n")
    column = node.range().start.column
    lines = [first]
    for line in others:
        is_indented_enough = not line[:column].strip()
        lines.append(line[column:] if is_indented_enough else line)
    return "\n".join(lines)


def code_by_line(name: str, text: str) -> list[list[str]]:
    """Each line's words, without comments and docstrings."""
    lines, root = text.split("\n"), tree_of(name, text)
    if not root:
        return [[] if _LINE_COMMENT.match(line) else line.split() for line in lines]
    code: list[list[str]] = [[] for _ in lines]
    prose_ends = 0
    for node in nodes_under(root):
        kind, span = node.kind(), node.range()
        if span.start.index < prose_ends:
            continue
        if "comment" in kind or (
            kind == "expression_statement" and [each.kind() for each in node.children()] == ["string"]
        ):
            prose_ends = span.end.index
        elif node.is_leaf() or "string_content" in kind:
            for at, word in enumerate(node.text().split("\n"), span.start.line):
                if word.strip():
                    code[at].append(word)
    return code
