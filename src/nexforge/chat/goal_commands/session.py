"""`GoalSession`: which goal a command means, and what the command does to it."""

import asyncio
import contextlib
from collections.abc import Awaitable

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.goal_commands.view import GoalView, Halt
from nexforge.commands import (
    NEXT_STEPS,
    Merge,
    NextStep,
    Pause,
    Rollback,
    Say,
    SetLimit,
    SetTerm,
    SkipTurn,
    Stop,
    Terms,
)
from nexforge.config.places import typed_path
from nexforge.display.figures import cleaning_question, describe_archives, short_id
from nexforge.display.reports.ending import status_report
from nexforge.display.reports.terms import terms_lines
from nexforge.events import Event, FilesRolledBack, Notice, TermsShown
from nexforge.goal.service import Goal, Goals
from nexforge.system.browser import open_in_browser, save_page


class GoalSession:
    """The goals of one window, one editor's thread or one shell command. Those that it starts run in workers.

    Where a method takes a `goal`, None is the one that the user has not had to name.
    """

    def __init__(self, view: GoalView, max_rounds: int = 0) -> None:
        self.view = view
        self.goal: Goal | None = None  # the one that is shown, or the last that was
        self._max_rounds = max_rounds  # the setting
        self._unused_limit: int | None = None  # set with no goal to take it, for the next start or resume
        self._opening = asyncio.Lock()  # held while a worker starts, so that the next command finds its goal

    @property
    def goals(self) -> Goals:
        return self.view.goals

    @property
    def is_opening(self) -> bool:
        return self._opening.locked()

    async def until_opened(self) -> None:
        async with self._opening:
            pass

    def meant(self) -> Goal:
        """For a command about a goal's work: the goal on the screen, else the open one, else the newest archive."""
        return self.goal or self.goals.choose()

    def _open_goal(self) -> Goal | None:
        """For a command about a goal that is running or paused."""
        if self.goal and self.goal.is_open:
            return self.goal
        return self.goals.choose() if self.goals.open_goals() else None

    def _resumable(self) -> Goal:
        if self.goal and self.goal.status().status != "achieved":
            return self.goal
        return self.goals.resumable()

    def _attached(self) -> Goal | None:
        if self.goal and self.goal.is_open and self.view.is_attached_to(self.goal):
            return self.goal
        return None

    # Starting and watching

    async def start(self, text: str, follows: Goal | None = None) -> None:
        self.view.require_idle()
        terms = await self.view.terms_for_new_goal(text, follows)
        if terms:
            await self.start_with(terms, follows)

    async def start_with(self, terms: Terms, follows: Goal | None = None) -> None:
        terms = replace(terms, max_rounds=self._unused_limit)
        if follows and follows.has_worker:
            self.view.tell(await self.goals.queue_follow_up(terms, follows))
        elif follows:
            await self._open(self.goals.follow_up(terms, id=follows.id, detach=True))
        else:
            await self._open(self.goals.start(terms, detach=True))

    async def resume(self, message: str = "", goal: Goal | None = None) -> None:
        """One that is running already is attached to."""
        self.view.require_idle()
        goal = goal or self._resumable()
        if goal.has_worker:
            await self.attach(goal)
            if message:
                await self.say(message)
        elif await self.view.agrees_to_resume(goal):
            terms = Terms(max_rounds=self._unused_limit)
            await self._open(self.goals.resume(message, terms, id=goal.id or None, detach=True))

    async def attach(self, goal: Goal | None = None) -> None:
        self.view.require_idle()
        goal = goal or self._open_goal() or self.meant()
        if goal.id:
            goal = self.goals.get(goal.id)  # with the events of all its runs
        await self.view.attach(goal)

    async def _open(self, opening: Awaitable[Goal]) -> None:
        async with self._opening:
            self.goal = await self.view.watch_new_run(opening)
            self._unused_limit = None

    # Steering

    async def say(self, text: str) -> bool:
        """To the attached goal's director. A paused goal goes on with it. False if that goal has ended."""
        await self.until_opened()
        goal = self._attached()
        if goal and goal.has_worker:
            try:
                await goal.send(Say(text), self.view.emit)
            except UserError as error:
                if error.cause != "not_running" or goal.has_worker:
                    raise
            else:
                self.view.expect_events(goal)
                return True
        await self.view.catch_up()
        if not (goal and goal.is_open):
            return False
        await self.resume(text, goal)
        return True

    async def halt(self, command: Pause | Stop, goal: Goal | None = None) -> None:
        await self.until_opened()
        goal = goal or self._open_goal()
        if not goal:
            self.view.tell(t("goal.none"))
            return
        was_attached, had_worker, last_seq = self.view.is_attached_to(goal), goal.has_worker, goal.last_seq
        answer = await goal.send(command)
        text = answer.text if isinstance(answer, Notice) else goal.status().reason
        await self.view.show_halt(Halt(goal, command, was_attached, had_worker, last_seq, text))

    async def skip_turn(self, goal: Goal | None = None) -> None:
        await self.until_opened()
        goal = goal or self._open_goal()
        if not (goal and goal.has_worker):
            raise UserError(t("app.no_turn_running"))
        answer = await goal.send(SkipTurn())
        if not self.view.is_attached_to(goal):  # else its events say so
            self.view.tell(answer.text if isinstance(answer, Notice) else t("away.skipped"))

    async def change(self, command: SetTerm | SetLimit) -> None:
        """Of the running goal, else of the one that `resume` would go on with."""
        await self.until_opened()
        goal = self._attached() or self._resumable()
        answer = await goal.send(command)
        if isinstance(answer, TermsShown):
            self.view.show_list(t("app.terms_on_resume"), "\n".join([*terms_lines(answer), *answer.warnings]))
        else:
            self.view.expect_events(goal)

    async def set_max_rounds(self, max_rounds: int) -> None:
        """Of the attached goal, or else of the next that starts or resumes. It also becomes the setting."""
        await self.until_opened()
        if self._attached():
            await self.change(SetLimit(max_rounds=max_rounds))
        else:
            self._unused_limit = max_rounds
        self._max_rounds = max_rounds
        self.view.save_max_rounds(max_rounds)

    # Looking

    def show_max_rounds(self) -> None:
        goal = self._attached()
        max_rounds = goal.progress.max_rounds if goal else self._max_rounds
        self.view.tell(t("app.max_rounds", max=max_rounds or "∞"))

    async def show_status(self, goal: Goal | None = None) -> None:
        goal = goal or self._open_goal()
        if goal:
            summary = await asyncio.to_thread(goal.summary)
        else:
            try:
                summary = await asyncio.to_thread(self.goals.archived().summary)
            except UserError:  # there is no archive, or it is damaged
                self.view.tell(t("goal.none"))
                return
            self.view.tell(t("away.newest"))
        self.view.show_report(status_report(summary, self.view.command_name))

    async def show_goals(self) -> None:
        await self.view.show_goals(await asyncio.to_thread(self.goals.summaries))

    def show_archives(self) -> None:
        self.view.show_list(t("archive.title"), describe_archives(self.goals.archives()))

    async def show_diff(self, round_number: int | None, goal: Goal | None = None) -> None:
        goal = goal or self.meant()
        await self.view.show_diff_of(goal, await asyncio.to_thread(goal.diff, round_number))

    async def show_review(self, file: str, goal: Goal | None = None) -> None:
        await self.show_page(await asyncio.to_thread((goal or self.meant()).review_page), file)

    async def show_page(self, page: str, file: str) -> None:
        """With no file it opens in the browser."""
        path = typed_path(file) if file else self.goals.places.make_local() / "review.html"
        await asyncio.to_thread(save_page, path, page)
        is_open = not file and await asyncio.to_thread(open_in_browser, path)
        self.view.tell(t("review.opened" if is_open else "review.written", path=path))

    # Taking the work, or taking it back

    async def take_step(
        self,
        word: str,
        goal: Goal | None = None,
        is_confirmed: bool = False,
        even_if_failing: bool = False,
        resolves: bool = False,
    ) -> None:
        """`word` is one of `NEXT_STEPS`."""
        self.view.require_idle()
        goal = goal or self.meant()
        title = t(f"next.title_{word}")
        step = replace(NEXT_STEPS[word], even_if_failing=even_if_failing)
        if not is_confirmed:
            question = await goal.question_for(step)
            if question and not await self.view.confirm(title, question):
                self.view.tell(t("next.declined"))
                return
            step = replace(step, with_uncertain=await self._counts_uncertain_files(title, goal, step))
        answer = await self._carry_out(title, goal, step, resolves)
        if isinstance(answer, Notice):
            self.view.show_list(title, answer.text)
            self.view.tell_model(f"The user ran `/goal {word}`: {answer.text}")
        if word == "discard" and goal.is_in_worktree and self.goal and self.goal.id == goal.id:
            self.goal = None  # its archive went with its worktree

    async def _carry_out(self, title: str, goal: Goal, step: NextStep, resolves: bool) -> Event | None:
        """None if the user backs out."""
        try:
            return await goal.send(step, self.view.emit)
        except UserError as error:
            if error.cause not in ("checks_fail", "conflict"):
                raise
            refusal = error
        if refusal.cause == "checks_fail" and not resolves:
            if not await self.view.delivers_failing_work(title, refusal):
                return None
            return await goal.send(replace(step, even_if_failing=True), self.view.emit)
        if not isinstance(step, Merge):
            raise refusal
        if not (resolves or await self.view.resolves_conflict(title, refusal)):
            return None
        return await (await self._resolved(goal, refusal)).send(step, self.view.emit)

    async def _resolved(self, goal: Goal, refusal: UserError) -> Goal:
        """The goal, once its developer has made the work fit the user's branch, and that has been proved."""
        move = await asyncio.to_thread(goal.move_onto_checkout, str(refusal))
        if self.view.stays_open:
            await self._open(self.goals.move(goal, move, detach=True))
            result = await self.goals.get(goal.id).wait()
            await self.view.catch_up()
        else:
            async with contextlib.aclosing(await self.goals.move(goal, move)) as run:
                async for event in run.events():
                    self.view.emit(event)
            result = run.status()
        if result.status != "achieved":
            command, name, commit = self.view.command_name, short_id(goal.id), move.work[:10]
            told = t("next.not_resolved", reason=result.reason, command=command, id=name, commit=commit)
            raise UserError(told, "conflict")
        return self.goals.get(goal.id)

    async def roll_back(self, target: str, goal: Goal | None = None, is_confirmed: bool = False) -> None:
        self.view.require_idle()
        goal = goal or self.meant()
        title, command = t("page.rollback"), Rollback(target)
        if not is_confirmed:
            question = await goal.rollback_question(target, may_pause_worker=self.view.pauses_for_rollback)
            if not await self.view.confirm(title, question):
                self.view.tell(t("next.declined"))
                return
            command = replace(command, with_uncertain=await self._counts_uncertain_files(title, goal, command))
        answer = await goal.send(command)
        if isinstance(answer, FilesRolledBack):
            self.view.show_list(title, answer.text)

    async def clean_archives(self, keep: int, is_confirmed: bool = False) -> None:
        goals = self.goals
        archives = goals.archives()
        to_delete = archives[keep:]
        if to_delete and not is_confirmed:
            is_confirmed = await self.view.confirm(t("archive.title"), cleaning_question(archives, keep))
        if is_confirmed:
            for why_kept in await asyncio.to_thread(goals.delete_archives, to_delete):
                self.view.emit(Notice(why_kept, "warning"))
            if self.goal and not self.goal.is_open:
                self.goal = None  # it may have been among them
        left = len(goals.archives())
        self.view.tell(t("archive.deleted", count=len(archives) - left, left=left))

    async def _counts_uncertain_files(self, title: str, goal: Goal, command: NextStep | Rollback) -> bool:
        question = await goal.question_of_doubt(command)
        return bool(question) and await self.view.confirm(title, question)
