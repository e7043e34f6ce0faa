"""The tool that applies a patch. It takes the place of `multi_edit` for the models that are trained on it."""

from functools import partial
from pathlib import Path
from typing import Any

from nexforge.tools.arranging import delete, move
from nexforge.tools.changes import plan_of
from nexforge.tools.editing import refuse_mask, write_file
from nexforge.tools.file_text import FileText, text_of
from nexforge.tools.tool import Access, FileChange, Plan, ToolError, tool
from nexforge.tools.workspace import Workspace


@tool(Access.WRITE)
def apply_patch(workspace: Workspace, input: str) -> Plan:
    """Add, update and delete files by a patch from `*** Begin Patch` to `*** End Patch`."""
    from nexforge.tools.patch_format import patched, read_patch

    patches = read_patch(input)
    added = {patch.path for patch in patches if patch.verb == "Add"}
    written: dict[Path, FileChange] = {}
    texts: dict[Path, FileText] = {}
    arranging: list[Plan] = []
    for patch in patches:
        if patch.verb == "Add":
            [change] = write_file.function(workspace, patch.path, patch.content).changes
            written[change.path] = change
        elif patch.verb == "Delete" and patch.path not in added:  # else the file is only replaced
            arranging.append(delete.function(workspace, patch.path))
        elif patch.verb == "Update":
            file = workspace.writable(patch.path)
            if file in written:
                raise ToolError(f"The patch both adds and updates {patch.path}, so nothing was changed.")
            text = texts[file] = texts.get(file) or text_of(workspace, file)
            refuse_mask(patch.content, text.text)
            text.rewrite(partial(patched, patch=patch, line_end=text.line_end))
        if patch.moved_to:
            arranging.append(move.function(workspace, patch.path, patch.moved_to))
    changes = [*written.values(), *(text.as_change() for text in texts.values())]
    return _one_after_another([plan_of(workspace, changes), *arranging] if changes else arranging)


def plain_calls(tool_name: str, arguments: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """A patch as the calls that would do the same. Any other call is itself."""
    if tool_name != apply_patch.name:
        return [(tool_name, arguments)]
    from nexforge.tools.patch_format import read_patch

    try:
        return [call for patch in read_patch(str(arguments.get("input"))) for call in patch.as_plain_calls()]
    except ToolError:  # the tool says why, and changes nothing
        return []


def _one_after_another(plans: list[Plan]) -> Plan:
    def carry_out() -> str:
        told = []
        for plan in plans:
            try:
                told.append(plan.carry_out())
            except (ToolError, OSError) as error:
                raise ToolError(" ".join([*told, f"The rest was not done: {error}" if told else str(error)])) from None
        return " ".join(told)

    return Plan(
        "\n".join(plan.shown for plan in plans),
        carry_out,
        tuple(path for plan in plans for path in plan.paths),
        all(plan.can_be_undone for plan in plans),
        [change for plan in plans for change in plan.changes],
    )
