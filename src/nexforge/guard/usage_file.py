"""The file through which Claude Code's status line tells the hooks how full the context is. Other tools use it too."""

from __future__ import annotations

import json
import os
import sys
import time

from nexforge.guard.call import object_in_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def path_of(session: str) -> str:
    """In the temporary folder as Node.js finds it, which is what most of those tools are written in."""
    names = ("TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR", "TMP", "TEMP")
    folder = next(filter(None, map(os.environ.get, names)), "/tmp")
    return os.path.join(folder, f"claude-ctx-{session}.json")


def read(session: str) -> dict[str, Any]:
    return object_in_file(path_of(session))


def write(session: str, remaining: float | None, window: float | None) -> None:
    """With nothing to report, as after a compaction, the old reading must go."""
    path = path_of(session)
    if remaining is None:
        if os.path.lexists(path):
            os.unlink(path)
        return
    reading = {
        "session_id": session,
        "remaining_percentage": remaining,
        "used_pct": round(100 - remaining),
        "timestamp": int(time.time()),
        "context_window_size": window,
    }
    draft = f"{path}.{os.urandom(6).hex()}"  # the folder is shared, so the name itself may be somebody's link
    with open(draft, "x", encoding="utf-8") as file:
        file.write(json.dumps(reading))
    try:
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
