"""Keeps a turn inside the model's window: it warns, hands off, and recovers from a refusal for length."""

from msgspec.structs import replace

from nexforge.agent.context_usage import CARRIED_SHARE, SHORTENED_SHARES, ContextUsage, context_event
from nexforge.agent.history import History, Restartable, made_valid
from nexforge.agent.toolbox import Toolbox, subject_of
from nexforge.base.context_policy import CALM, CRITICAL
from nexforge.base.prompts import prompt
from nexforge.base.text import clip, one_line
from nexforge.base.wording import t
from nexforge.config.settings import Context
from nexforge.events import HandedOff, HandoffStarted, Notice, Replied
from nexforge.providers.client import ModelClient
from nexforge.providers.failures import Fault, ModelError
from nexforge.providers.messages import AssistantMessage, Form, Request, ToolMessage, UserMessage
from nexforge.tools.job_table import JobTable

MAX_HANDOFF_WORDS = 600
TOKENS_PER_WORD = 3  # with room to spare for paths and commands
LISTED_CALLS = 30
# Providers limit a request's bytes and pictures. Many go at once, since each change voids the cache from there on.
MAX_OLD_PICTURES, KEPT_OLD_PICTURES = 16, 4


class ContextGuard:
    """What keeps one turn inside the model's window.

    The director, who cannot start afresh, is made to answer instead.
    """

    def __init__(self, client: ModelClient, toolbox: Toolbox, system: str, settings: Context, history: History) -> None:
        self._client, self._toolbox, self._settings, self._history = client, toolbox, settings, history
        self._role, self._emit = toolbox.role, toolbox.emit
        self._blank = Request(system, (), toolbox.schemas)
        self.usage = ContextUsage(history, self._blank, client.window, settings.threshold)
        self._calls = 0  # since the warner was last asked
        self._awaits_handoff = False

    async def ask(self, must_answer: bool, json_reply: bool, form: Form) -> AssistantMessage:
        """The model's next reply, which is never a handoff. Raises `ModelError`."""
        history, refusals = self._history, 0
        while True:
            request = await self._request(must_answer, refusals)
            try:
                reply = await self._client.complete(replace(request, json_reply=json_reply, form=form))
            except ModelError as error:
                if error.fault is not Fault.TOO_LONG:
                    raise
                refusals += 1
                self._after_refusal(error, refusals)
                continue
            self.usage.note_count(self._client.counted)
            self._show()
            self._calls = len(reply.calls)
            if reply.calls or must_answer or not (self._awaits_handoff and isinstance(history, Restartable)):
                return reply
            self._emit(Replied(self._role, reply.text, final=False))
            self._emit(HandoffStarted(self._role, self.usage.fill.percent))
            self._go_on_from(history, reply.text)

    async def write_handoff(self, why: str, focus: str = "", refusals: int = 0) -> str:
        """Empty if the model gives none. The request is no part of the history."""
        self._emit(HandoffStarted(self._role, self.usage.fill.percent))
        words = min(MAX_HANDOFF_WORDS, round(self._client.window.tokens * CARRIED_SHARE / TOKENS_PER_WORD))
        focus = focus and f"\n\nThe user asks you to keep this in it: {focus}"
        asked = UserMessage(prompt("context/handoff", why=why, words=words, parts=prompt("context/parts"), focus=focus))
        for refused in range(refusals, len(SHORTENED_SHARES)):
            messages = made_valid([*self.usage.fitting(refused, first_whole=False), asked])
            request = replace(self._blank, messages=messages, must_answer=True)
            try:
                reply = await self._client.complete(request, quiet=True)
            except ModelError as error:
                if error.fault is not Fault.TOO_LONG:
                    raise
            else:
                return "" if reply.calls else reply.text.strip()
        return ""

    def start_afresh(self, history: Restartable, handoff: str) -> None:
        self.usage.note_handoff()
        history.start_afresh(self.usage.opening(history, handoff), handoff)
        self._awaits_handoff = False
        self._emit(HandedOff(self._role, handoff))
        self._show()

    async def _request(self, must_answer: bool, refusals: int) -> Request:
        history, usage = self._history, self.usage
        history.trim()
        self._thin_out_pictures(is_full=bool(refusals) or usage.is_past or usage.fill.level != CALM)
        if isinstance(history, Restartable):
            if refusals or usage.is_full:
                needs_handoff = usage.can_shrink
            else:
                needs_handoff = usage.is_past and usage.is_handoff_worthwhile
            if needs_handoff:
                self._go_on_from(history, await self.write_handoff("Your context is nearly full.", refusals=refusals))
        elif usage.is_past and any(isinstance(message, AssistantMessage) for message in history.messages):
            self._tell("context/critical", how=prompt("context/how_answer"))
            must_answer = True
        if not must_answer:
            self._warn()
        if isinstance(history, Restartable):
            messages = history.to_send()
        else:
            messages = usage.fitting(refusals, first_whole=True)
        return replace(self._blank, messages=messages, must_answer=must_answer)

    def _thin_out_pictures(self, is_full: bool) -> None:
        """Old pictures go before anything else does."""
        old = self._history.old_pictures
        if is_full:
            self._history.stop_showing(old)
            return
        pictures = [message for message in old if isinstance(message, ToolMessage) for _ in message.images]
        if len(pictures) > MAX_OLD_PICTURES:
            leaving = {id(message): message for message in pictures[:-KEPT_OLD_PICTURES]}
            self._history.stop_showing(list(leaving.values()))

    def _after_refusal(self, error: ModelError, refusals: int) -> None:
        window = f"{self._client.window.tokens:,}"
        if refusals == len(SHORTENED_SHARES) or not self.usage.can_shrink:
            told = t("context.no_room", tokens=f"{self.usage.least:,}", window=window, cause=error.cause)
            raise ModelError(Fault.TOO_LONG, told) from None
        self._emit(Notice(t("context.refused", window=window), "warning"))

    def _go_on_from(self, history: Restartable, written: str) -> None:
        if not written.strip():
            self._emit(Notice(t("context.unwritten"), "warning"))
        handoff = written.strip() or fallback_handoff(history)
        self.start_afresh(history, with_jobs(handoff, self._toolbox.workspace.jobs))

    def _warn(self) -> None:
        """A first request has nothing open to finish."""
        history = self._history
        if not (self._settings.warnings and history.has_replies):
            return
        level, self._calls = history.warner.advise(self.usage.fill, self._calls), 0
        if level == CRITICAL and not isinstance(history, Restartable):
            self._tell("context/critical", how=prompt("context/how_answer"))
        elif level == CRITICAL and self.usage.is_handoff_worthwhile:
            self._awaits_handoff = True
            self._tell("context/critical", how=prompt("context/how_own", parts=prompt("context/parts")))
        elif level != CALM:
            self._tell("context/warning")

    def _tell(self, name: str, **values: str) -> None:
        """Last in the history, and kept there, so that the cache holds."""
        self._history.add(UserMessage("", prompt(name, left=100 - self.usage.fill.percent, **values)))

    def _show(self) -> None:
        self._emit(context_event(self._role, self._history, self._client.window, self.usage.base))


def with_jobs(handoff: str, jobs: JobTable) -> str:
    """They outlive the context, and the model may have forgotten one."""
    running = jobs.running
    rows = [f"- job {number}: {one_line(job.command, 200)}" for number, job in jobs.jobs.items() if job in running]
    return "\n".join([f"{handoff.strip()}\n", "Background jobs, as the program sees them:", *(rows or ["- none"])])


def fallback_handoff(history: Restartable) -> str:
    replies = [each for each in history.context if isinstance(each, AssistantMessage)]
    failed = {each.call_id for each in history.context if isinstance(each, ToolMessage) and each.has_failed}
    all_calls = [call for reply in replies for call in reply.calls]
    calls = []
    for call in all_calls[-LISTED_CALLS:]:
        remark = " (failed)" if call.id in failed else ""
        calls.append(f"- {call.name} {one_line(subject_of(call), 120)}{remark}")
    said = next((reply.text for reply in reversed(replies) if reply.text.strip()), "none")
    earlier = history.handoff and f"The handoff before this one:\n{clip(history.handoff, 4000)}\n\n"
    return prompt("context/unwritten", earlier=earlier, calls="\n".join(calls) or "none", said=clip(said, 2000))
