"""OpenAI's Chat Completions, which most servers speak. A server gets only the fields that it is known to take."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from nexforge.base.images import Image
from nexforge.events import Emit, Role
from nexforge.providers.caching import cache_key_of
from nexforge.providers.dialects import Body, Options, field_named_in
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import ServerError
from nexforge.providers.messages import AssistantMessage, Block, Message, Request, ToolMessage, UserMessage
from nexforge.providers.reply_builder import OpenCall, ReplyBuilder
from nexforge.providers.think_tags import CLOSE, OPEN, ThinkTags, split_unopened
from nexforge.providers.token_counts import counts_in

PATH = "/chat/completions"
_REQUIRED_FIELDS = {"model", "messages", "stream", "tools"}
_IN_CONTENT = "content"  # as a `reasoning_field`: it came as one of the content's parts, as Mistral sends it
_KEEPS_THINK_TAGS = "minimax"  # in a model's name. It works worse without its earlier thoughts


def body(request: Request, endpoint: Endpoint, options: Options) -> Body:
    traits = endpoint.traits
    fields: Body = {
        "model": endpoint.model,
        "messages": [{"role": "system", "content": request.system}, *_messages(request, endpoint)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if options.reply_cap:
        cap_field = "max_completion_tokens" if "max_tokens" in options.refused else traits.cap_field
        fields[cap_field] = options.reply_cap
    if request.tools:
        fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.must_answer:
            fields["tool_choice"] = "none"
    if request.grammar:
        fields["grammar"] = request.grammar
    if request.json_reply:
        fields["response_format"] = {"type": "json_object"}
    fields |= traits.thinking.get(options.thinking, {})
    for start, more in traits.fields.items():
        if endpoint.model.startswith(start):
            fields |= more
    if "cache_control" in fields:
        fields["cache_control"] = options.cache_control
    if traits.takes_cache_key:
        fields["prompt_cache_key"] = cache_key_of(request)
    return {name: value for name, value in fields.items() if name not in options.refused}


def refused_part(words: str, sent: Body) -> str:
    return field_named_in(words, set(sent) - _REQUIRED_FIELDS)


def _messages(request: Request, endpoint: Endpoint) -> Iterator[Body]:
    previous: Message | None = None
    for message in _with_images_after_results(request.messages):
        match message:
            case UserMessage():
                if endpoint.traits.has_strict_turns and isinstance(previous, ToolMessage):
                    yield {"role": "assistant", "content": "I have the results."}
                images = [{"type": "image_url", "image_url": {"url": image.url}} for image in message.images]
                content = [{"type": "text", "text": message.text}, *images] if images else message.text
                yield {"role": "user", "content": content}
            case ToolMessage():
                yield {"role": "tool", "tool_call_id": _call_id(message.call_id, endpoint), "content": message.text}
            case AssistantMessage():
                yield _assistant(message, endpoint)
        previous = message


def _with_images_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """Here only a user's message can hold a picture, and none may come between the results of one step."""
    shown: tuple[Image, ...] = ()
    for message, following in itertools.zip_longest(messages, messages[1:]):
        if isinstance(message, ToolMessage):
            shown += message.images
            yield message
            if shown and not isinstance(following, ToolMessage | UserMessage):
                yield UserMessage(_caption(shown), images=shown)
                shown = ()
        elif shown and isinstance(message, UserMessage):
            yield UserMessage(f"{_caption(shown)}\n\n{message.text}", images=shown + message.images)
            shown = ()
        else:
            yield message


def _caption(images: Sequence[Image]) -> str:
    return f"[From the tool results above, not from the user: {', '.join(image.name for image in images)}]"


def _assistant(message: AssistantMessage, endpoint: Endpoint) -> Body:
    returned = {block["call"]: block["fields"] for block in message.blocks}  # the message's own are under ""
    wire: Body = {"role": "assistant", "content": message.text, **returned.get("", {})}
    if endpoint.traits.wants_reasoning_field:
        wire["reasoning_content"] = message.reasoning
    elif message.reasoning_field == _IN_CONTENT:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": message.reasoning}]}
        text = [{"type": "text", "text": message.text}] if message.text else []
        wire["content"] = [thought, *text] if message.reasoning else message.text
    elif message.reasoning_field and "reasoning_details" not in wire:
        wire[message.reasoning_field] = message.reasoning
    elif message.reasoning and not message.blocks and _KEEPS_THINK_TAGS in endpoint.model.lower():
        wire["content"] = f"{OPEN}{message.reasoning}{CLOSE}\n\n{message.text}"
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": _call_id(call.id, endpoint),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **returned.get(call.id, {}),
            }
            for call in message.calls
        ]
        if (placeholder := endpoint.traits.placeholder_signature) and not returned:
            wire["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": placeholder}}
    return wire


def _call_id(call_id: str, endpoint: Endpoint) -> str:
    """Another provider may have made it."""
    if not endpoint.traits.has_strict_turns or (len(call_id) == 9 and call_id.isalnum()):
        return call_id
    return f"c{zlib.crc32(call_id.encode()):08x}"


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Block | None = None


class _Part(Struct):
    text: str | None = None
    thinking: "list[_Part] | str | None" = None


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Block] | None = None
    extra_content: Block | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | UnsetType | None = UNSET
    usage: dict[str, Any] | None = None  # Kimi's
    error: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: dict[str, Any] | None = None
    x_groq: dict[str, Any] | None = None
    error: Any = None
    base_resp: dict[str, Any] | None = None  # MiniMax's status


_decode_chunk = msgspec.json.Decoder(_Chunk, strict=False).decode


class Builder(ReplyBuilder):
    """A `ReplyBuilder` for the chunks of Chat Completions."""

    def __init__(self, role: Role, emit: Emit, may_run_away: bool = False) -> None:
        super().__init__(role, emit, may_run_away)
        self._tags = ThinkTags()
        self._reasoning_field = ""
        self._details: list[Block] = []
        self._extras: list[tuple[OpenCall | None, Block]] = []  # of a call, or of the message
        self._has_finish_field = False
        self._ends_with_usage = False

    def note_end_mark(self, reply_cap: int) -> None:
        """Snowflake, and OpenRouter for some hosts, give no reason. They show the end by their closing counts."""
        if self.finish_reason or not (self.counts and self._ends_with_usage):
            return
        if self.counts.output or not self._has_finish_field:
            self.finish_reason = "length" if 0 < reply_cap <= self.counts.output else "stop"

    def message(self) -> AssistantMessage:
        if self.finish_reason:
            self._write(*self._tags.finish())
        return super().message()

    def _completed(self, message: AssistantMessage) -> AssistantMessage:
        reasoning, text = (message.reasoning, message.text) if message.reasoning else split_unopened(message.text)
        returned = {call.id if call else "": {"extra_content": extra} for call, extra in self._extras}
        blocks: dict[str, Block] = {"": {"reasoning_details": self._details}} if self._details else {}
        for call_id, fields in returned.items():
            blocks[call_id] = blocks.get(call_id, {}) | fields
        return replace(
            message,
            text=text,
            reasoning=reasoning,
            reasoning_field=self._reasoning_field,
            blocks=tuple({"call": call_id, "fields": fields} for call_id, fields in blocks.items()),
        )

    def _take(self, data: bytes) -> None:
        chunk = _decode_chunk(data)
        choice = chunk.choices[0] if chunk.choices else _Choice()
        counts = counts_in(chunk.usage or choice.usage or (chunk.x_groq or {}).get("usage"))
        had_counts, written_before = bool(self.counts), self.bytes_written
        self.counts = counts or self.counts
        if chunk.error or (chunk.base_resp or {}).get("status_code"):
            raise ServerError(200, data)
        if choice.error:
            raise ServerError(200, msgspec.json.encode({"error": choice.error}))
        self._add_delta(choice.delta or choice.message or _Delta())
        # Some servers count in every chunk, and then only counts that come by themselves are the closing ones.
        self._ends_with_usage = bool(counts) and not (had_counts and self.bytes_written > written_before)
        self._has_finish_field |= choice.finish_reason is not UNSET
        self.finish_reason = choice.finish_reason or self.finish_reason
        if choice.message and not choice.delta and not self.finish_reason:  # it came whole
            self.finish_reason = "stop"

    def _add_delta(self, delta: _Delta) -> None:
        told = "".join(map(self._add_detail, delta.reasoning_details or []))
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        self._write(reasoning or told, "")
        for part in delta.content if isinstance(delta.content, list) else [_Part(delta.content or delta.refusal)]:
            if part.thinking:
                self._reasoning_field = _IN_CONTENT
                thoughts = [_Part(part.thinking)] if isinstance(part.thinking, str) else part.thinking
                self._write("".join(each.text or "" for each in thoughts), "")
            if part.text:
                self._write(*self._tags.feed(part.text))
        self._keep_extra(None, delta.extra_content)
        for piece in delta.tool_calls or []:
            call, function = self._call_for(piece), piece.function or _Function()
            arguments = function.arguments or ""
            call.name = call.name or function.name or ""
            call.arguments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())
            self._note_written(call.arguments[-1])
            self._keep_extra(call, piece.extra_content)

    def _add_detail(self, piece: Block) -> str:
        """Returns its readable text. A thought streams as many pieces, which go back as one, with the signature."""
        name = "summary" if piece.get("type") == "reasoning.summary" else "text"
        text = piece[name] if isinstance(piece.get(name), str) else ""
        rest = {key: value for key, value in piece.items() if key != name and value not in (None, "")}
        last = self._details[-1] if self._details else {}
        goes_on = all(last.get(key) == piece.get(key) for key in ("type", "index")) and not last.get("signature")
        if last and goes_on and "data" not in piece:
            joined = {name: f"{last.get(name) or ''}{text}"} if text else {}
            last |= rest | joined
            self._bytes_kept += len(text) + len(str(rest.get("signature", "")))
        else:
            self._details.append(piece)
            self._bytes_kept += len(str(piece))
        return str(text)

    def _keep_extra(self, call: OpenCall | None, extra: Block | None) -> None:
        if extra:
            self._extras.append((call, extra))
            self._bytes_kept += len(str(extra))

    def _call_for(self, piece: _CallPiece) -> OpenCall:
        """Pieces are keyed by index. Some servers send none, or one for all; a new id with a name starts a call."""
        call = next((call for call in reversed(self._calls) if call.index == piece.index), None)
        named = piece.function and piece.function.name
        if not call:
            is_another = False
        elif piece.id:
            is_another = piece.id != call.id
        else:
            is_another = piece.index is None
        if call is None or (named and call.name and is_another):
            call = OpenCall(piece.index, piece.id or "")
            self._calls.append(call)
        return call
