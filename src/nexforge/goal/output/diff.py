"""What a goal changed, in the form that the faces show."""

from dataclasses import dataclass

from nexforge.goal.machine.state import State
from nexforge.snapshots.diffs import FileDiff, file_diff
from nexforge.snapshots.taking import Snapshots


@dataclass(frozen=True)
class GoalDiff:
    """The files that were changed in one round, or in all of them if `round` is None."""

    round: int | None
    rounds: int
    files: list[FileDiff]


def diff_between(state: State, snapshots: Snapshots, number: int | None, start: int, end: int) -> GoalDiff:
    files = [file_diff(snapshots, each, state.touched) for each in snapshots.changes_by_agent(start, end)]
    return GoalDiff(number, state.round, files)
