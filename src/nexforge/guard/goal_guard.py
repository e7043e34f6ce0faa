"""Past the threshold, an agent with an active goal is told to hand off, and then its turn is ended."""

from __future__ import annotations

from nexforge.base.context_policy import Fill
from nexforge.base.prompts import prompt
from nexforge.guard.call import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def answer(call: Call, fill: Fill | None, hint: str, ending: dict[str, Any], has_goal: bool = True) -> dict[str, Any]:
    """`hint` is what this host's agent must also know, and `ending` the answer to its second Stop."""
    call.saw(fill)
    if not (fill and has_goal and fill.is_past(call.threshold)):
        call.memory["blocked"] = False
        return {}
    parts = prompt("context/parts")
    text = prompt("context/wrap_up", threshold=call.threshold, parts=parts, hint=hint)
    if call.event != "Stop":
        return call.advice(text)
    # Not `stop_hook_active`, which is also true when another hook refused the last Stop. A goal is such a hook.
    if call.memory.get("blocked"):
        return ending
    call.memory["blocked"] = True
    return {"decision": "block", "reason": text}
