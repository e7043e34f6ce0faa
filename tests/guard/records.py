"""Each host's records and payloads, as its documentation gives them."""

import json
import sqlite3
import time

SESSION = "0199a213-81c0-7800-8aa1-bbab2a035a53"
HAIKU = "claude-haiku-4-5-20251001"


def stamp(age=0):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - age))


def lines(*records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def claude_usage(tokens, model=HAIKU, age=0, **more):
    usage = {"input_tokens": 3, "cache_creation_input_tokens": 7, "cache_read_input_tokens": tokens - 10}
    message = {"model": model, "usage": {**usage, "output_tokens": 5000}}
    return {"type": "assistant", "timestamp": stamp(age), "message": message, **more}


def claude_goal(**status):
    return {"type": "attachment", "attachment": {"type": "goal_status", "met": False, **status}}


def claude_status(remaining, window=200_000):
    context = {"remaining_percentage": remaining, "context_window_size": window}
    return {"session_id": SESSION, "model": {"id": HAIKU, "display_name": "Haiku"}, "context_window": context}


CLAUDE_COMPACTED = {"type": "system", "subtype": "compact_boundary"}


def codex_meta(**more):
    return {"type": "session_meta", "payload": {"id": SESSION, "source": "cli", **more}}


def codex_turn(model="m"):
    return {"type": "turn_context", "payload": {"model": model}}


def codex_usage(tokens, window=1000):
    info = {"last_token_usage": {"total_tokens": tokens}, "total_token_usage": {"total_tokens": 10**9}}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": {**info, "model_context_window": window}}}


def codex_goal(folder, status="active", thread=SESSION):
    """The connection, still open as a running Codex has it."""
    folder.mkdir(parents=True, exist_ok=True)
    goals = sqlite3.connect(folder / "goals_1.sqlite", isolation_level=None)
    goals.execute("pragma journal_mode = wal")
    goals.execute("create table thread_goals(thread_id primary key, status)")
    goals.execute("insert into thread_goals values (?, ?)", (thread, status))
    return goals


def gemini_usage(tokens, model="gemini-2.5-pro", age=0):
    counts = {"input": tokens, "output": 9, "cached": 0, "thoughts": 0, "tool": 0, "total": tokens + 9}
    return {"id": "1", "timestamp": stamp(age), "type": "gemini", "content": "", "tokens": counts, "model": model}
