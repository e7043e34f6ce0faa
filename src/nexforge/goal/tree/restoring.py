"""Puts files back as a snapshot has them."""

import contextlib
import os
from collections.abc import Container
from dataclasses import dataclass, field

from nexforge.goal.tree.placing import Attic, Content, create, obstacle_to, parents_of, remove_if_empty
from nexforge.goal.tree.scanning import Watch
from nexforge.goal.tree.snapshots import Difference, Snapshots
from nexforge.storage import draft_beside


@dataclass
class Restored:
    names: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # changing these could not have been undone


def to_restore(snapshots: Snapshots, present: int, target: int, names: Container[str]) -> list[Difference]:
    """Only among `names`. A file that was ever ignored is never deleted."""
    return [
        each
        for each in snapshots.differences(present, target)
        if each.name in names and (each.after or not snapshots.was_ever_ignored(each.name))
    ]


def restore(snapshots: Snapshots, differences: list[Difference]) -> Restored:
    """Touches only a file of which the store has both versions."""
    root, restored = snapshots.root, Restored()
    # Deletions first, since a file may have to make way for a folder.
    for each in sorted(differences, key=lambda each: bool(each.after)):
        path, data = root / each.name, snapshots.content(each.after)
        can_undo = each.before.is_copied if each.before else not os.path.lexists(path)
        if data is None or not can_undo or obstacle_to(root, each.name):
            restored.left.append(each.name)
            continue
        if each.after:
            draft = draft_beside(path)
            create(draft, Content(data, each.after.mode))
            draft.replace(path)
        else:
            path.unlink(missing_ok=True)
            remove_if_empty(root, parents_of(each.name))
        restored.names.append(each.name)
    return restored


def take_back_litter(snapshots: Snapshots, watch: Watch, before: int, ignored_before: set[str], attic: Attic) -> None:
    """Moves to the attic whatever was written since `before`, except into files and folders that were ignored then."""
    differences = snapshots.differences(snapshots.take(watch), before)
    differences = [each for each in differences if not each.after or each.after.is_copied]
    for name in sorted({*(snapshots.ignored - ignored_before), *(each.name for each in differences)}):
        if os.path.lexists(snapshots.root / name) and not obstacle_to(snapshots.root, name):
            attic.take(name)
    restore(snapshots, [Difference(each.name, None, each.after) for each in differences if each.after])


def clear_leftovers(snapshots: Snapshots, since: int) -> None:
    """Deletes drafts of interrupted writes, and bytecode from after this snapshot, which may be stale or forged."""
    for name in snapshots.leftovers:
        path = snapshots.root / name
        for file in (
            []
            if obstacle_to(snapshots.root, name)
            else [path]
            if path.is_symlink() or path.is_file()
            else path.glob("*.pyc")
        ):
            with contextlib.suppress(OSError):
                status = file.lstat()
                if max(status.st_mtime_ns, status.st_ctime_ns) // 1_000_000 >= since:
                    file.unlink()
