"""Decides which of the stored reasoning and signatures go back in a request: only a server's own, while they hold."""

import zlib

import msgspec
from msgspec.structs import replace

from nexforge.providers.endpoint import Endpoint
from nexforge.providers.messages import AssistantMessage, Message, Request


class ReturnedData:
    """The keeper of one server's opaque blocks, from its replies to its next requests."""

    def __init__(self) -> None:
        self._refused: set[int] = set()
        self._sent: list[AssistantMessage] = []
        self._digest = ""

    def only_own(self, request: Request, endpoint: Endpoint, is_bound: bool) -> Request:
        """A block that `is_bound` holds only while the system prompt, the tools and the earlier messages stand."""
        digest = _digest_of((request.system, request.tools)) if is_bound else 0
        messages: list[Message] = []
        self._sent = []
        for message in request.messages:
            if isinstance(message, AssistantMessage):
                message = self._without_foreign(message, endpoint, f"{digest:08x}" if is_bound else "")
                if message.blocks:
                    self._sent.append(message)
            messages.append(message)
            digest = _digest_of(message, digest) if is_bound else 0
        self._digest = f"{digest:08x}" if is_bound else ""
        return replace(request, messages=messages)

    def signed(self, reply: AssistantMessage, endpoint: Endpoint) -> AssistantMessage:
        """The reply to the last request, marked with where it may go back to."""
        if reply.blocks:
            return replace(reply, provider=endpoint.provider, origin=_origin(endpoint), bound_to=self._digest)
        return replace(reply, provider=endpoint.provider) if reply.reasoning else reply

    def gives_up_sent(self) -> bool:
        """Whether the last request had blocks. Those are left out from now on, while later ones still go back."""
        self._refused |= {_digest_of(message.blocks) for message in self._sent}
        return bool(self._sent)

    def _without_foreign(self, message: AssistantMessage, endpoint: Endpoint, digest: str) -> AssistantMessage:
        if message.provider not in ("", endpoint.provider):
            return AssistantMessage(message.text, calls=message.calls)
        if not message.blocks:
            return message
        # Before origins were recorded, only Anthropic's replies had blocks.
        is_own = message.origin == _origin(endpoint) if message.origin else endpoint.dialect == "anthropic"
        is_refused = self._refused and _digest_of(message.blocks) in self._refused
        holds = is_own and message.bound_to in ("", digest) and not is_refused
        return message if holds else replace(message, blocks=())


def _origin(endpoint: Endpoint) -> str:
    return f"{endpoint.dialect} {endpoint.name}"


def _digest_of(value: object, earlier: int = 0) -> int:
    """Two that match by chance cost one refused request, so a checksum is enough."""
    return zlib.crc32(msgspec.json.encode(value), earlier)
