"""Changes to files that are worked out first, then shown, then made all together or not at all."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from nexforge.base.line_diff import unified_diff
from nexforge.base.storage import write_atomically, write_keeping_links
from nexforge.base.text import decode
from nexforge.tools.libraries import library_folder_of
from nexforge.tools.tool import FileChange, Plan, ToolError
from nexforge.tools.undo import CopyNotKept
from nexforge.tools.workspace import Workspace

NO_CHANGE = "Nothing changed:"


def plan_of(workspace: Workspace, changes: Sequence[FileChange]) -> Plan:
    paths = tuple(change.path for change in changes)
    texts = [(each.name, decode(each.before or b""), decode(each.after)) for each in changes]
    shown = "\n".join(unified_diff(*each) for each in texts)

    def carry_out() -> str:
        from nexforge.tools.syntax_errors import new_syntax_error

        told = _apply(workspace, changes)
        errors = (new_syntax_error(*each, workspace.keys.mask) for each in texts)
        return "\n".join([told, *filter(None, errors)])

    return Plan(shown, carry_out, paths, changes=changes)


def _apply(workspace: Workspace, changes: Sequence[FileChange]) -> str:
    for change in changes:
        if _present_content(workspace, change.path) != change.before:
            raise ToolError(f"{change.name} changed in the meantime, so nothing was written. Read it again.")
    if all(change.before == change.after for change in changes):
        return f"{NO_CHANGE} {', '.join(change.name for change in changes)} had this text already."
    made: list[FileChange] = []
    try:
        for change in changes:
            with workspace.changing(change.path, change.before):
                _write(workspace, change.path, change.after)
                made.append(change)
    except (OSError, CopyNotKept) as error:
        for done in made:
            if done.before is None:
                done.path.unlink(missing_ok=True)
            else:
                _write(workspace, done.path, done.before)
        if isinstance(error, CopyNotKept):
            raise ToolError(f"Nothing was changed. {error}") from None
        raise ToolError(f"{change.name} could not be written ({error.strerror}), so nothing was changed.") from None
    for change in changes:
        _note_as_seen(workspace, change)
    sentences = []
    for each in changes:
        verb = "Created" if each.before is None else "Changed"
        sentences.append(f"{verb} {each.name}.{each.note}")
    told = " ".join(sentences)
    return told + "".join(_what_the_editor_did(workspace, change) for change in changes)


def _what_the_editor_did(workspace: Workspace, change: FileChange) -> str:
    if not workspace.buffers or _on_disk(change.path) == change.after:
        return ""
    with contextlib.suppress(OSError):  # the edit is made, whatever the editor answers now
        if workspace.unsaved(change.path) is None:
            return f" The user's editor reformatted {change.name} as it saved it."
    return f" The user's editor has not saved {change.name}, and commands see the disk."


def _present_content(workspace: Workspace, path: Path) -> bytes | None:
    unsaved = workspace.unsaved(path)
    return _on_disk(path) if unsaved is None else unsaved


def _on_disk(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _write(workspace: Workspace, path: Path, data: bytes) -> None:
    """A hard link may lead out of the sandbox, or to a package manager's store. There the file is parted from it."""
    is_confined = workspace.sandbox and workspace.sandbox.active
    parts_links = is_confined or library_folder_of(workspace, path)
    is_for_editor = not (parts_links and path.exists() and path.stat().st_nlink > 1)
    if not (workspace.buffers and is_for_editor and workspace.buffers.write(path, data)):
        (write_atomically if parts_links else write_keeping_links)(path, data)


def _note_as_seen(workspace: Workspace, change: FileChange) -> None:
    """An edit to one part of a file does not show the model what someone else has done to another part."""
    if change.before is not None:
        if workspace.seen.has_changed(change.name, change.before):
            return
        workspace.seen.note(change.name, change.before)
    workspace.seen.note(change.name, change.after)
