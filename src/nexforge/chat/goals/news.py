"""What a chat's model is told of a goal that has ended."""

import contextlib

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, listed
from nexforge.events import GoalResult
from nexforge.goal.service import Goal

MAX_TEXT_CHARACTERS = 2000  # of the goal, and of the report
MAX_FILES = 40


def news_of(goal: Goal, result: GoalResult) -> str:
    """Blocking."""
    names: list[str] = []
    with contextlib.suppress(UserError):  # its snapshots are gone
        names = [file.name for file in goal.diff().files]
    return prompt(
        "goal_ended",
        goal=fenced(clip(goal.text, MAX_TEXT_CHARACTERS)),
        ending=f"{result.status}, proof: {result.proof}. {result.reason} Its receipt is in {result.archive}.",
        where=f"Changed on the git branch {result.branch}, not in the checkout" if result.branch else "Changed",
        files=listed(names, MAX_FILES) or "no files",
        report=fenced(clip(goal.report, MAX_TEXT_CHARACTERS) or "(none)"),
    )
