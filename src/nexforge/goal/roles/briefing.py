"""What a developer is told at the start of a round."""

import contextlib
import re

from nexforge.agent.shown_files import shown_file
from nexforge.base.prompts import prompt
from nexforge.base.text import fenced, listed
from nexforge.config.worktrees import record_of
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.descriptions import last_attempt_section, number_section
from nexforge.goal.roles.director_history import requests_section
from nexforge.goal.roles.milestone_text import milestones_section
from nexforge.goal.roles.requirement_text import for_developer
from nexforge.proof.check_result import result_of
from nexforge.proof.descriptions import allowed_note
from nexforge.tools.reading import list_dir
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

MAX_REPEATED_GOAL = 1000  # characters. A short goal is worth a reminder in every round
MAX_NAMES = 20
MAX_BYTES = 3000  # of all together
_NAME = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.\w{1,10}", re.ASCII)


def briefing(state: State, background: str | None, is_short: bool = False) -> str:
    """With no background it is for a developer that still has the earlier rounds before it."""
    is_known = background is None and len(state.start.goal) > MAX_REPEATED_GOAL
    checks = "".join(
        f"- `{each}` {allowed_note(result_of(each, state.baseline))}".rstrip() + "\n" for each in state.checks
    )
    rolled_back = state.rollback_note and f"{state.rollback_note}\n\n"
    if background is None:
        number = last_attempt_section(state.number)
    else:
        number = number_section(state.number, is_short)
    return prompt(
        "instruction_short" if is_short else "instruction",
        goal=prompt("same_evidence") if is_known else state.start.goal,
        background=requests_section(state.requests) + (background or "") + number + rolled_back,
        requirements=for_developer(state, is_short),
        round=state.round,
        instruction=state.instruction,
        checks=checks and f"The goal ends only when these pass:\n{checks}\n",
    )


def whole_background(state: State, workspace: Workspace, handoff: str = "") -> str:
    so_far = report_section(state) + handoff
    if (sandbox := workspace.sandbox) and sandbox.active:
        so_far += prompt("sandbox", network="on" if sandbox.network else "off") + "\n\n"
    if workspace.places.worktree:
        borrowed = record_of(workspace.places).borrowed
        so_far += prompt("worktree")
        if borrowed:
            so_far += " " + prompt("borrowed", names=listed(borrowed, MAX_NAMES))
        so_far += "\n\n"
    return ticket_section(state) + plan_section(state) + so_far + protected_section(state)


def ticket_section(state: State) -> str:
    if not (ticket := state.start.ticket):
        return ""
    parts = [prompt("ticket/foreign") if ticket.is_foreign else "", ticket.background]
    return prompt("ticket/background", background="\n\n".join(filter(None, parts))).rstrip() + "\n\n"


def previous_goal_section(state: State) -> str:
    if not (previous := state.start.previous):
        return ""
    goal, plan, report = (fenced(text or "(none)") for text in (previous.goal, previous.plan, previous.report))
    return prompt("previous_goal", status=previous.status, goal=goal, plan=plan, report=report) + "\n\n"


def report_section(state: State) -> str:
    if not isinstance(state.outcome, facts.Reported):
        return ""
    return f"# Your last report\n{state.outcome.report}\n\n"


def protected_section(state: State) -> str:
    if not state.origin.protected:
        return ""
    return prompt("protected", names=", ".join(state.origin.protected)) + "\n\n"


def plan_section(state: State) -> str:
    plan, heading = state.plan.rstrip(), "# The director's plan"
    if state.instruction and plan.endswith(state.instruction):
        plan = plan.removesuffix(state.instruction) + "(your instruction, below)"
    elif state.round > 1:
        heading += " (its NEXT is done with: it was for round 1)"
    return f"{heading}\n{plan}\n\n{milestones_section(state.milestones)}"


def named_files(workspace: Workspace, text: str) -> str:
    """Where none is named, the project's top folder, or the model would invent a name."""
    if not (names := list(dict.fromkeys(_NAME.findall(text)))):
        listed = ", ".join(list_dir.function(workspace).split("\n")[:MAX_NAMES])
        return workspace.keys.mask(f"# Files in the project include\n{listed}\n\n")
    shown, room = "", MAX_BYTES
    for name in names[:MAX_NAMES]:
        with contextlib.suppress(ToolError, OSError):
            if (size := workspace.file(name).stat().st_size) <= room:
                shown += shown_file(name, workspace.read_text(name)) + "\n\n"
                room -= size
    return workspace.keys.mask(shown and f"# The files as they stand\n{shown}")
