"""Claude Code: where it says how full its context is and whether a goal is active, and what its hooks answer."""

from __future__ import annotations

import os

from nexforge.base.context_policy import Fill
from nexforge.base.prompts import prompt
from nexforge.guard import goal_guard, monitor, usage_file
from nexforge.guard.call import Call, Unavailable, at, is_session_id, number_at, text_at
from nexforge.guard.transcript import Transcript, is_fresh
from nexforge.guard.words import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WINDOWS = {"claude-opus-5-5": 1_000_000, "claude-sonnet-5-5": 1_000_000, "claude-haiku-4-5-20251001": 200_000}
WINDOW_OVERRIDES = ("CLAUDE_CODE_DISABLE_1M_CONTEXT", "CLAUDE_CODE_MAX_CONTEXT_TOKENS", "DISABLE_COMPACT")
RESERVED_PERCENT = 16.5  # for the host's own compaction
MAX_LISTED_TASKS = 10
_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_ANSI = {"green": "32", "yellow": "33", "orange": "38;5;208", "red": "31"}


def answer(call: Call) -> dict[str, Any]:
    if call.event == "PostToolUse":
        return {} if monitor.is_silenced(call) else monitor.answer(call, _reading(call))
    if call.event not in ("PostToolBatch", "Stop"):
        return {}
    with Transcript(call) as transcript:
        is_active = transcript.newest("goal", (b"goal_status",), _is_active)[1]
        fill = _fill(call, _usage(transcript)) if is_active else None
    tasks = _background_tasks(call)
    ending = say(call.language, "claude_paused") + (say(call.language, "tasks_left", tasks=tasks) if tasks else "")
    hint = tasks and prompt("context/background", tasks=tasks)
    return goal_guard.answer(call, fill, hint, {"continue": False, "stopReason": ending})


def status_line(payload: dict[str, Any]) -> str:
    """The gauge is full where the host would compact. The usage file gets the numbers as they came."""
    remaining = number_at(payload, "context_window", "remaining_percentage")
    parts = [_printable(text_at(payload, "model", "display_name") or text_at(payload, "model", "id"), 40)]
    fill = Fill(100 - (100 if remaining is None else remaining), 100 - RESERVED_PERCENT)
    figure = "–" if remaining is None else f"{fill.percent}%"
    parts.append(f"\x1b[{_ANSI[fill.colour]}m{''.join(fill.bar)} {figure}\x1b[0m")
    if is_session_id(session := text_at(payload, "session_id")):
        try:
            usage_file.write(session, remaining, number_at(payload, "context_window", "context_window_size"))
        except OSError as error:
            parts.append(f"{usage_file.path_of(session)}: {error.strerror}")
    return " · ".join(filter(None, parts))


def _reading(call: Call) -> Fill | None:
    """The status line's. Where there is none, as with `claude -p` or a status line of the user's, the transcript's."""
    if reading := usage_file.read(call.session):
        remaining = number_at(reading, "remaining_percentage")
        is_usable = remaining is not None and is_fresh(number_at(reading, "timestamp"))
        return Fill(100 - (remaining or 0), 100) if is_usable else None
    with Transcript(call) as transcript:
        usage = _usage(transcript)
    return _fill(call, usage) if usage and is_fresh(usage["time"]) else None


def _usage(transcript: Transcript) -> dict[str, Any]:
    """Empty after a compaction."""
    usage: dict[str, Any] | None = transcript.newest("usage", (b'"usage"', b"compact_boundary"), _usage_in)[1]
    if usage is None:
        raise Unavailable("no_usage")
    return usage


def _fill(call: Call, usage: dict[str, Any]) -> Fill | None:
    if not usage:
        return None
    reading = usage_file.read(call.session)
    window = None
    if is_fresh(number_at(reading, "timestamp")):
        window = number_at(reading, "context_window_size")
    if not (window or any(map(os.environ.get, WINDOW_OVERRIDES))):
        window = WINDOWS.get(usage["model"])
    if not (window or reading.get("context_window_size")):  # else the status line will speak again
        raise Unavailable("no_window")
    return Fill(usage["tokens"], window) if window else None


def _usage_in(record: dict[str, Any]) -> dict[str, Any] | None:
    if record.get("isSidechain") or record.get("isApiErrorMessage"):
        return None
    if (record.get("type"), record.get("subtype")) == ("system", "compact_boundary"):
        return {}
    model, usage = text_at(record, "message", "model"), at(record, "message", "usage")
    if isinstance(iterations := at(usage, "iterations"), list) and iterations:
        usage = iterations[-1]
    tokens = sum(number_at(usage, name) or 0 for name in _COUNTS)
    if record.get("type") != "assistant" or model == "<synthetic>" or not tokens:
        return None
    return {"tokens": tokens, "model": model[:200], "time": text_at(record, "timestamp")[:40]}


def _is_active(record: dict[str, Any]) -> bool | None:
    status = at(record, "attachment")
    if record.get("type") != "attachment" or record.get("isSidechain") or at(status, "type") != "goal_status":
        return None
    return not (status.get("met") or status.get("failed"))


def _background_tasks(call: Call) -> str:
    tasks = call.payload.get("background_tasks")
    listed = tasks[:MAX_LISTED_TASKS] if isinstance(tasks, list) else []
    return "; ".join(_printable(f"{text_at(task, 'id')} {text_at(task, 'command')}", 120) for task in listed)


def _printable(text: str, limit: int) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:limit]).strip()
