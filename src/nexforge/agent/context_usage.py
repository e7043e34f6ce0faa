"""How much of its window a history takes, and what shortening it would gain."""

import functools

import msgspec

from nexforge.agent.history import History, Restartable
from nexforge.agent.token_estimates import characters_for, estimated_tokens, shortened_to
from nexforge.base.context_policy import CRITICAL, Fill
from nexforge.base.prompts import prompt
from nexforge.base.text import clip
from nexforge.events import ContextFilled, Role
from nexforge.providers.messages import Message, Request, UserMessage
from nexforge.providers.window import Window

# Shares of the window.
STEP_SHARE = 0.15  # one step's tool results, so that a step begun below the threshold leaves room for the handoff
CARRIED_SHARE = 0.1  # a handoff, and again the user's earlier words
FULL_SHARE = 0.85  # the rest is for the reply
SHORTENED_SHARES = (0.75, 0.55, 0.25)  # of a request that is too large, after no refusal, one and two

WORTHWHILE_SHARE = 0.2  # of the threshold. A handoff that frees less would soon need another
MAX_USELESS_HANDOFFS = 2  # into a context that is critical from its start
MIN_TEXT_BYTES = 1000  # of a tool's result or a handoff


def context_event(role: Role, history: History, window: Window, base: int = 0) -> ContextFilled:
    """The provider's count where there is one, and else an estimate on top of `base`."""
    tokens = history.counted[0] if history.counted else base + estimated_tokens(history.as_sent(history.context))
    return ContextFilled(role, tokens, window.tokens, window.source, estimated=not history.counted)


class ContextUsage:
    """How much of the window one turn's history takes. `blank` is the turn's request without its messages."""

    def __init__(self, history: History, blank: Request, window: Window, threshold: int) -> None:
        self._history, self._blank, self._window, self._threshold = history, blank, window, threshold
        self._useless_handoffs, self._is_fresh = 0, False
        self._fresh_count = 0  # the provider's, of the first request after a handoff

    @functools.cached_property
    def base(self) -> int:
        return estimated_tokens([UserMessage(self._blank.system, msgspec.json.encode(self._blank.tools).decode())])

    @property
    def fill(self) -> Fill:
        """The provider's last count, and an estimate of what has been added since."""
        tokens, covered = self._history.counted or (self.base, 0)
        added = self._history.as_sent(self._history.context[covered:])
        return Fill(tokens + estimated_tokens(added), self._window.tokens)

    @property
    def least(self) -> int:
        """The tokens that a handoff would leave. An estimate can be far too low, as for digits or rare scripts."""
        return max(self.base + estimated_tokens(self._essentials), self._fresh_count)

    @property
    def is_past(self) -> bool:
        return self.fill.is_past(self._threshold)

    @property
    def is_full(self) -> bool:
        return self.is_past and self.fill.used > FULL_SHARE * self._window.tokens

    @property
    def can_shrink(self) -> bool:
        has_more = self._history.has_replies or estimated_tokens(self._history.context) > estimated_tokens(
            self._essentials
        )
        return has_more and self.least < self._window.tokens and self._useless_handoffs < MAX_USELESS_HANDOFFS

    @property
    def is_handoff_worthwhile(self) -> bool:
        worth = WORTHWHILE_SHARE * self._window.tokens * self._threshold / 100
        return self._history.has_replies and self.can_shrink and self.fill.used - self.least > worth

    def note_count(self, tokens: int) -> None:
        if self._is_fresh:
            self._is_fresh, self._fresh_count = False, tokens
        self._history.note_count(tokens)

    def note_handoff(self) -> None:
        self._is_fresh = True
        if Fill(self.least, self._window.tokens).level == CRITICAL:
            self._useless_handoffs += 1

    def result_bytes(self, calls: int) -> int:
        """For each of a step's calls."""
        return max(characters_for(self._window.tokens * STEP_SHARE / calls), MIN_TEXT_BYTES)

    def opening(self, history: Restartable, handoff: str) -> str:
        tokens = self._window.tokens * CARRIED_SHARE
        carried = clip(handoff, max(characters_for(tokens, handoff), MIN_TEXT_BYTES))
        return history.opening(prompt("context/taken_over", handoff=carried), tokens)

    def fitting(self, refusals: int, first_whole: bool) -> list[Message]:
        """The history, as it is if it fits, so that the cache holds."""
        messages = self._history.to_send()
        if not (refusals or self.is_full):
            return messages
        estimate = self.base + estimated_tokens(messages)
        capacity = self._window.tokens * estimate / self.fill.used  # in estimated tokens
        return shortened_to(messages, SHORTENED_SHARES[refusals] * min(capacity, estimate) - self.base, first_whole)

    @property
    def _essentials(self) -> list[Message]:
        """What is never shortened."""
        history = self._history
        if isinstance(history, Restartable):
            return history.reopened(self.opening(history, ""))
        return history.context[:1]
