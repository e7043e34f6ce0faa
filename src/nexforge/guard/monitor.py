"""After each tool call, with or without a goal: the policy's two warnings."""

from __future__ import annotations

import os
import time

from nexforge.base.context_policy import CALM, CRITICAL, Fill, Warner
from nexforge.base.prompts import prompt
from nexforge.guard.call import Call, at, object_in_file
from nexforge.guard.words import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PLANNING = ".planning"


def answer(call: Call, fill: Fill | None) -> dict[str, Any]:
    call.saw(fill)
    if fill is None:
        return {}
    warner = Warner(*call.memory.get("warner", ()))
    level = warner.advise(fill, calls=1)
    call.memory["warner"] = warner.level, warner.calls
    if level == CALM:
        return {}
    left = 100 - fill.percent
    if level != CRITICAL:
        return call.advice(prompt("context/warning", left=left))
    if not call.memory.get("breadcrumb"):
        call.memory["breadcrumb"] = _note_in_planning_file(call, left)
    how = prompt("context/how_hosted", parts=prompt("context/parts"))
    return call.advice(prompt("context/critical", left=left, how=how))


def is_silenced(call: Call) -> bool:
    return at(object_in_file(os.path.join(call.project, PLANNING, "config.json")), "hooks", "context_warnings") is False


def _note_in_planning_file(call: Call, left: int) -> bool:
    """Only in a file that is there, and not through a link, which a clone could point anywhere."""
    path = os.path.join(os.path.realpath(call.project), PLANNING, "STATE.md")
    if not (os.path.realpath(path) == path and os.path.isfile(path) and os.access(path, os.R_OK | os.W_OK)):
        return False
    line = say(call.language, "planning_note", time=time.strftime("%Y-%m-%d %H:%M"), left=left, session=call.session)
    with open(path, "r+b") as file:
        start = file.read(4096)
        if b"\0" in start:  # UTF-16, which a line in UTF-8 would spoil
            return False
        line_break = b"\r\n" if b"\r\n" in start else b"\n"
        file.seek(0, os.SEEK_END)
        file.write(line_break + line.encode() + line_break)
    return True
