"""A batch's own events. As with the others, a tag or a field is never renamed."""

from typing import Literal

from nexforge.events import EndCause, Event, Metric, Proof, Status, budget_used_by


class Charged(Event, frozen=True, tag="cost"):
    """All that one goal has cost so far. A goal that had to begin again has another `id`."""

    cost_usd: float
    unpriced_tokens: int = 0

    @property
    def budget_used(self) -> float:
        return budget_used_by(self.cost_usd, self.unpriced_tokens)


class GoalEnded(Event, frozen=True, tag="goal_result"):
    """The result of one of the batch's goals. It is sent once a run for each."""

    goal: str
    status: Status | Literal["running", "none"]
    reason: str
    rounds: int = 0
    proof: Proof = "none"
    cost_usd: float = 0.0
    base: str = ""  # the commit that the patch applies to
    clone: str = ""  # where it is kept, if it is
    worker: str = ""
    left_out: tuple[str, ...] = ()  # of the patch
    skipped: bool = False  # an earlier run finished it
    cause: EndCause | None = None
    metric: Metric | None = None  # of a goal with a number


class BatchEnded(Event, frozen=True, tag="result"):
    """The last event of a batch."""

    status: Literal["achieved", "failed", "limit", "stopped"]
    goals: int
    achieved: int
    cost_usd: float
    out: str
