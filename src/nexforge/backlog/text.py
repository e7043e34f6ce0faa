"""A backlog in words, as every face shows it."""

from collections import Counter
from collections.abc import Sequence

from nexforge.backlog.events import BacklogStatus, TicketView
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Paragraph, Table
from nexforge.display.figures import Meter, dollars, short_id, verdict_phrase
from nexforge.display.goal_text import aligned, cut_to, width_of, wrapped

FIGURES_WIDTH = 31  # of the columns after the state, with all gaps
MAX_STATE_WIDTH = 25
MAX_REASON_LINES = 3


def headline_of(status: BacklogStatus) -> str:
    needing = sum(ticket.needs_user for ticket in status.tickets)
    parts = [
        t("backlog.count_landed", landed=status.count("landed"), all=len(status.tickets) - status.count("dropped"))
    ]
    if needing:
        parts.append(t("backlog.count_needing", count=needing))
    if status.status in ("running", "stopped", "limit"):
        parts.append(t(f"status.{'paused' if status.status == 'stopped' else status.status}"))
    return " · ".join(parts)


def place_and_cost(status: BacklogStatus) -> str:
    unpriced = any(ticket.unpriced_tokens for ticket in status.tickets)
    parts = [status.branch, t("backlog.spent", cost=Meter(status.cost_usd, unpriced=unpriced).cost)]
    if status.merged:
        parts.insert(1, t("away.merged").lower())
    if status.budget_left_usd is not None:
        parts.append(t("backlog.budget_left", amount=dollars(status.budget_left_usd)))
    return " · ".join(parts)


def by_urgency(tickets: Sequence[TicketView]) -> list[TicketView]:
    """What needs the user comes first. Of the landed tickets, those with less proof do."""

    def rank(ticket: TicketView) -> int:
        if ticket.needs_user:
            return 0
        if ticket.status == "landed":
            return 4 if ticket.proof in ("proved", "preserved") else 2
        return {"waiting": 3, "dropped": 5}.get(ticket.status, 1)

    return sorted(tickets, key=rank)


def state_of(ticket: TicketView) -> str:
    match ticket.status:
        case "landed":
            proof = t("batch.proof_none") if ticket.proof == "none" else verdict_phrase(ticket.proof)
            return f"{t('status.landed')} · {proof}"
        case "waiting" | "running" if ticket.reason:
            return ticket.reason
    return t(f"status.{ticket.status}")


def table_of(tickets: Sequence[TicketView], columns: int) -> list[str]:
    """Its heading, and a line for each."""
    states = [cut_to(state_of(ticket), max(MAX_STATE_WIDTH, (columns - FIGURES_WIDTH) // 2)) for ticket in tickets]
    name_width = max(columns - FIGURES_WIDTH - max(map(width_of, states), default=0), 12)
    rows = [t("backlog.headings").split("|")]
    for ticket, state in zip(tickets, states, strict=True):
        rows.append([cut_to(ticket.name, name_width), state, _proved(ticket), _cost(ticket), short_id(ticket.id)])
    return [line.rstrip() for line in aligned(rows, columns)]


def morning_lines(status: BacklogStatus, command: str, columns: int = 80, height: int | None = None) -> list[str]:
    """To fit a `height`, reasons get fewer lines, and then the tickets that need least are counted instead."""
    tickets = by_urgency(status.tickets)
    heading, *rows = table_of(tickets, columns)
    top = [headline_of(status), place_and_cost(status), *wrapped(status.reason, columns, 2), "", heading]
    bottom = ["", *_next_commands(status, tickets, command, columns)]
    room = height - len(top) - len(bottom) if height else None
    needing = sum(ticket.needs_user for ticket in tickets)
    reason_lines = MAX_REASON_LINES
    if room is not None and needing:
        reason_lines = max(min(MAX_REASON_LINES, (room - min(len(tickets), needing + 4)) // needing), 1)
    entries = []
    for ticket, row in zip(tickets, rows, strict=True):
        reason = wrapped(ticket.reason, columns - 2, reason_lines) if ticket.needs_user else []
        entries.append([row, *(f"  {line}" for line in reason)])
    if room is not None and sum(map(len, entries)) > room:
        while len(entries) > 1 and sum(map(len, entries)) >= room:
            entries.pop()
        entries.append([cut_to(_counted(tickets[len(entries) :], command), columns)])
    return [*top, *(line for entry in entries for line in entry), *bottom]


def overview_of(status: BacklogStatus) -> list[Block]:
    """For a page."""
    rows = []
    for number, ticket in enumerate(by_urgency(status.tickets), 1):
        is_proved = ticket.proof in ("proved", "preserved")
        mark = {"landed": "✓" if is_proved else "?", "waiting": "○", "dropped": "–"}.get(ticket.status, "✗")
        proved = t("backlog.proved_of", proved=ticket.proved, all=ticket.requirements) if ticket.requirements else ""
        details = " · ".join(filter(None, [proved, _cost(ticket), ticket.reason]))
        state = state_of(ticket) if ticket.status == "landed" else t(f"status.{ticket.status}")
        rows.append([f"{mark} {number}", one_line(ticket.title, 200), state, one_line(details, 400)])
    headings = t("backlog.page_headings").split("|")
    return [Paragraph(f"{headline_of(status)} · {place_and_cost(status)}"), Table("", headings, rows)]


def _next_commands(status: BacklogStatus, tickets: list[TicketView], command: str, columns: int) -> list[str]:
    rows = []
    if tickets and tickets[0].needs_user:
        rows.append([f'{command} answer NAME "TEXT"', t("backlog.what_answer")])
    can_go_on = any(not each.needs_user and each.id and each.status not in ("landed", "dropped") for each in tickets)
    if status.status == "running":
        rows.append([f"{command} pause", t("backlog.what_pause")])
    elif can_go_on or status.status in ("stopped", "limit"):
        rows.append([f"{command} run", t("backlog.what_run")])
    if status.count("landed"):
        rows.append([f"{command} review", t("backlog.what_review")])
    if not status.merged and status.count("landed") and status.status != "running":
        rows.append([f"{command} merge | pr | drop NAME", t("backlog.what_take")])
    return aligned(rows, columns) if rows else []


def _counted(tickets: Sequence[TicketView], command: str) -> str:
    counts = Counter(t(f"status.{ticket.status}").lower() for ticket in tickets)
    parts = [t("requirements.count", count=count, status=word) for word, count in counts.items()]
    return t("backlog.more", counts=t("requirements.comma").join(parts), command=command)


def _proved(ticket: TicketView) -> str:
    return f"{ticket.proved}/{ticket.requirements}" if ticket.requirements else ""


def _cost(ticket: TicketView) -> str:
    return Meter(ticket.cost_usd, unpriced=bool(ticket.unpriced_tokens)).cost if ticket.id else ""
