"""Files that no model sees, laid over the project for the deciding run."""

import hashlib
import os
import stat
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.places import Places, typed_path
from nexforge.proof.terms import Holdout
from nexforge.snapshots.placing import Content
from nexforge.system.walking import ALWAYS_SKIPPED

MAX_FILES = 10_000
MAX_BYTES = 200_000_000


def holdout_at(places: Places, typed: str) -> Holdout:
    folder = (places.project / typed_path(typed)).resolve()
    if not folder.is_dir():
        raise UserError(t("holdout.no_folder", path=typed))
    if folder.is_relative_to(places.project) or places.project.is_relative_to(folder):
        raise UserError(t("holdout.in_project", path=typed))
    files = _read(folder)
    if not files:
        raise UserError(t("holdout.no_folder", path=typed))
    return Holdout(str(folder), _digest(files), len(files))


def held_out_files(holdout: Holdout) -> dict[str, Content]:
    files = _read(Path(holdout.folder))
    if _digest(files) != holdout.digest:
        raise UserError(t("holdout.changed"))
    return files


def _read(folder: Path) -> dict[str, Content]:
    files: dict[str, Content] = {}
    room = MAX_BYTES
    for at, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ALWAYS_SKIPPED]
        for path in (Path(at, name) for name in names if name not in (*ALWAYS_SKIPPED, ".DS_Store")):
            if path.is_file():
                status = path.stat()
                room -= status.st_size
                if room < 0 or len(files) >= MAX_FILES:
                    raise UserError(t("holdout.too_large", files=f"{MAX_FILES:,}", size=f"{MAX_BYTES // 10**6} MB"))
                files[path.relative_to(folder).as_posix()] = Content(path.read_bytes(), status.st_mode | stat.S_IWUSR)
    return files


def _digest(files: dict[str, Content]) -> str:
    parts = (os.fsencode(name) + hashlib.sha256(files[name].data).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(parts)).hexdigest()
