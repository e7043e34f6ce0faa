"""Takes a ticket off the branch, with those that need it. The tickets that landed later go through the queue again."""

import asyncio
import itertools

from nexforge.backlog.board import Board, BranchCommit
from nexforge.backlog.queue import Queue
from nexforge.backlog.record import Attempt
from nexforge.backlog.run import stop_unwanted_goals
from nexforge.backlog.ticket import Ticket
from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.events import Emit, Notice

MAX_NAMED = 12


class Drop:
    """Making it raises what would keep it from being carried out. Blocking."""

    def __init__(self, board: Board, ticket: Ticket) -> None:
        self._board, self._ticket = board, ticket
        tickets = board.with_followers({ticket.key})
        self._names = listed([each.name for each in tickets], MAX_NAMED)
        goal_ids = {attempt.goal_id for each in tickets for attempt in board.attempts_at(each)}
        if goal_ids & {*board.record.merged} or (goal_ids & board.landed_ids and board.is_in_checkout):
            raise UserError(t("backlog.merged_for_good", name=ticket.name), "git")
        board.require_not_checked_out()
        self._undone = list(itertools.dropwhile(lambda commit: commit.goal_id not in goal_ids, board.commits()))
        self._later = [self._attempt_of(commit) for commit in self._undone if commit.goal_id not in goal_ids]

    @property
    def question(self) -> str:
        again = t("backlog.drop_lands_again", count=len(self._later)) if self._later else ""
        return f"{t('backlog.drop_question', names=self._names, branch=self._board.record.branch)} {again}".strip()

    async def carry_out(self, emit: Emit) -> str:
        """If it is cut short, the branch passes all the same, and the next run lands the rest."""
        board = self._board
        board.record.dropped[self._ticket.key] = self._ticket.digest
        if self._undone:
            board.move_branch(f"{self._undone[0].id}^", self._undone[-1].id)
            board.read_branch()
        board.save()
        await stop_unwanted_goals(board)
        left: dict[str, Ticket] = {}
        for attempt in self._later:
            ticket = board.tickets[attempt.key]
            if ticket.key in left:  # its work builds on that for an earlier text, and so must be done again
                attempt.digest = ""
            elif left.keys() & ticket.needs or not await self._lands_again(ticket, attempt, emit):
                left[ticket.key] = ticket
        board.save()
        told = [t("backlog.dropped", names=self._names)]
        if left:
            told.append(t("backlog.left_off", names=listed([each.name for each in left.values()], MAX_NAMED)))
        return "\n".join(told)

    async def _lands_again(self, ticket: Ticket, attempt: Attempt, emit: Emit) -> bool:
        emit(Notice(t("backlog.landing_again", name=ticket.name)))
        try:
            goal = await asyncio.to_thread(self._board.goals.get, attempt.goal_id)
            misfit = await Queue(self._board).land(ticket, attempt, goal, emit)
        except UserError as error:
            emit(Notice(f"{ticket.name}: {error}", "warning"))
            return False
        if misfit:
            emit(Notice(f"{ticket.name}: {misfit.reason}", "warning"))
        return not misfit

    def _attempt_of(self, commit: BranchCommit) -> Attempt:
        """Nothing is taken off that could not be put back."""
        attempt = next((each for each in self._board.record.attempts if each.goal_id == commit.goal_id), None)
        goal = self._board.goal_of(attempt)
        if not (attempt and goal and goal.has_files and attempt.key in self._board.tickets):
            raise UserError(t("backlog.cannot_drop", commit=commit.id[:10], dropped=self._undone[0].id[:10]), "git")
        return attempt
