"""Tools that write files."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from nexforge.base.prompts import prompt
from nexforge.config.keys import MASK
from nexforge.tools.changes import plan_of
from nexforge.tools.file_text import FileText, new_notebook, text_of
from nexforge.tools.notebooks import is_notebook
from nexforge.tools.tool import Access, FileChange, Plan, ToolError, tool
from nexforge.tools.workspace import Workspace


class Edit(Struct, forbid_unknown_fields=True):
    path: str
    search: str
    replace: str


@tool(Access.WRITE)
def write_file(workspace: Workspace, path: str, content: str) -> Plan:
    """Create a file, or replace all of it. For a part, use edit_file."""
    file = workspace.writable(path)
    if not file.exists() and workspace.unsaved(file) is None:
        refuse_mask(content, "")
        if is_notebook(file.name):
            content = new_notebook(content)
        return plan_of(workspace, [FileChange(file, workspace.name_of(file), None, content.encode())])
    source = text_of(workspace, file)
    refuse_mask(content, source.text)
    example = prompt("example_file")
    if content.strip() == example and source.text.strip() and example.partition("\n")[0] not in source.text:
        raise ToolError(f"That is only the example of a call, and would wipe out {path}. Nothing was written.")
    source.replace_all(content)
    change = source.as_change()
    if change.after == change.before:  # as when a write is repeated that a kill kept out of the record
        workspace.seen.note(source.name, source.data)
    elif workspace.seen.has_changed(source.name, source.data):
        raise ToolError(
            f"{path} has changed since you last read it, and write_file would destroy that change. "
            "Nothing was written. Read it again with read_file, or use edit_file."
        )
    return plan_of(workspace, [change])


@tool(Access.WRITE)
def edit_file(workspace: Workspace, path: str, search: str, replace: str) -> Plan:
    """Replace a piece of text, which must occur exactly once in the file."""
    source = text_of(workspace, workspace.writable(path))
    refuse_mask(replace, source.text)
    source.replace(search, replace)
    return plan_of(workspace, [source.as_change()])


@tool(Access.WRITE)
def multi_edit(workspace: Workspace, edits: Annotated[list[Edit], Meta(min_length=1, max_length=500)]) -> Plan:
    """Several edits as in edit_file, in order, in one or more files. All are made, or none."""
    sources: dict[Path, FileText] = {}
    for number, edit in enumerate(edits, 1):
        try:
            file = workspace.writable(edit.path)
            source = sources[file] = sources.get(file) or text_of(workspace, file)
            refuse_mask(edit.replace, source.text)
            source.replace(edit.search, edit.replace)
        except ToolError as error:
            raise ToolError(f"Edit {number} of {len(edits)} failed, so none was made: {error}") from None
    return plan_of(workspace, [source.as_change() for source in sources.values()])


def refuse_mask(new: str, old: str) -> None:
    if MASK in new and MASK not in old:
        raise ToolError(
            f"{MASK} stands for a key that you cannot see; writing it would destroy the key. Edit around it."
        )
