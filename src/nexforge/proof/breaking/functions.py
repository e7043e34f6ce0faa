"""Finds the function that a line belongs to, and the name by which a reader knows it."""

import re
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text
from nexforge.base.text import one_line

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_NAME_CHARACTERS = 80

_DECLARED = {
    "constructor_declaration",
    "function_declaration",
    "function_definition",
    "function_item",
    "generator_function_declaration",
    "method",
    "method_declaration",
    "method_definition",
    "singleton_method",
}
_ANONYMOUS = {"anonymous_function", "arrow_function", "func_literal", "function_expression", "generator_function"}
FUNCTION_KINDS = _DECLARED | _ANONYMOUS
# Each with the field that holds its name.
_GROUPS = {
    **dict.fromkeys(("class_definition", "class_declaration", "enum_declaration", "trait_declaration"), "name"),
    **dict.fromkeys(("class", "module"), "name"),
    "impl_item": "type",
}
_NAMED_AFTER = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "field_definition": "property",
    "public_field_definition": "name",
}


def group_name(node: "SgNode", kind: str) -> str:
    """Of a class or the like. Empty for any other node."""
    return field_text(node, _GROUPS[kind]) if kind in _GROUPS else ""


def function_name(node: "SgNode", group: str, is_in_function: bool) -> str:
    """Empty for a callback, which is a part of the function around it."""
    if node.kind() in _DECLARED:
        name = _declared_name(node)
    else:
        name = _given_name(node, is_in_function)
    if name and group:
        name = f"{group}.{name}"
    return one_line(name, MAX_NAME_CHARACTERS)


def _declared_name(node: "SgNode") -> str:
    name = field_text(node, "name") or field_text(node, "declarator").partition("(")[0].strip("*& ")
    receiver = re.search(r"(\w+)(?:\[.*\])?\)$", field_text(node, "receiver"))
    return f"{receiver[1]}.{name}" if receiver else name


def _given_name(node: "SgNode", is_in_function: bool) -> str:
    parent, *outer = node.ancestors()
    if parent.kind() in _NAMED_AFTER:
        return field_text(parent, _NAMED_AFTER[parent.kind()])
    if is_in_function:
        return ""
    if own_name := field_text(node, "name") or field_text(parent, "key"):
        return own_name
    if parent.kind() in ("arguments", "argument_list"):
        title = re.match(r"""\(\s*(['"`]).*?\1""", parent.text())
        return field_text(outer[0], "function") + (f"{title[0]}, …)" if title else "(…)")
    return "(anonymous)"
