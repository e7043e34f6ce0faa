"""A role's system prompt. It holds no clock and no counter, so that it is cached."""

import platform
from collections.abc import Sequence

from nexforge.base.prompts import prompt
from nexforge.system.shells import current_shell
from nexforge.tools.workspace import Workspace

_SHORT_PARTS = {"director": ["director_short"], "developer": ["developer_short"]}


def system_prompt(workspace: Workspace, rules: str, parts: Sequence[str], is_small: bool) -> str:
    """A small model is not told the project's path, which it would copy into every call."""
    if is_small:
        parts = _SHORT_PARTS.get(parts[0], parts)
    system = platform.system().replace("Darwin", "macOS")
    root = "`.`" if is_small else workspace.root_for_commands
    surroundings = prompt("surroundings", root=root, system=system, shell=current_shell().title)
    return workspace.keys.mask("\n\n".join(filter(None, [*map(prompt, parts), surroundings, rules])))
