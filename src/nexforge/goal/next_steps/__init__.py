"""What the user can do with the work of a goal that has ended. Each step has a question, and is then carried out."""

from nexforge.commands import Commit, Discard, Merge, NextStep, OpenPullRequest
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Emit
from nexforge.goal.next_steps import commit, discard, merge, pull_request
from nexforge.goal.stored import StoredGoal
from nexforge.threads import finish_in_thread
from nexforge.wording import t


def question_for(goal: StoredGoal, step: NextStep) -> str:
    """Blocking. It raises what the step itself would, as far as that can be known."""
    _require_ended(goal)
    questions = {Commit: commit, Merge: merge, OpenPullRequest: pull_request, Discard: discard}
    question: str = questions[type(step)].question(goal)
    return question


async def carry_out(goal: StoredGoal, step: NextStep, config: Config, emit: Emit, command_name: str) -> str:
    """Returns what to tell the user."""
    await finish_in_thread(_require_ended, goal)
    match step:
        case Commit():
            return await finish_in_thread(commit.commit, goal)
        case Merge():
            return await merge.merge(goal, config, emit)
        case OpenPullRequest():
            return await finish_in_thread(pull_request.open_pull_request, goal)
        case Discard():
            return await finish_in_thread(discard.discard, goal, command_name)


def _require_ended(goal: StoredGoal) -> None:
    if goal.is_running:
        raise UserError(t("next.still_running"), "goal_running")
    if goal.is_kept:
        raise UserError(t("next.still_paused"), "goal_paused")
