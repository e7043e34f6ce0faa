"""A backlog's own events. As with the others, a tag or a field is never renamed."""

from typing import Literal

from msgspec import Struct

from nexforge.events import Event, Proof

TicketStatus = Literal["landed", "waiting", "running", "dropped", "failed", "limit", "paused", "blocked", "stopped"]


class TicketView(Struct, frozen=True):
    """Where one ticket stands."""

    name: str
    title: str
    status: TicketStatus
    reason: str = ""
    id: str = ""  # of its goal, once it has one
    proof: Proof = "none"
    requirements: int = 0
    proved: int = 0  # of those, with evidence that the program has checked
    rounds: int = 0
    cost_usd: float = 0
    unpriced_tokens: int = 0
    needs: tuple[str, ...] = ()
    issue: int | None = None
    needs_user: bool = False  # running the backlog again would not take it further


class BacklogStatus(Event, frozen=True, tag="result"):
    """The last event of a run, and what `nf backlog status` shows."""

    status: Literal["achieved", "failed", "limit", "stopped", "running"]
    reason: str
    branch: str
    cost_usd: float
    budget_left_usd: float | None  # None if there is no budget
    merged: bool  # the checkout has all that has landed
    tickets: tuple[TicketView, ...]

    def count(self, status: TicketStatus) -> int:
        return sum(ticket.status == status for ticket in self.tickets)
