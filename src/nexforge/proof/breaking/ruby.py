"""Ruby's syntax tree, in which everything is an expression, and a statement is known only by where it stands."""

import re
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text

if TYPE_CHECKING:
    from ast_grep_py import SgNode

BLOCKS = {"begin", "block_body", "body_statement", "do", "else", "ensure", "program", "then"}
COMPOUND = {"begin", "case", "case_match", "for", "if", "unless", "until", "while"}
CONDITIONAL = {"conditional", "elsif", "if", "if_modifier", "unless", "unless_modifier"}

# A value of the same type, so that the caller goes on with it and does not raise.
WRONG_VALUE = (
    "->(v_) { case v_ when true, false, nil then !v_ when ::Numeric then v_ + 1 when ::String then"
    " 'x' + (v_.include?(10.chr) ? v_.reverse : v_)[1..-2].to_s"
    " when ::Array then v_.empty? ? [nil] : v_.drop(1) + v_.take(1) * 2 when ::Hash then v_.drop(1).to_h end }.(({}))"
)

_NO_STATEMENTS = {
    *("alias", "class", "comment", "else", "empty_statement", "ensure", "heredoc_body"),
    *("method", "module", "rescue", "singleton_class", "singleton_method", "uninterpreted"),
    "ERROR",  # syntax that is newer than the grammar. What it holds is still read
}
_DECLARING = re.compile(r"(?:require(?:_relative)?|autoload|private\w*|protected|public|module_function)\b(?![.?!])")
_BRANCHES = {"then", "else", "elsif", "when", "in_clause", "rescue"}
_METHODS = ("method", "singleton_method")
_WITH_AN_EFFECT = {"break", "call", "next", "operator_assignment", "super", "yield"}
_WITHOUT_A_VALUE = {"break", "next", "redo", "retry", "return", "assignment", "operator_assignment"}
_LITERALS = {"true", "false", "integer", "float", "simple_symbol"}  # they have breaks of their own


def is_statement(node: "SgNode") -> bool:
    parent = node.parent()
    if not (parent and parent.kind() in BLOCKS and node.is_named()) or node.kind() in _NO_STATEMENTS:
        return False
    return not _DECLARING.match(node.text()[:30])


def is_declaration(node: "SgNode") -> bool:
    """Such as `require "json"`, whose text is no result."""
    return field_text(node, "method") in ("require", "require_relative", "autoload")


def has_an_effect(node: "SgNode") -> bool:
    """Whether it is a statement that can be dropped. A name that it would have set is then nil."""
    parent, kind = node.parent(), node.kind()
    is_modified = parent and parent.kind().endswith("_modifier") and _is_field(parent, "body", node)
    if not (is_modified or is_statement(node)):
        return False
    if kind == "assignment":
        return not re.fullmatch(r"[a-z_]\w*", field_text(node, "left"))
    if kind == "binary":
        return field_text(node, "operator") == "<<"
    return kind in _WITH_AN_EFFECT or (kind == "return" and node.text() == "return")


def returned_by(node: "SgNode") -> "SgNode | None":
    """The value of a `return`, or the node itself if it is the last of a method or of a block."""
    if node.kind() == "return":
        values = [value for part in node.children() for value in part.children() if value.is_named()]
        return values[0] if len(values) == 1 and _is_plain_value(values[0]) else None
    return node if _is_plain_value(node) and _is_last(node) else None


def _is_plain_value(node: "SgNode") -> bool:
    kind = node.kind()
    has_statements = kind in COMPOUND or kind in BLOCKS or kind in _BRANCHES or kind.endswith("_modifier")
    is_no_expression = kind in _NO_STATEMENTS or kind in ("pair", "splat_argument") or kind in _WITHOUT_A_VALUE
    raises = kind == "call" and field_text(node, "method") in ("raise", "fail")
    return not (has_statements or is_no_expression or raises or kind in _LITERALS)


def _is_last(node: "SgNode") -> bool:
    for parent in node.ancestors():
        kind = parent.kind()
        if kind in (*_METHODS, "block", "do_block"):
            return _is_field(parent, "body", node)
        if kind in ("do", "ensure", "program") or not (kind in BLOCKS or _chooses(parent, node)):
            return False
        if kind in BLOCKS and node.kind() != "rescue" and any(map(is_statement, node.next_all())):
            return False
        node = parent
    return False


def _chooses(parent: "SgNode", part: "SgNode") -> bool:
    """Whether the part is a branch, whose value is then the parent's."""
    if parent.kind() in ("if_modifier", "unless_modifier"):
        return _is_field(parent, "body", part)
    return part.kind() in _BRANCHES and parent.kind() in ("if", "unless", "case", "case_match", *_BRANCHES)


def _is_field(parent: "SgNode", name: str, node: "SgNode") -> bool:
    part = parent.field(name)
    return bool(part and part.range() == node.range())
