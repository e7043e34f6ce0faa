"""Keeps a turn inside the model's window: it measures, warns, hands off, and recovers from a refusal for length."""

import functools

import msgspec
from msgspec.structs import replace

from nexforge.agent.handoff import in_the_models_place, with_jobs
from nexforge.agent.history import History, Restartable, made_valid
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.weight import characters_for, squeezed, weight
from nexforge.config.settings import Context
from nexforge.events import ContextFilled, HandedOff, HandoffStarted, Notice, Replied, Role
from nexforge.headroom import CALM, CRITICAL, Fill
from nexforge.prompts import prompt
from nexforge.providers.client import ModelClient
from nexforge.providers.failures import Fault, ModelError
from nexforge.providers.messages import AssistantMessage, Message, Request, UserMessage
from nexforge.providers.window import Window
from nexforge.text import clip
from nexforge.wording import t

# Shares of the window.
STEP_SHARE = 0.15  # one step's tool results, so that a step begun below the threshold leaves room for the handoff
CARRIED_SHARE = 0.1  # a handoff, and again the user's earlier words
FULL_SHARE = 0.85  # the rest is for the reply
SQUEEZED_SHARES = (0.75, 0.55, 0.25)  # of a request that is too large, after no refusal, one and two

WORTHWHILE_SHARE = 0.2  # of the threshold. A handoff that frees less would soon need another
MAX_CRAMPED_HANDOFFS = 2  # in a turn, into a context that is critical from its start
MIN_RESULT_BYTES = 1000
MAX_HANDOFF_WORDS = 600


def filling(role: Role, history: History, window: Window, base: int) -> ContextFilled:
    """The provider's count where there is one, and else an estimate on top of `base`."""
    tokens = history.counted[0] if history.counted else base + weight(history.context)
    return ContextFilled(role, tokens, window.tokens, window.source, estimated=not history.counted)


class Keeper:
    """For one turn. A history that cannot start afresh, the director's, is made to answer instead."""

    def __init__(self, client: ModelClient, toolbox: Toolbox, system: str, settings: Context, history: History) -> None:
        self._client, self._toolbox, self._settings, self._history = client, toolbox, settings, history
        self._blank = Request(system, (), toolbox.schemas)
        self._calls = self._cramped = 0
        self._awaits_handoff = False

    @property
    def fill(self) -> Fill:
        """The provider's last count, and an estimate of what has been added since."""
        tokens, covered = self._history.counted or (self._base, 0)
        return Fill(tokens + weight(self._history.context[covered:]), self._window)

    def result_bytes(self, calls: int) -> int:
        """For each of a step's calls."""
        return max(characters_for(self._window * STEP_SHARE / calls), MIN_RESULT_BYTES)

    def show(self) -> None:
        self._toolbox.emit(filling(self._toolbox.role, self._history, self._client.window, self._base))

    async def ask(self, must_answer: bool, json_reply: bool) -> AssistantMessage:
        """The model's next reply, which is never a handoff. Raises `ModelError`."""
        refusals = 0
        while True:
            request = await self._request(must_answer, refusals)
            try:
                reply = await self._client.complete(replace(request, json_reply=json_reply))
            except ModelError as error:
                refusals += 1
                if error.fault is not Fault.TOO_LONG:
                    raise
                if refusals == len(SQUEEZED_SHARES) or not self._can_shrink:
                    raise self._no_room(error.cause) from None
                self._toolbox.emit(Notice(t("context.refused", window=f"{self._window:,}"), "warning"))
                continue
            self._history.note_count(self._client.counted)
            self.show()
            self._calls = len(reply.calls)
            if reply.calls or must_answer or not (self._awaits_handoff and isinstance(self._history, Restartable)):
                return reply
            self._toolbox.emit(Replied(self._toolbox.role, reply.text, final=False))
            self._announce()
            self.start_afresh(self._history, self._whole(self._history, reply.text))

    async def write_handoff(self, why: str, focus: str = "", refusals: int = 0) -> str:
        """Empty if the model gives none. The request is no part of the history."""
        self._announce()
        words = min(MAX_HANDOFF_WORDS, round(self._window * CARRIED_SHARE / 3))
        focus = focus and f"\n\nThe user asks you to keep this in it: {focus}"
        asked = UserMessage(prompt("context/handoff", why=why, words=words, parts=prompt("context/parts"), focus=focus))
        for refused in range(refusals, len(SQUEEZED_SHARES)):
            messages = made_valid([*self._fitting(refused, first_whole=False), asked])
            try:
                reply = await self._client.complete(
                    replace(self._blank, messages=messages, must_answer=True), quiet=True
                )
            except ModelError as error:
                if error.fault is not Fault.TOO_LONG:
                    raise
            else:
                return "" if reply.calls else reply.text.strip()
        return ""

    def start_afresh(self, history: Restartable, handoff: str) -> None:
        history.start_afresh(self._opening(history, handoff), handoff)
        self._awaits_handoff = False
        self._toolbox.emit(HandedOff(self._toolbox.role, handoff))
        self.show()

    async def _request(self, must_answer: bool, refusals: int) -> Request:
        self._history.trim()
        history, is_past = self._history, self.fill.is_past(self._settings.threshold)
        if not isinstance(history, Restartable):
            if is_past and any(isinstance(message, AssistantMessage) for message in history.messages):
                self._tell("context/critical", how=prompt("context/how_answer"))
                must_answer = True
            elif not must_answer:
                self._warn()
            return replace(self._blank, messages=self._fitting(refusals, first_whole=True), must_answer=must_answer)
        if self._can_shrink if refusals or self._is_full else is_past and self._is_worthwhile:
            written = await self.write_handoff("Your context is nearly full.", refusals=refusals)
            self.start_afresh(history, self._whole(history, written))
        if not must_answer:
            self._warn()
        return replace(self._blank, messages=history.to_send(), must_answer=must_answer)

    def _warn(self) -> None:
        """A first request has nothing open to finish."""
        if not (self._settings.warnings and self.has_replies):
            return
        history = self._history
        level, self._calls = history.warner.advise(self.fill, self._calls), 0
        if level == CRITICAL and not isinstance(history, Restartable):
            self._tell("context/critical", how=prompt("context/how_answer"))
        elif level == CRITICAL and self._is_worthwhile:
            self._awaits_handoff = True
            self._tell("context/critical", how=prompt("context/how_own", parts=prompt("context/parts")))
        elif level != CALM:
            self._tell("context/warning")

    def _tell(self, name: str, **values: str) -> None:
        """Last in the history, and kept there, so that the cache holds."""
        self._history.add(UserMessage("", prompt(name, left=100 - self.fill.percent, **values)))

    def _whole(self, history: Restartable, written: str) -> str:
        self._cramped += Fill(self._least, self._window).level == CRITICAL
        if not written.strip():
            self._toolbox.emit(Notice(t("context.unwritten"), "warning"))
        return with_jobs(written.strip() or in_the_models_place(history), self._toolbox.workspace.jobs)

    def _opening(self, history: Restartable, handoff: str) -> str:
        tokens = self._window * CARRIED_SHARE
        carried = clip(handoff, max(characters_for(tokens, handoff), MIN_RESULT_BYTES))
        return history.opening(prompt("context/taken_over", handoff=carried), tokens)

    def _fitting(self, refusals: int, first_whole: bool) -> list[Message]:
        """The history, as it is if it fits, so that the cache holds."""
        messages = self._history.to_send()
        if not (refusals or self._is_full):
            return messages
        estimate = self._base + weight(messages)
        capacity = self._window * estimate / self.fill.used  # in estimated tokens
        room = SQUEEZED_SHARES[refusals] * min(capacity, estimate)
        return squeezed(messages, room - self._base, first_whole)

    def _announce(self) -> None:
        self._toolbox.emit(HandoffStarted(self._toolbox.role, self.fill.percent))

    def _no_room(self, cause: str) -> ModelError:
        told = t("context.no_room", tokens=f"{self._least:,}", window=f"{self._window:,}", cause=cause)
        return ModelError(Fault.TOO_LONG, told)

    @property
    def _can_shrink(self) -> bool:
        has_more = self.has_replies or weight(self._history.context) > weight(self._essentials)
        return has_more and self._least < self._window and self._cramped < MAX_CRAMPED_HANDOFFS

    @property
    def _is_worthwhile(self) -> bool:
        spare = self.fill.used - self._least
        return (
            self.has_replies
            and self._can_shrink
            and 100 * spare > WORTHWHILE_SHARE * self._settings.threshold * self._window
        )

    @property
    def has_replies(self) -> bool:
        return any(isinstance(message, AssistantMessage) for message in self._history.context)

    @property
    def _essentials(self) -> list[Message]:
        """What is never shortened."""
        history = self._history
        return history.reopened(self._opening(history, "")) if isinstance(history, Restartable) else history.context[:1]

    @property
    def _least(self) -> int:
        return self._base + weight(self._essentials)

    @property
    def _is_full(self) -> bool:
        return self.fill.used > self._window * max(FULL_SHARE, self._settings.threshold / 100)

    @property
    def _window(self) -> int:
        return self._client.window.tokens

    @functools.cached_property
    def _base(self) -> int:
        return weight([UserMessage(self._blank.system, msgspec.json.encode(self._blank.tools).decode())])
