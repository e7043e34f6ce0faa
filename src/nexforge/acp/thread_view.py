"""A chat's and a goal's events, as updates to one thread of the editor."""

import re
from collections.abc import Sequence
from typing import Any

from acp import schema

from nexforge import events
from nexforge.acp.editor import Editor
from nexforge.acp.tool_calls import Call
from nexforge.agent.toolbox import arguments_of, subject_of
from nexforge.base.wording import t
from nexforge.display.blocks import Paragraph
from nexforge.display.check_text import failure_lines
from nexforge.display.event_text import line_for
from nexforge.display.figures import off_peak_line, round_title
from nexforge.display.markdown import as_markdown, text_as_markdown
from nexforge.display.marker_text import with_markers_in_words
from nexforge.display.reports.terms import terms_report
from nexforge.providers.messages import AssistantMessage, Message, UserMessage

_MARKS = {"info": "", "warning": "⚠ ", "error": "✗ "}


class ThreadView:
    """What one thread shows. Editors show text only within a prompt's turn, so a warning waits for the next one."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.calls: dict[str, Call] = {}  # that have not ended, by the model's id
        self.is_open = False
        self._held: list[str] = []
        self._gap = ""  # that parts the next paragraph from the text so far
        self._is_streaming = False

    def open(self, is_after_text: bool = False) -> None:
        self.is_open, self._gap, self._is_streaming = True, self._gap if is_after_text else "", False
        while self._held:
            self.say(self._held.pop(0))

    def close(self) -> None:
        while self.calls:
            self.calls.popitem()[1].finish(False, "")
        self.is_open = False

    def say(self, markdown: str) -> None:
        """A paragraph of its own."""
        if markdown and not self.is_open:
            self._held.append(markdown)
        elif markdown:
            self._is_streaming = False
            self._stream(markdown)
            self._is_streaming = False

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextPiece("assistant", text):
                self._stream(text)
            case events.ThinkingPiece(_, text):
                self._editor.update(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)))
            case events.Replied("assistant"):
                self._is_streaming = False
            case events.Replied(role, text) if text.strip():
                worded = _as_markdown(text, role)
                self.say(f"**{t(f'role.{role}')}**\n\n{worded.strip()}")
            case events.Notice(text, level):
                self.say(_MARKS[level] + text_as_markdown(text))
            case events.ToolPrinted(_, key, text) | events.CheckPrinted(key, text):
                if call := self.calls.get(key):
                    call.show_output(text)
            case events.ToolFinished(_, call_id, _, ok, output, diff):
                self._finish(call_id, ok, output, diff)
            case events.CheckStarted(command, run):
                how = "" if run == "plain" else f"({t(f'check.run_{run}')})"
                self.start_call(command, "", f"{command} {how}", kind="execute")
            case events.CheckFinished(command, passed, _, output, objection):
                self._finish(command, passed, "\n".join(filter(None, [output, objection, *failure_lines(event)])))
            case events.HandedOff(_, text):
                self.start_call("handoff", t("context.handoff"), "", kind="think")
                self._finish("handoff", True, text)
            case events.RoundStarted(number, max_rounds):
                self.say(f"### {round_title(number, max_rounds)}")
            case events.OffPeakWait(_, seconds):
                self.say(text_as_markdown(off_peak_line(event)) if seconds else "")
            case events.TermsShown():
                self.say(f"**{t('app.terms')}**")
                warnings = [Paragraph(f"⚠ {warning}") for warning in event.warnings]
                self.say(as_markdown([*terms_report(event), *warnings]))
            case _ if line := line_for(event):
                self.say(text_as_markdown(re.sub(r"\A! ", "⚠ ", re.sub(r"(?m)^[ ·]+", "", line))))

    def start_call(
        self,
        call_id: str,
        tool: str,
        subject: str,
        arguments: dict[str, Any] | None = None,
        kind: schema.ToolKind | None = None,
        has_place: bool = True,
    ) -> list[str]:
        """Returns the files that it is about."""
        self._finish(call_id, False, "")  # one that a pause has cut short
        self.calls[call_id] = Call(self._editor, tool, subject, kind)
        return self.calls[call_id].start(arguments, has_place)

    def show_history(self, messages: Sequence[Message]) -> None:
        self.is_open = True
        gap = ""  # an editor joins the user's texts where nothing of the model's is between them
        for message in messages:
            if isinstance(message, UserMessage):
                self._show_users(message, gap)
                gap = "\n\n" if message.text else gap
            elif isinstance(message, AssistantMessage):
                self._show_models(message)
                gap = ""
            else:
                if call := self.calls.get(message.call_id):
                    call.recall_edits()
                self._finish(message.call_id, not message.has_failed, message.text)

    def _show_users(self, message: UserMessage, gap: str) -> None:
        """One with no text is NexForge's own news for the model."""
        if message.text:
            self._gap = ""
            self._editor.update(schema.UserMessageChunk(content=schema.TextContentBlock(text=gap + message.text)))
        for image in message.images:
            self._editor.update(
                schema.UserMessageChunk(content=schema.ImageContentBlock(data=image.data, mime_type=image.media_type))
            )

    def _show_models(self, message: AssistantMessage) -> None:
        if message.reasoning:
            self.show(events.ThinkingPiece("assistant", message.reasoning))
        self.say(message.text)
        for call in message.calls:
            self.start_call(call.id, call.name, subject_of(call), arguments_of(call))

    def _stream(self, text: str) -> None:
        start = "" if self._is_streaming else self._gap
        self._editor.update(schema.AgentMessageChunk(content=schema.TextContentBlock(text=start + text)))
        self._gap, self._is_streaming = "\n\n", True

    def _finish(self, call_id: str, ok: bool, output: str, diff: str = "") -> None:
        if call := self.calls.pop(call_id, None):
            call.finish(ok, output, diff)


def _as_markdown(reply: str, role: events.Role) -> str:
    """Each marker keeps its own line, where Markdown would run them together."""
    return re.sub(r"(?<=\S)\n(?=\*\*)", "  \n", with_markers_in_words(reply, as_markdown=True, role=role))
