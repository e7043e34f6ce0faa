"""Starts a worker: a process of its own, which no terminal's end reaches.

It reads its order from stdin, and answers with one line on stdout once it is at work.
"""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from nexforge.base.errors import ErrorCause, UserError
from nexforge.base.wording import language, t, use_language
from nexforge.config.keys import Keys
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.system.log import explain, log_file

Work = TypeVar("Work")

# It starts the worker and ends, so that the worker is nobody's child: an editor may end its agent's whole process tree.
_LAUNCHER = (
    "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2, start_new_session=True)"
)


class Order(Struct, Generic[Work], frozen=True):
    """All that a worker is told. It reads the settings and the keys itself."""

    work: Work
    flags: dict[str, Any]
    choices: dict[str, Any]
    language: str


class Report(Struct, frozen=True):
    """A worker's one line: the goal that it has begun to run, or why it has not begun."""

    id: str = ""
    last_earlier_seq: int = 0
    error: str = ""
    cause: ErrorCause = "invalid"
    notes: tuple[str, ...] = ()


def order_for(config: Config, work: Work) -> Order[Work]:
    return Order(work, dict(config.flags), dict(config.choices), language())


def start_worker(places: Places, module: str, order: Order[Any]) -> Report:
    """Blocks until it is at work."""
    worker = _start_process(places.of_checkout, module)
    threading.Thread(target=worker.wait, daemon=True).start()  # so that it leaves no zombie
    assert worker.stdin and worker.stdout
    try:
        with worker.stdout:
            with worker.stdin:
                worker.stdin.write(msgspec.json.encode(order))
            report = msgspec.json.decode(worker.stdout.readline(), type=Report)
    except (OSError, ValueError):
        raise UserError(t("away.worker_died", path=log_file(places))) from None
    if report.error:
        error = UserError(report.error, report.cause)
        for note in report.notes:
            error.add_note(note)
        raise error
    return report


def serve_order(
    kind: type[Order[Work]], run: Callable[[Config, Work, Callable[[Report], None]], Coroutine[Any, Any, None]]
) -> None:
    """The worker's side. `run` is given the function that sends its report."""
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=kind)
    to_starter = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a plugin may print

    def tell(report: Report) -> None:
        with contextlib.suppress(OSError, ValueError), to_starter:  # it may be gone, or have been told
            to_starter.write(msgspec.json.encode(report) + b"\n")

    places, keys = Places.here(), Keys.of_environment()
    try:
        config = load_config(places, order.flags, order.choices)
        keys = config.keys
        use_language(order.language)
        asyncio.run(run(config, order.work, tell))
    except Exception as error:
        cause = error.cause if isinstance(error, UserError) else "invalid"
        tell(Report("", 0, explain(error, places, keys), cause, tuple(getattr(error, "__notes__", ()))))


def at_shutdown(action: Callable[[], object]) -> None:
    """In a worker, on the running event loop."""
    if sys.platform != "win32":
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, action)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)


def _start_process(places: Places, module: str) -> subprocess.Popen[bytes]:
    def start(**options: Any) -> subprocess.Popen[bytes]:
        words = [sys.executable, "-I", "-S", "-c", _LAUNCHER, sys.executable, "-P", "-m", module]
        pipe = subprocess.PIPE
        options |= {"cwd": places.project, "env": os.environ | {"NEXFORGE_HOME": str(places.home)}}
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, **options)

    if sys.platform == "win32":
        # It gets a hidden console. With none at all, each git that it starts would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        # An SSH server or an editor ends all the processes of its job object at its own end. Some let none leave it.
        with contextlib.suppress(PermissionError):
            return start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        return start(creationflags=flags)
    return start(start_new_session=True)
