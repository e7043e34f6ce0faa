"""One run of a backlog: it starts each ticket whose needs have landed, and sees it through the queue."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.events import BacklogStatus
from nexforge.backlog.queue import Queue
from nexforge.backlog.record import Attempt, Ending
from nexforge.backlog.status import status_of, view_of
from nexforge.backlog.ticket import Ticket
from nexforge.backlog.ticket_goal import background_of, can_go_on, changes, own_terms
from nexforge.base.clock import AwakeClock
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.commands import Pause, Say, Stop
from nexforge.config.loading import Config
from nexforge.display.figures import Meter, duration, short_id
from nexforge.events import Event, GoalResult, TextPiece, ThinkingPiece, Usage
from nexforge.goal.service import Goal, Goals, Misfit
from nexforge.goal.service import Ticket as Assignment
from nexforge.system.log import explain

POLL_SECONDS = 0.25
_FOR_EVERY_TICKET = ("key_refused", "balance", "unwritable", "setup_failed")  # so no other is begun

EventData = dict[str, Any]  # an event as `--json` prints it, with its ticket's name as `goal`


class BacklogRun:
    """Make it with the store's lock held."""

    def __init__(self, config: Config, board: Board, show: Callable[[EventData], None]) -> None:
        self._config, self._board, self._record, self._show = config, board, board.record, show
        board.goals = self._goals
        self._queue = Queue(board)
        self._to_do = board.unfinished()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._running: dict[str, tuple[Attempt, Goal]] = {}
        self._idle: set[str] = set()  # tickets that wait for something, and can be cancelled
        self._resolving: dict[str, tuple[str, ...]] = {}  # each with the files of its conflict
        self._answered: set[str] = set()  # tickets that are due again for an answer, which is not passed on yet
        self._halt: tuple[Ending, str] | None = None

    @property
    def _goals(self) -> Goals:
        """Made anew each time, since one would keep the events of all the goals that it has run."""
        return Goals.for_face(self._config, shared_budget=self._reason_not_to_spend)

    def pause(self, reason: str, ending: Ending = "stopped") -> None:
        self._halt = self._halt or (ending, reason)

    def spent_on(self, name: str | None) -> Meter:
        """On the ticket of this name, or on all that count against the budget."""
        attempts = [each for each in self._record.attempts if not each.is_merged]
        if name:
            attempts = self._board.attempts_at(next(each for each in self._record.tickets if each.name == name))
        return Meter(sum(each.cost_usd for each in attempts), unpriced=any(each.unpriced_tokens for each in attempts))

    async def run(self) -> BacklogStatus:
        """If it is cancelled, all is left as a kill would leave it."""
        self._record.ending, self._record.reason = "stopped", t("backlog.interrupted")
        status = await asyncio.to_thread(status_of, self._board, False)  # which brings each cost up to date
        self._board.save()
        for view in status.tickets:
            if view.status in ("landed", "dropped"):
                self._show({**msgspec.to_builtins(view), "type": "goal_result", "goal": view.name, "skipped": True})
        await stop_unwanted_goals(self._board)
        try:
            await self._keep_busy()
        except Exception as error:  # in the background nobody else would tell of it
            self.pause(explain(error, self._config.places, self._config.keys), "failed")
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._record.ending, self._record.reason = self._ending()
        self._board.save()
        return await asyncio.to_thread(status_of, self._board, False)

    async def _keep_busy(self) -> None:
        clock, limit = AwakeClock(), self._record.terms.time_limit
        while True:
            if self._board.store.pause_request.exists():
                self.pause(t("backlog.paused"))
            if limit and clock.read() >= limit:
                self.pause(t("backlog.time_spent", limit=duration(limit)), "limit")
            if self._halt:
                await self._pause_all(self._halt[1])
            else:
                await self._take_answers()
                self._start_those_that_can()
            if not self._tasks:
                return
            await asyncio.wait(self._tasks.values(), timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for key in [key for key, task in self._tasks.items() if task.done()]:
                if not (task := self._tasks.pop(key)).cancelled():
                    task.result()

    def _start_those_that_can(self) -> None:
        """A ticket keeps its place until it has landed, so that the next begins from a branch that has its work."""
        for ticket in list(self._to_do):
            if len(self._tasks) >= self._record.jobs:
                return
            if not self._board.lacking(ticket):
                self._to_do.remove(ticket)
                self._tasks[ticket.key] = asyncio.create_task(self._see_through(ticket))

    async def _pause_all(self, reason: str) -> None:
        for key in self._idle:
            self._tasks[key].cancel()
        running = [goal for _, goal in self._running.values() if goal.is_running]
        await asyncio.gather(*(goal.send(Pause(reason)) for goal in running), return_exceptions=True)

    async def _take_answers(self) -> None:
        for key in {answer.key for answer in self._board.store.answers(self._record).values()}:
            ticket = self._board.tickets.get(key)
            if key in self._running:
                with contextlib.suppress(UserError), self._answers_to(key) as message:  # else it has just ended
                    await self._running[key][1].send(Say(message))
            elif ticket and key not in self._tasks and key not in self._answered:
                self._answered.add(key)
                if ticket not in self._to_do and ticket in self._board.unfinished():
                    self._to_do.insert(0, ticket)

    @contextlib.contextmanager
    def _answers_to(self, key: str) -> Iterator[str]:
        """They are removed once the block has passed them on."""
        answers = self._waiting_answers(key)
        yield "\n\n".join(answers.values())
        for file in answers:
            file.unlink(missing_ok=True)
        self._answered.discard(key)

    def _waiting_answers(self, key: str) -> dict[Path, str]:
        return {file: each.text for file, each in self._board.store.answers(self._record).items() if each.key == key}

    def _ending(self) -> tuple[Ending, str]:
        if not self._board.unfinished():
            return "achieved", ""
        if self._halt:
            return self._halt
        if reason := self._reason_not_to_spend():
            return "limit", reason
        return "failed", ""

    # One ticket

    async def _see_through(self, ticket: Ticket) -> None:
        """Whatever goes wrong is this ticket's trouble."""
        self._show({"type": "goal_started", "goal": ticket.name})
        try:
            if attempt := self._board.attempt_at(ticket):
                attempt.trouble = ""
            await self._work_and_land(ticket)
        except Exception as error:
            if not (attempt := self._board.attempt_at(ticket)):
                raise
            attempt.trouble = explain(error, self._config.places, self._config.keys)
        self._board.save()
        view = await asyncio.to_thread(view_of, self._board, ticket, False)
        self._show({**msgspec.to_builtins(view), "type": "goal_result", "goal": ticket.name, "skipped": False})

    async def _work_and_land(self, ticket: Ticket) -> None:
        attempt = self._board.attempt_at(ticket)
        goal = await asyncio.to_thread(self._board.goal_of, attempt)
        if not (attempt and goal and goal.has_files):
            if self._must_wait:
                return
            attempt, goal = await self._start(ticket)
            await self._watch(ticket, attempt, goal)
        else:
            goal = await self._go_on(ticket, attempt, goal)
        while goal.status().status == "achieved" and not (goal.is_open or self._halt):
            self._show({"type": "landing", "goal": ticket.name})
            with self._cancellable(ticket):
                misfit = await self._queue.land(ticket, attempt, goal, lambda event: self._tell(ticket, event))
                if misfit and await self._has_waited_for_others(misfit):
                    continue
            if not misfit or self._must_wait:
                return
            if misfit.was_tried and not self._waiting_answers(ticket.key):
                raise UserError(misfit.reason)
            goal = await self._send_back(ticket, attempt, goal, misfit)
        if goal.status().status == "achieved" and goal.is_open:
            raise UserError(t("backlog.not_committed", id=short_id(goal.id)))

    async def _start(self, ticket: Ticket) -> tuple[Attempt, Goal]:
        board, terms = self._board, own_terms(self._record)
        attempt = Attempt(ticket.key, ticket.digest, os.urandom(8).hex(), terms)
        board.add(attempt)
        background, tip = background_of(board, ticket), await asyncio.to_thread(lambda: board.tip)
        assignment = Assignment(ticket.name, attempt.goal_id, self._record.branch, tip, background, bool(ticket.issue))
        return attempt, await self._goals.start_ticket(replace(terms, text=ticket.text), assignment)

    async def _go_on(self, ticket: Ticket, attempt: Attempt, goal: Goal) -> Goal:
        if goal.has_worker:  # the user has resumed it in another terminal
            with self._cancellable(ticket):
                attempt.charge(await goal.wait())
            if goal.status().status != "achieved":
                return goal
        terms = own_terms(self._record)
        for _ in range(2):  # a goal that was killed as it ended first finishes that ending
            result, was_open = goal.status(), goal.is_open
            is_ending = was_open and result.status != "paused"
            is_wanted = bool(self._waiting_answers(ticket.key)) or can_go_on(result, terms != attempt.terms)
            if is_ending:
                goal = await self._goals.resume(id=goal.id, approved=True)
            elif result.status != "achieved" and is_wanted and not self._must_wait:
                with self._answers_to(ticket.key) as message:
                    changed = changes(attempt.terms, terms, goal.progress, has_answer=bool(message))
                    goal = await self._goals.resume(message, changed, id=goal.id, approved=True)
                attempt.terms = terms
                self._board.save()
            else:
                break
            await self._watch(ticket, attempt, goal)
            if not is_ending:
                break
        return goal

    async def _has_waited_for_others(self, misfit: Misfit) -> bool:
        """Two that resolve conflicts in one file at once would conflict again, and a round would be wasted."""
        files, has_waited = set(misfit.move.conflicts), False
        while any(files.intersection(others) for others in self._resolving.values()):
            await asyncio.sleep(POLL_SECONDS)
            has_waited = True
        return has_waited

    async def _send_back(self, ticket: Ticket, attempt: Attempt, goal: Goal, misfit: Misfit) -> Goal:
        self._resolving[ticket.key] = misfit.move.conflicts
        try:
            goal = await self._goals.move(goal, misfit.move)
            await self._watch(ticket, attempt, goal)
        finally:
            del self._resolving[ticket.key]  # with nothing awaited before it is in the queue, ahead of those that wait
        return goal

    async def _watch(self, ticket: Ticket, attempt: Attempt, goal: Goal) -> None:
        self._running[ticket.key] = attempt, goal
        try:
            async with contextlib.aclosing(goal):
                async for event in goal.events():
                    if isinstance(event, Usage):
                        attempt.charge(goal.status())
                    self._tell(ticket, event)
        finally:
            del self._running[ticket.key]
        attempt.charge(result := goal.status())
        is_users_check = result.cause == "cannot_run" and not goal.plan
        if result.cause in _FOR_EVERY_TICKET or is_users_check:
            self.pause(result.reason, "limit" if result.status == "limit" else "failed")

    @contextlib.contextmanager
    def _cancellable(self, ticket: Ticket) -> Iterator[None]:
        self._idle.add(ticket.key)
        try:
            yield
        finally:
            self._idle.discard(ticket.key)

    @property
    def _must_wait(self) -> bool:
        return bool(self._halt or self._reason_not_to_spend())

    def _reason_not_to_spend(self) -> str:
        for attempt, goal in self._running.values():  # their last events may not have been read yet
            attempt.charge(goal.status())
        return (
            t("backlog.budget_spent", budget=f"{self._record.terms.budget_usd:g}")
            if self._record.is_over_budget
            else ""
        )

    def _tell(self, ticket: Ticket, event: Event) -> None:
        if not isinstance(event, TextPiece | ThinkingPiece | GoalResult):
            self._show({**msgspec.to_builtins(event), "goal": ticket.name})


async def stop_unwanted_goals(board: Board) -> None:
    """Of tickets that were edited, removed or dropped. Their work stays on their own branches."""
    wanted = {attempt.goal_id for attempt in map(board.attempt_at, board.unfinished()) if attempt}
    unwanted = {attempt.goal_id for attempt in board.record.attempts} - wanted
    for goal in await asyncio.to_thread(board.goals.open_goals):
        if goal.id in unwanted:
            await goal.send(Stop())
