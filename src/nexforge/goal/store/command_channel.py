"""Carries a command to the process that runs a goal, and its answer back. Each is a file in the run's folder."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from nexforge.base.errors import ErrorCause, UserError
from nexforge.base.storage import discard, draft_beside
from nexforge.base.threads import until
from nexforge.base.wording import t
from nexforge.commands import Steering
from nexforge.events import Notice
from nexforge.goal.store.event_log import POLL_SECONDS, EventLog

SERVING_POLL_SECONDS = 0.1
PATIENCE = 30  # seconds


class _Answer(msgspec.Struct):
    notice: Notice | None = None
    error: str = ""
    cause: ErrorCause = "invalid"


class CommandChannel:
    """Both ends of one goal's channel."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._folder = log, log.folder / "commands"

    def open(self) -> None:
        """What was meant for an earlier run is dropped."""
        discard(self._folder)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    async def serve(self, obey: Callable[[Steering], Notice | None]) -> None:
        """In the order in which they were sent, until it is cancelled."""
        while True:
            await until(lambda: bool(self._waiting()), SERVING_POLL_SECONDS, PATIENCE / 10)
            for name in self._waiting():
                with contextlib.suppress(OSError):  # withdrawn, or the disk is full. The sender learns of either
                    self._answer(self._folder / name, obey)

    async def send(self, command: Steering) -> Notice | None:
        """A sender that is ended while it waits is still obeyed."""
        request = self._folder / f"{time.time_ns()}-{os.urandom(4).hex()}.command"
        reply, deadline = request.with_suffix(".answer"), time.monotonic() + PATIENCE
        try:
            _put(request, command)
            while not reply.exists() and self._log.has_writer and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
            answer = msgspec.json.decode(reply.read_bytes(), type=_Answer)
        except FileNotFoundError:
            request.unlink(missing_ok=True)
            message = t("goal.no_answer" if self._log.has_writer else "goal.not_running")
            raise UserError(message, "not_running") from None
        reply.unlink(missing_ok=True)
        if answer.error:
            raise UserError(answer.error, answer.cause)
        return answer.notice

    def _waiting(self) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._folder) if name.endswith(".command"))  # noqa: PTH208
        except OSError:
            return []

    def _answer(self, request: Path, obey: Callable[[Steering], Notice | None]) -> None:
        data = request.read_bytes()
        request.unlink()
        try:
            answer = _Answer(obey(msgspec.json.decode(data, type=Steering)))
        except UserError as error:
            answer = _Answer(error=str(error), cause=error.cause)
        except ValueError as error:  # from a later release
            answer = _Answer(error=t("terms.malformed", name="Command", error=error))
        _put(request.with_suffix(".answer"), answer)


def _put(path: Path, value: msgspec.Struct) -> None:
    draft = draft_beside(path)
    draft.write_bytes(msgspec.json.encode(value))
    draft.rename(path)
