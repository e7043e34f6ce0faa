"""Where a project keeps its open goal, and which goals this user has run there."""

from pathlib import Path

from nexforge.config.places import Places
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.journal import goal_id_in


class GoalFolder:
    """The project's `.nexforge/goal/`, which holds a goal while that is running or paused."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self.path = places.local / "goal"
        self._last_id_file = places.private / "goal_id"

    @property
    def has_goal(self) -> bool:
        return self.true_path.is_dir() and any(self.true_path.glob("[!.]*"))

    @property
    def true_path(self) -> Path:
        """Where to read the journal of a goal that may be running."""
        backup = StateBackup(self._places).goal
        return backup if backup.is_dir() else self.path

    @property
    def goal_id(self) -> str:
        """The backup goes when a run ends, which may be at this very moment."""
        return goal_id_in(self.true_path) or goal_id_in(self.path)

    @property
    def last_run_id(self) -> str:
        return self._last_id_file.read_text("ascii") if self._last_id_file.is_file() else ""

    @property
    def last_run_time(self) -> float:
        return self._last_id_file.stat().st_mtime if self._last_id_file.is_file() else 0

    def mark_as_run_here(self, goal_id: str) -> None:
        self._last_id_file.write_text(goal_id, encoding="ascii")
        self._mark_of(goal_id).parent.mkdir(exist_ok=True)
        self._mark_of(goal_id).touch()

    def was_run_here(self, goal_id: str) -> bool:
        """Whether this user ran that goal here. Otherwise its folder came from elsewhere, as with a clone."""
        return self._mark_of(goal_id).exists()

    def _mark_of(self, goal_id: str) -> Path:
        return self._places.private / "adopted" / goal_id.encode().hex()[:200]


def unseen_folder(places: Places) -> Path:
    """It has an empty file for each detached goal whose ending nobody has seen."""
    return places.of_checkout.private / "unseen"
