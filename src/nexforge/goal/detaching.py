"""How a run of a goal is to begin, and the follow-ups that wait for a worker of their own."""

import contextlib
import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.storage import write_json
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.commands import Terms
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.display.figures import short_id
from nexforge.events import Notice
from nexforge.goal.machine.facts import Moved, Ticket
from nexforge.goal.store.event_log import run_folder
from nexforge.system.background import Order, order_for, start_worker

WORKER = "nexforge.goal.worker"
QUEUED_VERSION = 1


class Opening(Struct, frozen=True):
    """How a run is to begin."""

    kind: Literal["start", "resume", "follow_up"]
    terms: Terms
    approved: bool = False
    can_ask: bool = True  # for the plan's approval
    message: str = ""
    archive: str | None = None
    id: str | None = None
    ticket: Ticket | None = None
    move: Moved | None = None


class _Queued(Struct, frozen=True):
    version: int
    order: Order[Opening]


class FollowUps:
    """The follow-ups that are queued behind one goal. Each is a file, so it outlasts a kill. All of it blocks."""

    def __init__(self, places: Places, goal_id: str) -> None:
        self._places, self._goal_id = places, goal_id
        self._folder = run_folder(places, goal_id) / "follow_ups"

    def add(self, config: Config, opening: Opening) -> None:
        write_json(self._folder / f"{time.time_ns()}.json", _Queued(QUEUED_VERSION, order_for(config, opening)))

    def after_ending(self, is_achieved: bool) -> Notice | None:
        """The first begins behind an achieved goal, and the others then wait for that one."""
        files = sorted(self._folder.glob("*.json"))
        try:
            order = self._read(files[0]) if files else None
            if order and is_achieved:
                files[0].unlink()  # whoever removes it starts it
        except FileNotFoundError:
            return None
        except UserError as error:
            return Notice(str(error), "error", "error")
        if not order:
            return None
        text = order.work.terms.text
        if not is_achieved:
            return Notice(t("next.follow_up_held", text=one_line(text, 200)), "warning")
        try:
            report = start_worker(self._places, WORKER, replace(order, work=replace(order.work, id=self._goal_id)))
        except UserError as error:
            texts = [text, *(self._read(file).work.terms.text for file in files[1:])]
            return Notice(t("next.follow_up_failed", error=error, text="\n\n".join(texts)), "error", "error")
        with contextlib.suppress(OSError):
            self._folder.rename(FollowUps(self._places, report.id)._folder)
        return Notice(t("next.follow_up_began", id=short_id(report.id), text=one_line(text, 200)))

    def _read(self, file: Path) -> Order[Opening]:
        try:
            queued = msgspec.json.decode(file.read_bytes(), type=_Queued)
        except ValueError as error:
            raise UserError(t("file.unreadable", path=file, error=error), "damaged") from None
        if queued.version > QUEUED_VERSION:
            raise UserError(t("file.newer", path=file), "newer_format")
        return queued.order
