"""What is stored of a backlog. Which tickets have landed is not: the branch alone says that."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from nexforge.backlog.sources import Source
from nexforge.backlog.ticket import Ticket
from nexforge.base.errors import UserError
from nexforge.base.storage import write_json
from nexforge.base.wording import t
from nexforge.commands import Terms
from nexforge.config.places import Places
from nexforge.events import GoalResult, Proof, budget_used_by
from nexforge.goal.service import Shown

RECORD_VERSION = 1
DEFAULT_JOBS = 4

Ending = Literal["achieved", "failed", "limit", "stopped"]


class Attempt(Struct, omit_defaults=True):
    """The goal that was started for one text of a ticket."""

    key: str
    digest: str
    goal_id: str
    terms: Terms  # that it was last given
    cost_usd: float = 0
    unpriced_tokens: int = 0
    trouble: str = ""  # outside the goal: why it could not begin, or could not land
    is_merged: bool = False  # the user has its work, and so its cost no longer counts against the budget
    # These are stored just before it lands.
    shown: Shown = Shown()
    proof: Proof = "none"
    rounds: int = 0
    requirements: int = 0
    proved: int = 0
    report: str = ""

    def charge(self, result: GoalResult) -> None:
        self.cost_usd, self.unpriced_tokens = result.cost_usd, result.unpriced_tokens or 0


class Answer(Struct, frozen=True):
    """The user's words for a ticket, until its goal has them."""

    key: str
    text: str
    version: int = 1


class Record(Struct):
    """The content of a backlog's file."""

    version: int
    source: Source
    branch: str
    start: str  # the commit that the branch began at
    base_branch: str
    terms: Terms = Terms()  # the budget and the time limit are those of all tickets together
    jobs: int = DEFAULT_JOBS
    flags: dict[str, Any] = {}  # that chose the models
    tickets: list[Ticket] = []
    attempts: list[Attempt] = []
    merged: list[str] = []  # the ids of the goals that have landed before `start`
    dropped: dict[str, str] = {}  # each ticket's key with its digest then, so that an edit brings it back
    ending: Ending = "stopped"  # of the last run
    reason: str = ""
    pushed: str = ""  # the commit

    @property
    def budget_used(self) -> float:
        return sum(budget_used_by(each.cost_usd, each.unpriced_tokens) for each in self.attempts if not each.is_merged)

    @property
    def is_over_budget(self) -> bool:
        return 0 < (self.terms.budget_usd or 0) <= self.budget_used


class Store:
    """A project's backlogs, one for each source. They lie in NexForge's home, where no developer can write."""

    def __init__(self, places: Places) -> None:
        self._places, self._folder = places, places.private / "backlogs"
        self._lock = FileLock(places.private / "backlog.lock", thread_local=False)
        self.pause_request = self._folder / "pause"

    def of_source(self, source: Source) -> Record | None:
        file = self._file_of(source)
        return _read(file) if file.exists() else None

    def latest(self) -> Record | None:
        files = sorted(self._folder.glob("*.json"), key=lambda file: file.stat().st_mtime_ns)
        return _read(files[-1]) if files else None

    def save(self, record: Record) -> None:
        write_json(self._file_of(record.source), record)

    @property
    def is_locked(self) -> bool:
        if not self._folder.exists():
            return False
        try:
            with FileLock(self._lock.lock_file).acquire(timeout=0.1):  # another process may be looking, too
                return False
        except Timeout:
            return True

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Whoever runs or changes a backlog holds it, and the system frees it at a crash."""
        self._places.make_private()
        self._folder.mkdir(exist_ok=True)
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise UserError(t("backlog.is_running"), "goal_running") from None
        try:
            self.pause_request.unlink(missing_ok=True)
            yield
        finally:
            self._lock.release()

    def add_answer(self, record: Record, answer: Answer) -> None:
        write_json(self._answers_of(record) / f"{time.time_ns()}.json", answer)

    def answers(self, record: Record) -> dict[Path, Answer]:
        """Oldest first. Whoever passes one on removes its file."""
        files = sorted(self._answers_of(record).glob("*.json"))
        return {file: msgspec.json.decode(file.read_bytes(), type=Answer) for file in files}

    def _answers_of(self, record: Record) -> Path:
        return self._file_of(record.source).with_suffix(".answers")

    def _file_of(self, source: Source) -> Path:
        return self._folder / f"{hashlib.sha256(msgspec.json.encode(source)).hexdigest()[:16]}.json"


def _read(file: Path) -> Record:
    try:
        data = msgspec.json.decode(file.read_bytes(), type=dict)
        if data.get("version") != RECORD_VERSION:
            raise UserError(t("file.newer", path=file), "newer_format")
        return msgspec.convert(data, Record)
    except (ValueError, RecursionError) as error:
        raise UserError(t("file.unreadable", path=file, error=error), "damaged") from None
