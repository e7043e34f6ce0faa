"""Chat in the app: one turn at a time, its approvals, and what was typed meanwhile."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.approval_question import Choice
from nexforge.chat.command_context import CommandContext
from nexforge.tui.screen_events import ChatOpened, ChatTurn, QuestionWaits, UserWrote
from nexforge.tui.screens.approval import Approval
from nexforge.tui.screens.main import MainScreen

TYPING_PAUSE = 1.0  # seconds. A prompt that has just been emptied may be about to be filled again


class ChatDriver:
    """The app's chat: its queue of messages and its approvals."""

    def __init__(self, context: CommandContext, screen: MainScreen) -> None:
        self._context, self._screen = context, screen
        screen.prompt.take_back = self._take_back

    def require_idle(self) -> None:
        if self._context.is_working:
            raise UserError(t("app.chat_busy"))

    async def send(self, text: str) -> None:
        self._context.waiting.append(text)
        if self._context.is_working:
            self.show_waiting()
            return
        await self._work_through(self._take_turn)

    def show_waiting(self) -> None:
        self._screen.waiting.show([*map(self._context.config.keys.mask, self._context.waiting)])

    def _take_back(self) -> str:
        text = self._context.waiting.pop() if self._context.waiting else ""
        self.show_waiting()
        return text

    async def keep_busy(self, work: Callable[[], Awaitable[None]]) -> None:
        async def done() -> bool:
            await work()
            return True

        self.require_idle()
        await self._work_through(done)

    async def _work_through(self, first: Callable[[], Coroutine[None, None, bool]]) -> None:
        """And then through what was typed meanwhile."""
        self._screen.emit(ChatOpened())
        try:
            goes_on = await self._run(first)
            while goes_on and self._context.waiting:
                goes_on = await self._run(self._take_turn)
        finally:
            if self._context.waiting:  # back to the user, who may not want them sent after a failure
                self._screen.prompt.fill("\n".join([*self._context.waiting, self._screen.prompt.text]).strip())
                self._context.waiting.clear()
                self.show_waiting()
        await self._context.chat.client.balance()

    async def stop(self) -> None:
        if turn := self._context.cancel_work():
            await asyncio.wait([turn])

    async def approve(self, proposal: Proposal) -> Choice:
        while True:
            was_asked_for = await self._wait_until_not_writing()
            approval = Approval(proposal, self._screen.prompt, was_asked_for)
            if answer := await self._screen.app.push_screen_wait(approval):
                return answer
            self._screen.prompt.last_key_at = time.monotonic()

    async def _wait_until_not_writing(self) -> bool:
        """However long the pause, a half-written message is not interrupted. True if the user asks for the question."""
        prompt, is_announced = self._screen.prompt, False
        prompt.has_unused_tab = False
        while not self._screen.is_active or prompt.text or time.monotonic() - prompt.last_key_at < TYPING_PAUSE:
            if prompt.has_unused_tab and self._screen.is_active:
                break
            if not is_announced:
                self._screen.emit(QuestionWaits())
                is_announced = True
            await asyncio.sleep(0.05)
        if is_announced:
            self._screen.emit(ChatTurn(running=True))
        return prompt.has_unused_tab

    def _take_turn(self) -> Coroutine[None, None, bool]:
        text = self._context.waiting.pop(0)
        self.show_waiting()
        self._screen.emit(UserWrote(self._context.config.keys.mask(text)))
        return self._context.take_turn(text)

    async def _run(self, work: Callable[[], Coroutine[None, None, bool]]) -> bool:
        turn = work()
        self._screen.emit(ChatTurn(running=True))
        try:
            return await self._context.run_cancellable(turn)
        finally:
            self._screen.emit(ChatTurn(running=False))
            self._context.refresh()
