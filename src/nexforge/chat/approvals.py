"""Whether a chat's call may run: by the mode, by a rule, or by the user's answer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from nexforge.agent.toolbox import NOBODY_TO_ASK, Proposal
from nexforge.base.text import clip
from nexforge.chat.allowed import Allowed, Rule, rule_for
from nexforge.config.places import Places
from nexforge.config.settings import Mode
from nexforge.events import DECLINED
from nexforge.system.hooks import Hooks

MAX_REASON_CHARACTERS = 20_000


class Reason(Struct, frozen=True):
    """A no, with what the model is to be told."""

    text: str


# A `Rule` is an "always" that the user has edited.
Answer = Literal["yes", "always", "no", "nobody"] | Rule | Reason

_REFUSALS: dict[Answer, str] = {
    "no": f"{DECLINED}. Do not try it another way; ask what they want instead.",
    "nobody": "Refused: this needs the user's approval (--auto), and nobody can be asked. Say what you would do.",
}


class Approvals:
    """The approvals of one chat, asked one at a time."""

    def __init__(self, places: Places, ask: Callable[[Proposal], Awaitable[Answer]]) -> None:
        self.allowed, self._ask = Allowed(places), ask
        self._asking = asyncio.Lock()
        self._calling: set[asyncio.Task[object]] = set()

    async def refusal_of(self, mode: Callable[[], Mode], hooks: Hooks, proposal: Proposal) -> str | None:
        """None allows it. The mode is read at each call, so that a change in mid-turn holds at once."""
        async with self._asking:
            if mode() == "safe" and proposal.subject != "address":
                return "The user switched to a read-only mode. Say what you would do instead."
            is_accepted = mode() == "auto" or (mode() in ("edits", "sandbox") and proposal.is_contained)
            if not proposal.must_ask and (is_accepted or self.allowed.covers(proposal)):
                return None
            answer = await self._ask_with_hook(hooks, proposal)
        if isinstance(answer, Reason):
            return f"{DECLINED}, and says: {clip(answer.text, MAX_REASON_CHARACTERS)}"
        if answer == "nobody" and proposal.must_ask:
            return NOBODY_TO_ASK
        if isinstance(answer, Rule):
            self.allowed.add(answer)
        elif answer == "always" and proposal.always_covers:
            self.allowed.add(rule_for(proposal))
        return _REFUSALS.get(answer)

    async def aclose(self) -> None:
        for task in self._calling:
            task.cancel()
        await asyncio.gather(*self._calling, return_exceptions=True)

    async def _ask_with_hook(self, hooks: Hooks, proposal: Proposal) -> Answer:
        """The question does not wait for `needs_you`."""
        task = asyncio.create_task(hooks.run("needs_you", {"about": proposal.subject, "text": proposal.detail}))
        self._calling.add(task)
        task.add_done_callback(self._calling.discard)
        if (answer := await self._ask(proposal)) == "nobody":
            task.cancel()  # that answer comes at once, so the hook has not begun
        return answer
