"""A backlog's status, worked out from its board and its goals. Blocking."""

from collections.abc import Sequence

from msgspec.structs import replace

from nexforge.backlog.board import Board
from nexforge.backlog.events import BacklogStatus, TicketView
from nexforge.backlog.record import Attempt
from nexforge.backlog.ticket import Ticket
from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.events import GoalResult, RequirementView

# The same command takes a ticket further that has ended for one of these.
_OF_THE_WHOLE_RUN = ("shared_budget", "user_paused", "terminated", "interrupted")


def status_of(board: Board, is_running: bool) -> BacklogStatus:
    record, dropped = board.record, board.dropped_keys()
    shown = [each for each in record.tickets if not (each.is_gone and board.attempts_at(each)[-1].is_merged)]
    views = tuple(view_of(board, ticket, is_running, ticket.key in dropped) for ticket in shown)
    status, reason = record.ending, record.reason
    if not board.unfinished():
        status, reason = "achieved", ""
    elif status == "achieved":
        status = "stopped"
    budget = record.terms.budget_usd
    left = round(max(budget - record.budget_used, 0), 6) if budget else None
    has_landed = any(view.status == "landed" for view in views)
    is_merged = has_landed and (board.landed_ids <= {*record.merged} or board.is_in_checkout)
    keys = {ticket.key for ticket in shown}
    cost = round(sum(each.cost_usd for each in record.attempts if each.key in keys or not each.is_merged), 6)
    if is_running:
        return BacklogStatus("running", "", record.branch, cost, left, is_merged, views)
    return BacklogStatus(status, reason, record.branch, cost, left, is_merged, views)


def view_of(board: Board, ticket: Ticket, is_running: bool, is_dropped: bool = False) -> TicketView:
    needs = tuple(board.tickets[key].name for key in ticket.needs)
    view = TicketView(ticket.name, ticket.title, "waiting", needs=needs, issue=ticket.issue or None)
    attempt = board.attempt_at(ticket)
    if attempt and attempt.goal_id in board.landed_ids:
        view = replace(view, status="landed", id=attempt.goal_id, proof=attempt.proof, rounds=attempt.rounds)
        view = replace(view, requirements=attempt.requirements, proved=attempt.proved)
    elif is_dropped:
        view = replace(view, status="dropped", id=attempt.goal_id if attempt else "")
    elif attempt:
        view = _with_its_goal(view, board, attempt, is_running)
    if view.status == "waiting" and (lacking := board.lacking(ticket)):
        view = replace(view, reason=t("backlog.waits_for", names=listed([each.name for each in lacking], 5)))
    attempts = board.attempts_at(ticket)
    cost, unpriced = sum(each.cost_usd for each in attempts), sum(each.unpriced_tokens for each in attempts)
    return replace(view, cost_usd=round(cost, 6), unpriced_tokens=unpriced)


def count_requirements(rows: Sequence[RequirementView]) -> tuple[int, int]:
    """How many are wanted, and how many of those have evidence."""
    wanted = [row for row in rows if row.status not in ("context", "waived")]
    return len(wanted), sum(row.status in ("proved", "kept", "written") for row in wanted)


def _with_its_goal(view: TicketView, board: Board, attempt: Attempt, is_running: bool) -> TicketView:
    try:
        goal = board.goal_of(attempt)
        result = goal.status() if goal else None
    except UserError as error:
        return replace(view, status="failed", reason=str(error), id=attempt.goal_id, needs_user=True)
    if result:
        attempt.charge(result)  # the record may be older
        view = _as_it_ended(view, result, is_running)
    if attempt.trouble and not (result and result.status == "running"):
        return replace(view, status="failed", reason=attempt.trouble, needs_user=True)
    return view


def _as_it_ended(view: TicketView, result: GoalResult, is_running: bool) -> TicketView:
    wanted, proved = count_requirements(result.requirements)
    view = replace(view, id=result.id, rounds=result.rounds, requirements=wanted, proved=proved)
    match result.status:
        case "achieved":
            return replace(view, status="running" if is_running else "waiting", reason=t("backlog.in_queue"))
        case "running" | "none":
            return replace(view, status="running", reason=result.reason)
        case status:
            return replace(view, status=status, reason=result.reason, needs_user=result.cause not in _OF_THE_WHOLE_RUN)
