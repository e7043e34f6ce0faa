"""The ways in which one piece of syntax can be made to give a wrong result, in each language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.proof.syntax import field_text

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SWAPS = [("+", "-"), ("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("&&", "||"), ("and", "or")]
_SWAPS += [("in", "not in"), ("is", "is not"), ("<<", ">>"), ("&", "|"), ("+=", "-="), ("&=", "|="), ("++", "--")]
_OPERATORS = {"*": "+", "/": "*", "//": "*", "%": "*", "**": "*", "^": "|", "*=": "+=", "/=": "*="}
_OPERATORS |= dict(_SWAPS) | {second: first for first, second in _SWAPS}
_WITH_OPERATOR = re.compile(
    r"(?:binary|boolean|comparison)_(?:operator|expression)|augmented_assignment\w*|compound_assignment_expr"
)
_CONDITIONAL = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_NUMBER = re.compile(r"integer|float|number|\w*(?:int|integer|float|floating_point|number)_literal")
_STRING = re.compile(r"string_content|string_fragment|\w+_string_literal_content")
_WORD = re.compile(r"\\[uxUN]?\w|%[-\d.]*\w|%\(\w*\)\w|\{[^{}]*\}|\(\?P?[<=]\w+|([^\W\d_])\w*")
_FUNCTION = re.compile(
    r"function_\w+|method_\w+|arrow_function|func_literal|lambda\w*|closure_expression|constructor_\w+"
)
# Nothing inside these is a result.
_DECLARATIVE = re.compile(
    r"(?:import|export_clause|use_|preproc_include|attribute_item|package_)\w*|type|\w+_type|type_\w+|\w*annotation"
)
_DROPPED = {
    "raise_statement",
    "throw_statement",
    "continue_statement",
    "assignment_statement",
    "defer_statement",
    "inc_statement",
    "dec_statement",
}
_WHOLE_NUMBER_TYPE = re.compile(
    r"(?:unsigned |signed |const )*(?:u?int\d*(?:_t)?|[iuf](?:\d+|size)|long(?: long)?|size_t|double|float\d*|short)"
)
# A value of the same type, so that the caller goes on with it and does not raise.
_PYTHON_WRONG = (
    "(lambda v: not v if isinstance(v, bool) else v + 1 if isinstance(v, (int, float)) else 'x' + v[1:-1] if"
    " isinstance(v, str) else v[1:] + v[:1] * 2 if isinstance(v, (list, bytes)) and v else None)(({}))"
)
_SCRIPT_WRONG = (
    "((v{any}) => typeof v == 'boolean' ? !v : typeof v == 'number' ? v + 1 : typeof v == 'string' ?"
    " 'x' + v.slice(1, -1) : Array.isArray(v) ? v.concat(v) : undefined)(({{}}))"
)


@dataclass(frozen=True)
class Wrong:
    """A text to put in a node's place. A lower rank is tried first."""

    rank: int
    node: "SgNode"
    text: str
    shown: str = ""  # for a reader, in place of the text
    was: str = ""  # and in place of the node's


def wrong_results(node: "SgNode", language: str) -> list[Wrong]:
    kind = node.kind()
    if not node.is_named():
        return []
    found = [*_conditions(node, language), *_operators(node), *_returned(node, language), *_dropped(node, language)]
    if text := _constant(node, kind):
        found.append(Wrong(3, node, text))
    return [] if found and _is_declarative(node) else found


def wrong_macro_lines(line: str) -> list[str]:
    """The body of a macro has no syntax tree, so its text is changed."""
    operators = re.finditer(r"==|!=|&&|\|\||(?<= )[-+*<>&|](?= )", line)
    swapped = [line[: each.start()] + _OPERATORS[each[0]] + line[each.end() :] for each in operators]
    return [*swapped, ""] if re.fullmatch(r"\s*[$\w.:]+\(.*\);\s*", line) else swapped


def _conditions(node: "SgNode", language: str) -> Iterator[Wrong]:
    if node.kind() not in _CONDITIONAL:
        return
    condition = node.field("condition") or node.child(2)  # Python's `a if condition else b` names no fields
    if not condition or condition.kind().startswith("let_") or "__name__" in condition.text():
        return
    forms = {"python": ("and False", "or True"), "c": ("&& 0", "|| 1")}.get(language, ("&& false", "|| true"))
    for rank, form, shown in zip((0, 4), forms, ("false", "true"), strict=True):
        text = f"({condition.text()}) {form}"
        yield Wrong(rank, condition, text if language in ("go", "rust") else f"({text})", shown)


def _operators(node: "SgNode") -> Iterator[Wrong]:
    if not _WITH_OPERATOR.fullmatch(node.kind()):
        return
    parts = node.children()
    has_text = any("string" in part.kind() or part.kind() in ("list", "tuple") for part in parts)
    for position, part in enumerate(parts[1:-1], 1):
        other = "" if part.is_named() else _OPERATORS.get(" ".join(part.text().split()), "")
        if other and not (has_text and other[0] in "-+*"):
            texts = [each.text() for each in parts]
            texts[position] = other
            shown = " ".join(texts)
            yield Wrong(1, part, other, shown, node.text())


def _constant(node: "SgNode", kind: str) -> str:
    is_boolean = kind in ("true", "false", "boolean_literal")
    text = ""
    if is_boolean or node.is_leaf() or "string" in kind:
        text = node.text()
    if is_boolean:
        return {"true": "false", "false": "true", "True": "False", "False": "True"}.get(text, "")
    if kind == "regex_pattern":
        return "(?!)"
    if _NUMBER.fullmatch(kind) and (
        digits := re.match(r"0[xX][\da-fA-F]{1,15}\b|(?:0(?![\dxXbBoO])|[1-9]\d{0,17})", text)
    ):
        number = int(digits[0], 0)
        return f"{number + 1 if number < 100 else number - 1}{text[digits.end() :]}"
    if _STRING.fullmatch(kind) and not _is_prose(node):
        changed = _WORD.sub(_with_other_first_letter, text)
        return changed if changed != text else f"x{text}"
    return ""


def _returned(node: "SgNode", language: str) -> Iterator[Wrong]:
    values = []
    if "return_" in node.kind():
        values = [each for each in node.children() if each.is_named() and "comment" not in each.kind()]
    if node.kind() == "arrow_function" and (body := node.field("body")) and body.kind() != "statement_block":
        values = [body]
    if node.kind() == "function_item" and (body := node.field("body")):
        values = [
            each for each in body.children()[-2:-1] if re.search("_expression|identifier|macro_invocation", each.kind())
        ]
    if len(values) != 1 or (values[0].is_leaf() and values[0].kind() != "identifier"):
        return
    if form := _wrong_value_form(node, language):
        yield Wrong(2, values[0], form.replace("{}", values[0].text(), 1), "a wrong value")


def _wrong_value_form(node: "SgNode", language: str) -> str:
    if language == "python":
        return _PYTHON_WRONG
    if language in ("javascript", "typescript", "tsx"):
        return _SCRIPT_WRONG.format(any="" if language == "javascript" else ": any")
    function = next((each for each in (node, *node.ancestors()) if _FUNCTION.fullmatch(each.kind())), None)
    if not function or field_text(function, "declarator").startswith("*"):
        return ""
    declared = "".join(field_text(function, name) for name in ("type", "result", "return_type"))
    if "bool" in declared.lower() and declared.isidentifier():
        return "!({})"
    if _WHOLE_NUMBER_TYPE.fullmatch(declared):
        return "({}) + 1"
    return '({}) + "x"' if declared in ("string", "String", "std::string") else ""


def _dropped(node: "SgNode", language: str) -> Iterator[Wrong]:
    if node.kind() not in _DROPPED and not (node.kind() == "expression_statement" and _has_an_effect(node)):
        return
    if any(_FUNCTION.fullmatch(each.kind()) for each in node.ancestors()):
        # The statement stays where it cannot run, so that no variable of it becomes unused.
        guard = {"go": "if false", "rust": "if false", "c": "if (0)"}.get(language, "if (false)")
        skipped = f"{{ {guard} {{ {node.text()} }} }}"
        yield Wrong(2, node, "pass" if language == "python" else skipped, "dropped")


def _has_an_effect(statement: "SgNode") -> bool:
    """Python's first assignment to a name is left, since without it the name's next use would raise."""
    inner = statement.child(0)
    if not inner or not re.search("call|invocation|assignment|update|await|return_expression", inner.kind()):
        return False
    if inner.kind() != "assignment":
        return not inner.text().startswith(("super", "this("))
    target, start = field_text(inner, "left"), statement.range().start.index
    function = next((each for each in statement.ancestors() if each.kind() == "function_definition"), None)
    earlier = function.text()[: start - function.range().start.index] if function else ""
    return "[" in target or bool(re.search(rf"(?<![\w.]){re.escape(target)}\b", earlier))


def _is_prose(string_part: "SgNode") -> bool:
    """A docstring, a directive such as "use strict", or the name of a module."""
    outer = string_part.ancestors()[1:3]
    if outer and outer[0].kind() in ("expression_statement", "export_statement"):
        return True
    return any(each.text().startswith(("require(", "import(", "__all__")) for each in outer)


def _is_declarative(node: "SgNode") -> bool:
    return any(_DECLARATIVE.fullmatch(each.kind()) and each.kind() != "type_spec" for each in node.ancestors()[:4])


def _with_other_first_letter(word: re.Match[str]) -> str:
    if not word[1]:
        return word[0]
    letter = "y" if word[1] == "x" else "x"
    return letter + word[0][1:]
