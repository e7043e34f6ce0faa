"""A project's place for its one goal: the folder, the lock, and the request to stop."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.goal.report.pages import write_all_pages
from nexforge.goal.report.receipt import write_receipt
from nexforge.goal.snapshots.placing import SetAsideFolder
from nexforge.goal.snapshots.swap import swap_back
from nexforge.goal.store.archive import move_to_archive
from nexforge.goal.store.backup import StateBackup
from nexforge.tools.process import kill_leftover_processes
from nexforge.wording import t


class Slot:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.folder = places.local / "goal"
        self.recovered: list[str] = []  # for the user: what `claim` had to put right after a crash
        self.stop_request = places.private / "stop"
        # The system releases it when its process dies. It is outside the project, where no clean-up can remove it.
        self._lock = FileLock(places.private / "goal.lock", thread_local=False)

    @property
    def is_kept(self) -> bool:
        return self.true_folder.is_dir() and any(self.true_folder.glob("[!.]*"))

    @property
    def true_folder(self) -> Path:
        """Where to read the journal of a goal that may be running."""
        return backup if (backup := StateBackup(self.places).goal).is_dir() else self.folder

    def mark_as_run_here(self, goal_id: str) -> None:
        (self.places.private / "goal_id").write_text(goal_id, encoding="ascii")
        self._mark_of(goal_id).parent.mkdir(exist_ok=True)
        self._mark_of(goal_id).touch()

    def was_run_here(self, goal_id: str) -> bool:
        """Whether this user ran that goal here. Otherwise its folder came from elsewhere, as with a clone."""
        return self._mark_of(goal_id).exists()

    def _mark_of(self, goal_id: str) -> Path:
        return self.places.private / "adopted" / goal_id.encode().hex()[:200]

    def is_running(self) -> bool:
        if not self.places.private.exists():
            return False
        try:
            with self._lock.acquire(timeout=0.1):  # another process may be looking, too
                return False
        except Timeout:
            return True

    def claim(self, patience: float = 0.5) -> None:
        self.places.make_private()
        try:
            self._lock.acquire(timeout=patience)
        except Timeout:
            raise UserError(t("goal.running_here")) from None
        self.stop_request.unlink(missing_ok=True)
        if self.places.has_open_goal:
            try:
                self._recover()
            except BaseException:
                self.release()
                raise

    def _recover(self) -> None:
        """Nobody holds the lock, so whoever swapped files or opened the safe has died."""
        mark = self.places.private / "goal_id"
        if mark.is_file() and (count := kill_leftover_processes(mark.read_text("ascii"))):
            self.recovered.append(t("goal.strays", count=count))
        if self.places.swapped_out.exists():
            set_aside = SetAsideFolder(self.places)
            swap_back(self.places, set_aside)
            self.recovered.append(t("goal.swapped_back"))
            if set_aside.names:
                self.recovered.append(t("goal.set_aside", names=", ".join(set_aside.names[:10]), path=set_aside.folder))
        if self.places.state_backup.exists():
            backup = StateBackup(self.places)
            self.recovered += filter(None, [backup.repair()])
            with contextlib.suppress(UserError):  # a damaged journal is reported when it is opened
                write_all_pages(self.folder)
            backup.close()

    def release(self) -> None:
        self._lock.release()

    @contextlib.contextmanager
    def claimed(self, patience: float = 0.5) -> Iterator[None]:
        self.claim(patience)
        try:
            yield
        finally:
            self.release()

    def archive(self, label: str) -> str:
        """Moves the kept goal, and returns its new path as the user would type it."""
        if self.places.has_open_goal:  # its record could not be closed
            self._recover()
        if not self.folder.is_symlink():
            write_receipt(self.places, self.folder, label)
        return move_to_archive(self.places, self.folder, label).relative_to(self.places.project).as_posix()
