"""What the hooks remember of a session: one small file under the user's NexForge folder."""

from __future__ import annotations

import json
import os
import sys
import time

from nexforge.guard.call import object_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
KEPT_SECONDS = 30 * 86_400


def folder() -> str:
    return os.path.join(os.path.expanduser(os.environ.get("NEXFORGE_HOME") or "~/.nexforge"), "guard")


class Memory:
    """What the hooks remember of one session.

    Locked while it is open, since a host runs the hooks of parallel tool calls side by side.
    """

    def __init__(self, host: str, session: str) -> None:
        self._path = os.path.join(folder(), f"{host}-{session}.json")

    def __enter__(self) -> dict[str, Any]:
        if not os.path.exists(self._path):
            os.makedirs(folder(), 0o700, exist_ok=True)
            _forget_old_sessions()
        self._file = open(self._path, "a+b")
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_EX)
        self._file.seek(0)
        stored = object_in(self._file.read())
        self._values = stored if stored.get("version") == VERSION else {"version": VERSION}
        return self._values

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """All of it can be learned again, so after an error none of it is trusted."""
        with self._file:
            self._file.truncate(0)
            self._file.write(b"" if error else json.dumps(self._values).encode())


def _forget_old_sessions() -> None:
    for entry in os.scandir(folder()):
        try:
            if time.time() - entry.stat().st_mtime > KEPT_SECONDS:
                os.unlink(entry)
        except OSError:  # another hook was quicker
            continue
