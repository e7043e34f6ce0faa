"""JSON as small models write it. Whatever is read has one meaning: nothing that is missing is ever made up."""

import contextlib
import json
import re
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import ast

MAX_PYTHON_CHARACTERS = 200_000
_FENCED = re.compile(r"```\w*\s(.*)```", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}


def loose_value(text: str) -> Any:
    """Also takes a code fence, raw line breaks, single quotes, bare keys, a trailing comma, and `name(key=value)`.

    Raises `ValueError`. The repair libraries would close a string that was cut short, and so write half a file.
    """
    import ast

    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    if len(text) > MAX_PYTHON_CHARACTERS:
        raise ValueError("too long to be read as Python")
    try:
        with warnings.catch_warnings(action="ignore"):  # of `\d`, which stays as it is
            return _value_of(ast.parse(text, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, TypeError) as error:
        raise ValueError(error) from None


def strict_arguments(arguments: str) -> str:
    """One JSON object if they can be read as one, and else as they are."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        value = loose_value(arguments)
        if isinstance(value, str):
            value = loose_value(value)
        if isinstance(value, dict):
            return as_json(value)
    return arguments


def as_json(value: object) -> str:
    """Raises `ValueError` for half a surrogate pair, which could be neither sent nor stored."""
    return json.dumps(value, ensure_ascii=False).encode().decode()


def _value_of(node: "ast.expr | None") -> Any:
    import ast

    match node:
        case ast.Name(word) if word in _WORDS:
            return _WORDS[word]
        case ast.Dict(keys, values):
            names = [key.id if isinstance(key, ast.Name) else _value_of(key) for key in keys]
            return dict(zip(names, map(_value_of, values), strict=True))
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value_of, items))
        case ast.Call(ast.Name(name), [], keywords) if all(each.arg for each in keywords):
            return {"name": name, "arguments": {each.arg: _value_of(each.value) for each in keywords}}
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a value")
