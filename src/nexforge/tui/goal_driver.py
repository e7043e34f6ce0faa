"""Goal mode in the app: entering it, steering the runner, and giving the user's own modes back."""

import asyncio
from collections.abc import Callable
from functools import partial

from nexforge.chat.command_context import CommandContext
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Event, GoalResult, Notice, Replied, TextPiece
from nexforge.figures import terms_lines
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.opening import resume_goal, start_goal
from nexforge.goal.oversight import amend_idle_goal, goal_status, stop_goal
from nexforge.goal.report.events import progress_of, result_for
from nexforge.goal.report.plan_page import plan_page
from nexforge.goal.runner import Runner
from nexforge.goal.store.journal import replay
from nexforge.goal.store.lock import Slot
from nexforge.goal.terms import terms_shown, typed_terms
from nexforge.tui.screen_events import ChatOpened, GoalOpened, Listing, UserWrote
from nexforge.tui.screens.goal_box import GoalBox
from nexforge.tui.screens.main import MainScreen
from nexforge.wording import t


class GoalDriver:
    """Goal mode is on from the goal's start to its end, through any pause. A runner exists only between pauses."""

    def __init__(self, context: CommandContext, screen: MainScreen) -> None:
        self._context, self._screen, self._chat = context, screen, context.chat
        self.is_on = False
        self.runner: Runner | None = None
        self.max_rounds = context.config.settings.ui.max_rounds
        self._new_limit: int | None = None  # set while paused, for the resume
        self._shown_goal = ""  # the id of the goal in the panes
        self._state: State | None = None  # of that goal, while it has no runner
        self._is_pausing = False
        self._own_modes = (False, False)
        self._draft = ""
        self._idle = asyncio.Event()
        self._idle.set()

    @property
    def plan(self) -> str:
        state = self.runner.state if self.runner else self._state
        return plan_page(state) if state and state.plan else ""

    @property
    def _config(self) -> Config:
        return self._context.config

    def is_reporting(self, result: GoalResult) -> bool:
        """Not to a user who has just stopped or paused it."""
        return result.status != "stopped" and not self._is_pausing

    def pick_up(self) -> None:
        """At start: a goal that this app left paused is on screen again, and waits for a message."""
        status = goal_status(self._config.places)
        if status.status == "running":
            self._screen.emit(Notice(t("goal.running_here"), "warning"))
        elif self._config.settings.ui.goal_mode:
            self._switch(on=True, save=False)
            if status.status == "none":
                self._screen.emit(Notice(t("app.goal_mode_armed")))
            else:
                state = replay(Slot(self._config.places).folder)
                self._show(state)
                self._screen.emit(progress_of(state))
                self._screen.emit(result_for(state))
        elif status.status != "none":
            self._screen.emit(Notice(t("app.goal_kept", reason=status.reason), "warning"))

    async def start(self, text: str = "") -> None:
        status = goal_status(self._config.places).status
        if status == "running":
            raise UserError(t("app.goal_running" if self.runner else "goal.running_here"))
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
        return await self._run(partial(start_goal, text=self._draft, max_rounds=self.max_rounds))

    async def resume(self, message: str = "") -> None:
        if self.runner:
            raise UserError(t("app.goal_running"))
        slot = Slot(self._config.places)
        agreed = self.is_on and slot.is_kept and slot.was_run_here(replay(slot.folder).start.id)
        if agreed or await self._accepts_risk():
            await self._run(partial(resume_goal, message=message, max_rounds=self._new_limit))

    async def say(self, text: str) -> None:
        if self.runner and self.runner.state.ending:
            await self._idle.wait()
        if self.runner:
            self._screen.emit(UserWrote(text))
            self.runner.say(text)
        elif Slot(self._config.places).is_kept:
            self._screen.emit(UserWrote(text))
            await self.resume(text)
        else:
            await self.start(text)

    async def leave(self) -> None:
        """Turns goal mode off. A goal that another process runs is not this key's to stop."""
        slot = Slot(self._config.places)
        if self.runner or (slot.is_kept and not slot.is_running()):
            await self.stop()
        else:
            self._switch(on=False)
            self._screen.emit(ChatOpened())

    async def stop(self) -> None:
        if self.runner:
            self.runner.stop()
            await self._idle.wait()
            if not self.is_on:
                return
        told = await asyncio.to_thread(stop_goal, self._config.places)
        self._switch(on=False)
        self._screen.emit(ChatOpened())
        self._screen.emit(Notice(told))

    async def pause(self) -> None:
        if self.runner:
            self._is_pausing = True
            self.runner.pause()
            await self._idle.wait()

    def amend(self, name: str, argument: str) -> None:
        """Of the running goal, else of the one that `/goal resume` would go on with."""
        if self.runner:
            self.runner.amend(typed_terms(self._config, self.runner.state, name, argument))
            return
        state = amend_idle_goal(self._config.places, lambda old: typed_terms(self._config, old, name, argument))
        terms = terms_shown(self._config, state)
        self._screen.emit(Listing(t("app.terms_on_resume"), "\n".join([*terms_lines(terms), *terms.warnings])))

    def set_max_rounds(self, max_rounds: int) -> None:
        self.max_rounds = self._new_limit = max_rounds
        if self.runner:
            self.runner.set_max_rounds(max_rounds)
            if self.runner.state.stage is Stage.APPROVAL:
                self.runner.show_terms()
        self._context.save("ui", {"max_rounds": max_rounds})

    async def _accepts_risk(self) -> bool:
        return await self._context.confirm(t("app.goal_mode"), t("goal.risk"))

    async def _run(self, open_goal: Callable[..., Runner]) -> None:
        early: list[Event] = []  # told while the goal is opened, before its panes are

        def emit(event: Event) -> None:
            (self._context.emit if self.runner else early.append)(event)

        runner = open_goal(self._config, emit, extensions=self._chat.extensions)
        self.runner, self._new_limit, self._draft = runner, None, ""
        self._idle.clear()
        try:
            self._show(runner.state)
            self._switch(on=True)
            for event in early:
                self._screen.emit(event)
            result = await runner.run()
            self._screen.app.bell()
            if result.status != "paused":
                self._switch(on=False)
        finally:
            self.runner, self._state, self._is_pausing = None, runner.state, False
            self._idle.set()
        if result.status != "paused":
            await self._chat.client.balance()

    def _show(self, state: State) -> None:
        if self.is_on and self._shown_goal == state.start.id:
            return
        self._shown_goal, self._state = state.start.id, state
        self._context.refresh()
        self._screen.emit(GoalOpened(state.start.goal))
        if state.plan:
            self._screen.emit(TextPiece("director", state.plan))
            self._screen.emit(Replied("director", state.plan, final=True))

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
