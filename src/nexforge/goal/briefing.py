"""What a developer is told at the start of a round."""

from nexforge.goal import facts
from nexforge.goal.checks import protected_section
from nexforge.goal.director_history import wishes_section
from nexforge.goal.milestone_text import milestones_section
from nexforge.goal.state import State
from nexforge.prompts import prompt
from nexforge.tools.workspace import Workspace

MAX_REPEATED_GOAL = 1000  # characters. A short goal is worth a reminder in every round


def briefing(state: State, background: str | None, is_short: bool = False) -> str:
    """With no background it is for a developer that still has the earlier rounds before it."""
    is_known = background is None and len(state.start.goal) > MAX_REPEATED_GOAL
    checks = "".join(f"- `{command}`\n" for command in state.checks)
    rolled_back = state.rollback_note and f"{state.rollback_note}\n\n"
    return prompt(
        "instruction_short" if is_short else "instruction",
        goal=prompt("same_evidence") if is_known else state.start.goal,
        background=wishes_section(state.wishes) + (background or "") + rolled_back,
        round=state.round,
        instruction=state.instruction,
        checks=checks and f"The goal ends only when these pass:\n{checks}\n",
    )


def whole_background(state: State, workspace: Workspace, handoff: str = "") -> str:
    so_far = report_section(state) + handoff
    if (sandbox := workspace.sandbox) and sandbox.active:
        so_far += prompt("sandbox", network="on" if sandbox.network else "off") + "\n\n"
    return plan_section(state) + so_far + protected_section(state)


def report_section(state: State) -> str:
    return f"# Your last report\n{state.outcome.report}\n\n" if isinstance(state.outcome, facts.Reported) else ""


def plan_section(state: State) -> str:
    plan = state.plan.rstrip()
    if state.instruction and plan.endswith(state.instruction):
        plan = plan.removesuffix(state.instruction) + "(your instruction, below)"
    return f"# The director's plan\n{plan}\n\n{milestones_section(state.milestones)}"
