"""A conversation, free of any provider's wire format. Sessions and goal transcripts store these as they are."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.images import Image

ANY_TEXT = r"[^<\[ \n] .*"
# In a call written as text, a file's content follows in a code block. Inside a JSON string a small model only copies.
FILE_TOOL, FILE_FOLLOWS = "write_file", "\nThe new file:\n"

Block = dict[str, Any]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str


class UserMessage(Struct, frozen=True, omit_defaults=True, tag="user"):
    text: str
    attached: str = ""  # sent after the text, and not shown as part of it
    images: tuple[Image, ...] = ()


class AssistantMessage(Struct, frozen=True, omit_defaults=True, tag="assistant"):
    text: str
    reasoning: str = ""
    # The field that carried the reasoning, which is where it goes back. Empty when it came in <think> tags.
    reasoning_field: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    # Who wrote it, if it has reasoning: that goes back to no other provider.
    provider: str = ""
    # What the server wants back as it gave it, such as signatures. Only its dialect's module looks inside.
    blocks: tuple[Block, ...] = ()
    origin: str = ""  # the dialect, server and model that made the blocks. Empty in a record from before this field
    bound_to: str = ""  # a digest of all that came before, where the blocks hold only after exactly that


class ToolMessage(Struct, frozen=True, omit_defaults=True, tag="tool"):
    call_id: str
    text: str
    is_error: bool | None = None  # None in a record from before this field
    seen: tuple[tuple[str, str], ...] = ()  # each file that the call showed or wrote, with a digest of its content
    images: tuple[Image, ...] = ()

    @property
    def has_failed(self) -> bool:
        return self.text.startswith("Error: ") if self.is_error is None else self.is_error


Message = UserMessage | AssistantMessage | ToolMessage


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Form(Struct, frozen=True):
    """What a reply may be. It binds only a model that is held to a grammar."""

    text: str = ANY_TEXT  # a rule of llama.cpp's grammar, for a reply without a call. Empty allows none
    barred: str = ""  # a tool


class Request(Struct, frozen=True):
    """What is asked of a model, in no provider's format."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSchema] = ()
    # The tools stay listed, so that the cached prefix holds, but may not be called.
    must_answer: bool = False
    json_reply: bool = False
    form: Form = Form()
    grammar: str = ""  # made from the tools and the form, for a server that takes one


def texts_of(message: Message) -> tuple[str, ...]:
    if isinstance(message, AssistantMessage):
        return message.text, message.reasoning, *(call.arguments for call in message.calls)
    return (message.text, message.attached) if isinstance(message, UserMessage) else (message.text,)


def characters_in(message: Message) -> int:
    return sum(map(len, texts_of(message)))


def images_of(message: Message) -> tuple[Image, ...]:
    return () if isinstance(message, AssistantMessage) else message.images


def without_images(message: Message, why: str) -> Message:
    """Their names stay, after the reason."""
    if isinstance(message, AssistantMessage) or not message.images:
        return message
    names = ", ".join(image.name for image in message.images)
    return replace(message, text=f"{message.text}\n\n[{why}: {names}]", images=())
