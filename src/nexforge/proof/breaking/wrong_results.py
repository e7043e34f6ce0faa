"""The ways in which one piece of syntax can be made to give a wrong result, in each language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.base.syntax_trees import field_text
from nexforge.proof.breaking import ruby
from nexforge.proof.breaking.statements import BLOCKS

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SWAPS = [("+", "-"), ("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("&&", "||"), ("and", "or")]
_SWAPS += [("in", "not in"), ("is", "is not"), ("<<", ">>"), ("&", "|"), ("+=", "-="), ("&=", "|="), ("++", "--")]
_OPERATORS = {"*": "+", "/": "*", "//": "*", "%": "*", "**": "*", "^": "|", "*=": "+=", "/=": "*="}
_OPERATORS |= dict(_SWAPS) | {second: first for first, second in _SWAPS}
_WITH_OPERATOR = re.compile(
    r"(?:binary|boolean|comparison)_(?:operator|expression)|augmented_assignment\w*|compound_assignment_expr"
    r"|binary|operator_assignment"
)
_CONDITIONAL = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_CONDITIONAL |= {"else_if_clause", *ruby.CONDITIONAL}
_NUMBER = re.compile(r"integer|float|number|\w*(?:int|integer|float|floating_point|number)_literal")
_STRING = re.compile(r"string_content|string_fragment|\w+_string_literal_content")
# Escapes and placeholders come first, so that they are left as they are.
_WORD = re.compile(r"\\(?:x..|u\w{4}|U\w{8}|.)|%[-\d.]*\w|%\(\w*\)\w|\{[^{}]*\}|\(\?P?[<=]\w+|([^\W\d_])\w*")
_FUNCTION = re.compile(
    r"function_\w+|method_\w+|arrow_function|func_literal|lambda\w*|closure_expression|constructor_\w+|anonymous_function"
)
# Nothing inside these is a result.
_DECLARATIVE = re.compile(
    r"(?:import|export_clause|use_|preproc_include|attribute_item|package_|interface_|ambient_)\w*|type|\w+_type"
    r"|type_(?!switch|case|conversion|assertion|cast)\w+|\w*annotation"
    r"|namespace_use_declaration|declare_statement|attribute_list|(?:require|include)(?:_once)?_expression"
)
_DROPPED = {
    "raise_statement",
    "throw_statement",
    "continue_statement",
    "assignment_statement",
    "defer_statement",
    "inc_statement",
    "dec_statement",
    "echo_statement",
    "unset_statement",
}
# For each kind of node, the field that holds a value which it hands on.
_HANDED_ON = {"assignment": "right", "variable_declarator": "value"}
_HAS_BREAKS_OF_ITS_OWN = re.compile(
    r"integer|float|number|string|true|false|simple_symbol|right_assignment_list|splat_argument|lambda|arrow_function|function\w*|class|assignment|yield|regex"
)
_NOTHING = {"python": "None", "javascript": "undefined", "typescript": "undefined", "tsx": "undefined"}
_NOTHING |= {"ruby": "nil", "php": "null"}
_WHOLE_NUMBER_TYPE = re.compile(
    r"(?:unsigned |signed |const )*(?:u?int\d*(?:_t)?|[iuf](?:\d+|size)|long(?: long)?|size_t|double|float\d*|short)"
)
# A value of the same type, so that the caller goes on with it and does not raise. A text of several lines is reversed,
# since a test of a page or a report asserts only that some words are in it.
_PYTHON_WRONG = (
    "(lambda v: not v if isinstance(v, bool) else v + 1 if isinstance(v, (int, float)) else"
    " 'x' + v[1:-1][:: -1 if '\\n' in v else 1] if isinstance(v, str) else"
    " v[1:] + v[:1] * 2 if isinstance(v, (list, bytes)) and v else True if v is None"
    " else None)(({}))"
)
_SCRIPT_WRONG = (
    "((v{any}) => typeof v == 'boolean' ? !v : typeof v == 'number' ? v + 1 : typeof v == 'string' ?"
    " 'x' + (v.indexOf('\\n') < 0 ? v.slice(1, -1) : v.slice(1, -1).split('').reverse().join('')) :"
    " Array.isArray(v) && v.length ? v.concat(v) : v == null ? true : undefined)(({{}}))"
)
_PHP_WRONG = (
    "(static function ($v) { return is_bool($v) ? !$v : (is_int($v) || is_float($v) ? $v + 1 : (is_string($v) ?"
    " 'x' . (strpos($v, chr(10)) === false ? substr($v, 1, -1) : strrev(substr($v, 1, -1))) :"
    " (is_array($v) ? ($v ? array_slice($v, 1) : [0]) :"
    " ($v === null ? true : null)))); })({})"
)
# For any other declared type, such as a class, PHP itself would refuse a wrong value, whatever the tests assert.
_PHP_PLAIN_TYPE = re.compile(r"|\??(?:bool|int|float|string|array|iterable|mixed)|\?.+|.*\bnull\b.*")


@dataclass(frozen=True)
class Wrong:
    """A text to put in a node's place. A lower rank is tried first."""

    rank: int
    node: "SgNode"
    text: str
    shown: str = ""  # for a reader, in place of the text
    was: str = ""  # and in place of the node's


def wrong_results(node: "SgNode", kind: str, language: str, is_in_function: bool) -> list[Wrong]:
    found = [*_conditions(node, kind, language), *_operators(node, kind, language), *_returned(node, kind, language)]
    if is_in_function:
        found += [*_dropped(node, kind, language), *_handed_on(node, kind, language), *_loops(node, kind, language)]
    if text := _constant(node, kind):
        found.append(Wrong(3, node, text))
    return found


def is_declarative(kind: str) -> bool:
    return bool(_DECLARATIVE.fullmatch(kind))


def wrong_macro_lines(line: str) -> list[str]:
    """The body of a macro has no syntax tree, so its text is changed."""
    operators = re.finditer(r"==|!=|&&|\|\||(?<= )[-+*<>&|](?= )", line)
    swapped = [line[: each.start()] + _OPERATORS[each[0]] + line[each.end() :] for each in operators]
    return [*swapped, ""] if re.fullmatch(r"\s*[$\w.:]+\(.*\);\s*", line) else swapped


def _conditions(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    if kind not in _CONDITIONAL:
        return
    condition = node.field("condition") or _parts(node)[1]  # Python's `a if condition else b` names no fields
    if condition.kind().startswith("let_") or "__name__ ==" in condition.text():
        return
    forms = {"python": ("and False", "or True"), "c": ("&& 0", "|| 1")}.get(language, ("&& false", "|| true"))
    for rank, form, shown in zip((0, 4), forms, ("false", "true"), strict=True):
        text = f"({condition.text()}) {form}"
        yield Wrong(rank, condition, text if language in ("go", "rust") else f"({text})", shown)


def _loops(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    if language not in _NOTHING:
        return
    if kind in ("for_statement", "for_in_statement", "for_in_clause") and (items := node.field("right")):
        yield Wrong(2, items, "[]", "no items")
    elif kind == "foreach_statement":
        yield Wrong(2, _parts(node)[0], "[]", "no items")
    elif kind in ("while", "until") and (condition := node.field("condition")):
        yield Wrong(0, condition, str(kind == "until").lower())
    elif kind == "while_statement" and (condition := node.field("condition")):
        yield Wrong(0, condition, "False" if language == "python" else "(false)", "false")


def _operators(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    if not _WITH_OPERATOR.fullmatch(kind):
        return
    parts = node.children()
    has_text = any("string" in part.kind() or part.kind() in ("list", "tuple") for part in parts)
    for position, part in enumerate(parts[1:-1], 1):
        other = "" if part.is_named() else _OPERATORS.get(" ".join(part.text().split()), "")
        is_pythons_own = other[:1].isalpha() and language not in ("python", "ruby", "php")
        is_no_opposite = language == "ruby" and other in (">>", "!==")  # there `<<` appends, and `===` has none
        if other and not (is_pythons_own or is_no_opposite) and not (has_text and other[0] in "-+*"):
            texts = [each.text() for each in parts]
            texts[position] = other
            shown = " ".join(texts)
            yield Wrong(1, part, other, shown, node.text())


def _constant(node: "SgNode", kind: str) -> str:
    is_boolean = kind in ("true", "false", "boolean_literal", "boolean")
    text = ""
    if is_boolean or node.is_leaf() or "string" in kind:
        text = node.text()
    if is_boolean:
        return {"true": "false", "false": "true", "True": "False", "False": "True"}.get(text, "")
    if kind == "simple_symbol" and text[1:2].isalpha():
        return f":x{text[1:]}"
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


def _parts(node: "SgNode") -> list["SgNode"]:
    return [each for each in node.children() if each.is_named() and "comment" not in each.kind()]


def _returned(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    if language == "ruby":
        if returned := ruby.returned_by(node):
            yield Wrong(2, returned, ruby.WRONG_VALUE.replace("{}", returned.text(), 1), "a wrong value")
        return
    values = []
    if "return_" in kind or (kind == "yield" and not node.text().startswith("yield from")):
        values = _parts(node)
    if kind == "arrow_function" and (body := node.field("body")) and body.kind() != "statement_block":
        values = [body]
    if kind == "function_item" and (body := node.field("body")):
        values = [
            each for each in body.children()[-2:-1] if re.search("_expression|identifier|macro_invocation", each.kind())
        ]
    if len(values) != 1:
        return
    value = values[0]
    if value.is_leaf() and value.kind() not in ("identifier", "none", "null", "undefined", "this"):
        return
    if form := _wrong_value_form(node, language):
        yield Wrong(2, value, form.replace("{}", value.text(), 1), "a wrong value")
    if language == "go":
        yield from _go_zero_values(node, _parts(value), has_other_break=bool(form))
    if language in _NOTHING and value.kind().startswith(("call", "await")):  # it may be made only for what it does
        yield Wrong(3, value, _NOTHING[language], "not called")


def _go_zero_values(statement: "SgNode", values: list["SgNode"], has_other_break: bool) -> Iterator[Wrong]:
    function = next((each for each in statement.ancestors() if _FUNCTION.fullmatch(each.kind())), None)
    result = function.field("result") if function else None
    if not result:
        return
    types = [result.text()]
    if result.kind() == "parameter_list":
        types = [field_text(each, "type") for each in _parts(result)]
    if [each.kind() for each in values] == ["call_expression"]:  # it may be made only for what it does
        zeros = ", ".join(f"_ {name}" for name in types)
        skipped = f"func() ({zeros}) {{ if false {{ return {values[0].text()} }}; return }}()"
        yield Wrong(3, values[0], skipped, "not called")
    if has_other_break or len(types) != len(values):
        return
    for value, name in zip(values, types, strict=True):
        if value.text() not in ("nil", "0", '""', "false", "true"):
            zero = f"func({name}) (zero {name}) {{ return }}({value.text()})"
            yield Wrong(2, value, zero, "a zero value")


def _handed_on(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    value = node.field(_HANDED_ON[kind]) if kind in _HANDED_ON and language in _NOTHING else None
    if value and not _HAS_BREAKS_OF_ITS_OWN.fullmatch(value.kind()) and not value.text().startswith("require("):
        yield Wrong(3, value, _wrong_value_form(node, language).replace("{}", value.text(), 1), "a wrong value")


def _wrong_value_form(node: "SgNode", language: str) -> str:
    if language == "python":
        return _PYTHON_WRONG
    if language == "ruby":
        return ruby.WRONG_VALUE
    if language in ("javascript", "typescript", "tsx"):
        return _SCRIPT_WRONG.format(any="" if language == "javascript" else ": any")
    function = next((each for each in (node, *node.ancestors()) if _FUNCTION.fullmatch(each.kind())), None)
    if language == "php":
        return _PHP_WRONG if function and _PHP_PLAIN_TYPE.fullmatch(field_text(function, "return_type")) else ""
    if not function or field_text(function, "declarator").startswith("*"):
        return ""
    declared = "".join(field_text(function, name) for name in ("type", "result", "return_type"))
    if "bool" in declared.lower() and declared.isidentifier():
        return "!({})"
    if _WHOLE_NUMBER_TYPE.fullmatch(declared):
        return "({}) + 1"
    return '({}) + "x"' if declared in ("string", "String", "std::string") else ""


def _dropped(node: "SgNode", kind: str, language: str) -> Iterator[Wrong]:
    if language == "ruby":
        if ruby.has_an_effect(node):
            yield Wrong(2, node, f"(({node.text()}) if false)", "dropped")
        return
    is_early_return = kind == "return_statement" and not _parts(node) and language in _NOTHING
    is_way_out = is_early_return or (kind == "break_statement" and language == "python")
    if not (kind in _DROPPED or is_way_out or (kind == "expression_statement" and _has_an_effect(node))):
        return
    parent = node.parent()
    if language == "go" and parent and parent.kind() not in BLOCKS:  # as in the head of a `for`
        return
    # The statement stays where it cannot run, so that no variable of it becomes unused.
    guard = {"go": "if false", "rust": "if false", "c": "if (0)"}.get(language, "if (false)")
    skipped = f"{{ {guard} {{ {node.text()} }} }}"
    yield Wrong(2, node, "pass" if language == "python" else skipped, "dropped")


def _has_an_effect(statement: "SgNode") -> bool:
    """Python's first assignment to a name is left, since without it the name's next use would raise."""
    inner = statement.child(0)
    if not inner or not re.search(
        "call|invocation|assignment|update|await|(?:return|throw|yield)_expression", inner.kind()
    ):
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
    return any(field_text(each, "function") in ("require", "import", "cast", "typing.cast") for each in outer)


def _with_other_first_letter(word: re.Match[str]) -> str:
    if not word[1]:
        return word[0]
    letter = "y" if word[1] == "x" else "x"
    return letter + word[0][1:]
