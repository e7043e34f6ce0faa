"""What a goal changed, in the form that the faces show."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from nexforge.goal.machine.state import State
from nexforge.goal.snapshots.diffs import change_of, diff_of
from nexforge.goal.snapshots.store import Difference
from nexforge.goal.snapshots.taking import Snapshots


@dataclass(frozen=True)
class FileDiff:
    """One file that the goal changed."""

    name: str
    change: str  # added, changed or removed
    is_protected: bool
    text: Callable[[], str] = field(repr=False)  # works out the unified diff, which is slow for a large file


@dataclass(frozen=True)
class GoalDiff:
    """The files that were changed in one round, or in all of them if `round` is None."""

    round: int | None
    rounds: int
    files: list[FileDiff]


def diff_between(state: State, snapshots: Snapshots, number: int | None, start: int, end: int) -> GoalDiff:
    def text_of(difference: Difference) -> str:
        return snapshots.mask(diff_of(snapshots, difference))

    files = []
    for difference in snapshots.changes_by_goal(start, end):
        name = snapshots.mask(difference.name)
        text = functools.partial(text_of, difference)
        files.append(FileDiff(name, change_of(difference), name in state.touched, text))
    return GoalDiff(number, state.round, files)
