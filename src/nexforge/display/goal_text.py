"""Lists of goals, a goal's status, and what can be done next, as every face words them."""

import unicodedata
from collections.abc import Sequence

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.figures import cost_of_goal, duration, result_lines, short_id
from nexforge.events import GoalResult, GoalSummary

STEP_KEYS = {
    **{"diff": "d", "commit": "c", "merge": "m", "pr": "p", "continue": "f", "discard": "x"},
    **{"resume": "r", "pause": "z", "stop": "s"},
}


def state_of(goal: GoalSummary) -> str:
    if goal.merged:
        return t("away.merged")
    return t("away.needs_you") if goal.status == "running" and goal.stage == "approval" else t(f"status.{goal.status}")


def cells_of(goal: GoalSummary) -> list[str]:
    """Its state, round, cost and proof."""
    proof = "–" if goal.proof == "none" else t(f"away.proof_{goal.proof}")
    return [state_of(goal), f"{goal.rounds}/{goal.max_rounds or '∞'}", cost_of_goal(goal), proof]


def headings() -> list[str]:
    return t("away.headings").split("|")


def goal_table(goals: Sequence[GoalSummary], columns: int = 80) -> str:
    rows = [["id", *headings()]]
    rows += [[short_id(goal.id), *cells_of(goal), goal.text or goal.reason] for goal in goals]
    return "\n".join(aligned(rows, columns))


def aligned(rows: Sequence[Sequence[str]], columns: int) -> list[str]:
    """The last cell of each row gets the room that is left."""
    widths = [max(map(_width, cells)) + 2 for cells in list(zip(*rows, strict=True))[:-1]]
    room = max(columns - sum(widths), 20)
    return [
        "".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False))
        + _cut(row[-1], room)
        for row in rows
    ]


def status_lines(goal: GoalSummary, command: str) -> list[str]:
    """The first line is the headline."""
    headline, *details = result_lines(goal, command)
    lines = [headline, t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 300)), *details]
    if goal.status == "paused":
        lines.append(t("away.stage_line", stage=t(f"stage.{goal.stage}")))
    if goal.status in ("running", "paused") and goal.last_event and goal.last_event_age is not None:
        lines.append(t("away.last_event", age=duration(max(goal.last_event_age, 1)), event=goal.last_event))
    return lines


def next_steps(result: GoalResult) -> list[str]:
    """The commands that make sense for an archived goal, by the word after `nf goal`."""
    if not (result.archive and result.rounds):
        return ["resume", "discard"] if result.archive and result.branch else []
    if result.status != "achieved":
        return ["diff", "resume", *(["merge", "pr"] if result.branch else []), "discard"]
    return ["diff", "merge" if result.branch else "commit", "pr", "continue", "discard"]


def keys_line(steps: Sequence[str]) -> str:
    return " · ".join(f"{STEP_KEYS[step]} {t(f'next.key_{step}')}" for step in steps)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _cut(text: str, room: int) -> str:
    line = one_line(text, room)
    while _width(line) > room:
        line = line[:-2] + "…"
    return line
