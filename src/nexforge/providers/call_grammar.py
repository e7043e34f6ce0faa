"""A llama.cpp grammar under which a reply is either text, or a call of a real tool with its real arguments."""

import json
from collections.abc import Sequence
from typing import Any

from nexforge.providers.messages import ANY_TEXT, FILE_FOLLOWS, FILE_TOOL, Form, ToolSchema

_COMMON = r"""
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,9})?
boolean ::= "true" | "false"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | array | object | "null"
file ::= "```" [a-z]{1,12} "\n" ("`"{0,2} ([^`\n] [^\n]*)? "\n")* "```"
"""
_KINDS = ("string", "integer", "number", "boolean", "array", "object")


def call_grammar(tools: Sequence[ToolSchema], form: Form, last_message: str) -> str:
    """One call at a time, since a small model writes a file in the same breath as it asks to read it.

    It fills in every number that it is offered, so an optional one is null unless `last_message` names it. No key is
    left out: barred from the comma that it expects, the model lengthens the string before it. A file's code block
    must name a language: after a bare fence the model copies the old text.
    """
    tools = [tool for tool in tools if tool.name != form.barred]
    if not tools:
        return f"root ::= {form.text or ANY_TEXT}"
    call = f'"<tool_call>[" ({" | ".join(_call(tool, last_message) for tool in tools)})'
    return f"root ::= {' | '.join(filter(None, [call, form.text]))}{_COMMON}"


def _call(tool: ToolSchema, last_message: str) -> str:
    opening = _literal(f'{{"name": "{tool.name}", "arguments": ')
    if tool.name == FILE_TOOL:
        closing = _literal(', "content": null}}]</tool_call>' + FILE_FOLLOWS)
        return f'{opening} "{{\\"path\\": " string {closing} file'
    return f'{opening} {_arguments(tool, last_message)} "}}]</tool_call>"'


def _arguments(tool: ToolSchema, last_message: str) -> str:
    properties: dict[str, Any] = tool.parameters.get("properties") or {}
    required = tool.parameters.get("required") or []
    pairs = {}
    for name, schema in properties.items():
        is_free = name in required or name in last_message or _kind(schema) == "string"
        pairs[name] = f"{_literal(f'{json.dumps(name)}: ')} {_kind(schema) if is_free else _literal('null')}"
    musts = ' ", " '.join(pair for name, pair in pairs.items() if name in required)
    mays = [pair for name, pair in pairs.items() if name not in required]
    further = " ".join(f'(", " {pair})?' for pair in mays)
    inside = f"{musts} {further}" if musts or not mays else f"(({' | '.join(mays)}) {further})?"
    return f'"{{" {inside} "}}"'


def _kind(schema: Any) -> str:
    return str(schema["type"]) if isinstance(schema, dict) and schema.get("type") in _KINDS else "value"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
