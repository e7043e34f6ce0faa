"""How a goal's ending is told, and which failures end it from outside the ladder."""

from nexforge.agent.turn import TurnFailure
from nexforge.events import GoalResult
from nexforge.goal.facts import Halted
from nexforge.goal.state import Ending, State
from nexforge.providers.failures import Fault
from nexforge.text import one_line
from nexforge.wording import t


def halt_for(failure: TurnFailure) -> Halted | None:
    """No other turn would fare better with a refused key, or with no money."""
    if failure.fault is Fault.KEY:
        return Halted("paused", failure.cause)
    if failure.fault is Fault.MONEY:
        return Halted("limit", failure.cause)
    return None


def result_for(state: State, archive: str | None = None) -> GoalResult:
    """A goal with no ending, and no process, was killed."""
    ending = state.ending or Ending("paused", "interrupted")
    reason = t(f"ending.{ending.cause}", detail=one_line(ending.detail, 800))
    best = None if ending.status == "achieved" else state.best_round
    return GoalResult(ending.status, reason, state.round, state.proof, round(state.cost_usd, 6), archive, best)
