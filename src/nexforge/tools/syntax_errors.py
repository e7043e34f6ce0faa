"""Finds the syntax error that an edit has brought into a file, so that the model hears of it at once."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from typing import NamedTuple

from nexforge.base.syntax_trees import MAX_PARSED_CHARACTERS, language_of, tree_of
from nexforge.base.text import one_line
from nexforge.events import SYNTAX_ERROR

MAX_QUOTED_CHARACTERS = 120
# Their programs take comments and trailing commas.
_LENIENT_JSON = re.compile(r"\.jsonc$|(^|/)(\.[^/]+/|\.|[tj]sconfig|devcontainer|deno\.|biome\.|turbo\.|tslint\.)")
_BEYOND_JSON = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|/\*(?s:.*?)(?:\*/|\Z)')
_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*")|,(?=\s*+[\]}])')
_MACRO = re.compile(r"\b(?!NULL\b)[A-Z_][A-Z\d_]{2}|\b__|^\s*#\s*(?!include)")
_NO_CODE_IN_C = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|//.*|/\*(?s:.*?)(?:\*/|\Z)""")
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")  # as in Helm, Ansible and Rails. It is YAML only once it is filled in


class _Flaw(NamedTuple):
    line: int  # from 1
    why: str = ""


def new_syntax_error(name: str, before: str, after: str, mask: Callable[[str], str]) -> str:
    """A sentence for the model, or nothing. What the parser disliked before the edit too is not told."""
    find = _finder_for(name)
    if not (find and after) or max(len(before), len(after)) > MAX_PARSED_CHARACTERS:
        return ""
    try:
        flaws = find(name, after)
        old_flaws = find(name, before) if flaws and before else []
    except (RecursionError, MemoryError):  # nested more deeply than a parser goes
        return ""
    if find is _in_tree and len(flaws) <= len(old_flaws):  # an edited line may hold a macro or newer syntax
        return ""
    old_lines = {_line(before, flaw) for flaw in old_flaws}
    flaw = next((each for each in flaws if _line(after, each) not in old_lines), None)
    if not flaw:
        return ""
    why = f" ({flaw.why})" if flaw.why else ""
    doubt = ", unless a macro explains it" if _is_c(name) else ""
    quoted = one_line(mask(_line(after, flaw)), MAX_QUOTED_CHARACTERS)
    return f"{name} {SYNTAX_ERROR} at line {flaw.line}{why}{doubt}: {quoted}".removesuffix(": ")


def _line(text: str, flaw: _Flaw) -> str:
    lines = text.split("\n")
    return lines[min(flaw.line, len(lines)) - 1].strip()


def _finder_for(name: str) -> Callable[[str, str], list[_Flaw]] | None:
    suffix = name.rpartition(".")[2].lower()
    own = {"py": _in_python, "json": _in_json, "jsonc": _in_json, "toml": _in_toml, "yaml": _in_yaml, "yml": _in_yaml}
    return own.get(suffix) or (_in_tree if language_of(name) else None)


def _in_tree(name: str, text: str) -> list[_Flaw]:
    root = tree_of(name, text)
    if not root:
        return []
    flaws = []
    for node in root.find_all(any=[{"kind": "ERROR"}, {"regex": r"\A\z"}]):
        if node.kind() == "ERROR":
            flaws.append(_Flaw(node.range().start.line + 1))
        elif not node.is_named() or node.kind().endswith("identifier"):  # the parser has made it up, to go on
            flaws.append(_Flaw(node.range().start.line + 1, f"`{node.kind()}` is missing"))
    return _without_macros(flaws, text) if _is_c(name) else flaws


def _is_c(name: str) -> bool:
    return language_of(name) in ("c", "cpp")


def _without_macros(flaws: list[_Flaw], text: str) -> list[_Flaw]:
    """The parser expands none, so what it dislikes near one counts only if the brackets do not add up either."""
    code = _NO_CODE_IN_C.sub("", text)
    if any(code.count(opening) != code.count(closing) for opening, closing in ("{}", "()", "[]")):
        return flaws
    lines = text.split("\n")
    return [each for each in flaws if not any(map(_MACRO.search, lines[max(each.line - 3, 0) : each.line + 1]))]


def _in_python(name: str, text: str) -> list[_Flaw]:
    """The project's Python may be newer than ours, so the tree's parser must agree. That one overlooks indentation."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        if isinstance(error, IndentationError) or _in_tree(name, text):
            return [_Flaw(error.lineno or 1, error.msg)]
    except ValueError as error:
        return [_Flaw(1, str(error))]
    return []


def _in_json(name: str, text: str) -> list[_Flaw]:
    if _LENIENT_JSON.search(name.lower()):
        for extra in (_BEYOND_JSON, _TRAILING_COMMA):
            text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return [_Flaw(error.lineno, error.msg)]
    return []


def _in_toml(name: str, text: str) -> list[_Flaw]:
    try:
        tomllib.loads(text)
    except ValueError as error:
        why, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        return [_Flaw(int(line[1]) if line else text.rstrip().count("\n") + 1, why)]
    return []


def _in_yaml(name: str, text: str) -> list[_Flaw]:
    import yaml

    try:
        for _ in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        if error.problem_mark and not _TEMPLATE.search(text):
            return [_Flaw(error.problem_mark.line + 1, error.problem or "")]
    except yaml.YAMLError as error:
        return [_Flaw(1, one_line(str(error), 100))]
    return []
