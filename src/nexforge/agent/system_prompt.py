"""A role's system prompt. It holds no clock and no counter, so that it is cached."""

import platform
from collections.abc import Sequence

from nexforge.events import Emit, Notice
from nexforge.prompts import prompt
from nexforge.text import AGENTS_FILE, clip
from nexforge.tools.shells import current_shell
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

MAX_RULES_CHARACTERS = 40_000
_SHORT_PARTS = {"director": ["director_short"], "developer": ["developer_short"]}


def project_rules(workspace: Workspace, emit: Emit) -> str:
    """The project's `AGENTS.md`, in any letter case."""
    files = sorted(workspace.root.glob(AGENTS_FILE))
    if not files:
        return ""
    name = files[0].name
    try:
        rules = workspace.keys.mask(workspace.read_text(name)).strip()
    except (ToolError, OSError) as error:
        emit(Notice(t("file.unreadable", path=name, error=error), "warning"))
        return ""
    if len(rules) > MAX_RULES_CHARACTERS:
        emit(Notice(t("turn.rules_cut", path=name, limit=f"{MAX_RULES_CHARACTERS:,}"), "warning"))
    return rules and prompt("project_rules", rules=clip(rules, MAX_RULES_CHARACTERS, f"read them in {name}"))


def system_prompt(workspace: Workspace, rules: str, parts: Sequence[str], is_small: bool) -> str:
    """A small model is not told the project's path, which it would copy into every call."""
    if is_small:
        parts = _SHORT_PARTS.get(parts[0], parts)
    system = platform.system().replace("Darwin", "macOS")
    root = "`.`" if is_small else workspace.root_for_commands
    surroundings = prompt("surroundings", root=root, system=system, shell=current_shell().title)
    return workspace.keys.mask("\n\n".join(filter(None, [*map(prompt, parts), surroundings, rules])))
