"""A commit's message, written from the goal and its proof with no model."""

import textwrap

from nexforge.goal.machine.state import State
from nexforge.goal.report.events import result_for
from nexforge.metric_text import metric_lines
from nexforge.proof_text import findings_lines
from nexforge.text import ESCAPE_CODE, clip, command_in_one_line, one_line, visible
from nexforge.wording import t

MAX_TITLE_CHARACTERS = 72
MAX_GOAL_CHARACTERS = 4000


def title_of(state: State) -> str:
    first_line = ESCAPE_CODE.sub("", state.start.goal).strip().partition("\n")[0].lstrip("# ")
    is_achieved = state.ending and state.ending.status == "achieved"
    return visible(one_line(first_line if is_achieved else f"WIP: {first_line}", MAX_TITLE_CHARACTERS))


def commit_message(state: State) -> str:
    result, goal, title = result_for(state), ESCAPE_CODE.sub("", state.start.goal).strip(), title_of(state)
    parts = [title] if title.endswith(goal) else [title, clip(goal, MAX_GOAL_CHARACTERS)]
    if result.metric and (lines := metric_lines(result.metric)):
        parts.append("\n".join(lines))
    if result.status == "achieved":
        parts.append("\n".join(findings_lines(result.proof, result.findings)) or result.reason)
        checks = [f"  {command_in_one_line(command, 200)}" for command in state.checks]
        parts += ["\n".join([t("worktree.checks_pass"), *checks])] if checks else []
    else:
        parts.append(textwrap.fill(t("worktree.unfinished", reason=result.reason), MAX_TITLE_CHARACTERS))
    return visible("\n\n".join([*parts, f"NexForge-Goal: {state.start.id}"])) + "\n"
