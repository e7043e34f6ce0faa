"""Statements: which ones do something, which are not worth a test, and how a trap is laid before one."""

import re
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text
from nexforge.proof.breaking import ruby

if TYPE_CHECKING:
    from ast_grep_py import SgNode

BLOCKS = {
    "block",
    "case_statement",
    "colon_block",
    "communication_case",
    "compound_statement",
    "constructor_body",
    "default_case",
    "default_statement",
    "expression_case",
    "module",
    "program",
    "statement_block",
    "statement_list",
    "switch_block_statement_group",
    "switch_case",
    "switch_default",
    "type_case",
}
_SIMPLE = re.compile(
    r"(?:expression|return|raise|throw|break|continue|delete|assignment|inc|dec|defer|go|send|goto|echo|unset)_statement"
    r"|(?:lexical|variable|short_var|let|local_variable)_declaration"
)
_COMPOUND = re.compile(
    r"(?:if|for|foreach|for_in|enhanced_for|while|do|with|try|match|select|(?:\w+_)?switch)_statement"
)
_WITHOUT_BLOCK = {
    *("if_statement", "else_if_clause", "else_clause"),
    *("for_statement", "foreach_statement", "for_in_statement", "while_statement"),
}
_DOES_NOTHING = re.compile(
    r"""super\(|this\(|\.\.\.$|[\w.]+\s*:(?!:)[^=]*$|(?:const|let|var) [^=]*(?:$|= *require\()"""
)
_LOADS_A_FILE = re.compile(r"(?:require|include)(?:_once)?_expression")
_TRAPS = {
    "python": "raise BaseException;",
    "go": "if true { panic(0) };",
    "rust": "if true { panic!() };",
    "java": "if (true) throw new Error();",
    "ruby": "::Kernel.raise ::Exception;",
    "php": "if (true) throw new \\Error();",
    "c": "__builtin_trap();",
    "cpp": "__builtin_trap();",
}
_SCRIPT_TRAP = "if (true) throw new Error();"

_NOT_WORTH_TESTING = re.compile(
    r"""(?:[\w.]*\.)?_*(?:\w+_|[sk])?log(?:ger|ging)?(?:\(\))?\.(?:trace|debug|info|warn|error|exception|critical|log|print)\w*\(
      | console\.(?:trace|debug|info|warn|error)\( | (?:\w+::)?(?:trace|debug|info|warn|error|debug_assert\w*)!
      | (?:\$this->|\$)log(?:ger)?\??->\w+\( | (?:@|\w+\.)?logger&?\.(?:debug|info|warn|error)\b
      | raise\ NotImplementedError | assert\s | __(?:all|slots|version)__\b | \w+\ =\ [\w.]*(?:TypeVar|getLogger)\(
      | if\ (?:__name__\ ==|(?:\w+\.)?TYPE_CHECKING\b|\(require\.main\ ===)""",
    re.IGNORECASE | re.VERBOSE,
)
_FUNCTIONS_NOT_WORTH_TESTING = {"__repr__"}


def is_simple(kind: str) -> bool:
    return bool(_SIMPLE.fullmatch(kind))


def is_compound(kind: str) -> bool:
    return bool(_COMPOUND.fullmatch(kind)) or kind in ruby.COMPOUND


def blocks_of(language: str) -> set[str]:
    return ruby.BLOCKS if language == "ruby" else BLOCKS


def does_something(node: "SgNode", kind: str, parent_kind: str, language: str) -> bool:
    """Whether it is a statement before which a trap can stand."""
    if language == "ruby":
        return ruby.is_statement(node)
    if parent_kind not in BLOCKS and not (parent_kind in _WITHOUT_BLOCK and _is_lone_body(node, kind, language)):
        return False
    if language == "rust" and kind.endswith(("_expression", "macro_invocation")):  # a block's last value
        return True
    if not is_simple(kind):
        return is_compound(kind)
    first = node.child(0)
    first_kind = first.kind() if first and kind == "expression_statement" else ""
    is_docstring = first_kind in ("string", "concatenated_string")
    return not (is_docstring or _LOADS_A_FILE.fullmatch(first_kind) or _DOES_NOTHING.match(node.text()))


def with_trap(statement: "SgNode", has_block: bool, language: str) -> tuple[int, str]:
    """How many of the statement's characters are replaced, and by what."""
    trap = _TRAPS.get(language, _SCRIPT_TRAP)
    if not has_block:
        text = statement.text()
        return len(text), f"{{ {trap} {text} }}"
    if language == "python" and not is_simple(statement.kind()):
        return 0, trap + "\n" + " " * statement.range().start.column
    return 0, f"{trap} "


def is_worth_testing(node: "SgNode", kind: str, first_words: str) -> bool:
    """Logging is not, nor is what only a type checker, a debugger or a start from the shell runs."""
    if kind == "function_definition":
        return field_text(node, "name") not in _FUNCTIONS_NOT_WORTH_TESTING
    is_statement = kind.endswith("_statement") or (kind == "call" and ruby.is_statement(node))
    return not (is_statement and _NOT_WORTH_TESTING.match(first_words))


def _is_lone_body(node: "SgNode", kind: str, language: str) -> bool:
    """As in `if (a) return b;`."""
    if language in ("python", "go", "rust") or not kind.endswith("_statement") or not is_simple(kind):
        return False
    before = node.prev()
    return bool(before and before.text().endswith((")", "else")))
