"""Tool calls that reach us as text, because the model has no other way or its server did not recognise them."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from nexforge.providers.loose_json import as_json, loose_value, strict_arguments
from nexforge.providers.messages import FILE_TOOL, AssistantMessage, ToolCall, ToolSchema
from nexforge.providers.reply_builder import new_call_id

MAX_WRITTEN_CALLS = 20
UNREADABLE = "unreadable"  # the name of a call whose own cannot be made out

_DSML = r"[｜|]{1,2}DSML[｜|]{1,2}[ ]?"  # DeepSeek's prefix
_OWN = rf"(?:{_DSML})?"
_MARKUP = re.compile(rf"(?=</?{_DSML})")
_WRAPPER = rf"{_OWN}(?:tool_calls?|function_calls?|calls)"
_OPENER = rf"<{_WRAPPER}>|<function=|<{_OWN}invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>"
_FENCE = re.compile(r"[ \t]*(```|~~~)")
# In the middle of a sentence, a tag is only spoken of.
_START = re.compile(rf"(?:^[ \t]*|(?<=[.:!。：！])[ \t]*)(?={_OPENER})")
_BLOCK = re.compile(
    rf"""\s*(?:(?>(?:</?{_WRAPPER}>\s*)*)
               <(?:function=|{_OWN}invoke\ name=")(?P<name>[\w.-]+)"?>(?P<tagged>.*?)
               (?:(?P<closed></(?:function|{_OWN}invoke)>)|\Z)(?:\s*</{_WRAPPER}>)*
             |(?:<{_WRAPPER}>|\[TOOL_CALLS\]|<\|python_tag\|>)(?P<value>.*?)
               (?:(?<=[}}\])`])\s*+(?:</{_WRAPPER}>|(?=<{_WRAPPER}>))|\Z))""",
    re.DOTALL | re.VERBOSE,
)
_PARAMETER = re.compile(
    rf'<(?:parameter=|{_OWN}parameter name=")(?P<key>\w+)[^>]*>(?P<value>.*?)(?:</{_OWN}parameter>|\Z)', re.DOTALL
)
# The block must end the reply, or a fence inside the file could be taken for its end.
_FILE = re.compile(r"\s*+(?:[^`<\n]*\n+)?(?P<fence>`{3,}+)\w*\n(?P<content>(?:(?!<tool_).*\n)*)(?P=fence)\s*")
_NAME = re.compile(r"""["']?name["']?\s*:\s*["']([\w.-]+)""")

Written = tuple[str, str]  # a name, and arguments that may be no JSON


def with_calls_made_plain(reply: AssistantMessage, tools: Sequence[ToolSchema]) -> AssistantMessage:
    """As if the model had called its tools properly. DeepSeek's markup is a call even where no tool was offered."""
    markup = _first_outside_code(reply.text, _MARKUP) if "DSML" in reply.text else None
    if reply.calls:
        calls = (replace(call, arguments=strict_arguments(call.arguments)) for call in reply.calls)
        return replace(reply, text=reply.text[:markup], calls=tuple(calls))
    known = {tool.name: tool for tool in tools}
    if markup is not None:
        text, written = reply.text[:markup].strip(), _tagged(reply.text, markup, known)[1]
        written = written or [(UNREADABLE, reply.text[markup:])]
    elif not tools or reply.blocks:
        return reply
    elif (start := _first_outside_code(reply.text, _START)) is not None:
        text, written = _tagged(reply.text, start, known)
    else:
        text, written = "", _whole_reply(reply.text, known)
    if not written and not text:
        return reply
    unique = list(dict.fromkeys(written))[:MAX_WRITTEN_CALLS]
    return replace(reply, text=text, calls=tuple(ToolCall(new_call_id(), *each) for each in unique))


def _tagged(text: str, start: int, known: Mapping[str, ToolSchema]) -> tuple[str, list[Written]]:
    """The text before the calls, and the calls. What follows them is the model's guess at their results."""
    written: list[Written] = []
    position = start
    while len(written) < MAX_WRITTEN_CALLS and (block := _BLOCK.match(text, position)):
        position = block.end()
        if block["name"]:
            arguments = _parameters(block["tagged"], known.get(block["name"]))
            written.append((block["name"], arguments if block["closed"] else block[0]))
        else:
            written += _calls_in(block["value"])
    if written and written[-1][0] == FILE_TOOL and (file := _FILE.fullmatch(text, position)):
        written[-1] = FILE_TOOL, _with_content(written[-1][1], file["content"])
    return (text[:start] + ("" if written else text[position:])).strip(), written


def _with_content(arguments: str, content: str) -> str:
    with contextlib.suppress(ValueError, TypeError):
        return as_json({"content": content} | {k: v for k, v in dict(loose_value(arguments)).items() if v is not None})
    return arguments


def _first_outside_code(text: str, place: re.Pattern[str]) -> int | None:
    """Where a match ends. One in a code block or a quotation is only spoken of."""
    position, fence = 0, ""
    for line in text.splitlines(keepends=True):
        if edge := _FENCE.match(line):
            fence = "" if edge[1] == fence else fence or edge[1]
        elif not fence and (found := place.search(line)) and not _is_quoted(line[: found.end()]):
            return position + found.end()
        position += len(line)
    return None


def _is_quoted(start_of_line: str) -> bool:
    return start_of_line.lstrip().startswith(">") or start_of_line.count("`") % 2 == 1


def _calls_in(text: str) -> list[Written]:
    """One that cannot be read is still a call, so that the model is told."""
    with contextlib.suppress(ValueError, TypeError):
        return _calls_of(loose_value(text))
    named = _NAME.search(text)
    return [(named[1] if named else UNREADABLE, f"<{text}")]


def _whole_reply(text: str, known: Mapping[str, ToolSchema]) -> list[Written]:
    """Without tags it is a call only if the reply holds nothing else, and every name is a tool's."""
    with contextlib.suppress(ValueError, TypeError):
        written = _calls_of(loose_value(text), must_have_arguments=True)
        if all(name in known for name, _ in written):
            return written
    return []


def _calls_of(value: Any, must_have_arguments: bool = False) -> list[Written]:
    written = []
    for each in value if isinstance(value, list) else [value]:
        call = each["function"] if isinstance(each, dict) and isinstance(each.get("function"), dict) else each
        if not (isinstance(call, dict) and isinstance(call.get("name"), str) and call["name"].isascii()):
            raise ValueError("not a call")
        key = next((key for key in ("arguments", "parameters", "args", "input") if key in call), None)
        if "description" in call or (must_have_arguments and not key):
            raise ValueError("it tells of a tool, and calls none")
        if key:
            arguments = call[key] or {}
        else:
            arguments = {name: given for name, given in call.items() if name != "name"}
        written.append((call["name"], strict_arguments(as_json(arguments))))
    return written


def _parameters(tagged: str, tool: ToolSchema | None) -> str:
    """Between such tags a string stands as it is, and anything else as JSON."""
    kinds = tool.parameters.get("properties", {}) if tool else {}
    arguments: dict[str, Any] = {}
    for found in _PARAMETER.finditer(tagged):
        key, value = found["key"], found["value"]
        arguments[key] = value.removeprefix("\n").removesuffix("\n") if found[0].startswith("<parameter=") else value
        if isinstance(kinds.get(key), dict) and kinds[key].get("type", "string") != "string":
            with contextlib.suppress(ValueError):
                arguments[key] = loose_value(value)
    with contextlib.suppress(ValueError, TypeError):
        return as_json(arguments) if arguments else strict_arguments(tagged)
    return tagged
