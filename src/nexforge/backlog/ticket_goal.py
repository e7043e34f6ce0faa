"""What a ticket's goal is given: its terms, its background, and whether a new run takes it further."""

from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.record import Record
from nexforge.backlog.ticket import Ticket
from nexforge.base.prompts import prompt
from nexforge.base.text import fenced
from nexforge.commands import Terms
from nexforge.events import GoalResult, Progress

MAX_REPORTS = 8  # of the tickets that it needs. Of more, only the last ones are told


def own_terms(record: Record) -> Terms:
    """The budget and the time are the backlog's, and so none of the goal's."""
    return replace(record.terms, budget_usd=0, time_limit=None)


def changes(old: Terms, new: Terms, progress: Progress, has_answer: bool) -> Terms:
    """What to resume with. An answer brings as many rounds again, since the goal may have none left to act on it."""
    changed = {name: getattr(new, name) for name in Terms.__struct_fields__ if getattr(new, name) != getattr(old, name)}
    changed["uncheck"] = [check for check in old.checks if check not in new.checks]
    if new.max_rounds and (has_answer or "max_rounds" in changed):
        granted = max(progress.max_rounds - (old.max_rounds or 0), 0)  # for moves and earlier answers
        changed["max_rounds"] = new.max_rounds + (progress.round if has_answer else granted)
    return Terms(**changed)


def can_go_on(result: GoalResult, has_new_terms: bool) -> bool:
    """With no word from the user. Asking the same again would only be paid for again."""
    if result.status == "stopped" or result.cause == "blocked":
        return False
    return has_new_terms or result.cause not in ("rounds", "budget", "requirements_open")


def background_of(board: Board, ticket: Ticket) -> str:
    parts = []
    if ticket.background:
        source = ticket.place.rpartition(":")[0]
        parts.append(prompt("ticket/source", source=source, preamble=fenced(ticket.background)))
    for key in ticket.needs[-MAX_REPORTS:]:
        needed = board.tickets[key]
        if attempt := board.attempt_at(needed):
            parts.append(prompt("ticket/needed", title=needed.title, report=fenced(attempt.report)))
    if earlier := [each for each in board.attempts_at(ticket) if each.goal_id in board.landed_ids]:
        parts.append(prompt("ticket/edited", report=fenced(earlier[-1].report)))
    return "\n\n".join(parts)
