"""One run of a backlog: it starts each ticket whose needs have landed, and holds the budget and the pause."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import msgspec

from nexforge.backlog.board import Board
from nexforge.backlog.events import BacklogStatus, TicketView
from nexforge.backlog.queue import Queue
from nexforge.backlog.record import Ending
from nexforge.backlog.status import status_of, view_of
from nexforge.backlog.ticket_run import POLL_SECONDS, TicketRun
from nexforge.base.clock import AwakeClock
from nexforge.base.wording import t
from nexforge.commands import Pause, Stop
from nexforge.config.loading import Config
from nexforge.display.figures import Meter, duration
from nexforge.events import EventData
from nexforge.goal.service import Goals
from nexforge.system.log import explain


class BacklogRun:
    """Make it with the store's lock held."""

    def __init__(self, config: Config, board: Board, show: Callable[[EventData], None]) -> None:
        self._config, self._record, self._show = config, board.record, show
        self.board, self.queue = board, Queue(board)
        self._to_do = board.unfinished()
        self._active: dict[asyncio.Task[None], TicketRun] = {}
        self._seen_answers: set[Path] = set()  # each has made its ticket due again, once
        self._halt: tuple[Ending, str] | None = None

    @property
    def is_pausing(self) -> bool:
        return bool(self._halt)

    def pause(self, reason: str, ending: Ending = "stopped") -> None:
        self._halt = self._halt or (ending, reason)

    def show(self, event: EventData) -> None:
        self._show(event)

    def files_being_resolved(self) -> set[str]:
        return {name for each in self._active.values() for name in each.resolving}

    def reason_not_to_spend(self) -> str:
        for each in self._active.values():  # their last events may not have been read yet
            each.charge()
        if not self._record.is_over_budget:
            return ""
        return t("backlog.budget_spent", budget=f"{self._record.terms.budget_usd:g}")

    def spent_on(self, name: str | None) -> Meter:
        """On the ticket of this name, or on all that count against the budget."""
        attempts = [each for each in self._record.attempts if not each.is_merged]
        if name:
            attempts = self.board.attempts_at(next(each for each in self._record.tickets if each.name == name))
        return Meter(sum(each.cost_usd for each in attempts), unpriced=any(each.unpriced_tokens for each in attempts))

    async def run(self) -> BacklogStatus:
        """If it is cancelled, all is left as a kill would leave it."""
        self._record.ending, self._record.reason = "stopped", t("backlog.interrupted")
        status = await asyncio.to_thread(status_of, self.board, False)  # which brings each cost up to date
        self.board.save()
        for view in status.tickets:
            if view.status in ("landed", "dropped"):
                self._show_result(view, is_skipped=True)
        try:
            await stop_unwanted_goals(self.board)
            await self._keep_busy()
        except Exception as error:  # in the background nobody else would tell of it
            self.pause(explain(error, self._config.places, self._config.keys), "failed")
        finally:
            for task in self._active:
                task.cancel()
            await asyncio.gather(*self._active, return_exceptions=True)
        self._record.ending, self._record.reason = self._ending()
        self.board.save()
        return await asyncio.to_thread(status_of, self.board, False)

    async def _keep_busy(self) -> None:
        clock, limit = AwakeClock(), self._record.terms.time_limit
        while True:
            if self.board.store.pause_request.exists():
                self.pause(t("backlog.paused"))
            if limit and clock.read() >= limit:
                self.pause(t("backlog.time_spent", limit=duration(limit)), "limit")
            if self._halt:
                await self._pause_all(self._halt[1])
            else:
                await self._take_answers()
                self._start_those_that_can()
            if not self._active:
                return
            done, _ = await asyncio.wait(self._active, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del self._active[task]
                if not task.cancelled():
                    task.result()

    def _start_those_that_can(self) -> None:
        """A ticket keeps its place until it has landed, so that the next begins from a branch that has its work."""
        for ticket in list(self._to_do):
            if len(self._active) >= self._record.jobs:
                return
            if not self.board.lacking(ticket):
                self._to_do.remove(ticket)
                # One of its own, since it keeps the events of every goal that it has run.
                goals = Goals.for_face(self._config, shared_budget=self.reason_not_to_spend)
                ticket_run = TicketRun(ticket, goals, self)
                self._active[asyncio.create_task(self._see_through(ticket_run))] = ticket_run

    async def _see_through(self, ticket_run: TicketRun) -> None:
        """Whatever goes wrong is this ticket's trouble."""
        ticket = ticket_run.ticket
        self._show({"type": "goal_started", "goal": ticket.name})
        try:
            if attempt := self.board.attempt_at(ticket):
                attempt.trouble = ""
            await ticket_run.run()
        except Exception as error:
            if not (attempt := self.board.attempt_at(ticket)):
                raise
            attempt.trouble = explain(error, self._config.places, self._config.keys)
        self.board.save()
        self._show_result(await asyncio.to_thread(view_of, self.board, ticket, False), is_skipped=False)

    async def _pause_all(self, reason: str) -> None:
        for task, ticket_run in self._active.items():
            if ticket_run.can_be_cancelled:
                task.cancel()
        running = [each.running for each in self._active.values() if each.running and each.running.is_running]
        await asyncio.gather(*(goal.send(Pause(reason)) for goal in running), return_exceptions=True)

    async def _take_answers(self) -> None:
        active = {each.ticket.key: each for each in self._active.values()}
        for file, answer in self.board.store.answers(self._record).items():
            ticket = self.board.tickets.get(answer.key)
            if answer.key in active and file.exists():
                await active[answer.key].pass_answers_on()
            elif ticket and answer.key not in active and file not in self._seen_answers:
                self._seen_answers.add(file)
                if ticket not in self._to_do and ticket in self.board.unfinished():
                    self._to_do.insert(0, ticket)

    def _ending(self) -> tuple[Ending, str]:
        if not self.board.unfinished():
            return "achieved", ""
        if self._halt:
            return self._halt
        if reason := self.reason_not_to_spend():
            return "limit", reason
        return "failed", ""

    def _show_result(self, view: TicketView, is_skipped: bool) -> None:
        self._show({**msgspec.to_builtins(view), "type": "goal_result", "goal": view.name, "skipped": is_skipped})


async def stop_unwanted_goals(board: Board) -> None:
    """Of tickets that were edited, removed or dropped. Their work stays on their own branches."""
    wanted = {attempt.goal_id for attempt in map(board.attempt_at, board.unfinished()) if attempt}
    unwanted = {attempt.goal_id for attempt in board.record.attempts} - wanted
    for goal in await asyncio.to_thread(board.goals.open_goals):
        if goal.id in unwanted:
            await goal.send(Stop())
