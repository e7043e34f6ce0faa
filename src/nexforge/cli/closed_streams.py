"""Repairs the standard streams of a process that was started without them."""

import os
import sys


def replace_closed_streams() -> None:
    """Else the next file to be opened would take the stream's number, and output would land in it."""
    # Standard output is opened for reading, so that an answer which nobody can get is still a failed write.
    for name, flags, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            number = os.open(os.devnull, flags)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, mode, encoding="utf-8", closefd=False))
