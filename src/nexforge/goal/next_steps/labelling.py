"""What commit, merge and pull request share: failing work needs the user's word, and every warning is told."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.commands import NextStep
from nexforge.config.loading import Config
from nexforge.display.figures import ending_title
from nexforge.events import Emit
from nexforge.goal.evidence.checker import GoalChecker, checker_for
from nexforge.goal.evidence.delivery import Label, label_by_checks, label_without_a_run
from nexforge.goal.machine.state import State
from nexforge.goal.output.events import result_for
from nexforge.goal.stored import StoredGoal
from nexforge.snapshots.placing import Content


async def checker_of(goal: StoredGoal, config: Config, emit: Emit) -> GoalChecker:
    return await checker_for(replace(config, places=goal.places), *goal.open(), emit)


def require_passing(label: Label, step: NextStep) -> None:
    if label.kind != "failing" or step.even_if_failing:
        return
    lines = [t("next.would_fail", checks=listed(label.failing, 5))]
    if label.differing:
        lines.append(t("next.differs_in", names=listed(label.differing, 8)))
    raise UserError("\n".join([*lines, t("next.declined")]), "checks_fail")


def ending_warning(state: State) -> str:
    result = result_for(state)
    if result.status == "achieved":
        return ""
    return t("next.not_achieved", ending=ending_title(result.status, result.proof))


def label_warning(state: State, label: Label) -> str:
    if label.kind == "failing":
        return t("next.labelled_failing", checks=listed(label.failing, 5))
    if state.proof in ("proved", "partly", "preserved") and label.differing and not label.keeps_proof:
        return t("next.proof_not_carried", names=listed(label.differing, 8))
    return ""


def joined_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


async def failing_without(goal: StoredGoal, config: Config, names: Sequence[str], emit: Emit) -> Sequence[str]:
    """The checks that fail once these files are as they were before the goal."""
    checker = await checker_of(goal, config, emit)
    state, snapshots = checker.state, checker.snapshots

    def as_at_start(name: str) -> Content | None:
        version = snapshots.version(name, state.origin.snapshot, with_backups=True)
        data = snapshots.content(version)
        return Content(data, version.mode) if version and data is not None else None

    overlay = await asyncio.to_thread(lambda: {name: as_at_start(name) for name in names})
    label = await asyncio.to_thread(label_without_a_run, state, snapshots, overlay)
    return (await label_by_checks(checker, overlay, label)).failing
