"""A saved chat's messages, as the widgets that showed them."""

from collections.abc import Iterator, Sequence

from textual.widget import Widget

from nexforge.agent.toolbox import subject_of
from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.chat.typed import own_command_in
from nexforge.providers.messages import AssistantMessage, Message, ToolMessage, UserMessage
from nexforge.tui.widgets.note import MAX_SHOWN_CHARACTERS, Note
from nexforge.tui.widgets.reply import Reply
from nexforge.tui.widgets.tool_card import ToolCard
from nexforge.tui.widgets.user_message import UserMessageCard

SHOWN_MESSAGES = 40


def widgets_for(messages: Sequence[Message]) -> Iterator[Widget]:
    """Only the end, so that a long chat opens as fast as a short one."""
    shown = messages[-SHOWN_MESSAGES:]
    if len(messages) > len(shown):
        yield Note(t("session.earlier", count=f"{len(messages) - len(shown):,}"))
    for at, message in enumerate(shown):
        if isinstance(message, UserMessage) and message.text:
            yield UserMessageCard(message.text)
            if message.attached and (command := own_command_in(message.text)):
                output = "\n".join(message.attached.split("\n")[2:-1])  # what is inside its code block
                card = ToolCard("run_shell", command, shows_output=True)
                card.finish(not output.startswith("Error: "), output)
                yield card
        elif isinstance(message, AssistantMessage):
            if message.text.strip():
                yield Reply("assistant", clip(message.text, MAX_SHOWN_CHARACTERS))
            following = shown[at + 1 : at + 1 + len(message.calls)]
            results = {each.call_id: each for each in following if isinstance(each, ToolMessage)}
            for call in message.calls[:SHOWN_MESSAGES]:
                card, result = ToolCard(call.name, subject_of(call), shows_output=False), results.get(call.id)
                card.finish(bool(result and not result.has_failed), result.text if result else "")
                yield card
