"""OpenAI's Responses. The server stores nothing, so the reasoning comes encrypted and goes back in each request."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.events import Emit, Role
from nexforge.providers.dialects import Body, Options, field_named_in
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import ServerError
from nexforge.providers.messages import AssistantMessage, Block, Message, Request, ToolCall, ToolMessage, UserMessage
from nexforge.providers.reply_builder import OpenCall, ReplyBuilder
from nexforge.providers.token_counts import counts_in

PATH = "/responses"
# For each of our levels, the efforts to try in turn. Each model takes only some.
_EFFORTS = {"off": ("none", "low"), "low": ("low",), "high": ("high",), "max": ("max", "xhigh", "high")}
_OPTIONAL_FIELDS = {"include", "max_output_tokens", "tool_choice", "reasoning"}
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def body(request: Request, endpoint: Endpoint, options: Options) -> Body:
    # The system prompt is a message, since JSON mode looks for the word "json" in the messages alone.
    items = [{"role": "system", "content": request.system}, *(i for each in request.messages for i in _items(each))]
    fields: Body = {"model": endpoint.model, "input": items, "stream": True, "store": False}
    fields["include"] = ["reasoning.encrypted_content"]
    efforts = [each for each in _EFFORTS[options.thinking] if f"reasoning.effort={each}" not in options.refused]
    reasoning = {"effort": efforts[0]} if efforts else {}
    if options.thinking != "off" and "reasoning.summary" not in options.refused:
        reasoning["summary"] = "auto"
    if reasoning:
        fields["reasoning"] = reasoning
    if options.reply_cap:
        fields["max_output_tokens"] = options.reply_cap
    if request.tools:
        # Strict, which is the default here, would make every optional argument a required one.
        fields["tools"] = [
            {"type": "function", **msgspec.structs.asdict(tool), "strict": False} for tool in request.tools
        ]
        if request.must_answer:
            fields["tool_choice"] = "none"
    if request.json_reply:
        fields["text"] = {"format": {"type": "json_object"}}
    return {name: value for name, value in fields.items() if name not in options.refused}


def refused_part(words: str, sent: Body) -> str:
    reasoning = sent.get("reasoning", {})
    if "summary" in reasoning and "summar" in words:
        return "reasoning.summary"
    if "effort" in reasoning and "effort" in words:
        return f"reasoning.effort={reasoning['effort']}"
    if "include" in sent and "Encrypted content is not supported" in words:
        return "include"
    return field_named_in(words, _OPTIONAL_FIELDS & set(sent))


def _items(message: Message) -> Iterator[Block]:
    match message:
        case UserMessage():
            urls = [f"data:{image.media_type};base64,{image.data}" for image in message.images]
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            content = [{"type": "input_text", "text": message.text}, *images] if images else message.text
            yield {"role": "user", "content": content}
        case ToolMessage():
            yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        case AssistantMessage():
            calls = iter(message.calls)
            # The calls differ where they were read out of the text, or turned into it.
            if message.blocks and sum(each["type"] == "function_call" for each in message.blocks) == len(message.calls):
                for item in message.blocks:
                    if item["type"] == "function_call":
                        yield item | _function_call(next(calls))
                    else:
                        yield item
                return
            yield from (_without(item, "id") for item in message.blocks if item["type"] == "reasoning")
            if message.text.strip():
                yield {"role": "assistant", "content": message.text}
            yield from map(_function_call, calls)


def _function_call(call: ToolCall) -> Block:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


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
        if kind not in ("message", "reasoning", "function_call") or index in self._items:
            return
        item, was_streamed = msgspec.convert(whole, _Item), index in self._streamed
        self._items[index] = _without(whole, "arguments")  # the message's own call has those
        self._bytes_kept += len(item.encrypted_content or "")
        if kind == "function_call":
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
