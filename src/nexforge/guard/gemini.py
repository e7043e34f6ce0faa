"""Gemini CLI: where it says how full its context is. It has no goals, so it gets the monitor alone."""

from __future__ import annotations

from nexforge.base.context_policy import Fill
from nexforge.guard import monitor
from nexforge.guard.call import Call, Unavailable, number_at, text_at
from nexforge.guard.transcript import Transcript, is_fresh

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The transcript has no window. These are the ones that the host itself reckons with.
WINDOW, GEMMA_WINDOW = 1_048_576, 256_000


def answer(call: Call) -> dict[str, Any]:
    if call.event != "AfterTool" or monitor.is_silenced(call):
        return {}
    with Transcript(call) as transcript:
        usage = transcript.newest("usage", (b'"tokens"',), _usage_in)[1]
    if usage is None:
        raise Unavailable("no_usage")
    fill = Fill(usage["tokens"], usage["window"]) if is_fresh(usage["time"]) else None
    return monitor.answer(call, fill)


def _usage_in(record: dict[str, Any]) -> dict[str, Any] | None:
    if record.get("type") != "gemini" or not (tokens := number_at(record, "tokens", "input")):
        return None
    window = GEMMA_WINDOW if text_at(record, "model").startswith("gemma-4") else WINDOW
    return {"tokens": tokens, "window": window, "time": text_at(record, "timestamp")[:40]}
