"""Goal mode in the app: entering it, passing the user's commands to the goal, and giving the chat's modes back."""

import asyncio
import contextlib

from nexforge.chat.command_context import CommandContext
from nexforge.commands import Pause, Say, SetLimit, SetTerm, Stop, Terms
from nexforge.errors import UserError
from nexforge.events import Notice, Replied, TermsShown, TextPiece
from nexforge.figures import APP_COMMAND, terms_lines
from nexforge.goal.service import Goal, Goals
from nexforge.tui.screen_events import ChatOpened, GoalOpened, Listing, UserWrote
from nexforge.tui.screens.goal_box import GoalBox
from nexforge.tui.screens.main import MainScreen
from nexforge.wording import t


class GoalDriver:
    """The app's goal mode. It is on from a goal's start to its end, through any pause."""

    def __init__(self, context: CommandContext, screen: MainScreen) -> None:
        self._context, self._screen, self._chat = context, screen, context.chat
        self.is_on = False
        self.running: Goal | None = None  # until its last event has been shown
        self.max_rounds = context.config.settings.ui.max_rounds
        self._new_limit: int | None = None  # set while paused, for the resume
        self._shown_id = ""  # of the goal in the panes
        self._shown_plan = ""  # of that goal, while it is not running
        self._own_modes = (False, False)
        self._draft = ""
        self._idle = asyncio.Event()
        self._idle.set()

    @property
    def goals(self) -> Goals:
        """Made anew each time, since a command may have changed the settings."""
        return Goals.for_face(self._context.config, extensions=self._chat.extensions, command_name=APP_COMMAND)

    @property
    def plan(self) -> str:
        return self.running.plan_page if self.running else self._shown_plan

    def pick_up(self) -> None:
        """At start: a goal that this app left paused is on screen again, and waits for a message."""
        goal = self.goals.current()
        status = goal.status() if goal else None
        if status and status.status == "running":
            self._screen.emit(Notice(t("goal.running_here"), "warning"))
        elif self._context.config.settings.ui.goal_mode:
            self._switch(on=True, save=False)
            if goal and status:
                self._show(goal)
                self._screen.emit(goal.progress)
                self._screen.emit(status)
            else:
                self._screen.emit(Notice(t("app.goal_mode_armed")))
        elif status:
            self._screen.emit(Notice(t("app.goal_kept", reason=status.reason), "warning"))

    async def start(self, text: str = "") -> None:
        status = self.goals.status().status
        if status == "running":
            raise UserError(t("app.goal_running" if self.running else "goal.running_here"))
        if status == "paused":
            if text:
                raise UserError(t("app.goal_paused"))
            return await self.resume()
        if not await self._accepts_risk():
            self._draft = text or self._draft
            return None
        if not text:
            self._draft, sent = await self._screen.app.push_screen_wait(GoalBox(self._draft))
            if not sent:
                return None
        self._draft = text or self._draft
        return await self._follow(await self.goals.start(Terms(text=self._draft, max_rounds=self.max_rounds)))

    async def resume(self, message: str = "") -> None:
        if self.running:
            raise UserError(t("app.goal_running"))
        kept = self.goals.current()
        if (self.is_on and kept and kept.was_run_here) or await self._accepts_risk():
            await self._follow(await self.goals.resume(message, Terms(max_rounds=self._new_limit)))

    async def say(self, text: str) -> None:
        if self.running and not self.running.is_running:
            await self._idle.wait()
        if self.running:
            self._screen.emit(UserWrote(text))
            await self.running.send(Say(text))
        elif self.goals.current():
            self._screen.emit(UserWrote(text))
            await self.resume(text)
        else:
            await self.start(text)

    async def leave(self) -> None:
        """Turns goal mode off. A goal that another process runs is not this key's to stop."""
        kept = self.goals.current()
        if self.running or (kept and not kept.is_running_anywhere):
            await self.stop()
        else:
            self._switch(on=False)
            self._screen.emit(ChatOpened())

    async def stop(self) -> None:
        if self.running:
            if self.running.is_running:
                await self.running.send(Stop())
            await self._idle.wait()
            if not self.is_on:
                return
        kept = self.goals.current()
        answer = await kept.send(Stop()) if kept else None
        self._switch(on=False)
        self._screen.emit(ChatOpened())
        self._screen.emit(answer or Notice(t("goal.none")))

    async def pause(self) -> None:
        if self.running and self.running.is_running:
            await self.running.send(Pause())
        await self._idle.wait()

    async def set_term(self, name: str, argument: str) -> None:
        """Of the running goal, else of the one that `/goal resume` would go on with."""
        terms = await (self.running or self.goals.resumable()).send(SetTerm(name, argument))
        if isinstance(terms, TermsShown):
            self._screen.emit(Listing(t("app.terms_on_resume"), "\n".join([*terms_lines(terms), *terms.warnings])))

    async def set_max_rounds(self, max_rounds: int) -> None:
        self.max_rounds = self._new_limit = max_rounds
        if self.running and self.running.is_running:
            await self.running.send(SetLimit(max_rounds=max_rounds))
        self._context.save("ui", {"max_rounds": max_rounds})

    async def _accepts_risk(self) -> bool:
        return await self._context.confirm(t("app.goal_mode"), t("goal.risk"))

    async def _follow(self, goal: Goal) -> None:
        """Shows the goal's events, up to its result."""
        self.running, self._new_limit, self._draft = goal, None, ""
        self._idle.clear()
        try:
            async with contextlib.aclosing(goal):
                self._show(goal)
                self._switch(on=True)
                async for event in goal.events():
                    self._context.emit(event)
                result = await goal.wait()
            self._screen.app.bell()
            if result.status == "paused":
                self._shown_plan = goal.plan_page
            else:
                self._switch(on=False)
        finally:
            self.running = None
            self._idle.set()
        if result.status != "paused":
            await self._chat.client.balance()

    def _show(self, goal: Goal) -> None:
        if self.is_on and self._shown_id == goal.id:
            return
        self._shown_id, self._shown_plan = goal.id, goal.plan_page
        self._context.refresh()
        self._screen.emit(GoalOpened(goal.text))
        if plan := goal.plan:
            self._screen.emit(TextPiece("director", plan))
            self._screen.emit(Replied("director", plan, final=True))

    def _switch(self, on: bool, save: bool = True) -> None:
        if on == self.is_on:
            return
        self.is_on, chat = on, self._chat
        if on:
            self._own_modes = chat.plan_mode, chat.json_mode
            for mode, was_on in zip(("plan", "json"), self._own_modes, strict=True):
                if was_on:
                    self._screen.emit(Notice(t("app.mode_suspended", mode=t(f"mode.{mode}")), "warning"))
        chat.plan_mode, chat.json_mode = (False, False) if on else self._own_modes
        self._context.refresh()
        if save:
            self._context.save("ui", {"goal_mode": on})
