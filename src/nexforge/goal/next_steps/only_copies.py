"""Before an archive is deleted: saves the user's files that its goal deleted, and that only its snapshots hold."""

import contextlib
import os
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.goal.evidence.delivery import work_of
from nexforge.goal.stored import StoredGoal
from nexforge.snapshots.placing import Content, SetAsideFolder, create, move
from nexforge.snapshots.rescuing import plan_rescue
from nexforge.snapshots.scanning import is_work
from nexforge.snapshots.taking import Snapshots
from nexforge.system.git import try_git


def keep_only_copies(checkout: Places, archive: Path) -> str:
    """Blocking. Returns what to tell the user."""
    try:
        state, snapshots = StoredGoal(checkout, archive).open()
        deleted = [each.before for _, each in work_of(state, snapshots) if each.before and not each.after]
    except UserError:  # it is damaged, or has no snapshots
        return ""
    if state.start.branch:  # its files were copies of the checkout's
        return ""
    folder, names = SetAsideFolder(checkout).folder, []
    for version in deleted:
        if os.path.lexists(checkout.project / version.name) or not is_work(version.name):
            continue
        data = snapshots.content(version)
        if data and not _has_git(checkout.project, version.name, data):
            create(folder / version.name, Content(data, version.mode))
            names.append(version.name)
    names += _keep_lost_files(snapshots, folder)
    return t("archive.only_copies", names=snapshots.mask(listed(names, 12)), path=folder) if names else ""


def _keep_lost_files(snapshots: Snapshots, folder: Path) -> list[str]:
    """Git's objects count only where the repository itself was wrecked, since git packs them anew as it likes."""
    lost_files = {os.fsdecode(each.name): each for each in plan_rescue(snapshots, 0).files}
    is_wrecked = any(each.kind == "git" and name.endswith("/HEAD") for name, each in lost_files.items())
    names = []
    for name, lost in lost_files.items():
        is_whole_repository = name.rpartition("/")[2] == ".git"
        if lost.kind == "data" or (lost.kind == "git" and (is_wrecked or is_whole_repository)):
            inside = Path(name).relative_to(Path(name).anchor)
            move(snapshots.safekeeping.folder / lost.kept_as, folder / inside)
            names.append(name)
    return names


def _has_git(project: Path, name: str, data: bytes) -> bool:
    with contextlib.suppress(UserError):  # no git
        blob = try_git(project, "hash-object", f"--path={name}", "--stdin", stdin=data).stdout.decode().strip()
        return bool(blob) and not try_git(project, "cat-file", "-e", blob).returncode
    return False
