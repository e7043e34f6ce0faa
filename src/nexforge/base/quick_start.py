"""Puts off what would slow the start of one of our processes. It is called before the other modules are loaded."""

import atexit
import gc
import sys
import threading

STARTING_SECONDS = 2


def start_quickly() -> None:
    # httpx would load its own command line, with click, Rich and Pygments, wherever those are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # A start makes many objects and next to no garbage.
    gc.disable()
    timer = threading.Timer(STARTING_SECONDS, _end_the_start)
    timer.daemon = True
    timer.start()
    atexit.register(_end_the_start)


def _end_the_start() -> None:
    """No collection searches what the start has made. That is a pause which a typist feels, and it delays the exit."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
