"""Goals that have ended. A folder is moved here whole, and leaves only when the user says so."""

import contextlib
import re
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from nexforge.base.errors import UserError
from nexforge.base.storage import discard, remove
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.events import Archived
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.event_log import run_folder
from nexforge.goal.store.folder import unseen_folder
from nexforge.goal.store.journal import goal_id_in
from nexforge.snapshots.placing import move
from nexforge.snapshots.safekeeping import delete_store
from nexforge.snapshots.store import store_of

_NAME = re.compile(r"(?P<stamp>\d{8}-\d{6})-(?P<label>[a-z]+)(?:-(?P<count>\d+))?")


def archive_root(places: Places) -> Path:
    return places.of_checkout.local / "goal_archive"


def move_to_archive(places: Places, folder: Path, label: str, now: datetime | None = None) -> Path:
    root, checkout = archive_root(places), places.of_checkout
    checkout.make_local()
    root.mkdir(exist_ok=True)
    with FileLock(checkout.make_private() / "archive.lock"):  # goals in worktrees can end at once
        stamp = (now or datetime.now()).strftime("%Y%m%d-%H%M%S")
        # Counted across labels, so that names of one second still tell their order.
        count = max((int(name["count"] or 0) + 1 for name in _names(root) if name["stamp"] == stamp), default=0)
        archive = root / (f"{stamp}-{label}-{count}" if count else f"{stamp}-{label}")
        with changing_archive(places, archive):
            move(folder, archive)
    return archive


def changing_archive(places: Places, archive: Path) -> contextlib.AbstractContextManager[None]:
    """A goal that runs in the checkout meanwhile would else take the change for a forgery."""
    return StateBackup(places.of_checkout).changing(f"goal_archive/{archive.name}")


def archive_folders(places: Places) -> list[Path]:
    """Newest first."""
    root = archive_root(places)
    names = sorted(_names(root), key=lambda name: (name["stamp"], int(name["count"] or 0)), reverse=True)
    return [root / name[0] for name in names]


def list_archives(places: Places) -> list[Archived]:
    """Newest first. Only names and sizes are read, so a damaged archive is listed like any other."""
    return [
        Archived(
            folder.name,
            rounds=len(list(folder.glob("rounds/*.md"))),
            bytes=sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()),
            status=_status_of(folder),
        )
        for folder in archive_folders(places)
    ]


def archive_named(places: Places, typed: str) -> Path:
    """By its name, its path, or the path of its receipt."""
    for folder in archive_folders(places):
        if folder.name in Path(typed.replace("\\", "/")).parts[-2:]:
            return folder
    raise UserError(t("archive.unknown", name=typed), "not_found")


def archive_to_reopen(places: Places, named: str | None) -> Path:
    folders = [archive_named(places, named)] if named else archive_folders(places)
    for folder in folders:
        if _status_of(folder) != "achieved":
            return folder
    if named:
        raise UserError(t("archive.achieved", name=named), "achieved")
    raise UserError(t("goal.nothing_to_resume"), "not_found")


def delete_archive(places: Places, folder: Path) -> None:
    """With its snapshots and its events."""
    if goal_id := goal_id_in(folder):
        delete_store(places.of_checkout, store_of(places, goal_id))
        (unseen_folder(places) / goal_id).unlink(missing_ok=True)
        discard(run_folder(places, goal_id))
    with changing_archive(places, folder):
        remove(folder)


def _status_of(folder: Path) -> str:
    return folder.name.split("-")[2]


def _names(root: Path) -> list[re.Match[str]]:
    folders = (path for path in root.glob("*") if path.is_dir() and not path.is_symlink())
    matches = [_NAME.fullmatch(folder.name) for folder in folders]
    return [each for each in matches if each]
