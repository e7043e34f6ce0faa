"""The process's own streams and signals."""

import contextlib
import errno
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import TextIO, TypeVar

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.text import visible
from nexforge.base.wording import t

Result = TypeVar("Result")

# `main` points `sys.stdout` at stderr, so that a plugin's `print` cannot spoil an answer or its JSON.
STDOUT = sys.stdout
stdout_errors: list[OSError] = []  # the process must not exit 0 after one
_abandoned: list[TextIO] = []


def is_terminal(stream: TextIO) -> bool:
    if sys.platform == "win32" and stream.isatty():  # which there says so of NUL too
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return stream.isatty()


def write(stream: TextIO, text: str) -> None:
    """A reader that has gone away (`| head`, a closed terminal) must not take the work down with it."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        if stream is STDOUT and not _is_closed_by_reader(error):
            stdout_errors.append(error)
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        _abandoned.append(stream)


def has_reader() -> bool:
    """False once a write to stdout has failed."""
    return STDOUT not in _abandoned


def _is_closed_by_reader(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)


def tell(text: str, end: str = "\n") -> None:
    """Progress and errors."""
    write(sys.stderr, visible(text) + end)


def show(text: str, end: str = "\n") -> None:
    """Answers. A pipe gets them as they are, a terminal with control codes made harmless."""
    write(STDOUT, (visible(text) if is_terminal(STDOUT) else text) + end)


def show_json(value: object) -> None:
    text = msgspec.json.encode(value).decode()
    # Legal in JSON, but many readers of lines break at the first three, and a terminal obeys the fourth.
    for code in (0x85, 0x2028, 0x2029, 0x9B):
        text = text.replace(chr(code), f"\\u{code:04x}")
    write(STDOUT, text + "\n")


def read_line() -> str | None:
    """None at the end of input. Unbuffered, so that a thread left waiting here cannot block the exit."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            return sys.stdin.readline() or None
        return os.read(sys.stdin.fileno(), 65536).decode(errors="replace") or None
    return None


def agrees(question: str) -> bool:
    from nexforge.base.wording.replies import is_approval

    if not is_terminal(sys.stdin):
        raise UserError(t("cli.needs_yes"), "needs_approval")
    tell(f"{question} [y/N] ", end="")
    return is_approval(read_line() or "")


def on_signals(interrupted: Callable[[], object], terminated: Callable[[], object]) -> None:
    """Both are called on the running event loop. A hang-up that `nohup` has switched off stays off."""
    import asyncio

    loop = asyncio.get_running_loop()
    # SIGBREAK is Windows' Ctrl+Break, and the closing of its console.
    for name, action in {"SIGINT": interrupted, **dict.fromkeys(("SIGTERM", "SIGHUP", "SIGBREAK"), terminated)}.items():
        number = getattr(signal, name, None)
        if number is None or (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            continue
        if sys.platform == "win32":
            signal.signal(number, lambda *_, action=action: loop.call_soon_threadsafe(action))
        else:
            loop.add_signal_handler(number, action)


def run_until_signal(work: Coroutine[object, object, Result]) -> Result | None:
    """None if a signal ended it. It is cancelled and not killed, so that swapped files are put back."""
    import asyncio

    async def run() -> Result:
        task = asyncio.create_task(work)
        on_signals(task.cancel, task.cancel)
        return await task

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        return None
