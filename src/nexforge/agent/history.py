"""A conversation's messages, and the one function that makes them fit to send."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nexforge.agent.shown_files import without_known_files
from nexforge.agent.toolbox import INTERRUPTED, arguments_of
from nexforge.base.context_policy import Warner
from nexforge.providers.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
    images_of,
    without_images,
)
from nexforge.providers.request_adapter import TOKENS_PER_IMAGE
from nexforge.tools.seen_files import SeenFiles

NO_ROOM = "No longer shown, to save space"
LOST = "[The start of this conversation was lost.]"
_ODD_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class History:
    """A conversation's messages, in memory. The goal's roles have their own kinds, which trim or store."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.counted: tuple[int, int] | None = None  # the provider's tokens, for so many messages of the context
        self.warner = Warner()
        self._unpictured: dict[int, Message] = {}  # by `id`: those whose pictures are no longer sent

    @property
    def context(self) -> list[Message]:
        """What the model is still sent."""
        return self.messages

    @property
    def has_replies(self) -> bool:
        return any(isinstance(message, AssistantMessage) for message in self.context)

    def add(self, message: Message) -> None:
        self.messages.append(message)

    def to_send(self) -> list[Message]:
        return made_valid(self.as_sent(self.context))

    def as_sent(self, messages: Iterable[Message]) -> list[Message]:
        return [without_images(each, NO_ROOM) if id(each) in self._unpictured else each for each in messages]

    @property
    def old_pictures(self) -> list[Message]:
        """The messages whose pictures are still sent, though the model has seen them. The oldest is first."""
        seen = itertools.dropwhile(lambda each: not isinstance(each, AssistantMessage), reversed(self.context))
        return [each for each in seen if images_of(each) and id(each) not in self._unpictured][::-1]

    def stop_showing(self, messages: Sequence[Message]) -> None:
        """Their pictures stay in what is stored."""
        self._unpictured |= {id(each): each for each in messages}
        if self.counted:
            tokens, covered = self.counted
            freed = TOKENS_PER_IMAGE * sum(len(images_of(each)) for each in messages)
            self.counted = max(tokens - freed, 1), covered

    def trim(self) -> None:
        """Before each request, for a history with limits of its own."""

    def note_count(self, tokens: int) -> None:
        """Of a request with the context as it stands. 0 is a provider's silence."""
        if tokens:
            self.counted = tokens, len(self.context)

    def forget_count(self) -> None:
        """When the context has changed other than at its end."""
        self.counted, self.warner = None, Warner()
        self._unpictured = {}


class Restartable(History, ABC):
    """A history whose work can go on from a handoff, in a fresh context."""

    handoff = ""  # that the context began with

    @abstractmethod
    def opening(self, handoff: str, tokens: float) -> str:
        """A fresh context's first message. `tokens` is the room for what is good to know, beside what must be."""

    @abstractmethod
    def start_afresh(self, opening: str, handoff: str) -> None: ...

    def reopened(self, opening: str) -> list[Message]:
        """The context that `start_afresh` would leave."""
        return [UserMessage(opening)]


def files_seen_in(messages: Iterable[Message]) -> SeenFiles:
    return SeenFiles(file for message in messages if isinstance(message, ToolMessage) for file in message.seen)


def made_valid(messages: Iterable[Message]) -> list[Message]:
    """Each call has its result, each result its call, arguments are JSON, nothing is empty, and the user begins.

    User messages in a row become one, since some chat templates refuse roles that do not alternate. A file that is
    attached again unchanged becomes a note only here, so that it is whole again once the first is no longer sent.
    """
    valid: list[Message] = []
    pending: list[str] = []
    files: dict[str, str] = {}
    for message in messages:
        if isinstance(message, UserMessage) and message.attached:
            attached = without_known_files(message.attached, files)
            message = UserMessage(f"{message.text}\n\n{attached}".lstrip(), images=message.images)
        if isinstance(message, ToolMessage):
            if message.call_id in pending:
                pending.remove(message.call_id)
                valid.append(message)
            continue
        valid += [ToolMessage(call_id, INTERRUPTED, is_error=True) for call_id in pending]
        pending = []
        if isinstance(message, AssistantMessage) and not valid:
            valid.append(UserMessage(LOST))
        if isinstance(message, AssistantMessage) and message.calls:
            calls = {call.id: _sendable(call) for call in message.calls}
            pending = list(calls)
            valid.append(replace(message, calls=tuple(calls.values())))
        elif not message.text.strip():
            continue
        elif isinstance(message, UserMessage) and valid and isinstance(last := valid[-1], UserMessage):
            valid[-1] = UserMessage(f"{last.text}\n\n{message.text}", images=last.images + message.images)
        else:
            valid.append(message)
    return valid + [ToolMessage(call_id, INTERRUPTED, is_error=True) for call_id in pending]


def _sendable(call: ToolCall) -> ToolCall:
    name = _ODD_IN_A_NAME.sub("_", call.name)[:64] or "unnamed"
    arguments = call.arguments if call.arguments.strip() and arguments_of(call) is not None else "{}"
    return ToolCall(call.id, name, arguments)
