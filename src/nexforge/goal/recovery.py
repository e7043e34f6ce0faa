"""Taking a project's lock, and putting right what a killed goal left behind."""

import contextlib
from collections.abc import Iterator

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.goal.output.pages import write_all_pages
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.lock import GoalLock
from nexforge.snapshots.placing import SetAsideFolder
from nexforge.snapshots.swap import swap_back
from nexforge.snapshots.view import discard_view
from nexforge.system.process_tree import kill_leftover_processes

LOCK_SECONDS = 0.5


def lock_and_recover(lock: GoalLock, seconds: float = LOCK_SECONDS) -> list[str]:
    """Returns what to tell the user. The caller releases the lock."""
    lock.acquire(seconds)
    try:
        return recover(lock.places)
    except BaseException:
        lock.release()
        raise


@contextlib.contextmanager
def locked(places: Places, seconds: float = LOCK_SECONDS) -> Iterator[list[str]]:
    lock = GoalLock(places)
    told = lock_and_recover(lock, seconds)
    try:
        yield told
    finally:
        lock.release()


def recover(places: Places) -> list[str]:
    """Call it with the lock held, so that whoever swapped files or opened the backup is known to be gone."""
    if not places.has_open_goal:
        return []
    folder, told = GoalFolder(places), []
    if folder.last_run_id and (count := kill_leftover_processes(folder.last_run_id)):
        told.append(t("goal.leftover_processes", count=count))
    discard_view(places)
    if places.swapped_out.exists():
        set_aside = SetAsideFolder(places)
        swap_back(places, set_aside)
        told.append(t("goal.swapped_back"))
        if set_aside.names:
            told.append(t("goal.set_aside", names=", ".join(set_aside.names[:10]), path=set_aside.folder))
    if places.state_backup.exists():
        backup = StateBackup(places)
        if repaired := backup.repair():
            told.append(repaired)
        with contextlib.suppress(UserError):  # a damaged journal is reported when it is opened
            write_all_pages(folder.path)
        backup.close()
    return told
