"""Lists of goals, a goal's status, and what can be done next, as every face words them."""

import re
import unicodedata
from collections.abc import Sequence

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.figures import cost_of_goal, short_id, verdict_phrase
from nexforge.events import GoalResult, GoalSummary

STEP_KEYS = {
    **{"diff": "d", "commit": "c", "merge": "m", "pr": "p", "continue": "f", "discard": "x"},
    **{"resume": "r", "pause": "z", "stop": "s"},
}


def state_of(goal: GoalSummary) -> str:
    if goal.merged:
        return t("away.merged")
    if goal.committed:
        return t("away.committed")
    if goal.status == "running" and goal.stage == "approval":
        return t("away.needs_you")
    return t(f"status.{goal.status}")


def cells_of(goal: GoalSummary) -> list[str]:
    """Its state, round, cost and proof."""
    proof = "–" if goal.proof == "none" else verdict_phrase(goal.proof)
    return [state_of(goal), f"{goal.rounds}/{goal.max_rounds or '∞'}", cost_of_goal(goal), proof]


def headings() -> list[str]:
    return t("away.headings").split("|")


def goal_table(goals: Sequence[GoalSummary], columns: int = 80) -> str:
    rows = [["id", *headings()]]
    rows += [[short_id(goal.id), *cells_of(goal), goal.text or goal.reason] for goal in goals]
    return "\n".join(aligned(rows, columns))


def aligned(rows: Sequence[Sequence[str]], columns: int) -> list[str]:
    """The last cell of each row gets the room that is left."""
    widths = [max(map(width_of, cells)) + 2 for cells in list(zip(*rows, strict=True))[:-1]]
    room = max(columns - sum(widths), 20)
    lines = []
    for row in rows:
        padded = [cell + " " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=False)]
        lines.append("".join(padded) + cut_to(row[-1], room))
    return lines


def next_steps(result: GoalResult) -> list[str]:
    """The commands that make sense for an archived goal, by the word after `nf goal`."""
    if not (result.archive and result.rounds):
        return ["resume", "discard"] if result.archive and result.branch else []
    if isinstance(result, GoalSummary) and result.merged:
        return ["diff", "continue" if result.status == "achieved" else "resume", "discard"]
    if isinstance(result, GoalSummary) and result.committed and result.status == "achieved":
        return ["diff", "pr", "continue"]
    if result.status != "achieved":
        return ["diff", "resume", *(["merge", "pr"] if result.branch else []), "discard"]
    return ["diff", "merge" if result.branch else "commit", "pr", "continue", "discard"]


def keys_line(steps: Sequence[str]) -> str:
    return " · ".join(f"{STEP_KEYS[step]} {t(f'next.key_{step}')}" for step in steps)


def width_of(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide


def cut_to(text: str, room: int) -> str:
    line = one_line(text, room)
    while width_of(line) > room:
        line = line[:-2] + "…"
    return line


def wrapped(text: str, room: int, max_lines: int) -> list[str]:
    """Wide characters count twice, and a line may break between any two of them."""
    lines: list[str] = []
    line = ""
    for word in re.findall(r"[ -\u2e7f]+?(?: |$|(?=[^ -\u2e7f]))|.", one_line(text, room * (max_lines + 1))):
        if line and len(lines) < max_lines - 1 and width_of(line + word.rstrip()) > room:
            lines.append(line)
            line = ""
        line += word
    return [cut_to(each, room) for each in (*lines, line) if each.strip()]
