"""A goal in an editor's thread. It runs in a worker of its own, so the thread only watches and passes words on."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from nexforge import events
from nexforge.acp.editor import Editor
from nexforge.acp.goal_view import GoalView
from nexforge.acp.projects import without_editors_servers
from nexforge.acp.thread_view import ThreadView
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_steps import tell_model_of_ending
from nexforge.chat.session import GoalStarted
from nexforge.commands import Approve, Pause, Say, SetLimit, SetTerm, Stop, Terms
from nexforge.display.figures import APP_COMMAND, short_id, terms_lines
from nexforge.display.goal_text import state_of
from nexforge.goal.service import Goal, Goals
from nexforge.providers.messages import UserMessage

SHOWN_EVENTS = 40  # of a goal's past, when a thread attaches to it
# Each shows that the question about the plan is out of date: another window has answered, or changed the terms.
_ENDS_THE_QUESTION = (events.Progress, events.TermsShown, events.UserSpoke, events.GoalResult)


class GoalDriver:
    """One thread's goal. While it is attached, the user's messages go to the director."""

    def __init__(
        self, context: CommandContext, editor: Editor, view: ThreadView, warn_of_unsaved: Callable[[], Awaitable[None]]
    ) -> None:
        self._context, self._view, self._warn_of_unsaved = context, view, warn_of_unsaved
        self._goal_view = GoalView(context, editor, view)
        self.attached: Goal | None = None
        self._last: Goal | None = None  # attached, or the last that was
        self.max_rounds: int | None = None  # set with no goal attached, for the next start or resume
        self.has_news = False  # the goal is at work, or has events that the thread has not shown
        self._shown_seq = 0
        self._is_plan_unanswered = False
        self._told_archives: set[str | None] = set()

    @property
    def goals(self) -> Goals:
        """Made anew each time, since a command may have changed the settings."""
        return Goals.for_face(without_editors_servers(self._context.config), command_name=APP_COMMAND)

    def meant(self) -> Goal:
        """The goal that a command is about."""
        return self._last or self.only_one(self.goals.choose)

    def only_one(self, choose: Callable[[], Goal]) -> Goal:
        try:
            return choose()
        except UserError as error:
            if error.cause != "ambiguous":
                raise
            raise UserError(t("editor.several_goals"), "ambiguous") from None

    async def start(self, text: str, follows: Goal | None = None) -> None:
        goals, terms = self.goals, Terms(text=text, max_rounds=self.max_rounds)
        opening = goals.follow_up(terms, id=follows.id, detach=True) if follows else goals.start(terms, detach=True)
        goal, chat = await self._open(opening), self._context.chat
        typed = f"{APP_COMMAND} continue {text}" if follows else f"{APP_COMMAND} {text}"
        chat.add_from_user(UserMessage(chat.workspace.keys.mask(typed), prompt("goal_started")))
        chat.session.store(GoalStarted(goal.id))
        self._view.say(f"{t('stage.plan')}…")

    async def resume(self, message: str = "") -> None:
        is_unfinished = self._last and self._last.status().status != "achieved"
        goal = self._last if self._last and is_unfinished else self.only_one(self.goals.resumable)
        if goal.has_worker:
            self.attach(goal)
            return await self.say(message) if message else None
        self._goal_view.just_said = message
        await self._open(self.goals.resume(message, Terms(max_rounds=self.max_rounds), id=goal.id or None, detach=True))
        return await self._warn_of_unsaved() if goal.is_approved and not goal.is_in_worktree else None

    def attach(self, goal: Goal) -> None:
        """Shows its last events. One that has ended is followed too, which gives its result."""
        goal = self.goals.get(goal.id) if goal.id else goal  # with the events of all its runs
        recent = goal.recent_events(SHOWN_EVENTS + 1)
        self._take_up(goal, after=recent[0].seq if len(recent) > SHOWN_EVENTS else 0)
        self._context.tell(t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 300)))
        if len(recent) > SHOWN_EVENTS:
            self._context.tell(t("away.earlier", id=short_id(goal.id)))
            self._view.show(events.Replied("director", goal.plan, final=True))

    def detach(self) -> None:
        self.attached, self.has_news = None, False

    def forget(self) -> None:
        """For when its archive may have been deleted."""
        self._last = self.attached

    async def say(self, text: str) -> None:
        assert self.attached
        if not self.attached.has_worker:
            if self.attached.is_open:
                return await self.resume(text)
            self.has_news = True  # it has ended meanwhile, which is shown next
            raise UserError(t("editor.goal_has_ended"))
        self._goal_view.just_said = text
        await self.attached.send(Say(text), self._view.show)
        self._follow_again(self.attached)
        return None

    async def change(self, command: SetTerm | SetLimit) -> None:
        """Of the running goal, else of the one that `/goal resume` would go on with."""
        goal = self.attached or self.only_one(self.goals.resumable)
        answer = await goal.send(command)
        if isinstance(answer, events.TermsShown):
            self._context.show_list(t("app.terms_on_resume"), "\n".join([*terms_lines(answer), *answer.warnings]))
        else:
            self._follow_again(goal)

    async def halt(self, command: Pause | Stop) -> None:
        if not (self.attached or self.goals.open_goals()):
            raise UserError(t("goal.none"))
        goal = self.attached or self.only_one(self.goals.choose)
        had_worker, after = goal.has_worker, goal.last_seq
        answer = await goal.send(command)
        if goal is self.attached and had_worker:
            self._follow_again(goal)
        elif had_worker:
            self._take_up(goal, after)
        else:
            self._context.emit(answer if isinstance(answer, events.Notice) else events.Notice(goal.status().reason))
            if isinstance(command, Stop):
                self.detach()

    async def follow(self) -> None:
        """Until the run ends, or its plan is left waiting."""
        assert self.attached
        goal, question = self.attached, None
        stream = aiter(goal.events(self._shown_seq))
        coming = asyncio.ensure_future(anext(stream, None))
        try:
            while self.has_news:
                if self._is_plan_unanswered and not question and self._shown_seq >= goal.last_seq and goal.has_worker:
                    question = asyncio.ensure_future(self._ask_about_plan(goal))
                await asyncio.wait([coming, *filter(None, [question])], return_when=asyncio.FIRST_COMPLETED)
                if question and question.done():
                    answered, question = question, None
                    await self._pass_answer_on(goal, answered.result())
                    continue
                event, coming = coming.result(), asyncio.ensure_future(anext(stream, None))
                await (self._show(goal, event) if event else self._show_ending(goal, await goal.wait()))
                if question and not self._is_plan_unanswered:
                    question.cancel()
                    question = None
        finally:
            for task in (tasks := [coming, *filter(None, [question])]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def pause_at_cancel(self) -> None:
        """A plan that waits for its approval costs nothing, and is left waiting."""
        if (goal := self.attached) and self.has_news:
            if self._is_plan_unanswered:
                await self._pass_answer_on(goal, None)
            else:
                with contextlib.suppress(UserError):  # it has just ended
                    await goal.send(Pause())
                await self.follow()

    async def tell_of_others(self, own_id: str = "") -> None:
        """Where the goals stand that are open, that ended while no window watched, and the one of this id."""
        goals = self.goals
        unseen = goals.unseen_ids()
        for goal_id in dict.fromkeys([*filter(None, [own_id]), *unseen, *(goal.id for goal in goals.open_goals())]):
            with contextlib.suppress(UserError):  # it is deleted, or damaged, which `/goal list` tells
                goal = goals.get(goal_id)
                summary = await asyncio.to_thread(goal.summary)
                self._context.tell(t("away.goal_line", id=short_id(goal_id), text=one_line(goal.text, 200)))
                if goal.is_open:
                    self._context.tell(t("editor.open_goal", state=state_of(summary), id=short_id(goal_id)))
                    continue
                self._last = self._last or goal
                self._goal_view.show_result(goal, summary)
                if goal_id in unseen:
                    await self._tell_model_once(goal, summary)

    async def _open(self, opening: Awaitable[Goal]) -> Goal:
        """A cancel in the meantime must find the goal, since its worker starts either way."""
        task = asyncio.ensure_future(opening)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(task)
        self._take_up(goal := await task)
        self.max_rounds = None
        return goal

    def _take_up(self, goal: Goal, after: int = 0) -> None:
        self.attached = self._last = goal
        self.has_news, self._is_plan_unanswered, self._shown_seq = True, False, after

    def _follow_again(self, goal: Goal) -> None:
        if goal is self.attached:
            self.has_news, self._is_plan_unanswered = True, False
        else:
            self.attach(goal)

    async def _show(self, goal: Goal, event: events.Event) -> None:
        self._shown_seq = event.seq
        if isinstance(event, (events.AwaitingApproval, *_ENDS_THE_QUESTION)):
            self._is_plan_unanswered = isinstance(event, events.AwaitingApproval)
        await self._goal_view.show(goal, event)

    async def _ask_about_plan(self, goal: Goal) -> str | None:
        if not goal.is_in_worktree:
            await self._warn_of_unsaved()
        return await self._goal_view.ask_about_plan()

    async def _pass_answer_on(self, goal: Goal, answer: str | None) -> None:
        self._is_plan_unanswered = False
        if answer in ("approve", "stop"):
            await goal.send(Approve() if answer == "approve" else Stop())
        else:
            self.has_news = False
            self._context.tell(t("editor.plan_waits"))

    async def _show_ending(self, goal: Goal, result: events.GoalResult) -> None:
        await self._goal_view.show_milestones(goal, is_at_work=False)
        self.has_news = self._is_plan_unanswered = False
        self._goal_view.show_result(goal, result)
        if result.status != "paused":
            self.attached = None
            await self._tell_model_once(goal, result)
            if result.rounds and not result.branch:
                await self._warn_of_unsaved()

    async def _tell_model_once(self, goal: Goal, result: events.GoalResult) -> None:
        if result.archive not in self._told_archives:
            self._told_archives.add(result.archive)
            await tell_model_of_ending(self._context, goal, result)
