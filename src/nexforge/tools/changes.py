"""Changes to files that are worked out first, then shown, then made all together or not at all."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from nexforge.line_diff import unified_diff
from nexforge.storage import write_atomically, write_keeping_links
from nexforge.text import decode
from nexforge.tools.libraries import library_folder_of
from nexforge.tools.tool import Plan, ToolError
from nexforge.tools.workspace import Workspace

NO_CHANGE = "Nothing changed:"


class FileChange(Struct, frozen=True):
    """One file before and after a planned edit."""

    path: Path
    name: str
    before: bytes | None  # None for a new file
    after: bytes
    note: str = ""  # for the model

    @property
    def diff(self) -> str:
        return unified_diff(self.name, decode(self.before or b""), decode(self.after))


def plan_of(workspace: Workspace, changes: Sequence[FileChange]) -> Plan:
    paths = tuple(change.path for change in changes)
    return Plan("\n".join(change.diff for change in changes), lambda: _apply(workspace, changes), paths)


def _apply(workspace: Workspace, changes: Sequence[FileChange]) -> str:
    for change in changes:
        if (change.path.read_bytes() if change.path.exists() else None) != change.before:
            raise ToolError(f"{change.name} changed in the meantime, so nothing was written. Read it again.")
    if all(change.before == change.after for change in changes):
        return f"{NO_CHANGE} {', '.join(change.name for change in changes)} had this text already."
    made: list[FileChange] = []
    try:
        for change in changes:
            with workspace.changing(change.path, change.before):
                _write(workspace, change.path, change.after)
                made.append(change)
    except OSError as error:
        for done in made:
            if done.before is None:
                done.path.unlink()
            else:
                _write(workspace, done.path, done.before)
        raise ToolError(f"{change.name} could not be written ({error.strerror}), so nothing was changed.") from None
    for change in changes:
        _note_as_seen(workspace, change)
    return " ".join(f"{'Created' if each.before is None else 'Changed'} {each.name}.{each.note}" for each in changes)


def _write(workspace: Workspace, path: Path, data: bytes) -> None:
    """A hard link may lead out of the sandbox, or to a package manager's store. There the file is parted from it."""
    is_confined = workspace.sandbox and workspace.sandbox.active
    (write_atomically if is_confined or library_folder_of(workspace, path) else write_keeping_links)(path, data)


def _note_as_seen(workspace: Workspace, change: FileChange) -> None:
    """An edit to one part of a file does not show the model what someone else has done to another part."""
    if change.before is not None:
        if workspace.seen.has_changed(change.name, change.before):
            return
        workspace.seen.note(change.name, change.before)
    workspace.seen.note(change.name, change.after)
