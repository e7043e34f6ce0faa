"""Puts files back as a snapshot has them."""

import contextlib
import os
from dataclasses import dataclass, field

from nexforge.base.errors import UserError
from nexforge.base.storage import draft_beside, remove_file, rename
from nexforge.base.wording import t
from nexforge.snapshots.placing import Content, SetAsideFolder, create, obstacle_to, parents_of, remove_if_empty
from nexforge.snapshots.rescuing import Rescue, carry_out
from nexforge.snapshots.scanning import Watch
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import Snapshots


@dataclass
class Restored:
    """Which files a rollback put back, and which it could not."""

    names: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # changing these could not have been undone
    failed: dict[str, str] = field(default_factory=dict)  # each with the system's reason
    git: list[str] = field(default_factory=list)  # the branches and the like that were put back


def can_restore(snapshots: Snapshots, change: Difference) -> bool:
    """Only a file of which the store has both versions is touched."""
    can_undo = not change.before or change.before.is_copied
    return can_undo and snapshots.content(change.after) is not None


def restore(snapshots: Snapshots, differences: list[Difference]) -> Restored:
    """A file that cannot be written does not keep the others from being put back."""
    root, restored = snapshots.root, Restored()
    # Deletions first, since a file may have to make way for a folder.
    for each in sorted(differences, key=lambda each: bool(each.after)):
        is_in_the_way = obstacle_to(root, each.name) or (not each.before and os.path.lexists(root / each.name))
        if is_in_the_way or not can_restore(snapshots, each):
            restored.left.append(each.name)
            continue
        try:
            _put_back(snapshots, each)
        except OSError as error:
            restored.failed[each.name] = error.strerror or str(error)
        else:
            restored.names.append(each.name)
    return restored


def restore_as_agent(
    snapshots: Snapshots, watch: Watch, changes: list[Difference], rescue: Rescue | None = None
) -> Restored:
    """It counts as the agent's work, so that it can be rolled back in its turn."""
    names = [each.name for each in changes if can_restore(snapshots, each)]
    snapshots.begin_writing(watch, names, only_those=not rescue)
    with contextlib.suppress(OSError):
        snapshots.write_log.note_sole_writer()
    restored = restore(snapshots, changes)
    if rescue:
        failed = carry_out(snapshots, rescue)
        restored.failed |= failed
        restored.names += [name for name in rescue.file_names if name not in failed]
        restored.git = rescue.git_names
    with contextlib.suppress(UserError, OSError):  # then the next snapshot has it
        snapshots.end_writing(watch, names, only_those=not rescue)
    if rescue:
        snapshots.safekeeping.release()
    return restored


def without_rescued(changes: list[Difference], rescue: Rescue) -> list[Difference]:
    """Less those that the store has no copy of, and that come back by the rescue."""
    return [each for each in changes if not each.after or each.after.is_copied or not rescue.holds(each.name)]


def _put_back(snapshots: Snapshots, change: Difference) -> None:
    path = snapshots.root / change.name
    if not change.after:
        remove_file(path)
        remove_if_empty(snapshots.root, parents_of(change.name))
        return
    draft = draft_beside(path)
    try:
        create(draft, Content(snapshots.content(change.after) or b"", change.after.mode))
        rename(draft, path)
    finally:
        remove_file(draft)


def take_back_by_products(
    snapshots: Snapshots, watch: Watch, before: int, ignored_before: set[str], set_aside: SetAsideFolder
) -> None:
    """Sets aside whatever was written since `before`, except into files and folders that were ignored then."""
    differences = snapshots.differences(snapshots.take(watch), before)
    differences = [each for each in differences if not each.after or each.after.is_copied]
    for name in sorted({*(snapshots.ignored - ignored_before), *(each.name for each in differences)}):
        if os.path.lexists(snapshots.root / name) and not obstacle_to(snapshots.root, name):
            set_aside.take(name)
    restored = restore(snapshots, [Difference(each.name, None, each.after) for each in differences if each.after])
    for name, reason in restored.failed.items():
        raise UserError(t("file.unwritable", path=name, error=reason), "unwritable")


def clear_leftovers(snapshots: Snapshots, since: int) -> None:
    """Deletes drafts of interrupted writes, and bytecode from after this snapshot, which may be stale or forged."""
    for name in snapshots.leftovers:
        path = snapshots.root / name
        if obstacle_to(snapshots.root, name):
            continue
        for file in [path] if path.is_symlink() or path.is_file() else path.glob("*.pyc"):
            with contextlib.suppress(OSError):
                status = file.lstat()
                if max(status.st_mtime_ns, status.st_ctime_ns) // 1_000_000 >= since:
                    file.unlink()
