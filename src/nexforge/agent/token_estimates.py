"""How many tokens messages take, by estimate, and how to make them take fewer."""

from collections.abc import Iterable

from msgspec.structs import replace

from nexforge.agent.history import NO_ROOM, made_valid
from nexforge.base.text import characters_in_bytes, clip
from nexforge.providers.messages import AssistantMessage, Message, UserMessage, images_of, texts_of, without_images
from nexforge.providers.request_adapter import BYTES_PER_TOKEN, TOKENS_PER_IMAGE

FRAMING_TOKENS = 10  # a message's role and ids
CLIPS = (16_000, 8000, 4000, 2000, 1000)  # characters
GAP = UserMessage("[Earlier steps were left out to save space.]")


def estimated_tokens(messages: Iterable[Message]) -> int:
    size = extra = 0
    for message in messages:
        size += sum(len(text.encode(errors="replace")) for text in texts_of(message))
        extra += FRAMING_TOKENS + TOKENS_PER_IMAGE * len(images_of(message))
    return round(size / BYTES_PER_TOKEN) + extra


def characters_for(tokens: float, text: str = "") -> int:
    """How many characters of such a text take this many tokens."""
    return characters_in_bytes(text, tokens * BYTES_PER_TOKEN)


def shortened_to(messages: list[Message], tokens: float, first_whole: bool) -> list[Message]:
    """For one request. Long texts lose their middles, and then the oldest steps go, but never the first message.

    The model's own messages go whole or not at all, since a provider may have signed them.
    """
    for limit in CLIPS:
        first = messages[0] if first_whole else _clipped(messages[0], limit)
        rest = [_clipped(message, limit) for message in messages[1:]]
        if estimated_tokens([first, *rest]) <= tokens:
            return [first, *rest]
    room, kept = tokens - estimated_tokens([first, GAP]), []
    for message in reversed(rest):
        if (room := room - estimated_tokens([message])) < 0:
            break
        kept.append(message)
    return made_valid([first, GAP, *reversed(kept)] if rest else [first])


def _clipped(message: Message, limit: int) -> Message:
    if isinstance(message, AssistantMessage):
        return message
    return without_images(replace(message, text=clip(message.text, limit)), NO_ROOM)
