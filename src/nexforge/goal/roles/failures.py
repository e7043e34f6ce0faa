"""The failures of a turn that end the goal at once."""

from nexforge.agent.turn import TurnFailure
from nexforge.goal.machine.facts import Halted
from nexforge.providers.failures import Fault


def halt_for(failure: TurnFailure) -> Halted | None:
    """No other turn would fare better with a refused key, or with no money."""
    if failure.fault is Fault.KEY:
        return Halted("paused", failure.cause, "key_refused")
    if failure.fault is Fault.MONEY:
        return Halted("limit", failure.cause, "balance")
    return None
