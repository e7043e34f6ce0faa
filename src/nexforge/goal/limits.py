"""The one place where a running goal's money and time are counted, whichever role or developer spends them.

Both become facts, which the machine adds up as it does the rounds. It lets no round begin past a limit; this module
stops the work in the middle of one.
"""

from collections.abc import Callable

from nexforge.base.wording import t
from nexforge.display.figures import duration
from nexforge.events import Usage
from nexforge.goal.machine.facts import Fact, Halted, Spent, Timed
from nexforge.goal.machine.state import State

UNRECORDED_SECONDS = 10  # of work, that a kill may leave out of the receipt

SharedBudget = Callable[[], str]  # of several goals. It says why no more may be spent, or nothing


class Limits:
    """The budget and the time limit of one run of a goal."""

    def __init__(self, state: Callable[[], State], record: Callable[[Fact], None], shared: SharedBudget | None) -> None:
        self._state, self._record, self._shared = state, record, shared
        self.seconds_worked = 0.0  # in this run. Waiting for approval is not work
        self._unrecorded_seconds = 0.0

    def count_usage(self, usage: Usage) -> None:
        self._record(Spent(usage))

    def count_time(self, seconds: float) -> None:
        self.seconds_worked += seconds
        self._unrecorded_seconds += seconds
        if self._unrecorded_seconds >= UNRECORDED_SECONDS:
            self.record_time()

    def record_time(self) -> None:
        seconds, self._unrecorded_seconds = round(self._unrecorded_seconds, 2), 0
        self._record(Timed(seconds))

    def out_of_time(self) -> Halted | None:
        limit = self._state().time_limit
        if 0 < limit <= self.seconds_worked:
            return Halted("limit", t("ending.time", limit=duration(limit)), "time")
        return None

    def out_of_money(self) -> Halted | None:
        state = self._state()
        if state.is_over_budget:
            return Halted("limit", t("ending.budget", detail=f"{state.budget_usd:g}"), "budget")
        if self._shared and (reason := self._shared()):
            return Halted("limit", reason, "shared_budget")
        return None

    def reason_not_to_spend(self) -> str:
        """Each role asks this before a request."""
        ending = self.out_of_money()
        return ending.reason if ending else ""
