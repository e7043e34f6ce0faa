"""The output folder: each goal's patch and receipt, and what the next run must know."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct, field
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.wording import t
from nexforge.batch.events import Charged, GoalEnded
from nexforge.batch.file import Entry
from nexforge.batch.job import PATCH, Outcome
from nexforge.goal.service import Goals

STATUS_FILE, STATUS_VERSION = "batch.json", 1
_RESULT_FILE = re.compile(r"changes\.patch|receipt\.(json|md)|chart\.svg|plan\.md|rounds/\d+\.md")


class SavedStatus(Struct):
    """Where one goal stands between runs."""

    version: int = STATUS_VERSION
    task: str = ""
    job_id: str = field(default_factory=lambda: os.urandom(8).hex())
    goal_id: str = ""
    worker: str = ""
    spent: dict[str, float] = {}  # by goal id, abandoned ones too
    has_unknown_cost: bool = False
    budget_used: dict[str, float] = {}  # the same, with what unpriced tokens stand for
    ended: GoalEnded | None = None
    own_limits: tuple[int | None, float] | None = None  # the rounds and the budget, if it ended at one of them


class Results:
    """The output folder of a batch."""

    def __init__(self, folder: Path, entries: list[Entry]) -> None:
        """Only reads."""
        self.folder, self._entries = folder, entries
        self._statuses = {file.parent.name.casefold(): _read(file) for file in folder.glob(f"*/{STATUS_FILE}")}
        for entry in entries:
            if entry.name.casefold() not in self._statuses and any((folder / entry.name).glob("[!.]*")):
                raise UserError(t("batch.not_ours", path=folder / entry.name))

    @classmethod
    @contextlib.contextmanager
    def held(cls, folder: Path, entries: list[Entry]) -> Iterator["Results"]:
        if not folder.exists():
            write_atomically(folder / ".gitignore", b"*\n")
        try:
            lock = FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise UserError(t("batch.running", path=folder)) from None
        with lock:
            yield cls(folder, entries)

    @property
    def spent(self) -> dict[str, float]:
        return {id_: cost for status in self._statuses.values() for id_, cost in status.spent.items()}

    @property
    def budget_used(self) -> dict[str, float]:
        return self.spent | {id_: used for each in self._statuses.values() for id_, used in each.budget_used.items()}

    def status(self, entry: Entry) -> SavedStatus:
        return self._statuses.setdefault(entry.name.casefold(), SavedStatus(task=entry.task))

    def cost_of(self, entry: Entry) -> float:
        return round(sum(self.status(entry).spent.values()), 6)

    def finished(self, entry: Entry) -> GoalEnded | None:
        """If no run could take it further."""
        status, ended = self.status(entry), self.status(entry).ended
        if not ended or status.task != entry.task:
            return None
        is_over = ended.status == "achieved" or status.own_limits == (entry.max_rounds, entry.budget_usd)
        return replace(ended, skipped=True) if is_over else None

    def begin(self, entry: Entry) -> SavedStatus:
        if (old := self.status(entry)).task != entry.task:
            self._set_aside(entry)
            self._statuses[entry.name.casefold()] = SavedStatus(
                task=entry.task, spent=old.spent, budget_used=old.budget_used
            )
        self.save(entry)
        return self.status(entry)

    def charge(self, entry: Entry, charged: Charged, worker: str) -> bool:
        """Whether the goal has had to begin again."""
        status, goal_id = self.status(entry), charged.id
        status.spent[goal_id] = max(charged.cost_usd, status.spent.get(goal_id, 0))
        status.budget_used[goal_id] = max(charged.budget_used, status.budget_used.get(goal_id, 0))
        before, status.goal_id, status.worker = status.goal_id, goal_id, worker
        if is_again := before not in ("", goal_id):
            self._set_aside(entry)
        if before != goal_id:
            self.save(entry)
        return is_again

    def store(self, entry: Entry, outcome: Outcome) -> GoalEnded:
        """The files first, so that a goal is never skipped without them."""
        status, folder, files = self.status(entry), self.folder / entry.name, outcome.files
        ended = replace(outcome.ended, cost_usd=self.cost_of(entry), worker=status.worker)
        if not files and not (status.ended and status.ended.base):  # else an earlier run's work would be lost
            files = {PATCH: b"", **Goals.export_unstarted(entry.text, entry.checks, ended.status, ended.reason)}
        for name in filter(_RESULT_FILE.fullmatch, files):
            write_atomically(folder / name, files[name])
        if files:
            status.ended = ended
            status.own_limits = (entry.max_rounds, entry.budget_usd) if outcome.is_at_own_limit else None
        self.save(entry)
        return ended

    def save(self, entry: Entry) -> None:
        data = msgspec.json.format(msgspec.json.encode(self.status(entry)))
        write_atomically(self.folder / entry.name / STATUS_FILE, data + b"\n")

    def _set_aside(self, entry: Entry) -> None:
        status, folder = self.status(entry), self.folder / entry.name
        candidates = (folder / f"earlier-{number}" for number in itertools.count(1))
        earlier = next(each for each in candidates if not each.exists())
        for name in (PATCH, "receipt.json", "receipt.md", "chart.svg", "plan.md", "rounds"):
            if status.ended and status.ended.base and (folder / name).exists():
                earlier.mkdir(exist_ok=True)
                (folder / name).rename(earlier / name)
        status.ended = None


def _read(file: Path) -> SavedStatus:
    try:
        data = msgspec.json.decode(file.read_bytes(), type=dict)
        if data.get("version", STATUS_VERSION) != STATUS_VERSION:
            raise UserError(t("file.newer", path=file), "newer_format")
        status = msgspec.convert(data, SavedStatus)
    except (ValueError, RecursionError) as error:
        raise UserError(t("batch.damaged", path=file, error=error)) from None
    if not re.fullmatch(r"[0-9a-f]{16}", status.job_id):  # it names a folder that gets deleted
        raise UserError(t("batch.damaged", path=file, error="job_id"))
    return status
