"""Starts a worker: a process of its own for one run of a goal, which no terminal's end reaches."""

import contextlib
import os
import subprocess
import sys
import threading
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nexforge.base.errors import ErrorCause, UserError
from nexforge.base.wording import language, t
from nexforge.commands import Terms
from nexforge.config.loading import Config
from nexforge.system.log import log_file

# It starts the worker and ends, so that the worker is nobody's child: an editor may end its agent's whole process tree.
_LAUNCHER = (
    "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2, start_new_session=True)"
)


class Opening(Struct, frozen=True):
    """How a run is to begin."""

    kind: Literal["start", "resume", "follow_up"]
    terms: Terms
    approved: bool = False
    can_ask: bool = True  # for the plan's approval
    message: str = ""
    archive: str | None = None
    id: str | None = None


class Order(Struct, frozen=True):
    """All that a worker is told. It reads the settings and the keys itself."""

    opening: Opening
    flags: dict[str, Any]
    choices: dict[str, Any]
    language: str


class Report(Struct, frozen=True):
    """A worker's one line: the goal that it has begun to run, or why it has not."""

    id: str = ""
    last_earlier_seq: int = 0
    error: str = ""
    cause: ErrorCause = "invalid"
    notes: tuple[str, ...] = ()


def start_worker(config: Config, opening: Opening) -> Report:
    """Blocks until the goal runs."""
    order = msgspec.json.encode(Order(opening, dict(config.flags), dict(config.choices), language()))
    worker = _start_process(config)
    threading.Thread(target=worker.wait, daemon=True).start()  # so that it leaves no zombie
    assert worker.stdin and worker.stdout
    try:
        with worker.stdout:
            with worker.stdin:
                worker.stdin.write(order)
            report = msgspec.json.decode(worker.stdout.readline(), type=Report)
    except (OSError, ValueError):
        raise UserError(t("away.worker_died", path=log_file(config.places))) from None
    if report.error:
        error = UserError(report.error, report.cause)
        for note in report.notes:
            error.add_note(note)
        raise error
    return report


def _start_process(config: Config) -> subprocess.Popen[bytes]:
    def start(**options: Any) -> subprocess.Popen[bytes]:
        words = [sys.executable, "-I", "-S", "-c", _LAUNCHER, sys.executable, "-P", "-m", "nexforge.goal.worker"]
        pipe = subprocess.PIPE
        options |= {"cwd": config.places.project, "env": os.environ | {"NEXFORGE_HOME": str(config.places.home)}}
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, **options)

    if sys.platform == "win32":
        # It gets a hidden console. With none at all, each git that it starts would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        # An SSH server or an editor ends all the processes of its job object at its own end. Some let none leave it.
        with contextlib.suppress(PermissionError):
            return start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        return start(creationflags=flags)
    return start(start_new_session=True)
