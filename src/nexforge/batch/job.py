"""One goal of a batch, from its clone to its patch. The same code runs here and on a worker."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Protocol

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from nexforge.batch.clone import make_clone, patch_of
from nexforge.batch.events import Charged, GoalEnded
from nexforge.batch.file import Entry
from nexforge.batch.source import Source
from nexforge.config.keys import Keys
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.events import Event, GoalResult, Notice, TextPiece, ThinkingPiece, Usage
from nexforge.extensions.registry import Extensions
from nexforge.goal.machine.state import State
from nexforge.goal.opening import resume_goal, start_goal
from nexforge.goal.oversight import forget_goals, recover
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.goal.report.events import result_for
from nexforge.goal.report.receipt import Receipt, receipt_files, write_receipt
from nexforge.goal.runner import Runner
from nexforge.goal.store.archive import archive_root, list_archives
from nexforge.goal.store.journal import replay
from nexforge.goal.store.lock import Slot
from nexforge.log import explain
from nexforge.storage import write_atomically
from nexforge.text import listed
from nexforge.tools.workspace import Workspace
from nexforge.wording import t, use_language

POLL_SECONDS = 0.5
PATCH = "changes.patch"


class Job(Struct, frozen=True):
    id: str  # the same in every run, so that a machine finds what it has begun
    entry: Entry
    source: Source
    batch_budget_usd: float
    flags: dict[str, Any]
    language: str


class Outcome(Struct, frozen=True):
    ended: GoalEnded
    files: dict[str, bytes] = {}
    is_at_own_limit: bool = False  # only a higher one in the file can take it further
    charged: Charged | None = None  # a worker's last event may come after its result, or never


class BatchConnection(Protocol):
    """A job's line to its batch."""

    def tell(self, event: Event) -> None: ...

    def spent_by_all(self) -> float: ...

    def reason_to_pause(self) -> str: ...


class _Begun(Struct):
    base: str
    subfolder: str
    version: int = 1


def work_folder(home: Path, job_id: str) -> Path:
    """In the home, which a sandbox hides, so that no goal can reach another's clone."""
    return home / "batches" / job_id


def failure(name: str, error: BaseException, keys: Keys, places: Places | None = None) -> Outcome:
    return Outcome(GoalEnded(name, "failed", explain(error, places, keys)))


async def run_job(job: Job, home: Path, connection: BatchConnection) -> Outcome:
    """Whatever goes wrong is this goal's outcome."""
    keys = Keys()
    try:
        keys = Keys.to_mask(Places(home, home))
        return await _JobRun(job, home, keys, connection).run()
    except Exception as error:
        return failure(job.entry.name, error, keys, Places(home, home))


class _JobRun:
    def __init__(self, job: Job, home: Path, keys: Keys, connection: BatchConnection) -> None:
        self._job, self._connection, self._folder = job, connection, work_folder(home, job.id)
        self._clone = Workspace(Places(self._folder / "clone", home), keys, job.id)
        self._runner: Runner | None = None

    async def run(self) -> Outcome:
        work = asyncio.create_task(self._run())
        try:
            while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                if reason := self._connection.reason_to_pause():
                    if not self._runner:
                        return Outcome(GoalEnded(self._job.entry.name, "paused", reason))
                    self._runner.pause(reason)
                    break
            return await work
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _run(self) -> Outcome:
        achieved = self._folder / "achieved"
        async with self._alone():
            if achieved.exists():  # its result was lost on the way
                return msgspec.msgpack.decode(achieved.read_bytes(), type=Outcome)
            begun = await self._cloned()
            config = self._config_at(self._clone.root / begun.subfolder)
            archives = list_archives(config.places)
            if Slot(config.places).is_kept or not archives or archives[0].status != "achieved":
                await self._run_goal(config, is_new=not (archives or Slot(config.places).is_kept))
            outcome = await self._outcome(config, begun)
            if not outcome.ended.clone:
                write_atomically(achieved, msgspec.msgpack.encode(outcome))
                await asyncio.to_thread(forget_goals, config.places, list_archives(config.places))
                for folder in (self._clone.root, config.places.private):
                    await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            return outcome

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """An earlier run's job may still be winding down."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self._folder / "lock", timeout=0)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                await asyncio.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    async def _cloned(self) -> _Begun:
        mark = self._folder / "begun.json"
        if not (mark.exists() and self._clone.root.exists()):
            base = await make_clone(self._clone, self._job.source, self._tell)
            write_atomically(mark, msgspec.json.encode(_Begun(base, self._job.source.subfolder)))
        return msgspec.json.decode(mark.read_bytes(), type=_Begun)

    def _config_at(self, project: Path) -> Config:
        places = Places(project, self._clone.places.home)
        told = recover(places) if places.has_open_goal else []
        try:
            config = load_config(places, self._job.flags)
        finally:
            use_language(self._job.language)  # not that of a worker, or of a project's own settings
        names = listed(list(dict.fromkeys(request.name for request in config.untrusted)), 12)
        for text in [*told, *config.warnings, *[t("batch.untrusted", names=names)] * bool(names)]:
            self._tell(Notice(text, "warning"))
        return config

    async def _run_goal(self, config: Config, is_new: bool) -> None:
        entry = self._job.entry
        terms = entry.terms(config)
        rounds = config.settings.ui.max_rounds if entry.max_rounds is None else entry.max_rounds
        async with contextlib.aclosing(Extensions(config, self._tell)) as more:
            if is_new:
                runner = start_goal(
                    config, self._tell, entry.text, terms, max_rounds=rounds, approved=True, extensions=more
                )
            else:
                limits = replace(terms, checks=(), rules=())
                runner = resume_goal(config, self._tell, terms=limits, max_rounds=rounds, extensions=more)
            self._runner = runner
            runner.share_budget(self._objection)
            self._charge(runner.state)
            await runner.run()

    async def _outcome(self, config: Config, begun: _Begun) -> Outcome:
        places, slot = config.places, Slot(config.places)
        folder = slot.folder if slot.is_kept else archive_root(places) / list_archives(places)[0].name
        state = replay(folder)
        result = result_for(state)
        limit = _own_limit(state)
        reason = t(f"batch.ending_{limit}") if limit else result.reason
        if slot.is_kept:
            await asyncio.to_thread(write_receipt, places, folder, result.status)
        receipt = msgspec.json.decode((folder / "receipt.json").read_bytes(), type=Receipt)
        files = receipt_files(replace(receipt, reason=reason), in_project=False)
        for page in [*folder.glob("plan.md"), *folder.glob("rounds/*.md")]:
            files[page.relative_to(folder).as_posix()] = page.read_bytes()
        changes, prefix = receipt.changes, Path(begun.subfolder)
        made = None if changes is None else {(prefix / e.name).as_posix() for e in changes if e.change != "removed"}

        # In the sandbox, since the developer may have left a program for git to run.
        sandbox = sandbox_for(replace(config, places=self._clone.places))
        confine(sandbox, config, state)
        clone = replace(self._clone, keys=config.keys, sandbox=sandbox)
        files[PATCH], left_out = await patch_of(clone, begun.base, made)
        ended = GoalEnded(self._job.entry.name, result.status, reason, result.rounds, result.proof, base=begun.base)
        if left_out or result.status != "achieved":
            ended = replace(ended, clone=str(places.project), left_out=tuple(left_out))
        return Outcome(ended, files, bool(limit), Charged(state.start.id, state.cost_usd))

    def _objection(self) -> str:
        budget = self._job.batch_budget_usd
        return (
            t("batch.budget_spent", budget=f"{budget:g}")
            if budget and self._connection.spent_by_all() >= budget
            else ""
        )

    def _tell(self, event: Event) -> None:
        if not isinstance(event, TextPiece | ThinkingPiece | GoalResult):
            self._connection.tell(event)
        if isinstance(event, Usage) and self._runner:
            self._charge(self._runner.state)

    def _charge(self, state: State) -> None:
        self._connection.tell(Charged(state.start.id, state.cost_usd))


def _own_limit(state: State) -> str:
    if not state.ending or state.ending.status != "limit":
        return ""
    return "rounds" if state.ending.cause == "rounds" else "budget" if state.is_over_budget else ""
