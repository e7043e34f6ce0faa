"""One call of a hook: what the host sent, and what is remembered of its session."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from nexforge.base.context_policy import Fill

MAX_SMALL_FILE_BYTES = 1_000_000
MAX_NUMBER = 10**12


class Unavailable(Exception):
    """The failure to find the usage or the goal. Its argument names the cause, as a key of `words`."""


class Call:
    """One call of a hook."""

    def __init__(self, payload: dict[str, Any], memory: dict[str, Any], threshold: int, language: str) -> None:
        self.payload, self.memory, self.threshold, self.language = payload, memory, threshold, language
        self.event, self.session = self.text("hook_event_name"), self.text("session_id")
        # The agent may have changed folders since. Gemini CLI sets this variable too.
        self.project = os.environ.get("CLAUDE_PROJECT_DIR") or self.text("cwd") or os.getcwd()

    def text(self, name: str) -> str:
        return text_at(self.payload, name)

    def saw(self, fill: Fill | None) -> None:
        """For `nf guard status`."""
        if fill:
            self.memory |= {"fault": "", "misses": 0, "percent": fill.percent}

    def advice(self, text: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.event, "additionalContext": text}}


def is_session_id(text: str) -> bool:
    """It becomes part of a file's name."""
    return len(text) <= 128 and text.isascii() and text.replace("-", "").replace("_", "").isalnum()


def at(value: Any, *path: str) -> Any:
    """None wherever a host's JSON has another shape than expected."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def number_at(value: Any, *path: str) -> float | None:
    found = at(value, *path)
    return found if type(found) in (int, float) and 0 <= found < MAX_NUMBER else None


def object_in(data: bytes) -> dict[str, Any]:
    """Empty if it is not a JSON object."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def object_in_file(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):  # opening a pipe would wait
        return {}
    try:
        with open(path, "rb") as file:
            return object_in(file.read(MAX_SMALL_FILE_BYTES))
    except OSError:
        return {}
