"""A tool's result that the model has already is not sent again."""

import posixpath
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from nexforge.agent.shown_files import SHORTEST, texts_shown
from nexforge.agent.toolbox import arguments_of
from nexforge.base.prompts import prompt
from nexforge.providers.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage

LOOKED_BACK = 2000  # messages
_NOTES = ("same_result", "as_written", "as_attached")


def unless_known(call: ToolCall, result: ToolMessage, context: Sequence[Message]) -> ToolMessage:
    """Only the newest earlier result counts, so that the note can mean but one thing."""
    if len(result.text) < SHORTEST or result.images:
        return result
    known, note = next(_earlier_results(call, context[-LOOKED_BACK:]), ("", ""))
    if known != result.text:
        return result
    verdict = known.partition("\n")[0][:100] + "\n" if result.has_failed else ""
    return replace(result, text=verdict + prompt(note))


def _earlier_results(call: ToolCall, context: Sequence[Message]) -> Iterator[tuple[str, str]]:
    """What the model has of this call's answer, newest first, each with the note that points to it."""
    asked, results = _plain_arguments(call), {}
    whole_file = asked["path"] if call.name == "read_file" and set(asked) == {"path"} else None
    for message in reversed(context):
        if isinstance(message, ToolMessage):
            results[message.call_id] = message
        elif isinstance(message, UserMessage) and whole_file:
            for part in (message.attached, message.text):
                yield from ((text, "as_attached") for text in reversed(texts_shown(str(whole_file), part)))
        for earlier in reversed(message.calls) if isinstance(message, AssistantMessage) else ():
            if (told := results.pop(earlier.id, None)) is None:
                continue
            if earlier.name == call.name and _plain_arguments(earlier) == asked and not _is_note(told.text):
                yield told.text, "same_result"
            elif whole_file and earlier.name == "write_file" and not told.has_failed:
                written = _plain_arguments(earlier)
                if written.get("path") == whole_file:
                    yield str(written.get("content")).removesuffix("\n"), "as_written"


def _is_note(told: str) -> bool:
    """It may follow an error's first line, and a warning may follow it."""
    return not set(map(prompt, _NOTES)).isdisjoint(told[:SHORTEST].split("\n")[:2])


def _plain_arguments(call: ToolCall) -> dict[str, object]:
    given = {name: value for name, value in (arguments_of(call) or {}).items() if value}
    if isinstance(given.get("path"), str):
        return given | {"path": posixpath.normpath(given["path"])}
    return given
