"""The log: tracebacks of unexpected errors and, with `NEXFORGE_DEBUG=1`, requests and decisions. It holds no secret."""

import contextlib
import os
import time
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.version import __version__

MAX_LOG_BYTES = 20_000_000  # then it is renamed, and takes the place of the one that was renamed before


def is_debugging() -> bool:
    return os.environ.get("NEXFORGE_DEBUG", "").strip().lower() in ("1", "true", "yes", "on")


def log_file(places: Places) -> Path:
    return places.home / "logs" / "nexforge.log"


def debug(places: Places, keys: Keys, heading: str, text: str | bytes = "") -> None:
    if is_debugging():
        with contextlib.suppress(OSError):  # the start has said so
            if isinstance(text, bytes):
                text = text.decode(errors="replace")
            append(log_file(places), keys, heading, text)


def explain(error: BaseException, places: Places | None, keys: Keys) -> str:
    """What to tell the user. An error that is not the user's or the system's is one line that points to the log."""
    if isinstance(error, UserError | OSError):
        return keys.mask(str(error) or type(error).__name__)
    import traceback

    line = one_line(keys.mask(f"{type(error).__name__}: {error}"), 300)
    details = "".join(traceback.format_exception(error))
    with contextlib.suppress(OSError):
        try:
            file = log_file(places or Places.here())
            append(file, keys, "unexpected error", details)
        except (OSError, RuntimeError):  # the home is read-only, or there is none
            file = _temporary_log()
            append(file, keys, "unexpected error", details)
        return t("log.unexpected", error=line, path=file)
    return t("log.unexpected_unlogged", error=line)


def append(file: Path, keys: Keys, heading: str, text: str = "") -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.exists() and file.stat().st_size > MAX_LOG_BYTES:
        file.replace(file.with_suffix(".old.log"))
    entry = f"── {time.strftime('%Y-%m-%d %H:%M:%S')} nexforge {__version__} process {os.getpid()}: {heading}\n{text}"
    with open(file, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        log.write(keys.mask(entry.rstrip() + "\n").encode())


def _temporary_log() -> Path:
    import tempfile

    return Path(tempfile.mkdtemp(prefix="nexforge-"), "nexforge.log")
