"""A conversation's messages, and the one function that makes them fit to send."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from nexforge.agent.toolbox import arguments_of
from nexforge.providers.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage

INTERRUPTED = "Error: this call was interrupted. It may or may not have taken effect; check before you repeat it."
LOST = "[The start of this conversation was lost.]"


class History:
    """Keeps everything, in memory. The goal's roles have their own kinds, which trim or store."""

    def __init__(self) -> None:
        self.messages: list[Message] = []

    def add(self, message: Message) -> None:
        self.messages.append(message)

    def to_send(self) -> list[Message]:
        return made_valid(self.messages)


def made_valid(messages: Iterable[Message]) -> list[Message]:
    """Each call has its result, each result its call, arguments are JSON, nothing is empty, and the user begins.

    User messages in a row become one, since some chat templates refuse roles that do not alternate.
    """
    valid: list[Message] = []
    pending: list[str] = []
    for message in messages:
        if isinstance(message, UserMessage) and message.attached:
            message = UserMessage(f"{message.text}\n\n{message.attached}".lstrip(), images=message.images)
        if isinstance(message, ToolMessage):
            if message.call_id in pending:
                pending.remove(message.call_id)
                valid.append(message)
            continue
        valid += [ToolMessage(call_id, INTERRUPTED) for call_id in pending]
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
    return valid + [ToolMessage(call_id, INTERRUPTED) for call_id in pending]


def _sendable(call: ToolCall) -> ToolCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    arguments = call.arguments if call.arguments.strip() and arguments_of(call) is not None else "{}"
    return ToolCall(call.id, name, arguments)
