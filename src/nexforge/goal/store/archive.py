"""Goals that have ended. A folder is moved here whole, and leaves only when the user says so."""

import re
import shutil
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.figures import size
from nexforge.goal.store.backup import StateBackup
from nexforge.wording import t

_NAME = re.compile(r"(?P<stamp>\d{8}-\d{6})-(?P<label>[a-z]+)(?:-(?P<count>\d+))?")


class Archived(Struct, frozen=True):
    name: str
    rounds: int
    bytes: int
    status: str


def archive_root(places: Places) -> Path:
    return places.local / "goal_archive"


def move_to_archive(places: Places, folder: Path, label: str, now: datetime | None = None) -> Path:
    root = archive_root(places)
    root.mkdir(exist_ok=True)
    stamp = (now or datetime.now()).strftime("%Y%m%d-%H%M%S")
    # Counted across labels, so that names of one second still tell their order.
    count = max((int(name["count"] or 0) + 1 for name in _names(root) if name["stamp"] == stamp), default=0)
    return folder.rename(root / (f"{stamp}-{label}-{count}" if count else f"{stamp}-{label}"))


def list_archives(places: Places) -> list[Archived]:
    """Newest first. Only names and sizes are read, so a damaged archive is listed like any other."""
    root = archive_root(places)
    return [
        Archived(
            name[0],
            rounds=len(list((root / name[0]).glob("rounds/*.md"))),
            bytes=sum(file.stat().st_size for file in (root / name[0]).rglob("*") if file.is_file()),
            status=name["label"],
        )
        for name in sorted(_names(root), key=lambda name: (name["stamp"], int(name["count"] or 0)), reverse=True)
    ]


def archive_named(places: Places, typed: str) -> Archived:
    """By its name, its path, or the path of its receipt."""
    for archive in list_archives(places):
        if archive.name in Path(typed.replace("\\", "/")).parts[-2:]:
            return archive
    raise UserError(t("archive.unknown", name=typed))


def archive_to_reopen(places: Places, named: str | None) -> Path:
    archives = [archive_named(places, named)] if named else list_archives(places)
    unfinished = [archive for archive in archives if archive.status != "achieved"]
    if not unfinished:
        raise UserError(t("archive.achieved", name=named) if named else t("goal.nothing_to_resume"))
    return archive_root(places) / unfinished[0].name


def describe_archives(archives: list[Archived]) -> str:
    width = max((len(archive.name) for archive in archives), default=0)
    rows = (
        t("archive.row", name=each.name.ljust(width), rounds=each.rounds, size=size(each.bytes)) for each in archives
    )
    return "\n".join(rows) or t("archive.none")


def cleaning_question(archives: list[Archived], keep: int) -> str:
    to_remove = archives[keep:]
    return t("archive.confirm", count=len(to_remove), size=size(sum(each.bytes for each in to_remove)), keep=keep)


def delete_archives(places: Places, archives: list[Archived]) -> None:
    for archive in archives:
        with StateBackup(places).changing(f"goal_archive/{archive.name}"):
            shutil.rmtree(archive_root(places) / archive.name)


def _names(root: Path) -> list[re.Match[str]]:
    folders = (path for path in root.glob("*") if path.is_dir() and not path.is_symlink())
    return [name for folder in folders if (name := _NAME.fullmatch(folder.name))]
