"""The queue: one ticket at a time is tried on the branch as it stands, and lands as one commit."""

import asyncio

from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.record import Attempt
from nexforge.backlog.status import count_requirements
from nexforge.backlog.ticket import Ticket
from nexforge.base.text import clip
from nexforge.events import Emit
from nexforge.goal.service import Goal, Landing, Misfit

MAX_REPORT_CHARACTERS = 1200


class Queue:
    def __init__(self, board: Board) -> None:
        self._board, self._turn = board, asyncio.Lock()

    async def land(self, ticket: Ticket, attempt: Attempt, goal: Goal, emit: Emit) -> Misfit | None:
        async with self._turn:
            branch = await asyncio.to_thread(self._board.as_it_stands)
            outcome = await goal.land_on(branch, f"Closes #{ticket.issue}" if ticket.issue else "", emit)
            if isinstance(outcome, Misfit):
                return outcome
            # Nothing is awaited from here on. The branch moves last, since that alone is the landing.
            self._note(attempt, goal, outcome)
            self._board.move_branch(outcome.commit, branch.tip)
            self._board.landed_ids.add(attempt.goal_id)
            return None

    def _note(self, attempt: Attempt, goal: Goal, landing: Landing) -> None:
        result = goal.status()
        attempt.charge(result)
        attempt.shown, attempt.trouble, attempt.rounds = landing.shown, "", result.rounds
        attempt.report = clip(goal.report, MAX_REPORT_CHARACTERS)
        attempt.proof = result.proof
        attempt.requirements, attempt.proved = count_requirements(result.requirements)
        if not landing.keeps_proof and result.proof != "none":
            attempt.proof, attempt.proved = "guarded", 0
        for earlier in self._board.record.attempts:
            if earlier is not attempt and not landing.retired.isdisjoint(earlier.shown.witnesses):
                witnesses = tuple(each for each in earlier.shown.witnesses if each not in landing.retired)
                own_checks = earlier.shown.own_checks if witnesses else ()
                earlier.shown = replace(earlier.shown, witnesses=witnesses, own_checks=own_checks)
        self._board.save()
