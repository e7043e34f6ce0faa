"""Looking back at a goal's rounds, and going back to one. It needs no model and no key."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.figures import SHELL_COMMAND
from nexforge.goal.machine.facts import RoundCutShort, Saved
from nexforge.goal.machine.rules import step
from nexforge.goal.machine.state import State
from nexforge.goal.proof.protection import Protection
from nexforge.goal.report.events import rollback_text, target_text
from nexforge.goal.snapshots.diffs import change_of, diff_of
from nexforge.goal.snapshots.restoring import can_restore
from nexforge.goal.snapshots.rollback import MAX_NAMED_FILES, Rollback, plan_rollback, roll_back, target_named
from nexforge.goal.snapshots.scanning import Watch
from nexforge.goal.snapshots.store import Difference
from nexforge.goal.snapshots.taking import Snapshots
from nexforge.goal.store.archive import archive_named, archive_root, list_archives
from nexforge.goal.store.journal import add_facts, replay
from nexforge.goal.store.lock import Slot
from nexforge.text import listed
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


@dataclass(frozen=True)
class PastGoal:
    folder: Path
    state: State
    workspace: Workspace
    snapshots: Snapshots

    @property
    def watch(self) -> Watch:
        return Protection(self.state, self.snapshots, self.state.origin.snapshot).watch

    def snapshot(self) -> int:
        return self.snapshots.take(self.watch)


@dataclass(frozen=True)
class GoalDiff:
    round: int | None
    rounds: int
    differences: list[Difference]
    touched: tuple[str, ...]
    snapshots: Snapshots

    def name_of(self, difference: Difference) -> str:
        return self.snapshots.mask(difference.name)

    def text_of(self, difference: Difference) -> str:
        return self.snapshots.mask(diff_of(self.snapshots, difference))


def past_goal(places: Places, archive: str | None, kept_first: bool = True) -> PastGoal:
    """The one named, else the kept one, else the newest archive."""
    slot = Slot(places)
    if archive:
        folder = archive_root(places) / archive_named(places, archive).name
    elif kept_first and slot.is_kept:
        folder = slot.true_folder
    elif archives := list_archives(places):
        folder = archive_root(places) / archives[0].name
    else:
        raise UserError(t("archive.none"))
    state = replay(folder)
    workspace = Workspace(places, Keys.to_mask(places), state.start.id)
    snapshots = Snapshots(workspace)
    if not snapshots.exists:  # and so an archive that came with a clone runs and writes nothing
        raise UserError(t("rollback.no_snapshots"))
    return PastGoal(folder, state, workspace, snapshots)


def goal_diff(places: Places, number: int | None, archive: str | None = None) -> GoalDiff:
    """Of one round, or with no number of all."""
    goal, slot = past_goal(places, archive), Slot(places)
    state = goal.state
    if number is not None and not 1 <= number <= state.round:
        raise UserError(t("diff.no_such_round", round=number, last=state.round))
    span = state.spans.get(state.round if number is None else number)
    start = span.start if span and number else state.origin.snapshot
    end = span.end if span else start
    if end is None and not slot.is_running():
        with slot.claimed():
            end = goal.snapshot()
    if span and end is None and number is None:
        end = span.start
    if end is None:
        raise UserError(t("diff.under_way", round=number))
    if not goal.snapshots.has(start):
        raise UserError(t("rollback.no_snapshots"))
    return GoalDiff(number, state.round, goal.snapshots.changes_by_goal(start, end), state.touched, goal.snapshots)


def rollback_question(places: Places, typed: str, archive: str | None = None) -> str:
    with _rolling_back(places, typed, archive) as (goal, _, plan):
        groups: dict[str, list[str]] = {f"rollback.will_be_{kind}": [] for kind in ("changed", "added", "removed")}
        for each in plan.changes:
            key = f"rollback.will_be_{change_of(each)}" if can_restore(goal.snapshots, each) else "rollback.left"
            groups.setdefault(key, []).append(each.name)
        groups |= {"rollback.edited_since": plan.edited_since, "rollback.not_the_goals": plan.not_the_goals}
        lines = [t(key, names=listed(names, MAX_NAMED_FILES)) for key, names in groups.items() if names]
        body = goal.snapshots.mask("\n".join(lines)) if plan.changes else _nothing_to_do(goal, plan)
        return f"{body}\n\n{t('rollback.question', target=target_text(plan.target))}"


def roll_back_goal(places: Places, typed: str, archive: str | None = None, command: str = SHELL_COMMAND) -> str:
    """Returns what to tell the user, or raises it if some files could not be written."""
    with _rolling_back(places, typed, archive) as (goal, present, plan):
        if not plan.changes:
            return _nothing_to_do(goal, plan)
        if goal.state.spans[goal.state.round].end is None:
            add_facts(goal.folder, goal.workspace.keys, RoundCutShort(present))
        add_facts(goal.folder, goal.workspace.keys, Saved(present))  # the way back is on disk before a file is touched
        fact = roll_back(goal.snapshots, goal.watch, plan, by_user=True)
        told = rollback_text(fact, step(goal.state, Saved(present)), command)
        try:
            add_facts(goal.folder, goal.workspace.keys, fact)
        except OSError as error:
            raise UserError(f"{told}\n{t('file.unwritable', path=goal.folder, error=error.strerror)}") from None
        if fact.failed:
            raise UserError(told)
        return told


def _nothing_to_do(goal: PastGoal, plan: Rollback) -> str:
    groups = {"rollback.never_kept": plan.never_kept, "rollback.not_the_goals": plan.not_the_goals}
    lines = [t(key, names=listed(names, MAX_NAMED_FILES)) for key, names in groups.items() if names]
    return goal.snapshots.mask("\n".join([t("rollback.no_change"), *lines]))


@contextlib.contextmanager
def _rolling_back(places: Places, typed: str, archive: str | None) -> Iterator[tuple[PastGoal, int, Rollback]]:
    with Slot(places).claimed():
        goal = past_goal(places, archive)
        target, present = target_named(goal.state, typed), goal.snapshot()
        yield goal, present, plan_rollback(goal.state, goal.snapshots, target, present)
