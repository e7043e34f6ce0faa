"""OpenAI's Responses. The server stores nothing, so the reasoning comes encrypted and goes back in each request."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.events import Emit, Role
from nexforge.providers.caching import cache_key_of
from nexforge.providers.dialects import Body, Options, field_named_in
from nexforge.providers.dialects.patch_calls import (
    AS_BUILT_IN,
    PATCH_ITEM,
    PATCH_TOOL,
    Operation,
    arguments_for,
    as_patch_item,
)
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import ServerError
from nexforge.providers.messages import (
    AssistantMessage,
    Block,
    Message,
    Request,
    ToolCall,
    ToolMessage,
    ToolSchema,
    UserMessage,
)
from nexforge.providers.reply_builder import OpenCall, ReplyBuilder
from nexforge.providers.token_counts import counts_in

PATH = "/responses"
# For each of our levels, the efforts to try in turn. Each model takes only some.
_EFFORTS = {"off": ("none", "low"), "low": ("low",), "high": ("high",), "max": ("max", "xhigh", "high")}
_OPTIONAL_FIELDS = {"include", "max_output_tokens", "tool_choice", "reasoning", "prompt_cache_key"}
_CALL_ITEMS = ("function_call", PATCH_ITEM)
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def body(request: Request, endpoint: Endpoint, options: Options) -> Body:
    has_patch_items = AS_BUILT_IN not in options.refused and any(tool.name == PATCH_TOOL for tool in request.tools)
    # The system prompt is a message, since JSON mode looks for the word "json" in the messages alone.
    items = [{"role": "system", "content": request.system}, *_all_items(request.messages, has_patch_items)]
    fields: Body = {"model": endpoint.model, "input": items, "stream": True, "store": False}
    fields["include"] = ["reasoning.encrypted_content"]
    if endpoint.traits.takes_cache_key:
        fields["prompt_cache_key"] = cache_key_of(request)
    efforts = [each for each in _EFFORTS[options.thinking] if f"reasoning.effort={each}" not in options.refused]
    reasoning = {"effort": efforts[0]} if efforts else {}
    if options.thinking != "off" and "reasoning.summary" not in options.refused:
        reasoning["summary"] = "auto"
    if reasoning:
        fields["reasoning"] = reasoning
    if options.reply_cap:
        fields["max_output_tokens"] = options.reply_cap
    if request.tools:
        fields["tools"] = [_tool(tool, has_patch_items) for tool in request.tools]
        if request.must_answer:
            fields["tool_choice"] = "none"
    if request.json_reply:
        fields["text"] = {"format": {"type": "json_object"}}
    return {name: value for name, value in fields.items() if name not in options.refused}


def refused_part(words: str, sent: Body) -> str:
    reasoning = sent.get("reasoning", {})
    if {"type": PATCH_TOOL} in sent.get("tools", ()) and re.search(r"apply_patch|\btools?\b", words):
        return AS_BUILT_IN
    if "summary" in reasoning and "summar" in words:
        return "reasoning.summary"
    if "effort" in reasoning and "effort" in words:
        return f"reasoning.effort={reasoning['effort']}"
    if "include" in sent and "Encrypted content is not supported" in words:
        return "include"
    return field_named_in(words, _OPTIONAL_FIELDS & set(sent))


def _all_items(messages: Sequence[Message], has_patch_items: bool) -> Iterator[Block]:
    calls: dict[str, Block] = {}  # of the newest reply, by id
    for message in messages:
        match message:
            case UserMessage():
                yield {"role": "user", "content": _content(message)}
            case ToolMessage() if calls.get(message.call_id, {}).get("type") == PATCH_ITEM:
                result = {"status": "failed" if message.has_failed else "completed", "output": message.text}
                yield {"type": f"{PATCH_ITEM}_output", "call_id": message.call_id, **result}
            case ToolMessage():
                yield {"type": "function_call_output", "call_id": message.call_id, "output": _content(message)}
            case AssistantMessage():
                calls = {call.id: _call_item(call, has_patch_items) for call in message.calls}
                yield from _items_of_reply(message, list(calls.values()))


def _content(message: UserMessage | ToolMessage) -> str | list[Block]:
    if not message.images:
        return message.text
    images = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in message.images]
    return [{"type": "input_text", "text": message.text}, *images]


def _items_of_reply(message: AssistantMessage, calls: list[Block]) -> Iterator[Block]:
    # The calls differ where they were read out of the text, or turned into it.
    kinds = [each["type"] for each in message.blocks if each["type"] in _CALL_ITEMS]
    if message.blocks and kinds == [call["type"] for call in calls]:
        waiting = iter(calls)
        for item in message.blocks:
            yield item | next(waiting) if item["type"] in _CALL_ITEMS else item
        return
    yield from (_without(item, "id") for item in message.blocks if item["type"] == "reasoning")
    if message.text.strip():
        yield {"role": "assistant", "content": message.text}
    yield from calls


def _call_item(call: ToolCall, has_patch_items: bool) -> Block:
    if has_patch_items and (item := as_patch_item(call)):
        return item
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _tool(tool: ToolSchema, has_patch_items: bool) -> Block:
    if has_patch_items and tool.name == PATCH_TOOL:
        return {"type": PATCH_TOOL}
    # Strict, which is the default here, would make every optional argument a required one.
    return {"type": "function", **msgspec.structs.asdict(tool), "strict": False}


def _without(item: Block, *names: str) -> Block:
    return {name: value for name, value in item.items() if name not in names and value is not None}


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    """What is read of an item that we know. All of it goes back."""

    call_id: str | None = None
    name: str = ""
    arguments: str = ""
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    operation: Operation | None = None


class _Response(Struct):
    status: str | None = None
    incomplete_details: dict[str, str | None] | None = None
    error: Any = None
    output: list[Block] | None = None
    usage: dict[str, Any] | None = None


class _Event(_Response):
    """A server that does not stream sends the response itself, with no `type`."""

    type: str = ""
    output_index: int = 0
    summary_index: int = 0
    delta: Any = None
    item: Block | None = None
    response: _Response | None = None
    output: Any = None  # other events have a field of this name too


_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


class Builder(ReplyBuilder):
    """A `ReplyBuilder` for the events of Responses."""

    def __init__(self, role: Role, emit: Emit, may_run_away: bool = False) -> None:
        super().__init__(role, emit, may_run_away)
        self._items: dict[int, Block] = {}  # by their places in the output
        self._streamed: set[int] = set()  # the items whose text came in pieces
        self._texts: dict[int, list[str]] = {}  # a finished item's own text outranks its pieces
        self._last_thought: tuple[int, int] | None = None

    def _completed(self, message: AssistantMessage) -> AssistantMessage:
        """A thought must be followed by what it led to, and one without its content could only be looked up."""
        items = [self._items[index] for index in sorted(self._items)]
        items = [
            each
            for each in items
            if each["type"] != "reasoning" or each.get("encrypted_content") or each.get("content")
        ]
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        must_go_back = any(each["type"] == "reasoning" or each.get("phase") for each in items)
        text = "\n\n".join(filter(None, map("".join, self._texts.values())))
        return replace(message, text=text, blocks=tuple(items) if must_go_back else ())

    def _take(self, data: bytes) -> None:
        event = _decode_event(data)
        index, piece = event.output_index, event.delta if isinstance(event.delta, str) else ""
        match event.type.removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self._streamed.add(index)
                self._write_text(index, piece)
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._streamed.add(index)
                self._write_thought((index, event.summary_index), piece)
            case "function_call_arguments.delta":
                self._streamed.add(index)
                self._call_at(index).arguments.append(piece)
                self._note_written(piece)
            case "apply_patch_call_operation_diff.delta":
                self._streamed.add(index)
                self._note_written(piece)
            case "output_item.added" if event.item and event.item.get("type") == "function_call":
                item, call = msgspec.convert(event.item, _Item), self._call_at(index)
                call.id, call.name = item.call_id or "", item.name
            case "output_item.done" if event.item:
                self._finish_item(index, event.item)
            case "error":
                raise ServerError(200, data)
            case _ if event.type in _ENDS and event.response:
                self._finish(event.response)
            case "":
                self._finish(msgspec.json.decode(data, type=_Response))

    def _finish(self, response: _Response) -> None:
        self.counts = counts_in(response.usage) or self.counts
        if response.error:
            raise ServerError(200, msgspec.json.encode({"error": response.error}))
        if not self._items:
            for index, item in enumerate(response.output or []):
                self._finish_item(index, item)
        self.finish_reason = (response.incomplete_details or {}).get("reason") or response.status or ""

    def _finish_item(self, index: int, whole: Block) -> None:
        kind = whole.get("type")
        if kind not in ("message", "reasoning", *_CALL_ITEMS) or index in self._items:
            return
        item, was_streamed = msgspec.convert(whole, _Item), index in self._streamed
        self._items[index] = _without(whole, "arguments", "operation")  # the message's own call has those
        self._bytes_kept += len(item.encrypted_content or "")
        if kind == PATCH_ITEM:
            item.name, item.arguments = PATCH_TOOL, arguments_for(item.operation or Operation())
        if kind in _CALL_ITEMS:
            call = self._call_at(index)
            call.id, call.name, call.arguments = item.call_id or "", item.name, [item.arguments]
            self._note_written("" if was_streamed else item.arguments)
        elif kind == "message":
            text = "".join(part.text or part.refusal for part in item.content or [])
            self._write_text(index, "" if was_streamed else text)
            self._texts[index] = [text] if text else self._texts.get(index, [])
            self._bytes_kept += len(text)
        elif not was_streamed:
            for number, part in enumerate(item.summary or item.content or []):
                self._write_thought((index, number), part.text)

    def _call_at(self, index: int) -> OpenCall:
        call = next((each for each in self._calls if each.index == index), None)
        if not call:
            call = OpenCall(index, "")
            self._calls.append(call)
        return call

    def _write_text(self, index: int, text: str) -> None:
        """Each message, and each part of a summary, is a paragraph of its own."""
        if text:
            is_new_paragraph = index not in self._texts and self._text
            self._write("", f"\n\n{text}" if is_new_paragraph else text)
            self._texts.setdefault(index, []).append(text)

    def _write_thought(self, place: tuple[int, int], text: str) -> None:
        if text:
            self._write(text if self._last_thought in (None, place) else f"\n\n{text}", "")
            self._last_thought = place
