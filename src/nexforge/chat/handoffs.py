"""What a chat takes along into a fresh context, or into a file for a later chat."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from nexforge.agent.token_estimates import characters_for
from nexforge.base.errors import UserError
from nexforge.base.text import clip, number_suffixes
from nexforge.base.wording import t
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

HANDOFF_VERSION = 1
FOLDER = "handoffs"
MAX_CARRIED_TOKENS = 10_000
MAX_FILE_CHARACTERS = 500_000
_VERSION = re.compile(r"\s*<!--\s*nexforge handoff (\d{1,9})\s*-->", re.IGNORECASE)


def background(said: Sequence[str], plan: str, tokens: float) -> str:
    """The user's words and the plan. The first message, which tends to be the goal, and then the newest that fit."""
    room = characters_for(min(tokens, MAX_CARRIED_TOKENS), "".join([*said[:1], *said[-20:]]))
    plan, first = clip(plan, room // 2), [clip(text, room // 2) for text in said[:1]]
    room -= len(plan) // 2 + sum(map(len, first))
    newest: list[str] = []
    for text in reversed(said[1:]):
        if len(text) <= room:
            newest.insert(0, text)
            room -= len(text) + 20
    left_out = len(said) - len(first) - len(newest)
    gap = [f"[{left_out} more messages are left out.]"] if left_out else []
    words = "\n\n---\n\n".join([*first, *gap, *newest])
    return (words and f"# What the user has said, word for word\n{words}\n\n") + (plan and f"# The plan\n{plan}\n\n")


def save_handoff(workspace: Workspace, text: str) -> str:
    """Never over an earlier one. Returns its name in the project."""
    folder = workspace.places.local / FOLDER
    if folder.resolve() != folder:
        raise UserError(t("context.behind_link", path=workspace.name_of(folder)))
    try:
        (workspace.places.make_local() / FOLDER).mkdir(exist_ok=True)
        names = (f"{time.strftime('%Y%m%d-%H%M%S')}{suffix}.md" for suffix in number_suffixes("_"))
        path = next(folder / name for name in names if not (folder / name).exists())
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(f"<!-- nexforge handoff {HANDOFF_VERSION} -->\n{text}\n")
    except OSError as error:
        raise UserError(t("file.unwritable", path=folder, error=error.strerror), "unwritable") from None
    return workspace.name_of(path)


def load_handoff(workspace: Workspace, name: str) -> tuple[str, str]:
    """The name and the text of this file, or else of the newest."""
    name = name.strip("\"'") or _newest(workspace)
    try:
        text = workspace.read_text(name)
    except (ToolError, OSError):
        raise UserError(t("context.unreadable", path=name)) from None
    if len(text) > MAX_FILE_CHARACTERS:
        raise UserError(t("attach.text_too_long", name=name, limit=f"{MAX_FILE_CHARACTERS:,}"))
    version = _VERSION.match(text)
    if version and int(version[1]) > HANDOFF_VERSION:
        raise UserError(t("file.newer", path=name), "newer_format")
    if version:
        text = text[version.end() :]
    text = text.strip()
    if not text:
        raise UserError(t("context.unreadable", path=name))
    return name, workspace.keys.mask(text)


def _newest(workspace: Workspace) -> str:
    files = [path for path in (workspace.places.local / FOLDER).glob("*.md") if path.is_file()]
    if not files:
        raise UserError(t("context.no_handoff"))
    return workspace.name_of(max(files, key=_age))


def _age(path: Path) -> tuple[int, str]:
    return path.stat().st_mtime_ns, path.name
