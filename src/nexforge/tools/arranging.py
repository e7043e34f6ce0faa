"""Tools that move, copy, delete and make files and folders. None of them overwrites."""

import contextlib
import os
import shutil
from pathlib import Path

from nexforge.base.spellings import as_it_looks
from nexforge.base.storage import remove
from nexforge.base.wording import t
from nexforge.display.figures import size
from nexforge.tools.tool import Access, Plan, ToolError, tool
from nexforge.tools.workspace import Workspace

# What is deleted is kept for /undo, up to this size.
MAX_KEPT_BYTES = 200_000_000
MAX_COPIED_BYTES = 2_000_000_000


@tool(Access.WRITE)
def move(workspace: Workspace, source: str, destination: str) -> Plan:
    """Move or rename a file or folder."""
    old = _present(workspace, source)
    new = _free_place(workspace, destination, old)

    def carry_out() -> str:
        _refuse_taken(workspace, new, old)
        with workspace.undo.moving(old, new) if workspace.undo else contextlib.nullcontext():
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(old, new)
        return f"Moved to {workspace.name_of(new)}."

    return Plan(f"- {workspace.name_of(old)}\n+ {workspace.name_of(new)}", carry_out, (old, new))


@tool(Access.WRITE)
def copy(workspace: Workspace, source: str, destination: str) -> Plan:
    """Copy a file or folder."""
    old = workspace.existing(source)
    workspace.refuse_home(old)
    new = _free_place(workspace, destination, old)
    if (total := _measure(old)[1]) > MAX_COPIED_BYTES:
        raise ToolError(f"{source} has {size(total)}; the limit is {size(MAX_COPIED_BYTES)}. Use a command.")

    def carry_out() -> str:
        _refuse_taken(workspace, new)
        with workspace.changing(new):
            new.parent.mkdir(parents=True, exist_ok=True)
            if old.is_dir():
                shutil.copytree(old, new, symlinks=True)
            else:
                shutil.copy2(old, new)
        return f"Copied to {workspace.name_of(new)}."

    return Plan(f"  {workspace.name_of(old)}\n+ {workspace.name_of(new)}", carry_out, (new,))


@tool(Access.WRITE)
def delete(workspace: Workspace, path: str) -> Plan:
    """Delete a file, or a folder with all in it."""
    entry = _present(workspace, path)
    files, total = _measure(entry)
    undo = workspace.undo if total <= MAX_KEPT_BYTES else None

    def carry_out() -> str:
        (undo.take_away if undo else remove)(entry)
        return f"Deleted {workspace.name_of(entry)}."

    what = t("undo.folder", files=f"{files:,}", size=size(total)) if entry.is_dir() else size(total)
    warning = f"\n{t('undo.too_large')}" if workspace.undo and not undo else ""
    return Plan(f"- {workspace.name_of(entry)}  ({what}){warning}", carry_out, (entry,), can_be_undone=not warning)


@tool(Access.WRITE)
def create_dir(workspace: Workspace, path: str) -> Plan:
    """Make a folder, with its parents."""
    folder = workspace.entry(path)

    def carry_out() -> str:
        if folder.is_dir():
            return f"{path} exists already."
        with workspace.changing(folder):
            folder.mkdir(parents=True)
        return f"Created {workspace.name_of(folder)}/."

    return Plan(f"+ {workspace.name_of(folder)}/", carry_out)


def _present(workspace: Workspace, path: str) -> Path:
    if not os.path.lexists(entry := workspace.entry(path)):
        raise ToolError(f"{path} does not exist. search_files finds a file by its name.")
    return entry


def _free_place(workspace: Workspace, destination: str, old: Path) -> Path:
    """A destination that is a folder means a place inside it."""
    there = workspace.resolve(destination)
    is_itself = there.exists() and old.exists() and there.samefile(old)
    typed_name = Path(destination).name
    is_respelled = typed_name != old.name and as_it_looks(typed_name).lower() == as_it_looks(old.name).lower()
    if is_itself and is_respelled:
        return old.with_name(typed_name)
    is_folder = not is_itself if there.is_dir() else destination.endswith(("/", "\\")) and not old.is_dir()
    new = workspace.entry(str(there / old.name) if is_folder else destination)
    if new.is_relative_to(old):
        raise ToolError(f"{workspace.name_of(old)} cannot go into itself.")
    _refuse_taken(workspace, new, old)
    return new


def _refuse_taken(workspace: Workspace, new: Path, old: Path | None = None) -> None:
    if not os.path.lexists(new):
        return
    # Where letter case or the form of an accent does not count, a rename that changes no more finds the file itself.
    is_respelled = old and as_it_looks(str(old)).lower() == as_it_looks(str(new)).lower() and new.samefile(old)
    if not is_respelled:
        raise ToolError(f"{workspace.name_of(new)} exists. Delete it first, or choose another name.")


def _measure(path: Path) -> tuple[int, int]:
    """Files, and their bytes."""
    if path.is_symlink() or not path.is_dir():
        return 1, path.lstat().st_size
    sizes = [Path(folder, name).lstat().st_size for folder, _, names in os.walk(path) for name in names]
    return len(sizes), sum(sizes)
