"""The `GoalView` of an editor's thread. The goal runs in a worker, so the thread only watches and passes words on."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from nexforge import events
from nexforge.acp.editor import Editor
from nexforge.acp.goal_messages import GoalMessages
from nexforge.acp.projects import without_editors_servers
from nexforge.acp.prompt_content import Typed
from nexforge.acp.thread_view import ThreadView
from nexforge.backlog.events import BacklogStatus
from nexforge.backlog.text import overview_of
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_commands.chat_view import ChatGoalView
from nexforge.chat.goal_commands.view import Halt
from nexforge.chat.session import GoalStarted
from nexforge.commands import Approve, Pause, Stop, Terms
from nexforge.display.blocks import Block, Paragraph
from nexforge.display.figures import short_id
from nexforge.display.goal_text import goal_table, state_of
from nexforge.display.markdown import as_markdown
from nexforge.events import GoalSummary
from nexforge.goal.service import Goal, GoalDiff, Goals
from nexforge.providers.messages import UserMessage

SHOWN_EVENTS = 40  # of a goal's past, when a thread attaches to it
# Each shows that the question about the plan is out of date: another window has answered, or changed the terms.
_ENDS_THE_QUESTION = (events.Progress, events.TermsShown, events.UserSpoke, events.GoalResult)


class ThreadGoalView(ChatGoalView):
    """One thread's goal. While it is attached, the user's messages go to the director."""

    def __init__(
        self,
        context: CommandContext,
        editor: Editor,
        view: ThreadView,
        typed: Callable[[], Typed],
        warn_of_unsaved: Callable[[], Awaitable[None]],
    ) -> None:
        """`typed` gives the running prompt, with its attachments."""
        super().__init__(context)
        self._view, self._typed, self._warn_of_unsaved = view, typed, warn_of_unsaved
        self._messages = GoalMessages(context, editor, view)
        self.attached: Goal | None = None
        self.has_news = False  # the goal is at work, or has events that the thread has not shown
        self._new_goal_line = ""  # what the chat keeps of the command that is starting a goal
        self._shown_seq = 0
        self._is_plan_unanswered = False
        self._told_archives: set[str | None] = set()

    @property
    def goals(self) -> Goals:
        """Made anew each time, since a command may have changed the settings."""
        return Goals.for_face(without_editors_servers(self._context.config), command_name=self.command_name)

    # What the session asks of it

    def is_attached_to(self, goal: Goal) -> bool:
        return self.attached is not None and self.attached.id == goal.id

    def show_report(self, report: list[Block]) -> None:
        self._view.say(as_markdown(report))

    async def show_goals(self, goals: list[events.GoalSummary]) -> None:
        if not goals:
            self.tell(t("away.no_goals"))
            return
        self.show_list(t("app.goals"), goal_table(goals))
        self.tell(t("editor.how_to_attach"))

    async def show_backlog(self, status: BacklogStatus) -> None:
        self.show_report([*overview_of(status), Paragraph(status.reason)])

    async def show_diff_of(self, goal: Goal, diff: GoalDiff) -> None:
        if not diff.files:
            self.tell(t("diff.empty"))
        await self._context.show_diff(diff.files)

    async def show_halt(self, halt: Halt) -> None:
        if halt.had_worker and halt.was_attached:
            self.expect_events(halt.goal)
        elif halt.had_worker:
            self._take_up(halt.goal, halt.last_seq)
        else:
            self.tell(halt.answer)
            if isinstance(halt.command, Stop):
                self.attached, self.has_news = None, False

    async def attach(self, goal: Goal) -> None:
        self._attach(goal)

    async def detach(self) -> None:
        self.attached, self.has_news = None, False
        self.tell(t("editor.detached"))

    def expect_events(self, goal: Goal) -> None:
        if self.is_attached_to(goal):
            self.has_news, self._is_plan_unanswered = True, False
        else:
            self._attach(self.goals.get(goal.id))

    async def terms_for_new_goal(self, text: str, follows: Goal | None) -> Terms:
        if follows and not text:
            raise UserError(t("terms.usage", usage="/goal continue TEXT"))
        if not text:
            raise UserError(t("editor.goal_usage"))
        text = self._typed().for_goal(text)
        self._new_goal_line = f"/goal continue {text}" if follows else f"/goal {text}"
        return Terms(text=text)

    async def watch_new_run(self, opening: Awaitable[Goal]) -> Goal:
        """A cancel in the meantime must find the goal, since its worker starts either way."""
        typed, self._new_goal_line = self._new_goal_line, ""
        task = asyncio.ensure_future(opening)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(task)
        goal = await task
        self._take_up(goal)
        if typed:
            chat = self._context.chat
            chat.add_from_user(UserMessage(chat.workspace.keys.mask(typed), prompt("goal_started")))
            chat.session.store(GoalStarted(goal.id))
            self._view.say(f"{t('stage.plan')}…")
        elif goal.is_approved and not goal.is_in_worktree:
            await self._warn_of_unsaved()
        return goal

    # What the thread's turns ask of it

    async def say(self, text: str) -> None:
        self._messages.just_said = text
        if not await self.session.say(text):
            self.has_news = True  # it has ended meanwhile, which is shown next
            raise UserError(t("editor.goal_has_ended"))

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
                event = coming.result()
                coming = asyncio.ensure_future(anext(stream, None))
                if event:
                    await self._show(goal, event)
                else:
                    await self._show_ending(goal, await goal.wait())
                if question and not self._is_plan_unanswered:
                    question.cancel()
                    question = None
        finally:
            tasks = [coming, *filter(None, [question])]
            for task in tasks:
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
        ended: list[tuple[Goal, GoalSummary]] = []
        for goal_id in dict.fromkeys([*filter(None, [own_id]), *unseen, *(goal.id for goal in goals.open_goals())]):
            with contextlib.suppress(UserError):  # it is deleted, or damaged, which `/goal list` tells
                goal = goals.get(goal_id)
                summary = await asyncio.to_thread(goal.summary)
                if goal.is_open:
                    self._context.tell(t("away.goal_line", id=short_id(goal_id), text=one_line(goal.text, 200)))
                    self._context.tell(t("editor.open_goal", state=state_of(summary), id=short_id(goal_id)))
                    continue
                self.session.goal = self.session.goal or goal
                ended.append((goal, summary))
                if goal_id in unseen:
                    await self._tell_model_once(goal, summary)
        await self._tell_of_endings(ended)

    async def _tell_of_endings(self, ended: list[tuple[Goal, GoalSummary]]) -> None:
        """Several are one list."""
        if len(ended) == 1:
            [(goal, summary)] = ended
            self._context.tell(t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 200)))
            self._messages.show_result(goal, summary)
        elif ended:
            self._context.tell(t("app.ended_while_away", count=len(ended)))
            await self.show_goals([summary for _, summary in ended])
            for goal, _ in ended:
                goal.mark_as_seen()

    def _attach(self, goal: Goal) -> None:
        """One that has ended is followed too, which gives its result."""
        recent = goal.recent_events(SHOWN_EVENTS + 1)
        is_cut = len(recent) > SHOWN_EVENTS
        self._take_up(goal, after=recent[0].seq if is_cut else 0)
        self.tell(t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 300)))
        if is_cut:
            self.tell(t("away.earlier", id=short_id(goal.id)))
            self._view.show(events.Replied("director", goal.plan, final=True))

    def _take_up(self, goal: Goal, after: int = 0) -> None:
        self.attached = self.session.goal = goal
        self.has_news, self._is_plan_unanswered, self._shown_seq = True, False, after

    async def _show(self, goal: Goal, event: events.Event) -> None:
        self._shown_seq = event.seq
        if isinstance(event, (events.AwaitingApproval, *_ENDS_THE_QUESTION)):
            self._is_plan_unanswered = isinstance(event, events.AwaitingApproval)
        await self._messages.show(goal, event)

    async def _ask_about_plan(self, goal: Goal) -> str | None:
        if not goal.is_in_worktree:
            await self._warn_of_unsaved()
        return await self._messages.ask_about_plan()

    async def _pass_answer_on(self, goal: Goal, answer: str | None) -> None:
        self._is_plan_unanswered = False
        if answer in ("approve", "stop"):
            await goal.send(Approve() if answer == "approve" else Stop())
        else:
            self.has_news = False
            self._context.tell(t("editor.plan_waits"))

    async def _show_ending(self, goal: Goal, result: events.GoalResult) -> None:
        await self._messages.show_plan(goal, is_at_work=False)
        self.has_news = self._is_plan_unanswered = False
        self._messages.show_result(goal, result)
        if result.status != "paused":
            self.attached = None
            await self._tell_model_once(goal, result)
            if result.rounds and not result.branch:
                await self._warn_of_unsaved()

    async def _tell_model_once(self, goal: Goal, result: events.GoalResult) -> None:
        if result.archive not in self._told_archives:
            self._told_archives.add(result.archive)
            await self.tell_model_of_ending(goal, result)
