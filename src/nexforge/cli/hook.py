"""`nf guard hook` and `nf guard statusline`, which a host runs. They always exit 0, since 2 would block it."""

import json
import os
import sys
import threading

from nexforge.base.context_policy import threshold_in
from nexforge.guard import HOSTS
from nexforge.guard.call import object_in

STDIN_SECONDS = 1
MAX_INPUT_BYTES = 64_000_000  # it holds the tools' results
USAGE = "usage: nf guard hook claude|codex|gemini [--threshold N] [--lang en|zh]"


def run_hook(words: list[str]) -> None:
    """Never returns."""
    try:
        if output := _output_of(words):
            sys.stdout.buffer.write(f"{output}\n".encode(errors="replace"))
            sys.stdout.flush()
    except Exception as error:
        print(f"nf guard: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)  # also saves the host the interpreter's shutdown


def _output_of(words: list[str]) -> str:
    if words[0] == "statusline":
        from nexforge.guard.claude import status_line

        return status_line(object_in(_stdin()))
    from nexforge.guard.hooks import answer

    host, *flags = " ".join(words[1:]).lower().replace("=", " ").split() or [""]
    if host not in HOSTS:
        raise ValueError(USAGE)
    given = dict(zip(flags[::2], flags[1::2], strict=False))
    threshold = threshold_in(given.get("--threshold", ""))
    output = answer(host, object_in(_stdin()), threshold, given.get("--lang", "en"))
    return json.dumps(output) if output else ""


def _stdin() -> bytes:
    """What has come in time. A host may send nothing, or never close the pipe."""
    data = bytearray()

    def read() -> None:
        while len(data) <= MAX_INPUT_BYTES and (piece := os.read(0, 1 << 20)):
            data.extend(piece)

    if sys.stdin is not None:
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(STDIN_SECONDS)
    return bytes(data)
