"""What the process does first: it repairs closed streams, and puts off what would slow its start."""

import gc
import os
import sys
import threading

STARTING_SECONDS = 2


def start_quickly() -> None:
    # httpx would load its own command line, with click, Rich and Pygments, wherever those are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # A start makes many objects and next to no garbage.
    gc.disable()
    timer = threading.Timer(STARTING_SECONDS, _collect_from_now_on)
    timer.daemon = True
    timer.start()


def _collect_from_now_on() -> None:
    gc.freeze()  # a search through all the modules is a pause that a typist feels
    gc.enable()


def replace_closed_streams() -> None:
    """Else the next file to be opened would take the stream's number, and output would land in it."""
    # Standard output is opened for reading, so that an answer which nobody can get is still a failed write.
    for name, flags, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            number = os.open(os.devnull, flags)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, mode, encoding="utf-8", closefd=False))
