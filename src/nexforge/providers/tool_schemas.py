"""Makes the schemas of tools from outside fit for servers that take only a part of JSON Schema."""

import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from nexforge.providers.messages import ToolSchema

OUTSIDE_PREFIX = "mcp__"
LONGEST_QUOTED_SCHEMA = 1500  # characters
_COMBINERS = ("anyOf", "oneOf", "allOf")
_NOT_AT_THE_TOP = (*_COMBINERS, "not", "enum", "const", "if", "then", "else", "$ref", "$schema", "title")
_TYPES = ("string", "number", "integer", "boolean", "array", "object")

Schema = dict[str, Any]


def as_one_object(schema: Schema) -> Schema:
    """Most servers refuse alternatives at the top. They are merged, and the tool's own server checks the rest."""
    whole = _resolved(schema, schema)
    parts = {name: [_resolved(each, schema) for each in _list(whole.get(name))] for name in _COMBINERS}
    properties: Schema = {}
    for each in (*parts["anyOf"], *parts["oneOf"], *parts["allOf"], whole):
        for name, kind in _dict(each.get("properties")).items():
            is_shared = each is not whole and properties.get(name, kind) != kind
            properties[name] = {"anyOf": [properties[name], kind]} if is_shared else kind
    flat = {key: value for key, value in whole.items() if key not in (*_NOT_AT_THE_TOP, "required")}
    flat |= {"properties": properties, "type": "object"}
    required = [name for each in (whole, *parts["allOf"]) for name in _list(each.get("required"))]
    required = [name for name in properties if name in required]
    if required:
        flat["required"] = required
    choices = [" and ".join(map(str, _list(each.get("required")))) for each in (*parts["anyOf"], *parts["oneOf"])]
    if choices and all(choices):
        flat["description"] = f"{flat.get('description', '')} Give {', or '.join(choices)}.".strip()
    return flat


def as_taken(tools: Sequence[ToolSchema], refused: Collection[str]) -> list[ToolSchema]:
    """A tool whose schema was refused is offered with the plainest one. Refused again, it is left out."""
    kept = [tool for tool in tools if _mark("without", tool) not in refused]
    return [_plainest(tool) if _mark("plain", tool) in refused else tool for tool in kept]


def left_out(tools: Sequence[ToolSchema], refused: Collection[str]) -> list[str]:
    return [tool.name for tool in tools if _mark("without", tool) in refused]


def refused_schemas(words: str, tools: Sequence[ToolSchema], refused: Collection[str]) -> set[str]:
    """What to add to `refused` after a refusal in these words. One that names no tool blames all from outside."""
    sent = [tool for tool in tools if _mark("without", tool) not in refused]
    place = re.search(r"(?:function_declarations|tools)[.\[](\d{1,4})(?!\]\.function_declarations)", words)
    blamed = [tool for tool in sent if tool.name in re.findall(r"[\w-]+", words)]
    blamed = blamed or (sent[int(place[1]) :][:1] if place else [])
    if not blamed and re.search(r"schema|function.parameters|\$ref|anyOf|oneOf", words, re.IGNORECASE):
        blamed = sent
    outside = [tool for tool in blamed if tool.name.startswith(OUTSIDE_PREFIX)]
    untried = {_mark("plain", tool) for tool in outside} - set(refused)
    return untried or {_mark("without", tool) for tool in outside}


def _mark(how: str, tool: ToolSchema) -> str:
    """With a digest, so that a mended schema gets another try."""
    return f"{how} {tool.name} {zlib.crc32(msgspec.json.encode(tool.parameters)):08x}"


def _plainest(tool: ToolSchema) -> ToolSchema:
    """The model still reads the whole schema, in the description."""
    properties = {name: _plain_type(kind, tool.parameters) for name, kind in tool.parameters["properties"].items()}
    quoted = msgspec.json.encode(tool.parameters).decode()[:LONGEST_QUOTED_SCHEMA]
    parameters = {"type": "object", "properties": properties, "required": tool.parameters.get("required", [])}
    return replace(tool, description=f"{tool.description}\nArguments: {quoted}", parameters=parameters)


def _plain_type(schema: Any, root: Schema, is_item: bool = False) -> Schema:
    whole = _resolved(schema, root)
    forms = [whole, *(_resolved(each, root) for name in _COMBINERS for each in _list(whole.get(name)))]
    typed = ((kind, form) for form in forms for kind in _list(form.get("type")) or [form.get("type")])
    kind, form = next((each for each in typed if each[0] in _TYPES), ("string", whole))
    if kind == "array":
        items = {"type": "string"} if is_item else _plain_type(form.get("items"), root, True)
        return {"type": kind, "items": items}
    return {"type": kind}


def _resolved(schema: Any, root: Schema) -> Schema:
    """With one reference within the schema followed."""
    given, target = _dict(schema), root
    if not str(given.get("$ref")).startswith("#/"):
        return given
    for name in given["$ref"].split("/")[1:]:
        target = _dict(target.get(name))
    return target | {key: value for key, value in given.items() if key != "$ref"}


def _dict(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
