"""The lock that gives a project one goal at a time, and the request to stop that goal."""

from filelock import FileLock, Timeout

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.places import Places


class GoalLock:
    """A project's lock. Whoever runs a goal or changes a stored one holds it, and the system frees it at a crash."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.stop_request = places.private / "stop"
        # Outside the project, where no clean-up can remove it.
        self._lock = FileLock(places.private / "goal.lock", thread_local=False)

    def is_taken(self) -> bool:
        if not self.places.private.exists():
            return False
        try:
            with self._lock.acquire(timeout=0.1):  # another process may be looking, too
                return False
        except Timeout:
            return True

    def acquire(self, seconds: float) -> None:
        self.places.make_private()
        try:
            self._lock.acquire(timeout=seconds)
        except Timeout:
            raise UserError(t("goal.running_here"), "goal_running") from None
        self.stop_request.unlink(missing_ok=True)

    def release(self) -> None:
        self._lock.release()
