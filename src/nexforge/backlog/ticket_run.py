"""One ticket in one run: its goal is started or resumed, goes through the queue, and comes back if it does not fit."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.queue import Queue
from nexforge.backlog.record import Attempt, Ending
from nexforge.backlog.ticket import Ticket
from nexforge.backlog.ticket_goal import background_of, can_go_on, changes, own_terms
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.commands import Say
from nexforge.display.figures import short_id
from nexforge.events import Event, EventData, GoalResult, Passing, Usage
from nexforge.goal.service import Goal, Goals, Misfit
from nexforge.goal.service import Ticket as Assignment

POLL_SECONDS = 0.25
_FOR_EVERY_TICKET = ("key_refused", "balance", "unwritable", "setup_failed")  # so no other is begun


class WholeRun(Protocol):
    """What a ticket needs of the run that it is a part of."""

    board: Board
    queue: Queue

    @property
    def is_pausing(self) -> bool: ...

    def reason_not_to_spend(self) -> str: ...

    def files_being_resolved(self) -> set[str]: ...

    def pause(self, reason: str, ending: Ending) -> None: ...

    def show(self, event: EventData) -> None: ...


class TicketRun:
    def __init__(self, ticket: Ticket, goals: Goals, whole: WholeRun) -> None:
        self.ticket, self._goals, self._whole, self._board = ticket, goals, whole, whole.board
        self.running: Goal | None = None  # its goal, while that runs in this process
        self.can_be_cancelled = False  # it only waits, or is in the queue
        self.resolving: tuple[str, ...] = ()  # the files of the conflict that its developer is working on

    async def run(self) -> None:
        attempt = self._board.attempt_at(self.ticket)
        goal = await asyncio.to_thread(self._board.goal_of, attempt)
        if attempt and goal and goal.has_files:
            goal = await self._go_on(attempt, goal)
        elif self._must_wait:
            return
        else:
            attempt, goal = await self._start()
        await self._land(attempt, goal)

    def charge(self) -> None:
        if self.running and (attempt := self._board.attempt_at(self.ticket)):
            attempt.charge(self.running.status())

    async def pass_answers_on(self) -> None:
        """To its running goal."""
        if self.running:
            with contextlib.suppress(UserError), self._taking_answers() as message:  # else it has just ended
                await self.running.send(Say(message))

    async def _start(self) -> tuple[Attempt, Goal]:
        board, ticket, terms = self._board, self.ticket, own_terms(self._board.record)
        attempt = Attempt(ticket.key, ticket.digest, os.urandom(8).hex(), terms)
        board.add(attempt)
        background, tip = background_of(board, ticket), await asyncio.to_thread(lambda: board.tip)
        assignment = Assignment(ticket.name, attempt.goal_id, board.record.branch, tip, background, bool(ticket.issue))
        return attempt, await self._watch(await self._goals.start_ticket(replace(terms, text=ticket.text), assignment))

    async def _go_on(self, attempt: Attempt, goal: Goal) -> Goal:
        if goal.has_worker:  # the user has resumed it in another terminal
            with self._cancellable():
                attempt.charge(await goal.wait())
            return goal
        if goal.is_open and goal.status().status != "paused":  # it was killed as it ended, and first finishes that
            goal = await self._watch(await self._goals.resume(id=goal.id, approved=True))
        result, terms = goal.status(), own_terms(self._board.record)
        is_wanted = self._answers() or can_go_on(result, has_new_terms=terms != attempt.terms)
        if result.status == "achieved" or not is_wanted or self._must_wait:
            return goal
        with self._taking_answers() as message:
            changed = changes(attempt.terms, terms, goal.progress, has_answer=bool(message))
            goal = await self._goals.resume(message, changed, id=goal.id, approved=True)
        attempt.terms = terms
        self._board.save()
        return await self._watch(goal)

    async def _land(self, attempt: Attempt, goal: Goal) -> None:
        while goal.status().status == "achieved" and not self._whole.is_pausing:
            if goal.is_open:
                raise UserError(t("backlog.not_committed", id=short_id(goal.id)))
            self._whole.show({"type": "landing", "goal": self.ticket.name})
            with self._cancellable():
                misfit = await self._whole.queue.land(self.ticket, attempt, goal, self._tell)
                if misfit and await self._has_waited_for_others(misfit):
                    continue
            if not misfit or self._must_wait:
                return
            if misfit.was_tried and not self._answers():
                raise UserError(misfit.reason)
            goal = await self._send_back(goal, misfit)

    async def _has_waited_for_others(self, misfit: Misfit) -> bool:
        """Two that resolve conflicts in one file at once would conflict again, and a round would be wasted."""
        has_waited = False
        while self._whole.files_being_resolved().intersection(misfit.move.conflicts):
            await asyncio.sleep(POLL_SECONDS)
            has_waited = True
        return has_waited

    async def _send_back(self, goal: Goal, misfit: Misfit) -> Goal:
        self.resolving = misfit.move.conflicts
        try:
            return await self._watch(await self._goals.move(goal, misfit.move))
        finally:
            self.resolving = ()  # nothing is awaited before it is in the queue, ahead of those that wait

    async def _watch(self, goal: Goal) -> Goal:
        """To its ending."""
        self.running = goal
        try:
            async with contextlib.aclosing(goal):
                async for event in goal.events():
                    if isinstance(event, Usage):
                        self.charge()
                    self._tell(event)
            self.charge()
        finally:
            self.running = None
        result = goal.status()
        is_users_check = result.cause == "cannot_run" and not goal.plan
        if result.cause in _FOR_EVERY_TICKET or is_users_check:
            self._whole.pause(result.reason, "limit" if result.status == "limit" else "failed")
        return goal

    def _answers(self) -> dict[Path, str]:
        answers = self._board.store.answers(self._board.record)
        return {file: answer.text for file, answer in answers.items() if answer.key == self.ticket.key}

    @contextlib.contextmanager
    def _taking_answers(self) -> Iterator[str]:
        """They are removed once the block has passed them on."""
        answers = self._answers()
        yield "\n\n".join(answers.values())
        for file in answers:
            file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _cancellable(self) -> Iterator[None]:
        self.can_be_cancelled = True
        try:
            yield
        finally:
            self.can_be_cancelled = False

    @property
    def _must_wait(self) -> bool:
        return self._whole.is_pausing or bool(self._whole.reason_not_to_spend())

    def _tell(self, event: Event) -> None:
        if not isinstance(event, Passing | GoalResult):
            self._whole.show({**msgspec.to_builtins(event), "goal": self.ticket.name})
