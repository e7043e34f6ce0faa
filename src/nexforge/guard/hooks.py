"""From a hook's input to its answer."""

from __future__ import annotations

from nexforge.guard.call import Call, Unavailable, is_session_id, text_at
from nexforge.guard.memory import Memory
from nexforge.guard.words import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

THRESHOLDS = {"claude": 70, "codex": 65}
NO_SESSION = "unknown"
# A host may call a hook before it has written the session's first count, or drawn its status line.
CALLS_BEFORE_A_COUNT = 2


def answer(host: str, payload: dict[str, Any], threshold: int | None, language: str) -> dict[str, Any]:
    if payload.get("agent_id"):
        return {}
    session = text_at(payload, "session_id")
    is_usable = is_session_id(session)
    with Memory(host, session if is_usable else NO_SESSION) as memory:
        call = Call(payload, memory, threshold or THRESHOLDS.get(host, 100), language)
        memory["project"] = call.project
        try:
            if not is_usable:
                raise Unavailable("bad_input")
            return _answer_of(host, call)
        except Unavailable as error:
            return _say_once(call, str(error))


def _answer_of(host: str, call: Call) -> dict[str, Any]:
    if host == "claude":
        from nexforge.guard import claude

        return claude.answer(call)
    if host == "codex":
        from nexforge.guard import codex

        return codex.answer(call)
    from nexforge.guard import gemini

    return gemini.answer(call)


def _say_once(call: Call, cause: str) -> dict[str, Any]:
    memory = call.memory
    memory["fault"], memory["misses"] = cause, memory.get("misses", 0) + 1
    may_pass = cause in ("no_usage", "no_transcript") or (cause, call.event) == ("no_window", "PostToolUse")
    if (may_pass and memory["misses"] <= CALLS_BEFORE_A_COUNT) or memory.get("told"):
        return {}
    memory["told"] = True
    return {"systemMessage": say(call.language, "unavailable", cause=say(call.language, cause))}
