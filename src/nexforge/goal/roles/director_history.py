"""What the director remembers. It grows, so that the provider's cache holds, until one deep cut."""

import math
from collections.abc import Callable

from nexforge.agent.history import History
from nexforge.agent.token_estimates import estimated_tokens
from nexforge.base.prompts import prompt
from nexforge.base.text import clip
from nexforge.goal.machine import facts
from nexforge.goal.machine.number import Number
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.descriptions import number_section
from nexforge.goal.roles.repetition import without_repetition
from nexforge.providers.messages import AssistantMessage, Message, UserMessage, characters_in

MAX_MESSAGES = 30
MAX_CHARACTERS = 60_000
KEPT_OF_THRESHOLD = 0.7  # the third limit, for a small window. The rest is for the system prompt and the tool steps
KEPT_SHARE = 0.4  # of each limit, after a cut
MAX_REQUESTS_CHARACTERS = 8000
SMALL_HISTORY_TOKENS = 20_000  # with less room, a cut keeps only the last attempts at a number


def requests_section(requests: tuple[str, ...]) -> str:
    listed = clip("\n".join(f"- {request}" for request in requests), MAX_REQUESTS_CHARACTERS)
    return f"# What the user has said since\n{listed}\n\n" if requests else ""


def number_rules(number: Number | None, is_short: bool) -> str:
    return f"{number_section(number, is_short)}{prompt('number/director')}\n\n" if number else ""


class DirectorHistory(History):
    """The director's conversation.

    `messages` is the running turn. A finished turn is remembered without its tool steps, whose files go stale.
    """

    def __init__(self) -> None:
        super().__init__()
        self.on_trim: Callable[[int], None] = lambda count: None
        self.max_tokens: Callable[[], float] = lambda: math.inf
        self._opening: list[Message] = []  # after a cut: the goal with a note, and the plan
        self._past: list[Message] = []
        self._whole: list[Message] = []  # the same, and what was asked last, with the evidence that they repeat
        self._left_out = 0
        self._plan: AssistantMessage | None = None
        self._goal, self._requests = "", ""
        self._number: Number | None = None

    @property
    def is_empty(self) -> bool:
        return not (self._opening or self._past)

    def knows_measure(self, command: str) -> bool:
        told = (each.text for each in (*self._opening, *self._past) if isinstance(each, UserMessage))
        return any(prompt("number/director") in text and f"`{command}`" in text for text in told)

    def observe(self, fact: facts.Fact, state: State) -> None:
        """Called for a live fact and for a replayed one alike, so that a resumed director has the same history."""
        self._goal, self._requests = state.start.goal, requests_section(state.requests)
        self._number = state.number
        if isinstance(fact, facts.Planned | facts.Reviewed | facts.Answered):
            self._ask(fact.exchange.asked)
            self.trim()
            self._past += [*self.messages, fact.exchange.reply]
            self._whole.append(fact.exchange.reply)
            self.messages = []
            if isinstance(fact, facts.Planned):
                self._plan = fact.exchange.reply

    def begin_turn(self, asked: str) -> None:
        self._ask(asked)
        self.forget_count()

    @property
    def context(self) -> list[Message]:
        return [*self._opening, *self._past, *self.messages]

    def trim(self) -> None:
        if not self._past or not self._plan or self._fits(1):
            return
        self.forget_count()
        known = self._requests + number_rules(self._number, is_short=self.max_tokens() < SMALL_HISTORY_TOKENS)
        while self._past and not self._fits(KEPT_SHARE):
            del self._past[:2], self._whole[:2]
            self._left_out += 2
            # The first two are the goal and the plan, which stay.
            note = prompt("trimmed", goal=self._goal, requests=known, count=self._left_out - 2)
            self._opening = [UserMessage(note), AssistantMessage(self._plan.text, "", self._plan.reasoning_field)]
        self._reword()
        if self._left_out > 2:
            self.on_trim(self._left_out - 2)

    def _ask(self, asked: str) -> None:
        self._whole[len(self._past) :] = [UserMessage(asked)]
        self.messages = [UserMessage(without_repetition(asked, self._past))]

    def _reword(self) -> None:
        """After a cut, so that nothing refers to what has gone."""
        worded: list[Message] = []
        for each in self._whole:
            if isinstance(each, UserMessage):
                worded.append(UserMessage(without_repetition(each.text, worded)))
            else:
                worded.append(each)
        self._past, self.messages[:1] = worded[: len(self._past)], worded[len(self._past) :]

    def _fits(self, share: float) -> bool:
        messages = self.context
        sizes = len(messages) / MAX_MESSAGES, sum(map(characters_in, messages)) / MAX_CHARACTERS
        return max(*sizes, estimated_tokens(messages) / self.max_tokens()) <= share
