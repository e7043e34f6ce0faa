"""Codex: where it says how full its context is and whether a goal is active, and what its hooks answer."""

from __future__ import annotations

import os

from nexforge.base.context_policy import Fill
from nexforge.base.prompts import prompt
from nexforge.guard import goal_guard
from nexforge.guard.call import Call, Unavailable, at, number_at, text_at
from nexforge.guard.transcript import Transcript
from nexforge.guard.words import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GOALS = "goals_1.sqlite"
BUSY_SECONDS = 0.5
# Further back, the model stays unknown. That matters for one request, and only if the model has just changed.
MODEL_SEARCH_BYTES = 1_000_000


def answer(call: Call) -> dict[str, Any]:
    if call.event not in ("PreToolUse", "Stop"):
        return {}
    with Transcript(call) as transcript:
        if _is_subagent(transcript.first()):
            return {}
        fill = _fill(call, transcript)
    # The database is the slow part, and matters only past the threshold.
    has_goal = bool(fill and fill.is_past(call.threshold) and _has_active_goal(call.session))
    ending = {"continue": False, "systemMessage": say(call.language, "codex_pause")}
    return goal_guard.answer(call, fill, prompt("context/codex_pause"), ending, has_goal)


def _is_subagent(meta: dict[str, Any]) -> bool:
    return bool(at(meta, "payload", "parent_thread_id") or at(meta, "payload", "source", "subagent"))


def _fill(call: Call, transcript: Transcript) -> Fill | None:
    """None after a compaction or a change of model, until the next count."""
    counted_at, usage = transcript.newest("usage", (b"token_count", b'"compacted"'), _usage_in)
    if usage is None:
        raise Unavailable("no_usage")
    models = {
        transcript.newest(name, (b"turn_context",), _model_in, before, MODEL_SEARCH_BYTES)[1]
        for name, before in (("counted_model", counted_at), ("model", None))
    }
    if not usage or len({*models, call.text("model")} - {None, ""}) > 1:
        return None
    if not usage["window"]:
        raise Unavailable("no_window")
    return Fill(usage["tokens"], usage["window"])


def _usage_in(record: dict[str, Any]) -> dict[str, Any] | None:
    if record.get("type") == "compacted":
        return {}
    tokens = number_at(record, "payload", "info", "last_token_usage", "total_tokens")
    if (record.get("type"), at(record, "payload", "type")) != ("event_msg", "token_count") or tokens is None:
        return None
    return {"tokens": tokens, "window": number_at(record, "payload", "info", "model_context_window")}


def _model_in(record: dict[str, Any]) -> str | None:
    return text_at(record, "payload", "model")[:200] if record.get("type") == "turn_context" else None


def _has_active_goal(session: str) -> bool:
    path = os.path.abspath(os.path.join(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), GOALS))
    if not os.path.isfile(path):
        return False
    import sqlite3

    # Even a read-only connection makes a write-ahead log where there is none.
    options = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    name = "".join(f"%{byte:02x}" for byte in os.fsencode(path))
    try:
        goals = sqlite3.connect(f"file:{name}?{options}", uri=True, timeout=BUSY_SECONDS)
        try:
            query = "select 1 from thread_goals where thread_id = ? and status = 'active'"
            return goals.execute(query, (session,)).fetchone() is not None
        finally:
            goals.close()
    except sqlite3.Error:
        raise Unavailable("no_goals") from None
