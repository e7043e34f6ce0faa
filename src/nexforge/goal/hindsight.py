"""Looking back at a goal's rounds, and going back to one. It needs no model and no key."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.figures import SHELL_COMMAND
from nexforge.goal.archive import archive_named, archive_root, list_archives
from nexforge.goal.facts import Saved, Stood
from nexforge.goal.journal import add_facts, replay
from nexforge.goal.narration import rollback_text, target_text
from nexforge.goal.proof.protection import Protection
from nexforge.goal.rollback import MAX_NAMED_FILES, roll_back, rollback_changes, target_named
from nexforge.goal.slot import Slot
from nexforge.goal.state import State
from nexforge.goal.tree.diffs import change_of, diff_of
from nexforge.goal.tree.snapshots import Difference, Snapshots
from nexforge.text import listed
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


@dataclass(frozen=True)
class PastGoal:
    folder: Path
    state: State
    workspace: Workspace
    snapshots: Snapshots

    def snapshot(self) -> int:
        return self.snapshots.take(Protection(self.state, self.snapshots, self.state.origin.snapshot).watch)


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
    return GoalDiff(number, state.round, goal.snapshots.differences(start, end), state.touched, goal.snapshots)


def rollback_question(places: Places, typed: str, archive: str | None = None) -> str:
    with _rolling_back(places, typed, archive) as (goal, target, _, changes):
        groups = {
            kind: [each.name for each in changes if change_of(each) == kind] for kind in ("changed", "added", "removed")
        }
        lines = [
            t(f"rollback.will_be_{kind}", names=listed(names, MAX_NAMED_FILES))
            for kind, names in groups.items()
            if names
        ]
        body = goal.snapshots.mask("\n".join(lines)) or t("rollback.no_change")
        return f"{body}\n\n{t('rollback.question', target=target_text(target))}"


def go_back(places: Places, typed: str, archive: str | None = None, command: str = SHELL_COMMAND) -> str:
    """Returns what to tell the user."""
    with _rolling_back(places, typed, archive) as (goal, target, present, changes):
        if not changes:
            return t("rollback.no_change")
        is_open = goal.state.spans[goal.state.round].end is None
        # The way back is on disk before a file is touched.
        add_facts(goal.folder, *[Stood(present)] * is_open, Saved(present))
        fact = roll_back(goal.snapshots, changes, target, by_user=True)
        add_facts(goal.folder, fact)
        advice = t("rollback.how_to_undo", name=f"u{len(goal.state.saved) + 1}", command=command)
        return f"{rollback_text(fact)}\n{advice}"


@contextlib.contextmanager
def _rolling_back(
    places: Places, typed: str, archive: str | None
) -> Iterator[tuple[PastGoal, str, int, list[Difference]]]:
    with Slot(places).claimed():
        goal = past_goal(places, archive)
        target, present = target_named(goal.state, typed), goal.snapshot()
        yield goal, target, present, rollback_changes(goal.state, goal.snapshots, target, present)
