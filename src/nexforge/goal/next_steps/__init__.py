"""What the user can do with the work of a goal that has ended. Each step has a question, and is then carried out."""

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import Commit, Discard, Merge, NextStep, OpenPullRequest, Rollback
from nexforge.config.loading import Config
from nexforge.events import Emit
from nexforge.goal.next_steps import commit, discard, merge, pull_request
from nexforge.goal.next_steps.checkout_work import uncommitted_work
from nexforge.goal.stored import StoredGoal


def question_for(goal: StoredGoal, step: NextStep) -> str:
    """Blocking. It raises what the step itself would, as far as that can be known."""
    _require_ended(goal)
    questions = {Commit: commit, Merge: merge, OpenPullRequest: pull_request, Discard: discard}
    question: str = questions[type(step)].question(goal)
    return question


def question_of_doubt(goal: StoredGoal, command: NextStep | Rollback) -> str:
    """Blocking. In a worktree every change is the goal's."""
    if goal.read_state().start.branch or isinstance(command, Merge):
        return ""
    if isinstance(command, Rollback):
        names = goal.uncertain_in_rollback(str(command.target))
    elif isinstance(command, Discard):
        names = goal.uncertain_in_rollback("0")
    else:
        names = uncommitted_work(goal).uncertain
    return t("next.uncertain_question", names=listed(names, 12)) if names else ""


async def carry_out(goal: StoredGoal, step: NextStep, config: Config, emit: Emit, command_name: str) -> str:
    """Returns what to tell the user, with each warning that the step's question has."""
    await finish_in_thread(_require_ended, goal)
    match step:
        case Commit():
            return await commit.commit(goal, step, config, emit)
        case Merge():
            return await merge.merge(goal, step, config, emit)
        case OpenPullRequest():
            return await pull_request.open_pull_request(goal, step, config, emit)
        case Discard():
            return await finish_in_thread(discard.discard, goal, step, command_name)


def _require_ended(goal: StoredGoal) -> None:
    if goal.is_running:
        raise UserError(t("next.still_running"), "goal_running")
    if goal.is_kept:
        raise UserError(t("next.still_paused"), "goal_paused")
