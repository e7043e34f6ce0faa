"""Goal mode in the app: starting a goal or attaching to one, and passing the user's commands to it.

Every goal runs in a worker of its own, so the app only ever watches.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_steps import tell_model_of_ending
from nexforge.commands import Pause, Say, SetLimit, SetTerm, Stop, Terms
from nexforge.display.figures import APP_COMMAND, ending_title, terms_lines
from nexforge.events import GoalResult, Notice, TermsShown
from nexforge.goal.service import Goal, Goals
from nexforge.tui.goal_backlog import backlog_of
from nexforge.tui.screen_events import ChatOpened, GoalOpened, Listing
from nexforge.tui.screens.goal_box import GoalBox
from nexforge.tui.screens.leaving import Fate, Leaving
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.terminal import notify


class GoalDriver:
    """The app's goal mode. It is on while a goal that is running or paused fills the panes."""

    def __init__(self, context: CommandContext, screen: MainScreen) -> None:
        self._context, self._screen, self._chat = context, screen, context.chat
        self.is_on = False
        self.running: Goal | None = None  # the one in the panes, until its last event has been shown
        self.shown: Goal | None = None  # in the panes, or the last that ended
        self.max_rounds = context.config.settings.ui.max_rounds
        self._new_limit: int | None = None  # set while paused, for the resume
        self._own_modes = (False, False)
        self._draft, self._in_worktree = "", context.config.settings.goal.worktree
        self._started: dict[str, Goal] = {}  # in this window
        self._counted: defaultdict[str, float] = defaultdict(float)  # of each goal's cost, in the status bar
        self._following: asyncio.Task[None] | None = None
        self._opening = asyncio.Lock()  # held while a worker starts, so that the next key finds its goal

    @property
    def goals(self) -> Goals:
        """Made anew each time, since a command may have changed the settings."""
        return Goals.for_face(self._context.config, command_name=APP_COMMAND)

    @property
    def plan(self) -> str:
        with contextlib.suppress(UserError):  # another terminal has deleted it
            return self.shown.plan_page if self.shown else ""
        return ""

    @property
    def is_own(self) -> bool:
        """False while it only watches a goal that was started elsewhere."""
        return not self.running or self.running.id in self._started

    def is_showing(self, goal_id: str) -> bool:
        """Whether its events reach the panes, or may be about to."""
        return self._opening.locked() or bool(self.running and self.running.id == goal_id)

    def meant(self) -> Goal:
        """The goal that a command is about."""
        return self.shown or self.goals.choose()

    def pick_up(self) -> None:
        """At start: a running goal is shown live, and one that this app left paused waits for a message."""
        goals, was_on = self.goals, self._context.config.settings.ui.goal_mode
        kept = goals.open_goals()
        if running := next((goal for goal in kept if goal.has_worker), None):
            self._attach(running, save=False)
        elif was_on and kept:
            self._attach(kept[0], save=False)
        elif was_on and goals.unseen_ids():  # it ended while the user was away
            self._context.save("ui", {"goal_mode": False})
        elif was_on:
            self._switch(on=True, save=False)
            self._screen.emit(Notice(t("app.goal_mode_armed")))
        elif kept and kept[0].id not in goals.unseen_ids():
            self._screen.emit(Notice(t("app.goal_kept", reason=kept[0].status().reason), "warning"))

    async def attach(self, goal: Goal) -> None:
        await self.stop_following()
        self._attach(goal)

    async def start(self, text: str = "", is_another: bool = False) -> None:
        """Beside a goal in the checkout, the box offers a worktree."""
        in_checkout = next((goal for goal in self.goals.open_goals() if not goal.is_in_worktree), None)
        if in_checkout and not (in_checkout.has_worker or is_another or self._in_worktree):
            if text:
                raise UserError(t("app.goal_paused"))
            return await self.resume(goal=in_checkout)
        self._draft = text or self._draft
        if not await self._accepts_risk():
            return None
        if not text or (in_checkout and not self._in_worktree):
            box = GoalBox(self._draft, self._in_worktree or bool(in_checkout))
            typed = await self._screen.app.push_screen_wait(box)
            self._draft, self._in_worktree = typed.text, typed.in_worktree
            if not typed.is_sent:
                return None
        terms = Terms(text=self._draft, max_rounds=self.max_rounds, worktree=self._in_worktree)
        return await self._open(self.goals.start(terms, detach=True))

    async def follow_up(self, goal: Goal, text: str) -> None:
        self._draft = text
        if not text:
            typed = await self._screen.app.push_screen_wait(GoalBox("", follows=one_line(goal.text, 60)))
            self._draft = typed.text
            if not typed.is_sent:
                return
        if await self._accepts_risk():
            terms = Terms(text=self._draft, max_rounds=self.max_rounds)
            await self._open(self.goals.follow_up(terms, id=goal.id, detach=True))

    async def resume(self, message: str = "", goal: Goal | None = None) -> None:
        goal = goal or self._resumable()
        if goal.has_worker:
            raise UserError(t("app.goal_running"))
        is_accepted = self.is_on and self.shown and self.shown.id == goal.id and goal.was_run_here
        if is_accepted or await self._accepts_risk():
            terms = Terms(max_rounds=self._new_limit)
            await self._open(self.goals.resume(message, terms, id=goal.id or None, detach=True))

    async def say(self, text: str) -> None:
        await self._until_opened()
        if self.running:
            try:
                await self.running.send(Say(text), self._screen.emit)
            except UserError as error:
                if error.cause != "not_running" or self.running.has_worker:
                    raise
                await self._until_shown()
            else:
                return
        if self.shown and self.shown.is_open:
            await self.resume(text, self.shown)
        else:
            await self.start(text)

    async def leave(self) -> None:
        """Turns goal mode off, and stops its goal. One that was started elsewhere is not stopped unasked."""
        await self._until_opened()
        if self.running and not self.is_own:
            if fate := await self._screen.app.push_screen_wait(Leaving(t("app.leave_goal"), [self.running.text])):
                await {"leave": self.back_to_chat, "pause": self.pause, "stop": self.stop}[fate]()
        elif self.shown and self.shown.is_open and (self.running or not self.shown.has_worker):
            await self.stop()
        else:
            await self.back_to_chat()

    async def back_to_chat(self) -> None:
        """The goal runs on."""
        await self._until_opened()
        was_running = bool(self.running)
        await self.stop_following()
        self._switch(on=False)
        self._screen.emit(ChatOpened())
        if was_running:
            self._screen.emit(Notice(t("app.goal_runs_on")))

    async def stop(self) -> None:
        await self._until_opened()
        was_running, is_shown = bool(self.running), self.shown and self.shown.is_open
        goal = self.shown if is_shown else self.goals.choose() if self.goals.open_goals() else None
        answer = await goal.send(Stop()) if goal else None
        await self._until_shown()
        if not was_running or self.is_on:
            await self.back_to_chat()
            self._screen.emit(answer or Notice(t("goal.none")))
        if goal:
            goal.mark_as_seen()

    async def pause(self) -> None:
        if self.running and self.running.has_worker:
            await self.running.send(Pause())
        await self._until_shown()

    async def settle_before_quitting(self) -> bool:
        """Asks what is to become of this window's running goals. False if the user stays."""
        await self._until_opened()
        mine = self._started | ({self.running.id: self.running} if self.running else {})
        if not (running := [goal for goal in mine.values() if goal.has_worker]):
            return True
        fate: Fate | None = await self._screen.app.push_screen_wait(
            Leaving(t("app.quit"), [each.text for each in running])
        )
        if fate in ("pause", "stop"):
            await asyncio.gather(*(goal.send(Pause() if fate == "pause" else Stop()) for goal in running))
            await self._until_shown()
        return fate is not None

    async def stop_following(self) -> None:
        if self._following:
            self._following.cancel()
        await self._until_shown()
        self.running = None

    async def set_term(self, name: str, argument: str) -> None:
        """Of the running goal, else of the one that `/goal resume` would go on with."""
        await self._until_opened()
        terms = await (self.running or self._resumable()).send(SetTerm(name, argument))
        if isinstance(terms, TermsShown):
            self._screen.emit(Listing(t("app.terms_on_resume"), "\n".join([*terms_lines(terms), *terms.warnings])))

    async def set_max_rounds(self, max_rounds: int) -> None:
        self.max_rounds = self._new_limit = max_rounds
        if self.running and self.running.has_worker:
            await self.running.send(SetLimit(max_rounds=max_rounds))
        self._context.save("ui", {"max_rounds": max_rounds})

    async def note_ending(self, goal: Goal, result: GoalResult) -> None:
        notify(self._screen.app, f"{ending_title(result.status, result.proof)}: {goal.text}")
        if not self.is_on:
            self.shown = goal
        await tell_model_of_ending(self._context, goal, result)

    def _resumable(self) -> Goal:
        is_unfinished = self.shown and self.shown.status().status != "achieved"
        return self.shown if self.shown and is_unfinished else self.goals.resumable()

    async def _accepts_risk(self) -> bool:
        return await self._context.confirm(t("app.goal_mode"), t("goal.risk"))

    async def _open(self, opening: Awaitable[Goal]) -> None:
        async with self._opening:
            was_on = self.is_on
            self._switch(on=True)  # which saves a setting, and the goal would take a later change for a forgery
            try:
                goal = await opening
            except BaseException:
                self._switch(on=was_on)
                raise
            await self.stop_following()
            self._started[goal.id], self._new_limit, self._draft = goal, None, ""
            if not (was_on and self.shown and self.shown.id == goal.id):
                self._screen.emit(GoalOpened(goal.text))
                for event in backlog_of(goal, with_events=False)[0] if goal.last_earlier_seq else ():
                    self._screen.emit(event)
                self._tell_of_suspended_modes()
            self._follow(goal, after=0)

    def _attach(self, goal: Goal, save: bool = True) -> None:
        goal = self.goals.get(goal.id) if goal.id else goal  # with the events of all its runs
        is_running, (backlog, after) = goal.has_worker, backlog_of(goal)
        self.shown = goal
        self._switch(on=goal.is_open, save=save)
        self._context.refresh()
        for event in (GoalOpened(goal.text), *backlog):
            self._screen.emit(event)
        if is_running:
            counted_up_to, missed = goal.last_seq, goal.status().cost_usd - self._counted[goal.id]
            self._counted[goal.id] += missed
            self._screen.emit(events.Usage("director", "", 0, 0, 0, missed))
            self._follow(goal, after, counted_up_to)
        else:
            self._screen.emit(goal.status())
            goal.mark_as_seen()

    def _follow(self, goal: Goal, after: int, counted_up_to: int = 0) -> None:
        self.running = self.shown = goal
        self._context.refresh()
        self._following = asyncio.create_task(self._show_events(goal, after, counted_up_to))

    async def _show_events(self, goal: Goal, after: int, counted_up_to: int) -> None:
        has_asked = False
        try:
            async for event in goal.events(after):
                if isinstance(event, events.Usage):
                    if event.seq <= counted_up_to:
                        continue
                    self._counted[goal.id] += event.cost_usd or 0
                self._context.emit(event)
                if isinstance(event, events.AwaitingApproval) and not has_asked:
                    has_asked = True
                    notify(self._screen.app, f"{t('stage.approval')}: {goal.text}")
            result = await goal.wait()
            await self.note_ending(goal, result)
            if result.status != "paused":
                self._switch(on=False)
                self._screen.app.run_worker(self._chat.client.balance())
        except Exception as error:
            self._context.tell_failure(error)
        finally:
            self.running = None

    async def _until_opened(self) -> None:
        async with self._opening:
            pass

    async def _until_shown(self) -> None:
        """Up to the last event of the goal in the panes."""
        if self._following:
            await asyncio.wait([self._following])

    def _switch(self, on: bool, save: bool = True) -> None:
        if on == self.is_on:
            return
        self.is_on, chat = on, self._chat
        if on:
            self._own_modes = chat.plan_mode, chat.json_mode
        chat.plan_mode, chat.json_mode = (False, False) if on else self._own_modes
        self._context.refresh()
        if save:
            self._context.save("ui", {"goal_mode": on})

    def _tell_of_suspended_modes(self) -> None:
        for mode, was_on in zip(("plan", "json"), self._own_modes, strict=True):
            if was_on:
                self._screen.emit(Notice(t("app.mode_suspended", mode=t(f"mode.{mode}")), "warning"))
