"""A request for a model whose server cannot offer it tools: they, the calls and the results all become text."""

import itertools
import json

import msgspec

from nexforge.base.prompts import prompt
from nexforge.base.text import fenced
from nexforge.providers.call_grammar import call_grammar
from nexforge.providers.loose_json import as_json
from nexforge.providers.messages import (
    FILE_FOLLOWS,
    FILE_TOOL,
    AssistantMessage,
    Message,
    Request,
    ToolCall,
    ToolMessage,
    UserMessage,
    images_of,
)


def with_tools_as_text(request: Request, takes_grammar: bool) -> Request:
    """One that must answer is shown no tools, unless a grammar can keep it from calling them and the cache can hold."""
    tools = () if request.must_answer and not takes_grammar else request.tools
    listing = "\n".join(msgspec.json.encode(tool).decode() for tool in tools)
    offer = listing and prompt("text_tools", tools=listing, example=prompt("example_file"))
    allowed = () if request.must_answer else tools
    last_message = request.messages[-1].text if request.messages else ""
    grammar = ""
    if takes_grammar and not request.json_reply:
        grammar = call_grammar(allowed, request.form, last_message)
    messages: list[Message] = []
    for is_model, group in itertools.groupby(request.messages, lambda each: isinstance(each, AssistantMessage)):
        run = list(group)
        if is_model:
            messages += map(_calls_as_text, run)
        else:
            messages.append(_as_one(run))
    return Request(f"{request.system}\n\n{offer}".strip(), messages, json_reply=request.json_reply, grammar=grammar)


def _calls_as_text(message: Message) -> Message:
    if not (isinstance(message, AssistantMessage) and message.calls):
        return message
    return msgspec.structs.replace(
        message, text="\n".join([message.text, *map(_written, message.calls)]).strip(), calls=()
    )


def _written(call: ToolCall) -> str:
    arguments, file = json.loads(call.arguments), ""
    if call.name == FILE_TOOL and isinstance(arguments.get("content"), str):
        file = FILE_FOLLOWS + fenced(arguments["content"].removesuffix("\n"))
        arguments["content"] = None
    return f"<tool_call>{as_json([{'name': call.name, 'arguments': arguments}])}</tool_call>{file}"


def _as_one(messages: list[Message]) -> UserMessage:
    """Such templates want the roles to alternate."""
    texts = []
    for message in messages:
        if isinstance(message, ToolMessage):
            texts.append(f"<tool_response>\n{message.text}\n</tool_response>")
        else:
            texts.append(message.text)
    images = tuple(image for each in messages for image in images_of(each))
    return UserMessage("\n".join(texts), images=images)
