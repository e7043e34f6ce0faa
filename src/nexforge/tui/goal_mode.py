"""Goal mode: the app's `GoalView`, which shows one goal in the panes.

Every goal runs in a worker of its own, so the app only ever watches.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.backlog_commands import BacklogSession
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_commands.chat_view import ChatGoalView
from nexforge.chat.goal_commands.table import GOAL_COMMANDS, Request
from nexforge.chat.goal_commands.view import Halt
from nexforge.commands import Pause, Stop, Terms
from nexforge.display.blocks import Block, as_lines
from nexforge.display.figures import ending_title
from nexforge.events import GoalResult, GoalSummary, Notice
from nexforge.goal.service import Goal, GoalDiff, Goals
from nexforge.tui.goal_past import past_of
from nexforge.tui.screen_events import ChatOpened, GoalOpened
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.goal_box import GoalBox
from nexforge.tui.screens.goal_list import GoalList
from nexforge.tui.screens.leaving import Fate, Leaving
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.terminal import notify

if TYPE_CHECKING:
    from nexforge.backlog.events import BacklogStatus


class GoalMode(ChatGoalView):
    """It is on while a goal that is running or paused fills the panes, or while the next message will be a goal."""

    def __init__(self, context: CommandContext, screen: MainScreen, require_idle: Callable[[], None]) -> None:
        super().__init__(context)
        self._screen, self._chat, self._require_idle = screen, context.chat, require_idle
        self.is_on = False
        self.running: Goal | None = None  # the one in the panes, until its last event has been shown
        self._own_modes = (False, False)
        self._has_accepted_risk = False
        self._draft = ""
        self._in_worktree = context.config.settings.goal.worktree
        self._started: dict[str, Goal] = {}  # in this window
        self._counted: defaultdict[str, float] = defaultdict(float)  # of each goal's cost, in the status bar
        self._following: asyncio.Task[None] | None = None

    @property
    def goals(self) -> Goals:
        """Made anew each time, since a command may have changed the settings."""
        return Goals.for_face(self._context.config, command_name=self.command_name)

    @property
    def plan(self) -> str:
        with contextlib.suppress(UserError):  # another terminal has deleted it
            return self.session.goal.plan_page if self.session.goal else ""
        return ""

    @property
    def is_own(self) -> bool:
        """False while it only watches a goal that was started elsewhere."""
        return not self.running or self.running.id in self._started

    def is_showing(self, goal_id: str) -> bool:
        """Whether its events reach the panes, or may be about to."""
        return self.session.is_opening or bool(self.running and self.running.id == goal_id)

    # What the session asks of it

    def is_attached_to(self, goal: Goal) -> bool:
        shown = self.session.goal
        return self.is_on and shown is not None and shown.id == goal.id

    def require_idle(self) -> None:
        self._require_idle()

    def show_report(self, report: list[Block]) -> None:
        headline, *details = as_lines(report)
        self.show_list(headline, "\n".join(details))

    async def show_goals(self, goals: list[GoalSummary]) -> None:
        shown_id = self.session.goal.id if self.session.goal else ""
        match await self._screen.app.push_screen_wait(GoalList(goals, self.goals.summaries, shown_id)):
            case ("new", _):
                self.require_idle()
                if terms := await self._ask_for_terms(""):
                    await self.session.start_with(terms)
            case (str(word), str(goal_id)):
                goal = self.goals.get(goal_id) if goal_id else None
                await GOAL_COMMANDS[word].run(self.session, Request(goal=goal))

    async def show_backlog(self, status: "BacklogStatus") -> None:
        from nexforge.tui.screens.backlog import BacklogScreen

        session = BacklogSession(self.session)
        match await self._screen.app.push_screen_wait(BacklogScreen(status, session.backlog.status)):
            case (("attach" | "diff") as word, ticket):
                await GOAL_COMMANDS[word].run(self.session, Request(goal=self.goals.get(ticket.id)))
            case ("answer", ticket):
                title = t("backlog.answer_title", name=one_line(ticket.name, 40))
                if text := await self._context.ask_line(title, one_line(ticket.reason, 800)):
                    await session.answer(ticket.name, text)
            case ("run", _):
                await session.run(self._context.config, "")
            case ("pause", _):
                await session.pause()
            case ("review", _):
                await session.review("")
            case (str(word), ticket):
                await session.take_step(word, ticket.name)

    async def show_diff_of(self, goal: Goal, diff: GoalDiff) -> None:
        await self._screen.app.push_screen(DiffScreen(diff, goal.diff))

    async def show_halt(self, halt: Halt) -> None:
        if halt.was_attached:
            await self.catch_up()
        is_stop = isinstance(halt.command, Stop)
        if is_stop:
            halt.goal.mark_as_seen()
        if is_stop and self.is_attached_to(halt.goal):  # no ending has come to switch the mode off
            await self.detach()
            self.tell(halt.answer)
        elif not (halt.was_attached and halt.had_worker):
            self.tell(halt.answer)

    async def attach(self, goal: Goal) -> None:
        await self.stop_following()
        self._attach(goal)

    async def detach(self) -> None:
        await self.session.until_opened()
        was_running = bool(self.running)
        await self.stop_following()
        self._switch(on=False)
        self._screen.emit(ChatOpened())
        if was_running:
            self.tell(t("app.goal_runs_on"))

    async def terms_for_new_goal(self, text: str, follows: Goal | None) -> Terms | None:
        """With no text, a goal that is paused in the checkout is resumed instead."""
        if follows:
            return await self._ask_for_follow_up(text, follows)
        in_checkout = self._goal_in_checkout()
        if not in_checkout or in_checkout.has_worker or self._in_worktree:
            return await self._ask_for_terms(text)
        if text:
            raise UserError(t("app.goal_paused"))
        await self.session.resume(goal=in_checkout)
        return None

    async def agrees_to_resume(self, goal: Goal) -> bool:
        return (self.is_attached_to(goal) and goal.was_run_here) or await self._accepts_risk()

    async def watch_new_run(self, opening: Awaitable[Goal]) -> Goal:
        was_on = self.is_on
        self._switch(on=True)  # which saves a setting, and the goal would take a later change for a forgery
        try:
            goal = await opening
        except BaseException:
            self._switch(on=was_on)
            raise
        await self.stop_following()
        self._started[goal.id] = goal
        self._draft = ""
        if not (was_on and self.is_attached_to(goal)):
            self._screen.emit(GoalOpened(goal.text))
            if goal.last_earlier_seq:
                past, _ = past_of(goal, with_events=False)
                for event in past:
                    self._screen.emit(event)
            self._tell_of_suspended_modes()
        self._follow(goal, after=0)
        return goal

    async def catch_up(self) -> None:
        if self._following:
            await asyncio.wait([self._following])

    # What the app's own keys and its start ask of it

    def pick_up(self) -> None:
        """At start: a running goal is shown live, and one that this app left paused waits for a message."""
        goals, was_on = self.goals, self._context.config.settings.ui.goal_mode
        kept = [goal for goal in goals.open_goals() if not goal.is_ticket]  # the backlog tells of those
        running = [goal for goal in kept if goal.has_worker]
        if running:
            self._attach(running[0], save=False)
        elif was_on and kept:
            self._attach(kept[0], save=False)
        elif was_on and goals.unseen_ids():  # it ended while the user was away
            self._context.save("ui", {"goal_mode": False})
        elif was_on:
            self._switch(on=True, save=False)
            self.tell(t("app.goal_mode_armed"))
        elif kept and kept[0].id not in goals.unseen_ids():
            self.emit(Notice(t("app.goal_kept", reason=kept[0].status().reason), "warning"))

    async def say(self, text: str) -> None:
        """With no goal to hear it, the message is a new goal."""
        if not await self.session.say(text):
            await self.session.start(text)

    async def leave(self) -> None:
        """Turns goal mode off, and stops its goal. One that was started elsewhere is not stopped unasked."""
        await self.session.until_opened()
        shown = self.session.goal
        fate: Fate | None = "leave"
        if self.running and not self.is_own:
            fate = await self._screen.app.push_screen_wait(Leaving(t("app.leave_goal"), [self.running.text]))
        elif shown and shown.is_open and (self.running or not shown.has_worker):
            fate = "stop"
        match fate:
            case "leave":
                await self.detach()
            case "pause":
                await self.session.halt(Pause(), shown)
            case "stop":
                await self.session.halt(Stop(), shown)

    async def settle_before_quitting(self) -> bool:
        """Asks what is to become of this window's running goals. False if the user stays."""
        await self.session.until_opened()
        mine = dict(self._started)
        if self.running:
            mine[self.running.id] = self.running
        running = [goal for goal in mine.values() if goal.has_worker]
        if not running:
            return True
        fate = await self._screen.app.push_screen_wait(Leaving(t("app.quit"), [goal.text for goal in running]))
        if fate in ("pause", "stop"):
            command = Pause() if fate == "pause" else Stop()
            await asyncio.gather(*(goal.send(command) for goal in running))
            await self.catch_up()
        return fate is not None

    async def stop_following(self) -> None:
        if self._following:
            self._following.cancel()
        await self.catch_up()
        self.running = None

    async def note_ending(self, goal: Goal, result: GoalResult) -> None:
        notify(self._screen.app, f"{ending_title(result.status, result.proof)}: {goal.text}")
        if not self.is_on:
            self.session.goal = goal
            self._context.refresh()
        await self.tell_model_of_ending(goal, result)

    def _goal_in_checkout(self) -> Goal | None:
        return next((goal for goal in self.goals.open_goals() if not goal.is_in_worktree), None)

    async def _ask_for_terms(self, text: str) -> Terms | None:
        """Beside a goal in the checkout, the box offers a worktree."""
        is_checkout_taken = bool(self._goal_in_checkout())
        self._draft = text or self._draft
        needs_warning = bool(text) or not self._has_accepted_risk
        if needs_warning and not await self._accepts_risk(text):
            return None
        if not text or (is_checkout_taken and not self._in_worktree):
            box = GoalBox(self._draft, self._in_worktree or is_checkout_taken)
            typed = await self._screen.app.push_screen_wait(box)
            self._draft, self._in_worktree = typed.text, typed.in_worktree
            if not typed.is_sent:
                return None
        return Terms(text=self._draft, worktree=self._in_worktree)

    async def _ask_for_follow_up(self, text: str, goal: Goal) -> Terms | None:
        self._draft = text
        if not text:
            typed = await self._screen.app.push_screen_wait(GoalBox("", follows=one_line(goal.text, 60)))
            self._draft = typed.text
            if not typed.is_sent:
                return None
        if not await self._accepts_risk(self._draft):
            return None
        return Terms(text=self._draft)

    async def _accepts_risk(self, new_goal: str = "") -> bool:
        """The goal is quoted, since it may be a mistyped command, such as `/goal status now`."""
        question = f"{t('app.tests_run_now')} {t('goal.risk')}"
        if new_goal:
            question = f"{t('app.new_goal', text=one_line(new_goal, 100))}\n\n{question}"
        self._has_accepted_risk = await self.confirm(t("app.goal_mode"), question)
        return self._has_accepted_risk

    def _attach(self, goal: Goal, save: bool = True) -> None:
        is_running = goal.has_worker
        past, after = past_of(goal)
        self.session.goal = goal
        self._switch(on=goal.is_open, save=save)
        self._context.refresh()
        for event in (GoalOpened(goal.text), *past):
            self._screen.emit(event)
        if is_running:
            counted_up_to = goal.last_seq
            missed_cost = goal.status().cost_usd - self._counted[goal.id]
            self._counted[goal.id] += missed_cost
            self._screen.emit(events.Usage("director", "", 0, 0, 0, missed_cost))
            self._follow(goal, after, counted_up_to)
        else:
            self._screen.emit(goal.summary())
            goal.mark_as_seen()

    def _follow(self, goal: Goal, after: int, counted_up_to: int = 0) -> None:
        self.running = self.session.goal = goal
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

    def _switch(self, on: bool, save: bool = True) -> None:
        if on == self.is_on:
            return
        self.is_on = on
        chat = self._chat
        if on:
            self._own_modes = chat.plan_mode, chat.json_mode
            chat.plan_mode = chat.json_mode = False
        else:
            chat.plan_mode, chat.json_mode = self._own_modes
        self._context.refresh()
        if save:
            self._context.save("ui", {"goal_mode": on})

    def _tell_of_suspended_modes(self) -> None:
        for mode, was_on in zip(("plan", "json"), self._own_modes, strict=True):
            if was_on:
                self.emit(Notice(t("app.mode_suspended", mode=t(f"mode.{mode}")), "warning"))
