"""A chat as Markdown for people. Each message is a quotation, so nothing in one can pass for a heading."""

import re
from collections.abc import Iterator

from nexforge.agent.toolbox import subject_of
from nexforge.base.text import one_line, quoted, unix_lines, visible
from nexforge.base.wording import t
from nexforge.chat.session import Session
from nexforge.providers.messages import AssistantMessage, ToolMessage, UserMessage


def markdown_of_chat(session: Session) -> str:
    title = re.sub(r"([][\\`*_<>#])", r"\\\1", visible(session.title))
    return "\n\n".join([f"# {title}", *_parts(session)]) + "\n"


def _parts(session: Session) -> Iterator[str]:
    failed = {m.call_id for m in session.messages if isinstance(m, ToolMessage) and m.has_failed}
    speaker = ""
    for message in session.messages:
        if isinstance(message, ToolMessage) or (isinstance(message, UserMessage) and not message.text):
            continue
        if isinstance(message, UserMessage) or speaker != "NexForge":
            speaker = t("session.you") if isinstance(message, UserMessage) else "NexForge"
            yield f"## {speaker}"
        if message.text.strip():
            yield quoted(visible(unix_lines(message.text)))
        if isinstance(message, AssistantMessage) and message.calls:
            rows = []
            for call in message.calls:
                mark = "✗" if call.id in failed else "✓"
                rows.append(f"- {mark} " + _code(f"{call.name} {subject_of(call)}"))
            yield "\n".join(rows)


def _code(text: str) -> str:
    line = visible(one_line(text, 200))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
